"""Tables of NumPy calls, each checked against NumPy itself.

A case is the text of an expression. The names in it stand for the arrays and numbers of `DATA`.
"""

import warnings

import numpy as np
import pytest

import minigraph as mg
from tests.compat.snippets import compiled, refusal, run
from tests.support import symbolic_spec

_rng = np.random.default_rng(0)
nan, inf = np.nan, np.inf

DATA = {
    "v": _rng.normal(size=11),
    "u": _rng.normal(size=11),
    "w": _rng.uniform(0.5, 2, 11),
    "short": _rng.normal(size=4),
    "rising": np.cumsum(_rng.uniform(0.2, 1, 11)) - 3,
    "m": _rng.normal(size=(4, 6)),
    "cube": _rng.normal(size=(3, 4, 5)),
    "f32": _rng.normal(size=(4, 6)).astype(np.float32),
    "f16": _rng.uniform(1, 2, (4, 6)).astype(np.float16),
    "i8": _rng.integers(-9, 9, (4, 6), np.int8),
    "u8": _rng.integers(0, 256, 11, np.uint8),
    "labels": np.array([3, 0, 1, 1, 4, 0, 3, 3, 1, 0, 4]),
    "z": _rng.normal(size=(4, 6)) + 1j * _rng.normal(size=(4, 6)),
    "mask": _rng.random((4, 6)) < 0.6,
    "gaps": np.array([[2, nan, 1, 2, 5], [nan, nan, nan, nan, nan], [7, -3, 0, 4, 1]], np.float32),
    "wild": np.array([inf, 1, -inf, 2, 0, inf, 3]),
    "empty": np.zeros((0, 3)),
    "point": np.array(2.5),
    "t": 0.3,
}

each_way = pytest.mark.parametrize("way", ["eager", "jit", "symbolic"])


def _run(way, function, given):
    if way != "symbolic":
        return run("native" if way == "jit" else way, function, given)
    arrays = [np.asarray(x) for x in given]
    graph = mg.trace(function, *map(symbolic_spec, arrays))
    return mg.Executor("numpy").run(graph, dict(zip(graph.inputs, arrays, strict=True)))


def _leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in _leaves(part)]
    return [np.asarray(result)]


def _expected(way, function, given):
    with warnings.catch_warnings(action="ignore"):
        # A graph's input is an array, which promotes as no Python number does.
        return function(*(np.array(x) if way == "symbolic" else x for x in given))


def check_result(way, case):
    """The shapes and dtypes are NumPy's, and the values too but for the order of rounding."""
    expected = _leaves(_expected(way, *compiled(case, DATA)))
    got = _leaves(_run(way, *compiled(case, DATA)))
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in expected]
    for a, b in zip(got, expected, strict=True):
        if b.dtype.kind in "fc":
            size = abs(b[np.isfinite(b)]).max(initial=0)
            ulps = {2: 2, 4: 8}.get(b.real.itemsize, 64)
            np.testing.assert_allclose(a, b, rtol=0, atol=ulps * np.finfo(b.dtype).eps * size)
        else:
            np.testing.assert_array_equal(a, b)


def check_error(way, case, words):
    """The error is of the family that NumPy raises, and has these words."""
    error = refusal(
        lambda: _expected(way, *compiled(case, DATA)),
        lambda: _run(way, *compiled(case, DATA)),
        words,
    )
    assert not isinstance(error, mg.TraceError)
