import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import assert_all_identical, assert_like_numpy, run_in, run_symbolic

RANGES = [(5,), (0,), (-3,), (2, 9), (9, 2, -3), (5, 2), (0, 1, 0.1), (1, 1.3, 0.1), (2.5,)]
RANGES += [(0.3, 90, 0.7), (7, 1, -0.37), (np.int8(3),), (np.float32(1), 4), (0, 1e-300, 1e300)]


@pytest.mark.parametrize("dtype", [None, "int16", "float16", "float32", "float64", "complex64"])
def test_arange_has_numpys_values(mode, dtype):
    assert_like_numpy(mode, lambda xp: [xp.arange(*args, dtype=dtype) for args in RANGES])


def test_arange_is_exact_beyond_53_bits():
    for args, dtype in [((2**62, 2**62 + 7, 3), None), ((2**64 - 1, 0, -(2**62)), "uint64")]:
        assert mg.arange(*args, dtype=dtype).tolist() == list(range(*args))


def test_filled_arrays_and_eye(mode):
    def results(xp, x):
        return (
            *(xp.zeros(3), xp.ones((2, 0)), xp.zeros(()), xp.ones([2, np.int8(3)], dtype=bool)),
            *(xp.full(2, value) for value in (True, 7, -0.0, 1j, np.float16(2), [1, 2])),
            *(xp.full((2, 3), x), xp.full_like(x, 2.7), xp.ones_like(x, dtype="float32")),
            *(xp.zeros_like(x), xp.eye(3), xp.eye(2, 4, k=1, dtype="int8"), xp.eye(2, k=-5)),
        )

    assert_like_numpy(mode, results, np.int16([1, 2, 3]))


@pytest.mark.parametrize("name", dt.ALL)
def test_creation_in_every_dtype(name):
    made = [f(1, dtype=name) for f in (mg.zeros, mg.empty, mg.ones)] + [mg.eye(1, dtype=name)[0]]
    assert_all_identical(made, np.array([[0], [0], [1], [1]]).astype(dt.named(name)))


def test_linspace_is_numpys(mode):
    def results(xp, x):
        return (
            *(xp.linspace(0, 1, num) for num in (0, 1, 7)),
            xp.linspace(-1, 2j, 4, endpoint=False),
            xp.linspace(-3, 3, 9, dtype="int32"),
            xp.linspace(0.1, 7, 9, dtype="float32"),
            xp.linspace(x, 8, 5),
            xp.linspace(np.int8(1), np.int8(5), 3),
        )

    assert_like_numpy(mode, results, np.float32([0, 4]))


@pytest.mark.parametrize("size", [0, 2, 5])
def test_sizes_may_be_symbolic(backend, size):
    def results(xp, x):
        n = x.shape[0]
        return (
            *(xp.arange(n), xp.arange(n, -1, -2), xp.arange(3, n, dtype="float32")),
            *(xp.zeros((n, 2)), xp.full(2, n), xp.eye(n, n + 1), xp.linspace(0, n, n)),
            xp.arange(0, n, 2, dtype="uint8"),
        )

    x = np.ones(size)
    assert_all_identical(run_symbolic(backend, lambda x: results(mg, x), x), results(np, x))


def test_each_created_array_has_memory_of_its_own(mode):
    def results():
        made = [f(2) for f in (mg.zeros, mg.zeros, mg.arange, mg.arange)]
        made[0][0] = made[2][0] = 9
        return tuple(made)

    assert [x.tolist() for x in run_in(mode, results)] == [[9, 0], [0, 0], [9, 1], [0, 1]]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: mg.zeros(-1), mg.ShapeError, "negative"),
        (lambda: mg.zeros(2.0), mg.AttrError, "integer"),
        (lambda: mg.zeros(None), mg.AttrError, "integer"),
        (lambda: mg.zeros(2, 3), mg.AttrError, "expected zeros"),
        (lambda: mg.zeros((1,) * 65), mg.ShapeError, "64"),
        (lambda: mg.full(2, 300, dtype="int8"), mg.DTypeError, "300"),
        (lambda: mg.full(2, [1, 2, 3]), mg.ShapeError, "broadcast"),
        (lambda: mg.arange(0, 5, 0), mg.AttrError, "other than 0"),
        (lambda: mg.arange(np.inf), mg.AttrError, "finite"),
        (lambda: mg.arange("5"), mg.AttrError, "real number"),
        (lambda: mg.arange(300, dtype="int8"), mg.DTypeError, "do not fit"),
        (lambda: mg.arange(2, dtype=bool), mg.DTypeError, "bool"),
        (lambda: mg.linspace(0, 1, -1), mg.ShapeError, "negative"),
        (lambda: mg.linspace(0, 1j, 2, dtype="float32"), mg.DTypeError, "imaginary"),
        (lambda: mg.eye(2, k=0.5), mg.AttrError, "integer"),
    ],
)
def test_bad_input(mode, call, error, cause):
    with pytest.raises(error, match=cause):
        run_in(mode, call)
