"""A group: the nodes that fusion has put in one kernel so far, and the index each is needed at."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.lowering import AsIndirectLoad, Index
from minigraph.core.graph.sizes import (
    Dim,
    Shape,
    bounds,
    never_negative,
    product,
    same,
    symbol,
    symbol_name,
    symbols_in,
)
from minigraph.core.graph.substitution import substitute
from minigraph.executor.loops.formulas import Formula, Reduction
from minigraph.executor.loops.nest import Compute, Constant, Load, Nest, Statement, Store

# LLVM's time grows faster than the code does, so a long chain becomes several kernels.
MOST_INSTRUCTIONS = 600
MOST_NODES = 256
MOST_STORES = 16
# Instructions that a kernel may spend, for each element, on computing a value more than once.
# Up to about this many cost less than storing the value and loading it again.
SPARE_INSTRUCTIONS = 8
_FEWEST_PAST_CACHE = 1 << 17  # elements
_MOST_IN_SMALL = 1 << 14  # elements, for which one more kernel costs more than repeated work

_variable = cache(symbol)


def _affine(start: Dim, steps: Mapping[int, Dim]) -> Dim:
    return sum((step * _variable(name) for name, step in steps.items()), start)


class Member(NamedTuple):
    node: Node
    formula: Formula | None  # a view has none, nor an indirect load
    operand_indices: Sequence[Index]


class Root(NamedTuple):
    """A node that takes an operand from its group's loops: to reduce, place or write it."""

    node: Node
    operand: Value
    at: Index
    reduction: Reduction | None = None


class Group:
    def __init__(self, shape: Shape, position: int, reason: str) -> None:
        self.shape, self.position, self.reason = shape, position, reason
        self.index: Index = tuple(0 if same(n, 1) else _variable(i) for i, n in enumerate(shape))
        self.extents: dict[int, Dim] = dict(enumerate(shape))
        # Variables that a reshape has split into finer ones.
        self.splits: dict[int, list[int]] = {}
        self.members: dict[tuple[Value, Index], Member] = {}
        self.stored: list[Value] = []
        self.root: Root | None = None
        self.instructions = 0
        self.spare: float = SPARE_INSTRUCTIONS

    def has_room(self, cost: int) -> bool:
        return self.instructions + cost <= MOST_INSTRUCTIONS and len(self.members) < MOST_NODES

    def unravel(self, flat: Dim, sizes: Shape) -> list[Dim] | None:
        """A position along each size, if those are affine in the loops, or can be made so."""
        return self._digits(flat, sizes) or self._split(flat, sizes)

    def _digits(self, flat: Dim, sizes: Shape) -> list[Dim] | None:
        """Sort the terms by size, where none carries: `6*i + j` is `i, j` if `j` stays below 6."""
        names = sorted(name for name in symbols_in([flat]) if isinstance(name, int))
        origin = dict.fromkeys(names, 0)
        start = substitute(flat, origin)
        steps = {name: substitute(flat, origin | {name: 1}) - start for name in names}
        digits: list[Dim] = []
        for size in sizes[:0:-1]:
            if same(size, 0):
                return None
            within = {name: step for name, step in steps.items() if not same(step % size, 0)}
            steps = {name: step // size for name, step in steps.items() if name not in within}
            if not isinstance(offset := start % size, int):
                return None
            highest = offset + sum(step * (self.extents[n] - 1) for n, step in within.items())
            if not all(map(never_negative, [*within.values(), size - 1 - highest])):
                return None
            digits.append(_affine(offset, within))
            start //= size
        return [_affine(start, steps), *reversed(digits)]

    def _split(self, flat: Dim, sizes: Shape) -> list[Dim] | None:
        """Split a whole loop into one loop for each size."""
        name = symbol_name(flat)
        if not isinstance(name, int) or not same(self.extents[name], product(sizes)):
            return None
        if name not in self.splits:
            self.splits[name] = list(range(len(self.extents), len(self.extents) + len(sizes)))
            self.extents.update(zip(self.splits[name], sizes, strict=True))
        parts = self.splits[name]
        fits = tuple(self.extents[p] for p in parts) == sizes
        return list(map(_variable, parts)) if fits else None

    def repeats(self, index: Index) -> bool:
        """Whether the loops would visit the same element of a value more than once."""
        if index == self.index:
            return False
        used = symbols_in(index) & self.extents.keys()

        def covered(name: int) -> bool:
            whole = name in used or same(self.extents[name], 1)
            return whole or (name in self.splits and all(map(covered, self.splits[name])))

        # A value that depends on no loop is computed once, ahead of them all.
        return bool(used) and not all(map(covered, range(len(self.shape))))

    @property
    def is_large(self) -> bool:
        return bounds(product(self.shape))[1] > _MOST_IN_SMALL

    @property
    def waits_on_memory(self) -> bool:
        return bounds(product(self.shape))[0] >= _FEWEST_PAST_CACHE

    def varies_along_rows(self, index: Index) -> bool:
        """Whether a value at this index cannot be computed ahead of the innermost loop."""
        return not symbols_in(index).isdisjoint(symbols_in(self.index[-1:]))

    def nodes(self) -> list[Node]:
        members = {id(m.node): m.node for m in reversed(self.members.values())}
        return [*members.values(), *([self.root.node] if self.root else [])]

    def nest(self) -> Nest:
        finest: dict[int, Dim] = {}
        for name in sorted(self.splits, reverse=True):
            flat: Dim = 0
            for part in self.splits[name]:
                flat = flat * self.extents[part] + finest.get(part, _variable(part))
            finest[name] = flat

        def refined(index: Index) -> Index:
            return tuple(substitute(i, finest) for i in index) if finest else index

        def leaves(name: int) -> list[int]:
            if name not in finest:
                return [name]
            return [leaf for part in self.splits[name] for leaf in leaves(part)]

        statements: list[Statement] = []
        made: dict[tuple[Value, Index], int] = {}

        def statement_for(value: Value, index: Index) -> int:
            if (value, index) not in made:
                made[value, index] = len(statements)
                if value.constant is not None and not value.shape:
                    statements.append(Constant(value.constant.flat[0]))
                else:
                    statements.append(Load(value, refined(index)))
            return made[value, index]

        for key, (node, formula, indices) in reversed(self.members.items()):
            if isinstance(node.op.lowering, AsIndirectLoad):
                at = indices[0]
                unknown = [axis for axis, position in enumerate(at) if position is None]
                indirect = zip(
                    unknown, map(statement_for, node.inputs[1:], indices[1:]), strict=True
                )
                at = refined(tuple(0 if position is None else position for position in at))
                statements.append(Load(node.inputs[0], at, tuple(indirect)))
                made[key] = len(statements) - 1
                continue
            operands = tuple(map(statement_for, node.inputs, indices))
            made[key] = len(statements) if formula else operands[0]
            if formula:
                statements.append(Compute(formula, operands))
        stores = [Store(v, refined(self.index), made[v, self.index]) for v in reversed(self.stored)]
        reduced: list[int] = []
        if root := self.root:
            statement = statement_for(root.operand, self.index)
            [result] = root.node.outputs
            into = root.node.inputs[0] if root.node.op.is_slice_store else None
            stores.append(Store(result, refined(root.at), statement, root.reduction, into))
            axes = root.node.attrs["axis"] if root.reduction else ()
            reduced = [leaf for axis in axes for leaf in leaves(axis)]
        order = [leaf for name in range(len(self.shape)) for leaf in leaves(name)]
        extents = {name: self.extents[name] for name in order}
        return Nest(extents, tuple(statements), tuple(stores), frozenset(reduced))
