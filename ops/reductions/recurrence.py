"""A linear recurrence, in which the gradients of products are written without a division.

Its own gradient is the same recurrence run backwards, so zeros are right at every order.
"""

from typing import Any

import numpy as np

from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.creation import full
from minigraph.ops.elementwise import to_common, widening
from minigraph.ops.joining import concat
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import broadcast_target, first_dtype
from minigraph.ops.views import broadcast_to


def _times(a: Array, b: Array) -> Array:
    product: Array = a * b
    if np.isnan(product).any():
        product[(a == 0) | (b == 0)] = 0
    return product


def _by_halving(terms: Array, factors: Array) -> Array:
    """Along the first axis. Two steps make one step of a recurrence that is half as long."""
    totals = terms.copy()
    if len(terms) > 1:
        odd = factors[1::2]
        paired = terms[1::2] + _times(odd, terms[:-1:2])
        totals[1::2] = _by_halving(paired, _times(odd, factors[:-1:2]))
        totals[2::2] += _times(factors[2::2], totals[1:-1:2])
    return totals


def _recurrence(terms: Array, factors: Array, *, axis: int) -> Array:
    factors = np.broadcast_to(factors, terms.shape)
    totals = _by_halving(terms.swapaxes(0, axis), factors.swapaxes(0, axis))
    return np.ascontiguousarray(totals.swapaxes(0, axis))


def _recurrence_grad(g: Tensor, y: Tensor, terms: Tensor, factors: Tensor, *, axis: int) -> Any:
    carried = recur_back(g, broadcast_to(factors, g.shape), axis)
    return carried, lambda: carried * conjugate(delayed(y, axis, 0))


LINEAR_RECURRENCE: Op = register(
    Op(
        name="linear_recurrence",
        doc="`y[i] = terms[i] + factors[i] * y[i - 1]` along an axis, from `y[0] = terms[0]`. Here "
        "0 times anything is 0. The gradients of products are written in it.",
        operands=("terms", "factors"),
        attrs={"axis": Attr(attrs.axis, 0)},
        promote=to_common,
        dtypes=dt.INEXACT,
        infer_shape=lambda terms, factors, axis: broadcast_target(factors, shape=terms.shape),
        infer_dtype=first_dtype,
        kernel=widening(_recurrence),
        split=splits.whole_axis,
        grad=_recurrence_grad,
        ulps=None,
        samples=[
            Sample((2, 7), (2, 7), domain=(-1, 1), axis=-1),
            Sample((4, 3), (3,), domain=(-1, 1)),
            Sample((0, 3), ()),
        ],
    )
)


def flipped(x: Tensor, axis: int) -> Tensor:
    return x[(*[slice(None)] * axis, slice(None, None, -1))]


def delayed(x: Tensor, axis: int, first: int) -> Tensor:
    """`x` moved on by one place along an axis, with `first` in the place that is left."""
    edge = full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), first, dtype=x.dtype)
    return reshape(concat([edge, x], axis=axis)[(*[slice(None)] * axis, slice(-1))], x.shape)


def recur_back(g: Tensor, factors: Tensor, axis: int) -> Tensor:
    """`t[i] = g[i] + conj(factors[i + 1]) * t[i + 1]`: the recurrence run backwards."""
    later = delayed(flipped(conjugate(factors), axis), axis, 0)
    return flipped(apply(LINEAR_RECURRENCE, flipped(g, axis), later, axis=axis), axis)
