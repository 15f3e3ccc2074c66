"""Calling a user's function on each line of an array. A trace records every call."""

import itertools
from collections.abc import Callable
from typing import Any

from minigraph.compat.reduction_options import along
from minigraph.compat.table import covers
from minigraph.core.base.errors import ShapeError
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import asarray
from minigraph.ops.joining import stack
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import broadcast_to, moveaxis


@covers("apply_along_axis")
def apply_along_axis(
    func1d: Callable[..., Any], axis: Any, arr: Any, *args: Any, **kwargs: Any
) -> Tensor:
    x, axis = along(arr, axis)
    lines = moveaxis(x, axis, -1)
    outer = lines.shape[:-1]
    # Copies, since the function may hand back the same buffer each time.
    results = [
        asarray(func1d(lines[index], *args, **kwargs), copy=True)
        for index in itertools.product(*map(range, outer))
    ]
    if not results:
        raise ShapeError(f"there is no line to call the function on in shape {x.shape}")
    shape, dtype = results[0].shape, results[0].dtype
    joined = stack([broadcast_to(asarray(each, dtype=dtype), shape) for each in results])
    joined = reshape(joined, (*outer, *shape))
    return moveaxis(joined, range(len(outer), joined.ndim), range(axis, axis + len(shape)))
