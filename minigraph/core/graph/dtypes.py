"""The 15 dtypes, their families and their promotion.

Families list names, not `np.dtype`s, because bfloat16 does not exist until ml_dtypes is imported,
which is slow. NumPy also gives bfloat16 the kind "V", so we classify by our own table.
"""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from minigraph.core.base.errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Family: TypeAlias = tuple[str, ...]
# What promotion knows of an operand: its dtype, or the type of a Python number, which is "weak".
Kind: TypeAlias = DType | type

BOOL: Family = ("bool",)
SIGNED: Family = ("int8", "int16", "int32", "int64")
UNSIGNED: Family = ("uint8", "uint16", "uint32", "uint64")
HALF: Family = ("float16", "bfloat16")
COMPLEX: Family = ("complex64", "complex128")
INTEGER = SIGNED + UNSIGNED
FLOAT = (*HALF, "float32", "float64")
INEXACT = FLOAT + COMPLEX
REAL = INTEGER + FLOAT
NUMERIC = REAL + COMPLEX
ORDERED = BOOL + REAL
ALL = BOOL + NUMERIC

bool_: DType = np.dtype("bool")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

DEFAULTS: dict[type, DType] = {bool: bool_, int: int64, float: float64, complex: complex128}


@cache
def named(name: str) -> DType:
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


@cache
def name_of(dtype: DType) -> str:
    """`dtype.name`, which NumPy works out anew, slowly, on each access."""
    return dtype.name


def as_dtype(given: Any) -> DType:
    """One of our dtypes, in native byte order, from anything that NumPy accepts as a dtype."""
    if isinstance(given, str) and given in ALL:
        return named(given)
    try:
        name = "None" if given is None else name_of(np.dtype(given))
    except (TypeError, ValueError, SyntaxError):
        name = repr(given)
    if name not in ALL:
        raise DTypeError(f"{name} is not a supported dtype; expected one of {', '.join(ALL)}")
    return named(name)


def within(dtype: DType, family: Family) -> bool:
    return name_of(dtype) in family


def python_type(dtype: DType) -> type:
    """The type of Python number that holds a value of this dtype."""
    if within(dtype, FLOAT):
        return float
    return {"b": bool, "c": complex}.get(dtype.kind, int)


def real_part(dtype: DType) -> DType:
    return {complex64: float32, complex128: float64}.get(dtype, dtype)


def widened(dtype: DType) -> DType:
    """The dtype in which arithmetic on `dtype` is carried out."""
    return float32 if within(dtype, HALF) else dtype


def common(*kinds: Kind) -> DType:
    """NumPy 2's promotion. bfloat16 promotes as float16 does, and with float16 gives float32."""
    halves = {name_of(k) for k in kinds if isinstance(k, np.dtype) and within(k, HALF)}
    stand_ins = [
        kind() if isinstance(kind, type) else float16 if within(kind, HALF) else kind
        for kind in kinds
    ]
    result = np.result_type(*stand_ins)
    if result == float16:
        return named(halves.pop()) if len(halves) == 1 else float32
    return as_dtype(result)


def inexact(dtype: DType) -> DType:
    """The dtype in which NumPy's maths functions take `dtype`: the smallest float that holds it."""
    return dtype if within(dtype, INEXACT) else common(dtype, float16)


def same_kind(source: DType, target: DType) -> bool:
    """NumPy's "same_kind" casting rule, with bfloat16 counted as a float."""
    source, target = widened(source), widened(target)
    return bool(np.can_cast(source, target, "same_kind"))
