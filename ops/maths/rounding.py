"""Rounding to whole numbers."""

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core import scalar as sc
from minigraph.core.tensor import method
from minigraph.ops.elementwise import in_place, unary, widening

trunc = unary(
    "trunc",
    "Round towards zero. Integers pass unchanged, and -0.5 gives -0.0.",
    widening(lambda x: x.copy("K") if x.dtype.kind in "iu" else np.trunc(x)),
    lambda x: sc.trunc(x) if x.is_float else x,
    dtypes=dt.REAL,
    profiles={"strict": ("int8", "int32", "uint8", "float16", "float32")},
)
method(trunc)
trunc_ = method(in_place(trunc))
