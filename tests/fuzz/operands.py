"""The arrays that a random program is fed: their sizes, their values and how they lie in memory."""

import math

import numpy as np

from minigraph.core.graph import dtypes as dt
from tests.executor.fences import fenced_copy
from tests.support import edge_values

DTYPES = [*dt.ALL, *["float32"] * 7, *["float64"] * 3, "int64", "int32"]
_SHORT = [0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 33]
_LONG = [15, 24, 31, 32, 48, 64, 65, 97, 128, 130, 257]


def _room(shape):
    """An empty axis counts as 1, which a reduction or a product makes of it."""
    return math.prod(max(size, 1) for size in shape)


def draw_shape(rng, most):
    """A shape of at most `most` elements, and near that if it is more than a few hundred."""
    shape = rng.choices(_SHORT + _LONG * (most > 500), k=rng.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4]))
    while _room(shape) > most:
        shape.pop()
    if most > 500 and shape:
        shape = [size or rng.choice([0, 2, 3, 4]) for size in shape]
        shape[axis := rng.randrange(len(shape))] = 1
        longest = max(1, most // _room(shape))
        shape[axis] = rng.randint(longest // 3 + 1, longest)
    return tuple(shape)


def draw_values(rng, shape, name, domain=None):
    """Values within `domain`, or else of any kind, special ones among them."""
    numbers = np.random.default_rng(rng.getrandbits(32))
    style = "plain" if domain else rng.choice(["plain", "whole", "whole", "wide", "edges", "few"])
    low, high = domain or rng.choice([(-1, 1), (-4, 4), (-4, 4), (0, 9), (-100, 100)])

    def reals():
        values = numbers.uniform(low, high, shape)
        if style == "wide":
            return values * 10.0 ** numbers.uniform(-9, 9, shape)
        return np.round(values) + 0.0 if style == "whole" else values

    if name == "bool":
        return np.asarray(numbers.random(shape) < rng.choice([0.5, 0.5, 0.01, 0.99]))
    if name in dt.INTEGER:
        limits = np.iinfo(name)
        low, high = (-math.inf, math.inf) if style == "wide" else (math.ceil(low), math.floor(high))
        ends = max(low, limits.min), min(high, limits.max)
        array = np.asarray(numbers.integers(*ends, shape, name, endpoint=True))
    else:
        with np.errstate(over="ignore"):
            values = reals() + 1j * reals() if name in dt.COMPLEX else reals()
            array = np.asarray(values).astype(dt.named(name))
    if style in ("edges", "few") and array.size:
        count = array.size if style == "edges" else rng.randint(1, 3)
        places = numbers.integers(array.size, size=count)
        array.reshape(-1)[places] = numbers.choice(edge_values(name), count)
    return array


def as_held(rng, array):
    """`array` in some layout, read-only and against an unreadable page."""
    rank = array.ndim
    if array.dtype.kind != "V" and rng.random() < 0.02:
        array = array.astype(array.dtype.newbyteorder())
    order = rng.sample(range(rank), rank) if rng.random() < 0.25 else None
    steps = None
    if rank and rng.random() < 0.25:
        steps = [1] * rank
        for axis in (rng.randrange(rank), -1):
            steps[axis] = rng.choice([1, -1, 2, 3, 4, -3])
    return fenced_copy(array, order, steps, rng.random() < 0.7, gap=int(rng.random() < 0.1))
