"""Converting users' data to NumPy arrays of our dtypes, and casting between those."""

import math
import reprlib
import sys
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError, Error, FeedError, RangeError, ShapeError
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array, DType, as_dtype

_Number = int | float | complex

# The bits of a float64 that rounding to odd folds into the one above them. The 12 that stay are two
# more than a half needs, and few enough that float32 holds them among bfloat16's subnormals.
STICKY_BITS = (1 << 40) - 1

_MEANINGS = ("__array_ufunc__", "__add__", "__mul__", "__matmul__")


def refuse_labelled(data: Any) -> None:
    """Refuse containers whose labels or masks would be dropped without a word."""
    package = data.__class__.__module__
    if package.startswith("pandas"):
        raise DTypeError(f"a pandas {type(data).__name__} is not an array; pass x.to_numpy()")
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        raise DTypeError("a masked array would lose its mask; pass x.filled(np.nan) or x.data")


def refuse_own_meaning(data: Any) -> None:
    """Also refuse arrays whose operators are not NumPy's, as with `np.matrix` or units."""
    refuse_labelled(data)
    kind = data.__class__  # which sees through a trace's proxies
    if issubclass(kind, np.ndarray) and any(
        getattr(kind, name) is not getattr(np.ndarray, name) for name in _MEANINGS
    ):
        raise DTypeError(f"a {kind.__name__} would lose its own operators; pass np.asarray(x)")


def as_array(data: Any, dtype: DType | None = None) -> Array:
    """`data` as a plain array in native byte order, sharing its memory where possible.

    `dtype` is the one that Python numbers and lists take. Arrays keep their own.
    """
    if type(data) is not np.ndarray:
        refuse_labelled(data)
        data = _convert(data, dtype)
    native = dt.as_dtype(data.dtype)
    return data if data.dtype == native else data.astype(native)


def _convert(data: Any, dtype: DType | None) -> Array:
    if isinstance(data, np.ndarray | np.generic):
        return np.asarray(data)
    try:
        try:
            array = np.asarray(data)
        except TypeError:  # ml_dtypes takes no 0-d tensor as an element
            array = np.asarray(data := _with_plain_arrays(data, None))
        numeric = array.dtype.kind == "O" and all(isinstance(x, _Number) for x in array.flat)
        if not numeric and not dt.within(array.dtype, dt.ALL):
            raise DTypeError(f"expected an array or a number, not {reprlib.repr(data)}")
        if numeric and dtype is None:
            raise OverflowError("a Python integer does not fit in 64 bits")
        if dtype is None or not isinstance(data, _Number | list | tuple | range):
            return array
        if numeric:
            array = array.astype(complex if complex in map(type, array.flat) else float)
        if not dt.within(dtype, dt.INTEGER) or array.dtype.kind == "c":
            return quietly(cast, array, dtype)
        # Straight from the Python numbers, so that integers are range-checked and lose no digits.
        floats = dt.within(array.dtype, dt.FLOAT)
        return np.asarray(_with_plain_arrays(data, dtype) if floats else data, dtype)
    except Error:
        raise
    except OverflowError as error:
        raise RangeError(str(error)) from None
    except ValueError as error:
        raise ShapeError(f"cannot make an array of {reprlib.repr(data)}: {error}") from None


def _with_plain_arrays(data: Any, dtype: DType | None) -> Any:
    """Nested lists in which each array or tensor is a NumPy array, cast by our rules."""
    if isinstance(data, list | tuple):
        return [_with_plain_arrays(item, dtype) for item in data]
    if not hasattr(data, "__array__"):
        return data
    return np.asarray(data) if dtype is None else quietly(cast, np.asarray(data), dtype)


def number_as_array(number: Any, dtype: DType) -> Array:
    """A Python number in the dtype that promotion chose for it. Call it quietly."""
    try:
        if dtype.kind == "V":
            return cast(np.array(float(number)), dtype)
        return np.array(number, dtype)
    except OverflowError as error:
        raise RangeError(str(error)) from None


def check_cast(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "cb":
        raise DTypeError(
            f"a cast from {source} to {target} would drop the imaginary part; take mg.real first"
        )


def cast(x: Array, dtype: DType) -> Array:
    """A new array of `dtype`. From float to integer it saturates, and NaN gives 0."""
    check_cast(x.dtype, dtype)
    if dt.within(x.dtype, dt.HALF) and x.dtype != dtype:
        x = x.astype(np.float32)
    if dtype.kind == "V" and x.itemsize >= 4 and x.dtype != dt.float32:
        x = _round_to_odd(x.astype(np.float64))  # ml_dtypes may round twice, through float32
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    # Both ends are powers of two or zero, so every float type holds them exactly.
    low, past_high = float(limits.min), float(limits.max + 1)
    result = x.astype(dtype)
    if x.size and not (x.min() >= low and x.max() < past_high):
        result[x < low], result[x >= past_high], result[x != x] = limits.min, limits.max, 0
    return result


def _round_to_odd(x: Array) -> Array:
    """A float64 array, which is overwritten, as float32s that round to a half as it would."""
    bits = x.view(np.uint64)
    bits |= (bits & STICKY_BITS) + STICKY_BITS
    bits &= ~np.uint64(STICKY_BITS)
    return x.astype(np.float32)


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask array. This does not import Dask."""
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def hollow(lazy: Any) -> Array:
    """An array with the shape and dtype of a Dask array, which takes no memory."""
    if any(map(math.isnan, lazy.shape)):
        raise FeedError(
            f"the Dask array's shape, {lazy.shape}, is not known; call its compute_chunk_sizes()"
        )
    if not isinstance(lazy._meta, np.ndarray) or hasattr(lazy._meta, "mask"):
        kind = type(lazy._meta).__name__
        raise DTypeError(f"the Dask array's chunks are of type {kind}; expected plain NumPy arrays")
    return np.broadcast_to(np.zeros((), as_dtype(lazy.dtype)), lazy.shape)
