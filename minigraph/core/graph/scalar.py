"""Scalar expressions: the language in which an elementwise op tells a compiler what it computes.

Operands of an instruction have one dtype, and a Python number takes that of the other operand.
Nothing is reordered or contracted: `a * b + c` rounds twice, and `fma` once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import DType


def _binary(name: str, result: DType | None = None) -> Any:
    def forward(a: Expr, b: Any) -> Expr:
        return instruction(name, a, b, dtype=result)

    def reflected(b: Expr, a: Any) -> Expr:
        return instruction(name, a, b, dtype=result)

    return forward, reflected


class Expr:
    """One instruction and, through `args`, all that it depends on.

    On integers `+ - *` wrap, `/` and `%` truncate and need a divisor that cannot trap, and a shift
    needs a count below the width. `>>` keeps the sign of a signed dtype.
    """

    __slots__ = ("args", "detail", "dtype", "name")
    __array_ufunc__ = None

    def __init__(
        self, name: str, dtype: DType, args: Sequence[Expr] = (), detail: Any = None
    ) -> None:
        self.name, self.dtype, self.args, self.detail = name, dtype, tuple(args), detail

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("sub")
    __mul__, __rmul__ = _binary("mul")
    __truediv__, __rtruediv__ = _binary("div")
    __mod__, __rmod__ = _binary("rem")
    __and__, __rand__ = _binary("and")
    __or__, __ror__ = _binary("or")
    __xor__, __rxor__ = _binary("xor")
    __lshift__, __rlshift__ = _binary("shl")
    __rshift__, __rrshift__ = _binary("shr")
    __lt__, __gt__ = _binary("lt", dt.bool_)
    __le__, __ge__ = _binary("le", dt.bool_)
    __eq__ = _binary("eq", dt.bool_)[0]
    __ne__ = _binary("ne", dt.bool_)[0]
    __hash__: Any = None

    def __neg__(self) -> Expr:
        return instruction("neg", self) if self.is_float else instruction("sub", 0, self)

    def __abs__(self) -> Expr:
        return instruction("abs", self) if self.is_float else select(self < 0, -self, self)

    def __invert__(self) -> Expr:
        return instruction("xor", self, ~np.zeros((), self.dtype))

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a value; use select")

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def known(self) -> Any:
        """The value of a constant operand that the op `specialises_on`, else None."""
        return self.detail if self.name == "argument" else None

    @property
    def is_single(self) -> bool:
        """Whether an operand that the op `specialises_on` is 0-d."""
        return self.name == "argument" or (self.name == "operand" and self.detail[1])

    @property
    def bits(self) -> Expr:
        """The same bits, as an unsigned integer."""
        return self.view(np.dtype(f"u{self.dtype.itemsize}"))

    @property
    def real(self) -> Expr:
        return Expr("real", dt.real_part(self.dtype), [self])

    @property
    def imag(self) -> Expr:
        return Expr("imag", dt.real_part(self.dtype), [self])

    def view(self, dtype: DType) -> Expr:
        assert dtype.itemsize == self.dtype.itemsize
        return self if dtype == self.dtype else Expr("view", dtype, [self])

    def to(self, dtype: DType) -> Expr:
        """Convert between bool, integers, float32 and float64. A float must fit the integer."""
        if dtype == self.dtype:
            return self
        return self != 0 if dtype == dt.bool_ else Expr("convert", dtype, [self])


class Reducer(NamedTuple):
    """How a reduction accumulates values into a state, which is a tuple of expressions."""

    identity: tuple[Any, ...]  # the state of no values, as numbers
    lift: Callable[[Expr], tuple[Expr, ...]]  # the state of one value
    merge: Callable[[tuple[Expr, ...], tuple[Expr, ...]], tuple[Expr, ...]]
    total: Callable[[tuple[Expr, ...]], Expr]  # the state as one number
    # (total, how many values) -> the result, before it is cast.
    finish: Callable[[Any, Any], Any] = lambda total, count: total
    # The state that a total stands for. By default: the total, and then the identity's parts.
    resume: Callable[[Expr], tuple[Expr, ...]] | None = None
    in_turn: bool = False  # the order shows in the result, so it must not follow the layout


def literal(value: Any, dtype: DType) -> Expr:
    """A number that is part of the generated code."""
    return Expr("literal", dtype, detail=np.array(value, dtype).tobytes())


def argument(value: Any, dtype: DType) -> Expr:
    """A number that is passed when the kernel runs, so that another value needs no new code."""
    return Expr("argument", dtype, detail=np.array(value, dtype)[()])


def _alike(operands: Sequence[Any]) -> list[Expr]:
    dtype = next(x.dtype for x in operands if isinstance(x, Expr))
    args = [x if isinstance(x, Expr) else literal(x, dtype) for x in operands]
    assert all(arg.dtype == dtype for arg in args), [arg.dtype for arg in args]
    return args


def instruction(name: str, *operands: Any, dtype: DType | None = None) -> Expr:
    args = _alike(operands)
    return Expr(name, args[0].dtype if dtype is None else dtype, args)


def select(condition: Expr, if_true: Any, if_false: Any) -> Expr:
    args = _alike([if_true, if_false])
    return Expr("select", args[0].dtype, [condition, *args])


def fma(a: Any, b: Any, c: Any) -> Expr:
    """`a * b + c`, rounded once."""
    return instruction("fma", a, b, c)


def sqrt(x: Expr) -> Expr:
    return instruction("sqrt", x)


def rint(x: Expr) -> Expr:
    return instruction("rint", x)


def trunc(x: Expr) -> Expr:
    return instruction("trunc", x)


def floor(x: Expr) -> Expr:
    return instruction("floor", x)


def copysign(magnitude: Any, sign: Expr) -> Expr:
    return instruction("copysign", magnitude, sign)


def signbit(x: Expr) -> Expr:
    return instruction("lt", x.view(np.dtype(f"i{x.dtype.itemsize}")), 0, dtype=dt.bool_)


def at_most(x: Expr, limit: Any) -> Expr:
    """`x`, capped at `limit`. NaN stays NaN."""
    return select(x > limit, limit, x)


def at_least(x: Expr, limit: Any) -> Expr:
    return select(x < limit, limit, x)


def make_complex(real: Expr, imag: Any) -> Expr:
    dtype = dt.complex64 if real.dtype == dt.float32 else dt.complex128
    return instruction("complex", real, imag, dtype=dtype)


def seldom(condition: Expr, careful: Expr, usual: Expr) -> Expr:
    """`select(condition, careful, usual)`, with `careful` computed only when it is needed."""
    return Expr("seldom", usual.dtype, [condition, careful, usual])


def rarely(condition: Expr, function: str, operands: Sequence[Expr], usual: Expr) -> Expr:
    """`usual`, except where `condition` holds: there, the C library's double `function`."""
    return seldom(condition, Expr("libm", usual.dtype, [condition, *operands], function), usual)


def library(function: str, *operands: Expr) -> Expr:
    """The C library's double `function`."""
    return Expr("libm", operands[0].dtype, [literal(True, dt.bool_), *operands], function)


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """Horner's rule, highest power first."""
    total = literal(coefficients[0], x.dtype)
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def paired_polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """Horner's rule in x², on pairs of terms. Its chain of dependent steps is half as long."""
    odd = len(coefficients) % 2
    pairs = zip(coefficients[odd::2], coefficients[odd + 1 :: 2], strict=True)
    total, *rest = [
        *(literal(c, x.dtype) for c in coefficients[:odd]),
        *(fma(x, a, b) for a, b in pairs),
    ]
    for pair in rest:
        total = fma(total, x * x, pair)
    return total
