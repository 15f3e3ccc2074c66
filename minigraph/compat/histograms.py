"""Counting values in bins."""

from typing import Any

from minigraph.compat.operands import converted
from minigraph.compat.reduction_options import flat
from minigraph.compat.table import NotCovered, covers
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ, same
from minigraph.core.tensors.dispatch import apply, as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import asarray
from minigraph.ops.checks.assertions import checked
from minigraph.ops.complex_parts import imag, real
from minigraph.ops.histograms.binning import BIN_EDGES, BINCOUNT
from minigraph.ops.histograms.histogram import HISTOGRAM, bin_of
from minigraph.ops.indexing.taking import as_indices
from minigraph.ops.reductions.cumulative import diff
from minigraph.ops.reductions.totals import sum
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import is_sequence
from minigraph.ops.sorting.partitions import DIGITIZE


@covers("bincount")
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Tensor:
    extra = [] if weights is None else [weights]
    return apply(BINCOUNT, as_indices(x), *extra, minlength=minlength)


@covers("digitize")
def digitize(x: Any, bins: Any, right: Any = False) -> Tensor:
    return apply(DIGITIZE, as_tensor(x), as_tensor(bins), right=bool(right))


def _edges(x: Tensor, bins: Any, span: Any, *, in_double: bool = False) -> Tensor:
    """The edges that were given, or those of equal bins over `span` or over the values."""
    if is_sequence(bins):
        if (edges := as_tensor(bins)).ndim != 1:
            raise ShapeError(f"bins must have 1 axis, but has {edges.ndim}")
        return checked(edges, ~(edges[:-1] > edges[1:]), "bins must not decrease")
    if span is not None and len(span) != 2:
        raise AttrError(f"range must be two numbers, not {len(span)}")
    ends = [] if span is None else [as_operand(end) for end in span]
    kinds = [*map(kind_of, ends), *([] if ends and in_double else [x.dtype])]
    return apply(BIN_EDGES, x, *ends, bins=bins, dtype=dt.common(*kinds, float))


def _totals(x: Tensor, edges: Tensor, weights: Tensor, *, even: bool) -> Tensor:
    if dt.within(weights.dtype, dt.COMPLEX):
        first, second = (_totals(x, edges, part(weights), even=even) for part in (real, imag))
        return first + 1j * second
    return apply(HISTOGRAM, x, edges, weights, even=even)


@covers("histogram_bin_edges")
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Tensor:
    if isinstance(bins, str) and weights is not None:
        raise DTypeError(f"the rule {bins!r} cannot choose bins for weighted values")
    if dt.within((x := as_tensor(a)).dtype, dt.COMPLEX):
        raise NotCovered("complex values")
    return _edges(x, bins, range)


@covers("histogram")
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Tensor, Tensor]:
    x, edges = as_tensor(a), histogram_bin_edges(a, bins, range, weights)
    even = not is_sequence(bins) and not dt.within(edges.dtype, dt.HALF)
    if weights is None:
        counts = apply(HISTOGRAM, flat(x), edges, even=even)
    else:
        weights = as_tensor(weights)
        if weights.ndim != x.ndim or any(map(differ, weights.shape, x.shape)):
            raise ShapeError(f"weights has shape {weights.shape}, but a has {x.shape}")
        totals = _totals(flat(x), edges, flat(weights), even=even)
        counts = asarray(totals, dtype=weights.dtype)
    if density:
        counts = counts / converted(diff(edges), dt.float64) / sum(counts)
    return counts, edges


@covers("histogram2d")
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Tensor, Tensor, Tensor]:
    x, y = as_tensor(x), as_tensor(y)
    if x.ndim != 1 or y.ndim != 1 or differ(x.size, y.size):
        raise ShapeError(f"x and y must be 1-d and of one size, not {x.shape} and {y.shape}")
    dtype = dt.common(x.dtype, y.dtype)
    x, y = converted(x, dtype), converted(reshape(y, x.shape), dtype)
    if not is_sequence(bins) or not same(bins.shape[0] if hasattr(bins, "shape") else len(bins), 2):
        bins = (bins, bins)
    x_span, y_span = (None, None) if range is None else range
    x_edges = _edges(x, bins[0], x_span, in_double=True)
    y_edges = _edges(y, bins[1], y_span, in_double=True)

    height, width = x_edges.size + 1, y_edges.size + 1
    cells = bin_of(x, x_edges) * width + bin_of(y, y_edges)
    totals = reshape(bincount(cells, weights, height * width), (height, width))
    counts = asarray(totals[1:-1, 1:-1], dtype=dt.float64, copy=True)
    if density:
        counts = counts / diff(x_edges)[:, None] / diff(y_edges) / sum(counts)
    return counts, x_edges, y_edges
