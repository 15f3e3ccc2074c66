"""Python's built-ins and `math`, on traced scalars."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from minigraph.core import dtypes as dt
from minigraph.core.dispatch import apply, as_tensor
from minigraph.core.functions import FUNCTIONS
from minigraph.core.registry import Op
from minigraph.core.sizes import Size, maximum, minimum
from minigraph.core.tensor import (
    NUMPY_SCALAR,
    PYTHON_NUMBER,
    Tensor,
    constant_data,
    present_place,
    with_form,
)
from minigraph.ops.casts import asarray, astype, known_size
from minigraph.ops.comparison import where
from minigraph.ops.control.checks import check
from minigraph.ops.control.counted import counting
from minigraph.ops.control.passing import owned
from minigraph.ops.maths.c_library import ERFC, GAMMA, LGAMMA
from minigraph.ops.python_numbers.operators import require_fit


def _is_open(x: Any) -> bool:
    return isinstance(x, Size) or (isinstance(x, Tensor) and constant_data(x) is None)


def _comes_from_data(x: Any) -> bool:
    """Not so a float argument, which is known at the price of a trace for each value."""
    place = present_place(x) if isinstance(x, Tensor) else None
    return _is_open(x) and not (place and place.cell.builder.can_peek(place.read()))


def _is_scalar(x: Any, kinds: str) -> bool:
    if isinstance(x, Size) or type(x) in dt.DEFAULTS:
        return type(x) is not complex or "c" in kinds
    return getattr(x, "shape", None) == () and x.dtype.kind in kinds


def _number(x: Tensor) -> Tensor:
    return owned(x, PYTHON_NUMBER)


def _real(x: Any) -> Tensor:
    return with_form(astype(as_tensor(x), dt.float64), NUMPY_SCALAR)


def _whole(rounding: str, x: Any) -> Any:
    if isinstance(x, Size) or known_size(x) is not None:
        return x
    if x.dtype.kind in "fV":
        x = FUNCTIONS[rounding](_real(x))
        check(x == x, ValueError, "cannot convert float NaN to integer")
        check(abs(x) != math.inf, OverflowError, "cannot convert float infinity to integer")
        require_fit((x >= -(2.0**63)) & (x < 2.0**63))
    elif x.dtype == dt.named("uint64"):
        require_fit(x < 1 << 63)
    return _number(astype(x, dt.int64))


def _complex(real: Any, imag: Any = None) -> Tensor:
    first = astype(as_tensor(real), dt.complex128)
    if imag is None:
        return _number(first)
    if not (_is_scalar(real, "biuf") and _is_scalar(imag, "biuf")):
        return _number(first + 1j * astype(as_tensor(imag), dt.complex128))
    result = FUNCTIONS["asarray"](first)
    result.imag = _real(imag)
    return _number(result)


def _checked(name: str, *operands: Any, overflows: bool = False) -> Tensor:
    """As `math` has it: a NaN or an infinity must come from one."""
    given = list(map(_real, operands))
    result = FUNCTIONS[name](*given)
    has_nan = functools.reduce(operator.or_, [x != x for x in given])
    has_infinity = functools.reduce(operator.or_, [abs(x) == math.inf for x in given])
    check((result == result) | has_nan, ValueError, "math domain error")
    finite = (abs(result) != math.inf) | has_infinity
    if name == "pow":
        check(finite | (given[0] != 0), ValueError, "math domain error")
    error, problem = (OverflowError, "range") if overflows else (ValueError, "domain")
    check(finite, error, f"math {problem} error")
    return _number(result)


def _total(name: str, *operands: Any) -> Tensor:
    return _number(FUNCTIONS[name](*map(_real, operands)))


def _sqrt(x: Any) -> Tensor:
    check(~(_real(x) < 0), ValueError, "math domain error")
    return _total("sqrt", x)


def _logarithm(name: str, x: Any, *base: Any) -> Any:
    if not _is_open(x):
        return math.log(x) / _logarithm(name, *base)
    check(~(_real(x) <= 0), ValueError, "math domain error")
    result = _total(name, x)
    for each in base:
        result /= _logarithm(name, each) if _is_open(each) else math.log(each)
    return result


def _hypot(*sides: Any) -> Tensor:
    return _number(functools.reduce(FUNCTIONS["hypot"], map(_real, sides), _real(0.0)))


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Tensor:
    a, b = _real(a), _real(b)
    gap = abs(a - b)
    near = (gap <= rel_tol * abs(a)) | (gap <= rel_tol * abs(b)) | (gap <= abs_tol)
    return _number((a == b) | (near & (abs(a) != math.inf) & (abs(b) != math.inf)))


def _isqrt(n: Any) -> Tensor:
    n = owned(as_tensor(_whole("trunc", n)), NUMPY_SCALAR)
    check(n >= 0, ValueError, "isqrt() argument must be nonnegative")
    root = astype(FUNCTIONS["sqrt"](_real(n)), dt.int64)  # which may be one too high
    return _number(root - (root * root > n))


def _gcd(*numbers: Any) -> Tensor:
    from minigraph.ops.control.loops import while_loop

    def pair(a: Tensor, b: Any) -> Tensor:
        start = a, abs(astype(as_tensor(b), dt.int64))
        return while_loop(lambda ab: ab[1] != 0, lambda ab: (ab[1], ab[0] % ab[1]), start)[0]

    return _number(functools.reduce(pair, numbers, as_tensor(0)))


def _lcm(*numbers: Any) -> Any:
    def pair(a: Any, b: Any) -> Any:
        common = _gcd(a, b)
        return abs(a // (common + (common == 0)) * b)

    return functools.reduce(pair, (_whole("trunc", as_tensor(n)) for n in numbers), 1)


def _factorial(n: Any) -> Tensor:
    check(n >= 0, ValueError, "factorial() not defined for negative values")
    require_fit(n <= 20)
    return _number(asarray([math.factorial(each) for each in range(21)])[n])


def _gamma(op: Op, x: Any) -> Tensor:
    x = _real(x)
    is_pole = (x <= 0) & (x == FUNCTIONS["floor"](x)) & ((op is GAMMA) | (x != -math.inf))
    check(~is_pole, ValueError, "math domain error")
    result = apply(op, x)
    check((abs(result) != math.inf) | (abs(x) == math.inf), OverflowError, "math range error")
    return _number(result)


def _modf(x: Any) -> tuple[Tensor, Tensor]:
    whole = FUNCTIONS["trunc"](x := _real(x))
    return _total("copysign", where(x == whole, 0, x - whole), x), _number(whole)


def _halves(x: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits each, whose sum is `x`, and whose products are exact."""
    high = (spread := x * (2.0**27 + 1)) - (spread - x)
    return high, x - high


def _round(x: Any, ndigits: Any = None) -> Any:
    """A Python float rounds by its exact value, so the product's own error decides a tie."""
    if ndigits is None:
        return _whole("round", x)
    is_float = isinstance(x, Tensor) and (x._form, x.dtype) == (PYTHON_NUMBER, dt.float64)
    if not is_float or type(ndigits) is not int or not 0 <= ndigits <= 22:
        return round(x, ndigits)
    x, scale = _real(x), float(10**ndigits)
    (a, b), (c, d), scaled = _halves(x), _halves(scale), x * scale
    error = a * c - scaled + a * d + b * c + b * d
    is_tie = abs(scaled - FUNCTIONS["trunc"](scaled)) == 0.5
    whole = FUNCTIONS["round"](where(is_tie, scaled + FUNCTIONS["sign"](error) / 4, scaled))
    return _number(where(abs(scaled) < 2.0**53, whole / scale, x))


def _replacing(
    real: Callable[..., Any],
    traced: Callable[..., Any],
    applies: Callable[[Any], bool] = _is_open,
    kinds: str = "biufV",
    most: int = 2,
) -> Callable[..., Any]:
    def replacement(*args: Any, **kwargs: Any) -> Any:
        scalars = len(args) <= most and all(_is_scalar(x, kinds) for x in args)
        return (traced if scalars and any(map(applies, args)) else real)(*args, **kwargs)

    return replacement


def _truth(x: Any) -> Any:
    holds = x != 0
    return _number(holds) if isinstance(holds, Tensor) else holds


_ROUNDINGS: dict[Any, str] = {
    int: "trunc",
    math.trunc: "trunc",
    math.floor: "floor",
    math.ceil: "ceil",
}
_TOTAL = ("atan", "atan2", "asinh", "tanh", "erf", "cbrt", "copysign", "nextafter")
_TESTS = ("isnan", "isinf", "isfinite")
_PARTIAL = ("sin", "cos", "tan", "asin", "acos", "acosh", "atanh", "log1p", "fmod")
_OVERFLOWING = ("exp", "exp2", "expm1", "sinh", "cosh", "pow")
_MATH: dict[str, Callable[..., Any]] = {
    **{name: partial(_total, name) for name in _TOTAL + _TESTS},
    **{name: partial(_checked, name) for name in _PARTIAL},
    **{name: partial(_checked, name, overflows=True) for name in _OVERFLOWING},
    **{name: partial(_logarithm, name) for name in ("log", "log2", "log10")},
    "sqrt": _sqrt,
    "fabs": partial(_total, "abs"),
    "degrees": lambda x: _number(_real(x) * (180 / math.pi)),
    "radians": lambda x: _number(_real(x) * (math.pi / 180)),
    "isclose": _isclose,
    "modf": _modf,
    "erfc": lambda x: _number(apply(ERFC, _real(x))),
    "gamma": partial(_gamma, GAMMA),
    "lgamma": partial(_gamma, LGAMMA),
}

# For each of Python's functions, one that also takes traced scalars.
ON_TRACED_NUMBERS: dict[Any, Callable[..., Any]] = {
    **{
        real: _replacing(real, partial(_whole, name), _comes_from_data, most=1)
        for real, name in _ROUNDINGS.items()
    },
    **{getattr(math, name): _replacing(getattr(math, name), f) for name, f in _MATH.items()},
    round: _replacing(round, _round, _comes_from_data),
    bool: _replacing(bool, _truth, _comes_from_data, "biufcV"),
    float: _replacing(float, lambda x: _number(_real(x))),
    complex: _replacing(complex, _complex, kinds="biufcV"),
    divmod: _replacing(divmod, lambda a, b: (a // b, a % b)),
    math.hypot: _replacing(math.hypot, _hypot, most=64),
    math.isqrt: _replacing(math.isqrt, _isqrt, kinds="biu"),
    math.factorial: _replacing(math.factorial, _factorial, _comes_from_data, "biu"),
    math.lcm: _replacing(math.lcm, _lcm, kinds="biu", most=64),
    math.gcd: _replacing(math.gcd, _gcd, kinds="biu", most=64),
}


def extreme(builtin: Any, /, *args: Any, **options: Any) -> Any:
    """Python's `max` or `min`. Among traced scalars it selects, where Python would branch."""
    if options or not args:
        return builtin(*args, **options)
    is_max, given = builtin is builtins.max, args[0] if len(args) == 1 else args
    if isinstance(given, Tensor) and given.ndim == 1 and _is_open(given):
        return _extreme_element(is_max, given)
    items = list(given)
    if not all(_is_scalar(x, "biufV") for x in items) or not any(map(_is_open, items)):
        return builtin(items)
    sizes = [x if type(x) in (int, Size) else known_size(x) for x in items]
    if all(size is not None for size in sizes):
        size = (maximum if is_max else minimum)(*sizes, sizes[0])
        return size.as_tensor() if isinstance(size, Size) else size
    numbers = [getattr(x, "_form", PYTHON_NUMBER * (not hasattr(x, "dtype"))) for x in items]
    form = PYTHON_NUMBER if set(numbers) == {PYTHON_NUMBER} else NUMPY_SCALAR
    if form == PYTHON_NUMBER and not any(map(_comes_from_data, items)):
        return builtin(items)
    best = items[0]
    for item in items[1:]:
        beats = item > best if is_max else item < best
        if isinstance(beats, Tensor):
            weak = all(getattr(x, "_form", PYTHON_NUMBER) == PYTHON_NUMBER for x in (item, best))
            best = with_form(where(beats, item, best), PYTHON_NUMBER if weak else NUMPY_SCALAR)
        elif beats:
            best = item
    return best


def _extreme_element(is_max: bool, x: Tensor) -> Tensor:
    """In turn, since a NaN wins only if it comes first."""
    check(x.shape[0] > 0, ValueError, f"{'max' if is_max else 'min'}() arg is an empty sequence")
    best = FUNCTIONS["asarray"](x[0], copy=True)
    with counting(1, x.shape[0]) as index:
        item = x[index]
        best[...] = where(item > best if is_max else item < best, item, best)
    return owned(best, NUMPY_SCALAR)
