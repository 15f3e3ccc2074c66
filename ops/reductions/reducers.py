"""Reductions as scalar expressions. Each public function builds the `Reducer` of some ops."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.scalar import Expr, Reducer, literal, make_complex, select
from minigraph.core.graph.scalar_casts import convert, widen

Pair = tuple[Expr, ...]


def _scalar_reducer(
    lift: Callable[[Expr], Expr],
    merge: Callable[[Expr, Expr], Expr],
    identity: Any,
) -> Reducer:
    return Reducer(
        identity=(identity,),
        lift=lambda x: (lift(x),),
        merge=lambda a, b: (merge(a[0], b[0]),),
        total=lambda state: state[0],
    )


def _add_exactly(a: Pair, b: Pair) -> Pair:
    """Knuth's two-sum: the second of a pair accumulates the rounding errors of the first."""
    total = a[0] + b[0]
    from_b = total - a[0]
    return total, a[1] + (((a[0] - (total - from_b)) + (b[0] - from_b)) + b[1])


def _by_parts(real: Reducer, lift: Callable[[Expr], Expr]) -> Reducer:
    """A sum of complex numbers, from that of real ones."""
    half = len(real.identity)

    def resumed(total: Expr) -> Pair:
        return total, *(literal(part, total.dtype) for part in real.identity[1:])

    return real._replace(
        identity=real.identity * 2,
        lift=lambda x: (*real.lift(lift(x).real), *real.lift(lift(x).imag)),
        merge=lambda a, b: (*real.merge(a[:half], b[:half]), *real.merge(a[half:], b[half:])),
        total=lambda state: make_complex(real.total(state[:half]), real.total(state[half:])),
        resume=lambda total: (*resumed(total.real), *resumed(total.imag)),
    )


def summing(source: dt.DType, result: dt.DType, *, few: bool) -> Reducer:
    """Floats are summed with twice their digits, so the order of the additions hardly shows.

    A `few` are simply added in turn, as in the blocks of NumPy's pairwise summation.
    """

    def lift(x: Expr) -> Expr:
        return widen(convert(x, result))

    if result.kind == "c":
        return _by_parts(summing(dt.float64, dt.real_part(result), few=few), lift)
    if result == dt.bool_:
        return _scalar_reducer(lift, operator.or_, False)
    if result.kind in "iu":
        return _scalar_reducer(lift, operator.add, 0)
    plain = _scalar_reducer(lift if few else lambda x: lift(x).to(dt.float64), operator.add, 0.0)
    plain = plain._replace(in_turn=few)
    if few or result != dt.float64:
        return plain
    return plain._replace(
        identity=(0.0, -0.0),
        # Adding -0.0 changes nothing, so the compiler drops it.
        lift=lambda x: (lift(x), literal(-0.0, dt.float64)),
        merge=_add_exactly,
        total=lambda state: select(abs(state[1]) < math.inf, state[0] + state[1], state[0]),
    )


def plainly_summing(source: dt.DType, result: dt.DType, *, few: bool) -> Reducer:
    """Each lane adds its values in turn, as in BLAS."""
    in_double = dt.real_part(result) == dt.float64
    return summing(source, result, few=few or in_double)._replace(in_turn=few)


def _mean(total: Expr, count: Expr) -> Expr:
    if total.dtype.kind == "c":
        return make_complex(total.real / count, total.imag / count)
    return total / count


def averaging(source: dt.DType, result: dt.DType, **_: Any) -> Reducer:
    return summing(source, result, few=False)._replace(finish=_mean)


def nonzero_count(source: dt.DType, result: dt.DType, **_: Any) -> Reducer:
    return _scalar_reducer(lambda x: x.to(dt.bool_).to(result), operator.add, 0)


def conjunction(source: dt.DType, result: dt.DType, **_: Any) -> Reducer:
    return _scalar_reducer(lambda x: x.to(dt.bool_), operator.and_, True)


def disjunction(source: dt.DType, result: dt.DType, **_: Any) -> Reducer:
    return _scalar_reducer(lambda x: x.to(dt.bool_), operator.or_, False)


def _extreme(wins: Callable[[Expr, Expr], Expr], identity: Any) -> Reducer:
    def merge(a: Expr, b: Expr) -> Expr:
        # The inner select is one instruction, and keeps a NaN that `a` holds already.
        better = select(wins(b, a), b, a)
        return select(b != b, b, better) if a.is_float else better

    return _scalar_reducer(lambda x: x, merge, identity)


def limits(dtype: dt.DType) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype == dt.bool_ else (-math.inf, math.inf)


def largest(source: dt.DType, result: dt.DType, **_: Any) -> Reducer:
    return _extreme(operator.gt, limits(source)[0])


def largest_finite(source: dt.DType, result: dt.DType, **_: Any) -> Reducer:
    """As `largest`, but never below the lowest finite value."""
    return _extreme(operator.gt, float(np.finfo(source).min))


def smallest(source: dt.DType, result: dt.DType, **_: Any) -> Reducer:
    return _extreme(operator.lt, limits(source)[1])
