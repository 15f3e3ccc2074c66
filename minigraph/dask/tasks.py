"""What a worker runs. A graph is sent as its nodes, and compiled on the worker."""

import pickle
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cloudpickle
import numpy as np
from dask.tokenize import tokenize

from minigraph.core.base.locks import cached_property
from minigraph.core.graph.dtypes import Array
from minigraph.core.tracing.builder import Builder, Recorded
from minigraph.executor.executor import Executor
from minigraph.files.pickles import packed, unpacked

_MOST_GRAPHS = 256  # that a worker keeps ready to run


class ChunkFunction:
    """A graph as a function of chunks. All the tasks of a group share one."""

    def __init__(self, builder: Builder, backend: str) -> None:
        self._graph, self._backend = Recorded(builder), backend
        self.token: str = tokenize(packed(builder), backend)

    @cached_property
    def _graph(self) -> Recorded:
        """Unpickled on first use: the scheduler only passes it on."""
        return Recorded(unpacked(*pickle.loads(self._pickled)))

    @cached_property
    def _pickled(self) -> bytes:
        return cloudpickle.dumps(packed(self._graph._builder))

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self._pickled, self._backend, self.token)

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, *arrays: Any) -> Any:
        # Dask gives each of a worker's cores a task, so a task takes no more than one.
        executor = Executor(self._backend, threads=1)
        feed = dict(zip(self._graph._builder.inputs, arrays, strict=True))
        results = executor.run(self._graph, feed)
        return results[0] if len(results) == 1 else tuple(results)


@lru_cache(maxsize=_MOST_GRAPHS)
def _arrived(pickled: bytes, backend: str, token: str) -> ChunkFunction:
    runner = object.__new__(ChunkFunction)
    vars(runner).update(_pickled=pickled, _backend=backend, token=token)
    return runner


def run_chunk(
    runner: ChunkFunction, sizes: Sequence[int], starts: Sequence[int], *chunks: Any
) -> Any:
    return runner(*(np.empty((size, 0), bool) for size in sizes), *starts, *chunks)


def run_merge(runner: ChunkFunction, *partials: Array | tuple[Array, ...]) -> Any:
    alike = zip(*partials, strict=True) if isinstance(partials[0], tuple) else [partials]
    return runner(*map(np.stack, alike))


def size_along(chunk: Array, axis: int | None) -> int:
    return int(chunk) if axis is None else chunk.shape[axis]


def after(chunk: Array, _: Array) -> Array:
    return chunk
