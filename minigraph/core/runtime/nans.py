"""Finding the op that makes a NaN, for `debug_nans`.

A gradient rule or a composite function may make a NaN and then mask it. So within one, an error is
held, and raised only if a NaN comes out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from minigraph.core.base.errors import NaNError
from minigraph.core.base.mode import current_mode, in_mode, quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import trees
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op

T = TypeVar("T")


def has_nan(array: Array) -> bool:
    return dt.within(array.dtype, dt.INEXACT) and bool(quietly(np.isnan, array).any())


def fault_of(
    op: Op, operands: Sequence[Array], attrs: Mapping[str, Any], results: Iterable[Array]
) -> NaNError | None:
    """The error for a call that made a NaN, and was given none."""
    if op.kind == "view" or (result := next(filter(has_nan, results), None)) is None:
        return None
    numbers = [np.asarray(x) for x in attrs.values() if isinstance(x, float | complex | np.number)]
    if any(map(has_nan, (*operands, *numbers))):
        return None
    first = np.argmax(quietly(np.isnan, result))
    index = tuple(map(int, np.unravel_index(first, result.shape)))
    source = "operands that had none"
    if op.kind == "elementwise":
        source = " and ".join(str(np.broadcast_to(x, result.shape)[index]) for x in operands)
    return NaNError(f"made a NaN from {source}" + (f", at index {index}" if index else ""))


def report(fault: Exception) -> None:
    if (held := current_mode().held_nans) is None:
        raise fault
    held.append(fault)


def as_one_op(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Call `function` eagerly, and overlook the NaNs that its results do not show."""
    held: list[Exception] = []
    with in_mode(held_nans=held):
        returned = function(*args, **kwargs)
    if held:
        leaves: list[Any] = []
        trees.flatten(returned, leaves)
        arrays = [x._array for x in leaves if getattr(x, "_array", None) is not None]
        if returned is None or any(map(has_nan, arrays)):
            report(held[0])
    return returned
