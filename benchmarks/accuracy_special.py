"""The accuracy cases of `scipy.special`, called on tensors. mpmath computes every point."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
from scipy import special

from benchmarks.accuracy_cases import Case
from benchmarks.accuracy_points import Array, Draw, Points, line, plane


def _case(name: str, exact: Callable[..., Any], points: Points, **fields: Any) -> Case:
    """SciPy decides what is NaN, and the values at 0, at infinity and at poles."""
    function = fields.pop("function", None) or getattr(special, name)

    def screen(*operands: Array) -> Array:
        doubles = [x.astype(np.float64) for x in operands]
        result = function(*doubles).astype(operands[0].dtype)
        is_plain = np.all([np.isfinite(x) & (x != 0) for x in doubles], axis=0)
        with mpmath.workprec(100):
            for i in np.flatnonzero(is_plain & ~np.isnan(result)):
                try:
                    value = exact(*(mpmath.mpf(x[i]) for x in doubles))
                except (ValueError, ZeroDivisionError):  # a pole
                    continue
                if mpmath.isfinite(value) and value:
                    result[i] = _rounded(value, result.dtype.type)
        return result

    fields.setdefault("dtypes", ("float32", "float64"))
    return Case(f"special.{name}", function, screen, exact, points, share=1 / 40, **fields)


def _rounded(value: Any, kind: Any) -> Any:
    fraction, exponent = mpmath.frexp(value)
    high = float(fraction)
    return np.ldexp(kind(high) + kind(float(fraction - high)), max(-2000, min(exponent, 2000)))


def _gamma_points(draw: Draw) -> list[Array]:
    seams = [-0.3, 0.7, 1, 1.4616321449683623, 2, 2.5, 3.5, 4.5, 8]
    return [draw.between(0, 3), draw.between(-20, 20), draw.near(seams), draw.near(range(-9, 0))]


def _log_gamma(x: Any) -> Any:
    return mpmath.loggamma(x).real


def _trigamma(x: Any) -> Any:
    if x < 0:
        return (mpmath.pi / mpmath.sinpi(x)) ** 2 - _trigamma(1 - x)
    return 1 / x if x > 1e30 else mpmath.psi(1, x)


def _polygamma(x: Any) -> Any:
    """SciPy sums as many terms as a negative operand is large."""
    return special.polygamma(1, np.maximum(x, -1000.25))


def _beta_points(draw: Draw) -> tuple[Array, ...]:
    """Positive operands, as in a density."""
    regions = [draw.between(0, 4), draw.between(0, 30), draw.binades(-20, 60), draw.near(8)]
    a = abs(np.concatenate(regions * 2))
    return a.astype(draw.dtype), draw.rng.permutation(a).astype(draw.dtype)


def _log_beta(a: Any, b: Any) -> Any:
    with mpmath.extraprec(100):
        return _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)


def _tail_points(draw: Draw) -> list[Array]:
    return [draw.between(-1, 1), draw.between(-9, 9), draw.between(-40, 40)]


def _erfc(x: Any) -> Any:
    return mpmath.erfc(max(-100, min(x, 100)))


def _ndtr(x: Any) -> Any:
    return _erfc(-x / mpmath.sqrt(2)) / 2


def _log_ndtr(x: Any) -> Any:
    if x < -1e10:
        return -x * x / 2 - mpmath.log(-x * mpmath.sqrt(2 * mpmath.pi))
    return mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-_ndtr(-x))


def _probabilities(draw: Draw) -> list[Array]:
    return [draw.between(0, 1), draw.near(0.5), draw.near(1), abs(draw.binades(-60, 0))]


def _logit(x: Any) -> Any:
    with mpmath.extraprec(60):  # the odds lose up to 53 bits next to a half
        return mpmath.log(x / (1 - x))


def _log_expit(x: Any) -> Any:
    return min(x, 0) - mpmath.log1p(mpmath.exp(-min(abs(x), 10**4)))


def _weighted_points(draw: Draw) -> list[tuple[Array, Array]]:
    return [(draw.between(-9, 9), y) for y in (draw.near([-1, 1]), draw.binades(-30, 30))]


CASES = [
    _case(
        "gammaln",
        _log_gamma,
        line(_gamma_points),
        least_size=lambda x: np.where(x < -2, 2 + np.clip(special.gammaln(1 - x), 0, 1e300), 0),
    ),
    _case(
        "digamma",
        mpmath.digamma,
        line(_gamma_points),
        least_size=lambda x: np.where(x < 0, 2 + np.log1p(abs(x)), 0),
    ),
    _case(
        "polygamma(1, x)",
        lambda x: _trigamma(max(x, mpmath.mpf(-1000.25))),
        line(_gamma_points),
        function=_polygamma,
        dtypes=("float64",),
        native_bound=10,
        numpy_bound=10,
    ),
    _case(
        "betaln",
        _log_beta,
        _beta_points,
        least_size=lambda a, b: 2 + special.gammaln(np.clip(a + b, 2, 6)),
    ),
    _case("erfc", _erfc, line(_tail_points)),
    _case("ndtr", _ndtr, line(_tail_points)),
    _case("log_ndtr", _log_ndtr, line(_tail_points)),
    _case("logit", _logit, line(_probabilities)),
    _case("log_expit", _log_expit, line(_tail_points)),
    _case("xlogy", lambda x, y: x * mpmath.log(y), plane(_weighted_points)),
    _case("xlog1py", lambda x, y: x * mpmath.log1p(y), plane(_weighted_points)),
]
