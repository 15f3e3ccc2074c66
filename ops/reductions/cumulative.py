"""Cumulative sums and products along an axis, and `diff`."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.lowering import AsRoutine
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.creation import full
from minigraph.ops.joining import concat
from minigraph.ops.reductions.recurrence import LINEAR_RECURRENCE, delayed, flipped, recur_back
from minigraph.ops.reductions.totals import total_dtype, widened
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import first_shape
from minigraph.ops.views import broadcast_to


def _split(op: Op, y: Spec, axis: int) -> Split:
    """Each chunk starts from the last total of the one before."""
    wide, lead = dt.widened(y.dtype), (slice(None),) * axis

    def chunk(_: Chunk, x: Tensor, *carry: Tensor) -> tuple[Tensor, Tensor]:
        terms = concat([*carry, astype(astype(x, y.dtype), wide)], axis=axis)
        totals = apply(op, terms, axis=axis, dtype=wide)
        return astype(totals[(*lead, slice(len(carry), None))], y.dtype), totals[(*lead, -1, None)]

    return Split([range(y.ndim)], range(y.ndim), chunk=chunk, carried=axis)


def _cumulative_op(name: str, noun: str, ufunc: np.ufunc, grad: Any) -> Op:
    def kernel(x: Array, *, axis: int, dtype: dt.DType | None) -> Array:
        if dtype is not None and dtype != x.dtype:
            x = cast(x, dtype)
        dtype = total_dtype(Spec((), x.dtype), dtype=dtype)
        wide = x.astype(dt.widened(dtype), order="C")
        return ufunc.accumulate(wide, axis, wide.dtype, out=wide).astype(dtype, copy=False)

    def lower(x: Tensor, *, axis: int, dtype: dt.DType | None) -> Any:
        """The casts as steps of their own, which fuse."""
        result = total_dtype(Spec((), x.dtype), dtype=dtype)
        wide = dt.widened(result)
        if x.dtype == result == wide:
            return NotImplemented
        totals = apply(op, astype(astype(x, result), wide), axis=axis, dtype=wide)
        return astype(totals, result)

    op: Op = register(
        Op(
            name=name,
            doc=f"The running {noun} along an axis, rounded after each step. Half types accumulate "
            "in float32, and bool and integers give int64 or uint64.",
            attrs={"axis": Attr(attrs.axis, 0), "dtype": Attr(attrs.optional(attrs.dtype), None)},
            infer_shape=first_shape,
            infer_dtype=total_dtype,
            kernel=kernel,
            lower=lower,
            lowering=AsRoutine(name),
            split=lambda y, x, axis, **_: _split(op, y, axis),
            batch=batching.along_axis,
            grad=grad,
            ulps=None,
            samples=[
                Sample((3, 7), axis=-1),
                Sample((4, 2, 3)),
                Sample((0, 3)),
                Sample((5,), dtype="complex128"),
            ],
        )
    )
    return op


def _sum_grad(g: Tensor, y: Tensor, x: Tensor, *, axis: int, **_: Any) -> Tensor:
    return flipped(cumulative_sum(flipped(g, axis), axis=axis), axis)


def _prod_grad(g: Tensor, y: Tensor, x: Tensor, *, axis: int, **_: Any) -> Tensor:
    return recur_back(widened(g), x, axis) * conjugate(delayed(y, axis, 1))


CUMULATIVE_SUM = _cumulative_op("cumulative_sum", "sum", np.add, _sum_grad)
CUMULATIVE_PROD = _cumulative_op("cumulative_prod", "product", np.multiply, _prod_grad)


def _edge_shape(x: Tensor, axis: int) -> Shape:
    return (*x.shape[:axis], 1, *x.shape[axis + 1 :])


def _accumulate(op: Op, x: Any, axis: Any, dtype: Any, include_initial: Any, empty: int) -> Tensor:
    x = as_tensor(x)
    if axis is None and x.ndim > 1:
        raise AttrError(f"axis must be given, since x has {x.ndim} axes")
    axis = attrs.axis_within("axis", 0 if axis is None else axis, max(x.ndim, 1))
    totals = apply(op, x if x.ndim else reshape(x, 1), axis=axis, dtype=dtype)
    if not attrs.flag("include_initial", include_initial):
        return totals
    return concat([full(_edge_shape(totals, axis), empty, dtype=totals.dtype), totals], axis=axis)


@public
def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    """The running sum along an axis. With `include_initial`, a 0 comes first."""
    return _accumulate(CUMULATIVE_SUM, x, axis, dtype, include_initial, empty=0)


@public
def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    """The running product along an axis. With `include_initial`, a 1 comes first."""
    return _accumulate(CUMULATIVE_PROD, x, axis, dtype, include_initial, empty=1)


@composite
def diff(
    x: Any, /, *, axis: int = -1, n: int = 1, prepend: Any = None, append: Any = None
) -> Tensor:
    """Each value minus the one before it, `n` times over. For bool, whether the two differ."""
    x = as_tensor(x)
    axis = attrs.axis_within("axis", axis, x.ndim)
    if (n := attrs.integer("n", n)) < 0:
        raise AttrError(f"n must not be negative, but is {n}")
    parts = [as_tensor(part) for part in (prepend, x, append) if part is not None]
    if n and len(parts) > 1:
        edge = _edge_shape(x, axis)
        x = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis=axis)
    lead = (slice(None),) * axis
    for _ in range(n):
        later, earlier = x[(*lead, slice(1, None))], x[(*lead, slice(-1))]
        x = later != earlier if x.dtype == dt.bool_ else later - earlier
    return x


def products_of_others(x: Tensor, axis: int, runs: Tensor | None = None) -> Tensor:
    """For each element, the product of the others along an axis.

    `runs` numbers the positions from 0 up. Then only neighbours of the same number count.
    """

    def before(x: Tensor, runs: Tensor | None) -> Tensor:
        factors = delayed(x, axis, 1)
        if runs is None:
            return cumulative_prod(factors, axis=axis)
        starts = reshape(runs != delayed(runs, 0, -1), (*runs.shape, *[1] * (x.ndim - 1 - axis)))
        ones = full(x.shape, starts, dtype=x.dtype)
        return apply(LINEAR_RECURRENCE, ones, where(starts, 0, factors), axis=axis)

    after = before(flipped(x, axis), None if runs is None else flipped(runs, 0))
    return before(x, runs) * flipped(after, axis)
