"""The two sweeps of a loop's gradient: forward, saving values, and backward."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from minigraph.core.base.mode import in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import Dim, maximum, minimum, sum_of, symbol, symbols_in
from minigraph.core.graph.substitution import substitute
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import round_count
from minigraph.core.tracing.replay import replay, sizes_from
from minigraph.ops.casts import asarray, copy
from minigraph.ops.checks.positions import LARGEST_COUNT, as_size
from minigraph.ops.control.activity import connected, seeded_carries
from minigraph.ops.control.cotangents import Cotangents, Part
from minigraph.ops.control.rebuilding import (
    Rebuilder,
    Sizes,
    as_symbol,
    as_tensors,
    size_tensor,
    sizes_of,
)
from minigraph.ops.control.saving import BlockPlan, Planner, RegionPlan, trip_count
from minigraph.ops.control.stacks import Stacks
from minigraph.ops.control.structured import Tensors, record_branch, record_loop, varying_axes
from minigraph.ops.indexing.gather import GATHER, SCATTER
from minigraph.ops.indexing.slicing import WRITE

_TRIPS = "trips"


def run_and_save(plan: BlockPlan, operands: Sequence[Tensor]) -> Stacks:
    """The stacks get just the room that they need: from the sizes, or else by a run that counts."""
    dtypes = set().union(*(region.dtypes() for region in plan.regions.values()))
    outer = symbols_in(size for value in plan.block.inputs for size in value.sizes)
    room: dict[dt.DType, Any] = {dtype: _pushed_inside(plan, dtype) for dtype in dtypes}
    if all(size is not None and symbols_in([size]) <= outer for size in room.values()):
        sizes = sizes_of(plan.block.inputs, operands)
        room = {dtype: substitute(size, sizes) for dtype, size in room.items()}
    else:
        _ForwardSweep(counts := Stacks(dtypes, None)).planned(plan, operands)
        room = {dtype: as_size(top) for dtype, top in counts.tops.items()}
    # One more, so that even a stack that stays empty has a first position.
    stacks = Stacks(dtypes, {dtype: size + 1 for dtype, size in room.items()})
    _ForwardSweep(stacks).planned(plan, operands)
    return stacks


def _pushed_inside(plan: BlockPlan, dtype: dt.DType) -> Dim | None:
    """The most that a block's regions push. None if that is not the same in each iteration."""
    total: Dim = 0
    for position, region in plan.regions.items():
        if dtype not in region.dtypes():
            continue
        each = []
        for arm in region.arms.values():
            if (inner := _pushed_inside(arm, dtype)) is None:
                return None
            own = sum_of(value.spec.size for value in arm.stacked() if value.dtype == dtype)
            integers = len(arm.symbols) + sum(r.ends_early for r in arm.regions.values())
            each.append(inner + own + integers * (dtype == dt.int64))
        node = plan.block.nodes[position]
        known = symbols_in(size for value in node.needs for size in value.sizes)
        trips = trip_count(node) if "body" in region.arms else 1
        if trips is None or not symbols_in(each) <= known:
            return None
        total += trips * maximum(*each)
    return total


class _Recorder(Rebuilder):
    """Records the nodes of a loop's normal form."""

    def call(self, op: Op, operands: Sequence[Tensor], attrs: Mapping[str, Any]) -> list[Tensor]:
        if op is WRITE:
            return [Part.at(attrs["keys"]).written(*operands)]
        return dispatch(op, operands, attrs)

    def node(self, node: Node, inputs: Sequence[Any]) -> Sequence[Tensor]:
        # As a part of a gradient it is not pinned, since the loop itself has raised any error.
        with in_mode(location=node.location._replace(gradient_of=node.op.name)):
            return super().node(node, inputs)


class _ForwardSweep(_Recorder):
    """Records one node with regions, and saves in them what its plan says."""

    def __init__(self, stacks: Stacks, region: RegionPlan | None = None) -> None:
        self._stacks, self._region = stacks, region
        self._trips = {_TRIPS: asarray(0)} if region and region.ends_early else {}

    def extra_carry(self) -> Tensors:
        assert self._region
        return self._stacks.carry(self._region.dtypes(), with_arrays=True) | self._trips

    def resume(self, carry: Tensors) -> None:
        self._stacks.resume(carry)
        self._trips = {key: carry[key] for key in self._trips}

    def block(self, block: Block, operands: Sequence[Tensor]) -> list[Tensor]:
        assert self._region
        self._trips = {key: count + 1 for key, count in self._trips.items()}
        [plan, *_] = (arm for arm in self._region.arms.values() if arm.block.nodes is block.nodes)
        return self.planned(plan, operands, block)

    def planned(
        self, plan: BlockPlan, operands: Sequence[Tensor], block: Block | None = None
    ) -> list[Tensor]:
        block, stacks = block or plan.block, self._stacks
        sizes, positions = sizes_of(block.inputs, operands), iter(range(len(block.nodes)))
        saved = {value for values in plan.saved.values() for value in values}
        known = dict(zip(block.inputs, operands, strict=True))

        def save(position: int) -> None:
            for value in plan.saved.get(position, ()):
                stacks.push(known[value])

        def place(node: Node, inputs: Sequence[Any]) -> Sequence[Tensor]:
            if (position := next(positions)) in plan.undone:
                stacks.push(Part.at(node.attrs["keys"]).of(as_tensors(inputs)[0]))
            region = plan.regions.get(position)
            results = (inner := _ForwardSweep(stacks, region) if region else _Recorder()).node(
                node, inputs
            )
            if region and region.ends_early:
                stacks.push(inner.extra_carry()[_TRIPS])
            for value, result in zip(node.outputs, results, strict=True):
                # A view would keep its array from being updated in place until it is saved.
                is_view = value in saved and node.op.kind == "view"
                known[value] = copy(result) if is_view else result
            save(position)
            return results

        results = replay(block, operands, place, sizes)
        save(len(block.nodes))
        for name in plan.symbols:
            stacks.push(size_tensor(sizes[name]))
        return as_tensors(results)


class BackwardSweep:
    """Goes back over one block. Before `run`, put in `primals` what its plan takes as given."""

    def __init__(self, planner: Planner, stacks: Stacks, plan: BlockPlan, sizes: Sizes) -> None:
        self._planner, self._stacks, self._plan, self._sizes = planner, stacks, plan, dict(sizes)
        self.primals: dict[Value, Tensor] = {}
        self.cotangents = Cotangents(plan.block, self._sizes)

    def _sized(self, value: Any) -> Any:
        return with_sizes(value, self._sizes)

    def _primal(self, value: Value) -> Tensor:
        if value.symbol is not None:
            return size_tensor(self._sized(symbol(value.symbol)))
        return self.primals[value] if value.constant is None else as_tensors([value])[0]

    def _pop(self, like: Value) -> Tensor:
        return self._stacks.pop(self._sized(like.shape), like.dtype)

    def _restore(self, position: int, symbols: Sequence[Any] = ()) -> None:
        for name in reversed(symbols):
            self._sizes[name] = as_symbol(self._stacks.pop((), dt.int64), name)
        for value in reversed(self._plan.saved.get(position, ())):
            self.primals[value] = self._pop(value)
        for node in self._plan.recomputed.get(position, ()):
            sized = node._replace(attrs={name: self._sized(x) for name, x in node.attrs.items()})
            results = _Recorder().node(sized, list(map(self._primal, node.inputs)))
            self.primals.update(zip(node.outputs, results, strict=True))
            self._sizes.update(sizes_from(node.outputs, results) if node.binds else {})

    def run(self, seeds: Tensors, totals: Tensors | None = None) -> Cotangents:
        """From the cotangents of some outputs. Those of some inputs start at their `totals`."""
        plan, block = self._plan, self._plan.block
        self._restore(len(block.nodes), plan.symbols)
        for values, cotangents in ((block.inputs, totals or {}), (block.outputs, seeds)):
            for i, cotangent in cotangents.items():
                if values[i] in plan.varied:
                    self.cotangents.add(values[i], cotangent)
        for position, node in reversed(list(enumerate(block.nodes))):
            with in_mode(location=node.location._replace(gradient_of=node.op.name)):
                self._restore(position)
                given = list(map(self.cotangents.take, node.outputs))
                if position in plan.regions:
                    self._region(node, plan.regions[position], given)
                elif node.op is WRITE:
                    self._write(node, given[0], is_undone=position in plan.undone)
                elif any(g is not None for g in given):
                    self._op(node, given)
        return self.cotangents

    def _op(self, node: Node, given: Sequence[Tensor | None]) -> None:
        x, needed = node.inputs[0], [value in self._plan.varied for value in node.inputs]
        if node.op is GATHER and (total := self.cotangents.take(x)) is not None:
            attrs = {name: self._sized(each) for name, each in node.attrs.items()}
            indices = map(self._primal, node.inputs[1:])
            self.cotangents.add(x, apply(SCATTER, total, given[0], *indices, mode="add", **attrs))
            return
        rule = self._planner.rule(node, [g is not None for g in given], needed)
        for position, cotangent in rule(given, self._primal, self._sizes).items():
            self.cotangents.add(node.inputs[position], cotangent)

    def _write(self, node: Node, cotangent: Tensor | None, *, is_undone: bool) -> None:
        (before, new), part = node.inputs, Part.at(self._sized(node.attrs["keys"]))
        if is_undone:
            self.primals[before] = part.written(self.primals[node.outputs[0]], self._pop(new))
        if cotangent is not None:
            varied = self._plan.varied
            held = self.cotangents.split(cotangent, part, before if before in varied else None)
            if new in varied:
                self.cotangents.add(new, held)

    def _region(self, node: Node, region: RegionPlan, given: Sequence[Tensor | None]) -> None:
        operands, carried = node.inputs[1:], len(given) * ("body" in region.arms)
        needed, has = [x in self._plan.varied for x in operands], [g is not None for g in given]
        reached = {
            name: connected(arm.block, needed, has, carried) for name, arm in region.arms.items()
        }
        chosen = sorted({i for inputs, _ in reached.values() for i in inputs})
        # The cotangent of an invariant is handed in, so that it is added to in place.
        totals = {i: self.cotangents.take(operands[i]) for i in chosen if i >= carried}
        state = {("primal", i): self.primals[node.outputs[i]] for i in region.undone}
        state |= {("total", i): total for i, total in totals.items() if total is not None}
        if carried:
            state = self._loop(node, region, given, state, *reached["body"])
        else:
            seeds = {i: g for i, g in enumerate(given) if g is not None}
            before = state | self._stacks.carry(region.dtypes(), with_arrays=False)
            state = record_branch(
                self._primal(node.inputs[0]),
                lambda name: self._arm(node, region, name, before, seeds, chosen, self._sizes),
            )
        self._stacks.resume(state)
        self.primals |= {operands[k]: state["primal", i] for i, k in region.undone.items()}
        for i in chosen:
            self.cotangents.add(operands[i], state["total", i])

    def _arm(
        self,
        node: Node,
        region: RegionPlan,
        name: str,
        state: Tensors,
        seeds: Tensors,
        chosen: Sequence[int],
        sizes: Sizes,
    ) -> Tensors:
        """Go back over a region once. Returns the cotangent of each chosen operand as its total."""
        plan, block = region.arms[name], region.arms[name].block
        self._stacks.resume(state)
        sweep = BackwardSweep(self._planner, self._stacks, plan, sizes)
        operands = zip(block.inputs, node.inputs[1:], strict=True)
        sweep.primals = {inner: self._primal(x) for inner, x in operands if inner in plan.reads}
        sweep.primals |= {block.outputs[i]: state["primal", i] for i in region.undone}
        totals = {i: state["total", i] for i in chosen if ("total", i) in state}
        # An arm that has no use for an operand passes its total on as it is.
        passed = {i: totals.pop(i) for i in list(totals) if block.inputs[i] not in plan.varied}
        cotangents = sweep.run(seeds, totals)
        results: Tensors = self._stacks.carry(region.dtypes(), with_arrays=False)
        for i in chosen:
            results["total", i] = (
                passed[i] if i in passed else cotangents.take_or_zeros(block.inputs[i])
            )
        return results | {
            ("primal", i): sweep.primals[block.inputs[k]] for i, k in region.undone.items()
        }

    def _loop(
        self,
        node: Node,
        region: RegionPlan,
        given: Sequence[Tensor | None],
        state: Tensors,
        chosen: Sequence[int],
        results: Sequence[int],
    ) -> Tensors:
        body, carried = node.attrs["body"], len(given)
        start, stop, step = (self._sized(node.attrs[name]) for name in ("start", "stop", "step"))
        if (trips := trip_count(node)) is None:
            most = LARGEST_COUNT if stop is None else round_count(start, stop, step)
            left = as_size(self._stacks.pop((), dt.int64), most)
        else:
            left = self._sized(trips)
        for i in chosen:
            like = node.outputs[i] if i < carried else node.inputs[1 + i]
            first = given[i] if i < carried else state.get(("total", i))
            state["total", i] = self.cotangents.zeros(like) if first is None else first
        state |= self._stacks.carry(region.dtypes(), with_arrays=False)
        varying: Any = {("total", i): axes for i, axes in enumerate(varying_axes(body))}

        def go_back(seeded: set[int], first: Dim, count: Dim, state: Tensors) -> Tensors:
            def iteration(index: Dim, carry: Tensors) -> Tensors:
                seeds = {i: carry["total", i] for i in sorted(seeded)}
                rest = {k: x for k, x in carry.items() if k[0] != "total" or k[1] >= carried}
                sizes = self._sizes | {body.inputs[0].symbol: index}
                return self._arm(node, region, "body", rest, seeds, chosen, sizes)

            last = start + (first + count - 1) * step
            return record_loop(
                last, start + first * step - _sign(step), -step, state, iteration, varying
            )

        # While some carries have no cotangent yet, each iteration is a loop of its own.
        has = [g is not None for g in given]
        *unusual, usual = seeded_carries(region.arms["body"].block, results, has, carried)
        for seeded in unusual:
            state = go_back(seeded, maximum(left - 1, 0), minimum(left, 1), state)
            left = maximum(left - 1, 0)
        return go_back(usual, 0, left, state)


def _sign(step: int) -> int:
    return 1 if step > 0 else -1
