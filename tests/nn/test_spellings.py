"""What PyTorch's users write out of habit gets an error that gives our spelling."""

import numpy as np
import pytest

import minigraph as mg


def flattened(x):
    return x.reshape(x.size(0), -1)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x.sum(dim=1), "write axis= for dim="),
        (lambda x: x.mean(1, keepdim=True), "write keepdims= for keepdim="),
        (lambda x: mg.softmax(x, dim=1), "write axis= for dim="),
        (lambda x: mg.concat([x, x], dim=1), "write axis= for dim="),
        (flattened, r"write x.shape\[0\]"),
        (lambda x: x.size(), r"write x.shape\[0\]"),
        (lambda x: x.view(x.shape[0], -1), r"write x.reshape\(b, -1\)"),
        (lambda x: x.view(-1), "write x.reshape"),
        (lambda x: x.view((3, 2)), "write x.reshape"),
    ],
)
def test_the_error_gives_our_spelling(function, words):
    for call in (
        lambda: function(mg.ones((2, 3))),
        lambda: mg.jit(function)(np.ones((2, 3))),
        lambda: mg.trace(function, mg.Spec(("batch", 3), "float32")),
    ):
        with pytest.raises(TypeError, match=rf"(?s){words}.*test_spellings\.py"):
            call()


def test_the_size_is_still_a_plain_int():
    x = mg.ones((2, 3))
    size, bits = x.size, x.size.bit_length()
    assert (type(size), size, bits) == (int, 6, 3)
