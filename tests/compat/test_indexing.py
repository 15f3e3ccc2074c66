"""NumPy's indexing functions and `x.flat`, on tensors and on arrays."""

import numpy as np
import pytest

from tests.support import assert_all_identical, run_in, run_symbolic

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 4
INDEX = np.array([2, 0, 1, 2])


def taking(x, i):
    return (
        np.take(x, i - 2),
        np.take(x, i[0]),
        np.take(x, i * 5 - 6, axis=1, mode="wrap"),
        np.take(x, i * 5 - 6, 0, None, "clip"),
        np.take(x, i > 0, axis=0, out=x[[0, 0, 0, 0]]),
        np.take_along_axis(x, i[None], 0),
        np.take_along_axis(x, i, None),
        np.compress(i, x, axis=1),
        np.compress([0, 1, 1], x),
        np.extract(x > 2, x),
        x[np.ix_(i, i > 0)],
    )


def finding(x, i):
    return (
        *np.nonzero(x),
        *np.where(x > 2),
        np.flatnonzero(x.T),
        np.argwhere(x),
        np.argwhere(x[0, 0]),
        *np.triu_indices_from(x, 1),
        *np.tril_indices_from(x, k=-1),
        *np.diag_indices_from(x[:, :3]),
    )


def choosing(x, i):
    return (
        np.where(i, x, 0.5),
        np.where(x > 0, 1, 2),
        np.select([x < 0, x < 3], [-x, i], 7),
        np.select([x < 0, i > 0], [x, 2.5]),
        np.choose(i, x),
        np.choose(i, [x, 1.5, x[0]]),
        np.choose(i * 3 - 2, [10, 20, 30], mode="clip"),
        np.choose(i[:, None] - 4, x, mode="wrap"),
    )


def converting(x, i):
    return (
        *np.unravel_index(i * 5, x.shape),
        *np.unravel_index(i[0] * 7, (2, 3, 4), order="F"),
        np.ravel_multi_index((i, i + 1), x.shape),
        np.ravel_multi_index((i - 2, i * 4, 1), (3, 4, 2), ("wrap", "clip", "raise"), "F"),
    )


def written(x, write):
    """What a write leaves in a copy of `x`, and in one that it reaches through a transpose."""
    plain, base = x * 1, x * 1
    write(plain)
    write(base.T)
    return plain, base


def putting(x, i):
    writes = [
        lambda y: np.put(y, i * 5 - 1, [70, 80, 90]),
        lambda y: np.put(y, i * 9, 7, mode="wrap"),
        lambda y: np.put(y, i, []),
        lambda y: np.putmask(y, y > 0, [10, 20, 30, 40, 50]),
        lambda y: np.putmask(y, y > 0, y * 2),
        lambda y: np.place(y, y > 0, [10, 20, 30]),
        lambda y: np.place(y, y < 0, 0),
        lambda y: np.copyto(y, y[0]),
        lambda y: np.copyto(y, 9, where=y > 1),
        lambda y: np.put_along_axis(y, i[None, :2], y[:, 0, None] + 50, 1),
        lambda y: np.fill_diagonal(y, [10, 20]),
        lambda y: np.fill_diagonal(y, y[0, 1]),
    ]
    return tuple(each for write in writes for each in written(x, write))


def through_flat(x, i):
    def write(y):
        y.flat[5] = 50
        y.flat[i * 3] = [60, 70]
        y.flat[1::4] += 100
        y.flat[i[0]] = -y.flat[-1]
        y.flat[:2][0] = 999

    def fill(y):
        y.flat = [1, 2, 3, 4, 5]

    reads = x.T.flat[1], x.T.flat[2:9:3], x.flat[i[:, None]], x.flat[x.flat > 0], x.flat == 3
    return *reads, *written(x, write), *written(x, fill)


def resizing(x, i):
    return (
        np.delete(x, 1, axis=0),
        np.delete(x, -1),
        np.delete(x, i[0], 1),
        np.delete(x, i, 1),
        np.delete(x, np.s_[::2], 1),
        np.delete(x, [True, False, True], 0),
        np.delete(x, [], 0),
        np.insert(x, 0, 9),
        np.insert(x, -1, [7, 8, 9], axis=1),
        np.insert(x, [4], [[7], [8], [9]], axis=1),
        np.insert(x, i[0], x[:2], axis=0),
        np.insert(x[0], 1, [2.5, 3.5]),
    )


def with_known_sizes(x, i):
    tall = x.reshape(6, 2) * 1
    np.fill_diagonal(tall, i, wrap=True)
    cube = x[:2, :2, None] * x[0, :2]
    np.fill_diagonal(cube, 9)
    return (
        tall,
        cube,
        np.insert(x, [3, 0, -1, 3], i, axis=1),
        np.insert(x, np.s_[1:3], 0, axis=0),
        np.insert(x, [], 0),
        sum(x.flat),
        next(x.flat),
    )


PROGRAMS = [taking, finding, choosing, converting, putting, through_flat, resizing]


@pytest.mark.parametrize("program", [*PROGRAMS, with_known_sizes])
def test_like_numpy(mode, program):
    assert_all_identical(run_in(mode, program, X, INDEX), program(X, INDEX))


@pytest.mark.parametrize("program", PROGRAMS)
def test_with_symbolic_sizes(program):
    assert_all_identical(run_symbolic("numpy", program, X, INDEX), program(X, INDEX))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x, i: np.take(x, i + 10), IndexError),
        (lambda x, i: np.take(x, x), TypeError),
        (lambda x, i: np.take(x, i, mode="other"), ValueError),
        (lambda x, i: np.put(x, i + 10, 0), IndexError),
        (lambda x, i: np.putmask(x, i, 0), ValueError),
        (lambda x, i: np.putmask(i, i, x), TypeError),
        (lambda x, i: np.copyto(i, 0.5), TypeError),
        (lambda x, i: np.copyto(x, 0, where=i), TypeError),
        (lambda x, i: np.copyto(x, i, casting="safe"), TypeError),
        (lambda x, i: np.compress(x, x), ValueError),
        (lambda x, i: np.compress(i, x, axis=0), IndexError),
        (lambda x, i: np.choose(i - 1, x), ValueError),
        (lambda x, i: np.where(x, x), ValueError),
        (lambda x, i: np.select([i], [x]), TypeError),
        (lambda x, i: np.select([i > 0], [x, x]), ValueError),
        (lambda x, i: np.unravel_index(i, (1, 2)), ValueError),
        (lambda x, i: np.ravel_multi_index((i, i), (3, 2)), ValueError),
        (lambda x, i: np.ix_(x), ValueError),
        (lambda x, i: np.fill_diagonal(i, 0), ValueError),
        (lambda x, i: np.diag_indices_from(x), ValueError),
        (lambda x, i: np.triu_indices_from(i), ValueError),
        (lambda x, i: np.delete(x, 3, 0), IndexError),
        (lambda x, i: np.delete(x, [True], 0), ValueError),
        (lambda x, i: np.insert(x, 4, 0, 0), IndexError),
        (lambda x, i: np.insert(x, -4, 0, 0), IndexError),
        (lambda x, i: np.insert(x, [0, 5], 0, 0), IndexError),
        (lambda x, i: x.flat[12], IndexError),
    ],
)
def test_errors_are_of_numpys_family(mode, call, error):
    def program(x, i):
        result = call(x, i)
        return x if result is None else result

    with pytest.raises(error):
        program(X.copy(), INDEX.copy())
    with pytest.raises(error):
        run_in(mode, program, X, INDEX)
