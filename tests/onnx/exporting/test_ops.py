"""Every built-in op is exported from its record's samples, or is listed here with a reason."""

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import dispatch
from tests.onnx.exporting.runtime import both_results, checked_model, graph_of, runner
from tests.ops.operands import OPS, case_of
from tests.ops.test_registry import assert_agree, cases_of
from tests.support import assert_identical, edge_values

# What the error for each op says.
REFUSED = {
    "callback": "cannot call Python",
    **dict.fromkeys(
        ["random_integers", "random_normal", "random_permutation", "random_uniform"],
        "cannot keep a generator's state",
    ),
    **dict.fromkeys(
        ["cofactor_slope", "eig", "eigh", "expm", "gamma", "lstsq", "pinv", "qr", "svd"],
        "ONNX has no operator for it",
    ),
}
# Their order is not defined, so they have a test of their own.
PARTITIONS = ("argpartition", "partition")
EXPORTED = [op for op in OPS if op.name not in (*REFUSED, *PARTITIONS)]
# How far ONNX Runtime's own functions may be from ours.
ULPS = 8
# Rules tell these apart. The other real dtypes go the way of one of them.
DISTINCT = ("bool", "int8", "int64", "uint64", "float16", "float32", "float64")


def reason_against(case):
    """Why a call of an op that has a rule is refused all the same, or None."""
    if isinstance(case.sample.attrs.get("bins"), str):
        return "for the number of bins"
    if "ufunc" in case.sample.attrs and any(x.dtype.kind == "c" for x in case.arrays):
        return "of complex values"
    return None


def call_of(op, case):
    return lambda *operands: dispatch(op, operands, case.sample.attrs), case.arrays


def allowed_ulps(op, case):
    is_exact = op.ulps == 0 and not any(x.dtype.kind == "c" for x in case.arrays)
    return op.ulps if is_exact or op.ulps is None else ULPS


def assert_same_results(op, cases, symbolic, **options):
    cases = [case for case in cases if not reason_against(case)]
    calls = [call_of(op, case) for case in cases]
    for case, results in zip(cases, both_results(calls, symbolic, **options), strict=True):
        try:
            for got, expected in results:
                assert_agree(got, expected, allowed_ulps(op, case))
        except AssertionError as error:
            error.add_note(f"{op} of {case}")
            raise


def covering(op, symbolic):
    """Every dtype and every sample, in pairs that differ between static and symbolic sizes."""
    dtypes = op.dtypes if op.operands else op.dtypes[:1]
    by_dtype = [(op.samples[0], name) for name in dtypes[symbolic::2]]
    floats = [name for name in ("float32", "float64") if name in dtypes] or dtypes
    by_sample = [(s, floats[(n + symbolic) % len(floats)]) for n, s in enumerate(op.samples)]
    return [case_of(op, *pair) for pair in dict.fromkeys(by_sample + by_dtype)]


@pytest.mark.parametrize("op", EXPORTED, ids=str)
@pytest.mark.parametrize("symbolic", [False, True], ids=["concrete", "symbolic"])
def test_the_samples_give_our_results(op, symbolic):
    assert_same_results(op, covering(op, symbolic), symbolic)


@pytest.mark.parametrize("op", OPS, ids=str)
def test_what_is_refused_is_named_with_its_reason_and_line(op):
    reasons = {REFUSED.get(op.name) or reason_against(case): case for case in cases_of(op)[::-1]}
    for reason in reasons.keys() - {None}:
        graph = graph_of([call_of(op, reasons[reason])], symbolic=False)
        with pytest.raises(mg.GraphFileError, match=rf"\n  {op}: .*{reason}.*\n.*test_ops.py:\d"):
            checked_model(graph)


def with_every_edge(op, sample, dtype):
    case = case_of(op, sample, dtype)
    edges = [edge_values(dt.name_of(x.dtype)) for x in case.arrays]
    if op.name == "pow" and dtype in dt.INTEGER:  # a negative exponent is an error
        edges[1] = edges[1][edges[1] >= 0]
    if (op.name, dtype) == ("tanh", "float32"):  # there, ONNX Runtime's own is off by 28 ULP
        edges[0] = edges[0][abs(edges[0]) != np.finfo(dtype).tiny]
    return case._replace(arrays=[grid.ravel() for grid in np.meshgrid(*edges)])


def real_dtypes(op):
    return [name for name in DISTINCT if name in op.dtypes]


ELEMENTWISE = [op for op in EXPORTED if op.kind == "elementwise" and op.name != "full"]


@pytest.mark.parametrize("op", [op for op in ELEMENTWISE if real_dtypes(op)], ids=str)
def test_elementwise_ops_at_special_values(op):
    samples = {repr(sample.attrs): sample for sample in op.samples}.values()
    cases = [with_every_edge(op, sample, name) for sample in samples for name in real_dtypes(op)]
    assert_same_results(op, cases, symbolic=False)


@pytest.mark.parametrize("op", [op for op in ELEMENTWISE if "complex128" in op.dtypes], ids=str)
def test_complex_functions_on_the_axes_and_on_both_sides_of_their_cuts(op):
    case = case_of(op, op.samples[0], "complex128")
    parts = [0.0, -0.0, 0.5, -1.5, 3]
    points = np.array([complex(a, b) for a in parts for b in parts])
    grids = np.meshgrid(*(points if x.dtype.kind == "c" else x.ravel()[:2] for x in case.arrays))
    [[(got, expected)]] = both_results([call_of(op, case._replace(arrays=grids))], symbolic=False)
    finite = np.isfinite(expected)
    assert_identical(np.isfinite(got), finite)
    np.testing.assert_allclose(got[finite], expected[finite], 1e-14, strict=True)


def with_some_edges(op, dtype):
    case, rng = case_of(op, op.samples[0], dtype), np.random.default_rng(1)
    x = case.arrays[0]
    edges = rng.choice(edge_values(dtype), x.shape)
    return case._replace(arrays=[np.where(rng.random(x.shape) < 0.3, edges, x), *case.arrays[1:]])


ORDERING = ["argsort", "top_k", "lexsort", "unique", "isin", "nonzero", "cumulative_sum"]


@pytest.mark.parametrize(
    "op", [op for op in EXPORTED if op.kind == "reduction" or op.name in ORDERING], ids=str
)
def test_reductions_and_sorts_at_special_values(op):
    assert_same_results(op, [with_some_edges(op, name) for name in real_dtypes(op)], symbolic=True)


@pytest.mark.parametrize("name", PARTITIONS)
def test_a_partition_is_a_sort(name):
    op = mg.get_op(name)
    cases = covering(op, symbolic=False) + covering(op, symbolic=True)
    results = both_results([call_of(op, case) for case in cases], symbolic=True)
    for case, [(got, _)] in zip(cases, results, strict=True):
        x, axis = case.arrays[0], case.sample.attrs.get("axis", -1)
        got = got if name == "partition" else np.take_along_axis(x, got, axis)
        assert_identical(got, np.sort(x, axis))


def gradient_call(op, case):
    """The gradient of the float results' sum of squares, by each float operand."""

    def loss(*operands):
        results = dispatch(op, operands, case.sample.attrs)
        return sum(mg.sum(mg.real(y * y)) for y in results if y.dtype.kind in "fc")

    places = tuple(place for place, x in enumerate(case.arrays) if x.dtype.kind == "f")
    return mg.grad(loss, argnums=places), case.arrays


# Whole programs test the gradients of regions, and that of `cofactors` is a refused op.
_APART = ("cond", "loop", "scan", "while_loop", "cofactors")
DIFFERENTIABLE = [op for op in EXPORTED if op.grad and op.operands and op.name not in _APART]


@pytest.mark.parametrize("op", [op for op in DIFFERENTIABLE if "float64" in op.dtypes], ids=str)
def test_the_gradient_gives_our_results(op):
    [results] = both_results([gradient_call(op, case_of(op, op.samples[0], "float64"))], True)
    assert results
    for got, expected in results:
        np.testing.assert_allclose(got, expected, 1e-11, 1e-11, strict=True)


def test_singular_matrices():
    x = np.array([[[1.0, 2], [2, 4]], [[0, 3], [0, 0]], [[0, 0], [0, 0]], [[0, 2], [4, 0]]])

    def function(x):
        slope = mg.grad(lambda x: mg.sum(mg.linalg.det(x)))(x)
        return mg.linalg.det(x), *mg.linalg.slogdet(x), slope, mg.linalg.inv(x)

    *got, inverses = runner(graph_of([(function, [x])], symbolic=True))(x)
    cofactors = x[:, ::-1, ::-1] * [[1, -1], [-1, 1]]
    expected = [0, 0, 0, -8], [0, 0, 0, -1], [-np.inf] * 3 + [np.log(8)], cofactors
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, 1e-15, 1e-15)
    assert np.isnan(inverses[:3]).all()
    assert inverses[3].tolist() == [[0, 0.25], [0.5, 0]]
