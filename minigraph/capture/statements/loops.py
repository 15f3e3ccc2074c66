"""`for` and `while`: a region where that can be, and else unrolled."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sized
from functools import partial
from typing import Any, NamedTuple

from minigraph.capture.state import capture_state
from minigraph.capture.statements import attempts
from minigraph.capture.statements.aliases import AliasedWrite
from minigraph.capture.statements.attempts import Abandon, innermost, unbound_as_local, variables_of
from minigraph.capture.statements.branches import Exits, Truth, choose, negated, nothing, truth
from minigraph.capture.statements.carrying import Carrier, Drift, LoopBody, ShapeDrift
from minigraph.capture.statements.joins import Mismatch
from minigraph.capture.statements.rounds import Finite, Rounds, rounds_of
from minigraph.core.base.locations import user_location
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.sizes import Dim, Size
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor, traced_data
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.loops import Counter, round_count

SHORT = 8  # so many rounds are unrolled: they fuse, and every size in them is a number
_MOST_PEELED = 2  # first rounds that are traced on their own, for the variables to settle
_MOST_SHAPES = 64  # a loop that changes a shape is unrolled up to here, to keep its sizes numbers
_MOST_WITHOUT_ARRAYS = 256  # Python is quicker than compiling, up to here

_refuse = partial(
    attempts.refusal, "this loop", "Move that out of it, or give it bounds that depend on no array."
)


class Site(NamedTuple):
    """What the rewriting knows of a loop. The sets of live variables are those of `LiveInLoop`."""

    assigned: tuple[str, ...]
    at_start: tuple[str, ...]
    between: tuple[str, ...]
    at_end: tuple[str, ...]
    skip: str
    stop: str
    nests: bool
    appends: tuple[tuple[str, int], ...]
    step: Any = None  # the user's part of a round, if that is a function of its own


def iterated(iterable: Any) -> Any:
    if isinstance(iterable, Iterator) and attempts.is_shared(iterable):
        attempts.effect("it takes items from an iterator that was made outside it")
    return iterable


def for_statement(iterable: Any, body: Callable[[Any], None], site: tuple[Any, ...]) -> None:
    rounds = rounds_of(iterable) if current_builder() else None
    loop = _LoopRunner(Site(*site), body, rounds, None)
    loop.run() if rounds is not None else loop.go_through(iterated(iterable))


def while_statement(test: Callable[[], Truth], body: Callable[[], None], site: Any) -> None:
    _LoopRunner(Site(*site), body, None, test).run()


class _LoopRunner:
    def __init__(self, site: Site, body: Any, rounds: Rounds | None, test: Any) -> None:
        self._site, self._body, self._rounds, self._test = site, body, rounds, test
        self._variables = variables_of(body, site.assigned)
        self._count = None if rounds is None else rounds.count
        flags = {name for name in site.assigned if name.startswith("<")} - {site.skip}
        self._kept = [n for n in site.assigned if n in {*site.between, *site.at_end, *flags}]
        self._failure: BaseException | None = None  # of the last attempt at a region
        self._failures = 0
        if reason := capture_state().unrolls_all:
            self._failure = Abandon(reason)
        if rounds is not None and rounds.has_objects:
            self._failure = Abandon("it goes over a Python container")

    def _is_going(self) -> Truth:
        stop = self._variables.get(self._site.stop)
        return negated(truth(stop.get())) if stop else True

    def _when(self, holds: Truth, arm: Any, other: Any = nothing) -> Any:
        exits = Exits(self._site.assigned, always=self._kept)
        return choose(holds, arm, other, self._variables, exits)

    def _round(self, number: Dim) -> None:
        unbound_as_local(self._body, *([] if self._rounds is None else [self._rounds.nth(number)]))

    def _goes_on(self, done: int | None) -> Truth:
        """Whether another round follows. Inside a region, its counter sees to the count."""
        if self._test:
            test = partial(unbound_as_local, self._test)
            return truth(self._when(self._is_going(), test, lambda: False))
        more = done is None or self._count is None or truth(done < self._count)
        return more is not False and truth(more & self._is_going())

    def go_through(self, iterable: Any) -> None:
        done, going = 0, True
        for item in iterable:
            self._when(going, partial(unbound_as_local, self._body, item))
            done, going = done + 1, self._is_going()  # type: ignore[assignment]
            if going is False or (not isinstance(iterable, Sized | Finite) and not going):
                break
        self._failure = Abandon("it goes over a Python container or an iterator")
        self._note_unrolled(done)

    def run(self, done: int = 0) -> None:
        builder, bounded = current_builder(), type(self._count) is int
        nodes = len(builder.nodes) if builder else 0
        while (goes_on := self._goes_on(done)) is not False:
            open_ended = goes_on is not True and not bounded
            wanted = open_ended or self._is_long(done, nodes)
            wanted = wanted and not self._has_given_up(done, open_ended)
            if wanted and self._becomes_region(done, goes_on, open_ended):
                return
            # A float argument is known, at the price of a trace for each value.
            is_last_way = self._failure and self._has_given_up(done, open_ended) and not innermost()
            most = Dependence.STORED if is_last_way else Dependence.SCALARS
            if open_ended and (known := traced_data(as_tensor(goes_on), most)) is not None:
                if not known:
                    break
                goes_on, open_ended = True, False
            if open_ended:
                return self._peel(done, goes_on)
            self._when(goes_on, partial(self._round, done))
            done += 1
        self._note_unrolled(done)

    def _peel(self, done: int, goes_on: Truth) -> None:
        """One round and then the others, all inside a branch."""
        if self._failure and self._has_given_up(done, open_ended=True):
            raise self._failure if innermost() else _refuse(self._failure) from None

        def first_and_rest() -> None:
            self._round(done)
            self.run(done + 1)

        exits = Exits(self._site.assigned, always=self._site.at_end)
        choose(goes_on, first_and_rest, nothing, self._variables, exits, refuse=_refuse)

    def _is_long(self, done: int, nodes: int) -> bool:
        builder, count = current_builder(), self._count
        if builder is None:
            return False
        if type(count) is int and count <= (1 if self._site.nests else SHORT):
            return False
        if self._site.nests or max(done, count if type(count) is int else 0) > _MOST_WITHOUT_ARRAYS:
            return True
        functions = filter(None, (self._body, self._test, self._site.step))
        seen = (each.get() for function in functions for each in variables_of(function).values())
        return len(builder.nodes) > nodes or any(isinstance(each, Tensor | Size) for each in seen)

    def _may_settle(self) -> bool:
        return isinstance(self._failure, Mismatch | AliasedWrite)

    def _has_given_up(self, done: int, open_ended: bool) -> bool:
        """A loop that cannot be unrolled tries for longer."""
        if self._failure is None:
            return False
        if isinstance(self._failure, ShapeDrift) and self._failures > _MOST_PEELED:
            rounds = self._count if type(self._count) is int else done
            return rounds <= _MOST_SHAPES and not open_ended
        if open_ended:
            return self._failures > (_MOST_PEELED + 1 if self._may_settle() else 1)
        return self._failures > _MOST_PEELED or not self._may_settle()

    def _becomes_region(self, done: int, begins: Truth, open_ended: bool) -> bool:
        rounds, site, count = self._rounds, self._site, None
        if rounds is None:
            counter = Counter(0, None)
        else:
            counter = Counter(start := rounds.start + done * rounds.step, rounds.stop, rounds.step)
            if rounds.stop is not None and site.stop not in site.assigned:
                count = round_count(start, rounds.stop, rounds.step)

        def one_round(index: Dim) -> Truth:
            unbound_as_local(self._body, *([] if rounds is None else [rounds.item(index)]))
            return self._goes_on(None)

        appends = dict(site.appends)
        body = LoopBody(
            counter, begins, one_round, self._variables, site.at_start, self._kept, count, appends
        )
        tolerates = (Drift, ShapeDrift) if self._failures > _MOST_PEELED else ()
        builder = current_builder()
        assert builder
        unrolled = dict(builder.unrolled)
        try:
            Carrier(body, tolerates, can_unroll=not open_ended).record()
        except (Abandon, Exception) as failure:
            self._failure, self._failures = failure, self._failures + 1
            builder.unrolled.clear()
            builder.unrolled.update(unrolled)
            return False
        return True

    def _note_unrolled(self, done: int) -> None:
        if (builder := current_builder()) and self._failure and done > SHORT:
            builder.unrolled[user_location()] = attempts.reason_for(self._failure)
