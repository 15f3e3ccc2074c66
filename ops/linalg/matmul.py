"""Matrix products: by NumPy's BLAS, by a native routine or, if thin, as sums that fuse."""

from dataclasses import replace
from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.lowering import AsReducer, AsRoutine
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, bounds, product, same
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Chunk, Split
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor, array_of, is_eager
from minigraph.core.tensors.trace_queries import is_constant, producer_of
from minigraph.ops.casts import astype
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.elementwise import to_common, widening
from minigraph.ops.linalg.matmul_kernel import multiply
from minigraph.ops.reductions import totals
from minigraph.ops.reductions.reducers import plainly_summing
from minigraph.ops.reductions.totals import SUM
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import broadcast, first_dtype
from minigraph.ops.views import PERMUTE_DIMS, broadcast_to

_LONGEST_INNER = 8  # up to this, writing the result takes longer than the multiplications do
_FEWEST_STREAMED = 1 << 17  # elements, from which a product with a vector waits on memory
_LONGEST_COMPLEX = 4
_MOST_FUSED = 1 << 11  # multiplications
_FEWEST_PACKED = 512  # weights
_PLAIN_SUM = replace(SUM, lowering=AsReducer(plainly_summing))


def _product_shape(a: Spec, b: Spec) -> Shape:
    if not a.ndim or not b.ndim:
        raise ShapeError("expected operands with at least 1 axis; to scale, use *")
    inner = b.shape[-2 if b.ndim > 1 else 0]
    require_equal(a.shape[-1], inner, "x1 has {} columns, but x2 has {} rows; expected the same")
    columns = b.shape[-1:] if b.ndim > 1 else ()
    # Padded to full rank, so that an error names the operands' own axis.
    batch = broadcast((*a.shape[:-2], 1, 1), (*b.shape[:-2], 1, 1))[:-2]
    return (*batch, *a.shape[-2:-1], *columns)


def _sum_of_products(a: Tensor, b: Tensor, inner: int) -> Tensor:
    """Summed in turn from +0, in the precision that BLAS uses, so that a sum overflows as there."""
    left, right = (astype(x, dt.widened(x.dtype), copy=False) for x in (a, b))
    total: Any = 0
    for k in range(inner):
        column = left[..., k : k + 1] if b.ndim > 1 else left[..., k]
        if b.ndim == 1:
            total = total + column * right[k]
        else:
            total = total + column * (right[..., k : k + 1, :] if a.ndim > 1 else right[..., k, :])
    return astype(total, a.dtype, copy=False)


def _as_a_sum(a: Tensor, b: Tensor, summation: Op) -> Tensor:
    left, right = (astype(x, dt.widened(x.dtype), copy=False) for x in (a, b))
    if b.ndim == 1:
        terms, axis = left * right, -1
    else:
        terms, axis = left[..., None] * (right[..., None, :, :] if a.ndim > 1 else right), -2
    return astype(apply(summation, terms, axis=axis, dtype=left.dtype), a.dtype, copy=False)


def _is_thin(a: Tensor, b: Tensor) -> bool:
    """Whether one operand is a vector. A stack of rows against one matrix is a tall matrix."""
    rows = product(a.shape[:-1]) if b.ndim == 2 else a.shape[-2:][0]
    return min(a.ndim, b.ndim) == 1 or same(rows, 1) or same(b.shape[-1], 1)


def _is_short(inner: Dim) -> bool:
    return isinstance(inner, int) and 0 < inner <= _LONGEST_INNER


def _is_streamed(a: Tensor, b: Tensor) -> bool:
    return any(isinstance(x.size, int) and x.size >= _FEWEST_STREAMED for x in (a, b))


def _has_weights(a: Tensor, b: Tensor) -> bool:
    """Whether `b` is a constant matrix that is worth packing."""
    if b.ndim != 2 or b.dtype not in (dt.float32, dt.float64) or not is_constant(b):
        return False
    inner, columns = map(int, b.shape)
    is_large = min(inner, columns) > _LONGEST_INNER and inner * columns >= _FEWEST_PACKED
    return is_large and same(a.shape[-1], inner)


def _natively(a: Tensor, b: Tensor, *, repeated: bool) -> Any:
    """A thin product is a sum that fuses, rather than a call. In a loop, so is a small one."""
    inner = a.shape[-1]
    if _has_weights(a, b):
        return apply(_WITH_WEIGHTS, a, b)
    if a.dtype.kind == "b" or (isinstance(inner, int) and 0 < inner <= 3):
        return NotImplemented
    if not repeated:
        if a.dtype.kind != "f" or not _is_thin(a, b) or _is_short(inner) or _is_streamed(a, b):
            return NotImplemented  # the last two have a `lower` rule
    elif not _is_thin(a, b) and bounds(a.size * b.shape[-1])[1] > _MOST_FUSED:
        return NotImplemented
    if not same(inner, b.shape[-2:][0]):  # the node has checked that they are equal
        b = broadcast_to(b, (*b.shape[:-2], inner, *b.shape[-1:][: b.ndim - 1]))
    return _as_a_sum(a, b, _PLAIN_SUM)


def _lowered(a: Tensor, b: Tensor) -> Any:
    inner = a.shape[-1]
    if a.dtype.kind == "b" or (a.dtype.kind == "c" and bounds(inner)[1] > _LONGEST_COMPLEX):
        return NotImplemented
    if same(inner, b.shape[-2:][0]):
        if _is_short(inner):
            return _sum_of_products(a, b, int(inner))
        if _is_streamed(a, b) and _is_thin(a, b):
            # Two long vectors wait on memory twice as much, which leaves time to sum exactly.
            return _as_a_sum(a, b, SUM if same(a.size, b.size) else _PLAIN_SUM)
    if a.dtype.itemsize >= 4:
        return NotImplemented
    wide = dt.int32 if a.dtype.kind in "iu" else dt.float32
    return astype(apply(MATMUL, astype(a, wide), astype(b, wide)), a.dtype)


def _product_split(y: Spec, a: Spec, b: Spec) -> Split:
    """Where the inner axis is cut, the products of the chunks are summed."""
    rank, wide = max(a.ndim, b.ndim, 2) - 2, dt.widened(y.dtype)
    inner, rows, columns = rank, [rank + 1] * (a.ndim > 1), [rank + 2] * (b.ndim > 1)
    left, right = (range(rank + 2 - x.ndim, rank) for x in (a, b))

    def partial(_: Chunk, *parts: Tensor) -> Tensor:
        return matmul(*(astype(x, wide, copy=False) for x in parts))

    return Split(
        [(*left, *rows, inner), (*right, inner, *columns)],
        (*range(rank), *rows, *columns),
        chunk=partial,
        merge=lambda parts: totals.sum(parts, axis=0, dtype=wide),
    )


def _is_one_matrix(x: Tensor) -> bool:
    return all(same(size, 1) for size in x.shape[:-2])


def _all_rows(x: Tensor) -> Tensor:
    """The rows of a stack of matrices, as one matrix."""
    return x if x.ndim == 2 else reshape(x, (product(x.shape[:-1]), x.shape[-1]))


def row_products(left: Tensor, right: Tensor, operand: Tensor) -> Tensor:
    """`left.mT @ right`. Where the whole stack shared `operand`, the product sums over it too."""
    if _is_one_matrix(operand):
        left, right = _all_rows(left), _all_rows(right)
    return left.mT * right if same(left.shape[-2], 1) else matmul(left.mT, right)


def _is_transposed(x: Tensor) -> bool:
    if is_eager(x):
        return array_of(x).strides[-1] > array_of(x).strides[-2]
    node = producer_of(x)
    return node is not None and node.op is PERMUTE_DIMS and node.attrs["axes"][-1] != x.ndim - 1


def _laid_out_as(operand: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The gradient for `w.T` is made transposed too, so that an update of `w` reads it in order."""
    if _is_transposed(operand):
        return row_products(y, x, operand.mT).mT
    return row_products(x, y, operand)


def _product_gradients(g: Tensor, y: Tensor, a: Tensor, b: Tensor) -> Any:
    if a.ndim == b.ndim == 1:
        return lambda: g * conjugate(b), lambda: g * conjugate(a)
    g, right = (g[..., None], b[:, None]) if b.ndim == 1 else (g, b)
    g, left = (g[..., None, :], a[None]) if a.ndim == 1 else (g, a)

    def of_b() -> Tensor:
        result = _laid_out_as(right, conjugate(left), g)
        return result[:, 0] if b.ndim == 1 else result

    return lambda: _laid_out_as(left, g.mT, conjugate(right).mT), of_b


def _rows_times(x: Tensor, shared: Tensor) -> Tensor:
    return reshape(apply(MATMUL, _all_rows(x), shared), (*x.shape[:-1], *shared.shape[1:]))


def _batch_product(call: batching.BatchedCall) -> batching.Outcome:
    """A batch against one shared matrix is one product, and not a stack of thin ones."""
    a, b = call.operands
    if not b.is_batched and b.ndim <= 2:
        return [_rows_times(a.tensor, b.tensor)]
    if not a.is_batched and a.ndim <= 2:
        if b.ndim == 1:
            return [_rows_times(b.tensor, a.tensor.T)]
        if a.ndim == 2 and same(b.shape[-1], 1):
            return [_rows_times(b.tensor[..., 0], a.tensor.T)[..., None]]
    left = a._replace(tensor=a.tensor[..., None, :]) if a.ndim == 1 else a
    right = b._replace(tensor=b.tensor[..., None]) if b.ndim == 1 else b
    rank = max(left.ndim, right.ndim)
    [result] = call.run(left.aligned(rank), right.aligned(rank))
    return [result[(..., *(0 if x.ndim == 1 else slice(None) for x in (a, b)))]]


MATMUL: Op = register(
    Op(
        name="matmul",
        doc="The matrix product, as accurate as NumPy's BLAS. Half types accumulate in float32.",
        operands=("x1", "x2"),
        promote=to_common,
        infer_shape=_product_shape,
        infer_dtype=first_dtype,
        kernel=widening(multiply),
        uses_all_cores=True,
        lowering=AsRoutine("product"),
        lower=_lowered,
        native_form=_natively,
        split=_product_split,
        grad=_product_gradients,
        bilinear=True,
        batch=_batch_product,
        numpy=("matmul",),
        ulps=None,
        samples=[
            Sample((3, 4), (4, 5)),
            Sample((2, 1, 3, 4), (5, 4, 2)),
            Sample((4,), (4,)),
            Sample((4,), (2, 4, 3)),
            Sample((2, 3, 4), (4, 2)),
            Sample((3, 4), (2, 4, 2)),
            Sample((2, 3, 4), (4,)),
            Sample((3, 0), (0,)),
        ],
    )
)
_WITH_WEIGHTS: Op = replace(
    MATMUL, lowering=AsRoutine("packed_product"), lower=None, native_form=None
)


@public
def matmul(x1: Any, x2: Any, /) -> Tensor:
    """The matrix product, `x1 @ x2`."""
    return apply(MATMUL, x1, x2)
