"""ONNX's own node cases: each passes at its own tolerance, or is refused for a known reason."""

import copy
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import minigraph as mg

REASONS = re.compile(
    "unsupported operators: |the element type .* is not supported|expected a tensor|"
    "draws random numbers|runtimes disagree"
)


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):  # some cases overflow on purpose
        return load_model_tests(kind="node")


def arrays(values):
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for x in values
    ]


def check(case, results, expected):
    try:
        Runner.assert_similar_outputs(arrays(expected), results, case.rtol, case.atol)
    except AssertionError as error:
        pytest.fail(f"{case.name}: {error}")


def passing(cases, backend):
    passed = []
    for case in cases:
        try:
            prepared = mg.onnx.Backend.prepare(case.model, backend=backend)
            for inputs, expected in case.data_sets:
                check(case, prepared.run(arrays(inputs)), expected)
        except mg.GraphFileError as error:
            assert REASONS.search(str(error)), f"{case.name}: {error}"
        else:
            passed.append(case)
    return passed


def test_no_case_gives_a_wrong_value(cases):
    assert len(passing(cases, "numpy")) >= 1940


def test_a_sample_of_the_cases_runs_natively(cases):
    sample = cases[::20]
    assert len(passing(sample, "native")) > 0.8 * len(sample)


def with_symbolic_sizes(case):
    """The model with its short integer inputs as constants, and the other sizes left open."""
    model, feed = copy.deepcopy(case.model), {}
    for declared, x in zip(model.graph.input, arrays(case.data_sets[0][0]), strict=True):
        if x.dtype == np.int64 and x.ndim < 2 and x.size <= 8:
            model.graph.initializer.append(onnx.numpy_helper.from_array(x, declared.name))
            continue
        feed[declared.name] = x
        for dim in declared.type.tensor_type.shape.dim if x.ndim > 1 else ():
            if dim.dim_value != 1:
                dim.Clear()
    return model, feed


def test_a_sample_of_the_cases_holds_with_symbolic_sizes(cases):
    sample, count = passing(cases[3::11], "numpy"), 0
    for case in sample:
        model, feed = with_symbolic_sizes(case)
        try:
            results = mg.Executor("numpy").run(mg.onnx.load(model), feed)
        except (mg.GraphFileError, mg.ShapeError):  # a size decides a rank, or must broadcast
            continue
        check(case, results, case.data_sets[0][1])
        count += 1
    assert count > 0.9 * len(sample)
