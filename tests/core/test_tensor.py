import copy
import pickle

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tensors.members import add_members
from tests.support import assert_identical


def test_repr():
    assert repr(mg.asarray([1.5, 2], dtype="bfloat16")) == "Tensor([1.5, 2. ], dtype=bfloat16)"
    assert repr(mg.zeros((0, 2), dtype=int)) == "Tensor([], shape=(0, 2), dtype=int64)"
    with mg.Graph():
        x = mg.input("x", ("n", None), "float32")
    assert repr(x) == "Tensor('x', traced, shape=(n, ?0), dtype=float32)"


def test_memory_is_shared_with_numpy_and_dlpack():
    array = np.arange(3.0)
    tensor = mg.asarray(array)
    for other in (
        tensor.numpy(),
        np.asarray(tensor),
        np.from_dlpack(tensor),
        mg.from_dlpack(array),
    ):
        assert np.shares_memory(array, other)
    assert not np.shares_memory(array, np.array(tensor))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies(clone):
    original = mg.asarray([1, -0.0], dtype=mg.bfloat16)
    twin = clone(original)
    assert_identical(twin, original)
    twin[0] = 5
    assert original[0].item() == 1


def test_python_protocols():
    x = mg.asarray([3, 4])
    assert (len(x), [int(each) for each in x], 4 in x, x.tolist()) == (2, [3, 4], True, [3, 4])
    assert ("abcde"[x[0]], f"{x.mean():.2f}", complex(x[1])) == ("d", "3.50", 4)
    with pytest.raises(ValueError, match="single value"):
        bool(x)
    with pytest.raises(TypeError):
        len(x[0])


def test_a_member_cannot_be_defined_twice():
    with pytest.raises(AssertionError, match=r"Tensor\.sum is defined already"):
        add_members(sum=None)
