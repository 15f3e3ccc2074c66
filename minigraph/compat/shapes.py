"""Reshaping, transposing, flipping, repeating and padding."""

from collections.abc import Callable
from typing import Any

from minigraph.compat.layouts import contiguous, order_letter, reads_backwards
from minigraph.compat.making import asarray, with_rank
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, AxisError, ShapeError, TraceError
from minigraph.core.graph import attrs
from minigraph.core.graph.sizes import Size, same, same_shape
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tensors.trace_queries import is_under_jit
from minigraph.ops import reshaping, views
from minigraph.ops.arrangement import padding, reordering, repeating, windows
from minigraph.ops.checks.assertions import check


@covers("reshape")
def reshape(a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Tensor:
    a = as_tensor(a)
    letter = order_letter(order, "C", "CFA")
    if letter == "F" or reads_backwards(a, letter):
        return reshaping.reshape(a.T, attrs.sequence(shape)[::-1], copy=copy).T
    return reshaping.reshape(a, shape, copy=copy)


@covers("ravel")
def ravel(a: Any, order: Any = "C") -> Tensor:
    a = asarray(a)
    a = a.T if reads_backwards(a, order_letter(order, "C")) else a
    return reshaping.reshape(contiguous(a, "C"), a.size)


@covers("transpose", "permute_dims")
def transpose(a: Any, axes: Any = None) -> Tensor:
    a = asarray(a)
    return views.permute_dims(a, range(a.ndim)[::-1] if axes is None else axes)


@covers("matrix_transpose")
def matrix_transpose(x: Any, /) -> Tensor:
    return views.matrix_transpose(x)


@covers("swapaxes")
def swapaxes(a: Any, axis1: int, axis2: int) -> Tensor:
    a = asarray(a)
    i, j = attrs.axis_within("axis1", axis1, a.ndim), attrs.axis_within("axis2", axis2, a.ndim)
    return views.permute_dims(a, [{i: j, j: i}.get(axis, axis) for axis in range(a.ndim)])


@covers("moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Tensor:
    return views.moveaxis(a, source, destination)


@covers("rollaxis")
def rollaxis(a: Any, axis: int, start: int = 0) -> Tensor:
    a = asarray(a)
    axis = attrs.axis_within("axis", axis, a.ndim)
    if not -a.ndim <= start <= a.ndim:
        raise AxisError(f"start {start} is out of range; expected [{-a.ndim}, {a.ndim}]")
    before = start + a.ndim if start < 0 else start
    return views.moveaxis(a, axis, before - (axis < before))


@covers("squeeze")
def squeeze(a: Any, axis: Any = None) -> Tensor:
    a = asarray(a)
    ones = [each for each, size in enumerate(a.shape) if same(size, 1)]
    for size in a.shape if axis is None and is_under_jit() else ():
        if isinstance(size, Size):
            check(size != 1, TraceError, "squeeze would drop an axis that varies; give it `axis`")
    return reshaping.squeeze(a, ones if axis is None else axis)


@covers("expand_dims")
def expand_dims(a: Any, axis: Any) -> Tensor:
    return reshaping.expand_dims(a, axis)


def at_least(rank: int, given: Any) -> Tensor:
    """What `atleast_1d`, `atleast_2d` or `atleast_3d` makes of one array."""
    x = with_rank(asarray(given), min(rank, 2))
    return x[..., None] if x.ndim < rank else x


def _each_at_least(rank: int) -> Callable[..., Any]:
    def each(*arys: Any) -> Any:
        results = tuple(at_least(rank, x) for x in arys)
        return results[0] if len(results) == 1 else results

    return each


for _rank in (1, 2, 3):
    covers(f"atleast_{_rank}d")(_each_at_least(_rank))


@covers("broadcast_to")
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Tensor:
    return views.broadcast_to(array, shape)


@covers("broadcast_arrays")
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Tensor, ...]:
    arrays = [asarray(x) for x in args]
    shape = views.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if same_shape(x.shape, shape) else broadcast_to(x, shape) for x in arrays)


@covers("flip")
def flip(m: Any, axis: Any = None) -> Tensor:
    return reordering.flip(m, axis=axis)


def _flip_axis(m: Any, axis: int) -> Tensor:
    if as_tensor(m).ndim <= axis:
        raise ShapeError(f"expected {axis + 1} or more axes")
    return flip(m, axis)


covers("flipud")(lambda m: _flip_axis(m, 0))
covers("fliplr")(lambda m: _flip_axis(m, 1))


@covers("rot90")
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    m = asarray(m)
    if len(plane := attrs.axes_within("axes", axes, m.ndim)) != 2:
        raise AttrError(f"axes must name 2 axes, but is {axes!r}")
    first, second = plane
    turns = attrs.integer("k", k) % 4
    flipped = flip(m, [(), second, plane, first][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


@covers("roll")
def roll(a: Any, shift: Any, axis: Any = None) -> Tensor:
    if axis is None:
        first, *others = attrs.sequence(shift)
        shift = sum(others, first)
    return reordering.roll(a, shift, axis=axis)


@covers("tile")
def tile(A: Any, reps: Any) -> Tensor:
    return repeating.tile(A, reps)


@covers("repeat")
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Tensor:
    return repeating.repeat(a, repeats, axis=axis)


@covers("pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Tensor:
    if mode not in ("constant", "empty", "edge", "reflect", "symmetric", "wrap"):
        raise NotCovered(f"mode={mode!r}")
    if mode in ("reflect", "symmetric") and kwargs.pop("reflect_type", "even") != "even":
        raise NotCovered("reflect_type='odd'")
    if unknown := [name for name in kwargs if (name, mode) != ("constant_values", "constant")]:
        raise AttrError(f"mode {mode!r} takes no {unknown[0]}")
    return padding.pad(array, pad_width, mode="constant" if mode == "empty" else mode, **kwargs)


@covers("lib.stride_tricks.sliding_window_view")
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Tensor:
    if writeable:
        raise NotCovered("writeable=True")
    result, sizes = asarray(x), attrs.sequence(window_shape)
    rank = result.ndim
    axes = range(rank) if axis is None else attrs.sequence(axis)
    if len(sizes) != len(axes):
        raise ShapeError(f"expected a window size for each of {len(axes)} axes, not {len(sizes)}")
    for size, each in zip(sizes, axes, strict=True):
        result = windows.sliding_window(result, size, attrs.axis_within("axis", each, rank))
    return result
