"""`argsort`: one op that gives both the sorted values and their indices."""

from functools import partial
from typing import Any

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsRoutine
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import bounds
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.members import method
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting_over
from minigraph.ops.casts import asarray
from minigraph.ops.checks.positions import as_size
from minigraph.ops.control.branches import cond, without_native_form
from minigraph.ops.creation import unfilled
from minigraph.ops.indexing.taking import scatter_back
from minigraph.ops.sorting.bisection import sorts_before
from minigraph.ops.sorting.sort_kernel import sort_kernel
from minigraph.ops.views import moveaxis

_MOST_COMPARISONS = 1 << 15


def _sort_axis(name: str, value: Any, x: Spec) -> int:
    return attrs.axis_within(name, value, max(x.ndim, 1))


def _by_ranks(x: Tensor, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    """Rank sort: a value's place is how many sort before it. It takes n² steps, but no branch."""
    rows = moveaxis(x, axis, -1)
    size = rows.shape[-1]
    values, indices = unfilled(rows.shape, x.dtype), unfilled(rows.shape, dt.int64)
    with counting_over(rows.shape) as at:
        (*row, i), value = at, rows[at]
        pairs = (rows[(*row, slice(i + 1, None))], value), (value, rows[(*row, slice(i))])
        later, earlier = (sorts_before(*pair[:: -1 if descending else 1]).sum() for pair in pairs)
        place = (*row, as_size(i + later - earlier, size - 1))
        values[place], indices[place] = value, i
    return moveaxis(values, -1, axis), moveaxis(indices, -1, axis)


def _in_a_loop(x: Tensor, *, repeated: bool, **options: Any) -> Any:
    """In a loop, a few values are sorted inline, which is quicker than a call to Python."""
    if not repeated or not 0 < x.ndim <= 3 or dt.widened(x.dtype) != x.dtype:
        return NotImplemented
    natively = partial(_by_ranks, x, options["axis"], options["descending"])
    fewest, most = bounds(steps := x.size * x.shape[options["axis"]])
    if most <= _MOST_COMPARISONS:
        return natively()
    if fewest > _MOST_COMPARISONS:
        return NotImplemented
    otherwise = partial(dispatch, without_native_form(ARGSORT), [x], options, (True, True))
    return cond(asarray(steps) <= _MOST_COMPARISONS, natively, lambda: tuple(otherwise()))


ARGSORT: Op = register(
    Op(
        name="argsort",
        doc=(
            "The sorted values, and their int64 indices. Ties keep their order, descending too; "
            "-0.0 ties with 0.0, and NaN is largest. An output that nobody uses is not computed."
        ),
        attrs={
            "axis": Attr(_sort_axis, -1),
            "descending": Attr(attrs.flag, False),
            "stable": Attr(attrs.flag, True),
        },
        dtypes=dt.ORDERED,
        infer_shape=lambda x, **_: [x.shape, x.shape],
        infer_dtype=lambda x, **_: [x.dtype, dt.int64],
        kernel=sort_kernel,
        skips_outputs=True,
        native_form=_in_a_loop,
        lowering=AsRoutine("sort"),
        split=splits.whole_axis,
        grad=lambda g, y, x, axis, **_: scatter_back(g[0], x, y[1], axis) if x.ndim else g[0],
        samples=[
            Sample((3, 37)),
            Sample((19, 2, 3), axis=0, descending=True),
            Sample((5,), stable=False),
            Sample((0, 3)),
            Sample(()),
        ],
    )
)


def _sort(x: Any, wanted: tuple[bool, bool], **options: Any) -> list[Tensor]:
    return dispatch(ARGSORT, [x], options, wanted)


@method
@public
def sort_with_indices(
    x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> tuple[Tensor, Tensor]:
    """The values of `x`, sorted along an axis, and where each came from."""
    values, indices = _sort(x, (True, True), axis=axis, descending=descending, stable=stable)
    return values, indices


@public
def sort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The values of `x`, sorted along an axis."""
    return _sort(x, (True, False), axis=axis, descending=descending, stable=stable)[0]


@public
def argsort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort `x` along an axis."""
    return _sort(x, (False, True), axis=axis, descending=descending, stable=stable)[1]
