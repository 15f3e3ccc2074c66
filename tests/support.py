"""What tests share: running one function in each mode, and comparing results."""

import collections
from unittest import mock

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt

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


def run_symbolic(backend, function, *arrays):
    """As `run_in`, always to a list, with each size but 1 a symbol that equal sizes share."""
    graph = mg.trace(function, *map(symbolic_spec, arrays))
    return mg.Executor(backend).run(graph, dict(zip(graph.inputs, arrays, strict=True)))


def symbolic_spec(x):
    return mg.Spec([1 if size == 1 else f"n{size}" for size in x.shape], x.dtype)


def assert_all_identical(got, expected):
    for position, (a, b) in enumerate(zip(got, expected, strict=True)):
        try:
            assert_identical(a, b)
        except AssertionError as error:
            error.add_note(f"in result {position}, of dtype {np.asarray(b).dtype}")
            raise


def assert_like_numpy(mode, function, *arrays):
    """`function(xp, *arrays)` gives the same tuple of arrays with minigraph as with NumPy."""
    with np.errstate(all="ignore"):
        expected = function(np, *(np.copy(x) for x in arrays))
    got = run_in(mode, lambda *tensors: tuple(function(mg, *tensors)), *arrays)
    assert_all_identical(got, expected)


def edge_values(name):
    """The values of a dtype at which arithmetic and casts go wrong, and a few plain ones."""
    dtype = dt.named(name)
    if name == "bool":
        return np.array([False, True])
    if name in dt.INTEGER:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        powers = [2**bits + step for bits in (7, 8, 11, 24, 31, 53) for step in (-1, 0, 1)]
        values = [low, low + 1, high - 1, high, high // 2 + 1, -7, -2, -1, 0, 1, 2, 3, 7, *powers]
        return np.array([value for value in values if low <= value <= high], dtype)
    if name in dt.COMPLEX:
        parts = [0.0, -0.0, 1.5, -3.0, np.inf, np.nan]
        return np.array([complex(a, b) for a in parts for b in parts], dtype)
    import ml_dtypes  # its finfo knows NumPy's floats too

    info = ml_dtypes.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1, 2.5, 3, 7, 1000.5, info.max]
    sizes = np.array([*map(float, sizes), 2.0**info.nmant, np.inf])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


def edge_pairs(first, second=None):
    """Two flat arrays that pair each edge value of one dtype with each of another."""
    a, b = edge_values(first), edge_values(second or first)
    return np.repeat(a, len(b)), np.tile(b, len(a))


def layouts(x):
    """The values of `x` as users hold them, by the name of the layout."""
    strided = np.repeat(x, 2, axis=-1)[..., ::2]
    unaligned = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    unaligned[...] = x
    read_only = x.copy()
    read_only.flags.writeable = False
    return {
        "strided": strided,
        "fortran": np.asfortranarray(x),
        "reversed": np.flip(np.flip(x).copy()),
        "rotated": np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
        "swapped": x if x.dtype.kind == "V" else x.astype(x.dtype.newbyteorder()),
        "unaligned": unaligned,
        "read-only": read_only,
    }


def run_as_held(mode, function, *arrays):
    """As `run_in`, for a function that writes to no operand: eagerly, the layout is kept."""
    if mode != "eager":
        return run_in(mode, function, *arrays)
    result = function(*map(mg.asarray, arrays))
    return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)


def assert_same_world(got, expected, path="it"):
    """Nested data has the same types and bits. Only a returned NumPy scalar may be a 0-d array."""
    if isinstance(expected, np.generic) and type(got) is np.ndarray and not got.ndim:
        got = got[()]
    assert type(got) is type(expected), f"{path} is {got!r}, not {expected!r}"
    if isinstance(expected, dict):
        assert list(got) == list(expected), path
        for key in expected:
            assert_same_world(got[key], expected[key], f"{path}[{key!r}]")
    elif isinstance(expected, list | tuple | collections.deque):
        assert len(got) == len(expected), path
        for i, pair in enumerate(zip(got, expected, strict=True)):
            assert_same_world(*pair, f"{path}[{i}]")
    else:
        np.testing.assert_array_equal(got, expected, err_msg=path, strict=True)


def without_numpy_kernels():
    """Meanwhile, native code fails if it takes a step that its plan labels `numpy`."""
    step = "minigraph.executor.binding.python_calls.WaveCall.__call__"
    return mock.patch(step, side_effect=AssertionError("a NumPy kernel was called"))
