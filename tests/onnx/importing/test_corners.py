"""Where the specification is silent or loose, ONNX Runtime decides."""

import numpy as np
import onnx
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import minigraph as mg
from tests.onnx.importing.generated import MAKERS, Draws
from tests.onnx.importing.models import agrees, floats, model, peer

REFUSALS = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.NotImplemented)
CASES = {"Resize": 60, "Range": 100}


@pytest.mark.parametrize("operator", MAKERS)
def test_generated_attributes_and_old_opsets(operator):
    count, compared = CASES.get(operator, 10), 0
    for seed in range(count):
        source, feed = MAKERS[operator](Draws(operator, seed))
        try:
            expected = peer(source).run(None, feed)
        except REFUSALS:  # it lacks some dtypes and modes
            continue
        results = mg.Executor("numpy").run(mg.onnx.load(source), feed)
        for ours, theirs in zip(results, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-5, 2e-5, err_msg=f"{seed=}", strict=True)
        compared += 1
    assert compared >= count / 2


@pytest.mark.parametrize("last", ["Softmax<axis=0>", "Shape"])
def test_squeeze_without_axes_refuses_a_run_that_would_change_its_rank(backend, last):
    source = model(f"(float[batch, 1, 2] x) => (y) {{ z = Squeeze(x)  y = {last}(z) }}")
    graph, one = agrees(source, {"x": floats(3, 1, 2)}, backend=backend), {"x": floats(1, 1, 2)}
    with pytest.raises(ValueError, match=r"axis 0 of its input has size 1 .*Backend"):
        mg.Executor(backend).run(graph, one)
    [y] = mg.onnx.Backend.prepare(source, backend=backend).run(one)
    np.testing.assert_allclose(y, peer(source).run(None, one)[0], rtol=1e-6, strict=True)


def test_nearest_resize_of_opset_10_rounds_up_when_it_shrinks():
    text = '(float[n] x) => (y) { y = Resize<mode="nearest">(x, scales) }'
    x = np.arange(5, dtype=np.float32)
    assert agrees(model(text, 10, scales=np.float32([0.6])), {"x": x})(x).tolist() == [0, 2, 4]


def test_a_resize_that_keeps_the_shape_keeps_the_values():
    text = '(float[1, n] x) => (y) { y = Resize<mode="linear">(x, "", scales) }'
    agrees(model(text, scales=np.float32([1, 1.1])), {"x": floats(1, 9)}, {"x": floats(1, 12)})


def test_a_float_range_is_counted_in_float64():
    numbers = dict(zip("abc", np.float32([0, 0.3, 0.1]), strict=True))
    assert agrees(model("() => (y) { y = Range(a, b, c) }", **numbers), {})().shape == (4,)
    fed = model("(float a, float b, float c) => (y) { y = Range(a, b, c) }")
    agrees(fed, {name: np.array(x) for name, x in numbers.items()})


@pytest.mark.parametrize("name", ["None", "?", "-1", "unknown", "dynamic"])
def test_a_placeholder_does_not_make_sizes_equal(name):
    source = model("(float[a, b] x) => (float[a, b] y) { y = Softmax(x) }")
    for declared in (*source.graph.input, *source.graph.output):
        for dim in declared.type.tensor_type.shape.dim:
            dim.dim_param = name
    agrees(source, {"x": floats(1, 2)})


@pytest.mark.parametrize("declared", ["batch, 2", "batch"])
def test_an_output_of_another_shape_than_declared_runs_with_a_warning(declared):
    source = model(f"(float[batch, 3] x) => (float[{declared}] y) {{ y = Neg(x) }}")
    with pytest.warns(UserWarning, match=r"'y' is declared as .* give float32\[batch, 3\]") as seen:
        agrees(source, {"x": floats(4, 3)})
    assert seen[0].filename.endswith("models.py")


def test_zipmap_is_refused_with_the_way_out():
    source = model("""(float[n, 2] x) => (seq(map(int64, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s=[0, 1]>(x)
    }""")
    source.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    with pytest.raises(mg.GraphFileError, match="zipmap=False"):
        mg.onnx.load(source)
