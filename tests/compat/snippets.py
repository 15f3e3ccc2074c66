"""Running a line of NumPy code on arrays, on tensors and in a trace, and comparing the outcomes."""

import ast
import copy

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical, symbolic_spec

ARRAYS = {
    "v": np.array([0.5, -1.25, 2.5, -0.0, 4.0, 1.5]),
    "m": np.arange(12, dtype=np.float32).reshape(3, 4) - 3.5,
    "c": np.arange(24, dtype=np.int32).reshape(2, 3, 4),
    "i": np.array([3, -1, 0, 2, 3, 5], np.int8),
    "b": np.array([True, False, True, True, False, False]),
    "z": np.array([1 + 2j, -0.5j, 3, -1.25 + 0.25j, 0, 2 - 2j], np.complex64),
    "e": np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0]),
    "s": np.array(2.5, np.float32),
}
WAYS = ("eager", "jit")
FAMILIES = (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError)


def compiled(snippet, data=ARRAYS):
    """A function that returns the last of the statements, and the arrays that they name."""
    names = {node.id for node in ast.walk(ast.parse(snippet)) if isinstance(node, ast.Name)}
    names = sorted(names & set(data))
    *statements, last = snippet.split("; ")
    scope = {"np": np, "nan": np.nan, "inf": np.inf, "__name__": "snippet"}
    exec(f"def f({', '.join(names)}): {'; '.join([*statements, f'return {last}'])}", scope)
    return scope["f"], [copy.copy(data[name]) for name in names]


def run(way, function, arrays):
    if way == "eager":
        return function(*(x if isinstance(x, float) else mg.asarray(x) for x in arrays))
    if way == "symbolic":
        return mg.trace(function, *map(symbolic_spec, arrays))(*arrays)
    return mg.jit(function, backend="native" if way == "native" else "numpy")(*arrays)


def assert_same(got, expected, ulps=0):
    if isinstance(expected, tuple | list):
        for a, b in zip(got, expected, strict=True):
            assert_same(a, b, ulps)
        return
    got, expected = np.asarray(got), np.asarray(expected)
    if not ulps or expected.dtype.kind not in "fc":
        assert_identical(got, expected)
        return
    info = np.finfo(expected.dtype)
    tolerance = {"rtol": ulps * float(info.eps), "atol": float(info.smallest_subnormal)}
    np.testing.assert_allclose(got, expected, strict=True, **tolerance)


def check(way, snippet, ulps=0):
    """The result, and what is left in the arguments, are NumPy's."""
    function, arrays = compiled(snippet)
    plain = [x.copy() for x in arrays]
    with np.errstate(all="ignore"):
        expected = function(*plain)
    assert_same(run(way, function, arrays), expected, ulps)
    assert_same(arrays, plain, ulps)


def refusal(numpys_call, our_call, words=None):
    """Our error, which must be from the same family as NumPy's."""
    with pytest.raises(FAMILIES) as plain:
        numpys_call()
    families = tuple(family for family in FAMILIES if isinstance(plain.value, family))
    with pytest.raises(families, match=words) as ours:
        our_call()
    return ours.value


def check_refusal(way, snippet):
    """NumPy refuses this, and we do with an error of ours from the same family."""
    function, arrays = compiled(snippet)
    error = refusal(lambda: function(*map(np.copy, arrays)), lambda: run(way, function, arrays))
    assert isinstance(error, mg.Error)
    assert "not covered" not in str(error)


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def each(text, ways=WAYS):
    """Parametrise a test by `way` and `snippet`, one for each line of the text."""
    return pytest.mark.parametrize(("way", "snippet"), [(w, s) for s in lines(text) for w in ways])
