"""Rewrites boolean-mask indexing as a `where` over all the elements, which fuses.

`x[m] = f(x[m])` becomes `where(m, f(x), x)`, and `x[m].sum()` the sum of `where(m, x, 0)`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from minigraph.core.base.mode import in_mode
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.sizes import Size, same_shape, symbol_name
from minigraph.core.tensors.dispatch import dispatch, place_in
from minigraph.core.tensors.tensor import Tensor, traced
from minigraph.core.tracing.cells import Cell
from minigraph.executor.loops.formulas import formula_of
from minigraph.executor.passes.common_subexpressions import merge_common_subexpressions
from minigraph.executor.passes.scopes import OpenBuilder
from minigraph.ops.casts import SIZE, astype
from minigraph.ops.comparison import where
from minigraph.ops.creation import zeros
from minigraph.ops.indexing.gather import GATHER, SCATTER
from minigraph.ops.indexing.masks import NONZERO
from minigraph.ops.indexing.slicing import SLICE
from minigraph.ops.reductions import totals
from minigraph.ops.reductions.products import count_nonzero
from minigraph.ops.reductions.totals import MEAN, SUM
from minigraph.ops.reshaping import reshape


class _Masked(NamedTuple):
    """A vector that equals `whole[mask]`."""

    mask: Value
    whole: Tensor


def fuse_masks(block: Block) -> Block:
    if not any(node.op is NONZERO for node in block.nodes):
        return block
    block, fuser = merge_common_subexpressions(block), _Fuser()
    replacements: dict[Value, Value] = {}
    with in_mode(builder=fuser):
        for node in (each.reading(replacements) for each in block.nodes):
            with in_mode(location=node.location):
                if (result := fuser.take(node)) is not None:
                    replacements[node.outputs[0]] = place_in(fuser, result).read()
    return block.rewritten(fuser.nodes, replacements)


class _Fuser(OpenBuilder):
    def __init__(self) -> None:
        super().__init__()
        self._masks: dict[Value, Value] = {}  # by the positions that each gives
        self._rows: dict[Value, tuple[Value, int]] = {}  # the mask and axis of a row of positions
        self._counts: dict[object, Value] = {}  # by the symbol that counts its true elements
        self._masked: dict[Value, _Masked] = {}

    def _tensor(self, value: Value) -> Tensor:
        return traced(Cell(self, value))

    def take(self, node: Node) -> Tensor | None:
        """Append the node and return None, or return a replacement for its result."""
        first, result = node.inputs[0] if node.inputs else None, node.outputs[0]
        if node.op is NONZERO and first and first.dtype.kind == "b":
            self._masks[result] = self._counts[symbol_name(result.shape[1])] = first
        elif node.op is SLICE and first in self._masks and type(node.attrs["key"][0]) is int:
            if same_shape(result.shape, first.shape[1:]) and node.attrs["key"][1] == slice(None):
                self._rows[result] = self._masks[first], node.attrs["key"][0]
        elif node.op is GATHER and first and (mask := self._mask_of(first, node.inputs[1:])):
            self._masked[result] = _Masked(mask, self._tensor(first))
        elif node.op is SCATTER and first and node.attrs["mode"] == "set":
            mask = self._mask_of(first, node.inputs[2:])
            if mask and (new := self._wholes(mask, node.inputs[1:2])):
                return where(self._tensor(mask), astype(new[0], first.dtype), self._tensor(first))
        elif node.op in (SUM, MEAN) and first in self._masked and node.attrs["axis"] == (0,):
            return self._total(node, *self._masked[first])
        elif node.op is SIZE and isinstance(size := node.attrs["size"], Size):
            if mask := self._counts.get(symbol_name(size)):
                return count_nonzero(self._tensor(mask))
        elif (
            isinstance(node.op.lowering, AsFormula)
            and len(result.shape) == 1
            and "shape" not in node.attrs
        ):
            mask = next((self._masked[v].mask for v in node.inputs if v in self._masked), None)
            wholes = mask and self._wholes(mask, node.inputs)
            if mask and wholes and not isinstance(formula_of(node), str):
                self._masked[result] = _Masked(mask, dispatch(node.op, wholes, node.attrs)[0])
                node = node._replace(pinned=False)  # one mask gave all its operands their size
        self.nodes.append(node)
        return None

    def _mask_of(self, x: Value, indices: Sequence[Value]) -> Value | None:
        """The mask, of the shape of `x`, whose positions these are."""
        mask, _ = self._rows.get(indices[0], (None, 0))
        if mask is None or not same_shape(mask.shape, x.shape):
            return None
        rows = [(mask, axis) for axis in range(len(x.shape))]
        return mask if list(map(self._rows.get, indices)) == rows else None

    def _wholes(self, mask: Value, operands: Sequence[Value]) -> list[Tensor] | None:
        if any(
            v.shape and (v not in self._masked or self._masked[v].mask is not mask)
            for v in operands
        ):
            return None
        return [self._masked[v].whole if v.shape else self._tensor(v) for v in operands]

    def _total(self, node: Node, mask: Value, whole: Tensor) -> Tensor:
        [result], chosen = node.outputs, self._tensor(mask)
        kept = where(chosen, whole, zeros((), dtype=whole.dtype))
        if node.op is SUM:
            total = totals.sum(kept, dtype=result.dtype)
        else:
            wide = "complex128" if result.dtype.kind == "c" else "float64"
            total = totals.sum(kept, dtype=wide) / count_nonzero(chosen)
        return reshape(astype(total, result.dtype, copy=False), result.shape)
