"""Tiling a loop nest for given strides: loop order, merged axes, vector loop and tile size."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from minigraph.core.graph.sizes import Dim, bounds, product, same, same_shape, unsimplified
from minigraph.executor.loops.addresses import Address, agreed_order
from minigraph.executor.loops.guesses import Guesses
from minigraph.executor.loops.nest import Nest

# An access's pattern along the vector loop. "still" has stride 0 there, and "fixed" in every loop.
# A "transposed" read is contiguous along a neighbouring loop, so each tile is transposed first.
Motion = Literal[
    "fixed", "still", "forward", "backward", "second", "third", "fourth", "strided", "transposed"
]
# The motions whose stride, in elements, is part of the code.
STEPS: dict[Motion, int] = {
    "still": 0,
    "forward": 1,
    "backward": -1,
    "second": 2,
    "third": 3,
    "fourth": 4,
}
WITH_GAPS = ("second", "third", "fourth", "strided")

TILE = 1 << 14  # elements that a thread takes at a time
_FEW = 8  # tiles for each thread, beyond which one more or less hardly matters
MOST_LANES = 32  # of a kernel's vector
CACHE_LINE = 64
_PAGE = 4096
# An operand that is read this many times over is worth copying into a better order first.
_REREAD = 8
SMALLEST_TRANSPOSED = 16  # steps of either loop
_MOST_TRANSPOSED = 3  # reads of a kernel; each has a tile on the stack


def transposed_tile(itemsize: int) -> tuple[int, int]:
    """The most rows and columns that are transposed at a time."""
    return 256 // itemsize, 256


class Loop(NamedTuple):
    length: Dim
    steps: tuple[Dim, ...]  # bytes, for each access: the loads, then the stores
    # Guesses at those two. They choose the form of the code, which never depends on their truth.
    extent: int
    strides: tuple[int, ...]
    reduced: bool = False
    names: tuple[int, ...] = ()  # the variables that it stands for


def _one_step(strides: tuple[int, ...], *, reduced: bool = False) -> Loop:
    return Loop(1, strides, 1, strides, reduced)


class Tiling(NamedTuple):
    """The loops, outermost first. The reduced ones come last. A single element needs none."""

    loops: tuple[Loop, ...]
    vector: int  # the loop that steps by vectors: the last, or the last that is not reduced
    tile: tuple[Dim, ...]
    motions: tuple[Motion, ...]
    whole: bool = False  # it is a single tile
    # Elements may be computed twice, so the last vector of a row can move back to end with it.
    may_repeat: bool = False

    @property
    def tiles(self) -> list[Dim]:
        """How many there are along each loop."""
        pairs = zip(self.loops, self.tile, strict=True)
        return [
            1 if self.whole or _spans(size, loop.length) else parts_of(loop.length, size)
            for loop, size in pairs
        ]

    @property
    def pieces(self) -> Dim:
        """Into how many tiles the reduced loops are cut."""
        return product(n for loop, n in zip(self.loops, self.tiles, strict=True) if loop.reduced)

    def shared_among(self, threads: Dim) -> Tiling:
        """With a few tiles cut anew, so that each thread gets as much. Not for a reduction."""
        count = product(self.tiles)
        if not (isinstance(threads, int) and isinstance(count, int) and count < _FEW * threads):
            return self
        axis = next((axis for axis, size in enumerate(self.tile) if not same(size, 1)), None)
        if axis is None or not isinstance(parts := self.tiles[axis], int) or not count:
            return self
        step = threads // math.gcd(count // parts, threads)
        multiple = MOST_LANES if axis == self.vector else 1
        size = parts_of(self.loops[axis].length, parts_of(parts, step) * step * multiple) * multiple
        if "transposed" in self.motions and axis >= len(self.loops) - 2:
            # Or the first tile's last block would begin before the array.
            size = unsimplified("max", size, SMALLEST_TRANSPOSED)
        size = unsimplified("min", size, self.tile[axis])
        return self._replace(tile=(*self.tile[:axis], size, *self.tile[axis + 1 :]))

    def prefetch_bytes(self, access: int, guess: Guesses) -> int:
        """How many bytes ahead of its present address an access should be prefetched."""
        if not self.loops:
            return 0
        vector, (*_, outer, inner) = self.loops[self.vector], self.loops
        stride, strided = vector.strides[access], self.motions[access] == "strided"
        run, rows = abs(stride) * guess(self.tile[self.vector]), max(guess(self.tile[-1]), 1)
        if inner is not vector:
            if strided:
                return 64 * stride
            if run >= _PAGE // 4:  # along each of the tile's rows, or else in the next tile
                return max(_PAGE // rows, 4 * CACHE_LINE)
            return inner.strides[access] * rows
        if strided:  # the next line of the rows that it cuts across
            return CACHE_LINE if outer.strides[access] > 0 else -CACHE_LINE
        if run >= _PAGE or not outer.strides[access]:
            return _PAGE
        return -(-_PAGE // max(run, CACHE_LINE)) * outer.strides[access]


def parts_of(total: Dim, each: Dim) -> Dim:
    """How many parts of at most `each`, which is not 0, make up `total`."""
    return 1 if same(total, each) else (total + each - 1) // each


def evenly(total: Dim, most: Dim, multiple: int) -> Dim:
    """The size of the fewest equal parts of about `most` at most."""
    parts = unsimplified("max", parts_of(total, most), 1)
    return unsimplified("max", parts_of(total, parts * multiple), 1) * multiple


def _spans(tile: Dim, length: Dim) -> bool:
    return same(tile, unsimplified("max", 1, length))


def within(low: Dim, size: Dim, high: Dim) -> Dim:
    return unsimplified("max", low, unsimplified("min", size, high))


def tile_nest(
    nest: Nest,
    addresses: Sequence[Address],
    guess: Guesses,
    *,
    whole: bool,
    movable: Collection[int] = (),
) -> Tiling:
    """`whole` makes it a single tile. The `movable` accesses could be copied into any order."""
    order = agreed_order(nest.extents, addresses, guess)
    in_turn = nest.reduction and nest.reduction.reducer.in_turn
    if in_turn:
        order = [n for n in order if n not in nest.reduced]
        order += [n for n in nest.extents if n in nest.reduced]

    def loop_of(name: int) -> Loop:
        length, steps = nest.extents[name], tuple([a.strides.get(name, 0) for a in addresses])
        guesses = max(guess(length), 1), tuple(map(guess, steps))
        return Loop(length, steps, *guesses, name in nest.reduced, (name,))

    natural = _merged(map(loop_of, order))
    reads, itemsizes = len(nest.loads), tuple(address.itemsize for address in addresses)
    if not natural and not nest.reduction:
        return Tiling((), 0, (), tuple("forward" for _ in addresses), whole=True)
    if not natural or (in_turn and natural[0].reduced):
        natural.insert(0, _one_step(itemsizes))
    eligible = [loop for loop in natural if not (in_turn and loop.reduced)]
    chosen = eligible[-1]
    if chosen.extent < (64 if chosen.reduced else 16):
        chosen = min(
            reversed(eligible), key=lambda loop: _cycles(loop, nest.work, itemsizes, reads, movable)
        )
    loops = sorted(natural, key=lambda loop: (loop.reduced, loop is chosen))

    # Loops of one step, so that one row and many share a kernel.
    idle = (0,) * len(addresses)
    if nest.reduction and not loops[-1].reduced:
        loops.append(_one_step(idle, reduced=True))
    if loops[0] is chosen or loops[0].reduced:
        loops.insert(0, _one_step(idle))
    vector = next(i for i, loop in enumerate(loops) if loop is chosen)

    motions: list[Motion] = []
    for i, (address, stride) in enumerate(zip(addresses, chosen.steps, strict=True)):
        known = {step * address.itemsize: motion for motion, step in STEPS.items()}
        motion = known.get(stride, "strided") if isinstance(stride, int) else "strided"
        if i < reads:
            motions.append(motion if address.strides else "fixed")
        else:
            motions.append("strided" if motion == "backward" else motion)
    if whole:
        return Tiling(tuple(loops), vector, tuple(x.length for x in loops), tuple(motions), True)
    tiling = Tiling(tuple(loops), vector, _tile(loops, vector, motions, itemsizes), tuple(motions))
    return _with_transposed_reads(tiling, nest, itemsizes, guess)


def _with_transposed_reads(
    tiling: Tiling, nest: Nest, itemsizes: Sequence[int], guess: Guesses
) -> Tiling:
    """A tile lies along the last two loops: the vector loop, and the one that a read follows."""
    loops, vector = tiling.loops, tiling.loops[tiling.vector]
    if (nest.reduction and nest.reduction.reducer.in_turn) or any(x.indirect for x in nest.loads):
        return tiling
    few = math.prod(loop.extent for loop in loops) <= TILE
    if few or guess.least(vector.length) < SMALLEST_TRANSPOSED or tiling.vector < len(loops) - 2:
        return tiling

    def reads_along(loop: Loop) -> list[int]:
        is_long = guess.least(loop.length) >= SMALLEST_TRANSPOSED
        return [
            i
            for i in range(len(nest.loads))
            if is_long and tiling.motions[i] == "strided" and same(loop.steps[i], itemsizes[i])
            if itemsizes[i] <= 8
            # The tiles' partial results are few only beside an operand that spans all the loops.
            if not nest.reduction or all(x.strides[i] or x.extent == 1 for x in loops)
        ]

    # The loops of a reduction keep their order.
    others = [loop for loop in loops[-2 if nest.reduction else 0 :] if loop is not vector]
    across = max(others, key=lambda loop: len(reads_along(loop)), default=None)
    if not across or not (transposed := reads_along(across)[:_MOST_TRANSPOSED]):
        return tiling
    if not nest.reduction:
        loops = (*(loop for loop in others if loop is not across), across, vector)
    height, width = transposed_tile(max(itemsizes[i] for i in transposed))
    tile: list[Dim] = [1] * (len(loops) - 2)
    tile += (within(1, loop.length, width if loop is vector else height) for loop in loops[-2:])
    _fill(tile, loops, reversed(range(len(loops) - 2)), TILE)
    motions = tuple(
        "transposed" if i in transposed else each for i, each in enumerate(tiling.motions)
    )
    return Tiling(loops, tiling.vector, tuple(tile), motions)


def rereads(address: Address, extents: Mapping[int, int]) -> bool:
    still = (n for name, n in extents.items() if same(address.strides.get(name, 0), 0))
    return math.prod(still) >= _REREAD


def _merged(loops: Iterable[Loop]) -> list[Loop]:
    """Drop loops of one step, and collapse two loops that every access crosses contiguously."""
    merged: list[Loop] = []
    for loop in loops:
        if same(loop.length, 1):
            continue
        outer = merged[-1] if merged and merged[-1].reduced == loop.reduced else None
        if outer and same_shape(outer.steps, tuple(step * loop.length for step in loop.steps)):
            merged[-1] = loop._replace(
                length=outer.length * loop.length,
                extent=outer.extent * loop.extent,
                names=outer.names + loop.names,
            )
        else:
            merged.append(loop)
    return merged


def _cycles(
    loop: Loop, work: int, itemsizes: Sequence[int], reads: int, movable: Collection[int]
) -> float:
    """Roughly what an element costs if this is the vector loop, with vectors of 8."""
    each = 2 + work / 3
    for i, (stride, itemsize) in enumerate(zip(loop.strides, itemsizes, strict=True)):
        if abs(stride) not in (0, itemsize):
            close = stride / itemsize in STEPS.values()
            each += 1 if i in movable else 3 if close else 5 if i < reads else 8
    per_row = 6 + (12 if loop.extent % 8 else 0) + (20 if loop.reduced else 0)
    return (math.ceil(loop.extent / 8) * each + per_row) / loop.extent


def _tile(
    loops: Sequence[Loop], vector: int, motions: Sequence[Motion], itemsizes: Sequence[int]
) -> tuple[Dim, ...]:
    """A box of about `TILE` elements, in which the cache lines that are touched are used whole."""
    tile: list[Dim] = [1] * len(loops)
    fill = partial(_fill, tile, loops)
    kept = [axis for axis in reversed(range(len(loops))) if not loops[axis].reduced]
    if loops[-1].reduced:
        fill(range(len(loops) - 1, kept[0], -1), _chunk(loops, vector, itemsizes))
        fill(kept, unsimplified("max", TILE, 64 * product(tile) if vector == kept[0] else 0))
        return tuple(tile)
    strided = [i for i, motion in enumerate(motions) if motion in WITH_GAPS]
    longest = TILE
    if strided and math.prod(loop.extent for loop in loops[:-1]) > 1:
        kept[1:] = sorted(kept[1:], key=lambda a: min(abs(loops[a].strides[i]) for i in strided))
        # Lines that are a power of two apart compete for a few places in the cache.
        longest = min(512, *(16 * _PAGE // math.gcd(loops[-1].strides[i], _PAGE) for i in strided))
    fill(kept[:1], longest)
    fill(kept[1:], TILE)
    return tuple(tile)


def _fill(
    tile: list[Dim], loops: Sequence[Loop], axes: Iterable[int], elements: Dim | None
) -> None:
    """Grow a tile along these axes in turn, to about so many elements, or as far as they go."""
    for axis in axes:
        most = loops[axis].length
        if elements is not None:
            most = unsimplified("min", most, elements // product(tile))
        tile[axis] = unsimplified("max", 1, most)


def _chunk(loops: Sequence[Loop], vector: int, itemsizes: Sequence[int]) -> Dim | None:
    """How many values of a reduction a tile accumulates, or None for all. Threads have no say."""
    count = product(loop.length for loop in loops if loop.reduced)
    outputs = product(loop.length for loop in loops if not loop.reduced)
    if loops[vector].reduced:
        wanted = TILE
    else:
        # Each step is then a new row in memory, and a processor follows only so many at once.
        wanted = 32 if max(map(abs, loops[-1].strides)) >= _PAGE // 2 else 256
    # The tiles' partial results may take a sixteenth of the memory that the largest operand does.
    moving = [[loop for loop in loops if loop.strides[i]] for i in range(len(itemsizes))]
    size, spanned = max(
        zip(itemsizes, moving, strict=True),
        key=lambda pair: pair[0] * math.prod(loop.extent for loop in pair[1]),
    )
    room = unsimplified("max", size * product(loop.length for loop in spanned) // 16, 1 << 16)
    most_pieces = room // unsimplified("max", 8 * outputs, 1)
    if bounds(count)[1] <= 4 * wanted or bounds(most_pieces)[1] < 2:
        return None
    return unsimplified("max", wanted, parts_of(count, unsimplified("max", most_pieces, 1)))
