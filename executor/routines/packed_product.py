"""Products with weights that are packed in panels. Constant weights are packed once."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph.dtypes import Array, DType
from minigraph.core.graph.ir import Node, Value
from minigraph.core.graph.sizes import Dim, Shape, product, same, unsimplified
from minigraph.core.graph.spec import Spec
from minigraph.executor.binding.binder import Binder
from minigraph.executor.binding.nests import copied, copy, variables
from minigraph.executor.commands.memory import ALIGNMENT, MemRef, Slot
from minigraph.executor.commands.tree import Launch, Time
from minigraph.executor.llvm import packed_product as kernels
from minigraph.executor.llvm.compiler import host, routine
from minigraph.executor.llvm.packed_product import Variant, Words
from minigraph.executor.llvm.product import LONGEST_STRETCH
from minigraph.executor.loops.caches import second_level_bytes
from minigraph.executor.loops.tiling import CACHE_LINE, evenly, parts_of, within
from minigraph.executor.schedule.epilogues import Epilogue

NO_EPILOGUE = Epilogue()
_BLOCKS_IN_CACHE = 12  # a task's panels share it with the next task's, and with the left operand
_MOST_TASK_ROWS, _FEWEST_TASK_ROWS = 768, 24
_TASKS_PER_THREAD = 4
_SUMS_IN_FLIGHT = 8  # with fewer, each multiplication waits for the one before
_EACH = Time(0.25, 2)  # multiplication of a vector
_MEMORY_BOUND = 4  # rows; fewer take as long
_FEWEST_ROWS_FOR_BLAS = 16

# For each constant, its panels by their shape. The programs for other sizes share them.
_packed: weakref.WeakKeyDictionary[Value, dict[Shape, Value]] = weakref.WeakKeyDictionary()


class Operands(NamedTuple):
    """Views whose axes are, in turn, those that are named here. Any may be several, or none."""

    left: MemRef  # groups, rows, depth. If it is depthwise, its columns lie side by side too
    weights: MemRef  # groups, depth, the one axis of columns
    result: MemRef  # groups, rows, columns, which lie side by side
    others: Sequence[MemRef]  # the epilogue's: as the result, or else the same all along a row
    group_axes: int


def refusal(x: Spec, *_: Spec, **__: Any) -> str:
    rows = product(x.shape[:-1])
    is_few = isinstance(rows, int) and rows < _FEWEST_ROWS_FOR_BLAS
    return "" if is_few or host().multiplies_well else "BLAS is quicker on this processor"


def bind(
    w: Binder, node: Node, x: MemRef, weights: MemRef, *others: MemRef, then: Epilogue = NO_EPILOGUE
) -> list[MemRef]:
    """`x @ weights`, where those are one constant matrix."""
    result = w.new_memory(node.outputs[0], range(len(x.shape)))
    spread = [along_rows(w, each, result.shape, len(x.shape) - 1) for each in others]
    multiply(w, Operands(x, weights, result, spread, 0), then, node.inputs[1])
    w.release(*spread)
    return [result]


def along_rows(w: Binder, x: MemRef, shape: Shape, axis: int) -> MemRef:
    """`x` broadcast to `shape`, and copied if its elements along `axis` lie apart."""
    lacking = len(shape) - len(x.shape)
    x = x._replace(shape=(*[1] * lacking, *x.shape), strides=(*[0] * lacking, *x.strides))
    if not any(
        map(same, (x.shape[axis], x.strides[axis], x.strides[axis]), (1, 0, x.dtype.itemsize))
    ):
        x = copied(w, x, [*(a for a in range(len(shape)) if a != axis), axis])
    strides = (0 if same(n, 1) else s for n, s in zip(x.shape, x.strides, strict=True))
    return x._replace(shape=shape, strides=tuple(strides))


def multiply(
    w: Binder, operands: Operands, then: Epilogue, source: Value, *, depthwise: bool = False
) -> None:
    """`source` is the value that the weights are a view of."""
    left, weights, result, others, group_axes = operands
    columns: Any = result.shape[-1]
    kept = len(result.shape) - 1
    arrays = [left, result, *others]
    axes = [(n, *(x.strides[i] for x in arrays)) for i, n in enumerate(result.shape[:-1])]
    groups, rows = product(result.shape[:group_axes]), product(result.shape[group_axes:-1])
    row_axes = [*_merged(axes[group_axes:]), *_merged(axes[:group_axes])] or [
        (1, *[0] * len(arrays))
    ]
    terms = _merged(list(zip(left.shape[kept:], left.strides[kept:], strict=True)))
    (run, step), *run_axes = terms or [(1, left.dtype.itemsize)]
    depth = product(left.shape[kept:])
    variant = Variant(
        left.dtype,
        *_tile(left.dtype, rows, columns, depthwise),
        depthwise,
        same(step, left.dtype.itemsize),
        tuple(not same(x.strides[-1], 0) for x in others),
        then.operations,
    )
    with w.unless_empty([groups, rows]):
        packed = _pack(w, weights, source, group_axes, variant.panel_columns)
        panels: Any = parts_of(columns, variant.panel_columns)
        vectors = groups * depth * panels * variant.vectors
        work = vectors * unsimplified("max", rows, _MEMORY_BOUND)
        threads = w.threads_for(work, _EACH.usual * (1 + depthwise))
        height, width = _task_size(w, variant, groups, rows, panels, w.guess(depth), threads)
        tasks = groups * parts_of(rows, height) * parts_of(panels, width)
        threads = within(1, threads, tasks)
        passes = parts_of(w.guess(height), variant.rows)
        ahead = 0 if w.guess(passes) <= 1 or width >= panels else _prefetch_step(variant, passes)
        stretch = evenly(depth, LONGEST_STRETCH, 1)
        fitting = _terms_in_cache(variant) // variant.panels
        has_legs = width == variant.panels and w.guess(passes) > 1 and w.guess(depth) > fitting
        leg = stretch * max(fitting // LONGEST_STRETCH, 1) if has_legs else depth
        sizes = tasks, rows, columns, panels, depth, run, step, stretch, leg, height, width, ahead
        words = [*Words[Dim](*sizes, len(row_axes), len(run_axes) or 1)]
        words += (word for axis in (*row_axes, *(run_axes or [(1, 0)])) for word in axis)
        runs = product(size for size, _ in run_axes)
        scratch = w.scratch(threads, kernels.scratch_bytes(variant, height, runs, has_legs))
        kernel = partial(routine, kernels.packed_product_text, variant)
        w.emit(Launch(kernel, words, [packed, *arrays], w.time(work, _EACH), threads, scratch))
        w.release(scratch, packed)


def _merged(axes: Sequence[Shape]) -> list[Shape]:
    """Axes, each a size and its strides, joined wherever they can be. The innermost comes first."""
    merged: list[Shape] = []
    for size, *strides in (axis for axis in reversed(axes) if not same(axis[0], 1)):
        if merged and all(map(same, strides, (merged[-1][0] * s for s in merged[-1][1:]))):
            merged[-1] = (merged[-1][0] * size, *merged[-1][1:])
        else:
            merged.append((size, *strides))
    return merged


def _tile(dtype: DType, rows: Dim, columns: int, depthwise: bool) -> tuple[int, int, int, int]:
    """Lanes, vectors, panels and rows. The first two depend on the columns alone."""
    lanes = min(host().vector_bytes // dtype.itemsize, 1 << columns.bit_length() - 1)
    registers = host().vector_registers
    widths = [n for n in ((4, 3, 2, 1) if registers > 16 else (2, 3, 1)) if n * lanes <= columns]
    vectors = min(widths, key=lambda n: parts_of(columns, n * lanes) * (n + 0.25 * (n < widths[0])))
    most_sums = registers * 3 // 4
    panels = 1 if depthwise or vectors > 1 or columns == lanes else 2
    tallest = min(6 if vectors * panels > 1 else 8, most_sums // (vectors * panels))
    height: Any = tallest
    if isinstance(rows, int):
        height = parts_of(rows, parts_of(rows, tallest)) if rows else 1
    while not depthwise and height * vectors * panels < _SUMS_IN_FLIGHT:
        if panels * vectors * lanes >= columns or height * vectors * (panels + 1) > most_sums:
            break
        panels += 1
    return lanes, vectors, panels, height


def _terms_in_cache(variant: Variant) -> int:
    """How many rows of a panel a task may keep in the cache."""
    panel_row = variant.panel_columns * variant.dtype.itemsize
    return second_level_bytes() // _BLOCKS_IN_CACHE // panel_row


def _task_size(
    w: Binder, variant: Variant, groups: Dim, rows: Dim, panels: int, depth: int, threads: Dim
) -> tuple[Dim, int]:
    """The rows and panels of a task. Threads share out the larger operand."""
    wanted: Any = 1 if same(threads, 1) else _TASKS_PER_THREAD * w.thread_limit
    wanted = parts_of(wanted, max(w.guess(groups), 1))
    fitting = _terms_in_cache(variant) // max(depth, 1)
    blocks = parts_of(panels, max(fitting, 1))
    if w.guess(rows) < wanted * _FEWEST_TASK_ROWS:
        blocks = max(blocks, wanted)
    width: Any = evenly(panels, parts_of(panels, blocks), variant.panels)
    parts = parts_of(wanted, parts_of(panels, width))
    most = within(_FEWEST_TASK_ROWS, parts_of(rows, parts), _MOST_TASK_ROWS)
    return evenly(rows, most, variant.rows), width


def _prefetch_step(variant: Variant, passes: Any) -> int:
    """A task goes over its panels so many times."""
    return min(
        CACHE_LINE, -(-4 * variant.lanes * variant.dtype.itemsize * variant.panels // passes)
    )


def _pack(w: Binder, weights: MemRef, source: Value, group_axes: int, width: int) -> MemRef:
    """For each group and each panel, `width` columns of all the depth."""
    *outer, columns = weights.shape
    shape = (*outer[:group_axes], parts_of(columns, width), *outer[group_axes:], width)
    if (constant := source.constant) is None:
        packed = w.allocate(shape, weights.dtype, movable=True)
        _fill(partial(copy, w), weights, packed, group_axes)
        return packed
    if shape not in (known := _packed.setdefault(source, {})):
        array = _aligned(shape, weights.dtype)

        def assign(part: MemRef, target: MemRef) -> None:
            _viewed(array, target)[...] = _viewed(constant, part)

        _fill(assign, weights, MemRef.dense(Slot(None), shape, weights.dtype), group_axes)
        known[shape] = Value.holding(array)
    return w.memref(known[shape])


def _fill(
    move: Callable[[MemRef, MemRef], None], weights: MemRef, packed: MemRef, axis: int
) -> None:
    """The whole panels, and then the last, which ends with the last column."""
    columns, width, at = weights.shape[-1], packed.shape[-1], variables(len(packed.shape))
    whole = columns // width
    for first, count, start in (
        (0, whole, 0),
        (whole, packed.shape[axis] - whole, columns - width),
    ):
        if count:
            target = packed.part(axis, first, count)
            column = start + at[axis] * width + at[-1]
            move(weights.view(target.shape, (*at[:axis], *at[axis + 1 : -1], column)), target)


def _aligned(shape: Any, dtype: DType) -> Array:
    size: Any = product(shape) * dtype.itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def _viewed(array: Array, part: Any) -> Array:
    """A part of `array`, which is the memory of the part's slot."""
    as_strided = np.lib.stride_tricks.as_strided
    start = as_strided(array, (2, 1), (part.offset, 0))[1]
    return as_strided(start, part.shape, part.strides)
