"""A loop nest as commands: in the program's own code if it is small, or else a kernel's launch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from minigraph.core.base.locations import Location
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.lowering import AsReducer, Index
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import Dim, Shape, bounds, product, same, symbol, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.executor.binding.writer import NANOSECONDS_PER_THREAD, Writer
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import InlineNest, Launch, Pointer, Time
from minigraph.executor.llvm.compiler import compiled, host
from minigraph.executor.llvm.kernel import kernel_lanes
from minigraph.executor.llvm.structure import Access, parameters_of, structure_of
from minigraph.executor.loops.addresses import Address, address_of
from minigraph.executor.loops.caches import largest_kept_bytes
from minigraph.executor.loops.formulas import Formula, formula_of, reduction_by
from minigraph.executor.loops.nest import Compute, Constant, Load, Nest, Statement, Store
from minigraph.executor.loops.short_rows import ROWS_JOINED, as_matrices, short_rows
from minigraph.executor.loops.tiling import TILE, WITH_GAPS, Tiling, rereads, tile_nest
from minigraph.ops.reductions.reducers import plainly_summing, summing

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
_SHORTEST_BYPASS = 768  # bytes in a row, whose ends go through the cache anyway
_COSTLY = 12  # instructions for each element
_COSTLIEST_FOR_FOUR_CHAINS = 256
_FEWEST_FOR_FOUR_CHAINS, _SHORTEST_FOR_FOUR_CHAINS = 1 << 19, 512  # elements in all, and in a row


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


def addresses_of(nest: Nest, refs: Sequence[MemRef]) -> list[Address]:
    return [
        address_of(a.at, _reached(a, ref), ref.strides, ref.dtype.itemsize, nest.extents)
        for a, ref in zip(nest.accesses, refs, strict=False)
    ]


def _reached(access: Load | Store, ref: MemRef) -> Shape:
    """Indirect indices are checked at run time, so an axis that they index may even be empty."""
    indirect_axes = dict(access.indirect)
    return tuple(1 if axis in indirect_axes else size for axis, size in enumerate(ref.shape))


def time_for_each(nest: Nest) -> Time:
    moved = sum(value.dtype.itemsize for value in {access.value for access in nest.accesses})
    usual = nest.work * _NANOSECONDS_PER_INSTRUCTION + moved * _NANOSECONDS_PER_BYTE
    usual += max(len(nest.accesses) - 3, 0) * _NANOSECONDS_PER_ACCESS
    calls = any(code.calls for code in nest.codes)
    return Time(usual, usual * (_LIBRARY_SLOWDOWN if calls else _WORST_SLOWDOWN))


def run_nest(w: Writer, nest: Nest, refs: Sequence[MemRef], count: Dim | None = None) -> None:
    """`refs` has the array of each access. `count` is what a mean divides by."""
    extents = list(nest.extents.values())
    if any(same(extent, 0) for name, extent in nest.extents.items() if name not in nest.reduced):
        return
    count = product(nest.extents[name] for name in nest.reduced) if count is None else count
    elements = product(extents)
    most = _most_inline(w, nest)
    if bounds(elements)[1] <= most:
        _inline(w, nest, refs, count)
    elif bounds(elements)[0] > most or most == 1 or w.guess(elements) > 4 * most:
        _launch_unless_empty(w, nest, refs, count)
    else:
        with w.collecting() as small:
            _inline(w, nest, refs, count, most)
        with w.collecting() as large:
            _launch(w, nest, refs, count)
        w.when(most - elements, small, large)


def _most_inline(w: Writer, nest: Nest) -> int:
    """Outside loops a call costs nothing to speak of, and kernels are shared between programs."""
    if not w.repeated:
        return 1
    if sum(code.cost for code in nest.codes) > _LARGEST_INLINE:
        return 4
    return int(_LONGEST_INLINE / time_for_each(nest).usual)


def _pointers(addresses: Sequence[Address], refs: Sequence[MemRef]) -> list[Pointer]:
    return [Pointer(p.slot, p.offset + a.offset) for a, p in zip(addresses, refs, strict=True)]


def _indirect_axes(nest: Nest, refs: Sequence[MemRef]) -> list[Sequence[Dim]]:
    return [
        [word for axis, _ in access.indirect for word in (ref.shape[axis], ref.strides[axis])]
        for access, ref in zip(nest.accesses, refs, strict=True)
    ]


def _may_repeat(nest: Nest, tiling: Tiling, refs: Sequence[MemRef]) -> bool:
    """Nothing may be counted twice, nor be read after it has been written."""
    if not tiling.loops or tiling.loops[tiling.vector].reduced or "transposed" in tiling.motions:
        return False
    read = {ref.slot for ref in refs[: len(nest.loads)]}
    return read.isdisjoint(ref.slot for ref in refs[len(nest.loads) :])


def _inline(
    w: Writer, nest: Nest, refs: Sequence[MemRef], count: Dim, most: float = math.inf
) -> None:
    addresses, each = addresses_of(nest, refs), time_for_each(nest)
    tiling = tile_nest(nest, addresses, w.guess, whole=True)
    tiling = tiling._replace(may_repeat=_may_repeat(nest, tiling, refs))
    usual, worst = w.time(product(nest.extents.values()), each)
    slowdown = _SCALAR_SLOWDOWN if not tiling.loops else 3 if "strided" in tiling.motions else 1
    time = Time(usual * slowdown + 2 * len(tiling.loops), min(worst, most * each.worst) + 1)
    pointers = _pointers(addresses, refs)
    w.emit(InlineNest(nest, tiling, pointers, _indirect_axes(nest, refs), count, time))


def _launch_unless_empty(w: Writer, nest: Nest, refs: Sequence[MemRef], count: Dim) -> None:
    with w.unless_empty(list(nest.extents.values())) as otherwise:
        _launch(w, nest, refs, count)
        if nest.reduction and not all(w.guess.least(nest.extents[n]) > 0 for n in nest.reduced):
            result = refs[-1]
            none = MemRef.dense(result.slot, (0, *result.shape), nest.reduction.partial_dtype)
            with w.collecting(otherwise):
                _inline(w, _combining(nest, none, result), [none, result], count)


def _join_short_rows(w: Writer, nest: Nest, refs: Sequence[MemRef]) -> bool:
    """Run the nest with many rows as one, if that helps."""
    addresses = addresses_of(nest, refs)
    if not (rows := short_rows(nest, tile_nest(nest, addresses, w.guess, whole=True))):
        return False
    width, whole = ROWS_JOINED * rows.length, rows.height // ROWS_JOINED
    joined = [
        MemRef(ref.slot, ref.offset + a.offset, (whole, width), (step * width, step), ref.dtype)
        for ref, a, step in zip(refs, addresses, rows.steps, strict=True)
    ]
    for i in rows.broadcast:
        row = joined[i]._replace(shape=(ROWS_JOINED, rows.length), strides=(0, rows.steps[i]))
        slot, strides = copied(w, row).slot, (0, row.dtype.itemsize)
        joined[i] = joined[i]._replace(slot=slot, offset=0, strides=strides)
    rest = 1, rows.height % ROWS_JOINED * rows.length
    for first, shape in (0, (whole, width)), (whole, rest):
        parts = [ref.part(0, first, 1)._replace(shape=shape) for ref in joined]
        run_nest(w, as_matrices(nest, shape), parts)
    w.release(*(joined[i] for i in rows.broadcast))
    return True


def _launch(w: Writer, nest: Nest, refs: Sequence[MemRef], count: Dim) -> None:
    if len(nest.extents) > 1 and _join_short_rows(w, nest, refs):
        return
    refs, temporaries = repacked(w, nest, refs, range(len(nest.loads)))
    for i, ref in enumerate(refs[: len(nest.loads)] if w.repeated else ()):
        if ref.slot.on_stack and not ref.shape:  # or it could not stay in a register
            refs[i] = copied(w, ref)
            temporaries.append(refs[i])
    addresses = addresses_of(nest, refs)
    tiling = tile_nest(nest, addresses, w.guess, whole=False)
    elements, each = product(nest.extents.values()), time_for_each(nest).usual
    threads = w.threads_for(elements, each)
    # A small array is better left in the cache of one core, unless its work is long.
    is_large = w.guess(elements) >= min(TILE / 2, 2 * NANOSECONDS_PER_THREAD / max(each, 1e-3))
    if is_large and not nest.reduction:
        tiling = tiling.shared_among(threads)
    if same(tiling.pieces, 1):
        launch_kernel(w, nest, tiling, refs, count, threads)
    else:
        assert nest.reduction
        result = refs[-1]
        parts = w.allocate((tiling.pieces, *result.shape), nest.reduction.partial_dtype)
        refs[-1] = parts._replace(shape=result.shape, strides=parts.strides[1:])
        loops = tile_nest(nest, addresses_of(nest, refs), w.guess, whole=True)
        assert [loop.names for loop in loops.loops] == [loop.names for loop in tiling.loops]
        motions = (*tiling.motions[:-1], loops.motions[-1])
        tiling = loops._replace(tile=tiling.tile, motions=motions, whole=False)
        launch_kernel(w, nest, tiling, refs, count, threads, per_piece=parts.strides[0])
        combine(w, nest, parts, result, count)
        temporaries.append(parts)
    w.release(*temporaries)


def combine(w: Writer, reducing: Nest, parts: MemRef, result: MemRef, count: Dim) -> None:
    """Finish a reduction from the totals of its pieces."""
    nest, refs = _combining(reducing, parts, result), [parts, result]
    elements = product(nest.extents.values())
    if w.guess(product(refs[1].shape)) == 1 or w.guess(elements) <= _MOST_COMBINED_INLINE:
        _inline(w, nest, refs, count)
        return
    tiling = tile_nest(nest, addresses_of(nest, refs), w.guess, whole=True)
    launch_kernel(w, nest, tiling, refs, count, 1)


def _combining(nest: Nest, parts: MemRef, result: MemRef) -> Nest:
    """The nest that finishes a reduction, from the totals of its pieces."""
    assert nest.reduction
    at = variables(len(parts.shape))
    source, target = (Value(spec_of(each.shape, each.dtype)) for each in (parts, result))
    store = Store(target, at[1:], 0, nest.reduction.of_totals)
    return Nest(dict(enumerate(parts.shape)), (Load(source, at),), (store,), frozenset([0]))


def launch_kernel(
    w: Writer,
    nest: Nest,
    tiling: Tiling,
    refs: Sequence[MemRef],
    count: Dim,
    threads: Dim,
    *,
    per_piece: Dim = 0,
    per_band: Sequence[Dim] = (),
) -> None:
    accesses = []
    for i, indirect_axes in enumerate(_indirect_axes(nest, refs)):
        # A costly stage has time to fetch the next band, which a cheap one would wait for.
        next_band = per_band and nest.work > _COSTLY and not same(per_band[i], 0)
        ahead = per_band[i] if next_band else tiling.prefetch_bytes(i, w.guess)
        accesses.append(Access(ahead, 0, tuple(indirect_axes)))
    accesses[-1] = accesses[-1]._replace(per_piece=per_piece)
    structure = structure_of(nest, tiling)._replace(vector_bytes=host().vector_bytes)
    if _is_bound_by_latency(w, nest, tiling):
        structure = structure._replace(chains=4)
    if _bypasses_cache(w, nest, tiling, refs):
        structure = structure._replace(row_ends="aligned")
    elif _may_repeat(nest, tiling, refs):
        is_long = w.guess.least(tiling.loops[tiling.vector].length) >= kernel_lanes(structure)
        structure = structure._replace(row_ends="overlapping" if is_long else "partial")
    kernel = partial(compiled, structure)
    words = parameters_of(nest, tiling, accesses, count)
    pointers = _pointers(addresses_of(nest, refs), refs)
    usual, worst = w.time(product(nest.extents.values()), time_for_each(nest))
    w.emit(Launch(kernel, words, pointers, Time(usual + 30, worst + 30), threads))


def _is_bound_by_latency(w: Writer, nest: Nest, tiling: Tiling) -> bool:
    """Whether four chains repay their longer compilation. They would reorder a reduction."""
    if nest.reduction or not tiling.loops or host().vector_bytes == 64:
        return False
    is_large = bounds(product(nest.extents.values()))[0] >= _FEWEST_FOR_FOUR_CHAINS
    is_long = w.guess(tiling.tile[tiling.vector]) >= _SHORTEST_FOR_FOUR_CHAINS
    return is_large and is_long and _COSTLY < nest.work <= _COSTLIEST_FOR_FOUR_CHAINS


def _bypasses_cache(w: Writer, nest: Nest, tiling: Tiling, refs: Sequence[MemRef]) -> bool:
    """Whether the last store fills a result so large that reading its old lines would be waste."""
    *others, target = refs
    if w.repeated or nest.reduction or not tiling.loops or tiling.motions[-1] != "forward":
        return False
    is_new = target.slot.is_exact and all(ref.slot is not target.slot for ref in others)
    run = w.guess(tiling.tile[-1]) * target.dtype.itemsize
    is_large = bounds(target.nbytes)[0] > largest_kept_bytes()
    return is_new and is_large and run >= _SHORTEST_BYPASS and "strided" not in tiling.motions


def repacked(
    w: Writer,
    nest: Nest,
    refs: Sequence[MemRef],
    loads: Sequence[int],
    *,
    band: Nest | None = None,
) -> tuple[list[MemRef], list[MemRef]]:
    """The places, with small operands transposed ahead where that spares many strided loads.

    Only these `loads` may be. The second list has the copies.
    """
    refs, extents = list(refs), {name: w.guess(n) for name, n in nest.extents.items()}
    if (elements := math.prod(extents.values())) <= TILE or len(extents) < 2:
        return refs, []
    addresses, copies = addresses_of(nest, refs), []
    movable = {
        i
        for i in loads
        if w.guess(product(refs[i].shape)) <= min(elements // 8, LONGEST_ROW)
        and rereads(addresses[i], extents)
    }
    if movable:
        tiling = tile_nest(band or nest, addresses, w.guess, whole=True, movable=movable)
        name = tiling.loops[tiling.vector].names[-1:]
        for i in (i for i in sorted(movable) if tiling.motions[i] in WITH_GAPS):
            along = [
                a for a, at in enumerate(nest.loads[i].at) if symbols_in([at]).intersection(name)
            ]
            if along:
                order = [*(a for a in range(len(refs[i].shape)) if a != along[-1]), along[-1]]
                refs[i] = copied(w, refs[i], order)
                copies.append(refs[i])
    return refs, copies


def copy(w: Writer, source: MemRef, target: MemRef) -> None:
    """The two must not overlap."""
    shape: Shape = target.shape
    given, dtype = source.slot.given, source.dtype
    if shape and not w.repeated:  # one kernel for each size of element
        dtype = dt.complex128 if dtype.itemsize == 16 else np.dtype(f"u{dtype.itemsize}")
    value, at = Value(spec_of(shape, dtype)), variables(len(shape))
    number = given if isinstance(given, np.ndarray) and not shape and not given.shape else None
    read = Load(value, at) if number is None else Constant(number.flat[0])
    w.will_write(target)
    refs = [source._replace(shape=shape), target] if number is None else [target]
    run_nest(w, Nest(dict(enumerate(shape)), (read,), (Store(value, at, 0),)), refs)


def clear(w: Writer, target: MemRef) -> None:
    zero = w.memref(Value.holding(np.zeros(1, target.dtype)))
    copy(w, zero._replace(shape=target.shape, strides=(0,) * len(target.shape)), target)


def copied(w: Writer, source: MemRef, order: Sequence[int] | None = None, **how: bool) -> MemRef:
    """A copy in new memory, which is allocated as `how` says."""
    copy(w, source, target := w.allocate(source.shape, source.dtype, order, **how))
    return target


def sum_first_axis(
    w: Writer,
    result: MemRef,
    terms: MemRef,
    factors: MemRef | None = None,
    *,
    exactly: bool = False,
) -> None:
    """Add up the `terms`, or their products with the `factors`, which have the same shape."""
    at, refs = variables(len(terms.shape)), [terms, factors] if factors else [terms]
    *sources, target = (Value(each.spec) for each in (*refs, result))
    statements: list[Statement] = [Load(source, at) for source in sources]
    if factors:
        node = Node(get_op("multiply"), tuple(sources), {}, (target,), Location("", 0))
        formula = formula_of(node)
        assert isinstance(formula, Formula)
        statements.append(Compute(formula, (0, 1)))
    reducer = AsReducer(summing if exactly else plainly_summing)
    reduction = reduction_by(reducer, terms.dtype, result.dtype, False)
    store = Store(target, at[1:], len(statements) - 1, reduction)
    nest = Nest(dict(enumerate(terms.shape)), tuple(statements), (store,), frozenset([0]))
    run_nest(w, nest, [*refs, result])
