"""The functions of Python's `math` that NumPy lacks. Native code calls the C library for each."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from minigraph.core import scalar as sc
from minigraph.core.registry import Op
from minigraph.ops.elementwise import elementwise
from minigraph.ops.maths.exponential import exp


def _as_in_c(function: Callable[[float], float], x: float) -> float:
    """Python raises where C gives an infinity or NaN."""
    try:
        return function(x)
    except (OverflowError, ValueError):
        if function is math.lgamma:
            return math.inf
        return math.nan if x <= -1 else math.copysign(math.inf, x)


def _from_c(name: str, c_name: str, doc: str, **fields: Any) -> Op:
    return elementwise(
        name,
        doc=doc,
        kernel=np.vectorize(partial(_as_in_c, getattr(math, name)), [np.float64]),
        formula=partial(sc.library, c_name),
        dtypes=("float64",),
        domain=(2.5, 6),
        ulps=16,
        **fields,
    )


ERFC = _from_c(
    "erfc",
    "erfc",
    "`math.erfc`.",
    grad=lambda g, y, x: g * (-2 / math.sqrt(math.pi) * exp(-x * x)),
)
GAMMA = _from_c("gamma", "tgamma", "`math.gamma`.")
LGAMMA = _from_c("lgamma", "lgamma", "`math.lgamma`.")
