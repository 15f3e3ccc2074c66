"""A loop nest as commands: in the program's own code if it is small, or else a kernel's launch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Value
from minigraph.core.graph.lowering import Index
from minigraph.core.graph.sizes import Dim, Shape, bounds, product, same, symbol, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.executor.binding.writer import Writer
from minigraph.executor.commands.memory import Location
from minigraph.executor.commands.tree import InlineNest, Launch, Pointer, Time
from minigraph.executor.llvm.compiler import compiled
from minigraph.executor.llvm.structure import Access, parameters_of, structure_of
from minigraph.executor.loops.addresses import Address, address_of
from minigraph.executor.loops.layout import TILE, WITH_GAPS, Layout, lay_out, rereads
from minigraph.executor.loops.nest import Constant, Load, Nest, Store

# A rough time for each element, which only has to tell when threads pay.
_NANOSECONDS_PER_INSTRUCTION = 0.02
_NANOSECONDS_PER_BYTE = 0.025
_NANOSECONDS_PER_ACCESS = 0.04
_SCALAR_SLOWDOWN = 8
_WORST_SLOWDOWN, _LIBRARY_SLOWDOWN = 10, 500  # of a miss in every cache, and a call for each lane

_LONGEST_INLINE = 8_000  # nanoseconds; from about here on a kernel gains by its threads
_LARGEST_INLINE = 120  # instructions, which an inline nest has twice: for vectors and for the rest
_MOST_COMBINED_INLINE = 1024
LONGEST_ROW = 4 * TILE  # elements that stay in the cache
_COSTLY = 12  # instructions for each element


@cache
def variables(count: int) -> Index:
    return tuple(map(symbol, range(count)))


def sized(w: Writer, nest: Nest) -> Nest:
    """The nest, with the exact symbols filled in."""
    statements = (
        s._replace(at=w.sized(s.at)) if isinstance(s, Load) else s for s in nest.statements
    )
    stores = (store._replace(at=w.sized(store.at)) for store in nest.stores)
    extents = {name: w.sized(extent) for name, extent in nest.extents.items()}
    return Nest(extents, tuple(statements), tuple(stores), nest.reduced)


def addresses_of(nest: Nest, places: Sequence[Location]) -> list[Address]:
    return [
        address_of(a.at, _reached(a, place), place.strides, place.dtype.itemsize, nest.extents)
        for a, place in zip(nest.accesses, places, strict=False)
    ]


def _reached(access: Load | Store, place: Location) -> Shape:
    """Picks are checked as the program runs, so an axis that is picked from may even be empty."""
    picked = dict(access.picks)
    return tuple(1 if axis in picked else size for axis, size in enumerate(place.shape))


def time_for_each(nest: Nest) -> Time:
    moved = sum(value.dtype.itemsize for value in {access.value for access in nest.accesses})
    usual = nest.work * _NANOSECONDS_PER_INSTRUCTION + moved * _NANOSECONDS_PER_BYTE
    usual += max(len(nest.accesses) - 3, 0) * _NANOSECONDS_PER_ACCESS
    calls = any(code.calls for code in nest.codes)
    return Time(usual, usual * (_LIBRARY_SLOWDOWN if calls else _WORST_SLOWDOWN))


def run_nest(w: Writer, nest: Nest, places: Sequence[Location], count: Dim | None = None) -> None:
    """`places` has a location for each access. `count` is what a mean divides by."""
    extents = list(nest.extents.values())
    if any(same(extent, 0) for name, extent in nest.extents.items() if name not in nest.reduced):
        return
    count = product(nest.extents[name] for name in nest.reduced) if count is None else count
    elements = product(extents)
    most = _most_inline(w, nest)
    if bounds(elements)[1] <= most:
        _inline(w, nest, places, count)
    elif bounds(elements)[0] > most or most == 1 or w.guess(elements) > 4 * most:
        _launch_unless_empty(w, nest, places, count)
    else:
        with w.collecting() as small:
            _inline(w, nest, places, count, most)
        with w.collecting() as large:
            _launch(w, nest, places, count)
        w.when(most - elements, small, large)


def _most_inline(w: Writer, nest: Nest) -> int:
    """Outside loops a call costs nothing to speak of, and kernels are shared between programs."""
    if not w.repeated:
        return 1
    if sum(code.cost for code in nest.codes) > _LARGEST_INLINE:
        return 4
    return int(_LONGEST_INLINE / time_for_each(nest).usual)


def _pointers(addresses: Sequence[Address], places: Sequence[Location]) -> list[Pointer]:
    return [Pointer(p.slot, p.offset + a.offset) for a, p in zip(addresses, places, strict=True)]


def _picked(nest: Nest, places: Sequence[Location]) -> list[Sequence[Dim]]:
    return [
        [word for axis, _ in access.picks for word in (place.shape[axis], place.strides[axis])]
        for access, place in zip(nest.accesses, places, strict=True)
    ]


def _inline(
    w: Writer, nest: Nest, places: Sequence[Location], count: Dim, most: float = math.inf
) -> None:
    addresses, each = addresses_of(nest, places), time_for_each(nest)
    layout = lay_out(nest, addresses, w.guess, whole=True)
    usual, worst = w.time(product(nest.extents.values()), each)
    slowdown = _SCALAR_SLOWDOWN if not layout.loops else 3 if "strided" in layout.motions else 1
    time = Time(usual * slowdown + 2 * len(layout.loops), min(worst, most * each.worst) + 1)
    w.emit(
        InlineNest(nest, layout, _pointers(addresses, places), _picked(nest, places), count, time)
    )


def _launch_unless_empty(w: Writer, nest: Nest, places: Sequence[Location], count: Dim) -> None:
    with w.unless_empty(list(nest.extents.values())) as otherwise:
        _launch(w, nest, places, count)
        if nest.reduction and not all(w.guess.least(nest.extents[n]) > 0 for n in nest.reduced):
            result = places[-1]
            none = Location.dense(result.slot, (0, *result.shape), nest.reduction.partial_dtype)
            with w.collecting(otherwise):
                _inline(w, _combining(nest, none, result), [none, result], count)


def _launch(w: Writer, nest: Nest, places: Sequence[Location], count: Dim) -> None:
    places, temporaries = repacked(w, nest, places, range(len(nest.loads)))
    for i, place in enumerate(places[: len(nest.loads)] if w.repeated else ()):
        if place.slot.on_stack and not place.shape:  # or it could not stay in a register
            places[i] = copied(w, place)
            temporaries.append(places[i])
    addresses = addresses_of(nest, places)
    layout = lay_out(nest, addresses, w.guess, whole=False)
    threads = w.threads_for(product(nest.extents.values()), time_for_each(nest).usual)
    if same(layout.pieces, 1):
        launch_kernel(w, nest, layout, places, count, threads)
    else:
        assert nest.reduction
        result = places[-1]
        parts = w.allocate((layout.pieces, *result.shape), nest.reduction.partial_dtype)
        places[-1] = parts._replace(shape=result.shape, strides=parts.strides[1:])
        loops = lay_out(nest, addresses_of(nest, places), w.guess, whole=True)
        assert [loop.names for loop in loops.loops] == [loop.names for loop in layout.loops]
        layout = loops._replace(tile=layout.tile, whole=False)
        launch_kernel(w, nest, layout, places, count, threads, per_piece=parts.strides[0])
        combine(w, nest, parts, result, count)
        temporaries.append(parts)
    w.release(*temporaries)


def combine(w: Writer, reducing: Nest, parts: Location, result: Location, count: Dim) -> None:
    """Finish a reduction from the totals of its pieces."""
    nest, places = _combining(reducing, parts, result), [parts, result]
    elements = product(nest.extents.values())
    if w.guess(product(places[1].shape)) == 1 or w.guess(elements) <= _MOST_COMBINED_INLINE:
        _inline(w, nest, places, count)
        return
    layout = lay_out(nest, addresses_of(nest, places), w.guess, whole=True)
    launch_kernel(w, nest, layout, places, count, 1)


def _combining(nest: Nest, parts: Location, result: Location) -> Nest:
    """The nest that finishes a reduction, from the totals of its pieces."""
    assert nest.reduction
    at = variables(len(parts.shape))
    source, target = (Value(spec_of(each.shape, each.dtype)) for each in (parts, result))
    store = Store(target, at[1:], 0, nest.reduction.of_totals)
    return Nest(dict(enumerate(parts.shape)), (Load(source, at),), (store,), frozenset([0]))


def launch_kernel(
    w: Writer,
    nest: Nest,
    layout: Layout,
    places: Sequence[Location],
    count: Dim,
    threads: Dim,
    *,
    per_piece: Dim = 0,
    per_band: Sequence[Dim] = (),
) -> None:
    accesses = []
    for i, picked in enumerate(_picked(nest, places)):
        # A costly stage has time to fetch the next band, which a cheap one would wait for.
        next_band = per_band and nest.work > _COSTLY and not same(per_band[i], 0)
        accesses.append(
            Access(per_band[i] if next_band else layout.ahead(i, w.guess), 0, tuple(picked))
        )
    accesses[-1] = accesses[-1]._replace(per_piece=per_piece)
    kernel = partial(compiled, structure_of(nest, layout))
    words, pointers = (
        parameters_of(nest, layout, accesses, count),
        _pointers(addresses_of(nest, places), places),
    )
    usual, worst = w.time(product(nest.extents.values()), time_for_each(nest))
    w.emit(Launch(kernel, words, pointers, Time(usual + 30, worst + 30), threads))


def repacked(
    w: Writer,
    nest: Nest,
    places: Sequence[Location],
    loads: Sequence[int],
    *,
    band: Nest | None = None,
) -> tuple[list[Location], list[Location]]:
    """The places, with small operands transposed ahead where that spares many strided loads.

    Only these `loads` may be. The second list has the copies.
    """
    places, extents = list(places), {name: w.guess(n) for name, n in nest.extents.items()}
    if (elements := math.prod(extents.values())) <= TILE or len(extents) < 2:
        return places, []
    addresses, copies = addresses_of(nest, places), []
    movable = {
        i
        for i in loads
        if w.guess(product(places[i].shape)) <= min(elements // 8, LONGEST_ROW)
        and rereads(addresses[i], extents)
    }
    if movable:
        layout = lay_out(band or nest, addresses, w.guess, whole=True, movable=movable)
        name = layout.loops[layout.vector].names[-1:]
        for i in (i for i in sorted(movable) if layout.motions[i] in WITH_GAPS):
            along = [
                a for a, at in enumerate(nest.loads[i].at) if symbols_in([at]).intersection(name)
            ]
            if along:
                order = [*(a for a in range(len(places[i].shape)) if a != along[-1]), along[-1]]
                places[i] = copied(w, places[i], order)
                copies.append(places[i])
    return places, copies


def copy(w: Writer, source: Location, target: Location) -> None:
    """The two must not overlap."""
    shape: Shape = target.shape
    constant = (
        source.slot.given if isinstance(source.slot.given, np.ndarray) and not shape else None
    )
    dtype = source.dtype
    if shape and not w.repeated:  # one kernel for each size of element
        dtype = dt.complex128 if dtype.itemsize == 16 else np.dtype(f"u{dtype.itemsize}")
    value, at = Value(spec_of(shape, dtype)), variables(len(shape))
    is_number = constant is not None and not constant.shape
    read = Constant(constant.flat[0]) if constant is not None and is_number else Load(value, at)
    w.will_write(target)
    places = [*[source._replace(shape=shape)] * (not is_number), target]
    run_nest(w, Nest(dict(enumerate(shape)), (read,), (Store(value, at, 0),)), places)


def copied(
    w: Writer, source: Location, order: Sequence[int] | None = None, **how: bool
) -> Location:
    """A copy in new memory, which is allocated as `how` says."""
    copy(w, source, target := w.allocate(source.shape, source.dtype, order, **how))
    return target
