"""`Runner`: compiles bound commands, allocates their memory, and calls the machine code."""

import copy
import ctypes
import math
from collections.abc import Sequence
from itertools import islice, starmap
from typing import Any

import numpy as np

from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.sizes import Size
from minigraph.core.graph.substitution import evaluator
from minigraph.core.runtime import buffers
from minigraph.core.runtime.cpus import usable_cpus
from minigraph.executor.binding.program import Bound
from minigraph.executor.binding.python_calls import RunState
from minigraph.executor.commands.memory import ALIGNMENT, MemRef, Slot, aligned
from minigraph.executor.commands.tree import For, message_words, walk
from minigraph.executor.llvm.compiler import compiled_program, host
from minigraph.executor.llvm.frame import Module
from minigraph.executor.llvm.program import program_text
from minigraph.executor.llvm.thread_pool import POOL

# The entry is called with the interpreter lock, and lets go of it by itself. So it can leave an
# exception set, which ctypes then raises.
_ENTRY = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.py_object, ctypes.py_object)
_BYTE = np.dtype(np.uint8)
_LARGEST_IN_ARENA = buffers.SMALLEST_KEPT
_WORD = (1 << 63) - 1

allocate = buffers.allocate
_new_array: Any = np.ndarray


class Runner:
    """Several threads may call it at once. The entry gets the arguments, the results that are
    allocated ahead, large slots, the arena of small ones, a message, and a profile's counters."""

    def __init__(self, bound: Bound, threads: int) -> None:
        self._results, self._thread_limit = bound.results, threads
        ahead = [each for each in bound.results if isinstance(each, MemRef)]
        self._layouts: list[Any] = [(each.shape, each.dtype, each.strides) for each in ahead]
        places = {each.slot: (bound.arguments + i, -1) for i, each in enumerate(ahead)}
        self._place_slots(bound, places)
        self._all_ahead = len(ahead) == len(bound.results)

        loops = (each for each in walk(bound.commands) if isinstance(each, For))
        optimised = any(loop.is_users for loop in loops)
        module = Module(optimised=optimised, vector_bytes=host().vector_bytes)
        message = bound.arguments + len(self._layouts)
        text = program_text(module, bound.commands, places, message, message + 1)
        program = compiled_program(text, module.optimised)
        words = [
            word() if callable(word) else max(-_WORD - 1, min(word, _WORD)) for word in module.table
        ]
        self._table, self._entry = np.array(words, np.int64).tobytes(), _ENTRY(program.address)
        self._loaded = program, module.kernels, module.arrays
        # Native threads spin, so one without a CPU of its own would only take another's time.
        self._sites, self._threads = module.sites, min(module.threads, usable_cpus())
        self._words = max(map(message_words, self._sites), default=0)
        self._symbols = bound.symbols
        self._latest: tuple[Any, Any] = None, None
        if self._symbols:
            sizes = [size for shape, _, strides in self._layouts for size in (*shape, *strides)]
            self._evaluate = evaluator(sizes)
        else:
            self._settle(self._layouts)

    def _settle(self, layouts: list[Any]) -> None:
        sizes = (math.prod(shape) * dtype.itemsize for shape, dtype, _ in layouts)
        self._large = [i for i, size in enumerate(sizes) if size >= _LARGEST_IN_ARENA]
        self._constructions = [(shape, dtype, None, 0, steps) for shape, dtype, steps in layouts]
        self._layouts = layouts

    def for_sizes(self, arguments: Sequence[Array]) -> "Runner":
        """A copy for the sizes among these arguments. A check will refuse a negative one."""
        if not self._symbols:
            return self
        numbers = arguments[-1]
        if (key := numbers.tobytes()) == (latest := self._latest)[0]:
            return latest[1]
        sizes = iter(self._evaluate(dict(zip(self._symbols, numbers.tolist(), strict=True))))
        layouts = [
            (tuple([max(next(sizes), 0) for _ in shape]), dtype, tuple(islice(sizes, len(shape))))
            for shape, dtype, _ in self._layouts
        ]
        twin = copy.copy(self)
        twin._settle(layouts)
        twin._latest, self._latest = (None, None), (key, twin)
        return twin

    def _place_slots(self, bound: Bound, places: dict[Slot, tuple[int, int]]) -> None:
        shared = (each for each in walk(bound.commands) if isinstance(each, For) and each.scratch)
        elsewhere = {slot for loop in shared for slot in loop.private}.union(places)
        small: dict[Slot, int] = {}
        end: Any = 0
        for slot in (slot for slot in bound.slots if slot.is_movable and slot not in elsewhere):
            size: Any = slot.bytes_ahead
            if isinstance(size, Size) or (size is not None and size >= _LARGEST_IN_ARENA):
                # NumPy does not align a small array, and a symbolic size may turn out small.
                is_padded = isinstance(size, Size) and not any(x.is_exact for x in slot.peers)
                places[slot] = bound.arguments + len(self._layouts), 0 if is_padded else -1
                self._layouts.append(((size + ALIGNMENT * is_padded,), _BYTE, (1,)))
            elif size is not None:
                small[slot], end = end, end + aligned(size)
        if small:
            position = bound.arguments + len(self._layouts)
            places |= {slot: (position, at) for slot, at in small.items()}
            self._layouts.append(((end + ALIGNMENT,), _BYTE, (1,)))

    def __call__(self, arguments: Sequence[Any], counters: Array | None = None) -> list[Any]:
        """An output that is written into an argument is that argument."""
        if self._large:
            memory = [allocate(*layout) for layout in self._layouts]
        else:
            memory = [*starmap(_new_array, self._constructions)]
        if self._threads > POOL.size:
            POOL.grow(self._threads)
        delivered: Any = None
        if self._sites:
            delivered = self._with_python(arguments, memory, counters)
        else:
            self._entry(self._table, (*arguments, *memory, None, counters), None)
        if self._all_ahead:
            return memory[: len(self._results)]
        ahead = iter(memory)
        return [
            delivered[i]
            if each is None
            else arguments[each]
            if isinstance(each, int)
            else next(ahead)
            for i, each in enumerate(self._results)
        ]

    def _with_python(
        self, arguments: Sequence[Any], memory: list[Array], counters: Array | None
    ) -> dict[int, Array]:
        run = RunState(self._sites, self._words, arguments, self._thread_limit)
        run.kept, run.large = (arguments, memory, self._loaded), [memory[i] for i in self._large]
        try:
            self._entry(self._table, (*arguments, *memory, run.message, counters), run)
        except BaseException:
            run.undo()
            raise
        return run.delivered
