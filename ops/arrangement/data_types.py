"""Questions about dtypes: their limits, their kinds and how they promote."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, CallError, DTypeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.dispatch import as_operand, kind_of
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor

_KINDS = {
    "bool": dt.BOOL,
    "signed integer": dt.SIGNED,
    "unsigned integer": dt.UNSIGNED,
    "integral": dt.INTEGER,
    "real floating": dt.FLOAT,
    "complex floating": dt.COMPLEX,
    "numeric": dt.NUMERIC,
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a float dtype, as Python numbers."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    dtype: dt.DType

    @property
    def tiny(self) -> float:
        """NumPy's older name for `smallest_normal`."""
        return self.smallest_normal


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype, as Python numbers."""

    bits: int
    max: int
    min: int
    dtype: dt.DType


def _dtype_of(given: Any) -> dt.DType:
    is_array = isinstance(given, Tensor | np.ndarray | np.generic)
    return dt.as_dtype(given.dtype if is_array else given)


@public
def finfo(type: Any, /) -> FloatInfo:
    """The limits of a float dtype, or of the parts of a complex one. An array gives its dtype."""
    dtype = dt.real_part(_dtype_of(type))
    if not dt.within(dtype, dt.FLOAT):
        raise AttrError(f"expected a float or complex dtype, not {dtype}; integers have mg.iinfo")
    if dt.name_of(dtype) == "bfloat16":
        import ml_dtypes

        info: Any = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    else:
        info = np.finfo(dtype)
    limits = (info.eps, info.max, info.min, info.smallest_normal, info.smallest_subnormal)
    eps, high, low, normal, subnormal = map(float, limits)
    return FloatInfo(info.bits, eps, high, low, normal, subnormal, dtype)


@public
def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer dtype. An array gives its dtype."""
    dtype = _dtype_of(type)
    if not dt.within(dtype, dt.INTEGER):
        raise AttrError(f"expected an integer dtype, not {dtype}; floats have mg.finfo")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def _family(kind: Any) -> dt.Family:
    if not isinstance(kind, str):
        return (dt.name_of(dt.as_dtype(kind)),)
    if kind not in _KINDS:
        raise AttrError(f"kind must be a dtype or one of {list(_KINDS)}, not {kind!r}")
    return _KINDS[kind]


@public
def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether `dtype` is of `kind`: a dtype, a name such as "real floating", or a tuple of them."""
    families = [_family(each) for each in (kind if isinstance(kind, tuple) else (kind,))]
    return dt.within(dt.as_dtype(dtype), sum(families, ()))


@public
def result_type(*arrays_and_dtypes: Any) -> dt.DType:
    """The dtype that these arrays, dtypes and Python numbers promote to."""
    if not arrays_and_dtypes:
        raise CallError("expected at least one array, dtype or number")
    return dt.common(*map(_kind, arrays_and_dtypes))


def _kind(given: Any) -> dt.Kind:
    if isinstance(given, Size):
        return int
    if isinstance(given, Tensor) or type(given) in dt.DEFAULTS:
        return kind_of(as_operand(given))
    return _dtype_of(given)


@public
def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether a dtype, or that of an array, promotes to the dtype `to`."""
    if type(from_) in dt.DEFAULTS:
        raise DTypeError(f"a Python {type(from_).__name__} has no dtype; pass a dtype or an array")
    target = dt.as_dtype(to)
    return dt.common(_dtype_of(from_), target) == target
