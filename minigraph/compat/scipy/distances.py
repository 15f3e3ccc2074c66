"""`scipy.spatial.distance.cdist`. A metric gets its points laid out to broadcast into pairs."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from minigraph.compat.operands import converted
from minigraph.compat.scipy.table import as_double, covers
from minigraph.compat.table import NotCovered
from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import sqrt
from minigraph.ops.checks.assertions import check
from minigraph.ops.comparison import where
from minigraph.ops.linalg.operands import conformed, unify
from minigraph.ops.maths.clipping import clip
from minigraph.ops.reductions.extremes import largest_size
from minigraph.ops.reductions.totals import mean, sum


def _total(terms: Tensor, w: Tensor | None = None) -> Tensor:
    return sum(terms if w is None else terms * w, axis=-1)


def _with_zeros(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A root or a power of 0 is 0, with a gradient of 0, as that of a norm at the origin is."""
    return where(x == 0, 0, function(where(x == 0, 1, x)))


def _sqeuclidean(u: Tensor, v: Tensor, w: Tensor | None = None) -> Tensor:
    return _total((u - v) ** 2, w)


def _euclidean(u: Tensor, v: Tensor, w: Tensor | None = None) -> Tensor:
    return _with_zeros(sqrt, _sqeuclidean(u, v, w))


def _chebyshev(u: Tensor, v: Tensor, w: Tensor | None = None) -> Tensor:
    """SciPy passes over a NaN."""
    counts = (gaps := abs(u - v)) == gaps
    return largest_size(where(counts if w is None else counts & (w > 0), gaps, 0), (2,))


def _minkowski(u: Tensor, v: Tensor, p: Any = 2, w: Tensor | None = None) -> Tensor:
    if not (p := float(p)) > 0:
        raise AttrError(f"p must be greater than 0, but is {p}")
    if p in (2, math.inf):
        return (_euclidean if p == 2 else _chebyshev)(u, v, w)
    total = _total(_with_zeros(lambda gap: gap**p, abs(u - v)), w)
    return _with_zeros(lambda x: x ** (1 / p), total)


def _cosine(u: Tensor, v: Tensor) -> Tensor:
    u, v = (x / sqrt(_total(x * x))[..., None] for x in (u, v))
    return 1 - clip(u[:, 0] @ v[0].mT, -1, 1)


def _mahalanobis(u: Tensor, v: Tensor, VI: Any) -> Tensor:
    return _with_zeros(sqrt, _total((u - v) @ as_double(VI) * (u - v)))


def _canberra(u: Tensor, v: Tensor, w: Tensor | None = None) -> Tensor:
    size = abs(u) + abs(v)
    return _total(abs(u - v) / where(size == 0, 1, size), w)


_METRICS: dict[str, Callable[..., Tensor]] = {
    "braycurtis": lambda u, v, w=None: _total(abs(u - v), w) / _total(abs(u + v), w),
    "canberra": _canberra,
    "chebyshev": _chebyshev,
    "cityblock": lambda u, v, w=None: _total(abs(u - v), w),
    "correlation": lambda u, v: _cosine(*(x - mean(x, axis=-1, keepdims=True) for x in (u, v))),
    "cosine": _cosine,
    "euclidean": _euclidean,
    "hamming": lambda u, v: mean(converted(u != v, dt.float64), axis=-1),
    "mahalanobis": _mahalanobis,
    "minkowski": _minkowski,
    "seuclidean": lambda u, v, V: _euclidean(u, v, 1 / as_double(V)),
    "sqeuclidean": _sqeuclidean,
}


@covers("spatial.distance.cdist")
def _cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Tensor:
    if not isinstance(metric, str) or (function := _METRICS.get(metric.lower())) is None:
        raise NotCovered(f"the metric {metric!r}")
    options = {name: value for name, value in options.items() if value is not None}
    try:
        inspect.signature(function).bind(XA, XB, **options)
    except TypeError as error:
        raise NotCovered(f"these options for {metric!r} ({error})") from None
    a, b = as_double(XA), as_double(XB)
    if (a.ndim, b.ndim) != (2, 2):
        raise ShapeError(f"XA and XB must have 2 axes, but have {a.ndim} and {b.ndim}")
    size = unify(a.shape[1], b.shape[1], "XA has {} columns, but XB has {}; expected the same")
    if "w" in options:
        w = options["w"] = as_double(options["w"])
        unify(w.size, size, "there are {} weights for {} columns")
        check(~(w < 0), ValueError, "Input weights should be all non-negative")
    a, b = (conformed(x, (x.shape[0], size)) for x in (a, b))
    return function(a[:, None], b[None], **options)
