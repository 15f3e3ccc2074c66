"""Live state: eager tensors that a graph captures by reference, and may write to.

To a block, a state is one more input, and one more output if it was written. So the graph itself
still holds no mutation: whoever runs the block feeds the present data and stores the new.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from numpy.lib.stride_tricks import as_strided

from minigraph.core.base.errors import WriteError
from minigraph.core.base.locks import all_of, fork_safe_lock, reentrant_lock
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Value
from minigraph.core.tensors import tape
from minigraph.core.tensors.tensor import ARRAY, Tensor
from minigraph.core.tracing.builder import Builder

_SMALLEST_SWAPPED = 1 << 17  # bytes
_storing = fork_safe_lock()


class State(Tensor):
    """A tensor whose present data each run of a graph reads. It takes over `array`."""

    __slots__ = ()
    _array: Array

    def __init__(self, array: Array) -> None:
        self._array, self._place, self._form = array, None, ARRAY
        self._alias, self._leaf, self._lock = None, None, reentrant_lock()
        tape.alias_of(self).memory.is_state = True


def _references(state: State) -> int:
    return sys.getrefcount(state._array)


_UNSHARED = _references(State(np.empty(0)))


def is_unshared(state: State) -> bool:
    """Whether no other array shares its memory. If it has a base, views of it are not counted."""
    return _references(state) == _UNSHARED and not isinstance(state._array.base, np.ndarray)


def _replacement(state: State, new: Array) -> Array | None:
    """`new` itself, if the state can take it over instead of copying it, unobservably."""
    worthwhile = new.base is None or new.nbytes >= _SMALLEST_SWAPPED
    if worthwhile and new.strides == state._array.strides and is_unshared(state):
        return new if new.base is None else as_strided(new)  # whose base is no array
    tape.before_write(state)
    return None


def _store(states: Sequence[State], arrays: Sequence[Array]) -> None:
    """All or none: what can fail comes first, and the rest is finished even after Ctrl-C."""
    with _storing:
        writes = [(s, new, _replacement(s, new)) for s, new in zip(states, arrays, strict=True)]
        try:
            _write(writes)
        except BaseException:
            _write(writes)
            raise


def _write(writes: Sequence[tuple[State, Array, Array | None]]) -> None:
    # Swaps first: a copy lets other threads run, and one might take a view of the old memory.
    for state, _, replacement in writes:
        if replacement is not None:
            state._array = replacement
    for state, new, replacement in writes:
        if replacement is None:
            np.copyto(state._array, new)


class _Running(threading.local):
    written: Sequence[State] = ()  # by the runs that this thread is in


_running = _Running()


def is_writing() -> bool:
    """Whether this thread is in a run that holds states."""
    return bool(_running.written)


def holding(states: Sequence[State]) -> AbstractContextManager[None]:
    """Keep other threads' runs from writing to `states`."""
    if _running.written and not set(map(id, _running.written)).isdisjoint(map(id, states)):
        raise WriteError(
            "a kernel or callback cannot draw from mg.random, or update a Parameter, while the "
            "graph that runs it does so too. Do that in the graph, and pass the result in"
        )
    return all_of([state._lock for state in states])


class LiveState:
    """The states of a graph, without a hold on the graph itself."""

    def __init__(self, builder: Builder | None = None) -> None:
        uses = builder.states.values() if builder else ()
        self.read = {use.initial: use.state for use in uses}
        self.written = [use.state for use in uses if use.written]
        self.labels = [f"{use.initial.name} (written)" for use in uses if use.written]

    def around(
        self, run: Callable[[dict[Value, Array]], list[Array]], stores: bool = True
    ) -> list[Array]:
        """Call `run` on the present data, and store its last results, which are the new data."""
        outer = _running.written
        with holding(self.written):
            try:
                _running.written = [*outer, *self.written]
                results = run({value: state._array for value, state in self.read.items()})
            finally:
                _running.written = outer
            fetched = len(results) - len(self.written)
            if self.written and stores:
                _store(self.written, results[fetched:])
        return results[:fetched]

    def held(self) -> AbstractContextManager[None]:
        """Keep runs from changing any of the states, so that a copy of them is of one moment."""
        return holding([state for state in self.read.values() if state._lock is not None])

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Take back the writes that are made meanwhile."""
        with holding(self.written):
            saved = [state._array.copy() for state in self.written]
            try:
                yield
            finally:
                _store(self.written, saved)
