"""Going through a block again on other operands: to inline, unroll or differentiate it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from minigraph.core.base.mode import in_mode
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import Dim, symbol_name, symbols_in
from minigraph.core.graph.spec import Spec

T = TypeVar("T")


def sizes_from(inputs: Sequence[Value], given: Sequence[Any]) -> dict[Hashable, Any]:
    """The size of each symbol that `inputs` bind, given arrays, tensors, values or specs."""
    sizes: dict[Hashable, Any] = {}
    for value, actual in zip(inputs, given, strict=True):
        if value.symbol is not None:
            if (size := size_held(actual)) is not None:
                sizes.setdefault(value.symbol, size)
        elif symbols_in(value.shape):
            for declared, size in zip(value.shape, actual.shape, strict=True):
                if (name := symbol_name(declared)) is not None:
                    sizes.setdefault(name, size)
    return sizes


def size_held(given: Any) -> Dim | None:
    """The size that a 0-d integer is, if that is known. A spec does not tell."""
    if place := getattr(given, "_place", None):  # a traced tensor
        given, node = place.value, place.cell.builder.producer_of(place.value)
        if node and node.op is get_op("size"):
            return node.attrs["size"]
    if isinstance(given, Value):
        if given.symbol is not None:
            return given.sizes[0]
        given = given.constant
    return None if given is None or isinstance(given, Spec) else int(given)


def replay(
    block: Block,
    operands: Sequence[T],
    place: Callable[[Node, tuple[T | Value, ...]], Sequence[T]],
    sizes: dict[Hashable, Any] | None = None,
    bind: Callable[[Sequence[Value], Sequence[T]], dict[Hashable, Any]] = sizes_from,
) -> tuple[T | Value, ...]:
    """Have `place(node, its operands)` give the results of each node in turn; return the outputs.

    Constants stay values. The block's symbols are replaced by `sizes`, which `bind` reads off the
    operands by default, and then off the results of each node that binds one.
    """
    known: dict[Value, T] = dict(zip(block.inputs, operands, strict=True))
    sizes = bind(block.inputs, operands) if sizes is None else sizes
    for node in block.nodes:
        attrs = {name: with_sizes(value, sizes) for name, value in node.attrs.items()}
        with in_mode(location=node.location):
            results = place(
                node._replace(attrs=attrs), tuple([known.get(v, v) for v in node.inputs])
            )
        known.update(zip(node.outputs, results, strict=True))
        if node.binds:
            sizes |= bind(node.outputs, results) | sizes
    return tuple([known.get(value, value) for value in block.outputs])
