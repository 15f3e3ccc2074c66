"""Chains of views. A trace and the eager tape both follow writes through them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from minigraph.core.graph.registry import Op

T = TypeVar("T")


class ViewLink:
    """A view that `op` made of `parent`, which is another view or the memory itself."""

    __slots__ = ("attrs", "op", "parent")
    parent: Any
    op: Op
    attrs: Mapping[str, Any]


def views_of(end: object) -> list[Any]:
    """The chain from `end` down to its memory. It is empty if `end` is the memory."""
    chain = []
    while isinstance(end, ViewLink):
        chain.append(end)
        end = end.parent
    return chain


def write_back(
    chain: Sequence[ViewLink], parents: Iterable[T], new: T, call: Callable[..., T]
) -> list[T]:
    """What each view and, last, the memory hold after `new` is written to the first view.

    `parents` has what each view's parent held. `call(rule, *operands, **attrs)` applies a rule.
    """
    values = [new]
    for view, parent in zip(chain, parents, strict=True):
        values.append(call(view.op.write_back, parent, values[-1], **view.attrs))
    return values
