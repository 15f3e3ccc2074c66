"""The logarithms in the likelihoods of counts and of binary outcomes."""

from typing import Any

from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.maths.exponential import sigmoid
from minigraph.ops.maths.logarithm import log, log1p
from minigraph.ops.special.definition import Maths, special_function


def _logit(m: Maths, x: Any) -> Any:
    """The larger odds less 1 are exact next to a half, where their logarithm is small."""
    is_low = x < 0.5
    size = m.log1p(abs(2 * x - 1) / m.select(is_low, x, 1 - x))
    return m.seldom(x < 1e-300, lambda: m.log(x), m.select(is_low, -size, size))


def _log_expit(m: Maths, x: Any) -> Any:
    return -(m.log1p(m.exp(-abs(x))) - m.select(x < 0, x, 0))


def _weighted(m: Maths, x: Any, y: Any, logarithm: Any) -> Any:
    return m.select((x == 0) & (y == y), 0, x * logarithm)


def _quotient(x: Tensor, divisor: Tensor) -> Tensor:
    """With a weight of 0 the function is constant, even where its logarithm is infinite."""
    return x / where((x == 0) & (divisor == 0), 1, divisor)


LOGIT = special_function(
    "logit",
    "`log(x / (1 - x))`, the inverse of `sigmoid`.",
    _logit,
    grad=lambda g, y, x: g / (x * (1 - x)),
    domain=(0.05, 0.95),
)
LOG_EXPIT = special_function(
    "log_expit",
    "`log(sigmoid(x))`, also where that rounds to 0 or 1.",
    _log_expit,
    grad=lambda g, y, x: g * sigmoid(-x),
)
XLOGY = special_function(
    "xlogy",
    "`x * log(y)`, or 0 where x is 0 and y is not NaN.",
    lambda m, x, y: _weighted(m, x, y, m.log(y)),
    ("x", "y"),
    grad=lambda g, _, x, y: (lambda: g * log(y), lambda: g * _quotient(x, y)),
    domain=(0.1, 9),
)
XLOG1PY = special_function(
    "xlog1py",
    "`x * log1p(y)`, or 0 where x is 0 and y is not NaN.",
    lambda m, x, y: _weighted(m, x, y, m.log1p(y)),
    ("x", "y"),
    grad=lambda g, _, x, y: (lambda: g * log1p(y), lambda: g * _quotient(x, 1 + y)),
    domain=(-0.9, 9),
)


def logit(x: Any) -> Tensor:
    return apply(LOGIT, x)


def log_expit(x: Any) -> Tensor:
    return apply(LOG_EXPIT, x)


def xlogy(x: Any, y: Any) -> Tensor:
    return apply(XLOGY, x, y)


def xlog1py(x: Any, y: Any) -> Tensor:
    return apply(XLOG1PY, x, y)
