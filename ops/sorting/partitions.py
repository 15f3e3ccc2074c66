"""`partition`, `argpartition`, `lexsort`, `slice_ranks` and `digitize`, on NumPy's kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.batching import rules as batching
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least, require_equal
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, maximum, minimum
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import astype
from minigraph.ops.checks.assertions import guard
from minigraph.ops.comparison import where
from minigraph.ops.creation import arange
from minigraph.ops.elementwise import to_common, widening
from minigraph.ops.indexing.indirect_loads import is_small
from minigraph.ops.indexing.taking import scatter_back, take_along_axis
from minigraph.ops.numpy_releases import digitize_takes_nan_bins
from minigraph.ops.reductions.extremes import largest_size
from minigraph.ops.reductions.products import any as any_of
from minigraph.ops.shapes import first_dtype, first_shape, index_dtype
from minigraph.ops.sorting.bisection import bisect
from minigraph.ops.sorting.sorts import argsort


def _wide(x: dt.Array) -> dt.Array:
    """bfloat16 has no place for NaN in its own order."""
    return x.astype(dt.widened(x.dtype), copy=False)


def _positions(name: str, value: Any, *_: Spec) -> Shape:
    return tuple(attrs.dim(name, each) for each in attrs.sequence(value))


def _partitioned_shape(x: Spec, *, kth: Shape, axis: int) -> Shape:
    size = x.shape[axis]
    for each in kth:
        # Any position passes on an empty axis.
        needed = minimum(size, 1) * maximum(each + 1, -each)
        problem = f"kth is out of range: axis {axis} has size {{}}, but needs {{}}"
        require_at_least(size, needed, problem, AttrError)
    return x.shape


def _partition_grad(g: Tensor, y: Tensor, x: Tensor, *, kth: Shape, axis: int) -> Tensor:
    """`argpartition` may give another arrangement, so the elements are matched by their ranks."""

    def order(z: Tensor) -> Tensor:
        return apply(LEXSORT, z, axis=axis) if z.dtype.kind == "c" else argsort(z, axis=axis)

    return scatter_back(take_along_axis(g, order(y), axis=axis), x, order(x), axis)


def _partition(name: str, doc: str, kernel: Callable[..., Any], **fields: Any) -> Op:
    return register(
        Op(
            name=name,
            doc=doc,
            attrs={"kth": Attr(_positions), "axis": Attr(attrs.axis, -1)},
            infer_shape=_partitioned_shape,
            # NumPy would take an empty tuple for floats.
            kernel=lambda x, kth, axis: kernel(x, kth=np.array(kth, np.intp), axis=axis),
            split=splits.whole_axis,
            samples=[Sample((3, 19), kth=4), Sample((5, 2), kth=(0, -1), axis=0)],
            **fields,
        )
    )


PARTITION = _partition(
    "partition",
    "The values, with those at `kth` where a sort would put them, and none larger before them.",
    widening(np.partition),
    infer_dtype=first_dtype,
    grad=_partition_grad,
)
ARGPARTITION = _partition(
    "argpartition",
    "The int64 indices that partition `x` around the positions `kth`.",
    lambda x, kth, axis: np.argpartition(_wide(x), kth, axis),
    infer_dtype=index_dtype,
)


def _keys_shape(first: Spec, *rest: Spec, axis: int) -> Shape:
    for other in rest:
        if other.ndim != first.ndim:
            raise ShapeError(f"the keys must have one shape, not {first.shape} and {other.shape}")
        for a, b in zip(first.shape, other.shape, strict=True):
            require_equal(a, b, "the keys must have one shape, but have the sizes {} and {}")
    return first.shape


LEXSORT = register(
    Op(
        name="lexsort",
        doc="The int64 indices of a stable sort by the last key, then the one before, and so on.",
        operands=("*keys",),
        attrs={"axis": Attr(attrs.axis, -1)},
        infer_shape=_keys_shape,
        infer_dtype=index_dtype,
        kernel=lambda *keys, axis: np.lexsort([_wide(key) for key in keys], axis),
        split=splits.whole_axis,
        samples=[Sample((19,), (19,)), Sample((4, 3), axis=0), Sample((0,))],
    )
)

SLICE_RANKS = register(
    Op(
        name="slice_ranks",
        doc="For each slice across `axis`, its int64 place among the sorted, distinct slices.",
        attrs={"axis": Attr(attrs.axis, 0)},
        infer_shape=lambda x, axis: (x.shape[axis],),
        infer_dtype=index_dtype,
        kernel=lambda x, axis: np.unique(_wide(x), return_inverse=True, axis=axis)[1].ravel(),
        samples=[Sample((19, 2), domain=(0, 1)), Sample((2, 3, 4), axis=1), Sample((0, 3))],
    )
)


def _digitized_shape(x: Spec, bins: Spec, *, right: bool) -> Shape:
    if bins.ndim != 1:
        raise ShapeError(f"bins must have 1 axis, but has {bins.ndim}")
    return first_shape(x)


def _digitize(x: dt.Array, bins: dt.Array, *, right: bool) -> Any:
    return np.digitize(_wide(x), _wide(bins), right)


def _digitize_natively(x: Tensor, bins: Tensor, *, right: bool, repeated: bool) -> Any:
    if not repeated and is_small(x.shape):
        return NotImplemented
    # NumPy judges the order in float64, by the first step that is not level. NaN makes it fall.
    wide = astype(bins, dt.float64)
    before, after = wide[:-1], wide[1:]
    to_end = where(before != after, arange(before.size, 0, -1), 0)
    first = (to_end == largest_size(to_end, (0,))) & (to_end > 0)
    falls = any_of(first & ~(before < after))
    if digitize_takes_nan_bins():
        in_order = ~where(falls, before < after, before > after)
    else:  # such a NumPy compares the bins in their own dtype
        falls = any_of(bins[:-1] > bins[1:])
        in_order = where(falls, bins[:-1] >= bins[1:], bins[:-1] <= bins[1:])
    guard(in_order, _digitize, x, bins, right=right)
    places = bisect(where(falls, bins[::-1], bins), x, "left" if right else "right")
    return where(falls, bins.size - places, places)


DIGITIZE = register(
    Op(
        name="digitize",
        doc="The int64 bin of each value, among edges that rise or fall.",
        operands=("x", "bins"),
        attrs={"right": Attr(attrs.flag, False)},
        promote=to_common,
        dtypes=dt.ORDERED,
        infer_shape=_digitized_shape,
        infer_dtype=index_dtype,
        kernel=_digitize,
        native_form=_digitize_natively,
        split=splits.looking_up(0),
        batch=batching.looking_up(0),
        samples=[
            Sample((2, 19), np.array([-2, 0, 3], np.int8)),
            Sample((), np.array([3, 1], np.int8), right=True),
        ],
    )
)
