"""Writes and aliasing, against the same program on NumPy arrays."""

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical


def through_a_slice(x):
    row = x[1]
    row += 10
    return x * 1


def a_view_sees_a_later_write(x):
    column = x.T[2]
    x[0] = -1
    return column * 1


def through_a_chain(x):
    x[::-1].T[1:3][..., None][0] = 7
    return x[:, 1] * 1


def a_full_index_copies(x):
    corner = x[0, 0]
    x[0, 0] = 99
    return corner + 0


def overlapping(x):
    x[1:] = x[:-1]
    x[:, 1:] += x[:, :-1]
    return x.sum()


def swap(x):
    x[0, 0], x[1, 1] = x[1, 1], x[0, 0]
    return x * 1


def a_reshape_that_is_a_view(x):
    y = x * 2
    y.reshape(-1)[5] = -3
    y[1:].reshape(-1)[0] = -4
    return y


def a_reshape_that_is_a_copy(x):
    y = x * 2
    flat = y.T.reshape(-1)
    flat[0] = -3
    y[1] = 0
    return flat + y.sum()


def a_scalar_is_rebound(x):
    total = x.sum()
    before = total
    total += 1
    return total - before


def a_write_casts(x):
    x[0] = [1, 2, 3, 4]
    x[1] = x[:1] > 2
    return x * 1


PROGRAMS = [
    through_a_slice,
    a_view_sees_a_later_write,
    through_a_chain,
    a_full_index_copies,
    overlapping,
    swap,
    a_reshape_that_is_a_view,
    a_reshape_that_is_a_copy,
    a_scalar_is_rebound,
    a_write_casts,
]


def call(mode, program, *arrays):
    if mode == "eager":
        return program(*map(mg.asarray, arrays))
    return mg.jit(program, backend=mode)(*arrays)


@pytest.mark.parametrize("program", PROGRAMS)
def test_writes_match_numpy(mode, program):
    ours, theirs = (np.arange(12.0).reshape(3, 4) for _ in range(2))
    assert_identical(call(mode, program, ours), program(theirs))
    assert_identical(ours, theirs)


@pytest.mark.parametrize(
    ("write", "error"),
    [
        (lambda x: x.__setitem__(0, [1, 2, 3]), mg.ShapeError),
        (lambda x: x.__setitem__(2, 0), IndexError),
        (lambda x: x.__setitem__(0, 300), OverflowError),
        (lambda x: x.__iadd__(0.5), mg.DTypeError),
        (lambda x: x[0].__iadd__(x), mg.ShapeError),
        (lambda x: mg.broadcast_to(x, (3, 2, 2)).__iadd__(1), ValueError),
    ],
)
def test_a_failed_write_changes_nothing(mode, write, error):
    def program(x):
        with pytest.raises(error):
            write(x)
        return x + 0

    x = np.ones((2, 2), np.int8)
    assert np.asarray(call(mode, program, x)).tolist() == x.tolist() == [[1, 1], [1, 1]]


def test_a_reshape_of_unknown_layout_raises_only_if_it_matters(backend):
    def harmless(x):
        flat = (x * 2).reshape(-1)
        flat[0] = -1
        return flat

    def doubtful(x):
        x.reshape(-1)[0] = -1

    x = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    assert_identical(call(backend, harmless, x), harmless(x))
    with pytest.raises(mg.TraceError, match="layout"):
        call(backend, doubtful, x)


def test_a_view_can_be_fetched_after_a_write_to_its_base():
    with mg.Graph() as g:
        x = mg.input("x", ("n",), mg.float64)
        tail = x[1:]
        x += 1
    feed = np.zeros(3)
    assert mg.Executor().run(g, {"x": feed}, [tail])[0].tolist() == [1, 1]
    assert not feed.any()


def test_an_array_from_outside_is_read_only():
    outside = mg.zeros(2)
    with mg.Graph(), pytest.raises(ValueError, match="outside the trace"):
        outside[0] = mg.input("x", (), mg.float64)


def test_a_reshape_that_may_be_a_read_only_view_cannot_be_written():
    def write(x):
        mg.broadcast_to(x, (2, *x.shape)).reshape(-1)[:] = 1

    with pytest.raises(mg.TraceError, match="copy=True"):
        mg.trace(write, mg.Spec(("n",), float))
