"""Tests that every built-in op gets from its record, with no edit here."""

import ml_dtypes
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.inference import infer
from minigraph.core.graph.substitution import substitute
from minigraph.core.tensors.dispatch import dispatch
from tests.ops.operands import OPS, case_of
from tests.support import assert_identical, symbolic_spec, widened

each_op = pytest.mark.parametrize("op", OPS, ids=str)

# For results whose error depends on the data, or is complex: in ULPs of the largest value.
NORMWISE_ULPS = 16


def cases_of(op):
    dtypes = op.dtypes if op.operands else op.dtypes[:1]
    return [case_of(op, sample, dtype) for sample in op.samples for dtype in dtypes]


def worth_compiling(op, cases, symbolic):
    """The cases that run natively. Each costs a compilation, so they cover and do not multiply.

    A formula depends on the dtype and the attributes, and a loop on the shapes. So the first
    sample runs in every dtype, and each sample in a dtype that changes from one to the next.
    """
    floats = [name for name in ("float32", "float64") if name in op.dtypes]
    turns = floats or op.dtypes[::-1]
    return [
        case
        for case in cases
        if (not symbolic and case.sample is op.samples[0])
        or case.dtype == turns[(op.samples.index(case.sample) + symbolic) % len(turns)]
    ]


def run_eagerly(op, case):
    return [np.asarray(x) for x in dispatch(op, case.arrays, case.sample.attrs)]


def run_as_graph(op, cases, backend, symbolic):
    """For each case, its traced results and their values. All the cases share one graph."""
    feed, traced = {}, []
    with mg.Graph() as graph:
        for case in cases:
            operands = []
            for x in case.arrays:
                feed[name := f"x{len(feed)}"] = x
                spec = symbolic_spec(x) if symbolic else x
                operands.append(mg.input(name, spec.shape, spec.dtype))
            traced.append(dispatch(op, operands, case.sample.attrs))
    values = iter(mg.Executor(backend).run(graph, feed, [x for each in traced for x in each]))
    return [[(x, next(values)) for x in each] for each in traced]


def assert_inferred(inferred, value, case):
    sizes = {f"n{size}": size for x in case.arrays for size in x.shape}
    shape = [substitute(size, sizes) for size in inferred.shape]
    assert (inferred.dtype, len(shape)) == (value.dtype, value.ndim)
    # What is left as a symbol, or None, only the kernel can tell.
    assert all(a == b for a, b in zip(shape, value.shape, strict=True) if isinstance(a, int))


def assert_agree(got, expected, ulps):
    name = dt.name_of(expected.dtype)
    if name not in dt.INEXACT or (ulps == 0 and name in dt.FLOAT):
        assert_identical(got, expected)
        return
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    info = ml_dtypes.finfo(dt.real_part(expected.dtype))
    got, expected = (widened(x).astype(np.complex128) for x in (got, expected))
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(got[~finite], expected[~finite])
    size = np.maximum(abs(expected[finite]), float(info.tiny))
    if ulps is None or name in dt.COMPLEX:
        ulps, size = NORMWISE_ULPS, size.max(initial=0) if ulps is None else size
    spacing = np.ldexp(float(info.eps), np.frexp(size)[1] - 1)
    assert (abs(got[finite] - expected[finite]) / spacing).max(initial=0) <= ulps


@each_op
def test_the_record_is_complete(op):
    assert op.doc
    assert op.samples
    assert {*op.dtypes, *(name for f in op.operand_dtypes.values() for name in f)} <= set(dt.ALL)
    assert all(set(family) <= set(op.dtypes) for family in op.profiles.values())


@each_op
def test_the_kernel_gives_what_was_inferred_and_leaves_its_operands_alone(op):
    for case in cases_of(op):
        before = [x.copy() for x in case.arrays]
        shapes, kinds = [x.shape for x in case.arrays], [x.dtype for x in case.arrays]
        specs = infer(op, shapes, kinds, case.sample.attrs).results
        for spec, value in zip(specs, run_eagerly(op, case), strict=True):
            assert_inferred(spec, value, case)
            assert op.kind == "view" or not any(np.shares_memory(value, x) for x in case.arrays)
        assert [x.tobytes() for x in case.arrays] == [x.tobytes() for x in before]


@each_op
@pytest.mark.parametrize("symbolic", [False, True], ids=["concrete", "symbolic"])
def test_a_graph_agrees_with_eager(op, backend, symbolic):
    cases = cases_of(op)
    if backend == "native":
        cases = worth_compiling(op, cases, symbolic)
    for case, results in zip(cases, run_as_graph(op, cases, backend, symbolic), strict=True):
        try:
            for (inferred, value), expected in zip(results, run_eagerly(op, case), strict=True):
                assert_inferred(inferred, value, case)
                assert_agree(value, expected, op.ulps)
        except AssertionError as error:
            error.add_note(f"{op} of {case}")
            raise


@pytest.mark.parametrize("op", [op for op in OPS if set(op.dtypes) != set(dt.ALL)], ids=str)
def test_a_refused_dtype_is_an_error_that_names_it(op):
    sample = next(s for s in op.samples if any(isinstance(x, tuple) for x in s.operands))
    for name in (name for name in dt.ALL if name not in op.dtypes):
        case = case_of(op, sample, name)
        with pytest.raises(mg.DTypeError, match=name):
            run_eagerly(op, case)
            pytest.fail(f"{op.name} takes {name}, which is not in its `dtypes`")
        with pytest.raises(mg.DTypeError, match=name):
            run_as_graph(op, [case], "numpy", symbolic=False)
