"""The functions of `math` on integers, and `pow` with a modulus."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from minigraph.core.base.errors import TraceError
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import NUMPY_SCALAR, Tensor, with_form
from minigraph.ops.arithmetic import minimum, sqrt
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import check
from minigraph.ops.comparison import where
from minigraph.ops.control.calling_convention import owned
from minigraph.ops.control.while_loops import while_loop
from minigraph.ops.maths.rounding import trunc
from minigraph.ops.python_numbers import scalars
from minigraph.ops.python_numbers.operators import require_fit
from minigraph.ops.python_numbers.scalars import as_python, as_whole, overload

_LARGEST = (1 << 63) - 1
_LARGEST_MODULUS = math.isqrt(_LARGEST)


def _isqrt(n: Any) -> Tensor:
    n = owned(as_tensor(as_whole(trunc, n)), NUMPY_SCALAR)
    check(n >= 0, ValueError, "isqrt() argument must be nonnegative")
    root = astype(sqrt(scalars.as_real(n)), dt.int64)  # which may be one too high
    return as_python(root - (root * root > n))


def _gcd(*numbers: Any) -> Tensor:

    def pair(a: Tensor, b: Any) -> Tensor:
        start = a, abs(astype(as_tensor(b), dt.int64))
        return while_loop(lambda ab: ab[1] != 0, lambda ab: (ab[1], ab[0] % ab[1]), start)[0]

    return as_python(functools.reduce(pair, numbers, as_tensor(0)))


def _lcm(*numbers: Any) -> Any:
    def pair(a: Any, b: Any) -> Any:
        common = _gcd(a, b)
        return abs(a // (common + (common == 0)) * b)

    return functools.reduce(pair, (as_whole(trunc, as_tensor(n)) for n in numbers), 1)


def _factorial(n: Any) -> Tensor:
    check(n >= 0, ValueError, "factorial() not defined for negative values")
    require_fit(n <= 20)
    return as_python(asarray([math.factorial(each) for each in range(21)])[n])


def _integer(n: Any) -> Tensor:
    return with_form(astype(as_tensor(n), dt.int64), NUMPY_SCALAR)


def _perm_or_comb(n: Any, k: Any = None, *, in_order: bool) -> Tensor:
    """`perm`, or `comb`, whose steps each give a whole number."""

    n, k = _integer(n), _integer(n if k is None else k)
    check((n >= 0) & (k >= 0), ValueError, "n and k must be non-negative integers")
    steps = where(k > n, 0, k if in_order else minimum(k, n - k))

    def step(carry: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        ways, done = carry
        factor = n - done
        if not in_order:
            common = _integer(_gcd(ways, done + 1))
            ways, factor = ways // common, factor // ((done + 1) // common)
        return where(ways > _LARGEST // factor, -1, ways * factor), done + 1

    ways, _ = while_loop(lambda c: (c[1] < steps) & (c[0] > 0), step, (_integer(1), _integer(0)))
    require_fit(ways > 0)
    return as_python(where(k > n, 0, ways))


def _power(*args: Any, **kwargs: Any) -> Any:

    are_ints = all(scalars.is_scalar(each, "i") for each in args)
    if len(args) != 3 or not are_ints or not any(map(scalars.is_dynamic, args)):
        return pow(*args, **kwargs)
    base, exponent, modulus = map(_integer, args)
    check(modulus != 0, ValueError, "pow() 3rd argument cannot be 0")
    check(exponent >= 0, TraceError, "pow() with a modulus takes no negative traced exponent")
    require_fit((modulus >= -_LARGEST_MODULUS) & (modulus <= _LARGEST_MODULUS))

    def squared(carry: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        result, square, rest = carry
        result = where(rest & 1 == 1, result * square % modulus, result)
        return result, square * square % modulus, rest >> 1

    start = 1 % modulus, base % modulus, exponent
    return as_python(while_loop(lambda carry: carry[2] > 0, squared, start)[0])


INTEGER_MATH: dict[Any, Callable[..., Any]] = {
    math.isqrt: overload(math.isqrt, _isqrt, kinds="biu"),
    math.factorial: overload(math.factorial, _factorial, scalars.comes_from_data, "biu"),
    math.lcm: overload(math.lcm, _lcm, kinds="biu", most=64),
    math.gcd: overload(math.gcd, _gcd, kinds="biu", most=64),
    math.comb: overload(math.comb, partial(_perm_or_comb, in_order=False), kinds="biu"),
    math.perm: overload(math.perm, partial(_perm_or_comb, in_order=True), kinds="biu"),
    pow: _power,
}
