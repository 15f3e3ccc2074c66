import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from tests.compat.snippets import WAYS, check, check_refusal, each


@each(
    """
    np.array(m), np.array(m, "int8"), np.array(s, ndmin=2), np.asanyarray(i, dtype=float)
    np.array([s, s]), np.array([s, 1.0]), np.array([[i[0], 2], np.ones(2, "f4")]), np.array((b, i))
    np.array([v[0], 1], dtype=np.int16), np.array([[b[0]], [True]]), np.array([z[0], 2])
    np.fromiter(v, "f4", 2), np.fromiter(range(3), int), np.fromiter([], bool)
    np.copy(m.T), np.astype(m, np.int8), np.ascontiguousarray(s), np.asfortranarray(c)
    np.zeros((2, 3), int) + s, np.ones(2, order="F") + s, np.empty((0, 2), bool), np.zeros(())
    np.full((2, 4), m[0]), np.full(3, s), np.full((3, 4), m[0], int, "F"), np.full(2, 2.7, int)
    np.zeros_like(m), np.ones_like(c, float), np.full_like(i, 2.9), np.zeros_like(m, shape=5)
    np.full_like(m.T, s), np.empty_like(m, shape=(0, 1)), np.ones_like(s), np.ones_like(b)
    np.eye(3), np.eye(2, 4, 1, int), np.eye(3, k=-1, order="F"), np.identity(2, "f4")
    np.tri(3), np.tri(2, 4, 1, bool), np.tril(m), np.triu(m, 1), np.tril(c, -1), np.triu(b)
    np.diag(v), np.diag(i, 2), np.diag(b, -1), np.diag(m, 1), np.diagflat(m[:2, :2], 1), np.diag(e)
    np.float32(v), np.int64(s), np.bool_(i), np.complex128(m), np.uint8(c[0, 0, 1]), np.float16(s)
    np.arange(5), np.arange(1, 2, 0.1), np.arange(stop=3), np.arange(9, 0, -2, "i2"), np.arange(0)
    np.arange(np.int8(3)), np.arange(np.float32(3)), np.arange(start=1, stop=4, dtype=float)
    np.linspace(0, 1), np.linspace(v[1], 3, 4, False), np.linspace(-2, 7, 5, dtype=int)
    np.linspace(v, 2, 3, retstep=True, axis=1), np.linspace(0, 1, 1, retstep=True)
    np.indices((2, 3)), np.indices((2, 3), float, True), np.indices(())
    np.meshgrid(v, i[:2]), np.meshgrid(v, m, b, indexing="ij", sparse=True), np.meshgrid(v)
    np.fromfunction(lambda p, q, k: p * k + q + s, (2, 3), dtype=int, k=2)
    np.shape(m), np.ndim(c), np.size(c), np.size(c, -1)
    np.iscomplexobj(z), np.isrealobj(z), np.iterable(s), np.iterable(v), np.shape([v, v])
    np.zeros(1, np.result_type(i, 2.0, np.float16)), np.can_cast(i, "f2"), np.can_cast(v, "f4")
    """
)
def test_values_and_dtypes_are_numpys(way, snippet):
    check(way, snippet)


@each(
    """
    np.logspace(0, 2, 5)
    np.logspace(v[0], 3, 4, False, 2), np.logspace(0, 1, 3, base=v[4:], axis=1)
    np.geomspace(1, 1000, 4), np.geomspace(v[1], -40, 5), np.geomspace(v[4:], 9, 3, False, axis=-1)
    np.geomspace(z[0], 9, 4), np.geomspace(s, 2, 1), np.geomspace(s, 8, 3, dtype="f4")
    np.linspace(s, 7, 6, retstep=True)
    """
)
def test_spacings_are_close_to_numpys(way, snippet):
    check(way, snippet, ulps=8)


@each(
    """
    np.zeros_like(m), np.zeros(m.shape) + m, np.eye(m.shape[0]), np.diag(v, 1), np.tril(m)
    np.arange(v.shape[0]), np.indices(m.shape), *np.meshgrid(v, v), np.array([v, v]), np.copy(m.T)
    np.linspace(0, 1, v.shape[0], retstep=True)
    """,
    ["symbolic"],
)
def test_sizes_may_be_symbolic(way, snippet):
    check(way, snippet)


@each(
    """
    y = np.array(m); y[0] = 9; y
    y = np.copy(m); y[0] = 9; y
    y = np.astype(m, "f4"); y[0] = 9; y
    y = np.astype(m, "f4", copy=False); y[0] = 9; y
    y = np.ascontiguousarray(m); y[0] = 9; y
    y = np.zeros_like(m.T); y.reshape(-1)[0] = 9; y
    y = np.zeros_like(m.T, order="C"); y.reshape(-1)[0] = 9; y
    y = np.copy(m.T); y.T.reshape(-1)[1] = 9; y
    y = np.copy(m.T, order="C"); y.reshape(-1)[1] = 9; y
    p, q = np.meshgrid(v, v); p[0] = 9; p, q
    """
)
def test_views_and_copies_are_numpys(way, snippet):
    check(way, snippet)


@each(
    """
    y = np.asarray(m); y[0] = 9; y
    y = np.asarray(m, "f8"); y[0] = 9; y
    y = np.ascontiguousarray(m[:, ::2]); y[0] = 9; y
    y = np.ascontiguousarray(m[1:]); y[0] = 9; y
    y = np.asfortranarray(m.T); y[0] = 9; y
    y = np.asfortranarray(m); y[0] = 9; y
    y = np.zeros((2, 3), order="F"); y.T.reshape(-1)[1] = s; y
    np.isscalar(v[0]), np.isscalar(s), np.isscalar(v.sum()), np.isscalar(np.float32(s))
    np.zeros(2, "U1").size + np.arange("2020-01", "2020-03", dtype="M8[M]").size + s
    """,
    ["jit"],
)
def test_what_numpy_does_not_dispatch_works_in_a_trace(way, snippet):
    check(way, snippet)


@each(
    """
    np.array([v, v[:2]])
    np.asarray(m, "f8", copy=False)
    np.zeros(-1)
    np.zeros(2.5)
    np.arange(0, 3, 0)
    np.zeros((2, 2), order="K")
    np.full(3, v)
    np.full_like(i, 300)
    np.linspace(0, s, -1)
    np.geomspace(0, s)
    np.diag(c)
    np.meshgrid(v, indexing="yx")
    """,
    ["jit"],
)
def test_bad_calls_are_refused(way, snippet):
    check_refusal(way, snippet)


def test_a_cast_of_a_run_time_float_traces_once():
    f = mg.jit(lambda t: np.float32(t) * 2)
    results = [f(t) for t in (0.1, 0.2)]
    assert [x.dtype for x in results] == [np.float32] * 2
    assert results == [np.float32(0.1) * 2, np.float32(0.2) * 2]
    assert f.graph(0.3) is f.graph(0.4)


def test_makers_allocate_nothing_in_a_trace():
    n = 10**6

    def f(x):
        made = np.zeros((n, n)) + np.eye(n) + np.tri(n) + np.indices((n, n))[0] + np.ones_like(x)
        return made.ravel() + np.arange(n * n) + np.geomspace(1, 2, n * n)

    tracemalloc.start()
    graph = mg.trace(f, mg.Spec((n, n), "float32"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert graph.outputs["output"].shape == (n * n,)
    assert peak < 10**8


@pytest.mark.parametrize("way", WAYS)
def test_a_cast_from_complex_warns_and_keeps_the_real_part(way):
    with pytest.warns(np.exceptions.ComplexWarning):
        check(way, "z.astype(float)")
