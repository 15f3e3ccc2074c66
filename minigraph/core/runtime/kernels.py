"""Running an op's NumPy kernel: in blocks and on threads where that pays, and checked."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op
from minigraph.core.graph.spec import Spec
from minigraph.core.runtime import thread_pool
from minigraph.core.runtime.buffers import allocate

# Elements in a block: few enough that a kernel's temporaries stay in the cache, and enough that
# threads seldom wait for each other at the interpreter lock.
_BLOCK = 1 << 16
_SMALLEST_SPLIT = 1 << 12
# How much longer than float32 an element takes in NumPy.
_SLOWDOWN = {"float16": 3, "bfloat16": 3, "float64": 2, "complex64": 6, "complex128": 8}


@dataclass(frozen=True)
class OftenUfunc:
    """A kernel that for some dtypes comes down to a ufunc, which writes straight into a result."""

    kernel: Callable[..., Any]
    ufunc_for: Callable[..., np.ufunc | None]  # (the first operand's dtype, **attrs)

    def __call__(self, *arrays: Array, **attrs: Any) -> Any:
        ufunc = self.ufunc_for(arrays[0].dtype, **attrs)
        return ufunc(*arrays) if ufunc else self.kernel(*arrays, **attrs)


def ufunc_on(family: dt.Family, ufunc: np.ufunc, otherwise: Callable[..., Any]) -> OftenUfunc:
    return OftenUfunc(otherwise, lambda dtype: ufunc if dt.within(dtype, family) else None)


def _ufunc_of(op: Op, dtype: dt.DType, attrs: Mapping[str, Any]) -> np.ufunc | None:
    if isinstance(op.kernel, OftenUfunc):
        return op.kernel.ufunc_for(dtype, **attrs)
    return op.kernel if isinstance(op.kernel, np.ufunc) and not attrs else None


def bound_kernel(
    op: Op, dtypes: Sequence[dt.DType], attrs: Mapping[str, Any], spec: Spec
) -> Callable[..., Array]:
    """`run_kernel` specialised for a built-in op with one output, of these dtypes and this spec."""
    if op.kind == "elementwise":
        size = math.prod(spec.shape)
        if size > _BLOCK or nanoseconds(op, dtypes[0], size) > thread_pool.NANOSECONDS_PER_THREAD:
            return lambda *arrays: run_kernel(op, arrays, attrs, [spec])[0]
        if spec.shape and (ufunc := _ufunc_of(op, dtypes[0], attrs)):
            return ufunc
    kernel = op.kernel

    def run(*arrays: Array) -> Array:
        result = kernel(*arrays, **attrs)
        return _checked(result[0] if isinstance(result, tuple) else result, spec)

    return run


def run_kernel(
    op: Op,
    arrays: Sequence[Array],
    attrs: Mapping[str, Any],
    specs: Sequence[Spec],
    wanted: Sequence[bool] | None = None,
) -> list[Any]:
    """The op's outputs, which are sure to match `specs`. One that is not wanted may be None."""
    first = specs[0]
    splits = op.kind == "elementwise" and op.cost and len(specs) == 1
    if splits and math.prod(first.shape) >= _SMALLEST_SPLIT:
        results = _run_in_blocks(op, arrays, attrs, first)
    elif op.skips_outputs:
        results = op.kernel(*arrays, **attrs, wanted=wanted or [True] * len(specs))
    else:
        results = op.kernel(*arrays, **attrs)
    if len(specs) == 1 and not isinstance(results, tuple):
        return [_checked(results, first)]
    if not isinstance(results, tuple | list) or len(results) != len(specs):
        raise ShapeError(f"the kernel must return {len(specs)} arrays, as its inference does")
    return [
        None if wanted and not wanted[i] else _checked(results[i], spec)
        for i, spec in enumerate(specs)
    ]


def _checked(result: Any, spec: Spec) -> Array:
    array = np.asarray(result)
    if array.dtype != spec.dtype:
        got = "None" if result is None else f"dtype {array.dtype}"
        raise DTypeError(f"the kernel returned {got}, but its type inference says {spec.dtype}")
    if array.shape != spec.shape and (
        array.ndim != spec.ndim
        or any(size not in (None, got) for size, got in zip(spec.shape, array.shape, strict=True))
    ):
        raise ShapeError(
            f"the kernel returned shape {array.shape}, but its shape inference says {spec.shape}"
        )
    return array


def nanoseconds(op: Op, dtype: dt.DType, elements: int) -> float:
    return op.cost * _SLOWDOWN.get(dt.name_of(dtype), 1) * elements


def _descends(array: Array) -> bool:
    """Whether its axes lie in C order, as those of a ufunc's result then do."""
    steps = [abs(s) for n, s in zip(array.shape, array.strides, strict=True) if s and n > 1]
    return steps == sorted(steps, reverse=True)


def _run_in_blocks(op: Op, arrays: Sequence[Array], attrs: Mapping[str, Any], spec: Spec) -> Any:
    size, kernel = math.prod(spec.shape), op.kernel
    threads = thread_pool.threads_for(nanoseconds(op, arrays[0].dtype, size))
    direct = _ufunc_of(op, arrays[0].dtype, attrs)
    if threads == 1 and size <= _BLOCK:
        return kernel(*arrays, **attrs)

    # The iterator lays the result out as a ufunc would, and merges the axes that it can.
    shaped = [array for array in arrays if array.ndim]
    in_order = all(_descends(array) for array in shaped)
    operands: list[Any] = [*shaped, allocate(spec.shape, spec.dtype) if in_order else None]
    walk = np.nditer(
        operands,
        op_flags=[["readonly"]] * len(shaped) + [["writeonly", "allocate"]],  # type: ignore[arg-type]
        op_dtypes=[*(array.dtype for array in shaped), spec.dtype],
    )
    *views, target = walk.itviews

    def run_block(key: tuple[Any, ...]) -> None:
        parts = iter(views)
        blocks = [next(parts)[key] if array.ndim else array for array in arrays]
        if direct:
            direct(*blocks, out=target[key])
        else:
            target[key] = _checked(kernel(*blocks, **attrs), Spec(target[key].shape, spec.dtype))

    share = -(-size // threads)
    thread_pool.for_each(
        run_block, list(_blocks(target.shape, share if direct else min(share, _BLOCK))), threads
    )
    return walk.operands[-1]


def _blocks(shape: tuple[int, ...], most: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut `shape` into blocks of about `most` elements."""
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= most)
    step = -(-most // math.prod(shape[axis + 1 :]))
    for outer in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))
