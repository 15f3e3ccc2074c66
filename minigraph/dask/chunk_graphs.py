"""The graphs that tasks run: a task group on one chunk, and the merging of partial results.

The size of a chunk is a symbol, so chunks of all sizes share one graph and its kernels.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.base.mode import in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Dim, Shape, Size, symbol
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.graph.splits import Chunk
from minigraph.core.tensors.dispatch import as_tensors, call_rule
from minigraph.core.tensors.tensor import Tensor, traced
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell
from minigraph.dask.task_groups import GroupedNode, Piece, TaskGroup
from minigraph.ops.casts import astype


def is_embedded(value: Value) -> bool:
    """A scalar constant stays in the graph, so that the compiler can specialise on it."""
    return value.constant is not None and not value.shape


class _Recorder:
    def __init__(self, builder: Builder, group: TaskGroup) -> None:
        self.builder, self.group = builder, group
        self.sizes = {label: self._size(f"chunk{label}") for label in group.grid}
        self.found = {name: self._size(f"found{i}") for i, name in enumerate(group.symbols())}
        self.starts = {label: self.input(f"start{label}", (), dt.int64) for label in group.grid}
        self.values: dict[Piece, Value] = {}
        for i, piece in enumerate(group.inputs()):
            value = piece.value
            shape = self.shape(piece)
            given = value if is_embedded(value) else self.input(f"operand{i}", shape, value.dtype)
            self.values[piece] = given

    def input(self, name: str, shape: Shape, dtype: dt.DType) -> Value:
        return self.builder.add_input(name, spec_of(shape, dtype))

    def _size(self, name: str) -> Size:
        """Bind a size by an empty input, since it may be in no operand's shape."""
        self.input(name, (symbol(name), 0), dt.bool_)
        return symbol(name)

    def shape(self, piece: Piece) -> Shape:
        sizes = zip(piece.labels, with_sizes(piece.value.shape, self.found), strict=True)
        return tuple(size if label is None else self.sizes[label] for label, size in sizes)

    def add(self, member: GroupedNode, carry: Sequence[Value] = ()) -> list[Value]:
        node, layout, cut = member
        operands = [self.values[piece] for piece in member.operands]
        if layout.split.chunk and cut and not layout.is_plain:
            rule = partial(layout.split.chunk, self._chunk(member))
            results = call_rule(self.builder, rule, [*operands, *carry]) or []
        else:
            attrs = {name: with_sizes(value, self.found) for name, value in node.attrs.items()}
            if cut and "shape" in attrs:  # which in a built-in op is always that of the result
                attrs["shape"] = self.shape(member.results[0])
            results = list(self.builder.emit(node.op, operands, attrs, node.location))
        for i, piece in enumerate(() if node.binds else member.results):
            problem = "a chunk has size {} where {} was expected"
            results[i] = self.builder.with_shape(results[i], self.shape(piece), problem, ShapeError)
        self.values.update(zip(member.results, results, strict=False))
        return results

    def _chunk(self, member: GroupedNode) -> Chunk:
        split, node = member.layout.split, member.node
        starts: dict[int, Any] = {}
        sizes: dict[int, Dim] = {}
        labelled = zip((*split.operands, split.result), (*node.inputs, *node.outputs), strict=True)
        for labels, value in labelled:
            for label, size in zip(labels, with_sizes(value.shape, self.found), strict=False):
                if label in member.labels:
                    start = self.starts[member.labels[label]]
                    starts[label] = traced(Cell(self.builder, start))
                    sizes[label] = self.sizes[member.labels[label]]
                elif label is not None:
                    starts[label], sizes[label] = 0, size
        return Chunk(starts, sizes)


def _add_outputs(builder: Builder, results: Sequence[Value]) -> None:
    for i, value in enumerate(results):
        builder.add_output(f"result{i}", value)


def chunk_graph(group: TaskGroup, carry: Spec | None = None) -> Builder:
    """Its inputs are: the chunk's sizes, the sizes found from data, its starts, its operands."""
    with Builder().recording() as builder:
        recorder, root = _Recorder(builder, group), group.root
        for member in reversed(group.members[1:]):
            with in_mode(location=member.node.location):
                recorder.add(member)
        with in_mode(location=root.node.location):
            given = [recorder.input("carry", carry.shape, carry.dtype)] if carry else []
            results = recorder.add(root, given)
        if not (root.layout.merged or root.layout.carries):
            results = [recorder.values[piece] for piece in group.stored]
        _add_outputs(builder, results)
    return builder


def merge_graph(group: TaskGroup, partials: Sequence[Spec], *, last: bool) -> Builder:
    """From stacks of partial results to one of each or, if `last`, to the result."""
    node, split = group.root.node, group.root.layout.split
    merge = split.merge
    assert merge
    with Builder().recording() as builder, in_mode(location=node.location):
        shape = ("parts", *(f"size{axis}" for axis in range(partials[0].ndim)))
        stacks = [
            builder.add_input(f"parts{i}", Spec(shape, p.dtype)) for i, p in enumerate(partials)
        ]

        def merged(*parts: Tensor) -> Any:
            results = as_tensors(merge(*parts))
            if not last:
                return results
            [result] = [split.finish(*results)] if split.finish else results
            return astype(result, node.outputs[0].dtype, copy=False)

        _add_outputs(builder, call_rule(builder, merged, stacks) or [])
    return builder
