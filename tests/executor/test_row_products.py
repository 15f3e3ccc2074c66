"""A loop's products of its rows with one matrix, done ahead. Whole numbers make them exact."""

import re

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical

N = 70
A, B = np.random.default_rng(0).integers(-9, 9, (2, N, N)).astype(np.float64)


def looping(product, rounds=range(N)):
    def function(a, b):
        out = np.zeros((N, N))
        for i in rounds:
            row = product(a, b, i)
            out[i, : len(row)] = row
        return out

    return function


def is_done_ahead(function):
    assert_identical(mg.jit(function)(A.copy(), B.copy()), function(A.copy(), B.copy()))
    plan = str(mg.jit(function).plan(A, B))
    assert "unrolled" not in plan
    return bool(re.search(r"^step \d+: \w+ matmul", plan, re.M))


@pytest.mark.parametrize(
    "product",
    [
        lambda a, b, i: a[i] @ b,
        lambda a, b, i: a[:, i] @ b,
        lambda a, b, i: b @ a[i],
        lambda a, b, i: b.T @ a.T[i],
        lambda a, b, i: a[i - 1] @ b.T,
        lambda a, b, i: a[i] @ b[5:].T,
        lambda a, b, i: a[:, i] @ a[:, i + 1 :],
        lambda a, b, i: np.dot(b[:i], a[i]),
        lambda a, b, i: a[i] @ b[:, ::-2],
        lambda a, b, i: a[i] @ b + b[i] @ a,
    ],
)
@pytest.mark.parametrize("rounds", [range(N), range(N - 2, 0, -1)])
def test_every_way_of_taking_a_row(product, rounds):
    assert is_done_ahead(looping(product, rounds))


@pytest.mark.parametrize(
    ("product", "rounds"),
    [
        (lambda a, b, i: a[i] @ b[:, i : i + 3], range(N)),
        (lambda a, b, i: a[i] @ b, range(16)),
        (lambda a, b, i: a[i, :i] @ b[:i], range(N)),
        (lambda a, b, i: a[i] @ b[::-1], range(N)),
        (lambda a, b, i: a[i * i % N] @ b, range(N)),
        (lambda a, b, i: a[::-1][i] @ b, range(N)),
        (lambda a, b, i: a[i] @ b[:, (j := int(a[i, 0]) % 9) : j + 60], range(N)),
    ],
)
def test_what_is_not_that_product_or_would_waste_work_stays(product, rounds):
    assert not is_done_ahead(looping(product, rounds))


def test_a_matrix_that_the_loop_changes_is_read_in_each_round():
    def function(a, b):
        for i in range(N):
            b[i] = a[i] @ b % 7
        return b

    assert not is_done_ahead(function)


def test_a_row_past_the_end_is_still_an_error():
    with pytest.raises(IndexError):
        mg.jit(looping(lambda a, b, i: a[i] @ b))(A[:-1], B)
