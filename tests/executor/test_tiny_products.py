"""Tiny matrix products fuse, and so do thin ones."""

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.binding import python_steps
from tests.executor.graphs import graph_of, own_op

NATIVE = mg.Executor()
SHAPES = [
    ((3, 3), (3,)),
    ((4,), (4, 2)),
    ((3,), (3,)),
    ((3,), (2, 3, 5)),
    ((2, 1, 3, 2), (5, 2, 4)),
    ((50, 4), (4, 4)),
    ((7, 2, 1), (1,)),
]


def backends(graph):
    return [step.backend for step in NATIVE.plan(graph).steps]


@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [(*pair, "float32") for pair in SHAPES]
    + [(*SHAPES[0], d) for d in ("int8", "float64")]
    + [((3, 3), (3,), "complex64")],
)
def test_a_tiny_product_shares_a_step_with_its_neighbours(left, right, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-99, 99, shape).astype(dtype) for shape in (left, right))
    graph = graph_of(lambda a, b: -a @ b + 1, left, right, dtype=dtype)
    assert backends(graph) == ["native"]
    np.testing.assert_array_equal(NATIVE.run(graph, {"a": a, "b": b})[0], -a @ b + 1, strict=True)


def test_longer_complex_products_are_left_to_blas():
    assert backends(graph_of(mg.matmul, (3, 5), (5,), dtype="complex64")) == ["numpy"]


@pytest.mark.parametrize("rows", [1, 2, 9])
def test_attention_never_calls_python_at_any_size(rows, monkeypatch):
    def attend(q, k, v):
        return q @ k.mT @ v

    graph = mg.trace(attend, *(mg.Spec((3, n, 16), "float32") for n in ("rows", "n", "n")))
    monkeypatch.setattr(python_steps, "run_wave", None)
    for length in (1, 3, 40):
        rng, shapes = np.random.default_rng(0), [(3, n, 16) for n in (rows, length, length)]
        arrays = [rng.integers(-9, 9, shape).astype("float32") for shape in shapes]
        np.testing.assert_array_equal(graph(*arrays), attend(*arrays), strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((9999, 3), (3, 3)),
        ((999, 3, 2), (999, 2, 3)),
        ((500, 301), (301,)),
        ((301,), (2, 301, 250)),
        ((1, 301), (301, 500)),
        ((2, 250, 301), (2, 301, 1)),
        ((140_000,), (140_000,)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_thin_products_fuse_at_any_size(left, right, dtype):
    a, b = (np.random.default_rng(0).integers(-9, 9, s).astype(dtype) for s in (left, right))
    function = mg.jit(lambda a, b: -a @ b + 1)
    assert "matmul(" not in str(function.plan(a, b))
    np.testing.assert_array_equal(function(a, b), -a @ b + 1, strict=True)


def test_halves_accumulate_in_float32():
    a = np.float16([[2048, 1, 1, -2048], [60000, 60000, -60000, 0]])
    assert mg.jit(mg.matmul)(a, np.ones(4, "float16")).tolist() == [2, 60000]


def test_special_values():
    a = np.float32([[3e38, 3e38], [np.inf, -np.inf], [np.nan, 0], [-0.0, -0.0]])
    got = mg.jit(mg.matmul)(a, np.float32([[1, 0], [1, 0]]))
    np.testing.assert_array_equal(got, [[np.inf, 0], [np.nan] * 2, [np.nan] * 2, [0, 0]])
    assert not np.signbit(got[3]).any()


def test_a_users_lowering_may_decline():
    double = own_op(lambda x: x * 2, lower=lambda x: x * 2 if x.ndim == 1 else NotImplemented)
    assert backends(graph_of(double, 3)) == ["native"]
    assert backends(graph := graph_of(double, (1, 2))) == ["numpy"]
    assert NATIVE.run(graph, {"a": [[1, 2]]})[0].tolist() == [[2, 4]]


def test_a_long_product_with_a_column_checks_symbolic_batch_sizes_when_it_runs():
    graph = mg.trace(
        mg.matmul, mg.Spec(("n", 1, 1 << 16), "int64"), mg.Spec((2, 1 << 16, 1), "int64")
    )
    a, b = np.arange(3 << 16).reshape(3, 1, -1) % 7, np.arange(2 << 16).reshape(2, -1, 1) % 5
    np.testing.assert_array_equal(graph(a[:2], b), a[:2] @ b, strict=True)
    with pytest.raises(mg.FeedError):
        graph(a, b)
