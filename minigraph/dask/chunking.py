"""A forward analysis that chooses the chunks of each value in a block."""

import itertools
import math
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.array.core import PerformanceWarning, normalize_chunks
from dask.utils import format_bytes, parse_bytes

from minigraph.core.base.locations import user_frame
from minigraph.core.graph import splits
from minigraph.core.graph.arrays import is_lazy
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.inference import checking
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.lowering import AsIndexMap
from minigraph.core.graph.sizes import Size, symbols_in
from minigraph.core.graph.splits import Counting, Labels, Split

Cuts: TypeAlias = tuple[Any, ...]  # the sizes of the chunks along one axis
# None is an axis that no Dask array constrains, such as `arange`'s. Its reader chooses the chunks.
Chunks: TypeAlias = tuple[Cuts | None, ...]

_WARNING_BYTES = 1 << 30


class ChunkLayout(NamedTuple):
    """How one node is chunked. Each axis has a label, as in einsum, or None if it stays whole."""

    split: Split
    operands: list[Labels]
    results: list[Labels]
    cuts: dict[int, Cuts | None]
    moves: bool = False  # Dask's own slicing and joining do it

    @property
    def merged(self) -> list[int]:
        """The labels along which partial results are merged."""
        return [n for n, cuts in self.cuts.items() if is_cut(cuts) and n not in self.results[0]]

    @property
    def carries(self) -> bool:
        return self.split.carried is not None and is_cut(self.cuts.get(self.split.carried))

    @property
    def is_plain(self) -> bool:
        """Whether the op could work across chunks, but here has no need to."""
        across = self.split.merge or self.split.carried is not None
        return bool(across) and not (self.merged or self.carries)


def is_cut(cuts: Cuts | None) -> bool:
    return cuts is not None and len(cuts) > 1


def whole(size: Any) -> Cuts:
    return (math.nan if isinstance(size, Size) else size,)


def refined(*several: Cuts) -> Cuts:
    """The common refinement: chunks with the boundaries of all of these, and none empty."""
    ends = sorted({0, *(end for cuts in several for end in itertools.accumulate(cuts))})
    return tuple(int(b - a) for a, b in itertools.pairwise(ends)) or (0,)


def chunk_bytes() -> int:
    return parse_bytes(dask.config.get("array.chunk-size"))


def split_of(node: Node, counting: Container[Value]) -> Split:
    op, specs = node.op, [node.outputs[0].spec]
    specs += [Counting(v.shape, v.dtype) if v in counting else v.spec for v in node.inputs]
    unsplit = Split([()] * len(node.inputs), ())
    if node.binds:
        return unsplit
    if op.split:
        with checking():
            split: Split = op.split(*specs, **node.attrs)
        # A chunk's graph has its own symbols, and the op's function for it would use these.
        return unsplit if split.chunk and node.sized_by else split
    if isinstance(op.lowering, AsIndexMap):
        return splits.of_view(op.lowering.source, *specs, **node.attrs)
    if op.kind == "elementwise":
        return splits.broadcasting(*specs)
    return unsplit


def _is_vector(value: Value) -> bool:
    return not symbols_in(value.shape) and value.spec.size == max(value.shape, default=0) > 1


def _is_arange(x: Array | None) -> bool:
    if x is None or x.dtype != np.int64 or x.size < 2 or x.flat[-1] != max(x.shape) - 1:
        return False
    return x.size == max(x.shape) and np.array_equal(x.reshape(-1), np.arange(x.size))


def _labels(given: Labels, value: Value) -> Labels:
    padded = zip(value.shape, itertools.chain(given, itertools.repeat(None)), strict=False)
    return tuple(label if isinstance(size, int) and size > 1 else None for size, label in padded)


def _bytes(value: Value, chunks: Iterable[Cuts]) -> float:
    """The size of the largest chunk. NaN if that depends on the data."""
    return math.prod(map(max, chunks)) * value.dtype.itemsize


def _nbytes(value: Value) -> float:
    return _bytes(value, map(whole, value.shape))


class Chunking:
    def __init__(self, nodes: Sequence[Node], arrays: Mapping[Value, Any]) -> None:
        self._known = {value: x for value, x in arrays.items() if not is_lazy(x)}
        self._chunks: dict[Value, Chunks] = {
            value: tuple(map(refined, x.chunks)) for value, x in arrays.items() if is_lazy(x)
        }
        self._fed: dict[Any, list[Any]] = {}
        for value, chunks in self._chunks.items():
            self._fed.setdefault(value.shape, []).append(chunks)
        fed_bytes = (_bytes(value, self.stored_chunks(value)) for value in self._chunks)
        self._usual_bytes = max([chunk_bytes(), *fed_bytes])
        read = {value for node in nodes for value in node.inputs}
        self._counting = {value for value in read if _is_arange(self.data(value))}
        self.layouts = [self._lay_out(node) for node in nodes]

    def data(self, value: Value) -> Any:
        """The NumPy array of a constant or of an input that is not lazy, or else None."""
        return self._known.get(value, value.constant)

    def _of(self, value: Value) -> Chunks:
        return self._chunks.get(value) or (None,) * len(value.shape)

    def stored_chunks(self, value: Value) -> tuple[Cuts, ...]:
        """The chunks of a value that is stored: by default, those of a fed array of its shape."""
        chunks = self._of(value)
        pairs = list(zip(chunks, value.shape, strict=True))
        if None not in chunks or not _nbytes(value) > 0:
            return tuple(cuts or whole(size) for cuts, size in pairs)
        for fed in self._fed.get(value.shape, ()):
            if all(cuts in (None, other) for cuts, other in zip(chunks, fed, strict=True)):
                return tuple(fed)
        asked = tuple(cuts or "auto" for cuts in chunks)
        return normalize_chunks(asked, value.shape, dtype=np.dtype(f"V{value.dtype.itemsize}"))

    def _lay_out(self, node: Node) -> ChunkLayout:
        split = split_of(node, self._counting)
        operands = list(map(_labels, split.operands, node.inputs))
        results = [_labels(split.result, value) for value in node.outputs]
        layout = ChunkLayout(split, operands, results, {})
        if node.op.is_index_map and node.inputs[0] in self._counting:
            keeps = {*operands[0]} - {None} == {*results[0]} - {None}
            split = split._replace(counts=keeps and _is_vector(node.outputs[0]))
        if split.counts:
            self._counting.add(node.outputs[0])
        if split.move and (chunks := self._moved(node, layout)):
            self._chunks[node.outputs[0]] = chunks
            return layout._replace(moves=True)
        self._cut(node, layout)
        self._limit_chunk_bytes(node, layout)
        for value, labels in zip(node.outputs, results, strict=True):
            self._chunks[value] = tuple(
                whole(size) if label is None else layout.cuts[label]
                for label, size in zip(labels, value.shape, strict=True)
            )
        return layout

    def _cut(self, node: Node, layout: ChunkLayout) -> None:
        found: dict[int, list[Cuts]] = {n: [] for n in layout.results[0] if n is not None}
        pairs = list(zip(node.inputs, layout.operands, strict=True))
        for value, labels in pairs:
            for label, cuts in zip(labels, self._of(value), strict=True):
                if label is not None:
                    found.setdefault(label, []).extend([cuts] if cuts else [])
        layout.cuts.update({n: refined(*set(each)) if each else None for n, each in found.items()})
        # A reader sees only the result, so it cannot choose for an operand that is larger.
        for value, labels in pairs:
            if _nbytes(value) > _nbytes(node.outputs[0]) or layout.split.carried is not None:
                for label, cuts in zip(labels, self.stored_chunks(value), strict=True):
                    if label is not None and layout.cuts[label] is None and is_cut(cuts):
                        layout.cuts[label] = cuts

    def _limit_chunk_bytes(self, node: Node, layout: ChunkLayout) -> None:
        """Where whole axes would make chunks too large, cut the other axes more finely."""
        values, labelled = (*node.inputs, *node.outputs), (*layout.operands, *layout.results)
        for value, labels in zip(values, labelled, strict=True):
            if None not in labels or not _nbytes(value) > self._usual_bytes:
                continue
            pairs = list(zip(labels, value.shape, strict=True))
            least = _bytes(value, [whole(size) for label, size in pairs if label is None])
            if least > max(_WARNING_BYTES, self._usual_bytes):
                warnings.warn(
                    f"{node.op.name} at {node.location} cannot be split further than into chunks "
                    f"of {format_bytes(int(least))}, each of which must fit in one worker's memory",
                    PerformanceWarning,
                    stacklevel=user_frame()[1],
                )
            for label, _ in pairs:
                chunks = [(n is not None and layout.cuts[n]) or whole(size) for n, size in pairs]
                excess = math.ceil(_bytes(value, chunks) / self._usual_bytes)
                if label is not None and excess > 1:
                    layout.cuts[label] = _divided(chunks[labels.index(label)], excess)

    def _moved(self, node: Node, layout: ChunkLayout) -> Chunks | None:
        """The chunks of the result, if moving the data is better than gathering whole axes."""
        assert layout.split.move
        [result] = node.outputs
        sizes = [size for value in (result, *node.inputs) for size in value.shape]
        if node.sized_by or symbols_in(sizes) or not result.spec.size:
            return None
        lazy = {v: self.stored_chunks(v) for v in node.inputs if self.data(v) is None}
        gathers = any(
            label is None and is_cut(cuts)
            for value, labels in zip(node.inputs, layout.operands, strict=True)
            for label, cuts in zip(labels, lazy.get(value, ()), strict=False)
        )
        joins = len(lazy) > 1 and _nbytes(result) > self._usual_bytes
        if not (gathers or joins):
            return None
        trial = {v: da.empty(v.shape, chunks=chunks, dtype=v.dtype) for v, chunks in lazy.items()}
        moved = layout.split.move(*(trial.get(value, self.data(value)) for value in node.inputs))
        if moved is NotImplemented:
            return None
        first = node.inputs[0]
        if first.shape == result.shape and any(map(is_cut, lazy.get(first, ()))):
            return lazy[first]  # or many writes would fragment its chunks
        return tuple(map(refined, moved.chunks))


def _divided(cuts: Cuts, parts: int) -> Cuts:
    most = max(max(cuts) // parts, 1)
    return tuple(min(most, size - start) for size in cuts for start in range(0, size, most))
