"""The densities of `scipy.stats`, for distributions of one variable.

Each family gives its standard form. That sees only points of its support, since an infinite
derivative at any other would make the whole gradient NaN.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from minigraph.compat.reduction_options import as_result
from minigraph.compat.scipy.table import as_double, covers
from minigraph.core.base.errors import CallError
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.comparison import where
from minigraph.ops.creation import zeros_like
from minigraph.ops.maths.exponential import exp
from minigraph.ops.maths.logarithm import log, log1p
from minigraph.ops.maths.rounding import floor
from minigraph.ops.special.log_gamma import LOG_ROOT_TAU, betaln, lgamma
from minigraph.ops.special.log_odds import xlog1py, xlogy
from minigraph.ops.special.normal import log_ndtr, ndtr


class Family(NamedTuple):
    # From the point and the shape parameters, under SciPy's names for them.
    log_density: Callable[..., Tensor]
    # From the same. None stands for the whole line.
    support: Callable[..., Tensor] | None = None
    # From the shape parameters. None says that each must be positive.
    is_valid: Callable[..., Tensor] | None = None
    is_discrete: bool = False


def _normal(x: Tensor) -> Tensor:
    return -0.5 * x * x - LOG_ROOT_TAU


def _student(x: Tensor, df: Tensor) -> Tensor:
    is_normal = df == math.inf
    df = where(is_normal, 1, df)
    constant = -betaln(df / 2, 0.5) - log(df) / 2
    return where(is_normal, _normal(x), constant - (df + 1) / 2 * log1p(x * x / df))


def _binomial(k: Tensor, n: Tensor, p: Tensor) -> Tensor:
    ways = lgamma(n + 1) - (lgamma(k + 1) + lgamma(n - k + 1))
    return ways + xlogy(k, p) + xlog1py(n - k, -p)


def _from_zero(x: Tensor, *_: Tensor) -> Tensor:
    return x >= 0


def _zero_to_one(x: Tensor, *_: Tensor) -> Tensor:
    return (x >= 0) & (x <= 1)


_FAMILIES = {
    "norm": Family(_normal),
    "t": Family(_student),
    "cauchy": Family(lambda x: -math.log(math.pi) - log1p(x * x)),
    "halfnorm": Family(lambda x: _normal(x) + math.log(2), _from_zero),
    "expon": Family(lambda x: -x, _from_zero),
    "gamma": Family(lambda x, a: xlogy(a - 1, x) - x - lgamma(a), _from_zero),
    "lognorm": Family(
        lambda x, s: _normal(log(x) / s) - log(x) - log(s), lambda x, s: (x > 0) & (x < math.inf)
    ),
    "uniform": Family(lambda x: zeros_like(x), _zero_to_one),
    "beta": Family(
        lambda x, a, b: xlog1py(b - 1, -x) + xlogy(a - 1, x) - betaln(a, b), _zero_to_one
    ),
    "poisson": Family(
        lambda k, mu: xlogy(k, mu) - lgamma(k + 1) - mu, _from_zero, _from_zero, is_discrete=True
    ),
    "bernoulli": Family(
        lambda k, p: xlogy(k, p) + xlog1py(1 - k, -p), _zero_to_one, _zero_to_one, is_discrete=True
    ),
    "binom": Family(
        _binomial,
        lambda k, n, p: (k >= 0) & (k <= n),
        lambda n, p: (n >= 0) & (n == floor(n)) & _zero_to_one(p),
        is_discrete=True,
    ),
}


def _arguments(family: Family, args: Any, kwargs: dict[str, Any]) -> list[Tensor]:
    """The point, the shape parameters, `loc` and, for a continuous family, `scale`."""
    _, *shapes = inspect.signature(family.log_density).parameters.values()
    parameter = functools.partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [parameter("k" if family.is_discrete else "x"), *shapes]
    parameters += [parameter("loc", default=0)]
    parameters += [] if family.is_discrete else [parameter("scale", default=1)]
    try:
        bound = inspect.Signature(parameters).bind(*args, **kwargs)
    except TypeError as error:
        raise CallError(str(error)) from None
    bound.apply_defaults()
    return list(map(as_double, bound.args))


def _nan_unless(is_valid: Tensor, x: Tensor) -> Any:
    """A factor, so that the gradient is NaN there too."""
    return as_result(x * where(is_valid, 1.0, math.nan), None)


def _log_density(family: Family, /, *args: Any, **kwargs: Any) -> Any:
    if family.is_discrete:
        x, *shapes, loc = _arguments(family, args, kwargs)
        scale = as_double(1)
    else:
        x, *shapes, loc, scale = _arguments(family, args, kwargs)
    x, is_valid = (x - loc) / scale, scale > 0
    for each in [family.is_valid(*shapes)] if family.is_valid else [s > 0 for s in shapes]:
        is_valid = is_valid & each
    if family.support is None:
        return _nan_unless(is_valid, family.log_density(x, *shapes) - log(scale))
    is_inside = family.support(x, *shapes)
    if family.is_discrete:
        is_inside = is_inside & (x == floor(x))
    harmless = where(is_inside, x, 0 if family.is_discrete else 0.5)
    inside = family.log_density(harmless, *shapes) - log(scale)
    return _nan_unless(is_valid & (x == x), where(is_inside, inside, -math.inf))


def _density(family: Family, /, *args: Any, **kwargs: Any) -> Any:
    return exp(_log_density(family, *args, **kwargs))


def _normal_tail(tail: Callable[[Tensor], Tensor], sign: int, /, *args: Any, **kwargs: Any) -> Any:
    x, loc, scale = _arguments(_FAMILIES["norm"], args, kwargs)
    return _nan_unless(scale > 0, tail(sign * (x - loc) / scale))


for _name, _family in _FAMILIES.items():
    _method = "pmf" if _family.is_discrete else "pdf"
    covers(f"stats.{_name}.log{_method}")(functools.partial(_log_density, _family))
    covers(f"stats.{_name}.{_method}")(functools.partial(_density, _family))
for _method, _sign in (("cdf", 1), ("sf", -1)):
    covers(f"stats.norm.log{_method}")(functools.partial(_normal_tail, log_ndtr, _sign))
    covers(f"stats.norm.{_method}")(functools.partial(_normal_tail, ndtr, _sign))
