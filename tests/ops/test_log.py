import cmath
import functools
import math

import mpmath
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.runtime import thread_pool
from tests.ops import founding
from tests.ops.founding import COMPLEXES, FLOATS, INTEGERS, array, assert_refused, assert_within
from tests.support import assert_identical, run_in

PARTNERS = dict.fromkeys(["bool", *INTEGERS], "float32") | {d: d for d in FLOATS + COMPLEXES}


def log_in(mode, x, **attrs):
    return run_in(mode, lambda t: mg.log(t, **attrs), x)


@pytest.mark.parametrize(("dtype", "partner"), PARTNERS.items())
def test_each_dtype_gives_its_partner(mode, dtype, partner):
    def forms(t):
        results = mg.log(t), t.log(), mg.log(t, dtype=partner), mg.log(t, base=-1)
        assert {result.dtype for result in results} == {getattr(mg, partner)}
        return results

    for result in run_in(mode, forms, array([1, 0], dtype)):
        assert_identical(result, array([0, -np.inf], partner))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_over_their_range(mode, dtype):
    x = np.array([2, 3, 100, np.iinfo(dtype).max], dtype)
    assert_within(1, log_in(mode, x), [math.log(v) for v in x.tolist()])


@pytest.mark.parametrize(
    ("x", "attrs", "expected"),
    [
        (np.float32(0), {"shift": 1e-8}, math.log(1e-8)),
        (np.float64(0), {"shift": 1e-8}, -18.420680743952367),
        (np.float64(81), {"base": 3}, 4),
        (np.float16(1e4), {"scale": 10}, 11.516),
        (np.float16(1e-4), {"shift": 1}, 1.0e-4),
        (np.int32(16777217), {"shift": -16777216}, 0),
        (np.float32(1e-40), {}, -92.1034),
        (np.float64(1e-300), {"shift": 1, "scale": 3}, 3e-300),
        (np.float32(2), {"scale": 1e300}, math.log(2e300)),
        # Attributes that are nearly their defaults are not taken for them.
        (np.float32(1), {"scale": 1 + 2.0**-40}, math.log1p(2.0**-40)),
        (np.float32(0), {"shift": 1 + 2.0**-40}, math.log1p(2.0**-40)),
        (np.float64(8), {"base": 2 + 2.0**-30}, math.log(8, 2 + 2.0**-30)),
    ],
)
def test_known_values(mode, x, attrs, expected):
    result = log_in(mode, x, **attrs)
    assert result.dtype == PARTNERS[x.dtype.name]
    assert_within(1 if x.dtype == np.float16 else 3, result, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(mode, dtype):
    x = array([0, -0.0, -1, -np.inf, np.inf, np.nan, 1], dtype)
    expected = array([-np.inf, -np.inf, np.nan, np.nan, np.inf, np.nan, 0], dtype)
    *rising, falling = run_in(mode, lambda t: (t.log(), t.log2(), t.log10(), t.log(base=0.6)), x)
    for result in rising:
        assert_identical(result, expected)
    assert_identical(falling, -expected)


def test_a_shift_of_one_keeps_the_sign_of_zero(mode):
    x = np.array([0.0, -0.0, 5e-324, -5e-324])
    assert_identical(log_in(mode, x, shift=1), x)
    assert_identical(log_in(mode, x, shift=1, base=10), np.array([0.0, -0.0, 0.0, -0.0]))


@pytest.mark.parametrize(
    ("dtype", "base", "lowest", "highest"),
    [
        *[("float16", 2, -24, 15), ("bfloat16", 2, -133, 127), ("float32", 2, -149, 127)],
        *[("float64", 2, -1074, 1023), ("int64", 2, 0, 62), ("complex128", 2, -1074, 1023)],
        *[("float16", 10, 0, 4), ("bfloat16", 10, 0, 3), ("float32", 10, 0, 10)],
        *[("float64", 10, 0, 22), ("int64", 10, 0, 18), ("complex128", 10, 0, 22)],
    ],
)
def test_exact_powers_are_exact(mode, dtype, base, lowest, highest):
    exponents = range(lowest, highest + 1)
    x = array([float(base**n) for n in exponents], dtype)
    named = mg.log2 if base == 2 else mg.log10
    for result in run_in(mode, lambda t: (named(t), mg.log(t, base=base)), x):
        assert_identical(result, array(exponents, PARTNERS[dtype]))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("base", "exponents"), [(2, range(-52, 53)), (10, range(16))])
@pytest.mark.parametrize(("scale", "shift"), [(1, 1), (-4, 1), (0.5, -1)])
def test_exact_powers_after_a_scale_and_a_shift(mode, dtype, base, exponents, scale, shift):
    x = array([(base**n - shift) / scale for n in exponents], dtype)
    result = log_in(mode, x, base=base, scale=scale, shift=shift)
    np.testing.assert_array_equal(result, exponents)


def test_log2_and_log10_are_the_same_op():
    graph = mg.trace(lambda t: (mg.log2(t), mg.log10(t)), np.ones(2))
    assert [(node.op.name, node.attrs["base"]) for node in graph.nodes] == [("log", 2), ("log", 10)]


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_the_branch_cut_and_complex_infinities(mode, dtype):
    z = [complex(-1, 0.0), complex(-1, -0.0), complex(-np.inf, 1), complex(1, np.inf)]
    assert_identical(log_in(mode, array(z, dtype)), array([cmath.log(v) for v in z], dtype))
    below = array([complex(-3, -0.0)], dtype)
    assert_identical(log_in(mode, below, scale=0.5, shift=0.5), array([complex(0, -np.pi)], dtype))


@pytest.mark.parametrize("dtype", COMPLEXES)
@pytest.mark.parametrize("base", [None, 2, 10, 0.3])
@pytest.mark.parametrize("shift", [0, 1])
def test_complex_values(mode, dtype, base, shift):
    z = array([1e-18, 1e-9j, 0.3 - 0.1j, 1 + 1e-9j, -7 + 2j, 1e-40 + 1e-40j, 3e38 + 3e38j], dtype)
    with mpmath.workprec(400):
        exact = [mpmath.log(mpmath.mpc(v) + shift, base or mpmath.e) for v in z.tolist()]
    expected = np.array([complex(v) for v in exact])
    result = log_in(mode, z, base=base, shift=shift)
    assert_within(4, result.real, expected.real)
    assert_within(4, result.imag, expected.imag)


def test_numbers_and_lists():
    assert_identical(mg.log(8.0, base=np.float32(2)), np.float64(3))
    assert_identical(mg.log10([1, 1000]), np.float32([0, 3]))


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_shapes_and_layouts(mode, dtype):
    def check(result, x):
        assert_within(3, result, np.log2(0.5 + 3 * x.astype(np.float64)))

    x = np.arange(95, dtype=dtype).reshape(5, 19)
    founding.check_layouts(mode, lambda t: mg.log(t, base=2, scale=3, shift=0.5), x, check)


@pytest.mark.parametrize("attrs", [{}, {"base": 2, "shift": 1}])
def test_in_place(mode, attrs):
    founding.check_in_place(mode, "log", np.linspace(0, 9, 23, dtype=np.float32), **attrs)


@pytest.mark.parametrize("dtype", ["int32", "float16", "bfloat16", "float32", "complex64"])
def test_large_operands(backend, dtype):
    x = array(np.linspace(2, 6e4, 200_003), dtype)
    result = founding.check_threads(backend, mg.log, x)
    result = result.real if dtype == "complex64" else result
    assert_within(4 if result.itemsize == 4 else 1, result, np.log(x.real.astype(np.float64)))


def test_costly_dtypes_are_split_sooner(monkeypatch):
    counts, run_together = [], thread_pool.run_together

    def spy(work, threads):
        counts.append(threads)
        run_together(work, threads)

    def is_split(size, dtype):
        counts.clear()
        mg.log(np.ones(size, getattr(mg, dtype)))
        return max(counts, default=1) > 1

    monkeypatch.setattr(thread_pool, "run_together", spy)
    monkeypatch.setattr(thread_pool, "thread_limit", lambda: 2)
    first = {
        dtype: next(n for n in range(8, 22) if is_split(1 << n, dtype))
        for dtype in ("float32", "float16", "bfloat16", "complex64")
    }
    assert max(first["float16"], first["bfloat16"], first["complex64"]) < first["float32"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("base", [0, -0.0, 1, -2, -1.0000001, math.inf, math.nan, "2", 2j, True, [2]]),
        ("scale", [math.inf, -math.inf, math.nan, None, "1", 10**400]),
        ("shift", [math.inf, math.nan, None, 1j, np.ones(2)]),
    ],
)
def test_bad_attributes(name, values):
    for value in values:
        for function in (mg.log, mg.log_):
            call = functools.partial(function, **{name: value})
            assert_refused(mg.AttrError, call, np.ones(2), name)


@pytest.mark.parametrize(
    ("dtype", "asked"), [("int32", "float64"), ("float16", "float32"), ("complex64", "float32")]
)
def test_a_dtype_that_is_not_the_partner(dtype, asked):
    x = array([1], dtype)
    assert_refused(
        mg.DTypeError, lambda t: mg.log(t, dtype=asked), x, dtype, asked, PARTNERS[dtype]
    )


@pytest.mark.parametrize("dtype", ["bool", "int32", "uint8"])
def test_in_place_refuses_integers(dtype):
    assert_refused(mg.DTypeError, mg.log_, array([5], dtype), dtype, "float32")


@pytest.mark.parametrize("function", [mg.log, mg.log_, mg.log2, mg.log10])
def test_bad_calls(function):
    founding.check_bad_calls(function, "log")


@pytest.mark.parametrize("dtype", PARTNERS)
def test_the_strict_profile(dtype):
    x = array([1], dtype)
    with mg.dtype_profile("strict"):
        for function in (mg.log, mg.log2, mg.log10):
            if dtype in ("uint16", "uint32", "uint64"):
                assert_refused(mg.DTypeError, function, x, dtype, "uint8", "complex128")
            else:
                assert_identical(function(x), array([0], PARTNERS[dtype]))
