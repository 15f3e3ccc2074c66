"""Polynomials as arrays of coefficients, the highest power first."""

from typing import Any

import numpy as np

from minigraph.compat.operands import converted
from minigraph.compat.reduction_options import as_result
from minigraph.compat.table import COVERED, covers
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ, never_negative
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.casts import asarray
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange, zeros_like
from minigraph.ops.reductions.cumulative import cumulative_prod
from minigraph.ops.reductions.totals import float_dtype, sum
from minigraph.ops.reshaping import reshape


@covers("polyval")
def polyval(p: Any, x: Any) -> Tensor:
    x = asarray(x)
    total = zeros_like(x)
    for coefficient in as_tensor(p.coeffs if isinstance(p, np.poly1d) else p):
        total = total * x + coefficient
    return as_result(total)


@covers("vander")
def vander(x: Any, N: Any = None, increasing: Any = False) -> Tensor:
    x = as_tensor(x)
    if x.ndim != 1:
        raise ShapeError(f"x must have 1 axis, but has {x.ndim}")
    [width] = attrs.shape("N", [x.size if N is None else N])
    column = converted(x, dt.common(x.dtype, dt.int64))[:, None]
    powers = cumulative_prod(where(arange(width) == 0, 1, column), axis=1)
    return powers if increasing else asarray(powers[:, ::-1], copy=True)


@covers("polyfit")
def polyfit(
    x: Any, y: Any, deg: Any, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Any:
    x, y, terms = as_tensor(x), as_tensor(y), int(deg) + 1
    if terms < 1:
        raise AttrError(f"deg must not be negative, but is {deg}")
    if x.ndim != 1 or y.ndim not in (1, 2) or differ(x.size, y.shape[0]) or never_negative(-x.size):
        raise DTypeError(
            f"expected shapes (n,) and (n,) or (n, k) with n > 0, not {x.shape} and {y.shape}"
        )
    if rcond is None:
        rcond = x.size * np.finfo(dt.widened(float_dtype(x))).eps.item()
    powers = vander(converted(x, float_dtype(x)), terms)
    if w is not None:
        if (w := as_tensor(w)).ndim != 1 or differ(w.size, x.size):
            raise DTypeError(f"w must have shape {x.shape}, not {w.shape}")
        powers, y = powers * w[:, None], y * (w if y.ndim == 1 else w[:, None])

    scale = sqrt(sum(powers * powers, axis=0))  # columns of equal length are better conditioned
    powers = powers / scale
    fit, residuals, rank, singular = COVERED["linalg.lstsq"](powers, y, rcond)
    fit = fit / (scale if y.ndim == 1 else scale[:, None])
    if full:
        return fit, residuals, rank, singular, rcond
    if not cov:
        return fit
    spread = COVERED["linalg.inv"](powers.mT @ powers) / (scale[:, None] * scale)
    spread = spread if y.ndim == 1 else spread[:, :, None]
    if cov == "unscaled":
        return fit, spread
    if never_negative(terms - x.size):
        raise ShapeError(f"to scale the covariance takes more than {terms} points, not {x.size}")
    variance = reshape(residuals, y.shape[1:]) / (x.size - terms)
    return fit, spread * variance
