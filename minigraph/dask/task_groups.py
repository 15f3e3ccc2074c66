"""A backward pass that fuses nodes into task groups. A group runs as one task for each chunk."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from minigraph.core.graph.attrs import sizes_in
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.sizes import symbol_name, symbols_in
from minigraph.core.graph.splits import Labels
from minigraph.dask.chunking import Chunking, ChunkLayout, Cuts, is_cut, refined


class Piece(NamedTuple):
    """What a task sees of a value: for each axis, a label of the grid, or None for all of it."""

    value: Value
    labels: Labels


class GroupedNode(NamedTuple):
    node: Node
    layout: ChunkLayout
    labels: dict[int, int]  # the grid's label for each of the node's own that is cut

    def _pieces(self, values: tuple[Value, ...], labelled: list[Labels]) -> list[Piece]:
        return [
            Piece(value, tuple(None if n is None else self.labels.get(n) for n in labels))
            for value, labels in zip(values, labelled, strict=True)
        ]

    @property
    def operands(self) -> list[Piece]:
        return self._pieces(self.node.inputs, self.layout.operands)

    @property
    def results(self) -> list[Piece]:
        return self._pieces(self.node.outputs, self.layout.results)


class TaskGroup:
    """A root node, whose results become Dask arrays, and the producers that are fused into it."""

    def __init__(self, root: GroupedNode, grid: dict[int, Cuts], stored: list[Piece]) -> None:
        self.root, self.grid, self.stored = root, grid, stored
        self.members = [root]  # the last to run comes first

    def inputs(self) -> list[Piece]:
        made = {piece for member in self.members for piece in member.results}
        read = dict.fromkeys(piece for member in self.members for piece in member.operands)
        return [piece for piece in read if piece not in made]

    def symbols(self) -> list[Hashable]:
        """The sizes that depend on the data, and that other groups have found."""
        used = (size for member in self.members for size in _sizes_of(member.node))
        return sorted(symbols_in(used), key=str)


def _sizes_of(node: Node) -> Iterator[object]:
    yield from sizes_in(tuple(node.attrs.values()))
    yield from (size for value in node.inputs for size in value.shape)


def binders_of(block: Block) -> dict[Hashable, tuple[Value, int | None]]:
    """For each data-dependent size, the value that binds it, and the axis (None if it is 0-d)."""
    binders: dict[Hashable, tuple[Value, int | None]] = {}
    for value in (value for node in block.nodes if node.binds for value in node.outputs):
        for axis, size in enumerate(value.sizes):
            if (name := symbol_name(size)) is not None:
                binders.setdefault(name, (value, axis if value.shape else None))
    return binders


def task_groups_of(block: Block, chunking: Chunking) -> list[TaskGroup]:
    """The groups, in an order in which they can run."""
    stored = {*block.outputs, *(value for value, _ in binders_of(block).values())}
    readers: dict[Value, dict[tuple[TaskGroup, Labels], None]] = defaultdict(dict)
    groups = []
    for node, layout in zip(reversed(block.nodes), reversed(chunking.layouts), strict=True):
        first, free = node.outputs[0], _is_recomputed(node)
        joined = []
        if free or (len(readers[first]) == 1 and first not in stored):
            for group, labels in list(readers[first]):
                if _fits(node, layout, group, labels) and (free or {*labels} >= {*group.grid}):
                    pairs = zip(layout.results[0], labels, strict=True)
                    renamed = {own: n for own, n in pairs if own is not None and n is not None}
                    group.members.append(member := GroupedNode(node, layout, renamed))
                    joined.append((group, member))
                    del readers[first][group, labels]
        if wanted := [value for value in node.outputs if value in stored or readers[value]]:
            groups.append(group := _rooted_at(node, layout, wanted, chunking))
            joined.append((group, group.root))
        if layout.moves:
            stored.update(node.inputs)
            continue
        for group, member in joined:
            for value, labels in member.operands:
                readers[value][group, labels] = None
    return groups[::-1]


def _is_recomputed(node: Node) -> bool:
    """Whether each reader recomputes the node, as it only rearranges or broadcasts its operand."""
    if node.op.is_index_map or "shape" in node.attrs or (node.op.split and not node.inputs):
        sizes = [value.spec.size for value in (*node.inputs, node.outputs[0])]
        return node.op.built_in and not symbols_in(sizes) and sizes[-1] == max(sizes)
    return False


def _fits(node: Node, layout: ChunkLayout, group: TaskGroup, labels: Labels) -> bool:
    """Whether a node can give the piece that a group reads, from chunks no larger than its own."""
    if len(node.outputs) > 1 or node.binds or layout.moves or layout.merged or layout.carries:
        return False
    for own, label in zip(layout.results[0], labels, strict=True):
        cuts = None if own is None else layout.cuts[own]
        if label is None:
            if is_cut(cuts):
                return False
        elif own in (None, layout.split.carried) or (
            cuts and cuts != group.grid[label] != refined(cuts, group.grid[label])
        ):
            return False
    return True


def _rooted_at(
    node: Node, layout: ChunkLayout, wanted: list[Value], chunking: Chunking
) -> TaskGroup:
    chosen = dict(zip(layout.results[0], chunking.stored_chunks(node.outputs[0]), strict=True))
    cuts = {label: each or chosen.get(label, ()) for label, each in layout.cuts.items()}
    grid = {label: each for label, each in cuts.items() if is_cut(each)}
    root = GroupedNode(node, layout._replace(cuts=dict(cuts)), {label: label for label in grid})
    return TaskGroup(root, grid, [piece for piece in root.results if piece.value in wanted])
