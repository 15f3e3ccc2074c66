"""`argsort` natively: many short rows by a bitonic network, others by a radix sort.

A thread takes whole rows, or all threads share a long one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import Dim, bounds, limited, product, symbol, unsimplified
from minigraph.core.graph.spec import Spec
from minigraph.executor.binding.binder import Binder
from minigraph.executor.binding.nests import clear, copied, run_nest, variables
from minigraph.executor.commands.memory import ALIGNMENT, MemRef
from minigraph.executor.commands.tree import For, If, Launch, Swap, Time, time_of
from minigraph.executor.llvm import bitonic, radix
from minigraph.executor.llvm.compiler import host, routine
from minigraph.executor.loops.nest import Load, Nest, Store
from minigraph.executor.loops.tiling import CACHE_LINE, parts_of, within

_FEWEST_ELEMENTS = 1 << 13
_PIECE = 1 << 15  # elements, whose words stay in the second-level cache
_ROWS_PER_THREAD = 2
_EACH = Time(5, 100)  # element


def refusal(x: Spec, *, wanted: Sequence[bool], axis: int, repeated: bool, **_: Any) -> str:
    if not wanted[1]:
        return "NumPy is quicker on values alone"
    length = x.shape[axis] if x.ndim else 1
    if not x.ndim or (isinstance(x.size, int) and x.size < _FEWEST_ELEMENTS):
        return "it is small"
    if isinstance(length, int) and not 2 <= length < 1 << 32:
        return f"NumPy is quicker on rows of {length}"
    return ""


def bind(
    w: Binder, node: Node, x: MemRef, *, axis: int, descending: bool, **_: Any
) -> list[MemRef | None]:
    last = [*(each for each in range(len(x.shape)) if each != axis), axis]
    moved = x._replace(
        shape=tuple(x.shape[a] for a in last), strides=tuple(x.strides[a] for a in last)
    )
    shape = (product(moved.shape[:-1]), length := x.shape[axis])
    is_short = isinstance(length, int) and length <= bitonic.LONGEST_ROW
    by_network = is_short and w.guess(shape[0]) >= host().vector_bytes // 8
    rows = moved.reshaped(shape)
    # A network reads neighbouring rows together. A radix sort would use little of each cache line.
    if not rows or (not by_network and abs(w.guess(rows.strides[1])) >= CACHE_LINE):
        rows = MemRef.dense(copied(w, moved).slot, shape, x.dtype)
    indices = w.new_memory(node.outputs[1], last)
    order = MemRef.dense(indices.slot, shape, dt.int64)
    with w.unless_empty(x.shape):
        if by_network:
            _sort_short(w, rows, order, -descending)
        else:
            is_many = w.guess(shape[0]) >= _ROWS_PER_THREAD * w.thread_limit
            longest = _PIECE * (4 if is_many else 2)  # for one thread
            with w.collecting() as by_rows:
                _sort_rows(w, rows, order, -descending)
            with w.collecting() as in_pieces:
                if bounds(length)[1] > longest:
                    _sort_long(w, rows, order, -descending)
            w.when(longest - length, by_rows, in_pieces)
    w.release(rows)
    if w.scope.last_use[node.outputs[0]] == w.scope.now:
        return [None, indices]
    return [_gathered(w, node.outputs[0], x, indices, axis), indices]


def _gathered(w: Binder, value: Value, x: MemRef, indices: MemRef, axis: int) -> MemRef:
    at, values = variables(len(x.shape)), w.new_memory(value)
    source = Load(value, (*at[:axis], 0, *at[axis + 1 :]), indirect=((axis, 0),))
    loads = Load(Value(indices.spec), at), source
    run_nest(w, Nest(dict(enumerate(x.shape)), loads, (Store(value, at, 1),)), [indices, x, values])
    return values


def _sort_short(w: Binder, rows: MemRef, order: MemRef, flip: int) -> None:
    (count, length), lanes = rows.shape, host().vector_bytes // 8
    per_row, per_element = rows.strides
    assert isinstance(length, int)
    padded = 1 << (length - 1).bit_length()
    passes, each = list(bitonic.passes(padded)), lanes * max(1, 512 // padded)
    words = bitonic.Words[Dim](
        parts_of(count, each), count, each, length, padded, per_row, per_element, flip, len(passes)
    )
    given = [*words, *(word for each in passes for word in each)]
    variant = bitonic.network_text, (rows.dtype, lanes)
    _launch(w, *variant, given, [rows, order], count * length, 8 * lanes * padded + ALIGNMENT)


def _sort_rows(w: Binder, rows: MemRef, order: MemRef, flip: int) -> None:
    (count, length), (per_row, per_element) = rows.shape, rows.strides
    each = unsimplified("max", 1, _PIECE // 8 // unsimplified("max", length, 1))
    words = radix.Words[Dim](parts_of(count, each), count, each, length, per_row, per_element, flip)
    _launch(w, radix.rows_text, rows.dtype, words, [rows, order], count * length, 16 * length)


def _sort_long(w: Binder, rows: MemRef, order: MemRef, flip: int) -> None:
    (count, length), (per_row, per_element) = rows.shape, rows.strides
    tasks = parts_of(length, _PIECE)
    words = radix.Words[Dim](tasks, length, _PIECE, length, per_row, per_element, flip)
    halves = [w.allocate((length,), dt.int64, movable=True) for _ in range(2)]
    halves[0].slot.may_swap_with(halves[1].slot)
    counts, flag = w.allocate((words.tasks, radix.BUCKETS), dt.uint32), w.allocate((), dt.bool_)
    index = limited(f"?row.{len(w.arena.slots)}", bounds(count)[1])
    row, target = (each.part(0, symbol(index), 1) for each in (rows, order))

    def phase(which: int, step: int, into: MemRef) -> None:
        given = words._replace(phase=which, step=step)
        _launch(w, radix.pieces_text, rows.dtype, given, [row, halves[0], into, counts], length)

    def one_round(number: int) -> None:
        for digit in range(radix.DIGITS):
            phase(radix.COUNT if digit else radix.FILL, digit or number, target)
            _launch(w, radix.offsets_text, None, [words.tasks, length], [counts, flag], 1)
            with w.collecting() as scattering:
                phase(radix.SCATTER, digit, halves[1])
                w.emit(Swap(halves[0].slot, halves[1].slot))
            w.emit(If(flag, scattering))

    with w.collecting() as body:
        first, *others = radix.rounds_of(rows.dtype)
        one_round(first)
        with w.collecting() as later:
            for number in others:
                one_round(number)
        if first == radix.HIGH_ALONE:
            clear(w, flag)
            phase(radix.SETTLE, 0, flag)
            later = [If(flag, later)]
        w.commands += later
        phase(radix.FINISH, 0, target)
    w.emit(For(index, 0, count, 1, body, w.time(count, time_of(body))))
    w.release(*halves, counts, flag)


def _launch(
    w: Binder,
    text: Callable[[Any], str],
    variant: Any,
    words: Sequence[Dim],
    arrays: Sequence[MemRef],
    elements: Dim,
    own_bytes: Dim | None = None,
) -> None:
    threads = within(1, w.threads_for(elements, _EACH.usual), words[0])
    scratch = None if own_bytes is None else w.scratch(threads, own_bytes)
    kernel = partial(routine, text, variant)
    w.emit(Launch(kernel, words, arrays, w.time(elements, _EACH), threads, scratch))
    w.release(*[scratch] if scratch else [])
