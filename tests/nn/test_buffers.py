"""Buffers in checkpoints, and batch norm's running statistics in every way of running."""

import copy
import pickle

import numpy as np
import pytest

import minigraph as mg
from minigraph import nn
from tests.onnx.exporting.runtime import checked_model, runner
from tests.support import assert_all_identical

BATCHES = np.random.default_rng(0).normal(3, 2, size=(3, 5, 2))


def as_graph(layer):
    return mg.trace(layer, mg.Spec(("batch", 2), "float64"))


class Averaging(nn.Module):
    def __init__(self):
        self.register_buffer("in_place", np.zeros(2))
        self.register_buffer("replaced", mg.zeros(2))
        self.register_buffer("table", np.ones(2), persistent=False)
        self.register_buffer("absent", None)
        self.scale = nn.Parameter(np.ones(2))

    def forward(self, x):
        self.in_place += x.mean(0)
        self.replaced = self.replaced + x.mean(0)
        return x * self.scale * self.table


@pytest.mark.parametrize("wrap", [lambda layer: layer, mg.jit, as_graph])
@pytest.mark.parametrize("momentum", [0.25, None])
def test_running_statistics(wrap, momentum):
    layer = nn.BatchNorm1d(2, momentum=momentum, dtype=float)
    run, mean, variance = wrap(layer), 0, 1
    for number, x in enumerate(BATCHES, 1):
        np.testing.assert_allclose(run(x), (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5))
        share = momentum or 1 / number
        mean, variance = (
            mean + share * (x.mean(0) - mean),
            variance + share * (x.var(0, ddof=1) - variance),
        )
    with pytest.raises(mg.Error, match="more than 1 value"):
        run(x[:1])
    layer.eval()
    run = as_graph(layer) if wrap is as_graph else run
    np.testing.assert_allclose(run(x), (x - mean) / np.sqrt(variance + 1e-5))
    state = layer.state_dict()
    assert list(state) == ["weight", "bias", "running_mean", "running_var", "num_batches_tracked"]
    np.testing.assert_allclose([state["running_mean"], state["running_var"]], [mean, variance])
    assert state["num_batches_tracked"] == 3


def test_batch_norm_far_from_zero_and_its_second_derivative():
    layer = nn.BatchNorm1d(2, affine=False, track_running_stats=False).eval()
    x = BATCHES[0]
    np.testing.assert_allclose(layer(np.float32(x + 1000)), layer(x), atol=1e-4)
    slope, along = mg.grad(lambda x: (layer(x) ** 3 * BATCHES[1]).sum()), BATCHES[2]
    difference = (slope(x + 1e-6 * along) - slope(x - 1e-6 * along)) / 2e-6
    np.testing.assert_allclose(mg.grad(lambda x: (slope(x) * along).sum())(x), difference, 1e-5)


def test_a_gradient_passes_through_a_jit_function_that_updates_buffers():
    eager, compiled = (nn.BatchNorm1d(2, dtype=float) for _ in range(2))
    for run in (eager, mg.jit(compiled)):
        (run(mg.asarray(BATCHES[0])) ** 3).sum().backward()
    np.testing.assert_allclose(compiled.weight.grad, eager.weight.grad)
    assert compiled.num_batches_tracked == 1 and compiled.running_mean.grad is None


@pytest.mark.parametrize("wrap", [lambda layer: layer, mg.jit])
def test_buffers_are_saved_and_not_trained(wrap, tmp_path):
    model, other = nn.Sequential(Averaging()), nn.Sequential(Averaging())
    run = wrap(model)
    for x in BATCHES:
        run(x)
    assert list(dict(model.requires_grad_().named_parameters())) == ["0.scale"]
    assert list(dict(model.named_buffers())) == ["0.in_place", "0.replaced", "0.table"]
    assert list(model.state_dict()) == ["0.scale", "0.in_place", "0.replaced"]
    model.save(tmp_path / "w")
    other[0].replaced = users = np.zeros(2)
    other.load(tmp_path / "w")
    np.testing.assert_allclose([other[0].in_place, other[0].replaced], [BATCHES.mean(1).sum(0)] * 2)
    assert not users.any()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_buffers_of_its_own(clone):
    twin = clone(layer := nn.BatchNorm1d(2))
    mg.jit(twin)(BATCHES[0])
    assert (twin.num_batches_tracked, layer.num_batches_tracked) == (1, 0)
    assert len(list(twin.parameters())) == 2


@pytest.mark.parametrize("make", [np.zeros, mg.zeros])
def test_a_checkpoint_names_the_arrays_that_it_leaves_out(make, tmp_path):
    model = nn.Sequential(Averaging())
    model[0].mean, model[0].past = make(2), [make(2), model[0].in_place]
    for save in (model.state_dict, lambda: model.save(tmp_path / "w")):
        with pytest.warns(UserWarning, match=r"'0.mean', '0.past.0'\. .*register_buffer") as caught:
            save()
        assert caught[0].filename == __file__


def test_what_a_checkpoint_may_lack():
    model = nn.ModuleList(
        [nn.BatchNorm1d(2), nn.CrossEntropyLoss([1.0, 2.0]), nn.BCEWithLogitsLoss()]
    )
    state = model.state_dict()
    before = list(state.values())
    del state["0.num_batches_tracked"], state["1.weight"]
    model.load_state_dict(state)
    assert_all_identical(list(model.state_dict().values()), before)
    del state["0.running_var"]
    with pytest.raises(mg.AttrError, match=r"missing '0\.running_var'"):
        model.load_state_dict(state)


@pytest.mark.parametrize("name", ["", "a.b", "scale", "forward", 3])
def test_a_bad_name(name):
    with pytest.raises(mg.AttrError, match=repr(name)):
        Averaging().register_buffer(name, np.ones(2))


def test_an_exported_network_has_the_nodes_that_runtimes_fuse():
    mg.random.seed(0)
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1)
    model, x = nn.Sequential(*layers), np.random.default_rng(0).normal(size=(3, 2, 6, 6))
    model(x := np.float32(x))
    graph, x[0, 0, 0, 0] = mg.trace(model.eval(), x), np.nan
    operators = {node.op_type for node in checked_model(graph).graph.node}
    assert operators >= {"Conv", "Relu", "AveragePool"} and "Where" not in operators
    np.testing.assert_allclose(runner(graph)(x)[0], model(x).numpy(), atol=1e-6)
