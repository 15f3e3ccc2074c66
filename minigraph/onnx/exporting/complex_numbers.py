"""Arithmetic on complex values, and the ops that treat their two parts alike."""

import functools
from collections.abc import Callable
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import exports, pair, parts, primitive, to

on_complex = functools.partial(exports, via=None, on="complex")


def by_parts(name: str) -> Callable[..., Tensor]:
    """The rule of an op that does to the imaginary parts what it does to the real ones."""

    def rule(*operands: Tensor, **attrs: Any) -> Tensor:
        def of(part: Callable[[Tensor], Tensor]) -> Tensor:
            given = [part(x) if x.dtype.kind == "c" else x for x in operands]
            return apply(mg.get_op(name), *given, **attrs)

        return pair(of(mg.real), of(mg.imag))

    return rule


for _name in (
    *("add", "subtract", "negative", "round", "where", "mean", "concat", "gather", "full"),
    *("reshape", "permute_dims", "broadcast_to", "slice", "update_slice"),
):
    on_complex(_name)(by_parts(_name))


def _summing(name: str) -> None:
    @on_complex(name)
    def rule(x: Tensor, *, dtype: dt.DType | None, **attrs: Any) -> Tensor:
        x = x if dtype is None else to(x, dtype)
        if x.dtype == dt.bool_:
            return apply(mg.get_op(name), x, **attrs)
        return by_parts(name)(x, **attrs)


_summing("sum")
_summing("cumulative_sum")


@on_complex("imag")
def _imag(z: Tensor) -> Tensor:
    return primitive("imaginary", [z], [spec_of(z.shape, dt.real_part(z.dtype))])[0]


@on_complex("astype")
def _astype(x: Tensor, *, dtype: dt.DType) -> Tensor:
    if dtype == dt.bool_:
        return mg.logical_or(*parts(x))
    return pair(*(to(part, dt.real_part(dtype)) for part in parts(x)))


@on_complex("update_part")
def _update_part(z: Tensor, value: Tensor, *, part: str) -> Tensor:
    return pair(value, mg.imag(z)) if part == "real" else pair(mg.real(z), value)


on_complex("conj")(lambda z: pair(mg.real(z), -mg.imag(z)))
on_complex("abs")(lambda z: mg.hypot(*parts(z)))
on_complex("angle")(lambda z: mg.atan2(*parts(z)[::-1]))
on_complex("reciprocal")(lambda z: 1 / z)
on_complex("equal")(lambda a, b: mg.logical_and(*map(mg.equal, parts(a), parts(b))))
on_complex("isnan")(lambda z: mg.logical_or(*map(mg.isnan, parts(z))))
on_complex("isinf")(lambda z: mg.logical_or(*map(mg.isinf, parts(z))))
on_complex("isfinite")(lambda z: mg.logical_and(*map(mg.isfinite, parts(z))))


def _product(times: Callable[[Tensor, Tensor], Tensor], z: Tensor, w: Tensor) -> Tensor:
    (a, b), (c, d) = parts(z), parts(w)
    return pair(times(a, c) - times(b, d), times(a, d) + times(b, c))


on_complex("multiply")(functools.partial(_product, mg.multiply))
on_complex("matmul")(functools.partial(_product, mg.matmul))


@on_complex("divide")
def _divide(z: Tensor, w: Tensor) -> Tensor:
    """Smith's method: the divisor is scaled by its larger part, so that no square overflows."""
    (a, b), (c, d) = parts(z), parts(w)
    wide = abs(c) >= abs(d)
    across, up = mg.where(wide, 1, c / d), mg.where(wide, mg.where(d == 0, 0, d / c), 1)
    size = c * across + d * up
    return pair((a * across + b * up) / size, (b * across - a * up) / size)


@on_complex("sign")
def _sign(z: Tensor) -> Tensor:
    larger = mg.maximum(*map(abs, parts(z)))
    x, y = (part / larger for part in parts(z))
    return mg.where(z == 0, 0, pair(x / (size := mg.hypot(x, y)), y / size))
