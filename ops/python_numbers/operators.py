"""Python's operators on its own numbers. A sum of loop indices stays a size, and needs no check."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from minigraph.core.base.errors import IntOverflowError, TraceError
from minigraph.core.base.mode import is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size, bounds, differ, never_negative, same
from minigraph.core.tensors.tensor import NUMPY_SCALAR, PYTHON_NUMBER, Tensor, with_form
from minigraph.ops.casts import astype, known_size
from minigraph.ops.checks.assertions import check
from minigraph.ops.control.calling_convention import owned
from minigraph.ops.maths import power
from minigraph.ops.maths.floating_point import isfinite

_HIGHEST, _LOWEST = (1 << 63) - 1, -1 << 63
_BITWISE = ("and", "or", "xor")
_MARGINS: dict[str, Callable[[Any, Any], Any]] = {
    "ge": lambda a, b: a - b,
    "gt": lambda a, b: a - b - 1,
    "le": lambda a, b: b - a,
    "lt": lambda a, b: b - a - 1,
}
_BY_ZERO = {
    "truediv": ("division by zero", "float division by zero"),
    "floordiv": ("integer division or modulo by zero", "float floor division by zero"),
    "mod": ("integer modulo by zero", "float modulo"),
}


def on_python_numbers(name: str, function: Callable[..., Tensor], *operands: Any) -> Any:
    """Python numbers give a Python number, and its bools count as the integers 0 and 1."""
    traced = is_tracing()
    if traced and (exact := _on_sizes(name, operands)) is not None:
        return exact.as_tensor() if isinstance(exact, Size) else exact
    if name not in _BITWISE:
        operands = tuple(
            astype(x, dt.int64) if isinstance(x, Tensor) and x.dtype == dt.bool_ else x
            for x in operands
        )
    if not traced:
        return with_form(function(*operands), PYTHON_NUMBER)
    given = [_as_numpy(x) for x in operands]
    integral = all(map(_is_integer, given))
    if name == "pow":
        return owned(_integer_power(*given) if integral else _power(*given), PYTHON_NUMBER)
    if name in _BY_ZERO:
        check(given[1] != 0, ZeroDivisionError, _BY_ZERO[name][not integral])
    if name in ("lshift", "rshift"):
        check(given[1] >= 0, ValueError, "negative shift count")
    result = function(*given)
    if integral and name in _FITS:
        require_fit(_FITS[name](result, *given))
    return with_form(result, PYTHON_NUMBER)


def require_fit(fits: Any) -> None:
    check(fits, IntOverflowError, "a Python int that depends on the data has outgrown 64 bits")


def _as_numpy(x: Any) -> Any:
    """`x` as a NumPy scalar, so that the operators in a check are not checked in turn."""
    x = x.as_tensor() if isinstance(x, Size) else x
    return owned(x, NUMPY_SCALAR) if isinstance(x, Tensor) else x


def _is_integer(x: Any) -> bool:
    return x.dtype.kind in "bi" if isinstance(x, Tensor) else isinstance(x, int)


def _on_sizes(name: str, operands: tuple[Any, ...]) -> Any:
    sizes: list[Any] = [x if type(x) in (int, Size) else known_size(x) for x in operands]
    if any(size is None for size in sizes):
        return None
    if name in _MARGINS:
        margin = _MARGINS[name](*sizes)
        return True if never_negative(margin) else False if never_negative(-margin - 1) else None
    if name in ("eq", "ne"):
        return name == "eq" if same(*sizes) else name == "ne" if differ(*sizes) else None
    by_number = type(sizes[-1]) is int and sizes[-1] > 0
    exact = name in ("add", "sub", "mul", "neg", "pos") or (by_number and name == "floordiv")
    if not exact and not (by_number and name == "pow" and sizes[-1] <= 3):
        return None
    result = getattr(operator, name)(*sizes)
    # A size without a limit is that of an array.
    terms = result.terms.items() if isinstance(result, Size) else ()
    edges = [edge for edge in bounds(result) if math.isfinite(edge)]
    factors = [factor << 32 for atoms, factor in terms if atoms]
    return result if all(abs(each) < 1 << 62 for each in (*edges, *factors)) else None


def _sum_fits(total: Tensor, a: Any, b: Any) -> Any:
    if isinstance(a, int):
        a, b = b, a
    if isinstance(b, int):
        return a <= _HIGHEST - b if b >= 0 else a >= _LOWEST - b
    return (a ^ total) & (b ^ total) >= 0


def _difference_fits(difference: Tensor, a: Any, b: Any) -> Any:
    return _sum_fits(difference, a, -b) if isinstance(b, int) else (a ^ b) & (a ^ difference) >= 0


def _product_fits(product: Tensor, a: Any, b: Any) -> Any:
    if isinstance(a, int):
        a, b = b, a
    if isinstance(b, int) and b > 0:
        return (a <= _HIGHEST // b) & (a >= -(-_LOWEST // b))
    return _is_near(product, _real(a) * _real(b))


def _real(x: Any) -> Any:
    return astype(x, dt.float64) if isinstance(x, Tensor) else float(x)


def _is_near(exact: Tensor, estimate: Any) -> Any:
    """A result that has wrapped round is off by 2**64 or more."""
    return abs(estimate - _real(exact)) < 2.0**62


_FITS: dict[str, Callable[..., Any]] = {
    "add": _sum_fits,
    "sub": _difference_fits,
    "mul": _product_fits,
    "neg": lambda _, a: a != _LOWEST,
    "abs": lambda _, a: a != _LOWEST,
    "floordiv": lambda _, a, b: (isinstance(b, int) and b != -1) or (a != _LOWEST) | (b != -1),
    "lshift": lambda shifted, a, b: shifted >> b == a,
}


def _integer_power(base: Any, exponent: Any) -> Tensor:
    if isinstance(exponent, int) and exponent < 0:
        return _power(_real(base), exponent)
    check(exponent >= 0, TraceError, "an int to a negative power is a float; write float(x) ** n")
    result: Tensor = power.pow(base, exponent)
    require_fit(_is_near(result, power.pow(_real(base), exponent)))
    return result


def _power(base: Any, exponent: Any) -> Tensor:
    result: Tensor = power.pow(base, exponent)
    if result.dtype.kind == "c":
        return result
    if isinstance(exponent, Tensor) or exponent < 0:
        problem = "0.0 cannot be raised to a negative power"
        check((base != 0) | (exponent >= 0), ZeroDivisionError, problem)
    is_whole = _is_integer(exponent) or (isinstance(exponent, float) and exponent.is_integer())
    special = ~(isfinite(base) & isfinite(exponent))
    if not is_whole:
        problem = "a negative float to a fractional power is complex; write complex(x) ** y"
        check((result == result) | special, TraceError, problem)
    check((abs(result) != math.inf) | special, OverflowError, "Numerical result out of range")
    return result
