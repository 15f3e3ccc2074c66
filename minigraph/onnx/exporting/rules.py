"""How an op is exported: as a function of tensors, written in simpler ops and in `raw` nodes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.inference import InferredCall
from minigraph.core.graph.sizes import Dim
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors.dispatch import apply, place_in
from minigraph.core.tensors.taping import unlisted_op
from minigraph.core.tensors.tensor import Tensor, traced
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.cells import Cell
from minigraph.ops.indexing.gather import GATHER

F = TypeVar("F", bound=Callable[..., Any])
Widening = Callable[[dt.DType], dt.DType]


class Inexpressible(Exception):
    """An op cannot be expressed in ONNX. The message says why."""


class Rule(NamedTuple):
    """How one op is exported. Results are cast and broadcast to the op's dtypes and shapes."""

    function: Callable[..., Any]  # (*tensors, **attrs) -> a tensor, or several
    via: Widening | None  # what each operand is cast to first
    shaped: bool  # it also takes `out`, the shape of the first result


# By the op's name, and whether an operand or a result is complex.
RULES: dict[tuple[str, bool], Rule] = {}


def exports(
    *names: str, via: Widening | None = dt.widened, shaped: bool = False, on: str = "real"
) -> Callable[[F], F]:
    """Register the rule of these ops `on` "real" values, "complex" ones or "all"."""

    def register(function: F) -> F:
        for name in names:
            for is_complex in {"real": [False], "complex": [True], "all": [False, True]}[on]:
                RULES[name, is_complex] = Rule(function, via, shaped)
        return function

    return register


def portable(dtype: dt.DType) -> dt.DType:
    """A dtype with the same arithmetic, among those that runtimes have most kernels for."""
    if dtype.kind not in "biu":
        return dt.widened(dtype)
    return dt.int32 if np.can_cast(dtype, dt.int32) else dt.int64


def double(dtype: dt.DType) -> dt.DType:
    return dt.common(dtype, dt.float64)


def to(x: Any, dtype: dt.DType) -> Tensor:
    return mg.astype(x, dtype, copy=False)


def ordered(x: Tensor) -> Tensor:
    """`x` in a portable dtype, in which its values keep their order."""
    wide = to(x, portable(x.dtype))
    return wide ^ -(2**63) if x.dtype == dt.uint64 else wide


def unordered(key: Tensor, dtype: dt.DType) -> Tensor:
    """The inverse of `ordered`, but for a cast."""
    return key ^ -(2**63) if dtype == dt.uint64 else key


def take(x: Tensor, index: Any, axis: int = 0) -> Tensor:
    return apply(GATHER, x, index, axis=axis % x.ndim)


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """A vector that lies along one of `rank` axes, for broadcasting."""
    return x[(..., *[None] * (rank - 1 - axis))]


def with_size(shape: Sequence[Any], axis: int, *sizes: Any) -> tuple[Any, ...]:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def primitive(kind: str, operands: Sequence[Any], results: Sequence[Spec], **attrs: Any) -> Any:
    """Record a node that is written straight into the model, and return a list of its results."""
    builder = current_builder()
    assert builder
    inputs = [place_in(builder, operand).read() for operand in operands]
    op = replace(unlisted_op(kind, None), folds=False)
    outputs = builder.append(op, inputs, InferredCall((), attrs, results, ()))
    return [traced(Cell(builder, value)) for value in outputs]


def raw(
    operator: str,
    *operands: Tensor,
    shape: Sequence[Any] | None = None,
    dtype: dt.DType | None = None,
    **attributes: Any,
) -> Tensor:
    """One ONNX node. By default it is elementwise, and keeps the dtype of its first operand."""
    shape = mg.broadcast_shapes(*(x.shape for x in operands)) if shape is None else shape
    spec = spec_of(tuple(shape), operands[0].dtype if dtype is None else dtype)
    return primitive("raw", operands, [spec], operator=operator, **attributes)[0]


def direct(operator: str, **options: Any) -> Callable[..., Tensor]:
    """The rule of an op that is one elementwise ONNX node."""
    return lambda *operands: raw(operator, *operands, **options)


def vector(sizes: Sequence[Dim]) -> Tensor:
    """Sizes, which may be symbolic, as a tensor of int64."""
    return primitive("vector", [], [spec_of((len(sizes),), dt.int64)], sizes=tuple(sizes))[0]


def pair(real: Tensor, imag: Tensor) -> Tensor:
    """A complex value. The model holds it as its two parts."""
    real, imag = mg.broadcast_arrays(real, imag)
    spec = spec_of(real.shape, dt.common(real.dtype, dt.complex64))
    return primitive("pair", [real, imag], [spec])[0]


def parts(z: Tensor) -> tuple[Tensor, Tensor]:
    return mg.real(z), mg.imag(z)


def in_float32_or(name: str) -> Callable[[F], F]:
    """Register the rule for float64. float32 gets ONNX's operator of the same name."""

    def register(function: F) -> F:
        exports(name)(lambda x: raw(name.title(), x) if x.dtype == dt.float32 else function(x))
        return function

    return register
