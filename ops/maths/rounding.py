"""Rounding to whole numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.scalar import Expr
from minigraph.core.runtime.kernels import ufunc_on
from minigraph.core.tensors.members import method
from minigraph.ops.elementwise import in_place, no_gradient, unary, widening


def _sparing_integers(function: np.ufunc) -> Callable[..., Any]:
    others = widening(lambda x: x.copy("K") if x.dtype.kind in "biu" else function(x))
    return ufunc_on(("float32", "float64"), function, others)


def _round_formula(x: Expr) -> Expr:
    if x.dtype.kind == "c":
        return sc.make_complex(sc.rint(x.real), sc.rint(x.imag))
    return sc.rint(x) if x.is_float else x


trunc = unary(
    "trunc",
    "Round towards zero. Integers pass unchanged, and -0.5 gives -0.0.",
    _sparing_integers(np.trunc),
    lambda x: sc.trunc(x) if x.is_float else x,
    dtypes=dt.REAL,
    profiles={"strict": ("int8", "int32", "uint8", "float16", "float32")},
    grad=no_gradient,
)
method(trunc)
trunc_ = method(in_place(trunc))

floor = unary(
    "floor",
    "Round down. bool and integers pass unchanged.",
    _sparing_integers(np.floor),
    lambda x: sc.floor(x) if x.is_float else x,
    dtypes=dt.ORDERED,
    grad=no_gradient,
)
ceil = unary(
    "ceil",
    "Round up. bool and integers pass unchanged.",
    _sparing_integers(np.ceil),
    lambda x: -sc.floor(-x) if x.is_float else x,
    dtypes=dt.ORDERED,
    grad=no_gradient,
)
round = unary(
    "round",
    "Round to the nearest whole number, and a tie to the even one. Integers pass unchanged.",
    _sparing_integers(np.rint),
    _round_formula,
    numpy=("rint",),
    promote=lambda kind: [dt.float16 if (dtype := dt.common(kind)) == dt.bool_ else dtype],
    grad=no_gradient,
)
