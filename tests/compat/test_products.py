import itertools

import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import assert_covered, random

SHAPES = [(), (3,), (3, 3), (2, 3, 3)]


@pytest.mark.filterwarnings("ignore:numpy.dot received arrays:DeprecationWarning")
@pytest.mark.parametrize("dtypes", [("bool", "bool"), ("int8", "uint8"), ("complex64", "float64")])
def test_products_of_every_rank(mode, dtypes):
    def function(*arrays):
        pairs = list(itertools.product(arrays[:4], arrays[4:]))
        products = [f(a, b) for f in (np.dot, np.inner, np.outer, np.kron) for a, b in pairs]
        return [*products[:: 5 if mode == "native" else 1], np.vdot(arrays[2], arrays[6].T)]

    arrays = [random(s, dtype, seed) for seed, dtype in enumerate(dtypes) for s in SHAPES]
    assert_covered(mode, function, *arrays)


def test_numbers_and_lists_are_arrays(mode):
    def function(x):
        return [np.dot(x, 2.0), np.inner(2, x), np.outer(x, 0.5), np.dot([1, 2, 3], x)]

    assert_covered(mode, function, random((3,), "float32"))


def test_axes_by_position(mode):
    def function(x):
        return [
            *(np.trace(x), np.trace(x, 1, 2, 0, np.float32), np.diagonal(x, -1, 1, 2)),
            *(np.tensordot(x, x, 0), np.tensordot(x, x, (0, 2)), np.matrix_transpose(x)),
            *(np.cross(x, x[::-1], axis=0), np.cross(x, x[:1].mT, 2, 1, 0), np.cross(x, [1, 0, 2])),
        ]

    assert_covered(mode, function, random((3, 4, 3), "int16"))


def test_cross_products_in_the_plane(mode):
    def function(a, b):
        return np.cross(a, b[:2]), np.cross(a, b)

    run = function if mode == "eager" else mg.jit(function, backend=mode)
    flat, spatial = run(mg.asarray([1, 2]), mg.asarray([4, 5, 6]))
    assert (flat.tolist(), spatial.tolist()) == (-3, [12, -6, -3])


def test_einsum_takes_lists_and_options(mode):
    def function(a, b):
        return [
            np.einsum(a, [30, 1], b, [1, 0]),
            np.einsum(a, [..., 0], b, [0, 1], [1, ...]),
            np.einsum("ij,jk,lk", a, b, b, optimize=True),
            np.einsum("ij,jk", a, b, dtype=np.int64),
        ]

    assert_covered(mode, function, random((2, 3), "int8"), random((3, 4), "int8"))
    with pytest.raises(TypeError, match="from float64 to float32"):
        np.einsum("i", mg.ones(2), dtype=np.float32)


def test_out_is_written(mode):
    def function(x):
        first, second, third = x * 0, x * 0, x * 0
        np.dot(x, x, first)
        np.outer(x[0], x[1], out=second)
        np.einsum("ij,kj", x, x, out=third)
        return [first, second, third]

    assert_covered(mode, function, random((3, 3)))
