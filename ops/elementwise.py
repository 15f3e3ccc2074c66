"""Factories that make an elementwise op, with its function, in a few lines."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import DTypeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.scalar import Expr
from minigraph.core.graph.spec import Spec
from minigraph.core.runtime.kernels import OftenUfunc
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tensors.fast_path import fast_call
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor, eager
from minigraph.core.tensors.writes import store_result
from minigraph.ops.shapes import broadcast_shape, first_dtype

Unary = Callable[[Any], Tensor]
Binary = Callable[[Any, Any], Tensor]

# The op of each binary function that does nothing but call it.
BARE_OPS: dict[Binary, Op] = {}


def to_common(*kinds: dt.Kind) -> list[dt.DType]:
    return [dt.common(*kinds)] * len(kinds)


def to_inexact(*kinds: dt.Kind) -> list[dt.DType]:
    return [dt.inexact(dt.common(*kinds))] * len(kinds)


def each_to_inexact(*kinds: dt.Kind) -> list[dt.DType]:
    """The smallest float that holds each operand: for int8 with uint8, float16 and not float32."""
    integers = [kind for kind in kinds if isinstance(kind, np.dtype) and kind.kind in "iu"]
    return to_inexact(*(map(dt.inexact, integers) if len(integers) == len(kinds) else kinds))


def to_number(*kinds: dt.Kind) -> list[dt.DType]:
    """As `to_common`, for the ops that NumPy carries out on bool as int8."""
    dtype = dt.common(*kinds)
    return [dt.named("int8") if dtype == dt.bool_ else dtype] * len(kinds)


def bool_dtype(*_: Spec, **attrs: Any) -> dt.DType:
    return dt.bool_


def real_dtype(x: Spec, **attrs: Any) -> dt.DType:
    return dt.real_part(x.dtype)


def no_gradient(g: Tensor, y: Tensor, *operands: Tensor, **attrs: Any) -> list[None]:
    """The rule of an op that is piecewise constant."""
    return [None] * len(operands)


def widening(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """`kernel`, with half types computed in float32 and rounded once."""

    def widened(*arrays: dt.Array, **attrs: Any) -> Any:
        if not dt.within(dtype := arrays[0].dtype, dt.HALF):
            return kernel(*arrays, **attrs)
        return kernel(*(x.astype(np.float32) for x in arrays), **attrs).astype(dtype)

    if isinstance(ufunc := kernel, np.ufunc):
        return OftenUfunc(widened, lambda dtype: None if dt.within(dtype, dt.HALF) else ufunc)
    return widened


def real_only(formula: Callable[..., Any]) -> Callable[..., Any]:
    """`formula`, with complex operands left to the NumPy kernel."""

    def guarded(*operands: Expr, **attrs: Any) -> Any:
        if any(x.dtype.kind == "c" for x in operands):
            return "complex operands run on the NumPy kernel"
        return formula(*operands, **attrs)

    return guarded


def samples_of(arity: int, domain: tuple[float, float] = (-4, 4), **attrs: Any) -> list[Sample]:
    """Operands that are 0-d, empty, longer than a vector, and in need of broadcasting."""
    cases: Sequence[Sequence[tuple[int, ...]]] = [
        [(3, 37), (37,), (3, 1)],
        [(), (), ()],
        [(2, 0), (1,), ()],
        [(2, 1, 3), (4, 1), (3,)],
    ]
    return [Sample(*shapes[:arity], domain=domain, **attrs) for shapes in cases]


def elementwise(
    name: str,
    operands: tuple[str, ...] = ("x",),
    *,
    domain: tuple[float, float] = (-4, 4),
    **fields: Any,
) -> Op:
    """Register an elementwise op. `fields` are those of `Op`; `domain` is that of its samples."""
    defaults: dict[str, Any] = {
        "infer_shape": broadcast_shape,
        "infer_dtype": first_dtype,
        "samples": samples_of(len(operands), domain),
    }
    return register(Op(name=name, kind="elementwise", operands=operands, **defaults | fields))


def _publish(function: Callable[..., Tensor], name: str, doc: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return public(function)


def _published_op(
    name: str,
    operands: tuple[str, ...],
    doc: str,
    kernel: Any,
    formula: Any,
    fields: dict[str, Any],
) -> Op:
    """By default, its NumPy name is that of the ufunc which NumPy has under the op's name."""
    ufunc = vars(np).get(name)
    fields.setdefault("numpy", (ufunc.__name__,) if isinstance(ufunc, np.ufunc) else ())
    lowering = formula if isinstance(formula, AsFormula) else AsFormula(formula)
    return elementwise(name, operands, doc=doc, kernel=kernel, lowering=lowering, **fields)


def unary(name: str, doc: str, kernel: Any, formula: Any, **fields: Any) -> Unary:
    """Register an op of one operand, and return its function."""
    op = _published_op(name, ("x",), doc, kernel, formula, fields)

    def function(x: Any, /) -> Tensor:
        result = fast_call(op, (x,), None)
        return dispatch(op, (x,), {})[0] if result is None else result

    return _publish(function, name, doc)


def float_function(name: str, doc: str, kernel: Any, formula: Any, **fields: Any) -> Unary:
    """As `unary`, for a float function that is accurate to 4 ULP. `formula` is for real x only."""
    return unary(name, doc, kernel, real_only(formula), promote=to_inexact, ulps=4, **fields)


def binary(
    name: str,
    doc: str,
    kernel: Any,
    formula: Any,
    *,
    prepare: Callable[[Any, Any], Sequence[Any]] | None = None,
    **fields: Any,
) -> Binary:
    """`prepare` may swap the operands for others before they are dispatched."""
    fields.setdefault("promote", to_common)
    op = _published_op(name, ("x1", "x2"), doc, kernel, formula, fields)

    def function(x1: Any, x2: Any, /) -> Tensor:
        return apply(op, *(prepare(x1, x2) if prepare else (x1, x2)))

    published: Binary = _publish(function, name, doc)
    if not prepare:
        BARE_OPS[published] = op
    return published


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The form of a function that writes its result into its first operand, and returns that."""

    def write(x: Any, /, **attrs: Any) -> Any:
        if not isinstance(x, Tensor | np.ndarray):
            raise DTypeError(f"expected a tensor or an array to write into, not {type(x).__name__}")
        result = function(x, **attrs)
        store_result(x if isinstance(x, Tensor) else eager(np.asarray(x)), result)
        return x

    name = function.__name__
    return _publish(write, f"{name}_", f"Write `{name}(x)` into `x`, and return `x`.")
