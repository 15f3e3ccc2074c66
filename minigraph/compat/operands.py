"""NumPy's rules for dtypes, casts and targets, where they are not ours."""

import warnings
from typing import Any

import numpy as np

from minigraph.compat.table import NotCovered
from minigraph.core.base.errors import DTypeError, TraceError
from minigraph.core.base.locations import user_location
from minigraph.core.base.mode import is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import asarray, astype
from minigraph.ops.complex_parts import real


def covered_dtype(given: Any, default: dt.DType = dt.float64) -> dt.DType:
    """A `dtype` argument. One that only NumPy has is left to NumPy."""
    if given is None:
        return default
    try:
        dtype = np.dtype(given)
    except TypeError:
        return dt.as_dtype(given)
    if not dt.within(dtype, dt.ALL) or not dtype.isnative:
        raise NotCovered(f"the dtype {dtype}")
    return dtype


def can_cast(source: dt.DType, target: dt.DType, casting: Any) -> bool:
    if casting == "same_kind":
        return dt.same_kind(source, target)
    if casting == "safe" and "bfloat16" in (dt.name_of(source), dt.name_of(target)):
        return dt.common(source, target) == target
    return bool(np.can_cast(source, target, casting))


def converted(x: Any, dtype: dt.DType, casting: Any = "unsafe") -> Tensor:
    """`x` in `dtype`, copied only if need be. A complex may lose its imaginary part."""
    if type(x) in dt.DEFAULTS:
        return asarray(x, dtype=dtype)
    x = as_tensor(x)
    if casting != "unsafe" and not can_cast(x.dtype, dtype, casting):
        raise DTypeError(f"cannot cast from {x.dtype} to {dtype} under the rule {casting!r}")
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        where = user_location()
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn_explicit(message, np.exceptions.ComplexWarning, where.file, where.line)
        x = real(x)
    return astype(x, dtype, copy=False)


def as_target(given: Any) -> Tensor:
    """An array that is about to be written, as a tensor that shares its memory."""
    if isinstance(given, Tensor):
        return given
    if not isinstance(given, np.ndarray):
        raise DTypeError(f"expected an array to write into, not {type(given).__name__}")
    if is_tracing():
        raise TraceError(
            "a NumPy array cannot be written during a trace, as later runs would not repeat the "
            "write; use `a = a + x` for `a += x`, or make the array a tensor with mg.asarray"
        )
    covered_dtype(given.dtype)
    return as_tensor(given)
