"""What the founding ops have in common: the ways to call them, and the arrays that they take."""

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical, run_in

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]


def array(values, dtype):
    return np.array(values).astype(getattr(mg, dtype))


def assert_within(ulps, got, expected):
    """`expected` is exact, or in a wider dtype than `got`."""
    expected = np.asarray(expected)
    assert got.shape == expected.shape
    spacing = np.spacing(np.abs(expected).astype(got.dtype)).astype(np.float64)
    assert np.all(np.abs(got.astype(np.float64) - expected) <= ulps * spacing), (got, expected)


def layouts(x):
    """Arrays made from a matrix, in the shapes and layouts that users hold."""
    frozen = x.copy()
    frozen.flags.writeable = False
    swapped = x.astype(x.dtype.newbyteorder())
    repeated = np.broadcast_to(x[0], x.shape)
    return [x[1, 2, ...], x[:0], x[:, :0], x[::-1, ::2], x.T, repeated, frozen, swapped]


def check_layouts(mode, function, x, check):
    """Call `check(result, operand)` on each layout, fed as it is to a graph of symbolic sizes."""
    for operand in layouts(x):
        if mode == "eager":
            result = np.asarray(function(operand))
        else:
            with mg.Graph() as graph:
                given = mg.input("x", ("n", None)[: operand.ndim], x.dtype)
                declared = mg.output("y", function(given))
            assert declared.shape == given.shape
            [result] = mg.Executor(mode).run(graph, {"x": operand})
            assert result.dtype == declared.dtype
        assert result.shape == operand.shape
        check(result, operand.astype(x.dtype))


def check_in_place(mode, name, x, **attrs):
    """The function and the method write through views and return their operand, under jit too."""
    plain = run_in(mode, lambda t: getattr(mg, name)(t, **attrs), x)
    assert not np.array_equal(plain, x)
    partly = x.copy()
    partly[::2] = plain[::2]

    def whole(t):
        assert getattr(mg, f"{name}_")(t, **attrs) is t
        return t

    def through_view(t):
        view = t[::2]
        assert getattr(view, f"{name}_")(**attrs) is view
        return t

    for write, expected in ((whole, plain), (through_view, partly)):
        assert_identical(run_in(mode, write, x), expected)
        argument = x.copy()
        if mode == "eager":
            write(mg.asarray(argument))
        else:
            assert_identical(mg.jit(write, backend=mode)(argument), expected)
        assert_identical(argument, expected)


def assert_refused(error, function, x, *words):
    """`function` fails and changes nothing: eagerly, and at the call while a graph is built."""
    tensor = mg.asarray(x.copy())
    with pytest.raises(error) as eager:
        function(tensor)
    assert_identical(tensor, x)
    with mg.Graph():
        given = mg.input("x", x.shape, x.dtype)
        with pytest.raises(error) as traced:
            function(given)
    for message in (str(eager.value), str(traced.value)):
        assert all(word in message for word in words), message


def check_bad_calls(function, op):
    x, name = np.ones(3, np.float32), function.__name__
    assert_refused(mg.Error, lambda t: function(), x, name)
    assert_refused(mg.Error, lambda t: function(t, t), x, name)
    assert_refused(mg.AttrError, lambda t: function(t, colour=1), x, name.rstrip("_"), "colour")
    for operand in ("1.5", None, object(), {"a": 1}):
        assert_refused(mg.DTypeError, lambda t, bad=operand: function(bad), x, op)


def check_threads(backend, function, x):
    """The result for a large operand, which must not depend on the number of threads."""
    graph = mg.trace(function, x)
    alone, split = (
        mg.Executor(backend, threads).run(graph, dict.fromkeys(graph.inputs, x))[0]
        for threads in (1, 3)
    )
    assert_identical(split, alone)
    if backend == "numpy":
        assert_identical(function(x), alone)
    return split
