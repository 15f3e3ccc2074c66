"""The cotangents of one block, added up so that a part of an array costs only that part."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import call
from typing import Any, NamedTuple

from minigraph.core.graph.attrs import exact_key, with_sizes
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.registry import Op
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.views import write_back
from minigraph.ops.casts import copy
from minigraph.ops.control.rebuilding import Sizes
from minigraph.ops.control.structured import conformed
from minigraph.ops.creation import zeros
from minigraph.ops.indexing.slicing import SLICE


class View(NamedTuple):
    op: Op
    attrs: Mapping[str, Any]


class Part(tuple[View, ...]):
    """A part of an array, as the views that lead to it."""

    @classmethod
    def at(cls, keys: Sequence[Any]) -> Part:
        return cls(View(SLICE, {"key": key}) for key in keys)

    def identity(self) -> Hashable:
        return exact_key([(op.name, dict(attrs)) for op, attrs in self])

    def _views(self, array: Tensor) -> list[Tensor]:
        views = [array]
        for op, attrs in self:
            views.append(apply(op, views[-1], **attrs))
        return views

    def of(self, array: Tensor) -> Tensor:
        return self._views(array)[-1]

    def written(self, array: Tensor, new: Tensor) -> Tensor:
        """What `array` holds after `new` is written to this part."""
        chain: Any = self[::-1]
        return write_back(chain, self._views(array)[-2::-1], new, call)[-1]


@dataclass
class _Sum:
    """`whole`, with zeros in the part that is `cleared`, plus the `terms`, which are parts too."""

    whole: Tensor | None = None
    cleared: tuple[Part, Tensor] | None = None  # with a copy of what that part held
    terms: dict[Hashable, tuple[Part, Tensor]] = field(default_factory=dict)


class Cotangents:
    """A slice has no cotangent of its own: what it gets is added to its part of its array's."""

    def __init__(self, block: Block, sizes: Sizes) -> None:
        self._sizes = sizes
        self._sums: dict[Value, _Sum] = {}
        views = (node for node in block.nodes if node.tracked and node.op.is_index_map)
        self._views = {node.outputs[0]: node for node in views if node.op.write_back}

    def _part_of(self, value: Value) -> tuple[Value, Part]:
        array, views = value, list[View]()
        while node := self._views.get(array):
            attrs = {name: with_sizes(each, self._sizes) for name, each in node.attrs.items()}
            array, views = node.inputs[0], [View(node.op, attrs), *views]
        return (array, Part(views)) if any(op is SLICE for op, _ in views) else (value, Part())

    def add(self, value: Value, cotangent: Tensor) -> None:
        cotangent = conformed(cotangent, with_sizes(value.shape, self._sizes))
        array, part = self._part_of(value)
        total = self._sums.setdefault(array, _Sum())
        if part:
            _, earlier = total.terms.get(part.identity(), (part, None))
            total.terms[part.identity()] = (
                part,
                cotangent if earlier is None else earlier + cotangent,
            )
        elif total.cleared:
            self._sums[array] = _Sum(self.take_or_zeros(array) + cotangent)
        else:
            total.whole = cotangent if total.whole is None else total.whole + cotangent

    def take(self, value: Value) -> Tensor | None:
        """The sum so far, which is then forgotten. None if nothing was added."""
        if (total := self._sums.pop(value, None)) is None:
            return None
        whole = self.zeros(value) if total.whole is None else total.whole
        if total.cleared:
            part, held = total.cleared
            _, new = total.terms.pop(part.identity(), (part, zeros((), dtype=value.dtype)))
            # After `x[i] += y`, the part gets back just what it held.
            whole = whole if new is held else part.written(whole, new)
        for part, term in total.terms.values():
            whole = part.written(whole, part.of(whole) + term)
        return whole

    def take_or_zeros(self, value: Value) -> Tensor:
        return self.zeros(value) if (total := self.take(value)) is None else total

    def zeros(self, value: Value) -> Tensor:
        return zeros(with_sizes(value.shape, self._sizes), dtype=value.dtype)

    def split(self, cotangent: Tensor, part: Part, before: Value | None) -> Tensor:
        """Go back over a write: return that part of the cotangent, and give `before` the rest."""
        held = copy(part.of(cotangent))
        if before is None:
            return held
        if before in self._sums or self._part_of(before)[1]:
            self.add(before, part.written(cotangent, zeros((), dtype=before.dtype)))
        else:
            self._sums[before] = _Sum(cotangent, (part, held))
        return held
