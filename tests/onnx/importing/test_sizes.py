"""Shape arithmetic becomes symbolic sizes, and one graph serves them all."""

import numpy as np
import pytest

import minigraph as mg
from tests.onnx.importing.models import agrees, floats, model


def test_a_computed_reshape_is_one_node_with_symbolic_sizes():
    merge = model(
        """(float[batch, n, 6] x) => (float[] y) {
            shape = Shape(x)
            rows = Gather(shape, zero)  columns = Gather(shape, one)
            both = Mul(rows, columns)
            lead = Unsqueeze(both, first)
            target = Concat<axis=0>(lead, rest)
            y = Reshape(x, target)
        }""",
        zero=0, one=1, first=[0], rest=[2, -1],
    )  # fmt: skip
    graph = agrees(merge, {"x": floats(2, 3, 6)}, {"x": floats(1, 1, 6)})
    assert graph.outputs["y"].shape == ("batch*n", 2, 3)
    assert [node.op.name for node in graph.nodes] == ["reshape"]


def test_sizes_pass_through_floats():
    half = model(
        """(float[n] x) => (float[] y) {
            shape = Shape(x)  real = Cast<to=1>(shape)  part = Mul(real, half)  up = Ceil(part)
            end = Cast<to=7>(up)
            y = ConstantOfShape(end)
        }""",
        half=np.float32(0.5),
    )
    graph = agrees(half, *({"x": floats(n)} for n in range(5)))
    assert graph.outputs["y"].shape == ("(n+1)//2",)


@pytest.mark.parametrize("step", [1, 2, -1, -3])
@pytest.mark.parametrize("start", [-9, -2, 0, 3, 2**63 - 1])
def test_slices_clamp_at_any_size(start, step):
    for end in (-(2**63), -2, 0, 4, *[2**63 - 1] * (step > 0)):
        text = "(float[n] x) => (float[] y) { y = Slice(x, start, end, axis, step) }"
        sliced = model(text, start=[start], end=[end], axis=[0], step=[step])
        agrees(sliced, *({"x": floats(n)} for n in (1, 3, 12)), backend="numpy")


def test_a_cache_of_keys_may_be_empty_and_its_size_may_be_named_by_a_formula():
    attend = model(
        """(float[b, n, 4] x, float[b, past, 4] cache, float[b, total] mask)
           => (float[] y, float[] keys) {
            keys = Concat<axis=1>(cache, x)
            turned = Transpose<perm=[0, 2, 1]>(keys)
            scores = MatMul(x, turned)
            spread = Unsqueeze(mask, one)
            masked = Add(scores, spread)
            weights = Softmax(masked)
            y = MatMul(weights, keys)
        }""",
        one=[1],
    )
    attend.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "past + 1"
    feeds = [
        {"x": floats(2, n, 4), "cache": floats(2, past, 4), "mask": floats(2, n + past)}
        for n, past in [(3, 0), (1, 3), (1, 0)]
    ]
    assert agrees(attend, *feeds).outputs["keys"].shape == ("b", "n+past", 4)


def test_a_fed_shape_gives_new_sizes():
    fed = model("(float[n, 6] x, int64[3] shape) => (float[] y) { y = Reshape(x, shape) }")
    agrees(fed, *({"x": floats(4, 6), "shape": np.array(s)} for s in ([0, -1, 2], [3, 8, 1])))


def test_fed_axes_need_the_backend():
    fed = model("(float[2, 3] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }")
    with pytest.raises(mg.GraphFileError, match=r"make \['axes'\] constant, or use .*Backend"):
        mg.onnx.load(fed)
    prepared, x = mg.onnx.Backend.prepare(fed), floats(2, 3)
    for axis in (0, 1, 0):
        [y] = prepared.run([x, np.array([axis])])
        np.testing.assert_allclose(y, x.sum(axis, keepdims=True), rtol=1e-6)


def test_a_symbolic_size_that_would_have_to_broadcast_is_an_error():
    graph = mg.onnx.load(model("(float[n] a, float[m] b) => (float[] y) { y = Add(a, b) }"))
    with pytest.raises(mg.ShapeError, match="Add 'y'"):
        graph(floats(3), floats(1))


def test_attention_copies_its_past_once():
    attend = model(
        """(float[2, n, 4] x, float[2, past, 4] cache) => (float[] y, float[] keys) {
            alone = Concat<axis=1>(cache)  keys = Concat<axis=1>(alone, x)
            turned = Transpose<perm=[0, 2, 1]>(keys)
            left = Mul(x, scale)  right = Mul(turned, scale)
            y = MatMul(left, right)
        }""",
        scale=np.float32([0.7]),
    )
    graph = agrees(attend, {"x": floats(2, 1, 4), "cache": floats(2, 5, 4)})
    long = [node.op.name for node in graph.nodes if "past" in str(node.outputs[0].shape)]
    assert long == ["concat", "permute_dims", "matmul"]
