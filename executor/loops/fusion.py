"""Fusion: which nodes share a kernel.

One walk, from the outputs back. When it comes to a node, all the node's readers have been placed,
so it knows at which indices each kernel wants the value, and whether anything needs it in memory.
A kernel runs where its last node stood, which keeps the steps in a valid order.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from minigraph.core.graph import lowering
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.lowering import Index, broadcast_index
from minigraph.executor.loops.formulas import Formula, formula_of, reduction_of
from minigraph.executor.loops.groups import MOST_STORES, Group, Member, Root
from minigraph.executor.loops.nest import INDIRECT_LOAD_COST

# A view or a copy is repeated in at most this many places. Without a bound, a chain of them that
# is read at every link would take quadratic time.
_MOST_COPIES = 8
_MOST_PIECES = 16
# How much a cheap instruction counts where a kernel waits on memory, as a stencil of stencils does.
_SHARE_BESIDE_MEMORY = 1 / 6

Use = tuple[Group, Index]


class Unfused(NamedTuple):
    node: Node
    reason: str


def fuse(block: Block) -> list[list[Group] | Unfused]:
    """The block's parts, in an order in which they can run. A list of groups makes one value."""
    return _Fusion(block).run()


class _Fusion:
    def __init__(self, block: Block) -> None:
        self.nodes, self.inputs = block.nodes, set(block.inputs)
        self.steps: list[list[Group] | Unfused] = []
        self.uses: defaultdict[Value, dict[Use, None]] = defaultdict(dict)
        # For a value that must be in memory: the first position that needs it there, and why.
        self.in_memory: dict[Value, tuple[float, str]] = dict.fromkeys(
            block.outputs, (math.inf, "its result is fetched")
        )
        self.families = _families(block.nodes)
        self.newest: dict[Value, Group] = {}
        self.viewed: dict[Value, Value] = {}  # for each view, the value whose memory it lies in
        for node in block.nodes:
            if node.op.is_index_map:
                self.viewed[node.outputs[0]] = self.viewed.get(node.inputs[0], node.inputs[0])
        # The next position at which a value's memory may be written in place.
        self.overwritten: dict[Value, int] = {}

    def run(self) -> list[list[Group] | Unfused]:
        for position in reversed(range(len(self.nodes))):
            node = self.nodes[position]
            for value in node.sized_by:
                self.in_memory[value] = (position, f"{node.op} needs its size")
            for value in _overwritable(node):
                self.overwritten[self.viewed.get(value, value)] = position
            reason: str | None = None
            match node.op.lowering:
                case lowering.AsIndexMap() as view:
                    reason = self._place_view(node, view)
                case lowering.AsSliceStore() as write:
                    self._place_write(node, write, position)
                case lowering.AsReducer():
                    reason = self._place_reduction(node, position)
                case lowering.AsConcatenation() as pieces:
                    reason = self._place_pieces(node, pieces, position)
                case lowering.AsIndirectLoad():
                    self._place_elementwise(node, None, position)
                    self.in_memory[node.inputs[0]] = (position, f"{node.op} picks from its result")
                case _ if isinstance(formula := formula_of(node), Formula):
                    self._place_elementwise(node, formula, position)
                case _:
                    reason = str(formula)
            if reason:
                self.steps.append(Unfused(node, reason))
                for value in node.inputs:
                    self.in_memory[value] = (position, f"{node.op} reads its result from memory")
        return self.steps[::-1]

    def _place_view(self, node: Node, view: lowering.AsIndexMap) -> str | None:
        """Turn a view into index arithmetic in the kernels that read it, or say why not."""
        [value], [operand] = node.outputs, node.inputs
        uses = self.uses.pop(value, {})
        if value in self.in_memory:
            return f"a view; {self.in_memory[value][1]}"
        if len(uses) > _MOST_COPIES:
            return "a view that is read in many places"
        mapped: list[Any] = [view.source(i, operand.spec, g.unravel, **node.attrs) for g, i in uses]
        if None in mapped:
            return "a view whose indices would need a division"
        for (group, index), inner in zip(uses, mapped, strict=True):
            self._add(group, index, Member(node, None, [inner]))
        return None

    def _rooted(self, node: Node, operand: Value, position: int) -> Group:
        """A new group that loops over `operand`, on behalf of `node`."""
        _, reason = self.in_memory.get(node.outputs[0], (0, f"{node.op} must be complete first"))
        group = Group(operand.shape, position, reason)
        if operand.constant is None:
            self.uses[operand][group, group.index] = None
        return group

    def _place_reduction(self, node: Node, position: int) -> str | None:
        if isinstance(reduction := reduction_of(node), str):
            return reduction
        [operand], axes = node.inputs, node.attrs["axis"]
        group = self._rooted(node, operand, position)
        kept = [
            (a, i) for a, i in enumerate(group.index) if node.attrs["keepdims"] or a not in axes
        ]
        group.root = Root(node, operand, tuple(0 if a in axes else i for a, i in kept), reduction)
        self.steps.append([group])
        return None

    def _place_pieces(
        self, node: Node, pieces: lowering.AsConcatenation, position: int
    ) -> str | None:
        """Have each operand computed straight into its place in the result."""
        if len(node.inputs) > _MOST_PIECES:
            return "it has too many operands"
        starts = pieces.starts(*(value.spec for value in node.inputs), **node.attrs)
        groups = [self._rooted(node, operand, position) for operand in node.inputs]
        for group, operand, start in zip(groups, node.inputs, starts, strict=True):
            group.root = Root(node, operand, tuple(map(operator.add, start, group.index)))
        self.steps.append(groups)
        return None

    def _place_write(self, node: Node, write: lowering.AsSliceStore, position: int) -> None:
        """Have the new part computed straight into the memory of the old value."""
        old, part = node.inputs
        group = self._rooted(node, part, position)
        group.root = Root(node, part, write.target(group.index, old.spec, **node.attrs))
        self.in_memory[old] = (position, "a part of its result is then written")
        self.steps.append([group])

    def _place_elementwise(self, node: Node, formula: Formula | None, position: int) -> None:
        """Without a formula, the node is an indirect load."""
        [value], cost = node.outputs, _cost(formula)
        uses = list(self.uses.pop(value, ()))
        needed_at, reason = self.in_memory.get(value, (math.inf, ""))
        # Computed any later than this, it would keep an array from being written in place.
        sources = (self.viewed.get(operand, operand) for operand in node.inputs)
        deadline = min(self.overwritten.get(source, math.inf) for source in sources)
        if not reason and any(group.position > deadline for group, _ in uses):
            reason = "an array that it reads is then written"
        needed_at = min(needed_at, deadline)
        if not reason and self._cheaper_than_storing(node, uses, cost):
            for group, index in uses:
                self._compute(group, index, node, formula)
            return
        if not reason and not (reason := _refusal_to_inline(uses, formula)):
            uses[0][0].spare -= _waste(uses, formula)
            for group, index in uses:
                self._compute(group, index, node, formula)
            return

        family = self.families.get(value, value)
        first_reader = min((group for group, _ in uses), key=lambda g: g.position, default=None)
        for host in (first_reader, self.newest.get(family)):
            if host and host.position < needed_at and _can_store(host, value, uses, cost):
                break
        else:
            host = self.newest[family] = Group(value.shape, position, reason)
            self.steps.append([host])
        host.stored.append(value)
        self._compute(host, host.index, node, formula)

    def _cheaper_than_storing(self, node: Node, uses: Sequence[Use], cost: int) -> bool:
        """Whether a few kernels had better each redo one step on an input, such as `x - mean`."""
        whole = [value for value in node.inputs if value.shape == node.outputs[0].shape]
        return (
            cost <= 2
            and len(whole) == 1
            and whole[0] in self.inputs
            and 1 < len(uses) == len({group for group, _ in uses}) <= 3
            and all(group.has_room(cost) and not group.repeats(i) for group, i in uses)
        )

    def _compute(self, group: Group, index: Index, node: Node, formula: Formula | None) -> None:
        shape = node.outputs[0].shape
        if isinstance(load := node.op.lowering, lowering.AsIndirectLoad):
            indices = load.sources(index, *(value.spec for value in node.inputs), **node.attrs)
        else:
            indices = [
                index if v.shape == shape else broadcast_index(index, v.shape) for v in node.inputs
            ]
        group.instructions += _cost(formula)
        self._add(group, index, Member(node, formula, indices))

    def _add(self, group: Group, index: Index, member: Member) -> None:
        group.members[member.node.outputs[0], index] = member
        operands = list(zip(member.node.inputs, member.operand_indices, strict=True))
        is_indirect = isinstance(member.node.op.lowering, lowering.AsIndirectLoad)
        for operand, inner in operands[is_indirect:]:
            if operand.constant is None:
                self.uses[operand][group, inner] = None


def _overwritable(node: Node) -> Sequence[Value]:
    if node.op.is_slice_store:
        return node.inputs[:1]
    if not node.attrs or not (regions := node.regions):
        return ()
    carry = node.inputs[: len(node.outputs) + 1] if "body" in regions else node.inputs
    return [value for value in carry if value.shape]


def _cost(formula: Formula | None) -> int:
    return formula.code.cost if formula else INDIRECT_LOAD_COST


def _waste(uses: Sequence[Use], formula: Formula | None) -> float:
    """A division is one instruction but a slow one, which counts where each element repeats it."""
    group, cost = uses[0][0], _cost(formula)
    if not cost:
        return 0
    repeated = [index for _, index in uses if group.repeats(index)]
    if formula and not repeated and formula.code.work <= 2 and group.waits_on_memory:
        return cost * (len(uses) - 1) * _SHARE_BESIDE_MEMORY
    if formula and any(group.is_large and group.varies_along_rows(i) for i in repeated):
        cost = max(cost, formula.code.work)
    return cost * (len(uses) - 1 + bool(repeated))


def _refusal_to_inline(uses: Sequence[Use], formula: Formula | None) -> str:
    """Why a value cannot simply be computed where it is used, without being stored."""
    group, cost = uses[0][0], _cost(formula)
    if not all(each.has_room(cost * len(uses)) for each, _ in uses):
        return "the next kernel is full"
    if not cost and len(uses) <= _MOST_COPIES:
        return ""
    if not cost or any(each is not group for each, _ in uses):
        return "several kernels read its result"
    return "fusing it would repeat its work" if _waste(uses, formula) > group.spare else ""


def _can_store(host: Group, value: Value, uses: Sequence[Use], cost: int) -> bool:
    """Whether a kernel can make `value` as one more output, in time for all that read it."""
    return (
        host.shape == value.shape
        and host.has_room(cost)
        and not (host.root and host.root.node.op.is_slice_store)
        and len(host.stored) < MOST_STORES
        and all(i == host.index if g is host else g.position > host.position for g, i in uses)
    )


def _families(nodes: Sequence[Node]) -> dict[Value, Value]:
    """Union-find over the values that elementwise ops of one shape connect.

    Only these share a kernel without one feeding the other: they read the same memory.
    """
    parent: dict[Value, Value] = {}

    def root(value: Value) -> Value:
        while (above := parent.setdefault(value, value)) is not value:
            parent[value] = value = parent[above]
        return value

    for node in nodes:
        if isinstance(node.op.lowering, lowering.AsFormula):
            [result] = node.outputs
            root(result)
            for operand in node.inputs:
                if operand.constant is None and operand.shape == result.shape:
                    parent[root(result)] = root(operand)
    return {value: root(value) for value in list(parent)}
