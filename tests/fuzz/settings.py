"""What a program runs under: lowered thresholds, fenced buffers, other processors."""

import contextlib
import importlib
from unittest import mock

import numpy as np

from tests.executor.fences import fenced

# With these, a few thousand elements take the paths that are meant for millions.
_LOWERED = {
    "core.runtime.thread_pool.NANOSECONDS_PER_THREAD": 2000,
    "executor.binding.parallel_loops.TILE": 256,
    "executor.binding.parallel_loops.TINY": 64,
    "executor.binding.nests.LONGEST_ROW": 1024,
    "executor.binding.nests.TILE": 256,
    "executor.binding.nests._LONGEST_INLINE": 50,
    "executor.binding.nests._MOST_COMBINED_INLINE": 16,
    "executor.routines.cumulative.TILE": 64,
    "executor.routines.product._STREAMED_BYTES": 64,
    "executor.routines.product._FEWEST_COLUMNS_PACKED": 2,
    "executor.routines.product.LONGEST_STRETCH": 40,
    "executor.routines.sort._FEWEST_ELEMENTS": 16,
    "executor.routines.sort._PIECE": 256,
    "executor.binding.writer.NANOSECONDS_PER_THREAD": 10,
    "executor.binding.writer._NANOSECONDS_PER_THREAD_IN_LOOPS": 10,
    "executor.loops.tiling.TILE": 256,
    "executor.loops.stages.TINY": 64,
    "executor.loops.groups._FEWEST_PAST_CACHE": 512,
    "executor.runtime.runner.usable_cpus": lambda: 8,
    "executor.loops.short_rows.TILE": 64,
    "executor.binding.nests.ROWS_JOINED": 48,
    "executor.binding.nests.largest_kept_bytes": lambda: 256,
    "executor.binding.nests._SHORTEST_BYPASS": 16,
    "executor.binding.nests._FEWEST_FOR_FOUR_CHAINS": 512,
    "executor.binding.nests._SHORTEST_FOR_FOUR_CHAINS": 8,
    "executor.passes.batch_tiling._FEWEST_BYTES": 1,
    "executor.passes.batch_tiling._FEWEST_MATRICES": 2,
    "executor.passes.batch_tiling._SMALLEST_MATRIX": 1,
    "ops.indexing.indirect_loads._FEWEST_ELEMENTS": 2,
    "ops.linalg.matmul._FEWEST_STREAMED": 64,
}
_ALLOCATORS = ["executor.binding.python_calls.allocate", "executor.runtime.runner.allocate"]
_SSE4 = "64bit cmov cx8 cx16 fxsr mmx popcnt sahf sse sse2 sse3 sse4.1 sse4.2 ssse3 crc32"
# By LLVM's names, each with its features.
PROCESSORS = {
    "haswell": f"{_SSE4} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave".split(),
    "nehalem": _SSE4.split(),
}


@contextlib.contextmanager
def _replacing(values):
    with contextlib.ExitStack() as stack:
        for path, value in values.items():
            module, _, name = f"minigraph.{path}".rpartition(".")
            stack.enter_context(mock.patch.object(importlib.import_module(module), name, value))
        yield


def lowered_thresholds():
    return _replacing(_LOWERED)


def fenced_buffers(rng):
    """Whatever native code writes to, results and scratch, lies against an unreadable page."""

    def allocate(shape, dtype, strides=None):
        strides = np.empty(shape, dtype).strides if strides is None else strides
        return fenced(shape, dtype, strides, at_end=rng.random() < 0.7)

    no_arena = {"executor.runtime.runner._LARGEST_IN_ARENA": 0}
    return _replacing(dict.fromkeys(_ALLOCATORS, allocate) | no_arena)


def keep_more_kernels():
    """A long run meets most of its kernels again, and compiling them takes half of its time."""
    from minigraph.executor.llvm import disk_cache

    disk_cache.MOST_BYTES = 1 << 30


def with_a_huge_array(seeds):
    """The seeds. From the middle on, 3 GiB lie between the code linked so far and what follows."""
    yield from seeds[: len(seeds) // 2 + 1]
    _untouched = np.zeros(3 << 30, np.uint8)
    yield from seeds[len(seeds) // 2 + 1 :]


def can_imitate(processor):
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    return all(features.get(name) for name in PROCESSORS[processor])


def imitate(processor):
    """Compile for an older processor from now on. Nothing may have been compiled yet."""
    from llvmlite import binding

    from minigraph.executor.llvm.compiler import host

    features = binding.get_host_cpu_features()
    features.update({name: name in PROCESSORS[processor] for name in features})
    with mock.patch.multiple(
        binding, get_host_cpu_features=lambda: features, get_host_cpu_name=lambda: processor
    ):
        assert host().options["cpu"] == processor
