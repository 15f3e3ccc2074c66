"""NumPy's elementwise functions that are no ufuncs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.compat.making import asarray
from minigraph.compat.operands import as_target, converted
from minigraph.compat.reduction_options import as_result
from minigraph.compat.table import covers
from minigraph.compat.ufuncs import call_ufunc
from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import BY_NUMPY_NAME, numpy_function_of
from minigraph.core.tensors.dispatch import apply, as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import ARRAY, Tensor, form_of, with_form
from minigraph.core.tensors.writes import assign
from minigraph.ops import complex_parts, creation
from minigraph.ops.arrangement.data_types import finfo
from minigraph.ops.casts import copy as copy_of
from minigraph.ops.comparison import where
from minigraph.ops.indexing.complex_views import PART, UPDATE_PART
from minigraph.ops.maths import inverse_trigonometry, rounding
from minigraph.ops.maths.floating_point import isfinite, isnan
from minigraph.ops.views import broadcast_to


def _part(z: Tensor, part: str) -> Tensor:
    if form_of(z) == ARRAY:
        return apply(PART, z, part=part)
    return with_form(getattr(complex_parts, part)(z), form_of(z))


@covers("real")
def real(val: Any) -> Tensor:
    x = as_tensor(val)
    return _part(x, "real") if x.dtype.kind == "c" else x


@covers("imag")
def imag(val: Any) -> Tensor:
    x = as_tensor(val)
    if x.dtype.kind == "c" or form_of(x) != ARRAY:
        return _part(x, "imag")
    return broadcast_to(creation.zeros((), dtype=x.dtype), x.shape)


def _by_parts(change: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if x.dtype.kind != "c":
        return change(x)
    half_done = apply(UPDATE_PART, x, change(complex_parts.real(x)), part="real")
    return apply(UPDATE_PART, half_done, change(complex_parts.imag(x)), part="imag")


@covers("angle")
def angle(z: Any, deg: bool = False) -> Tensor:
    z = as_tensor(z)
    radians = inverse_trigonometry.angle(z) if z.dtype.kind == "c" else call_ufunc(np.arctan2, 0, z)
    return radians * (180 / math.pi) if deg else radians


for _name, _op in BY_NUMPY_NAME.items():
    if not isinstance(getattr(np, _name), np.ufunc):
        covers(_name)(numpy_function_of(_op))


def _limits_anything(bound: Any, x: Tensor, *, is_lower: bool) -> bool:
    """A Python int past that end of an integer dtype is no limit, and no error either."""
    if type(bound) is not int or x.dtype.kind not in "iu":
        return bound is not None
    return bound > np.iinfo(x.dtype).min if is_lower else bound < np.iinfo(x.dtype).max


@covers("clip")
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
    **options: Any,
) -> Any:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise AttrError("give a_min and a_max, or min and max, but not both")
    x = asarray(a)
    lower, upper = (min if a_min is None else a_min), (max if a_max is None else a_max)
    steps = [
        (ufunc, as_operand(bound))
        for ufunc, bound in ((np.maximum, lower), (np.minimum, upper))
        if _limits_anything(bound, x, is_lower=ufunc is np.maximum)
    ]
    if not steps:
        return call_ufunc(np.positive, x, out=out, **options)
    x = converted(x, dt.common(x.dtype, *(kind_of(bound) for _, bound in steps)))
    *earlier, (last, bound) = steps
    for ufunc, first_bound in earlier:
        x = call_ufunc(ufunc, first_bound, x)
    return call_ufunc(last, bound, x, out=out, **options)


@covers("round", "around")
def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    x, decimals = as_tensor(a), attrs.integer("decimals", decimals)
    if x.dtype == dt.bool_ and decimals:
        raise DTypeError("a bool cannot be rounded to decimals")
    if not decimals or (x.dtype.kind in "iu" and decimals > 0):
        return as_result(rounding.round(x), out)
    scale = float(f"1e{abs(decimals)}")

    def rounded(part: Tensor) -> Tensor:
        if decimals > 0:
            return rounding.round(part * scale) / scale
        return rounding.round(part / scale) * scale

    return as_result(converted(_by_parts(rounded, x), x.dtype), out)


@covers("fix")
def fix(x: Any, out: Any = None) -> Any:
    return call_ufunc(np.trunc, x, out=out)


@covers("nan_to_num")
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Tensor:
    x = as_tensor(x) if copy else as_target(x)
    if not dt.within(x.dtype, dt.INEXACT):
        return as_result(copy_of(x) if copy else x)
    largest = finfo(x.dtype).max

    def finite(part: Tensor) -> Tensor:
        result = where(isnan(part), converted(nan, part.dtype), part)
        for sign, given in ((1, posinf), (-1, neginf)):
            value = converted(sign * largest if given is None else given, part.dtype)
            result = where(part == sign * math.inf, value, result)
        return result

    if copy or form_of(x) != ARRAY:
        return _by_parts(finite, x)
    assign(x, _by_parts(finite, x))
    return as_result(x)


@covers("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor:
    x, y, rtol, atol = map(as_operand, (a, b, rtol, atol))
    y = y * 1.0 if not isinstance(y, Tensor) or y.dtype.kind in "biu" else y
    near = call_ufunc(np.less_equal, abs(x - y), atol + rtol * abs(y))
    close = (near & isfinite(y)) | (x == y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close


@covers("isreal")
def isreal(x: Any) -> Tensor:
    return imag(x) == 0


@covers("iscomplex")
def iscomplex(x: Any) -> Tensor:
    return imag(x) != 0


def _is_infinity(sign: int) -> Callable[..., Any]:
    def test(x: Any, out: Any = None) -> Any:
        x = as_tensor(x)
        if x.dtype.kind == "c":
            raise DTypeError("a complex infinity has no sign")
        return call_ufunc(np.equal, x, sign * math.inf, out=out)

    return test


covers("isposinf")(_is_infinity(1))
covers("isneginf")(_is_infinity(-1))


@covers("piecewise")
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Tensor:
    x = asarray(x)
    several = isinstance(condlist, list | tuple) or as_tensor(condlist).ndim
    if not several or (x.ndim and not as_tensor(condlist[0]).ndim):
        condlist = [condlist]
    masks = [converted(condition, dt.bool_) for condition in condlist]
    if len(funclist) == len(masks) + 1:
        masks.append(~sum(masks[1:], masks[0]))
    elif len(funclist) != len(masks):
        raise AttrError(f"expected {len(masks)} or {len(masks) + 1} functions, not {len(funclist)}")
    result = creation.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        # A function sees only its own elements, and need not be elementwise.
        result[mask] = piece(x[mask], *args, **kw) if callable(piece) else piece
    return result
