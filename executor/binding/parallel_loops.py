"""Loops whose rounds are shared among threads.

`can_share` and `share_out` make a `For` parallel: a user's loop with independent rounds, or the
loop of `run_in_bands`, which runs all the stages of a fused step on one band of rows at a time.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

from minigraph.core.graph import sizes
from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Dim, bounds, product, same, symbol, unsimplified
from minigraph.core.graph.spec import spec_of
from minigraph.executor.binding import nests as binding
from minigraph.executor.binding.nests import variables
from minigraph.executor.binding.writer import Writer
from minigraph.executor.commands import tree
from minigraph.executor.commands.memory import MemRef, Slot, aligned
from minigraph.executor.loops.nest import Nest
from minigraph.executor.loops.stages import TINY, band_variable
from minigraph.executor.loops.tiling import TILE, parts_of, tile_nest, within

_ROWS_PER_TOTAL = 16
_FEWEST_ROWS = 8  # not by the number of threads: bands round a long sum differently from tiles
_LONGEST_LAUNCH = 200_000_000  # nanoseconds at worst; inside a shared round, Ctrl-C waits for one


def _row_length(nest: Nest, name: int | None) -> Dim:
    return product(extent for each, extent in nest.extents.items() if each != name)


def band_height(w: Writer, nests: Sequence[Nest], rows: Dim) -> Dim | None:
    """How many rows stay in the cache together. None if the stages had better run in turn."""
    names = list(map(band_variable, nests))
    nests, rows = [binding.sized(w, nest) for nest in nests], w.sized(rows)
    longest = max(map(_row_length, nests, names), key=w.guess)
    extents = (extent for nest in nests for extent in nest.extents.values())
    if not all(w.guess.least(extent) > 0 for extent in extents):
        return None
    if w.guess(longest) > binding.LONGEST_ROW or bounds(rows * longest)[1] <= TINY:
        return None
    if not isinstance(longest, int) and w.guess.least(rows) < _FEWEST_ROWS:
        return None  # the rows may turn out few and huge
    height = TILE // longest
    for nest, name in zip(nests, names, strict=True):
        if name in nest.reduced:  # the bands' totals must be a small part of what they add up
            totals = _ROWS_PER_TOTAL * w.sized(nest.stores[-1].value.spec.size)
            height = unsimplified("max", height, parts_of(totals, _row_length(nest, name)))
    return within(1, height, rows)


def run_in_bands(
    w: Writer, nests: Sequence[Nest], rows: Dim, height: Dim, outside: Mapping[Value, MemRef]
) -> None:
    """Values that are not `outside` need memory for one band only."""
    names = list(map(band_variable, nests))
    nests, rows = [binding.sized(w, nest) for nest in nests], w.sized(rows)
    bands = parts_of(rows, height)
    index = sizes.limited(f"?band.{len(w.arena.slots)}", bounds(bands)[1])
    present = unsimplified("min", height, rows - symbol(index) * height)
    w.guess.expect(present, w.guess(height))
    stored = {store.value for nest in nests for store in nest.stores}
    last_read = {load.value: i for i, nest in enumerate(nests) for load in nest.loads}
    own: dict[Value, MemRef] = {}
    private: list[Slot] = []
    spare: list[Slot] = []
    temporaries: list[MemRef] = []
    stages, totals = [], []
    for i, (nest, name) in enumerate(zip(nests, names, strict=True)):
        for store in nest.stores:
            if store.value not in outside and store.value not in own:
                own[store.value] = _one_band(w, store.value, height, private, spare)
        refs = [own.get(access.value) or outside[access.value] for access in nest.accesses]
        band = nest._replace(extents={**nest.extents, name: height})  # type: ignore[dict-item]
        given = [i for i, load in enumerate(nest.loads) if load.value not in stored]
        whole = [
            p._replace(shape=w.sized(a.value.shape))
            for a, p in zip(nest.accesses, refs, strict=True)
        ]
        refs, copies = binding.repacked(w, nest, whole, given, band=band)
        temporaries += copies
        if name in nest.reduced:
            assert nest.reduction
            result, partial = refs[-1], nest.reduction.partial_dtype
            parts = w.allocate((bands, *result.shape), partial, movable=True)
            totals.append((nest, parts, result))
            refs[-1] = parts.view(result.shape, (symbol(index), *variables(len(result.shape))))
            nest = _unfinished(nest)
        stages.append((nest, name, refs))
        spare += (own[v].slot for v in dict.fromkeys(nest.reads) if v in own and last_read[v] == i)

    with w.collecting() as body:
        for nest, name, refs in stages:
            addresses = binding.addresses_of(nest, refs)
            per_band = [
                0 if access.value in own else height * address.strides.get(name, 0)
                for access, address in zip(nest.accesses, addresses, strict=True)
            ]
            moved = [
                p._replace(offset=p.offset + symbol(index) * step)
                for p, step in zip(refs, per_band, strict=True)
            ]
            band = nest._replace(extents={**nest.extents, name: present})  # type: ignore[dict-item]
            tiling = tile_nest(band, binding.addresses_of(band, moved), w.guess, whole=True)
            count = product(nest.extents[each] for each in nest.reduced)
            binding.launch_kernel(w, band, tiling, moved, count, 1, per_band=per_band)
    each = sum(
        binding.time_for_each(nest).usual * w.guess(_row_length(nest, name))
        for nest, name, _ in stages
    )
    loop = tree.For(index, 0, bands, 1, body, w.time(bands, tree.time_of(body)))
    threads = within(1, w.threads_for(rows, each), bands)
    share_out(w, loop, threads, private, (outside[v] for v in stored if v in outside))
    for nest, parts, result in totals:
        binding.combine(w, nest, parts, result, product(nest.extents[n] for n in nest.reduced))
    w.release(*temporaries, *(parts for _, parts, _ in totals))


def _unfinished(nest: Nest) -> Nest:
    *others, store = nest.stores
    assert store.reduction
    total = Value(spec_of(store.value.shape, store.reduction.partial_dtype))
    store = store._replace(value=total, reduction=store.reduction.unfinished)
    return nest._replace(stores=(*others, store))


def _one_band(
    w: Writer, value: Value, height: Dim, private: list[Slot], spare: list[Slot]
) -> MemRef:
    lead = list(itertools.takewhile(lambda size: same(size, 1), value.shape))
    shape = (*lead, height, *w.sized(value.shape[len(lead) + 1 :]))
    size = product(shape) * value.dtype.itemsize
    if slot := next((slot for slot in spare if same(slot.size, size)), None):
        spare.remove(slot)
    else:
        private.append(slot := w.arena.new(Slot(size)))
    return MemRef.dense(slot, shape, value.dtype)


def can_share(body: Sequence[tree.Command], private: Sequence[Slot]) -> bool:
    """Pool threads cannot call Python, and a failure's operands must outlive private memory."""
    for command in tree.walk(body):
        if isinstance(command, tree.PythonCall):
            return False
        if isinstance(command, tree.Reserve) and command.memref.slot.bytes_ahead is None:
            return False
        if isinstance(command, tree.Launch) and command.time.worst > _LONGEST_LAUNCH:
            return False
        if isinstance(command, tree.Check) and any(
            each.shape and each.slot in private for each in command.failure.operands
        ):
            return False
    return True


def share_out(
    w: Writer, loop: tree.For, threads: Dim, private: Sequence[Slot], written: Iterable[MemRef]
) -> None:
    """Append the loop, with a copy of the `private` slots for each thread."""
    ahead = [
        aligned(size)
        for slot in private
        if not slot.on_stack and (size := slot.bytes_ahead) is not None
    ]
    scratch = w.scratch(threads, sizes.sum_of(ahead))
    loop.threads, loop.private, loop.scratch = threads, private, scratch
    loop.written = {memref.slot for memref in written}
    w.emit(loop)
    w.release(scratch)
