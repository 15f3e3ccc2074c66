"""`log`, with a base, a scale and a shift, and its special cases."""

import math
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.registry import Sample
from minigraph.core.graph.scalar import Expr, argument, make_complex
from minigraph.core.graph.spec import Spec
from minigraph.core.runtime.kernels import OftenUfunc
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.members import method
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.complex_formulas import in_double
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.elementwise import elementwise, in_place, samples_of
from minigraph.ops.maths import complex_functions
from minigraph.ops.maths.log_formulas import logarithm

# Each accepted dtype, and the one that it gives.
PARTNERS = dict.fromkeys(dt.BOOL + dt.INTEGER, "float32") | {name: name for name in dt.INEXACT}


def _partner(dtype: dt.DType) -> dt.DType:
    return dt.named(PARTNERS[dt.name_of(dtype)])


def _check_base(name: str, value: Any, x: Spec) -> float | None:
    base = None if value is None else attrs.finite(name, value)
    if base is None or base == -1:
        return None
    if base <= 0 or base == 1:
        raise AttrError(f"base must be above 0 and not 1, or None or -1 for e, but is {base}")
    return base


def _check_dtype(name: str, value: Any, x: Spec) -> None:
    """The attribute can only confirm the result's dtype, so the node need not keep it."""
    if value is not None and (dtype := dt.as_dtype(value)) != _partner(x.dtype):
        raise DTypeError(
            f"dtype={dtype} does not go with {x.dtype}, which gives {_partner(x.dtype)}"
        )


def _real_log(x: dt.Array, base: float | None, scale: float, shift: float) -> Any:
    x = x if scale == 1 else x * scale
    if shift == 1:
        result = np.log1p(x) if base is None else np.log1p(x) / math.log(base)
        if base not in (2, 10):
            return result
        # Where the sum loses nothing, it may be an exact power.
        whole = x + 1
        return np.where((whole - 1 == x) & (x != 0), _real_log(whole, base, 1, 0), result)
    x = x + shift if shift else x
    if base in (2, 10):
        return np.log2(x) if base == 2 else np.log10(x)
    return np.log(x) if base is None else np.log(x) / math.log(base)


def _complex_log(z: dt.Array, base: float | None, scale: float, shift: float) -> Any:
    # Part by part, since complex arithmetic would lose the sign of a zero and turn inf into NaN.
    real, imag = z.real * scale, z.imag * scale
    z.real, z.imag = real + shift if shift else real, imag
    result = np.asarray(np.log(z))
    if shift == 1:
        small = np.hypot(real, imag) < 0.5
        result.real = np.where(small, np.log1p(real * (2 + real) + imag * imag) / 2, result.real)
    if base is not None:
        result.real /= math.log(base)
        result.imag /= math.log(base)
    if base in (2, 10):
        # The real logarithm is exact at exact powers, but needs a size that has lost no digits.
        size = np.abs(z)
        harmless = ((size >= 2) & (size < math.inf)) | ((size <= 0.5) & (size > 1e-300))
        harmless |= (size <= 0.5) & ((z.real == 0) | (z.imag == 0))
        result.real = np.where(harmless, _real_log(size, base, 1, 0), result.real)
    return result


def _ufunc_for(
    given: dt.DType, /, *, base: float | None, scale: float, shift: float, dtype: None
) -> np.ufunc | None:
    if (scale, shift) != (1, 0) or given not in (dt.float32, dt.float64):
        return None
    return np.log if base is None else np.log2 if base == 2 else None


def _kernel(x: dt.Array, *, base: float | None, scale: float, shift: float, dtype: None) -> Any:
    if x.dtype.kind == "c":
        wide = _complex_log(x.astype(np.complex128), base, scale, shift)
    elif x.dtype == dt.float32 and base not in (None, 10) and (scale, shift) == (1, 0):
        wide = np.log2(x) * np.float64(1 / math.log2(base))
    else:
        wide = _real_log(x.astype(np.float64, copy=False), base, scale, shift)
    return wide.astype(_partner(x.dtype), copy=False)


def _formula(x: Expr, *, base: float | None, scale: float, shift: float, dtype: None) -> Any:
    if x.dtype.kind == "c":
        if (scale, shift) != (1, 0):
            return "complex operands with a scale or a shift run on the NumPy kernel"
        return make_complex(*in_double(lambda a, b: complex_functions.logarithm(a, b, base), x))
    result = _partner(x.dtype)
    if scale != 1 or shift or not x.is_float:
        x = x.to(dt.float64)
    if scale != 1:
        x *= argument(scale, dt.float64)
    if shift not in (0, 1):
        x += argument(shift, dt.float64)
    # Near 1, a logarithm is as small as its argument's distance from 1. If that can underflow in
    # float32 and then be magnified by the base, the work stays in float64.
    working = dt.float64 if shift == 1 and (scale != 1 or base) else result
    return logarithm(x, working, base, plus_one=shift == 1).to(result)


def _rule(
    g: Tensor, y: Tensor, x: Tensor, *, base: float | None, scale: float, shift: float, dtype: None
) -> Tensor:
    if scale != 1 or shift not in (0, 1):
        # As for the value, the argument is formed in float64, where it may cancel unharmed.
        wide = dt.common(x.dtype, dt.float64)
        g, x = (astype(each, wide, copy=False) * scale for each in (g, x))
    g = g if base is None else g / math.log(base)
    return g / conjugate(x + shift if shift else x)


LOG = elementwise(
    "log",
    doc=(
        "ln(shift + scale·x) / ln(base). The argument is formed in float64, and `shift=1` is "
        "`log1p(scale·x)`. Bases 2 and 10 are exact at exact powers. bool and integers give "
        "float32."
    ),
    attrs={
        "base": Attr(_check_base, None),
        "scale": Attr(attrs.finite, 1.0),
        "shift": Attr(attrs.finite, 0.0),
        "dtype": Attr(_check_dtype, None),
    },
    dtypes=tuple(PARTNERS),
    profiles={"strict": tuple(n for n in PARTNERS if n not in ("uint16", "uint32", "uint64"))},
    infer_dtype=lambda x, **_: _partner(x.dtype),
    kernel=OftenUfunc(_kernel, _ufunc_for),
    lowering=AsFormula(_formula),
    grad=_rule,
    numpy=("log",),
    ulps=4,
    cost=3,
    samples=[
        *samples_of(1, (0.1, 9)),
        *(Sample((37,), domain=(0.1, 9), base=base) for base in (2, 10, 3, 0.5)),
        Sample((37,), domain=(0.1, 9), shift=1),
        Sample((37,), domain=(0.1, 9), base=7, scale=2.5, shift=0.25),
    ],
)


@method
@public
def log(
    x: Any,
    /,
    *,
    base: float | None = None,
    scale: float = 1.0,
    shift: float = 0.0,
    dtype: Any = None,
) -> Tensor:
    """ln(shift + scale·x) / ln(base). `dtype`, if given, must be the result's own."""
    return apply(LOG, x, base=base, scale=scale, shift=shift, dtype=dtype)


log_ = method(in_place(log))


@method
@public
def log2(x: Any, /) -> Tensor:
    """`log(x, base=2)`."""
    return apply(LOG, x, base=2)


@method
@public
def log10(x: Any, /) -> Tensor:
    """`log(x, base=10)`."""
    return apply(LOG, x, base=10)


@composite
def log1p(x: Any, /) -> Tensor:
    """`log(1 + x)`, with all its digits near 0. Integers give the float dtype that `exp` does."""
    x = as_tensor(x)
    return apply(LOG, astype(x, dt.inexact(x.dtype), copy=False), shift=1)
