"""Arrays that lie against unreadable pages, so that a stray load or store ends the process."""

import ctypes
import mmap

import numpy as np

_PAGE = mmap.PAGESIZE
_NO_ACCESS = 0


def _protect(address, length, access):
    libc = ctypes.CDLL(None, use_errno=True)
    failed = libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(length), access)
    assert not failed, ctypes.get_errno()


def fenced(shape, dtype, strides, at_end=True, gap=0):
    """An array whose last byte, or else its first, is `gap` bytes from a fence."""
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    if 0 in shape:
        return np.empty(shape, dtype)
    below = -sum(reach for reach in reaches if reach < 0)
    span = sum(map(abs, reaches)) + np.dtype(dtype).itemsize + gap
    inside = -(-span // _PAGE) * _PAGE
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * _PAGE), np.uint8)
    memory[:] = 0xA5
    for fence in (0, _PAGE + inside):
        _protect(memory.ctypes.data + fence, _PAGE, _NO_ACCESS)
    start = _PAGE + (inside - span if at_end else gap)
    return np.ndarray(shape, dtype, memory, start + below, strides)


def fenced_copy(array, order=None, steps=None, at_end=True, gap=0):
    """`array` on read-only pages, with its axes in `order` and every `steps[axis]`th place used."""
    strides, stride = [0] * array.ndim, array.itemsize
    for axis in reversed(order or range(array.ndim)):
        strides[axis] = stride * (steps[axis] if steps else 1)
        stride = abs(strides[axis]) * array.shape[axis]
    copy = fenced(array.shape, array.dtype, strides, at_end, gap)
    copy[...] = array
    if copy.size:
        _protect(copy.base.ctypes.data + _PAGE, copy.base.size - 2 * _PAGE, mmap.PROT_READ)
    return copy
