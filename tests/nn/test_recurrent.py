"""GRU and LSTM against ONNX Runtime's own, and their gradients against finite differences."""

import numpy as np
import pytest

import minigraph as mg
from minigraph import nn
from tests.onnx.importing.models import floats, model, peer

# Our gates, in the order in which ONNX has them.
GATES = {"GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}
each_kind = pytest.mark.parametrize("kind", GATES)


@pytest.fixture(autouse=True)
def seeded():
    mg.random.seed(0)


def by_onnx(kind, state, layer, x, starts):
    """One layer in both directions, as its outputs and its last states."""

    def stacked(name):
        both = (state[f"{name}_l{layer}{direction}"].numpy() for direction in ("", "_reverse"))
        return np.stack(
            [np.concatenate(np.array(np.split(w, len(GATES[kind])))[GATES[kind]]) for w in both]
        )

    names = "hc"[: len(starts)]
    how = 'hidden_size=4, direction="bidirectional"' + ", linear_before_reset=1" * (kind == "GRU")
    first, last = ", ".join(names), ", ".join(f"last_{name}" for name in names)
    source = model(
        f"""(float[n, b, i] x) => (float[] y, {last.replace("last", "float[] last")}) {{
            y, {last} = {kind}<{how}>(x, w, r, bias, "", {first})
        }}""",
        w=stacked("weight_ih"),
        r=stacked("weight_hh"),
        bias=np.hstack([stacked("bias_ih"), stacked("bias_hh")]),
        **{name: each[2 * layer : 2 * layer + 2] for name, each in zip(names, starts, strict=True)},
    )
    y, *last = peer(source).run(None, {"x": x})
    return np.concatenate([y[:, 0], y[:, 1]], axis=-1), last


@each_kind
@pytest.mark.parametrize("wrap", [lambda layer: layer, mg.jit])
def test_two_layers_in_both_directions(kind, wrap):
    layer = getattr(nn, kind)(3, 4, 2, batch_first=True, dropout=0.5, bidirectional=True).eval()
    x, starts = floats(2, 5, 3), tuple(floats(1 + (kind == "LSTM"), 4, 2, 4))
    output, last = wrap(layer)(x, starts if kind == "LSTM" else starts[0])
    middle, lower = by_onnx(kind, layer.state_dict(), 0, x.swapaxes(0, 1), starts)
    expected, upper = by_onnx(kind, layer.state_dict(), 1, middle, starts)
    np.testing.assert_allclose(output, expected.swapaxes(0, 1), atol=1e-6, strict=True)
    last = last if kind == "LSTM" else [last]
    np.testing.assert_allclose(last, np.concatenate([lower, upper], axis=1), atol=1e-6, strict=True)


@each_kind
def test_a_compiled_gradient_for_any_length(kind):
    layer, rng = getattr(nn, kind)(3, 4, bias=False, dtype=float), np.random.default_rng(0)
    assert list(layer.state_dict()) == ["weight_ih_l0", "weight_hh_l0"]
    with mg.Graph() as graph:
        output = layer(mg.input("x", ("length", 3), float))[0]
        mg.output("slope", mg.gradients((output**2).sum(), layer.weight_hh_l0))
    start, along = layer.weight_hh_l0.numpy().copy(), rng.normal(size=layer.weight_hh_l0.shape)
    for x in (rng.normal(size=(length, 3)) for length in (2, 7)):
        losses = []
        for step in (1e-6, -1e-6, 0):
            layer.load_state_dict({"weight_hh_l0": start + step * along}, strict=False)
            losses.append(float((layer(x)[0] ** 2).sum()))
        assert np.sum(graph(x) * along) == pytest.approx((losses[0] - losses[1]) / 2e-6, 1e-6)


@each_kind
def test_the_loop_holds_only_the_product_of_the_state(kind):
    text = str(mg.trace(getattr(nn, kind)(3, 4), floats(100, 2, 3)))
    before, inside = text.split("scan(")
    assert before.count("matmul") == inside.count("matmul") == 1


def test_dropout_acts_between_layers_in_training():
    x, one, two = floats(5, 2, 3), nn.GRU(3, 4, dropout=1), nn.GRU(3, 4, 2, dropout=1)
    assert (one(x)[0] != one(2 * x)[0]).all() and (two(x)[0] == two(2 * x)[0]).all()
