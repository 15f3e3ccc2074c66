"""Subgraphs, functions, older opsets and the backend's interface."""

import numpy as np
import onnx
import pytest

import minigraph as mg
from tests.onnx.importing.models import agrees, floats, model


def test_branches_may_give_different_sizes(backend):
    choose = model("""(bool c, float[n] x) => (float[] y) {
        y = If(c) <
            then_branch = a () => (float[] twice) { twice = Concat<axis=0>(x, x) },
            else_branch = b () => (float[] less) { less = Neg(x) }
        >
    }""")
    feeds = ({"c": np.array(c), "x": floats(n)} for c in (True, False) for n in (0, 3))
    agrees(choose, *feeds, backend=backend)


def test_a_loop_stops_at_its_count_or_its_condition(backend):
    double = model(
        """(int64 most, float[n] x) => (float[] y, float[] totals) {
            y, totals = Loop(most, yes, x) <body = b (int64 i, bool c, float[n] old)
                => (bool more, float[n] new, float total) {
                new = Add(old, old)
                total = ReduceL1<keepdims=0>(new)
                more = Less(total, limit)
            }>
        }""",
        yes=True,
        limit=np.float32(20),
    )
    feeds = ({"most": np.array(most), "x": floats(3)} for most in (0, 1, 2, 50))
    agrees(double, *feeds, backend=backend)


def test_a_loop_of_known_length_may_grow_its_value():
    text = """(float[n] x) => (float[] y) {
        y = Loop(three, "", x) <body = b (int64 i, bool c, float[] old) => (bool on, float[] new) {
            on = Identity(c)  new = Concat<axis=0>(old, x)
        }>
    }"""
    assert agrees(model(text, three=3), {"x": floats(2)}).outputs["y"].shape == ("4*n",)


def test_scan_backwards_along_another_axis(backend):
    total = model("""(float[b] start, float[b, n] x) => (float[] last, float[] y) {
        last, y = Scan(start, x) <num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[1],
            scan_input_directions=[1],
            body = b (float[b] old, float[b] row) => (float[b] new, float[b] out) {
                new = Add(old, row)  out = Mul(new, start)
            }>
    }""")
    agrees(total, *({"start": floats(2), "x": floats(2, n)} for n in (1, 5)), backend=backend)


@pytest.mark.parametrize(("name", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_with_lengths(name, gates):
    layer = model(
        f"""(float[n, b, 3] x, int32[b] lengths) => (float[] y, float[] last) {{
            y, last = {name}<hidden_size=2, direction="bidirectional">(x, w, r, bias, lengths)
        }}""",
        w=floats(2, 2 * gates, 3),
        r=floats(2, 2 * gates, 2),
        bias=floats(2, 4 * gates),
    )
    agrees(layer, {"x": floats(5, 3, 3), "lengths": np.int32([5, 1, 3])})


def test_a_local_function_gets_the_attributes_of_each_call():
    calls = model("""(float[n] x) => (float[] y) {
        a = own.Leak<slope=0.5>(x)  y = own.Leak<slope=0.25>(a)
    }
    <domain: "own", opset_import: ["" : 21]>
    Leak <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }""")
    np.testing.assert_array_equal(mg.onnx.load(calls)(np.float32([-8, 3])), [-1, 3])


@pytest.mark.parametrize(
    "node",
    [
        "y = Softmax<axis=1>(x)",
        "y = LogSoftmax(x)",
        "y = ReduceSum<axes=[0, -1], keepdims=0>(x)",
        "y = ReduceLogSumExp<axes=[1]>(x)",
        "a = Unsqueeze<axes=[0, -1]>(x)  y = Squeeze<axes=[0]>(a)",
        "a, y = Split<axis=1, split=[1, 2]>(x)",
        "y, mask = Dropout<ratio=0.5>(x)",
    ],
)
def test_opset_11_has_its_own_meanings(node):
    agrees(model(f"(float[b, 3, n] x) => (float[] y) {{ {node} }}", 11), {"x": floats(2, 3, 4)})


def test_an_output_may_be_an_input_or_a_weight():
    passes = model("(float[n] x, float[2] w) => (float[n] x, float[2] w) {}", w=floats(2))
    assert list(agrees(passes, {"x": floats(3)}).inputs) == ["x"]


def test_a_long_float16_softmax_does_not_overflow():
    graph = mg.onnx.load(model("(float16[n] x) => (float16[] y) { y = Softmax(x) }"))
    np.testing.assert_array_equal(graph(np.zeros(2**17, np.float16)), 2.0**-17)


def test_the_backend_runs_a_node_and_checks_its_inputs():
    backend, node = mg.onnx.Backend, onnx.helper.make_node("Div", ["a", "b"], ["c"])
    assert issubclass(backend, onnx.backend.base.Backend)
    assert backend.run_node(node, [np.array([-7, 7]), np.array(2)])["c"].tolist() == [-3, 3]
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    assert not backend.is_compatible(model("(float x) => (float y) { y = own.Odd(x) }"))
    with pytest.raises(mg.FeedError):
        backend.run_model(model("(float[2] x) => (float[2] y) { y = Neg(x) }"), [floats(3)])


def test_the_backend_skips_a_branch_that_does_not_suit_the_shapes():
    choose = model("""(bool c, float[n] a, float[m] b) => (float[] y) {
        y = If(c) <then_branch = t () => (float[] r) { r = Add(a, b) },
                   else_branch = f () => (float[] s) { s = Neg(a) }>
    }""")
    prepared = mg.onnx.Backend.prepare(choose)
    np.testing.assert_array_equal(prepared.run([False, floats(2), floats(3)])[0], -floats(2))
    with pytest.raises(mg.GraphFileError, match="Add 'r'"):
        prepared.run([True, floats(2), floats(3)])


def test_dropout_draws_only_when_it_trains():
    drop = model('(float[n] x, bool trains) => (float[] y) { y = Dropout(x, "", trains) }')
    x, graph = np.ones(200, np.float32), mg.onnx.load(drop)
    assert set(graph(x, np.array(True))) == {0, 2}
    np.testing.assert_array_equal(graph(x, np.array(False)), x)
    np.testing.assert_array_equal(mg.onnx.Backend.run_model(drop, [x, False])[0], x)
