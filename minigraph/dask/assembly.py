"""Turning each task group into a layer of Dask tasks."""

import itertools
import math
import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import tokenize

from minigraph.core.base.mode import quietly
from minigraph.core.graph.arrays import is_lazy
from minigraph.core.graph.ir import Block, Value, unpinned
from minigraph.core.graph.spec import Spec
from minigraph.dask.chunk_graphs import chunk_graph, is_embedded, merge_graph
from minigraph.dask.chunking import Chunking, Cuts, chunk_bytes, whole
from minigraph.dask.task_groups import Piece, TaskGroup, binders_of, task_groups_of
from minigraph.dask.tasks import ChunkFunction, after, run_chunk, run_merge, size_along

_MOST_MERGED = 16  # partial results in one task

ChunkIndex = Mapping[int, int]  # which chunk, for each label of a grid
Key = tuple[Any, ...]


def assemble(block: Block, given: Sequence[Any], backend: str) -> list[Any]:
    """The outputs as Dask arrays, from a Dask or NumPy array for each input.

    Each waits for the nodes that run only for the errors that they may raise.
    """
    needed = {node.outputs[0] for node in unpinned(block).nodes}
    checked = [n.outputs[0] for n in block.nodes if n.pinned and n.outputs[0] not in needed]
    arrays = _arrays(block._replace(outputs=(*block.outputs, *checked)), given, backend)
    if not checked:
        return arrays
    passed = da.stack([x.any() for x in arrays[len(block.outputs) :]]).any()
    results = arrays[: len(block.outputs)]
    return [da.map_blocks(after, x, passed, dtype=x.dtype, meta=x._meta) for x in results]


def _arrays(block: Block, given: Sequence[Any], backend: str) -> list[Any]:
    arrays = dict(zip(block.inputs, given, strict=True))
    chunking = Chunking(block.nodes, arrays)
    store = _Store(block, chunking, {value: x for value, x in arrays.items() if is_lazy(x)})
    for group in task_groups_of(block, chunking):
        node, layout, _ = group.root
        if layout.moves:
            assert layout.split.move
            known = [(value, chunking.data(value)) for value in node.inputs]
            operands = [store.get(value) if x is None else x.copy() for value, x in known]
            store.arrays[node.outputs[0]] = layout.split.move(*operands)
        else:
            store.arrays.update(_Layer(group, store, backend).arrays())
    return [store.get(value).copy() for value in block.outputs]


class _Store:
    """The Dask array of each value that tasks read."""

    def __init__(self, block: Block, chunking: Chunking, arrays: dict[Value, Any]) -> None:
        self.arrays, self.binders, self._chunking = arrays, binders_of(block), chunking
        self._cut: dict[Hashable, Any] = {}

    def get(self, value: Value, chunks: tuple[Cuts, ...] | None = None) -> Any:
        chunks = self._chunking.stored_chunks(value) if chunks is None else chunks
        if (value, chunks) not in self._cut:
            if (array := self.arrays.get(value)) is None:
                # This copies, so that the result is of the data as it is now.
                array = da.from_array(self._chunking.data(value), chunks)
            else:
                pairs = enumerate(zip(chunks, array.chunks, strict=True))
                changed = {
                    a: new for a, (new, old) in pairs if new != old and not math.isnan(new[0])
                }
                array = _rechunked(array, changed) if changed else array
            self._cut[value, chunks] = array
        return self._cut[value, chunks]


def _rechunked(array: Any, changed: dict[int, Cuts]) -> Any:
    if array.size == 0:  # Dask leaves some empty arrays as they are
        chunks = tuple(changed.get(axis, cuts) for axis, cuts in enumerate(array.chunks))
        return da.empty(array.shape, chunks=chunks, dtype=array.dtype)
    return array.rechunk(changed)


class _Layer:
    def __init__(self, group: TaskGroup, store: _Store, backend: str) -> None:
        self._group, self._backend = group, backend
        self._tasks: dict[Any, Any] = {}
        self._starts = {n: [0, *itertools.accumulate(cuts)] for n, cuts in group.grid.items()}
        pieces = [piece for piece in group.inputs() if not is_embedded(piece.value)]
        self._operands = [(piece, store.get(piece.value, self._chunks(piece))) for piece in pieces]
        binders = [store.binders[name] for name in group.symbols()]
        self._binders = [(store.get(value), axis) for value, axis in binders]
        self._graph = quietly(chunk_graph, group)
        self._runner = ChunkFunction(self._graph, backend)
        read = [(piece.labels, array.name) for piece, array in self._operands]
        sized = [(array.name, axis) for array, axis in self._binders]
        # The chunks may give the same for two nodes that go on to merge it differently.
        node = group.root.node
        merging = node.op.name, str(node.outputs[0].spec), chunk_bytes()
        self._token = tokenize(self._runner, group.grid, read, sized, merging)

    def arrays(self) -> Iterator[tuple[Value, Any]]:
        group, (node, layout, _) = self._group, self._group.root
        names = [self._name(node.op.name)]
        if layout.merged:
            self._add_merge_trees(names[0])
        elif layout.carries:
            self._add_carry_chains(names[0])
        elif len(group.stored) > 1:
            names = [self._name(f"{node.op.name}{i}") for i in range(len(group.stored))]
            self._add_shared(names)
        else:
            for place in self._places(list(group.grid)):
                self._add_chunk(_key(names[0], group.stored[0], place), place)
        yield from self._collections(names)

    def _collections(self, names: list[str]) -> Iterator[tuple[Value, Any]]:
        sources = [*(x for _, x in self._operands), *(x for x, _ in self._binders)]
        for name, piece in zip(names, self._group.stored, strict=True):
            # Dask wants a layer that has the array's name. Those of one group share their tasks.
            own = {k: task for k, task in self._tasks.items() if k[0] == name or k[0] not in names}
            graph = HighLevelGraph.from_collections(name, own, sources)
            meta = np.empty((0,) * len(piece.labels), piece.value.dtype)
            yield piece.value, da.Array(graph, name, self._chunks(piece), meta=meta)

    def _name(self, role: str) -> str:
        return f"minigraph_{role}-{self._token}"

    def _chunks(self, piece: Piece) -> tuple[Cuts, ...]:
        sizes = zip(piece.labels, piece.value.shape, strict=True)
        return tuple(whole(size) if n is None else self._group.grid[n] for n, size in sizes)

    def _places(self, labels: Sequence[int]) -> Iterator[dict[int, int]]:
        for index in itertools.product(*(range(len(self._group.grid[n])) for n in labels)):
            yield dict(zip(labels, index, strict=True))

    def _add(self, key: Key, function: Any, *args: Any) -> TaskRef:
        self._tasks[key] = Task(key, function, *args)
        return TaskRef(key)

    def _add_chunk(
        self, key: Key, place: ChunkIndex, runner: ChunkFunction | None = None, *carry: TaskRef
    ) -> TaskRef:
        grid = self._group.grid
        sizes: list[Any] = [cuts[place[label]] for label, cuts in grid.items()]
        for i, (array, axis) in enumerate(self._binders):
            chunk = TaskRef((array.name, *[0] * array.ndim))
            sizes.append(self._add((self._name("size"), i), size_along, chunk, axis))
        starts = DataNode(None, [self._starts[label][place[label]] for label in grid])
        chunks = [TaskRef(_key(array.name, piece, place)) for piece, array in self._operands]
        runner = runner or self._runner
        return self._add(key, run_chunk, runner, List(*sizes), starts, *chunks, *carry)

    def _add_shared(self, names: list[str]) -> None:
        for place in self._places(list(self._group.grid)):
            results = self._add_chunk((self._name("results"), 0, *place.values()), place)
            for i, (name, piece) in enumerate(zip(names, self._group.stored, strict=True)):
                self._add(_key(name, piece, place), operator.getitem, results, i)

    def _output_specs(self) -> list[Spec]:
        return [value.spec for value in self._graph.outputs.values()]

    def _add_merge_trees(self, name: str) -> None:
        """Each task merges only a few partial results, so that memory stays bounded."""
        group, partials = self._group, self._output_specs()
        [result], merged = group.stored, group.root.layout.merged
        inner, last = (
            ChunkFunction(quietly(merge_graph, group, partials, last=flag), "numpy")
            for flag in (False, True)
        )
        size = math.prod(map(max, self._chunks(result))) * sum(p.dtype.itemsize for p in partials)
        width = max(2, min(_MOST_MERGED, int(chunk_bytes() // size))) if size > 0 else 2
        numbers = itertools.count()
        for place in self._places([label for label in group.grid if label not in merged]):
            level = [
                self._add_chunk((self._name("partial"), next(numbers)), place | each)
                for each in self._places(merged)
            ]
            while len(level) > width:
                batches = [level[i : i + width] for i in range(0, len(level), width)]
                level = [
                    self._add((self._name("merge"), next(numbers)), run_merge, inner, *batch)
                    for batch in batches
                ]
            self._add(_key(name, result, place), run_merge, last, *level)

    def _add_carry_chains(self, name: str) -> None:
        """Each chunk starts from the carry of the one before, so it rounds as a whole array."""
        group = self._group
        [result], along = group.stored, group.root.layout.split.carried
        assert along is not None
        later = ChunkFunction(quietly(chunk_graph, group, self._output_specs()[1]), self._backend)
        numbers = itertools.count()
        for line in self._places([label for label in group.grid if label != along]):
            carry: list[TaskRef] = []
            for step in self._places([along]):
                number, place = next(numbers), line | step
                runner = later if carry else None
                both = self._add_chunk((self._name("running"), number), place, runner, *carry)
                self._add(_key(name, result, place), operator.getitem, both, 0)
                carry = [self._add((self._name("carry"), number), operator.getitem, both, 1)]


def _key(name: str, piece: Piece, place: ChunkIndex) -> Key:
    return (name, *(0 if label is None else place[label] for label in piece.labels))
