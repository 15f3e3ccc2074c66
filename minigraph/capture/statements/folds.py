"""Comprehensions, and the built-ins that go through one, as loops that carry a single value."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from minigraph.capture.statements.appending import appended
from minigraph.capture.statements.attempts import fresh
from minigraph.capture.statements.branches import negated, truth
from minigraph.capture.statements.lists import GrowingList, taking_list
from minigraph.capture.statements.loops import Site, for_statement
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.python_numbers.functions import extreme

# A comprehension, rewritten: (fold, the state before its items) -> the state after them.
Clauses = Callable[["Fold", Any], Any]


class Fold(NamedTuple):
    add: Callable[[Any, Any], Any]  # (state, item) -> state
    is_done: Callable[[Any], Any] | None = None

    def over(self, state: Any, source: Any, step: Callable[[Any, Any], Any], nests: bool) -> Any:
        """One `for` clause. `step(state, item)` is all that follows it."""
        done = False

        def one_round(item: Any) -> None:
            nonlocal state, done
            state = step(state, item)
            done = self.is_done(state) if self.is_done else False

        carried = ("state", "done") if self.is_done else ("state",)
        appends = () if nests else (("state", 1),)
        site = Site(carried, ("state",), carried, carried, "", "done", nests, appends, step)
        for_statement(source, one_round, site)
        return state


_LIST = Fold(appended)
_FOLDS: dict[int, tuple[Fold, Any]] = {
    id(sum): (Fold(lambda total, item: total + item), 0),
    id(any): (Fold(lambda _, item: truth(item), lambda found: found), False),
    id(all): (Fold(lambda _, item: truth(item), negated), True),
}


def listed(clauses: Clauses) -> Any:
    return clauses(_LIST, fresh([]))


def consumed(function: Any, call: Any, clauses: Clauses, generator: Callable[[], Any]) -> Any:
    """`function` of a generator expression. `call` does what `function` does anywhere else."""
    if id(function) in _FOLDS:
        return clauses(*_FOLDS[id(function)])
    if isinstance(function, partial) and function.func is extreme:
        return taking_list(function, call)(listed(clauses))
    return call(generator())


def _through_an_array(builtin: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs or len(args) != 1 or not isinstance(args[0], Tensor | GrowingList):
        return builtin(*args, **kwargs)
    fold, start = _FOLDS[id(builtin)]
    return fold.over(start, args[0], lambda state, item: fold.add(state, item), False)


ON_ARRAYS = {builtin: partial(_through_an_array, builtin) for builtin in (sum, any, all)}
