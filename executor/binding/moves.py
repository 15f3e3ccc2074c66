"""Parallel moves: puts a region's results where the code after it expects them."""

from collections.abc import Container, Sequence

from minigraph.core.graph.sizes import same_shape
from minigraph.executor.binding.nests import copied, copy
from minigraph.executor.binding.writer import Writer
from minigraph.executor.commands.memory import MemRef, Slot
from minigraph.executor.commands.tree import Swap


def order_of(w: Writer, memref: MemRef) -> list[int]:
    """Its axes, from the one with the largest stride to the one with the smallest."""
    axes = range(len(memref.shape))
    return sorted(axes, key=lambda axis: -abs(w.guess(memref.strides[axis])))


def _order_for(w: Writer, source: MemRef, target: MemRef) -> list[int]:
    """A target whose size changes is in C order."""
    if same_shape(source.shape, target.shape):
        return order_of(w, target)
    return list(range(len(source.shape)))


def _fits(w: Writer, source: MemRef, target: MemRef) -> bool:
    """Whether the source's slot, as it is, holds what the target's must."""
    if not (source.is_whole and target.is_whole):
        return False
    if same_shape(source.shape, target.shape):
        return source.has_strides(target.strides)
    return source.is_in_c_order


def move(
    w: Writer, sources: Sequence[MemRef], targets: Sequence[MemRef], owned: Container[Slot]
) -> None:
    """An array in an `owned` slot swaps memory with its target, and any other is copied."""
    pairs = [
        (source, target)
        for source, target in zip(sources, targets, strict=True)
        if not source.is_same(target)
        and not (source.slot is target.slot and _fits(w, source, target))
    ]
    claimed = {target.slot for target in targets} - {target.slot for _, target in pairs}
    copied_into = {t.slot for _, t in pairs if not (t.slot.is_movable and t.is_whole)}
    copies, swaps, temporaries = [], [], []
    for source, target in pairs:
        w.replaced.add(target.slot)
        if target.slot in copied_into:
            needs_copy = source.slot in copied_into
        else:
            free = source.slot.is_movable and source.slot in owned and source.slot not in claimed
            needs_copy = not (free and _fits(w, source, target))
        if needs_copy:
            swapped = target.slot not in copied_into
            source = copied(w, source, _order_for(w, source, target), movable=swapped)
            temporaries.append(source)
        if target.slot in copied_into:
            copies.append((source, target))
        else:
            claimed.add(source.slot)
            swaps.append([source.slot, target.slot])
    for source, target in copies:
        copy(w, source, target)
    for i, (holder, wanted) in enumerate(swaps):
        if holder is not wanted:
            holder.may_swap_with(wanted)
            w.emit(Swap(holder, wanted))
        for later in swaps[i + 1 :]:
            later[0] = holder if later[0] is wanted else later[0]
    w.release(*temporaries)
