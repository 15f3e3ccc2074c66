"""Operators that work element by element. ONNX's own bodies serve for the rarer activations."""

import functools
from collections.abc import Callable
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn import functional
from minigraph.nn.arguments import choice
from minigraph.onnx.importing import folding
from minigraph.onnx.importing.rules import OPERATORS, aligned, cast, operator, require, scalar, wide
from minigraph.onnx.importing.tensors import dtype_of

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Expm1 Floor IsNaN Log1p Reciprocal "
    "Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh Add Equal Greater Less Where"
)
_OTHER_NAME = {
    "Neg": "negative",
    "Sub": "subtract",
    "Mul": "multiply",
    "GreaterOrEqual": "greater_equal",
    "LessOrEqual": "less_equal",
    "Not": "logical_not",
    "BitwiseNot": "bitwise_invert",
    **{name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor")},
}


def _broadcasting(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: function(*aligned(*operands))


def _repeated(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: functools.reduce(function, aligned(*operands))


for _theirs, _ours in ({name: name.lower() for name in _SAME_NAME.split()} | _OTHER_NAME).items():
    OPERATORS[_theirs] = _broadcasting(getattr(mg, _ours))

OPERATORS.update(
    Max=_repeated(mg.maximum),
    Min=_repeated(mg.minimum),
    Sum=_repeated(mg.add),
    Mean=lambda *operands: OPERATORS["Sum"](*operands) / len(operands),
    Identity=lambda x: x,
    Erf=lambda x: cast(mg.erf(wide(x)), x.dtype),
    Relu=lambda x: functional.relu(x),
    LeakyRelu=lambda x, alpha: functional.leaky_relu(x, alpha),
    Gelu=lambda x, approximate: functional.gelu(x, approximate),
    Softplus=lambda x: mg.logaddexp(x, 0),
    HardSigmoid=lambda x, alpha, beta: mg.clip(x * alpha + beta, 0, 1),
    Elu=lambda x, alpha: mg.where(x < 0, alpha * mg.expm1(mg.minimum(x, 0)), x),
    Cast=lambda x, to, **for_float8: cast(x, dtype_of(to)),
    CastLike=lambda x, like, **for_float8: cast(x, like.dtype),
)


def _fmod(a: Tensor, b: Tensor) -> Tensor:
    return apply(mg.get_op("fmod"), a, b)


@operator("Log")
def logarithm(x: Tensor) -> Tensor:
    """An inlined `LogSoftmax` takes `log(sum(exp(a - max(a))))`. That sum is 1 and a little more.

    Rounding it would lose that excess, which is the whole result for the likeliest class.
    """
    if (
        (total := folding.made_by(x, "sum"))
        and (weights := folding.made_by(total[0][0], "exp"))
        and (shift := folding.made_by(shifted := weights[0][0], "subtract"))
        and folding.made_by(shift[0][1], "max")
    ):
        return mg.logsumexp(shifted, axis=total[1]["axis"], keepdims=total[1]["keepdims"])
    return mg.log(x)


@operator("Div")
def divide(a: Tensor, b: Tensor) -> Tensor:
    a, b = aligned(a, b)
    if dt.within(a.dtype, dt.SIGNED):
        return (a - _fmod(a, b)) // b  # towards zero
    return a // b if dt.within(a.dtype, dt.UNSIGNED) else a / b


@operator("Mod")
def modulo(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    return (_fmod if fmod else mg.remainder)(*aligned(a, b))


@operator("Pow")
def power(x: Tensor, y: Tensor) -> Tensor:
    x, y = aligned(x, y)
    known = folding.data(y)
    exponent = known.item() if known is not None and known.size == 1 else None
    if y.ndim <= x.ndim and exponent in (2, 3):
        return x * x if exponent == 2 else cast(x * x * x, x.dtype)
    if dt.within(x.dtype, dt.INTEGER) and dt.within(y.dtype, dt.INTEGER):
        # A negative power of anything but 1 and -1 truncates to 0.
        whole = mg.pow(x, cast(mg.where(y < 0, y % 2, y), x.dtype))
        return mg.where((y < 0) & (mg.abs(x) != 1), 0, whole)
    return cast(mg.pow(x, y), x.dtype)


@operator("BitShift")
def shift(x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    x, y = aligned(x, y)
    return x << y if choice("direction", direction, ("LEFT", "RIGHT")) == "LEFT" else x >> y


@operator("IsInf")
def is_infinite(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    if detect_negative and detect_positive:
        return mg.isinf(x)
    return mg.isinf(x) & mg.where(x < 0, bool(detect_negative), bool(detect_positive))


@operator("Clip")
def clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    if dt.within(x.dtype, dt.FLOAT):  # a bound that is left out is finite, so it clips infinities
        largest = float(mg.finfo(x.dtype).max)
        min, max = -largest if min is None else min, largest if max is None else max
    return mg.clip(x, *(b if b is None else scalar(cast(b, x.dtype)) for b in (min, max)))


@operator("PRelu")
def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    require(slope.ndim <= x.ndim, "slope has more axes than X")
    x, slope = aligned(x, slope)
    return mg.where(x < 0, x * slope, x)


@operator("Dropout")
def dropout(x: Tensor, ratio: Any = None, training: Any = None, *, seed: Any = None) -> Any:
    """Draws from `minigraph.random`, whatever `seed` says."""
    if training is not None:
        rate = mg.where(
            scalar(training), cast(0.5, dt.float32) if ratio is None else scalar(ratio), 0
        )
        if (known := folding.data(rate)) is None or known:
            kept = mg.random.uniform(size=x.shape) >= rate
            return cast(mg.where(kept, x / (1 - rate), 0), x.dtype), kept
    return x, mg.ones(x.shape, dtype=dt.bool_)
