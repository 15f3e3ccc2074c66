"""Deciding what a loop saves for its backward pass.

The backward pass gets each value that a rule reads in one of three ways:

- It is **recomputed**, if that is cheap and what it comes from is no larger.
- It is **saved** on a stack.
- It is read from an array that the loop updates in place, whose writes are **undone** on the way
  back. Then only the overwritten elements are saved. An array is undone if that saves less.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from minigraph.core.gradients.histories import dependents
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.sizes import Dim, bounds, symbol_name, symbols_in
from minigraph.core.tracing.loops import round_count
from minigraph.ops.control.activity import connected
from minigraph.ops.control.rebuilding import is_always_true
from minigraph.ops.control.traced_rules import TracedRule, trace_rule
from minigraph.ops.indexing.slicing import WRITE

_USUAL_SIZE = 1000  # the guess for a size that only the run tells
# A value is recomputed from saved ones that are at most this much larger, plus a few elements.
_MOST_GROWTH, _FEW = 4, 16


def guess(size: Dim) -> int:
    return size if isinstance(size, int) else int(max(1, min(bounds(size)[1], _USUAL_SIZE)))


def elements(value: Value) -> int:
    return math.prod(map(guess, value.shape))


def trip_count(loop: Node) -> Dim | None:
    """None if the loop may end early."""
    start, stop, step = (loop.attrs[name] for name in ("start", "stop", "step"))
    runs_through = all(map(is_always_true, (loop.inputs[0], loop.attrs["body"].outputs[0])))
    return round_count(start, stop, step) if runs_through and stop is not None else None


def arms_of(node: Node) -> dict[str, Block]:
    """The regions of a `loop` or a `cond`, whose inputs stand for its operands but the first."""
    if node.op.name == "loop" and node.regions:
        body: Block = node.attrs["body"]
        return {"body": Block(body.inputs[1:], body.nodes, body.outputs[1:])}
    return node.regions if "if_true" in node.regions else {}


class Version(NamedTuple):
    """An array as the node at `position` leaves it, having updated `before` in place."""

    position: int
    output: int
    before: Value


@dataclass
class BlockPlan:
    """By the position of a node. What is listed there is saved after it, and restored before it."""

    block: Block
    varied: set[Hashable]  # the values that depend on what is differentiated
    saved: defaultdict[int, list[Value]] = field(default_factory=lambda: defaultdict(list))
    recomputed: defaultdict[int, list[Node]] = field(default_factory=lambda: defaultdict(list))
    undone: set[int] = field(default_factory=set)  # the writes that save what they overwrite
    regions: dict[int, RegionPlan] = field(default_factory=dict)
    symbols: list[Hashable] = field(default_factory=list)  # saved at the block's end
    reads: set[Value] = field(default_factory=set)  # the invariant inputs that the way back needs

    def stacked(self) -> Iterator[Value]:
        """The values that go on a stack, apart from symbols and those of its regions."""
        yield from (value for values in self.saved.values() for value in values)
        yield from (self.block.nodes[position].inputs[1] for position in self.undone)

    def cost(self) -> int:
        inner = sum(region.cost for region in self.regions.values())
        return inner + len(self.symbols) + sum(map(elements, self.stacked()))

    def dtypes(self) -> set[dt.DType]:
        found = {value.dtype for value in self.stacked()} | ({dt.int64} if self.symbols else set())
        for region in self.regions.values():
            found |= region.dtypes() | ({dt.int64} if region.ends_early else set())
        return found


class RegionPlan(NamedTuple):
    arms: dict[str, BlockPlan]
    undone: dict[int, int]  # for each result that is undone, the operand that this restores
    ends_early: bool
    cost: int  # a guess at the elements that are saved

    def dtypes(self) -> set[dt.DType]:
        return set().union(*(arm.dtypes() for arm in self.arms.values()))


class Planner:
    """Plans the blocks of one gradient, and keeps the rules that it has traced for them."""

    def __init__(self) -> None:
        self._rules: dict[Hashable, TracedRule] = {}
        self._regions: dict[Hashable, RegionPlan] = {}
        self._updates: dict[int, dict[int, int]] = {}

    def rule(self, node: Node, given: Sequence[bool], needed: Sequence[bool]) -> TracedRule:
        if (key := (id(node), *given, *needed)) not in self._rules:
            self._rules[key] = trace_rule(node, given, needed)
        return self._rules[key]

    def history(self, block: Block, result: Value) -> list[Version]:
        """The in-place updates that lead to `result`, the last first."""
        makers = {
            value: (position, output)
            for position, node in enumerate(block.nodes)
            if node.op is WRITE or node.regions
            for output, value in enumerate(node.outputs)
        }
        versions: list[Version] = []
        while result in makers:
            position, output = makers[result]
            node = block.nodes[position]
            if node.op is not WRITE and output not in self.updates(node):
                break
            result = node.inputs[0 if node.op is WRITE else 1 + self.updates(node)[output]]
            versions.append(Version(position, output, result))
        return versions

    def updates(self, node: Node) -> dict[int, int]:
        """For each result of a region that is an operand updated in place, which operand."""
        if id(node) not in self._updates:
            arms, found = arms_of(node), {}
            for output, result in enumerate(node.outputs if arms else ()):
                origins = {self._origin(arm, arm.outputs[output]) for arm in arms.values()}
                origin = origins.pop() if len(origins) == 1 and result.shape else None
                if origin is not None and ("body" not in arms or origin == output):
                    found[output] = origin
            self._updates[id(node)] = found
        return self._updates[id(node)]

    def _origin(self, block: Block, result: Value) -> int | None:
        versions = self.history(block, result)
        first = versions[-1].before if versions else result
        return block.inputs.index(first) if first in block.inputs else None

    def region(
        self, node: Node, needed: Sequence[bool], given: Sequence[bool], undone: frozenset[int]
    ) -> RegionPlan:
        """The cheapest plan that undoes at least the results in `undone`."""
        key = (id(node), *needed, *given, undone)
        if key not in self._regions:
            best = self._region(node, needed, given, undone)
            for output in self.updates(node).keys() - undone if best.cost else ():
                other = self._region(node, needed, given, frozenset({*best.undone, output}))
                # Unless the block around it undoes them too, that saves their last values.
                kept = sum(elements(node.outputs[i]) for i in other.undone.keys() - undone)
                had = sum(elements(node.outputs[i]) for i in best.undone.keys() - undone)
                best = other if other.cost + kept < best.cost + had else best
            self._regions[key] = best
        return self._regions[key]

    def _region(
        self, node: Node, needed: Sequence[bool], given: Sequence[bool], undone: frozenset[int]
    ) -> RegionPlan:
        updates, plans = self.updates(node), {}
        carried = len(node.outputs) if "body" in node.regions else 0
        for name, arm in arms_of(node).items():
            inputs, results = connected(arm, needed, given, carried)
            changing = {arm.inputs[i] for i in (*range(carried), *updates.values())}
            plans[name] = _BlockPlanner(self, arm, inputs, changing, undone).plan(results)
        trips = trip_count(node) if carried else 1
        cost = max(plan.cost() for plan in plans.values()) * (
            _USUAL_SIZE if trips is None else guess(trips)
        )
        return RegionPlan(plans, {i: updates[i] for i in sorted(undone)}, trips is None, cost)

    def block(self, block: Block, needed: Sequence[int], given: Sequence[int]) -> BlockPlan:
        return _BlockPlanner(self, block, needed, set(), frozenset()).plan(given)


class _BlockPlanner:
    """Goes back over a block as its gradient will, and notes how each value is to be had."""

    def __init__(
        self,
        planner: Planner,
        block: Block,
        needed: Sequence[int],
        changing: set[Value],
        undone: frozenset[int],
    ) -> None:
        """The inputs that are not `changing` are there on the way back, if asked for."""
        self._planner, self._block = planner, block
        self._plan = BlockPlan(block, dependents(block.nodes, (block.inputs[i] for i in needed)))
        self._invariants = set(block.inputs) - changing
        self._makers = {v: i for i, node in enumerate(block.nodes) for v in node.outputs}
        self._restored: set[Value] = set()
        # A version of an undone array is there before the position of the write that ends it.
        self._undone_until: dict[Value, float] = {}
        self._undone_outputs: defaultdict[int, set[int]] = defaultdict(set)
        for result in (block.outputs[i] for i in undone):
            self._undone_until[result] = math.inf
            for position, output, before in planner.history(block, result):
                self._undone_outputs[position].add(output)
                self._undone_until.setdefault(before, position)
        # Before which position a value can be recomputed for free, and otherwise at what price.
        self._free_until: dict[Value, float] = dict.fromkeys(self._invariants, math.inf)
        self._free_until |= self._undone_until
        self._prices: dict[Value, int] = dict.fromkeys(self._invariants, 0)
        for node in filter(_is_recomputable, block.nodes):
            until = min(map(self._until, node.inputs), default=math.inf)
            price = sum(map(self._price, node.inputs))
            for value in node.outputs:
                self._free_until.setdefault(value, until)
                self._prices[value] = min(price, elements(value))

    def _until(self, value: Value) -> float:
        return math.inf if _is_free(value) else self._free_until.get(value, -1)

    def _price(self, value: Value) -> int:
        return 0 if _is_free(value) else self._prices.get(value, elements(value))

    def plan(self, given: Sequence[int]) -> BlockPlan:
        plan, nodes = self._plan, self._block.nodes
        self._restore_symbols()
        reached = {self._block.outputs[i] for i in given}
        for position, node in reversed(list(enumerate(nodes))):
            has = [node.tracked and y in reached and y in plan.varied for y in node.outputs]
            needed = [x in plan.varied for x in node.inputs]
            undone = frozenset(self._undone_outputs.get(position, ()))
            if arms_of(node) and (any(has) or undone):
                reached.update(self._region(position, needed[1:], has, undone))
            elif node.op is WRITE or node.op.is_index_map:
                plan.undone.update([position] * bool(undone))
                reached.update(node.inputs * any(has))
            elif any(has):
                rule = self._planner.rule(node, has, needed)
                self._restore(rule.reads, position)
                reached.update(node.inputs[i] for i in rule.positions)
        return plan

    def _region(
        self, position: int, needed: Sequence[bool], given: Sequence[bool], undone: frozenset[int]
    ) -> list[Value]:
        """Returns the operands that get a cotangent."""
        node = self._block.nodes[position]
        region = self._plan.regions[position] = self._planner.region(node, needed, given, undone)
        reads, reached = [node.outputs[i] for i in region.undone], []
        reads += node.inputs[:1] if "if_true" in region.arms else ()
        for name, arm in region.arms.items():
            operands = zip(arm.block.inputs, node.inputs[1:], strict=True)
            reads += [outer for inner, outer in operands if inner in arm.reads]
            carried = len(node.outputs) * (name == "body")
            reached += [node.inputs[1 + i] for i in connected(arm.block, needed, given, carried)[0]]
        self._restore(reads, position)
        return reached

    def _restore_symbols(self) -> None:
        """All that the block binds, at its end, so that every shape and key can be formed."""
        block, end = self._block, len(self._block.nodes)
        known = set(symbols_in(n for value in self._invariants for n in value.sizes))
        for value in (
            *block.inputs,
            *(v for node in block.nodes if node.binds for v in node.outputs),
        ):
            if value.symbol is not None and value in self._makers:
                node = block.nodes[self._makers[value]]
                if all(self._until(x) == math.inf for x in node.inputs):
                    self._restore(node.inputs, end)
                    self._plan.recomputed[end].append(node)
                    known.add(value.symbol)
            for name in filter(None, map(symbol_name, value.sizes)):
                if name not in known:
                    known.add(name)
                    self._plan.symbols.append(name)

    def _restore(self, values: Sequence[Value], position: int) -> None:
        """Have the values at hand when the node at `position` is reached on the way back."""
        pending, again = list(values), set()
        while pending:
            value = pending.pop()
            if _is_free(value) or value in self._restored:
                continue
            if value in self._invariants:
                self._plan.reads.add(value)
            elif self._undone_until.get(value, -1) > position:
                continue
            elif self._is_worth_recomputing(value, position):
                again.add(self._makers[value])
                pending += self._block.nodes[self._makers[value]].inputs
            else:
                self._plan.saved[position].append(value)
            self._restored.add(value)
        self._plan.recomputed[position] += [self._block.nodes[i] for i in sorted(again)]

    def _is_worth_recomputing(self, value: Value, position: int) -> bool:
        if value not in self._prices:
            return False
        operands = self._block.nodes[self._makers[value]].inputs
        missing = (x for x in operands if x not in self._restored and self._until(x) <= position)
        return sum(map(self._price, missing)) <= _MOST_GROWTH * elements(value) + _FEW


def _is_free(value: Value) -> bool:
    return value.constant is not None or value.symbol is not None


def _is_recomputable(node: Node) -> bool:
    """The result of a product or a reduction is much smaller than its work, so that is saved."""
    op = node.op
    is_costly = op.uses_all_cores or op.kind == "reduction" or not op.built_in
    return not (is_costly or node.binds or node.regions or op.name == "callback")
