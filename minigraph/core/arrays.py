"""Turning what users hold into NumPy arrays of our dtypes, and casting between those."""

import reprlib
from typing import Any

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.context import quietly
from minigraph.core.dtypes import Array, DType
from minigraph.core.errors import DTypeError, Error, RangeError, ShapeError


def refuse_labelled(data: Any) -> None:
    """Refuse containers whose labels or masks would be dropped without a word."""
    package = type(data).__module__
    if package.startswith("pandas"):
        raise DTypeError(f"a pandas {type(data).__name__} is not an array; pass x.to_numpy()")
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        raise DTypeError("a masked array would lose its mask; pass x.filled(np.nan) or x.data")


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
        array = np.asarray(data)
        numeric = array.dtype.kind == "O" and all(isinstance(x, int | float) for x in array.flat)
        if not numeric and not dt.within(array.dtype, dt.ALL):
            raise DTypeError(f"expected an array or a number, not {reprlib.repr(data)}")
        if numeric and dtype is None:
            raise OverflowError("a Python integer does not fit in 64 bits")
        if dtype is None or not isinstance(data, int | float | complex | list | tuple | range):
            return array
        # Straight from the Python numbers, so that integers are range-checked and lose no digits.
        direct = dt.within(dtype, dt.INTEGER) and array.dtype.kind != "c"
        return np.asarray(data, dtype) if direct else quietly(cast, _floated(array), dtype)
    except Error:
        raise
    except OverflowError as error:
        raise RangeError(str(error)) from None
    except ValueError as error:
        raise ShapeError(f"cannot make an array of {reprlib.repr(data)}: {error}") from None


def _floated(array: Array) -> Array:
    return array.astype(np.float64) if array.dtype.kind == "O" else array


def number_as_array(number: Any, dtype: DType) -> Array:
    """A Python number in the dtype that promotion chose for it. Call it quietly."""
    try:
        return np.array(float(number) if dtype.kind == "V" else number, dtype)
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
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    # Both ends are powers of two or zero, so every float type holds them exactly.
    low, past_high = float(limits.min), float(limits.max + 1)
    result = x.astype(dtype)
    if x.size and not (x.min() >= low and x.max() < past_high):
        result[x < low], result[x >= past_high], result[x != x] = limits.min, limits.max, 0
    return result
