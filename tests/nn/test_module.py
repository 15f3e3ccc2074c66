import copy
import json
import os
import pickle
import sys

import numpy as np
import pytest

import minigraph as mg
from minigraph import nn
from tests.support import assert_all_identical, assert_identical

X = np.array([[1, -2]], np.float32)


class Tied(nn.Module):
    def __init__(self, dtype=None):
        super().__init__()
        self.blocks = [nn.Linear(2, 2, dtype=dtype), nn.Linear(2, 2, bias=False, dtype=dtype)]
        self.scale = nn.Parameter(mg.random.normal(dtype=dtype or "float32"))
        self.blocks[1].weight = self.blocks[0].weight

    def forward(self, x):
        return self.scale * self.blocks[1](np.tanh(self.blocks[0](x)))


def values(module):
    return list(module.state_dict().values())


def test_names_and_sharing():
    model = Tied()
    names = ["scale", "blocks.0.weight", "blocks.0.bias"]
    model.blocks[0].parent = model
    assert list(dict(model.named_parameters())) == names
    assert list(model.state_dict()) == [*names, "blocks.1.weight"]
    assert list(model.modules()) == [model, *model.children()] == [model, *model.blocks]


def test_containers():
    linear, relu = nn.Linear(2, 2), nn.ReLU()
    model = nn.Sequential(relu, linear).append(relu)
    assert (len(model), model[-2], list(model[1:])) == (3, linear, [linear, relu])
    assert list(model[1:].state_dict()) == ["1.weight", "1.bias"]
    assert list(nn.ModuleList([linear, linear])[1:].state_dict()) == ["0.weight", "0.bias"]
    assert repr(nn.Sequential({"body": model[:2]})).splitlines() == [
        "Sequential(",
        "  (body): Sequential(",
        "    (0): ReLU()",
        "    (1): Linear(in_features=2, out_features=2, bias=True)",
        "  )",
        ")",
    ]
    with pytest.raises(IndexError, match="3 modules"):
        model[3]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_ties_and_shares_nothing(clone):
    model = Tied().eval()
    twin = clone(model)
    assert twin.blocks[0].weight is twin.blocks[1].weight and not twin.blocks[0].training
    assert_identical(twin(X), model(X))
    twin(X).sum().backward()
    twin.scale += 1
    assert model.scale.grad is None and model.scale != twin.scale


def test_freezing_and_forgetting():
    model = Tied()
    model.blocks[0].requires_grad_(False)
    model(X).sum().backward()
    assert [each.grad is None for each in model.parameters()] == [False, True, True]
    model.zero_grad()
    assert model.scale.grad is None


def test_jit_follows_changes_to_a_model():
    model = nn.Sequential(Tied())
    run = mg.jit(model)
    for change in (
        lambda: model.load_state_dict(nn.Sequential(Tied()).state_dict()),
        lambda: setattr(model[0].blocks[0], "bias", None),
        lambda: model.append(nn.Tanh()),
        lambda: model.__setitem__(1, nn.Sigmoid()),
    ):
        before = run(X)
        change()
        assert (run(X) != before).any()
        np.testing.assert_allclose(run(X), model(X).numpy(), atol=1e-6)
    graph = run.graph(X)
    model.train()
    assert run.graph(X) is graph


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"extra": 1.0}, mg.AttrError, "unexpected 'extra'"),
        ({"blocks.0.bias": None}, mg.AttrError, "missing 'blocks.0.bias'"),
        ({"blocks.0.bias": [1.0]}, mg.ShapeError, r"'blocks.0.bias' has shape \(1,\); expected"),
        ({"blocks.0.bias": [1j, 2j]}, mg.DTypeError, "complex128"),
        ({"blocks.0.bias": "ab"}, mg.DTypeError, "'blocks.0.bias' is no array"),
    ],
)
def test_bad_weights_change_nothing(change, error, words):
    model = Tied()
    before = values(model)
    given = {name: x for name, x in (Tied().state_dict() | change).items() if x is not None}
    with pytest.raises(error, match=words):
        model.load_state_dict(given)
    assert_all_identical(values(model), before)


def test_loading_some_weights():
    model = Tied()
    unmatched = model.load_state_dict({"blocks.1.weight": np.eye(2), "other": 0}, strict=False)
    assert unmatched == (["scale", "blocks.0.bias"], ["other"])
    assert_identical(model.blocks[0].weight, np.eye(2, dtype=np.float32))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_save_and_load(dtype, tmp_path):
    model, other = Tied(dtype), Tied(dtype)
    model.save(tmp_path / "w.safetensors")
    other.load(str(tmp_path / "w.safetensors"))
    assert_all_identical(values(other), values(model))


def test_a_file_made_from_the_format_description(tmp_path):
    header = json.dumps({"weight": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]}})
    path, model = tmp_path / "w", nn.Linear(2, 1, bias=False)
    path.write_bytes(len(header).to_bytes(8, "little") + header.encode() + b"\x80\x3f\x20\xc0")
    model.load(path)
    assert model.weight.tolist() == [[1, -2.5]]


def test_a_damaged_file_changes_nothing(tmp_path):
    path, model = tmp_path / "w", Tied()
    Tied().save(path)
    whole, before = path.read_bytes(), values(model)
    for data in (b"", whole[:20], whole[:-1], b"PK" + whole):
        path.write_bytes(data)
        with pytest.raises(mg.GraphFileError, match="damaged"):
            model.load(path)
    assert_all_identical(values(model), before)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "w").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        Tied().save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors.numpy", None)
    with pytest.raises(ImportError, match=r"pip install .*\[weights\]"):
        Tied().save(tmp_path / "w")


def test_a_graph_shows_the_names_of_parameters_and_of_forwards_arguments(tmp_path):
    model = nn.Sequential(nn.Sequential(nn.Linear(2, 3)), nn.Linear(3, 1))
    graph = mg.trace(model, np.ones((4, 2), np.float32))
    assert list(graph.inputs) == ["input"]
    assert all(f"'{name}#" in str(graph) for name in model.state_dict())
    graph.save(tmp_path / "model.mgraph")
    assert str(mg.load(tmp_path / "model.mgraph")) == str(graph)
