"""The functions of Python's `math` that NumPy lacks. Both backends call the C library for each."""

import ctypes
import math
import os
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.graph import scalar as sc
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.registry import Op
from minigraph.ops.elementwise import elementwise
from minigraph.ops.maths.exponential import exp

_LIBRARY = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
_OF_DOUBLE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)


def _from_c(name: str, c_name: str, doc: str, **fields: Any) -> Op:
    return elementwise(
        name,
        doc=doc,
        kernel=np.vectorize(_OF_DOUBLE((c_name, _LIBRARY)), [np.float64]),
        lowering=AsFormula(partial(sc.library, c_name)),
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
