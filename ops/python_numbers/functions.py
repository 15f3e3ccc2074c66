"""Python's built-ins on traced scalars, and the table of all functions that take those."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size, maximum, minimum
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import NUMPY_SCALAR, PYTHON_NUMBER, Tensor, form_of, with_form
from minigraph.core.tracing.loops import counting
from minigraph.ops.arithmetic import sign
from minigraph.ops.casts import asarray, astype, known_size
from minigraph.ops.checks.assertions import check
from minigraph.ops.comparison import where
from minigraph.ops.control.calling_convention import owned
from minigraph.ops.maths import rounding
from minigraph.ops.maths.float_bits import two_product
from minigraph.ops.maths.rounding import ceil, floor, trunc
from minigraph.ops.python_numbers import scalars
from minigraph.ops.python_numbers.complex_math import COMPLEX_MATH
from minigraph.ops.python_numbers.integer_math import INTEGER_MATH
from minigraph.ops.python_numbers.real_math import REAL_MATH
from minigraph.ops.python_numbers.scalars import as_python, as_whole, is_dynamic, overload


def _complex(real: Any, imag: Any = None) -> Tensor:
    first = astype(as_tensor(real), dt.complex128)
    if imag is None:
        return as_python(first)
    if not (scalars.is_scalar(real, "biuf") and scalars.is_scalar(imag, "biuf")):
        return as_python(first + 1j * astype(as_tensor(imag), dt.complex128))
    result = asarray(first)
    result.imag = scalars.as_real(imag)
    return as_python(result)


def _round(x: Any, ndigits: Any = None) -> Any:
    """A Python float rounds by its exact value, so the product's own error decides a tie."""
    if ndigits is None:
        return as_whole(rounding.round, x)
    is_float = isinstance(x, Tensor) and (form_of(x), x.dtype) == (PYTHON_NUMBER, dt.float64)
    if not is_float or type(ndigits) is not int or not 0 <= ndigits <= 22:
        return round(x, ndigits)
    x, scale = scalars.as_real(x), float(10**ndigits)
    scaled, error = two_product(x, scale)
    is_tie = abs(scaled - trunc(scaled)) == 0.5
    whole = rounding.round(where(is_tie, scaled + sign(error) / 4, scaled))
    return as_python(where(abs(scaled) < 2.0**53, whole / scale, x))


def _truth(x: Any) -> Any:
    holds = x != 0
    return as_python(holds) if isinstance(holds, Tensor) else holds


_ROUNDINGS: dict[Any, Callable[[Tensor], Tensor]] = {
    int: trunc,
    math.trunc: trunc,
    math.floor: floor,
    math.ceil: ceil,
}

# For each of Python's functions, one that also takes traced scalars.
ON_TRACED_NUMBERS: dict[Any, Callable[..., Any]] = {
    **{
        real: overload(real, partial(as_whole, ours), scalars.comes_from_data, most=1)
        for real, ours in _ROUNDINGS.items()
    },
    **REAL_MATH,
    **INTEGER_MATH,
    **COMPLEX_MATH,
    round: overload(round, _round, scalars.comes_from_data),
    bool: overload(bool, _truth, scalars.comes_from_data, "biufcV"),
    float: overload(float, lambda x: as_python(scalars.as_real(x))),
    complex: overload(complex, _complex, kinds="biufcV"),
    divmod: overload(divmod, lambda a, b: (a // b, a % b)),
}


def extreme(builtin: Any, /, *args: Any, **options: Any) -> Any:
    """Python's `max` or `min`. Among traced scalars it selects, where Python would branch."""
    if options or not args:
        return builtin(*args, **options)
    is_max, given = builtin is builtins.max, args[0] if len(args) == 1 else args
    if isinstance(given, Tensor) and given.ndim == 1 and is_dynamic(given):
        return _extreme_element(is_max, given)
    items = list(given)
    if not all(scalars.is_scalar(x, "biufV") for x in items) or not any(map(is_dynamic, items)):
        return builtin(items)
    sizes = [x if type(x) in (int, Size) else known_size(x) for x in items]
    if all(size is not None for size in sizes):
        size = (maximum if is_max else minimum)(*sizes, sizes[0])
        return size.as_tensor() if isinstance(size, Size) else size
    if set(map(form_of, items)) == {PYTHON_NUMBER} and not any(map(scalars.comes_from_data, items)):
        return builtin(items)
    best = items[0]
    for item in items[1:]:
        beats = item > best if is_max else item < best
        if isinstance(beats, Tensor):
            weak = all(
                (form_of(x) if isinstance(x, Tensor) else PYTHON_NUMBER) == PYTHON_NUMBER
                for x in (item, best)
            )
            best = with_form(where(beats, item, best), PYTHON_NUMBER if weak else NUMPY_SCALAR)
        elif beats:
            best = item
    return best


def _extreme_element(is_max: bool, x: Tensor) -> Tensor:
    """A sequential loop, since in Python a NaN wins only if it comes first."""
    check(x.shape[0] > 0, ValueError, f"{'max' if is_max else 'min'}() arg is an empty sequence")
    best = asarray(x[0], copy=True)
    with counting(1, x.shape[0]) as index:
        item = x[index]
        best[...] = where(item > best if is_max else item < best, item, best)
    return owned(best, NUMPY_SCALAR)
