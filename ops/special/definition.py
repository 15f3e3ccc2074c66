"""The factory for special functions. Each is written once, for arrays and for expressions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import scalar as sc
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.registry import Op
from minigraph.core.graph.scalar import Expr
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import elementwise
from minigraph.ops.maths.error_function import horner
from minigraph.ops.maths.exp_formulas import exp_formula
from minigraph.ops.maths.log_formulas import logarithm


class Maths(NamedTuple):
    """What a definition computes with, in float64, besides operators."""

    select: Callable[[Any, Any, Any], Any]
    # As `select`, with a function for the side that few elements take.
    seldom: Callable[[Any, Callable[[], Any], Any], Any]
    polynomial: Callable[[Any, Sequence[float]], Any]
    rint: Callable[[Any], Any]
    exp: Callable[[Any], Any]
    log: Callable[[Any], Any]
    log1p: Callable[[Any], Any]


def _seldom(condition: Any, careful: Callable[[], Any], usual: Any) -> Any:
    is_needed = isinstance(condition, Tensor) or condition.any()
    return np.where(condition, careful(), usual) if is_needed else usual


_ON_ARRAYS = Maths(np.where, _seldom, horner, np.rint, np.exp, np.log, np.log1p)
_ON_EXPRESSIONS = Maths(
    sc.select,
    lambda condition, careful, usual: sc.seldom(condition, careful(), usual),
    sc.polynomial,
    sc.rint,
    exp_formula,
    partial(logarithm, dtype=dt.float64),
    partial(logarithm, dtype=dt.float64, plus_one=True),
)


def special_function(
    name: str,
    doc: str,
    definition: Callable[..., Any],
    operands: tuple[str, ...] = ("x",),
    *,
    ulps: float | None = 4,
    **fields: Any,
) -> Op:
    """Register the op that `definition(maths, *operands, **attrs)` computes."""

    def kernel(*arrays: dt.Array, **attrs: Any) -> Any:
        wide = (x.astype(np.float64, copy=False) for x in arrays)
        return definition(_ON_ARRAYS, *wide, **attrs).astype(arrays[0].dtype, copy=False)

    def formula(*given: Expr, **attrs: Any) -> Any:
        wide = (x.to(dt.float64) for x in given)
        return definition(_ON_EXPRESSIONS, *wide, **attrs).to(given[0].dtype)

    return elementwise(
        name,
        operands,
        doc=doc,
        dtypes=("float32", "float64"),
        kernel=kernel,
        lowering=AsFormula(formula),
        onnx=lambda _, *tensors, **attrs: kernel(*tensors, **attrs),  # NumPy code traces
        ulps=ulps,
        cost=40,
        **fields,
    )
