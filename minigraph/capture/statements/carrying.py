"""Recording a loop as a region: tracing its body until the forms of what it carries are settled."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.capture.statements import ahead, aliases, attempts, joins, raising
from minigraph.capture.statements.appending import with_room
from minigraph.capture.statements.attempts import UNBOUND, Abandon, Attempt, Slot, Variable
from minigraph.capture.statements.branches import Truth, choose
from minigraph.capture.statements.joins import IGNORED, Fixed, Joined, JoinedLeaf, Joiner, leaves
from minigraph.capture.statements.lists import GrowingList, growing
from minigraph.capture.syntax.nodes import RESULT, RETURNED
from minigraph.core.base.errors import IntOverflowError
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import Dim, same
from minigraph.core.tensors.tensor import ARRAY, PYTHON_NUMBER, Tensor, form_of
from minigraph.core.tensors.writes import assign
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell, store
from minigraph.core.tracing.loops import INDEX, TRUE, Counter
from minigraph.core.tracing.regions import StaleReadError
from minigraph.ops.control.calling_convention import owned

_MOST_PASSES = 12
_TRUTH = JoinedLeaf((), dt.bool_, PYTHON_NUMBER, True)
_TAG = JoinedLeaf((), dt.int64, PYTHON_NUMBER, True)


class Drift(joins.Mismatch):
    """A variable changes its dtype or its shape. One form for all rounds would be inexact."""


class ShapeDrift(Drift):
    pass


class LoopBody(NamedTuple):
    """A loop, from some round on."""

    counter: Counter
    begins: Truth
    one_round: Callable[[Dim], Truth]  # which returns whether to go on
    variables: Mapping[str, Variable]  # all that a round assigns
    read_first: Collection[str]
    kept: Collection[str]  # those that are read in a later round, or after the loop
    length: Dim | None  # in rounds, if it surely takes them all
    appends: Mapping[str, int]  # the most items that a round adds to each list, if that is known


class Carrier:
    """`tolerates` has the kinds of drift that need not stop it."""

    def __init__(self, body: LoopBody, tolerates: Collection[type], *, can_unroll: bool) -> None:
        builder = current_builder()
        assert builder
        self._builder: Builder = builder
        self._body, self._tolerates, self._can_unroll = body, tolerates, can_unroll
        self._changing: list[Cell] = []
        self._slots: dict[Hashable, Slot] = {}
        self._firsts: dict[Hashable, Any] = {}
        self._forms: dict[Hashable, Joined] = {}  # of the slots that a round reads
        returned = body.variables[RETURNED].get() if RETURNED in body.variables else False
        for name in body.kept:
            variable, is_read = body.variables[name], name in body.read_first
            unseen = returned is False if name == RESULT else body.begins is True and not is_read
            self._add(variable, IGNORED if unseen else variable.get(), is_read=is_read)

    def _add(self, slot: Slot, first: Any, *, is_read: bool) -> None:
        self._slots[slot.key], self._firsts[slot.key] = slot, first
        if is_read:
            # A number is likely to change. An array is more often written to than replaced.
            varies = joins.is_numeric(first) and form_of(first) != ARRAY
            joiner = Joiner(self._builder, lambda _: False)
            self._forms[slot.key] = joiner.leaf(slot.name, [first]) if varies else Fixed(first)

    def record(self) -> None:
        first_ops = first_forms = None
        for _ in range(_MOST_PASSES):
            traced, forms = self._trace(), dict(self._forms)
            if first_ops is None or first_forms is None or first_forms.keys() != forms.keys():
                first_ops, first_forms = list(_ops(traced.attempt.region.nodes)), forms
            if not self._settles(traced):
                continue
            if Drift not in self._tolerates:
                self._check_dtypes(traced, first_ops)
            try:
                return self._append(traced)
            except StaleReadError as error:
                self._changing += error.cells
                first_ops = None
        raise Abandon("what it carries from round to round keeps changing its form")

    def _trace(self) -> _Pass:
        attempt = Attempt(self._builder, [*self._body.variables.values(), *self._slots.values()])
        region, starts, parameters = attempt.region, {}, {}
        region.changing = self._changing
        with attempt.running():
            value, index = self._body.counter.bind(region)
            region.first_inputs = [value]
            for key, form in self._forms.items():
                parameters[key] = _parameters(attempt, form)
                starts[key] = joins.rebuilt(form, (tensor for tensor, _ in parameters[key]))
                self._slots[key].set(starts[key])
            goes_on = self._body.one_round(index)
            region.first_results = [_TRUTH.value(region, goes_on)]
        ends = dict(attempt.after)
        if RESULT in self._body.kept and ends[self._body.variables[RETURNED].key] is False:
            ends[self._body.variables[RESULT].key] = IGNORED
        return _Pass(attempt, starts, ends, parameters)

    def _joined(self, key: Hashable, traced: _Pass) -> Joined:
        values = [self._firsts[key], traced.starts.get(key, IGNORED), traced.ends[key]]
        return Joiner(self._builder, traced.attempt.owns).join(self._slots[key].name, values)

    def _settles(self, traced: _Pass) -> bool:
        """Widen the forms by what a round has left, and say whether they held that already."""
        known = self._slots.keys() | {each.key for each in self._body.variables.values()}
        found = [pair for key, pair in traced.attempt.before.items() if key not in known]
        for slot, first in found:
            self._add(slot, first, is_read=True)
        settled = not found
        for key in traced.starts:
            if self._reserves(key, end := traced.ends[key]):
                settled = False
                continue
            form, name = self._joined(key, traced), self._slots[key].name
            pairs = zip(leaves(form, self._firsts[key]), leaves(form, end), strict=True)
            may_vary = ShapeDrift in self._tolerates or isinstance(end, GrowingList)
            if not may_vary and any(_resized(old, new) for (_, old), (_, new) in pairs):
                raise ShapeDrift(f"{name} changes its shape from round to round")
            settled &= joins.alike(form, self._forms[key])
            self._forms[key] = form
        return settled

    def _reserves(self, key: Hashable, end: Any) -> bool:
        """A list that turns out to grow gets room for all rounds, where their number is known."""
        first, name = self._firsts[key], self._slots[key].name
        if not isinstance(end, GrowingList) or not isinstance(self._forms[key], Fixed):
            return False
        first = growing(first, end)
        if self._body.length is not None and (most := self._body.appends.get(name)):
            first = with_room(first, self._body.length * most)
            first.has_room = True
        self._firsts[key] = first
        form = Joiner(self._builder, lambda _: True).join(name, [first, end])
        self._forms[key] = _roomy_form(form, first)
        return True

    def _check_dtypes(self, traced: _Pass, first_ops: list[Any]) -> None:
        """A first value may take the dtype of the later ones, if its round computes the same."""
        for key, form in self._forms.items():
            firsts, ends = leaves(form, self._firsts[key]), leaves(form, traced.ends[key])
            for (leaf, first), (_, end) in zip(firsts, ends, strict=True):
                exact = _has_kind(first, leaf) or (
                    _converts_exactly(first, leaf.dtype)
                    and first_ops == list(_ops(traced.attempt.region.nodes))
                )
                if not exact or not (_has_kind(end, leaf) or type(end) in dt.DEFAULTS):
                    raise Drift(f"{self._slots[key].name} changes its dtype from round to round")

    def _append(self, traced: _Pass) -> None:
        builder, attempt, region = self._builder, traced.attempt, traced.attempt.region
        forms = {key: self._forms.get(key) or self._joined(key, traced) for key in self._slots}
        firsts = [pair for key in forms for pair in leaves(forms[key], self._firsts[key])]
        carry = [leaf.value(builder, first) for leaf, first in firsts]
        with attempt.recording():
            made = [traced.parameters.get(k) or _parameters(attempt, f) for k, f in forms.items()]
            starts = [tensor for each in made for tensor, _ in each]
            region.parameters = [value for each in made for _, value in each]
            ends = [end for key in forms for _, end in leaves(forms[key], traced.ends[key])]
            region.results = [
                leaf.value(region, x) for (leaf, _), x in zip(firsts, ends, strict=True)
            ]
            at_end = [aliases.memory_of(region, end) for end in ends]
        at_first = [aliases.memory_of(builder, first) for _, first in firsts]
        memory = aliases.CarriedMemory(region, at_first, starts, at_end)
        memory.check()
        if self._can_unroll and raising.may_be_caught(region.nodes):
            raise Abandon("a `try` around it may have to catch one of its errors")
        swaps = _swaps(memory.written, [first for _, first in firsts], starts, ends)
        # Which first array each one is travels with it, so that each can get its contents back.
        tags = {i: region.parameter(INDEX) for i in swaps}
        region.results += [tags[source] for source in swaps.values()]
        carry += [builder.constant(np.array(i, np.int64)) for i in swaps]
        if not carry:  # a node needs an output, even if it is only there for a check
            region.results, carry = [region.parameter(TRUE.spec)], [TRUE]
        region.finish()

        kinds = [leaf for leaf, _ in firsts] + [_TAG] * len(tags)
        results = self._run(attempt, carry, kinds)
        results, origins = results[: len(firsts)], results[len(firsts) :]
        memory.written -= swaps.keys()
        arrays = [first for _, first in firsts]
        placed = _give_back(arrays, results, dict(zip(swaps, origins, strict=True)))
        memory.link(results, surely_runs=self._body.begins is True, placed=swaps if placed else ())
        if self._body.begins is True:  # so what the last round made is no array of the caller's
            results = [
                None if end is joins.NO_SOURCE else x for x, end in zip(results, ends, strict=True)
            ]
        found = iter(results)
        for key, form in forms.items():
            if isinstance(value := joins.rebuilt(form, found), GrowingList):
                value.has_room = False
            if value is not UNBOUND or isinstance(self._slots[key], Variable):
                self._slots[key].set(value)

    def _run(
        self, attempt: Attempt, carry: Sequence[Value], kinds: Sequence[JoinedLeaf]
    ) -> list[Any]:
        """Append the node. Numbers that depend on no data are Python's own again after it."""
        builder, region = self._builder, attempt.region
        begins = _TRUTH.value(builder, self._body.begins)
        cells = [*region.written(), *(builder.cell_of(use.state) for use in region.states.values())]
        before, length = [(cell, cell.value) for cell in cells], len(builder.nodes)
        outputs = self._body.counter.append(region, carry, begins)
        builder.defer(builder.nodes[length:])
        numbers = [v for v, leaf in zip(outputs, kinds, strict=False) if leaf.form == PYTHON_NUMBER]
        try:
            known = (
                {} if builder.depth else ahead.numbers_of(builder, builder.nodes[length], numbers)
            )
        except IntOverflowError:
            del builder.nodes[length:]
            for cell, value in before:
                if cell.value is not value:
                    store(cell, value)
            raise Abandon("a Python int in it outgrows 64 bits") from None
        return [
            known[value].item() if value in known else leaf.tensor(builder, value)
            for value, leaf in zip(outputs, kinds, strict=False)
        ]


class _Pass(NamedTuple):
    """One trace of the body, with what the slots held at its start and at its end."""

    attempt: Attempt
    starts: dict[Hashable, Any]
    ends: dict[Hashable, Any]
    parameters: dict[Hashable, list[tuple[Tensor, Value]]]


def _parameters(attempt: Attempt, form: Joined) -> list[tuple[Tensor, Value]]:
    values = [(leaf, attempt.region.parameter(leaf.spec)) for leaf, _ in leaves(form)]
    return [(leaf.tensor(attempt.region, value), value) for leaf, value in values]


def _roomy_form(form: Any, first: GrowingList) -> Any:
    if not first.has_room:
        return form
    *columns, length = form.parts
    buffers = [column.buffer for column in first.columns]
    like = replace(form.like.with_buffers(buffers, first.length), has_room=True)
    parts = (leaf._replace(shape=each.shape) for leaf, each in zip(columns, buffers, strict=True))
    return form._replace(like=like, parts=(*parts, length))


def _ops(nodes: Iterable[Node]) -> Iterator[Any]:
    """What is computed, and in which dtypes."""
    for node in attempts.with_nested(nodes):
        if not node.regions and node.op.name != "astype":
            yield node.op, [value.dtype for value in node.inputs]


def _resized(old: Any, new: Any) -> bool:
    sizes = zip(getattr(old, "shape", ()), getattr(new, "shape", ()), strict=False)
    return any(type(a) is type(b) is int and not same(a, b) for a, b in sizes)


def _has_kind(value: Any, leaf: JoinedLeaf) -> bool:
    if value is IGNORED:
        return True
    dtype = getattr(value, "dtype", dt.DEFAULTS.get(type(value), dt.int64))
    return bool(dtype == leaf.dtype) and (form_of(value) == leaf.form or dtype == dt.bool_)


def _converts_exactly(value: Any, dtype: dt.DType) -> bool:
    if type(value) in dt.DEFAULTS:
        converted = quietly(lambda: np.array(value).astype(dtype).item())
        return bool(converted == value or value != value)
    return form_of(value) != ARRAY and np.can_cast(getattr(value, "dtype", dt.int64), dtype)


def _swaps(
    written: Collection[int], firsts: Sequence[Any], starts: Sequence[Tensor], ends: Sequence[Any]
) -> dict[int, int]:
    """The arrays that are written to and only trade places, each with the one that it becomes."""
    moves = {i: j for i in written for j in written if ends[i] is starts[j]}
    alike = len({(str(firsts[i].shape), firsts[i].dtype) for i in moves}) == 1
    return moves if alike and set(moves) == set(moves.values()) else {}


def _give_back(firsts: Sequence[Any], results: list[Any], origins: Mapping[int, Any]) -> bool:
    """Write the results into the arrays that they are. True if those can then stand for them."""
    for i in origins:
        (last, _), *others = origins.items()
        contents = owned(results[last])
        for j, origin in others:
            moved, stayed = (partial(owned, x) for x in (results[j], contents))
            contents = choose(origin == i, moved, stayed)
        assign(firsts[i], contents)
    if placed := all(type(origin) is int for origin in origins.values()):
        for i, origin in origins.items():
            results[i] = firsts[origin]
    return placed
