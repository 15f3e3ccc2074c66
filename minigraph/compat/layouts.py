"""NumPy's `order`. The layout of memory decides whether a later reshape is a view or a copy."""

from collections.abc import Callable
from typing import Any

from minigraph.compat.table import NotCovered
from minigraph.core.base.errors import AttrError
from minigraph.core.graph.sizes import Shape
from minigraph.core.tensors.layouts import (
    has_axes_in_c_order,
    is_contiguous,
    may_share_memory,
    note_memory_order,
    strided_like,
)
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import inverse_permutation, permute_dims


def order_letter(order: Any, default: str, allowed: str = "CFAK") -> str:
    letter = default if order is None else str(order).upper()
    if letter not in tuple(allowed):
        raise AttrError(f"order must be one of {', '.join(allowed)}, not {order!r}")
    return letter


def memory_order(x: Tensor, letter: str) -> tuple[int, ...] | None:
    """The axes of an array in this order, outermost first. None if a trace cannot know."""
    axes = tuple(range(x.ndim))
    if letter in "CF":
        return axes if letter == "C" else axes[::-1]
    if x.ndim < 2 or is_contiguous(x):
        return axes
    if (array := strided_like(x)) is None:
        return axes if has_axes_in_c_order(x) else None
    if array.flags.f_contiguous:
        return axes[::-1]
    return axes if letter == "A" else tuple(sorted(axes, key=lambda a: -abs(array.strides[a])))


def reads_backwards(x: Tensor, letter: str) -> bool:
    """Whether reading `x` in this order goes through its first axis fastest."""
    if letter == "K" and x.ndim > 1 and not (is_contiguous(x) or is_contiguous(x.T)):
        raise NotCovered("order='K' on an array that may not be contiguous")
    if (axes := memory_order(x, letter)) is None:
        raise NotCovered(f"order={letter!r} on an array whose layout is not known")
    return axes != tuple(range(x.ndim))


def laid_out(make: Callable[[Shape], Tensor], shape: Shape, axes: tuple[int, ...] | None) -> Tensor:
    """A new array of `shape`, with `axes` as its memory order. `make` gives one in C order."""
    if axes is None:
        return note_memory_order(make(shape), is_c=False)
    result = make(tuple(shape[axis] for axis in axes))
    return result if list(axes) == sorted(axes) else permute_dims(result, inverse_permutation(axes))


def copied(x: Tensor, letter: str) -> Tensor:
    axes = memory_order(x, letter)
    source = x if axes is None or list(axes) == sorted(axes) else permute_dims(x, axes)
    return laid_out(lambda shape: reshape(source, shape, copy=True), x.shape, axes)


def contiguous(x: Tensor, letter: str) -> Tensor:
    """`x` itself if it has the layout that the order asks for, and otherwise a copy."""
    if letter in "AK" or (known := is_contiguous(x if letter == "C" else x.T)):
        return x
    result = copied(x, letter)
    if known is None:
        may_share_memory(x, result)
    return result
