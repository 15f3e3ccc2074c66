"""What tests share: running one function in each mode, and comparing results."""

import numpy as np

import minigraph as mg

MODES = ("eager", "numpy", "native")


def run_in(mode, function, *arrays):
    """`function(*tensors)` as a NumPy array, or a tuple of them. The arrays are not changed."""
    if mode == "eager":
        result = function(*(mg.asarray(np.copy(x, order="K")) for x in arrays))
        return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)
    graph = mg.trace(function, *map(np.asarray, arrays))
    results = mg.Executor(mode).run(graph, dict(zip(graph.inputs, arrays, strict=True)))
    return results[0] if list(graph.outputs) == ["output"] else tuple(results)


def widened(x):
    x = np.asarray(x)
    return x.astype(np.float32) if x.dtype.kind == "V" else x


def assert_identical(got, expected):
    """The same shape, dtype and values, signed zeros included. Any NaN equals any NaN."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    got, expected = widened(got), widened(expected)
    for a, b in ((got.real, expected.real), (got.imag, expected.imag)):
        np.testing.assert_array_equal(a, b)
        if a.dtype.kind == "f":
            np.testing.assert_array_equal(np.signbit(a) & (a == a), np.signbit(b) & (b == b))
