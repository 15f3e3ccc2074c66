"""The gamma function itself. Both backends call the C library for it."""

import ctypes
from functools import partial

import numpy as np

from minigraph.core.base.c_library import C_LIBRARY
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.lowering import AsFormula
from minigraph.ops.elementwise import elementwise
from minigraph.ops.special.polygamma import digamma

_OF_DOUBLE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)

GAMMA = elementwise(
    "gamma",
    doc="`math.gamma`.",
    kernel=np.vectorize(_OF_DOUBLE(("tgamma", C_LIBRARY)), [np.float64]),
    lowering=AsFormula(partial(sc.library, "tgamma")),
    dtypes=("float64",),
    grad=lambda g, y, x: g * (y * digamma(x)),
    domain=(2.5, 6),
    ulps=16,
)
