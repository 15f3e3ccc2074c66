"""Sequences and optionals inside a model, as long as their lengths are known when it loads."""

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing import rules
from minigraph.onnx.importing.rules import axis_of, cast, integer, operator, require, sizes
from minigraph.onnx.importing.shapes import concat, pieces

MOST_ITEMS = 4096

rules.OPERATORS.update(
    SequenceEmpty=lambda dtype=None: [],
    SequenceConstruct=lambda *items: list(items),
    SequenceLength=lambda items: cast(len(items), dt.int64),
    SequenceAt=lambda items, position: items[_place(position, len(items))],
    ConcatFromSequence=lambda items, axis, new_axis: (
        mg.stack(items, axis=axis) if new_axis else concat(items, axis)
    ),
    Optional=lambda x=None, type=None: x,
    OptionalHasElement=lambda x=None: cast(x is not None, dt.bool_),
)


def _place(position: Tensor, count: int, spare: int = 0) -> int:
    place = integer(position, "a position in a sequence")
    require(-count <= place < count + spare, f"position {place} is outside a sequence of {count}")
    return place + count if place < 0 else place


@operator("SequenceInsert")
def insert(items: list[Tensor], x: Tensor, position: Any = None) -> list[Tensor]:
    require(len(items) < MOST_ITEMS, f"a sequence has at most {MOST_ITEMS} tensors")
    place = len(items) if position is None else _place(position, len(items), 1)
    return [*items[:place], x, *items[place:]]


@operator("SequenceErase")
def erase(items: list[Tensor], position: Any = None) -> list[Tensor]:
    place = _place(cast(-1, dt.int64) if position is None else position, len(items))
    return items[:place] + items[place + 1 :]


@operator("SplitToSequence")
def split(x: Tensor, lengths: Any = None, *, axis: int, keepdims: int) -> list[Tensor]:
    axis = axis_of(x, axis)
    if lengths is not None and lengths.ndim:
        return pieces(x, axis, sizes(lengths))
    size, each = x.shape[axis], 1 if lengths is None else integer(lengths, "split")
    fits = isinstance(size, int) and each > 0 and size <= each * MOST_ITEMS
    require(fits, f"the length of a sequence must be a known number, at most {MOST_ITEMS}")
    parts = pieces(x, axis, [min(each, size - start) for start in range(0, size, each)])
    return parts if keepdims or lengths is not None else [mg.squeeze(p, axis) for p in parts]


@operator("OptionalGetElement")
def element(x: Any) -> Any:
    require(x is not None, "the optional is empty")
    return x
