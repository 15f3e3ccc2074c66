"""Live state: eager tensors that a graph captures by reference, and may write to.

To a block, a state is one more input, and one more output if it was written. So the graph itself
still holds no mutation: whoever runs the block feeds the present data and stores the new.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from minigraph.core import tape
from minigraph.core.cells import Cell
from minigraph.core.dtypes import Array
from minigraph.core.ir import Value
from minigraph.core.tensor import ARRAY, Tensor

_SMALLEST_SWAPPED = 1 << 17  # bytes


class State(Tensor):
    """A tensor whose present data each run of a graph reads. It takes over `array`."""

    __slots__ = ()
    _array: Array

    def __init__(self, array: Array) -> None:
        self._array, self._place, self._form = array, None, ARRAY
        self._alias, self._leaf, self._lock = None, None, threading.RLock()
        tape.alias_of(self).memory.is_state = True


def _references(state: State) -> int:
    return sys.getrefcount(state._array)


_UNSHARED = _references(State(np.empty(0)))


def is_unshared(state: State) -> bool:
    """Whether nothing else can see its memory. With an array as base, views would refer to that."""
    return _references(state) == _UNSHARED and not isinstance(state._array.base, np.ndarray)


def _store(state: State, new: Array) -> None:
    """Keep `new` itself, where that saves a copy and nobody can tell."""
    worthwhile = new.base is None or new.nbytes >= _SMALLEST_SWAPPED
    if worthwhile and new.strides == state._array.strides and is_unshared(state):
        state._array = new if new.base is None else as_strided(new)  # whose base is no array
    else:
        tape.before_write(state)
        np.copyto(state._array, new)


class StateUse(NamedTuple):
    """A state in one graph or region: its value on entry, and the cell that writes go to."""

    state: State
    initial: Value
    cell: Cell

    @property
    def written(self) -> bool:
        return self.cell.value is not self.initial


@contextmanager
def holding(states: Sequence[State]) -> Iterator[None]:
    """Keep other threads' runs from writing to `states`. The fixed order rules out a deadlock."""
    held = []
    try:
        for state in sorted(states, key=id):
            held.append(state._lock)
            state._lock.acquire()
        yield
    finally:
        for lock in held:
            try:  # noqa: SIM105
                lock.release()
            except RuntimeError:  # Ctrl-C came while it was waited for
                pass


class LiveState:
    """The states of a graph, without a hold on the graph itself."""

    def __init__(self, uses: Sequence[StateUse]) -> None:
        self.read = {use.initial: use.state for use in uses}
        self.written = [use.state for use in uses if use.written]
        self.labels = [f"{use.initial.name} (written)" for use in uses if use.written]

    def around(self, run: Callable[[dict[Value, Array]], list[Array]]) -> list[Array]:
        """Call `run` on the present data, and store its last results, which are the new data."""
        with holding(self.written):
            results = run({value: state._array for value, state in self.read.items()})
            fetched = len(results) - len(self.written)
            for state, array in zip(self.written, results[fetched:], strict=True):
                _store(state, array)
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
                for state, array in zip(self.written, saved, strict=True):
                    tape.before_write(state)
                    np.copyto(state._array, array)
