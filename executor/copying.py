"""Native copies into C order. NumPy's use one core, and no vectors where the order changes."""

import functools

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.buffers import allocate
from minigraph.core.dtypes import Array
from minigraph.core.ir import Value
from minigraph.core.sizes import symbol
from minigraph.core.spec import spec_of
from minigraph.executor import crew
from minigraph.executor.llvm.compiler import Kernel, compiled
from minigraph.executor.llvm.structure import Target, pack_parameters, structure_of
from minigraph.executor.loops.addresses import Address, dense_strides
from minigraph.executor.loops.layout import lay_out
from minigraph.executor.loops.nest import Load, Nest, Store

SMALLEST_COPIED = 1 << 16  # elements
_NANOSECONDS_PER_BYTE = 0.05


def copied(array: Array) -> Array:
    if array.size < SMALLEST_COPIED or array.flags.c_contiguous:
        return np.array(array, order="C")
    result = allocate(array.shape, array.dtype)
    kernel, parameters = _copier(array.shape, array.strides, array.itemsize)
    nanoseconds = result.nbytes * _NANOSECONDS_PER_BYTE
    crew.run(kernel, parameters, (array, result), crew.threads_for(nanoseconds), 0, nanoseconds)
    return result


def reshaped(array: Array, shape: tuple[int, ...]) -> Array:
    """A view wherever NumPy gives one."""
    if array.size < SMALLEST_COPIED:
        return array.reshape(shape)
    try:
        return np.reshape(array, shape, copy=False)
    except ValueError:
        return copied(array).reshape(shape)


@functools.lru_cache(64)
def _copier(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> tuple[Kernel, bytes]:
    words = dt.complex128 if size == 16 else np.dtype(f"u{size}")  # one kernel for each size
    value, extents = Value(spec_of(shape, words)), dict(enumerate(shape))
    at = tuple(map(symbol, extents))
    nest = Nest({**extents}, (Load(value, at),), (Store(value, at, 0),))
    both = strides, dense_strides(shape, range(len(shape)), size)
    addresses = [Address(0, {n: s for n, s in enumerate(each) if s}, size) for each in both]
    layout = lay_out(nest, extents, addresses, whole=False)
    parameters = pack_parameters(nest, layout, [Target(0, 0), Target(1, 0)], 1)
    return compiled(structure_of(nest, layout)), parameters
