import numpy as np
import pytest

import minigraph as mg
from minigraph.compat.ufuncs import NUMPY_UFUNCS
from minigraph.core.graph import dtypes as dt
from tests.compat.snippets import WAYS, assert_same, check, check_refusal, each, run

DTYPES = [name for name in dt.ALL if name != "bfloat16"]
ELEMENTWISE = [ufunc for ufunc in NUMPY_UFUNCS.values() if not ufunc.signature]
MIXED = [("int8", "uint8"), ("int64", "uint64"), ("float16", "int32"), ("bool", "float32")]


def operands(*names):
    """Arrays that broadcast to every pair of some plain and, for real floats, special values."""
    arrays = []
    for axis, name in enumerate(names):
        values = [0, 1, 2, 5] + ([-3] if name in dt.SIGNED and not axis else [])
        if name in dt.FLOAT:
            values += [-0.0, 0.75, -2.5, np.inf, -np.inf, np.nan]
        elif name in dt.COMPLEX:
            values = [2, 0.5 + 1.5j, -0.75 - 0.25j]
        arrays.append(np.array(values).astype(name).reshape(-1, *[1] * axis))
    return arrays


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("ufunc", ELEMENTWISE, ids=lambda ufunc: ufunc.__name__)
def test_each_ufunc_takes_and_gives_numpys_dtypes(ufunc, way):
    for names in [(name,) * ufunc.nin for name in DTYPES] + (MIXED if ufunc.nin == 2 else []):
        arrays = operands(*names)
        try:
            with np.errstate(all="ignore"):
                expected = ufunc(*arrays)
        except TypeError:
            expected = None
        # NumPy 2.6 takes the latter, but we refuse it on every version.
        if expected is None or (ufunc, names) == (np.positive, ("bool",)):
            with pytest.raises(mg.DTypeError):
                run(way, lambda *xs: ufunc(*xs), arrays)
            continue
        try:
            assert_same(run(way, lambda *xs: ufunc(*xs), arrays), expected, ulps=4)
        except Exception as error:
            error.add_note(f"on {names}")
            raise


@each(
    """
    np.add(i, 1), np.add(i, 1.5), np.multiply(m, 2.0), np.add(i, np.int64(1)), np.add(b, True)
    np.less(i, 1000), np.divide(i, 1000), np.power(m, 2), np.add(v, [1] * 6), np.ldexp(m, 3)
    np.add(i, i, dtype="f4")
    np.multiply(v, 3, dtype=int, casting="unsafe"), np.sqrt(i, dtype=float)
    np.ones(6) - v, np.ones(4, "f2") @ m.T, np.float64(2) * m, np.int8(2) ** abs(i), np.ones(6) < v
    np.matmul(m, m.T), np.vecdot(z, z), np.vecdot(m, m, axis=0), np.matmul(i, b)
    np.add(v, 1, v) is v
    np.negative(v, out=v) is v
    np.add(s, 1, v), np.greater(i, 0, out=e)
    np.multiply(v, 2, i, casting="unsafe")
    np.divide(1, v, np.zeros_like(v), where=v != 0), np.add(m, 1, m, where=[1, 0, 0, 1])
    np.divmod(v, 2, None, e), np.modf(v), np.frexp(v), divmod(v, 2), divmod(7, i)
    np.add(v[1:], v[:-1], out=v[1:])
    np.matmul(m, np.ones((4, 4), "f4"), out=m)
    np.add.reduce(m), np.add.reduce(i), np.multiply.reduce(c, (0, 1), keepdims=True)
    np.maximum.reduce(m, 1, initial=3), np.minimum.reduce([v, e]), np.logical_or.reduce([b, v > 2])
    np.bitwise_xor.reduce(c, None), np.subtract.reduce(m, -1, keepdims=True), np.gcd.reduce(i)
    np.logical_xor.reduce(v), np.divide.reduce(i[3:]), np.maximum.reduce(z), np.hypot.reduce(v[:0])
    np.add.accumulate(m, 1), np.multiply.accumulate(i), np.maximum.accumulate(v)
    np.logical_and.accumulate(i), np.minimum.accumulate(m, axis=1, out=m)
    np.add.reduceat(i, [0, 3, 2]), np.maximum.reduceat(m, i[2:4], axis=1)
    np.multiply.outer(v, m), np.subtract.outer(s, i), np.less.outer(i, [1, 2])
    np.add.at(v, i, 1.5); np.maximum.at(m, (i[2:4], 1), 9); np.subtract.at(e, [5, 5], v[:2]); v
    """,
    [*WAYS, "native"],
)
def test_options_and_methods(way, snippet):
    check(way, snippet, ulps=2)


@each(
    """
    np.divide(1, v, out=np.zeros_like(v), where=v != 0)
    np.divmod(v, 2, out=(v, e))
    np.multiply(v, 2, out=i, casting="unsafe")
    y = np.ones(6); y += v; np.add.at(y, i, v); np.sqrt(abs(v), out=(y,), where=b); y
    y = np.ones(6); np.negative(np.arange(6), out=y, where=b); np.add(y[:3], 1, out=y[3:]); y
    np.maximum(m.T, 0, out=m.T, where=b[:3]), np.add.reduce(m, out=v[:4], where=m > 1)
    """,
    [*WAYS, "native"],
)
def test_out_and_where_by_keyword(way, snippet):
    check(way, snippet)


@each(
    """
    y = np.ones(6, ">f8"); y += v; y.astype("f8")
    np.equal(v, None), (np.ones(6, object) + v).astype(float)
    np.add(s, 1, out=v), np.add(v, 1, order="F")
    """,
    ["eager"],
)
def test_what_only_eager_code_can_do(way, snippet):
    check(way, snippet)


@each(
    """
    np.add(i, 1000)
    np.add(v, 1, i)
    np.add(v, m)
    np.add(m, 1, m[0])
    np.add(v, 1, v, where=i)
    np.add(v, v, dtype=int)
    np.add(v, i, casting="no")
    np.matmul(m[:1], m.T, np.zeros_like(m[:, :3]))
    np.fmax.reduce(v[:0])
    np.subtract.reduce(m, None)
    np.bitwise_or.reduce(v)
    np.maximum.accumulate(s)
    np.add.at(v, [6], 1)
    np.add.reduceat(v, [6])
    """
)
def test_bad_calls_are_refused(way, snippet):
    check_refusal(way, snippet)


def test_an_array_cannot_be_written_in_a_graph():
    total = np.zeros(3)
    with mg.Graph(), pytest.raises(mg.TraceError, match=r"a = a \+ x"):
        total += mg.input("x", (3,), "float64")
    assert not total.any()


def test_bfloat16_promotes_as_in_our_own_ops():
    x = mg.asarray([1.5, 2.0], dtype=mg.bfloat16)
    assert np.multiply(x, 2.0).tolist() == [3, 4]
    kept = np.multiply(x, 2.0), np.sqrt(x), np.ones(2, "i1") + x, np.degrees(x), np.ldexp(x, 1)
    assert {each.dtype for each in kept} == {mg.bfloat16}
    assert (np.ones(2, "f2") + x).dtype == mg.float32


def test_a_foreign_ufunc_is_one_step(backend):
    special = pytest.importorskip("scipy.special")
    x = np.arange(1, 5, dtype=np.int32)

    def f(x):
        return special.j1(x), *special.sici(x * 0.5), special.jv(1.5, x), special.cbrt(x)

    graph = mg.trace(f, mg.Spec(("n",), "int32"))
    assert sum(node.op.name == "ufunc" for node in graph.nodes) == 4
    assert_same(mg.Executor(backend).run(graph, {"x": x}), f(x))
    assert_same(f(mg.asarray(x)), f(x))


def test_a_ufunc_on_objects_runs_only_on_data():
    double = np.frompyfunc(lambda x: 2 * x, 1, 1)
    assert double(mg.asarray([1, 2])).tolist() == [2, 4]
    with pytest.raises(mg.TraceError, match=r"mg\.callback"):
        mg.trace(lambda x: double(x), np.ones(2))
