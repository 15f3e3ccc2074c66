"""`if`, `and`, `or`, `not` and their like: Python's own on known values, and else a `cond`."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.capture.stand_ins import proxied, real_of
from minigraph.capture.statements import aliases, attempts, joins, raising
from minigraph.capture.statements.ahead import foreseen
from minigraph.capture.statements.attempts import UNBOUND, Attempt, Slot, Variable, unbound_as_local
from minigraph.capture.statements.joins import IGNORED, Joined, JoinedLeaf, Joiner, Mismatch
from minigraph.capture.statements.lists import GrowingList
from minigraph.capture.syntax.nodes import RESULT, RETURNED
from minigraph.capture.texts import resolved
from minigraph.core.base.mode import current_mode, in_mode, is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.sizes import Size, same_shape
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, constant_data, form_of
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.loops import TRUE
from minigraph.core.tracing.regions import append_with_regions
from minigraph.ops.control.branches import COND
from minigraph.ops.control.calling_convention import as_truth, owned

Arm = Callable[[], Any]
Truth = bool | Tensor

_refuse = partial(
    attempts.refusal, "this branch", "Move that out of it, or choose between values with np.where."
)


class Exits(NamedTuple):
    """The variables that a statement assigns, and those of them that are live after each exit."""

    assigned: Collection[str] = ()
    after: Collection[str] = ()
    at_continue: Collection[str] = ()
    at_break: Collection[str] = ()
    always: Collection[str] = ()
    skip: str = ""  # the flags of the loop that it is in
    stop: str = ""

    def needs(self, name: str, values: Mapping[str, Any]) -> bool:
        """Whether a variable is read after a path that ends with these values."""
        returned, skip, stop = (values.get(f, False) for f in (RETURNED, self.skip, self.stop))
        if name == RESULT:
            return returned is not False and values[RESULT] is not UNBOUND
        if name.startswith("<") or name in self.always:
            return True
        return returned is not True and (
            (skip is not True and name in self.after)
            or (skip is not False and stop is not True and name in self.at_continue)
            or (stop is not False and name in self.at_break)
        )


def truth(value: Any) -> Truth:
    """`bool(value)`, or a traced bool that stands for it."""
    if isinstance(value, GrowingList):
        value = value.length
    if isinstance(value, Size):
        value = value != 0
    if not isinstance(value, Tensor) or not is_tracing():
        return bool(value)
    if constant_data(value) is not None or not all(size == 1 for size in value.shape):
        return bool(value)
    with in_mode(profile=None):
        return owned(as_truth(value, "a condition"), PYTHON_NUMBER)


def negated(holds: Truth) -> Truth:
    return owned(~holds.astype(dt.bool_), PYTHON_NUMBER) if isinstance(holds, Tensor) else not holds


def nothing() -> None:
    pass


def if_statement(holds: Truth, if_true: Arm, if_false: Arm, site: tuple[Any, ...]) -> None:
    if not isinstance(holds, Tensor):
        return unbound_as_local(if_true if holds else if_false)
    exits = Exits(*site)
    arms = partial(unbound_as_local, if_true), partial(unbound_as_local, if_false)
    choose(holds, *arms, attempts.variables_of(if_true, exits.assigned), exits)
    return None


def both(first: Any, second: Arm) -> Any:
    return choose(truth(first), second, lambda: first)


def either(first: Any, second: Arm) -> Any:
    return choose(truth(first), lambda: first, second)


def assertion(holds: Truth, *message: Arm) -> None:
    def fail() -> None:
        raise AssertionError(*(each() for each in message))

    choose(holds, nothing, fail)


def _contains(item: Any, among: Any) -> Any:
    if not raising.is_traced(item) or (isinstance(item, Tensor) and item.ndim):
        return resolved(item) in among
    if isinstance(among, range) and among:
        inside = (item >= min(among[0], among[-1])) & (item <= max(among[0], among[-1]))
        return truth(inside & ((item - among.start) % among.step == 0))
    if isinstance(among, Tensor):
        return truth((among == item).any())
    if not isinstance(among, tuple | list | set | frozenset):
        return item in among
    found: Any = False
    for each in among:
        found = found | truth(item == each)
    return found


def _is(a: Any, b: Any) -> Any:
    """A traced Python bool is `True` or `False` by its value."""
    for x, y in ((a, b), (b, a)):
        is_python_number = type(x) is Tensor and form_of(x) == PYTHON_NUMBER
        if type(y) is bool and is_python_number and x.dtype == bool:
            return truth(x == y)
    if type(a) is type(b) is Tensor and (interceptor := current_mode().interceptor):
        interceptor.compares_arrays = True
    return proxied(real_of(a)) is proxied(real_of(b))


_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: _is,
    ast.IsNot: lambda a, b: negated(_is(a, b)),
    ast.In: _contains,
    ast.NotIn: lambda a, b: negated(_contains(a, b)),
}


def compare(names: Sequence[str], left: Any, following: Arm, *others: Arm) -> Any:
    """A chain of comparisons, which are named as in `ast`."""
    holds = _COMPARISONS[getattr(ast, names[0])](left, right := following())
    return both(holds, partial(compare, names[1:], right, *others)) if others else holds


def choose(
    holds: Any,
    if_true: Arm,
    if_false: Arm,
    variables: Mapping[str, Variable] | None = None,
    exits: Exits = Exits(),  # noqa: B008
    refuse: Callable[[BaseException], Exception] = _refuse,
) -> Any:
    """Run one arm, and return its result. The arms may assign `variables`."""
    if not isinstance(holds := truth(holds), Tensor):
        return if_true() if holds else if_false()
    try:
        finish = _BranchRecorder(holds, variables or {}, exits).record(if_true, if_false)
    except (attempts.Abandon, Exception) as failure:
        # State that starts as None soon has one form on both paths, so few traces are needed.
        is_settling = type(failure) is _StateMismatch and current_builder().depth == 0  # type: ignore[union-attr]
        if (known := foreseen(holds, from_arguments=is_settling)) is None:
            if attempts.innermost():
                raise
            raise refuse(failure) from None
        finish = if_true if known else if_false
    return finish()


class _StateMismatch(Mismatch):
    """An attribute, a global or an item is None on one path only."""


class _Path(NamedTuple):
    attempt: Attempt
    result: Any
    error: Exception | None


class _BranchRecorder:
    def __init__(self, holds: Tensor, variables: Mapping[str, Variable], exits: Exits) -> None:
        builder = current_builder()
        assert builder
        self._builder: Builder = builder
        self._pred, self._variables, self._exits = place_in(builder, holds).read(), variables, exits

    def record(self, if_true: Arm, if_false: Arm) -> Arm:
        """Append the node, and return what is left to do."""
        first = self._follow(if_true)
        if first.error:
            self._append([first, self._follow(nothing)], [])
            return if_false
        paths = [first, self._follow(if_false)]
        slots = {key: slot for path in paths for key, (slot, _) in path.attempt.before.items()}
        ends = [self._values(path, slots) for path in paths]
        joiner = Joiner(self._builder, lambda x: any(path.attempt.owns(x) for path in paths))
        names = ["the result", *(slot.name for slot in slots.values())]
        joined = []
        for slot, name, *given in zip([None, *slots.values()], names, *ends, strict=True):
            try:
                joined.append(joiner.join(name, given))
            except Mismatch as failure:
                if type(slot) is attempts.ItemSlot and any(each is None for each in given):
                    raise _StateMismatch(failure.reason) from None
                raise
        results = iter(self._append(paths, list(zip(joined, *ends, strict=True))))
        result, *values = (joins.rebuilt(each, results) for each in joined)
        for slot, value in zip(slots.values(), values, strict=True):
            if value is not UNBOUND or slot.name in self._variables:
                slot.set(value)
        return lambda: result

    def _follow(self, arm: Arm) -> _Path:
        attempt = Attempt(self._builder, self._variables.values())
        with attempt.running():
            try:
                return _Path(attempt, arm(), None)
            except Exception as error:
                if not raising.can_wait(error):
                    raise
                raising.raise_when_run(error)
                return _Path(attempt, IGNORED, error)

    def _values(self, path: _Path, slots: Mapping[Hashable, Slot]) -> list[Any]:
        """The arm's result, and what each slot holds at its end."""
        if path.error:
            return [IGNORED] * (1 + len(slots))
        values = {key: path.attempt.after.get(key, slot.get()) for key, slot in slots.items()}
        named = {name: values[variable.key] for name, variable in self._variables.items()}
        for name, variable in self._variables.items():
            if not self._exits.needs(name, named):
                values[variable.key] = IGNORED
        return [path.result, *values.values()]

    def _append(self, paths: Sequence[_Path], rows: list[tuple[Joined, ...]]) -> list[Tensor]:
        builder, arms = self._builder, []
        kinds: list[JoinedLeaf] = []
        for column, path in enumerate(paths, 1):
            region = path.attempt.region
            with path.attempt.recording():
                pairs = [pair for row in rows for pair in joins.leaves(row[0], row[column])]
                # A node needs an output, even if it is only there for a check.
                region.results = [leaf.value(region, given) for leaf, given in pairs] or [TRUE]
                memories = [aliases.memory_of(region, given) for _, given in pairs]
                borrows = any(aliases.outside(region, memory) for memory in memories)
                region.finish()
            if builder.can_peek(self._pred):
                is_worse = borrows or not all(map(_is_exact, pairs))
            else:
                varies = builder.depends_on(self._pred) is Dependence.VARYING
                is_worse = varies and (borrows or not all(map(_keeps_its_type, pairs)))
            if is_worse:
                raise Mismatch("its arms differ")
            arms.append((region, memories))
            kinds = [leaf for leaf, _ in pairs]
        regions = {"if_true": arms[0][0], "if_false": arms[1][0]}
        outputs = append_with_regions(
            builder, COND, regions, [], leading=[self._pred], repeats=False
        )
        results = [leaf.tensor(builder, value) for leaf, value in zip(kinds, outputs, strict=False)]
        aliases.link_results(results, arms)
        return results


def _is_exact(pair: tuple[JoinedLeaf, Any]) -> bool:
    """Whether joining keeps a value's form, dtype and shape. Python may need a plain number."""
    leaf, given = pair
    return given is IGNORED or (
        isinstance(given, Tensor | np.ndarray | np.generic)
        and (form_of(given), given.dtype) == (leaf.form, leaf.dtype)
        and same_shape(given.shape, leaf.shape)
    )


def _keeps_its_type(pair: tuple[JoinedLeaf, Any]) -> bool:
    leaf, given = pair
    return _is_exact(pair) or (
        leaf.form == PYTHON_NUMBER and dt.DEFAULTS.get(type(given)) is leaf.dtype
    )
