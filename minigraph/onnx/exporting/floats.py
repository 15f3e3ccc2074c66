"""The exponent and the spacing of floats, worked out in float64, since ONNX has no bit cast."""

import math

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import double, exports, to
from minigraph.ops.maths.exponential import exp2


def _exponent(x: Tensor) -> Tensor:
    """The float `e` with `2**e <= abs(x) < 2**(e + 1)`, or 0 if there is none."""
    size = mg.where(mg.isfinite(x) & (x != 0), abs(x), 1)
    nearest = mg.round(mg.log(size) / math.log(2))
    return nearest - (size < exp2(nearest))


def gap_above(x: Tensor, dtype: dt.DType) -> Tensor:
    """The distance between the values of `dtype` next to a float64, on its side away from 0."""
    info = mg.finfo(dtype)
    return exp2(_exponent(mg.maximum(abs(x), info.smallest_normal))) * info.eps


def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    x = to(x, dt.float64)
    exponent = _exponent(x)
    return x / exp2(exponent) / 2, mg.where(mg.isfinite(x) & (x != 0), exponent + 1, 0)


def ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    fraction, own = frexp(x)
    total = mg.clip(own + exponent, -1100, 1100)
    half = mg.floor(total / 2)  # in two steps, of which only the last may round
    return fraction * exp2(half) * exp2(total - half)


def spacing(x: Tensor) -> Tensor:
    upwards = x.dtype == dt.float16  # NumPy's float16 always steps that way
    target = math.inf if upwards else mg.where(x < 0, to(-math.inf, x.dtype), math.inf)
    return mg.where(mg.isinf(x), math.nan, mg.nextafter(x, target) - x)


@exports("nextafter", via=double)
def _nextafter(x: Tensor, target: Tensor, *, dtype: dt.DType) -> Tensor:
    size, gap = abs(x), gap_above(x, dtype)
    smaller = size - gap_above(size - gap, dtype)
    smaller = mg.minimum(smaller, mg.finfo(dtype).max)
    grows = (x == 0) | ((x < target) ^ (x < 0))
    moved = mg.copysign(mg.where(grows, size + gap, smaller), mg.where(x == 0, target, x))
    return mg.where(mg.isnan(x), math.nan, mg.where((x < target) | (x > target), moved, target))
