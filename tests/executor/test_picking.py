"""Gathers, pads and writes to slices, which fuse with their neighbours."""

import numpy as np
import pytest

import minigraph as mg
from tests.executor.fences import fenced_copy
from tests.executor.graphs import graph_of
from tests.support import assert_identical

pytestmark = pytest.mark.usefixtures("fenced_outputs")
RNG = np.random.default_rng(0)
TABLE = RNG.integers(-99, 99, (41, 37, 19))
ROWS, COLUMNS = RNG.integers(-41, 41, (501, 1)), RNG.integers(-37, 37, 23).astype("int8")

GATHERS = {
    "rows": lambda x, i, j: x[i] * 2,
    "middle axis": lambda x, i, j: x[:, j] * 2,
    "two axes": lambda x, i, j: x[i, j],
    "last axis": lambda x, i, j: x[:, :, j % 19] + x[:, j % 37, 0][..., None, 0][:, None],
    "single elements": lambda x, i, j: x[i, j, j % 19] * x[0, 0, 0],
    "along the vectors": lambda x, i, j: x[i, :, 0].T.copy() + 1 + x[i, j, 0].T[:1, None],
    "summed over the picks": lambda x, i, j: x[i[:, 0]].sum(0),
    "summed within a pick": lambda x, i, j: x[i[:, 0]].sum((1, 2)),
    "of a computed table": lambda x, i, j: (x * x)[::-1][i],
    "by picked positions": lambda x, i, j: x[i[np.abs(i + j) % 501, 0], 0, 0],
    "reversed": lambda x, i, j: x[i][::-1, :, ::-1, ::-1] + 1,
    "from rows made in the same step": lambda x, i, j: (x + x.sum(2)[..., None])[:, j] + 1,
}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
@pytest.mark.parametrize("name", GATHERS)
def test_a_gather_fuses(name, order):
    function = mg.jit(GATHERS[name])
    given = [fenced_copy(TABLE.astype("f"), order), fenced_copy(ROWS), fenced_copy(COLUMNS)]
    assert "pick(" in str(function.plan(*given))
    assert_identical(function(*given), GATHERS[name](*given))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "complex64", "complex128"])
def test_a_gather_moves_any_dtype(dtype):
    x, function = fenced_copy(TABLE.astype(dtype)), lambda x, i, j: (x[i], x[i, j, 3])
    for got, expected in zip(
        mg.jit(function)(x, ROWS, COLUMNS), function(x, ROWS, COLUMNS), strict=False
    ):
        assert_identical(got, expected)


@pytest.mark.parametrize("size, wrong", [(5, 5), (5, -6), (5, -(2**63)), (0, 0)])
def test_an_index_out_of_range_is_an_error_even_where_it_is_not_read(size, wrong):
    with mg.Graph() as graph:
        x, i = mg.input("x", ("n",), "float32"), mg.input("i", ("m",), "int64")
        mg.output("y", x[i][:1] + 1)
    with pytest.raises(
        IndexError, match=rf"(?s)index {wrong} is out of .* size {size}.*picking.py"
    ):
        graph(np.ones(size, "f"), [0, 0, wrong])
    assert graph(np.ones(size, "f"), np.zeros(0, int)).shape == (0,)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 2, 40), (30, 3, 101)])
def test_a_pad_fuses(mode, shape):
    widths = ((2, 0), (0, 0), (3, 5))
    graph = graph_of(lambda x: mg.pad(x * 2, widths, mode=mode), ("a", "b", "c"))
    assert ("assemble(" if mode == "constant" else "pick(") in str(mg.Executor().plan(graph))
    x = fenced_copy(RNG.random(shape, "f"))
    assert_identical(graph(x), np.pad(x * 2, widths, mode))


@pytest.mark.parametrize(
    "shape, key",
    [((50, 61), np.s_[1:-1, 2:-1]), ((50, 61), np.s_[:]), ((3, 2), np.s_[None, -2]), ((4,), 1)],
)
def test_a_write_to_most_of_an_array_is_computed_in_its_place(shape, key):
    def update(x):
        x = x.copy()
        x[key] = x[::-1][key] * 2 + 1
        return x

    x = fenced_copy(RNG.random(shape))
    steps = mg.jit(update).plan(x).steps
    assert [step.backend for step in steps if not step.is_view] == ["native"]
    assert_identical(mg.jit(update)(x), update(x))


@pytest.mark.parametrize("shift", [(0, 0, 0), (1, -1, 1), (-50, 74, 40)])
def test_a_roll_fuses(shift):
    function, x = mg.jit(lambda x: np.roll(x, shift, (0, 1, 2)) + x), fenced_copy(TABLE)
    assert "roll(" not in str(function.plan(x))
    assert_identical(function(x), np.roll(x, shift, (0, 1, 2)) + x)


@pytest.mark.parametrize("axis", [0, 2, None])
@pytest.mark.parametrize("dtype", ["int8", "float16", "float64"])
def test_the_position_of_an_extreme_fuses(dtype, axis):
    x = (TABLE // 9).astype(dtype)
    if "f" in dtype:
        x[5::7, 3::4, 2::5] = np.nan
    function = mg.jit(lambda x: (np.argmax(x, axis), np.argmin(-x, axis, keepdims=True)))
    assert "arg" not in str(function.plan(x))
    assert_identical(function(x)[0], np.argmax(x, axis))
    assert_identical(function(x)[1], np.argmin(-x, axis, keepdims=True))
    graph = graph_of(lambda a: np.argmax(a, axis), ("n", "m", "k"), dtype=dtype)
    assert ("arg" in str(mg.Executor().plan(graph))) == (axis is None)
    assert_identical(graph(x), np.argmax(x, axis))
