import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_identical, run_in, run_symbolic


@pytest.mark.parametrize(
    ("name", "result", "eps"),
    [
        ("bool", "float64", 2**-52),
        ("int8", "float64", 2**-52),
        ("float16", "float16", 2**-12),
        ("bfloat16", "bfloat16", 2**-9),
        ("float32", "float32", 2**-23),
        ("complex64", "float32", 2**-23),
    ],
)
def test_values_and_dtypes(mode, name, result, eps):
    x = np.random.default_rng(0).integers(0, 9, (6, 7))
    x = (x + 1j * x[::-1] if name in dt.COMPLEX else x).astype(dt.named(name))

    def program(xp, x):
        return xp.var(x), xp.std(x, axis=0, correction=1), xp.var(x, axis=(1,), keepdims=True)

    expected = program(np, x.astype(np.complex128).astype(np.clongdouble))
    for got, right in zip(run_in(mode, lambda x: program(mg, x), x), expected, strict=True):
        assert (got.shape, got.dtype) == (right.shape, dt.named(result))
        np.testing.assert_allclose(got.astype(float), right, rtol=3 * eps)


def test_a_large_mean_and_a_half_overflow_cost_nothing(mode):
    assert run_in(mode, mg.var, 1e9 + np.array([0.0, 2, 0, 2])) == 1
    assert_identical(run_in(mode, mg.std, np.float16([-1000, 1000] * 2000)), np.float16(1000))


@pytest.mark.parametrize(("size", "right"), [(0, np.nan), (1, np.nan), (2, np.nan), (3, 2)])
def test_too_few_values_give_nan(backend, size, right):
    x = np.arange(size, dtype=np.float32)
    assert_identical(mg.var(x, correction=2), np.float32(right))
    [got] = run_symbolic(backend, lambda x: mg.var(x, correction=2), x)
    assert_identical(got, np.float32(right))


def test_the_correction_may_be_traced(mode):
    got = run_in(mode, lambda x, c: mg.var(x, correction=c), np.float32([0, 1, 2]), np.array(2.5))
    assert_identical(got, np.float32(4))
    with pytest.raises(TypeError, match="correction must be a real number"):
        mg.var([1.0], correction="1")
