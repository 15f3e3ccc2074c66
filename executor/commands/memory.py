"""Memory planning: slots, which values reuse in turn, and strided views of them."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from typing import Any, NamedTuple

from minigraph.core.graph import sizes
from minigraph.core.graph.dtypes import Array, DType
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import Dim, Shape, Size, bounds, product, same
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors.layouts import matching_runs
from minigraph.executor.loops.addresses import address_of, dense_strides

ALIGNMENT = 64
_LARGEST_ON_STACK = 128  # bytes; the optimiser keeps such a value in registers
_LARGEST_BOUNDED = 1 << 20  # a slot for a size that varies is made this large at most
_LARGEST_AHEAD = 1 << 30  # more is allocated only if the program gets as far as needing it


class Slot:
    """Memory that is on the stack, given to the program, or else the arena's or the heap's."""

    def __init__(
        self, size: Dim | None, *, on_stack: bool = False, given: Array | int | None = None
    ):
        # In bytes, if the slot is allocated before the program runs. None grows as needed.
        self.size, self.on_stack = size, on_stack
        self.given = given  # a constant, or the position of an argument
        self.is_exact = False  # it may become a result, which must keep nothing larger alive
        self.peers = [self]  # the slots whose memory it may come to hold

    @property
    def is_movable(self) -> bool:
        return not self.on_stack and self.given is None

    @property
    def bytes_ahead(self) -> Dim | None:
        """What is allocated for it ahead: enough for any slot that it may swap with."""
        wanted: list[Any] = [peer.size for peer in self.peers]
        return None if any(size is None for size in wanted) else sizes.maximum(*wanted, 0)

    def may_swap_with(self, other: Slot) -> None:
        if self.peers is not other.peers:
            self.peers += other.peers
            for peer in list(other.peers):
                peer.peers = self.peers


class MemRef(NamedTuple):
    """A strided view of a slot, like MLIR's memref. Offset and strides are in bytes."""

    slot: Slot
    offset: Dim
    shape: Shape
    strides: Shape
    dtype: DType
    is_whole: bool = False  # it is dense, and starts where its slot does
    is_writable: bool = True  # no two of its elements are the same memory

    @classmethod
    def dense(
        cls, slot: Slot, shape: Shape, dtype: DType, order: Sequence[int] | None = None
    ) -> MemRef:
        axes = range(len(shape)) if order is None else order
        return cls(slot, 0, shape, dense_strides(shape, axes, dtype.itemsize), dtype, True)

    @property
    def spec(self) -> Spec:
        return spec_of(self.shape, self.dtype)

    @property
    def nbytes(self) -> Dim:
        return product(self.shape) * self.dtype.itemsize

    @property
    def fills_slot(self) -> bool:
        return self.slot.size is None or same(self.slot.size, self.nbytes)

    def has_strides(self, strides: Shape) -> bool:
        triples = zip(self.shape, self.strides, strides, strict=True)
        return all(same(size, 1) or same(ours, theirs) for size, ours, theirs in triples)

    @property
    def is_in_c_order(self) -> bool:
        axes = range(len(self.shape))
        return self.has_strides(dense_strides(self.shape, axes, self.dtype.itemsize))

    def is_same(self, other: MemRef) -> bool:
        alike = self.slot is other.slot and same(self.offset, other.offset)
        alike = alike and all(map(same, self.shape, other.shape))
        return alike and self.has_strides(other.strides)

    def part(self, axis: int, start: Dim, length: Dim) -> MemRef:
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        offset = self.offset + start * self.strides[axis]
        return self._replace(offset=offset, shape=shape, is_whole=False)

    def view(self, shape: Shape, index: Sequence[Dim], *, is_writable: bool = True) -> MemRef:
        """The array of `shape` that has this one's element `index`, in the variables 0, 1, ..."""
        extents = dict(enumerate(shape))
        address = address_of(index, self.shape, self.strides, self.dtype.itemsize, extents)
        strides = tuple(address.strides.get(axis, 0) for axis in range(len(shape)))
        fills = self.is_whole and is_writable and same(address.offset, 0)
        fills = fills and same(product(shape), product(self.shape))
        fills = fills and all(map(sizes.never_negative, strides))
        offset, is_writable = self.offset + address.offset, is_writable and self.is_writable
        return MemRef(self.slot, offset, shape, strides, self.dtype, fills, is_writable)

    def reshaped(self, shape: Shape) -> MemRef | None:
        """The same elements in C order in another shape, if no copy is needed for that."""
        strides: list[Dim] = [0] * len(shape)
        for old, new in matching_runs(self.shape, shape):
            for outer, inner in itertools.pairwise(old):
                if not same(self.strides[outer], self.strides[inner] * self.shape[inner]):
                    return None
            stride = self.strides[old[-1]] if old else self.dtype.itemsize
            for axis in reversed(new):
                strides[axis], stride = stride, stride * shape[axis]
        return self._replace(shape=shape, strides=tuple(strides))


def aligned(size: Dim) -> Dim:
    return (size + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


class Arena:
    """Hands out slots, and takes them back once their values are dead."""

    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self.free: list[Slot] = []
        self.held: dict[Slot, Dim] = {}  # the bytes of the value that each was taken for
        self.given_sizes: Set[Hashable] = frozenset()  # the symbols known before the program runs

    def take(self, size: Dim, *, is_exact: bool, may_be_on_stack: bool) -> Slot:
        most = bounds(size)[1]
        if may_be_on_stack and isinstance(size, int) and size <= _LARGEST_ON_STACK:
            slot = self.new(Slot(size, on_stack=True))
        elif isinstance(size, Size) and size.symbols <= self.given_sizes:
            alike = (x for x in reversed(self.free) if same(x.size, size) and len(x.peers) == 1)
            slot = self._reused(found) if (found := next(alike, None)) else self.new(Slot(size))
        elif most > (
            _LARGEST_AHEAD if isinstance(size, int) else _LARGEST_BOUNDED * (not is_exact)
        ):
            slot = self.new(Slot(None)) if is_exact else self.growing()
        else:
            slot = self._fitting(int(most), is_exact)
        slot.is_exact |= is_exact
        self.held[slot] = size
        return slot

    def new(self, slot: Slot) -> Slot:
        self.slots.append(slot)
        return slot

    def growing(self) -> Slot:
        slot = next((slot for slot in reversed(self.free) if slot.size is None), None)
        return self._reused(slot) if slot else self.new(Slot(None))

    def _fitting(self, size: int, is_exact: bool) -> Slot:
        """The smallest free slot that is large enough, or else the largest, which then grows."""

        def misfit(slot: Slot) -> float:
            if not isinstance(slot.size, int) or (
                is_exact and (slot.size > size or len(slot.peers) > 1)
            ):
                return math.inf
            if slot.size < size:
                return math.inf if slot.is_exact else 2 * _LARGEST_AHEAD - slot.size
            return slot.size - size

        best = min(reversed(self.free), key=misfit, default=None)
        if best is None or misfit(best) == math.inf:
            return self.new(Slot(size))
        best.size = max(best.size, size)  # type: ignore[type-var]
        return self._reused(best)

    def _reused(self, slot: Slot) -> Slot:
        self.free.remove(slot)
        return slot

    def give_back(self, slot: Slot) -> None:
        self.held.pop(slot, None)
        if not slot.on_stack:
            self.free.append(slot)


class Scope:
    """Liveness of one block's values, as its steps are bound one by one."""

    def __init__(self, arena: Arena, owned: Iterable[Slot] = ()) -> None:
        self._arena = arena
        self.memrefs: dict[Value, MemRef] = {}
        self.owned = set(owned)  # the slots that may be written once their values are dead
        self.taken: dict[Slot, None] = {}  # those of them that then go back to the arena
        self.last_use: dict[Value, float] = {}
        self.now = 0
        self.node: Node | None = None  # the one being bound
        self._alive: defaultdict[Slot, set[Value]] = defaultdict(set)

    def define(self, value: Value, memref: MemRef) -> None:
        self.memrefs[value] = memref
        self._alive[memref.slot].add(value)

    def adopt(self, slot: Slot) -> None:
        self.owned.add(slot)
        self.taken[slot] = None

    def is_dying(self, slot: Slot) -> bool:
        """Whether the slot may be written, as nothing after the present step reads it."""
        alive = self._alive[slot]
        return slot in self.owned and all(self.last_use.get(v, -1) <= self.now for v in alive)

    def forget(self, values: Iterable[Value]) -> None:
        """Drop those that the present step was the last to use."""
        for value in values:
            if value in self.memrefs and self.last_use.get(value, -1) <= self.now:
                slot = self.memrefs.pop(value).slot
                self._alive[slot].discard(value)
                self.release(slot)

    def release(self, slot: Slot) -> None:
        if slot in self.taken and not self._alive[slot]:
            del self.taken[slot]
            self.owned.remove(slot)
            self._arena.give_back(slot)

    def close(self) -> None:
        for slot in self.taken:
            self._arena.give_back(slot)
