"""The dtype in which NumPy computes a real maths function of two operands."""

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.ops.elementwise import to_inexact


def each_to_inexact(*kinds: dt.Kind) -> list[dt.DType]:
    """The smallest float that holds each operand: for int8 with uint8, float16 and not float32."""
    integers = [kind for kind in kinds if isinstance(kind, np.dtype) and kind.kind in "iu"]
    return to_inexact(*(map(dt.inexact, integers) if len(integers) == len(kinds) else kinds))
