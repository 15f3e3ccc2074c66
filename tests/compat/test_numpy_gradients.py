"""NumPy's spellings at the points where a careless composition gives NaN."""

import numpy as np
import pytest

import minigraph as mg


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: np.sum(np.linalg.pinv(x)), np.eye(2), -np.ones((2, 2))),
        (lambda x: np.sum(np.linalg.eigvals(x).real), np.diag([1.0, 2.0]), np.eye(2)),
        (np.std, np.ones(3), np.zeros(3)),
        (np.nanvar, np.array([1.0, np.nan, 3.0]), [-1, 0, 1]),
    ],
)
def test_gradient(wrap, function, x, expected):
    np.testing.assert_allclose(wrap(mg.grad(function))(x), expected, atol=1e-14)


def test_debug_nans_overlooks_a_masked_nan_but_sees_one_made_in_place():
    x = mg.asarray([np.inf])
    with mg.debug_nans():
        assert np.isclose(x, x).tolist() == [True]
        with pytest.raises(FloatingPointError):
            np.add.at(x, [0], -np.inf)
