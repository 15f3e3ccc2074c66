"""Traced scalars as the arguments and results of Python's own functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from minigraph.core.base.mode import is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import (
    NUMPY_SCALAR,
    PYTHON_NUMBER,
    Tensor,
    constant_data,
    is_eager,
    with_form,
)
from minigraph.core.tensors.trace_queries import is_known_only_at_run_time
from minigraph.ops.casts import astype, known_size
from minigraph.ops.checks.assertions import check
from minigraph.ops.control.calling_convention import owned
from minigraph.ops.python_numbers.operators import require_fit


def is_dynamic(x: Any) -> bool:
    """Whether a plain number cannot stand for it: it is traced, or has a gradient to keep."""
    if not isinstance(x, Tensor):
        return isinstance(x, Size)
    return constant_data(x) is None or (not is_tracing() and tape.is_tracked(x))


def comes_from_data(x: Any) -> bool:
    """Whether `x` depends on array data. A float argument does not: each value gets a trace."""
    return is_dynamic(x) and (
        not isinstance(x, Tensor) or is_eager(x) or is_known_only_at_run_time(x)
    )


def is_scalar(x: Any, kinds: str) -> bool:
    if isinstance(x, Size) or type(x) in dt.DEFAULTS:
        return type(x) is not complex or "c" in kinds
    return getattr(x, "shape", None) == () and x.dtype.kind in kinds


def as_python(x: Tensor) -> Tensor:
    return owned(x, PYTHON_NUMBER)


def as_real(x: Any) -> Tensor:
    return with_form(astype(as_tensor(x), dt.float64), NUMPY_SCALAR)


def as_whole(rounding: Callable[[Tensor], Tensor], x: Any) -> Any:
    if isinstance(x, Size) or known_size(x) is not None:
        return x
    if x.dtype.kind in "fV":
        x = rounding(as_real(x))
        check(x == x, ValueError, "cannot convert float NaN to integer")
        check(abs(x) != math.inf, OverflowError, "cannot convert float infinity to integer")
        require_fit((x >= -(2.0**63)) & (x < 2.0**63))
    elif x.dtype == dt.named("uint64"):
        require_fit(x < 1 << 63)
    return as_python(astype(x, dt.int64))


def overload(
    real: Callable[..., Any],
    traced: Callable[..., Any],
    applies: Callable[[Any], bool] = is_dynamic,
    kinds: str = "biufV",
    most: int = 2,
) -> Callable[..., Any]:
    """Calls `traced` on at most `most` scalars of `kinds`, if one `applies`; or else `real`."""

    def replacement(*args: Any, **kwargs: Any) -> Any:
        scalars = len(args) <= most and all(is_scalar(x, kinds) for x in args)
        return (traced if scalars and any(map(applies, args)) else real)(*args, **kwargs)

    return replacement
