"""`sign`, `signbit` and `copysign`."""

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.ops.arithmetic import sign
from minigraph.ops.elementwise import binary, bool_dtype, each_to_inexact, to_inexact, unary

signbit = unary(
    "signbit",
    "Whether the sign bit is set, as it is in -0.0.",
    np.signbit,
    sc.signbit,
    promote=to_inexact,
    dtypes=dt.ORDERED,
    infer_dtype=bool_dtype,
)
copysign = binary(
    "copysign",
    "The size of `x1` with the sign of `x2`.",
    np.copysign,
    sc.copysign,
    promote=each_to_inexact,
    dtypes=dt.ORDERED,
    grad=lambda g, y, a, b: (g * (sign(a) * sign(y)), None),
)
