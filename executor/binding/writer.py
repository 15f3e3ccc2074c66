"""`Writer`: emits commands and allocates memory, for every kind of step."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Dim, Shape, Size, bounds, never_negative
from minigraph.executor.binding import python_calls
from minigraph.executor.commands.memory import ALIGNMENT, Arena, MemRef, Scope, Slot, aligned
from minigraph.executor.commands.tree import Command, If, Overwrite, PythonCall, Reserve, Time
from minigraph.executor.loops.guesses import Guesses
from minigraph.executor.loops.tiling import within

# The least work that is worth one more thread. In a loop the helpers are awake, so less will do.
NANOSECONDS_PER_THREAD = 12_000
_NANOSECONDS_PER_THREAD_IN_LOOPS = 4_000
# BLAS keeps its threads spinning after a call, so a helper of ours has to wait for a core.
_NANOSECONDS_PER_THREAD_BESIDE_BLAS = 300_000


class Writer:
    def __init__(self, exact: Mapping[Hashable, int], guess: Guesses, threads: int) -> None:
        """`exact` has the value of each symbol that the program is specialised on."""
        self._exact, self.guess, self.thread_limit = exact, guess, threads
        self.arena = Arena()
        self.scope = Scope(self.arena)
        self.commands: list[Command] = []
        self.repeated = False  # what is being bound lies inside a loop of the user's
        self.beside_blas = False  # and that loop calls BLAS or LAPACK
        self.allocated: list[Dim] = []  # the bytes of each value that has taken new memory
        self.replaced: set[Slot] = set()  # the slots that a whole array has been moved into
        self._constants: dict[Value, MemRef] = {}
        self._sized: dict[str, Dim] = {}

    def sized(self, value: Any) -> Any:
        """A size, shape or attribute, with the exact symbols filled in."""
        if not self._exact:
            return value
        if type(value) is tuple:
            return tuple(map(self.sized, value))
        if not isinstance(value, Size):
            return with_sizes(value, self._exact)
        if value.key not in self._sized:  # a model's layers ask for the same sizes over and over
            self._sized[value.key] = with_sizes(value, self._exact)
        return self._sized[value.key]

    def emit(self, command: Command) -> None:
        self.commands.append(command)

    @contextmanager
    def collecting(self, commands: list[Command] | None = None) -> Iterator[list[Command]]:
        around, self.commands = self.commands, [] if commands is None else commands
        yield self.commands
        self.commands = around

    @contextmanager
    def unless_empty(self, sizes: Sequence[Dim]) -> Iterator[list[Command]]:
        """The commands run only if no size is 0. Those put in the list given run otherwise."""
        if all(self.guess.least(size) > 0 for size in sizes):
            yield []
            return
        otherwise: list[Command] = []
        with self.collecting() as then:
            yield otherwise
        least: Dim = 1
        for size in sizes:
            least = within(0, size, least)
        self.when(least - 1, then, otherwise)

    def when(self, margin: Dim, then: list[Command], otherwise: list[Command]) -> None:
        """One list of commands or the other, by whether `margin` is not negative."""
        if never_negative(margin):
            self.commands += then
        elif bounds(margin)[1] < 0:
            self.commands += otherwise
        else:
            self.emit(If(margin, then, otherwise))

    def memref(self, value: Value) -> MemRef:
        if (array := value.constant) is None:
            return self.scope.memrefs[value]
        if value not in self._constants:
            memref = MemRef(Slot(None, given=array), 0, array.shape, array.strides, array.dtype)
            self._constants[value] = memref._replace(is_writable=False)
        return self._constants[value]

    def allocate(
        self,
        shape: Shape,
        dtype: DType,
        order: Sequence[int] | None = None,
        *,
        is_result: bool = False,
        movable: bool = False,
    ) -> MemRef:
        """New memory, which goes back to the arena with `release`, or with the values put in it."""
        size = MemRef.dense(Slot(None), shape, dtype).nbytes
        slot = self.arena.take(size, is_exact=is_result, may_be_on_stack=not (is_result or movable))
        self.scope.adopt(slot)
        self.allocated.append(size)
        memref = MemRef.dense(slot, shape, dtype, order)
        if not slot.on_stack:
            grow = partial(python_calls.grow, self.scope.node, dtype, self.repeated)
            self.emit(Reserve(memref, PythonCall(grow, shape, (), [memref])))
        return memref

    def release(self, *memrefs: MemRef) -> None:
        for memref in memrefs:
            self.scope.release(memref.slot)

    def scratch(self, threads: Dim, own_bytes: Dim) -> MemRef:
        """A row of memory for each thread, with a cache line between one and the next."""
        shape = threads, aligned(own_bytes) + ALIGNMENT
        return self.allocate(shape, dt.named("uint8"), movable=True)

    def will_write(self, part: MemRef) -> None:
        if part.slot.given is not None:
            self.emit(Overwrite(part))

    def threads_for(self, count: Dim, nanoseconds_each: float) -> Dim:
        least = _NANOSECONDS_PER_THREAD_IN_LOOPS if self.repeated else NANOSECONDS_PER_THREAD
        least = _NANOSECONDS_PER_THREAD_BESIDE_BLAS if self.beside_blas else least
        per_thread = max(1, int(least / max(nanoseconds_each, 1e-3)))
        return within(1, count // per_thread, self.thread_limit)

    def time(self, count: Dim, each: Time) -> Time:
        return Time(self.guess(count) * each.usual, bounds(count)[1] * each.worst)
