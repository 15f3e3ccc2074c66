"""A write to a part of an array: in place, wherever the old value is dead."""

from collections.abc import Mapping, Sequence

from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Dim, affine_parts, never_negative, product, same, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.graph.substitution import substitute
from minigraph.executor.binding.moves import order_of
from minigraph.executor.binding.nests import copied, copy, run_nest, variables
from minigraph.executor.binding.writer import Writer
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.loops.nest import Load, Nest, Store


def run_write(w: Writer, nest: Nest, *, is_result: bool) -> MemRef:
    """Bind a nest whose one store goes into another value. Returns where the new value lies."""
    [store], refs = nest.stores, [w.memref(load.value) for load in nest.loads]
    assert store.into
    old = w.memref(store.into)
    if not (old.is_writable and w.scope.is_dying(old.slot)):
        return _into_a_copy(w, nest, refs, old, is_result)
    hazards = [
        i
        for i, (load, ref) in enumerate(zip(nest.loads, refs, strict=True))
        if ref.slot is old.slot and nest.extents
        if load.value is not store.into or not _reads_safely(load, store, nest.extents)
    ]
    part = _part(nest, store.at, old)
    if all(_is_repeated(nest.loads[i], nest) for i in hazards):
        for i in hazards:
            nest, refs[i] = _with_a_copy(w, nest, i, refs[i])
        w.will_write(part)
        run_nest(w, nest, [*refs, old])
        w.release(*(refs[i] for i in hazards))
    elif old.slot.is_movable and old.is_whole and _is_most(w, nest, old):
        return _into_a_copy(w, nest, refs, old, is_result)
    else:
        new = w.allocate(part.shape, part.dtype, order_of(w, part))
        at = _own_index(nest.extents)
        run_nest(w, nest._replace(stores=(store._replace(at=at),)), [*refs, new])
        copy(w, new, part)
        w.release(new)
    return old


def _own_index(names: Sequence[int] | Mapping[int, Dim]) -> tuple[Dim, ...]:
    return tuple(variables(name + 1)[name] for name in names)


def _part(
    nest: Nest, at: Sequence[Dim], whole: MemRef, names: Sequence[int] | None = None
) -> MemRef:
    """What an access touches, with an axis for each of these loops, or of all."""
    names = list(nest.extents) if names is None else names
    single = {name: 0 for name in nest.extents if name not in names}
    renamed = single | dict(zip(names, variables(len(names)), strict=True))
    shape = tuple(nest.extents[name] for name in names)
    return whole.view(shape, [substitute(i, renamed) for i in at])


def _reads_safely(load: Load, store: Store, extents: Mapping[int, Dim]) -> bool:
    """Whether each element that is read is either never written, or written just afterwards."""
    if load.indirect:
        return False
    pairs = list(zip(load.at, store.at, strict=True))
    if all(same(a, b) or symbols_in((a, b)).isdisjoint(extents) for a, b in pairs):
        return True
    for pair in pairs:
        (low, high), (other_low, other_high) = (_reach(position, extents) for position in pair)
        if never_negative(low - other_high - 1) or never_negative(other_low - high - 1):
            return True
    return False


def _reach(position: Dim, extents: Mapping[int, Dim]) -> tuple[Dim, Dim]:
    low, steps = affine_parts(position, extents)
    high = low
    for name, step in steps.items():
        reach = step * (extents[name] - 1)  # type: ignore[index]
        low, high = (low, high + reach) if never_negative(step) else (low + reach, high)
    return low, high


def _is_repeated(load: Load, nest: Nest) -> bool:
    """Whether a load comes to each element many times, so that a copy of what it reads is cheap."""
    moving = {name for name, extent in nest.extents.items() if not same(extent, 1)}
    return not load.indirect and not moving <= symbols_in(load.at)


def _with_a_copy(w: Writer, nest: Nest, number: int, ref: MemRef) -> tuple[Nest, MemRef]:
    load = nest.loads[number]
    names = [name for name in nest.extents if name in symbols_in(load.at)]
    saved = copied(w, _part(nest, load.at, ref, names))
    new = Load(Value(spec_of(saved.shape, saved.dtype)), _own_index(names))
    return nest._replace(statements=tuple(new if s is load else s for s in nest.statements)), saved


def _is_most(w: Writer, nest: Nest, whole: MemRef) -> bool:
    return 2 * w.guess(product(nest.extents.values())) >= w.guess(product(whole.shape))


def _into_a_copy(
    w: Writer, nest: Nest, refs: Sequence[MemRef], old: MemRef, is_result: bool
) -> MemRef:
    """Write into a copy. If the part is most of the array, only the border is copied."""
    order = order_of(w, old) if old.is_whole else None
    new = w.allocate(old.shape, old.dtype, order, is_result=is_result)
    parts = [affine_parts(position, nest.extents) for position in nest.stores[0].at]
    is_box = all(len(steps) < 2 and all(same(n, 1) for n in steps.values()) for _, steps in parts)
    is_box = is_box and all(w.guess.least(extent) > 0 for extent in nest.extents.values())
    if is_box and _is_most(w, nest, old):
        source, target = old, new
        for axis, (start, steps) in enumerate(parts):
            length = product(nest.extents[name] for name in steps)  # type: ignore[index]
            for span in ((0, start), (start + length, old.shape[axis] - start - length)):
                copy(w, source.part(axis, *span), target.part(axis, *span))
            source, target = source.part(axis, start, length), target.part(axis, start, length)
    else:
        copy(w, old, new)
    run_nest(w, nest, [*refs, new])
    return new
