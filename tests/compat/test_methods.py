import numpy as np
import pytest

import minigraph as mg
from tests.compat.snippets import check, check_refusal, each


@each(
    """
    m.sum(0), c.sum(1, "f4", None, True), m.mean(axis=1), v.std(ddof=1), m.var(1), i.prod()
    m.min(), m.max(0, keepdims=True), b.any(), c.all(-1), m.argmax(1), v.argmin(), v.sum(where=b)
    m.cumsum(), i.cumprod(0), v.clip(1)
    v.clip(max=1), v.clip(1, 2), (v / 3).round(2), z.conjugate()
    m.dot(m.T), m.trace(), m.diagonal(1), v.take([0, 2]), m.take(1, axis=1), i.nonzero()
    m.ravel(), m.flatten("F"), m[None].squeeze(), c.swapaxes(0, 1), v.repeat(2), m.T.copy()
    m.reshape(2, 6), m.reshape((6, -1), order="F"), m.reshape(-1), s.reshape(())
    v.astype(int), v.astype("f4", "C", "same_kind"), m.astype(bool, copy=False)
    v.compress([True, False, True]), m.compress([0, 1], axis=1), b.choose([v, e])
    v.argsort(), m.argsort(0, kind="stable")
    m.argsort(axis=None), c.ravel().searchsorted(v, "right")
    v[v.argpartition(2)[2]]
    v.partition(2); y = v[2]; v.sort(); y
    v.sort(kind="mergesort"); m.fill(s); i.put([0, 1], values=7); v
    m.itemsize, c.nbytes
    m.view()[0] = 9; m.T.view("f4")[1] = 8; m, np.arange(3.0).view("i8")
    m.flatten()[0] = 9; m.copy()[1] = 9; m.astype("f4")[2] = 9; m
    m.ravel()[0] = 9; m.astype("f4", copy=False)[2] = 9; m
    y = m.T.copy(); y.reshape(-1)[1] = 9; y
    y = m.copy("F"); y.reshape(-1)[1] = 9; y
    y = np.ones_like(c, shape=6).cumsum().reshape(2, 3); y.item(4), y.item(1, 0), y.item((0, 2))
    round(v[2]), round(v[1], 1), round(s[()] * 3)
    """
)
def test_methods_are_numpys(way, snippet):
    check(way, snippet, ulps=2)


@each(
    """
    v.astype(int, casting="safe")
    v.argsort(kind="bubble")
    m.fill(v)
    m.sum(2)
    m.reshape(5)
    """
)
def test_bad_calls_are_refused(way, snippet):
    check_refusal(way, snippet)


def test_sorting_methods_keep_descending():
    x = mg.asarray([2, 3, 2])
    assert x.argsort(descending=True, stable=True).tolist() == [1, 0, 2]
    x.sort(descending=True)
    assert x.tolist() == [3, 2, 2]


def test_a_view_of_the_bits_needs_the_data():
    check("eager", "m.view('i4')[0] = 0; m, z.view('f4')")
    with pytest.raises(mg.TraceError, match="another dtype"):
        mg.trace(lambda x: x.view("i8"), np.ones(2))


def test_a_python_float_rounds_as_in_python():
    assert mg.jit(lambda t: round(t, 2))(2.675) == 2.67
    assert mg.jit(lambda t: round(t))(2.5) == 2


def test_a_missing_attribute_says_whether_numpy_has_it():
    x = mg.zeros(2)
    with pytest.raises(AttributeError, match=r"'strides', though a NumPy array has.*x\.numpy"):
        _ = x.strides
    with pytest.raises(AttributeError, match=r"no attribute 'nothing'$"):
        _ = x.nothing
