"""Arrays that are too large to allocate, or to count in 32 bits, and other limits."""

import functools

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical, run_as_held, run_in

VAST = 1 << 24  # its square, in float32, is more than an address space
LONG = 2**31 + 77
ONE = np.ones(1, "f")


def vast(a):
    return mg.broadcast_to(a, (VAST, VAST))


TOO_LARGE = {
    "elementwise": lambda a: vast(a) + 1,
    "creation": lambda a: mg.ones((VAST, VAST)),
    "reduction": lambda a: mg.broadcast_to(a, (VAST, VAST, 2)).sum(-1),
    "argsort": lambda a: mg.argsort(vast(a)),
    "running sum": lambda a: mg.cumulative_sum(vast(a), axis=1),
    "product": lambda a: vast(a)[:, :1] @ vast(a)[:1],
    "draw": lambda a: mg.random.normal(size=(VAST, VAST)),
    "scan": lambda a: mg.scan(lambda c, _: (c + 1, c), a, length=VAST * VAST)[1],
    "cond": lambda a: mg.cond(a[0] > 0, lambda: vast(a) + 1, lambda: vast(a) - 1),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_an_allocation_that_cannot_succeed(mode, name):
    with pytest.raises(MemoryError):
        run_in(mode, TOO_LARGE[name], ONE)
    assert_identical(run_in(mode, lambda a: a + 1, ONE), ONE + 1)


@pytest.fixture(scope="module")
def long():
    """Pages that are only read take no memory."""
    x = np.zeros(LONG, np.int8)
    x[[5, -3]] = 1, 7
    return x


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: (x[::-1] == 0).sum(), LONG - 2),
        (lambda x: (x[1:] + 1).reshape(-1, 4).max(0), [2, 8, 1, 1]),
        (mg.argmax, LONG - 3),
        (lambda x: x[mg.asarray([LONG - 3, -3, 5, 2**31])] + 1, [8, 8, 2, 1]),
    ],
    ids=["count", "columns", "argmax", "gather"],
)
def test_more_elements_than_32_bits_count(long, function, expected):
    assert run_as_held("native", function, long).tolist() == expected


def test_an_array_has_64_axes_at_most(mode):
    shape = (2, *[1] * 62, 3)
    got = run_in(mode, lambda a: (mg.broadcast_to(a, shape) * 2).sum(0), ONE)
    assert_identical(got, np.full(shape[1:], 4, "f"))
    with pytest.raises(mg.ShapeError, match="at most 64"):
        run_in(mode, lambda a: mg.broadcast_to(a, shape)[None], ONE)


def test_arguments_nest_100_deep_at_most():
    def nested(depth):
        return functools.reduce(lambda inner, _: [inner], range(depth), ONE)

    innermost = mg.jit(lambda a, depth: functools.reduce(lambda x, _: x[0], range(depth), a) + 1)
    assert_identical(innermost(nested(98), 98), ONE + 1)
    with pytest.raises(mg.DTypeError, match="nested more than 100"):
        innermost(nested(100_000), 100_000)
