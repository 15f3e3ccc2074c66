"""The circular functions and their inverses, and `angle`."""

import math

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import double, exports, in_float32_or, raw, to
from minigraph.ops.maths.float_bits import PI, pieces

# The pieces of π have 24 bits, so up to here their products with a count of half turns are exact.
_REDUCTION_LIMIT = 2.0**29


def _sign_after(half_turns: Tensor) -> Tensor:
    return 1 - 2 * (half_turns - 2 * mg.floor(half_turns / 2))


def _reduced(operator: str, x: Tensor, lead: float) -> Tensor:
    """`sin(x + lead * π)`. ONNX Runtime's float64 functions lose their digits next to a zero."""
    count = mg.round(x / math.pi + lead)
    rest = x
    for piece in pieces(PI, dt.float32, 5):
        rest = rest - (count - lead) * piece
    near = raw("Sin", rest) * _sign_after(count)
    return mg.where((abs(x) < _REDUCTION_LIMIT) & (x != 0), near, raw(operator, x))


in_float32_or("sin")(lambda x: _reduced("Sin", x, 0))
in_float32_or("cos")(lambda x: _reduced("Cos", x, 0.5))
in_float32_or("tan")(lambda x: mg.sin(x) / mg.cos(x))
in_float32_or("atan")(lambda x: mg.atan2(x, 1))
in_float32_or("asin")(lambda x: mg.atan2(x, mg.sqrt((1 - x) * (1 + x))))
in_float32_or("acos")(lambda x: mg.atan2(mg.sqrt((1 - x) * (1 + x)), x))


def _small_atan(t: Tensor) -> Tensor:
    """float32's result, and the tangent of what it misses by."""
    rough = to(mg.atan(to(t, dt.float32)), dt.float64)
    sine, cosine = raw("Sin", rough), raw("Cos", rough)
    return rough + (t * cosine - sine) / (cosine + t * sine)


@exports("atan2", via=double)
def _atan2(y: Tensor, x: Tensor) -> Tensor:
    up, across = abs(y), abs(x)
    # Equal sizes cover 0/0 and inf/inf.
    ratio = mg.where(up == across, up > 0, mg.minimum(up, across) / mg.maximum(up, across))
    angle, steep, left = _small_atan(ratio), up > across, mg.signbit(x)
    start = mg.where(steep, math.pi / 2, mg.where(left, math.pi, 0.0))
    return mg.copysign(start + angle * mg.where(steep ^ left, -1.0, 1.0), y)


@exports("angle")
def _angle(x: Tensor) -> Tensor:
    if x.dtype.kind != "f":
        return mg.where(x < 0, math.pi, 0.0)
    return mg.where(mg.isnan(x), math.nan, to(x < 0, x.dtype) * math.pi)
