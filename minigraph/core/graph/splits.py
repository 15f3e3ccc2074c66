"""How an op splits over the chunks of its operands.

Axes carry labels, as in `einsum`. Those with one label are cut at the same places, and each chunk
of the result comes from the matching chunks of the operands. An axis labelled None is needed
whole, and so is each axis past the end of its labels. An axis of size 1 broadcasts.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from minigraph.core.graph.lowering import Index
from minigraph.core.graph.sizes import Dim, Shape, same, symbol, symbols_in
from minigraph.core.graph.spec import Spec

Labels: TypeAlias = Sequence[int | None]


class Chunk(NamedTuple):
    """Where a chunk lies, by label."""

    starts: dict[int, Any]  # 0, or an int64 tensor
    sizes: dict[int, Dim]


class Counting(Spec):
    """The spec of an operand that is known to be `arange(n)`, laid along its only long axis."""

    __slots__ = ()


class Split(NamedTuple):
    operands: Sequence[Labels]
    result: Labels  # of each result

    # (a `Chunk`, *tensors) -> what one chunk gives, where that is not the op on its operands.
    chunk: Callable[..., Any] | None = None
    # If the result lacks a label that is cut, `chunk` gives partial results in the result's shape.
    # (*several of each, stacked on a first axis) -> one of each.
    merge: Callable[..., Any] | None = None
    # (*the last of each) -> the result, before it is cast.
    finish: Callable[..., Any] | None = None
    # An axis along which chunks run in turn. `chunk` gives a carry too, and takes the last one.
    carried: int | None = None

    # An op that only moves data: (*arrays) -> the result, by NumPy's interface, which chunked
    # arrays have too. That spares it whole axes, unless it returns NotImplemented.
    move: Callable[..., Any] | None = None
    # The result is `arange(n)`, so its readers get a `Counting` for it.
    counts: bool = False


def _trailing(x: Spec, labels: Labels) -> Labels:
    return labels[len(labels) - x.ndim :]


def broadcasting(y: Spec, *operands: Spec, **_: Any) -> Split:
    """Each element of the result needs only the same element of each operand."""
    return Split([_trailing(x, range(y.ndim)) for x in operands], range(y.ndim))


def whole_axis(y: Spec, *operands: Spec, axis: int, **_: Any) -> Split:
    """Each line along `axis` needs only the same line of each operand."""
    labels = [None if each == axis else each for each in range(y.ndim)]
    return Split([_trailing(x, labels) for x in operands], labels)


def whole_axis_of_first(y: Spec, x: Spec, *others: Spec, axis: int, **_: Any) -> Split:
    """Each line along `axis` needs the same line of `x`, and all of the other operands."""
    labels = whole_axis(y, axis=axis).result
    return Split([labels, *[()] * len(others)], labels)


def reducing(y: Spec, x: Spec, *, axis: tuple[int, ...], **_: Any) -> Split:
    """Without a way to merge partial results, the reduced axes are needed whole."""
    labels = [None if each in axis else each for each in range(x.ndim)]
    return Split([labels], labels if y.ndim == x.ndim else [n for n in labels if n is not None])


def looking_up(position: int) -> Callable[..., Split]:
    """Elementwise in one operand, with all of the others at hand."""

    def split(y: Spec, *operands: Spec, **_: Any) -> Split:
        labels = range(y.ndim)
        return Split([labels if i == position else () for i in range(len(operands))], labels)

    return split


def matrices(y: Spec, *operands: Spec, **_: Any) -> Split:
    """Each matrix of a stack is needed whole."""
    rank = max(x.ndim for x in operands) - 2
    return Split([range(rank + 2 - x.ndim, rank) for x in operands], range(rank))


def of_view(index_map: Callable[..., Index | None], y: Spec, x: Spec, **attrs: Any) -> Split:
    """A view splits along the axes that it leaves as they are, or that it repeats `x` along."""

    def unravel(flat: Dim, sizes: Shape) -> list[Dim]:
        return [2 * flat] * len(sizes)  # anything that depends on `flat`, and is not it

    index = tuple(symbol(("axis", axis)) for axis in range(y.ndim))
    read = index_map(index, x, unravel, **attrs)
    assert read is not None
    labels: list[int | None] = [None] * x.ndim
    result: list[int | None] = [None] * y.ndim
    for axis, position in enumerate(index):
        sources = [a for a, each in enumerate(read) if position.symbols & symbols_in([each])]
        if all(same(read[a], position) and same(x.shape[a], y.shape[axis]) for a in sources):
            result[axis] = axis
            for source in sources:
                labels[source] = axis
    return Split([labels], result)
