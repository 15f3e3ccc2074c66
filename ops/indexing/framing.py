"""Lowering a write to most of an array, or a constant padding, to a concatenation.

The new part is computed straight into the result, and the frame round it is copied. Only lowerings
use the op, so it is not registered.
"""

import numpy as np

from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsConcatenation, Index
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import Shape, product, same
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.shapes import first_dtype

_MOST_AXES = 4
_TINY = 16  # elements, which are copied sooner than NumPy is called


def _assembled(*pieces: dt.Array, starts: tuple[Index, ...], shape: Shape) -> dt.Array:
    result = np.empty(shape, pieces[0].dtype)
    for piece, start in zip(pieces, starts, strict=True):
        result[tuple(slice(i, i + n) for i, n in zip(start, piece.shape, strict=True))] = piece
    return result


_ASSEMBLE = Op(
    name="assemble",
    operands=("*pieces",),
    attrs={"starts": Attr(), "shape": Attr(attrs.shape)},
    infer_shape=lambda *_, starts, shape: shape,
    infer_dtype=first_dtype,
    kernel=_assembled,
    lowering=AsConcatenation(lambda *_, starts, shape: starts),
)


def worth_framing(shape: Shape, starts: Index, box: Shape) -> bool:
    """A smaller part is better written in place. Symbolic sizes are taken to be large."""
    ends = [size - start - length for size, start, length in zip(shape, starts, box, strict=True)]
    if not all(isinstance(each, int) and each >= 0 for each in (*starts, *ends)):
        return False
    cut = [(n, part) for n, part in zip(shape, box, strict=True) if not same(n, part)]
    known = [(n, part) for n, part in cut if isinstance(n, int)]
    most = 2 * product(part for _, part in known) >= product(n for n, _ in known)
    tiny = isinstance(count := product(shape), int) and count <= _TINY
    return len(cut) <= _MOST_AXES and (most or tiny) and not any(same(n, 0) for n in box)


def framed(x: Tensor, part: Tensor, starts: Index) -> Tensor:
    """`x`, with `part` in place of what lies from `starts` on."""
    pieces, corners, inside = [part], [starts], x
    for axis, (start, length) in enumerate(zip(starts, part.shape, strict=True)):
        lead = (slice(None),) * axis
        for low, high in ((0, start), (start + length, x.shape[axis])):
            if not same(low, high):
                pieces.append(inside[(*lead, slice(low, high))])
                corners.append((*starts[:axis], low, *[0] * (x.ndim - axis - 1)))
        inside = inside[(*lead, slice(start, start + length))]
    if len(pieces) == 1:
        return part
    return apply(_ASSEMBLE, *pieces, starts=tuple(corners), shape=x.shape)
