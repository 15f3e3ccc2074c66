"""People keep checkpoints as pickles, so those of the first release load for good."""

import operator
import pickle
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
import minigraph.nn.functional
from tests.files.keeping_pickles import X, train_one_step


@pytest.fixture
def kept():
    return pickle.loads(Path(__file__).with_name("release_1.pickle").read_bytes())


def test_tensors_and_parameters_keep_their_data_and_kind(kept):
    assert (kept["tensor"].tolist(), kept["tensor"].dtype) == ([[1, 2], [3, 4]], mg.int16)
    assert {kept["scalar"]: "only a scalar is hashable"}.keys() == {3.5}
    assert [(type(p), p.tolist(), p.requires_grad) for p in kept["parameters"]] == [
        (mg.Parameter, [1, 2], True),
        (mg.Parameter, [3], False),
    ]


def test_training_goes_on_from_a_checkpoint(kept):
    model, optimizer, output, after_next_step = kept["training"]
    np.testing.assert_allclose(kept["compiled"](X), output, atol=1e-5)
    np.testing.assert_allclose(train_one_step(model, optimizer), after_next_step, atol=1e-5)


def test_each_public_function_and_class_is_found(kept):
    assert len(kept["callables"]) > 180
    for name, member in kept["callables"].items():
        assert member is operator.attrgetter(name)(mg), name


def test_results_specs_and_errors_load(kept):
    determinant, counted = kept["results"]
    assert (determinant.logabsdet.item(), counted.counts.tolist()) == (0, [2])
    assert kept["spec"] == mg.Spec(("n", 3), "float32")
    assert type(kept["error"]) is mg.ShapeError


def test_the_first_releases_recipe_for_an_op_still_imports():
    from minigraph.core import scalar
    from minigraph.core.dtypes import FLOAT

    assert "float32" in FLOAT and scalar.sqrt(scalar.literal(4, mg.float32)).name == "sqrt"
