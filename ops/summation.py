"""Float sums that are as accurate as pairwise summation along every axis.

NumPy sums pairwise only along the contiguous axis, and one by one along the others. The order of
additions here depends on the shape alone, never on the layout or the number of threads.
"""

import itertools
import math

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.dtypes import Array

_FAN_IN = 8


def pairwise_sum(x: Array, axes: tuple[int, ...]) -> Array:
    """The sum over `axes`, which are kept with size 1. Half types give float32."""
    # NumPy would add up unaligned data a buffer at a time, which is another order.
    total = np.require(x, dt.widened(x.dtype), ["C", "ALIGNED"])
    shape = list(x.shape)
    if not axes:
        return np.add.reduce(total, ())
    for reduced, run in itertools.groupby(reversed(range(x.ndim)), axes.__contains__):
        if reduced:
            span = list(run)
            first, last = span[-1], span[0]
            parts = (shape[:first], shape[first : last + 1], shape[last + 1 :])
            total = _sum_middle(total.reshape([math.prod(part) for part in parts]))
            shape[first : last + 1] = [1] * len(span)
    return total.reshape(shape)


def _sum_middle(x: Array) -> Array:
    outer, count, inner = x.shape
    while inner > 1 and count > _FAN_IN:
        rows = count // _FAN_IN
        slabs = x[:, : rows * _FAN_IN].reshape(outer, _FAN_IN, rows, inner)
        partial = np.add.reduce(slabs, axis=1)
        if count % _FAN_IN:
            partial[:, -1] += np.add.reduce(x[:, rows * _FAN_IN :], axis=1)
        x, count = partial, rows
    return np.add.reduce(x, axis=1)
