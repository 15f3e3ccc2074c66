"""How an operator is imported: the table of rules, and their helpers for sizes and broadcasting.

A rule is a function of tensors. It gets a node's inputs by position, with None for one that is
left out, and its attributes by keyword, with ONNX's defaults. If it has a parameter `version` or
`outputs`, that gets the opset of the operator's definition, or the number of the node's outputs.
It returns one value or a tuple. A sequence is a list, and an empty optional is None.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx

import minigraph as mg
from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block
from minigraph.core.graph.sizes import Dim, Shape, Size, key_of, never_negative, same, same_shape
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.onnx.importing import folding
from minigraph.onnx.importing.tensors import MOST_ELEMENTS
from minigraph.ops.checks.assertions import checked
from minigraph.ops.checks.positions import symbolic_position

F = TypeVar("F", bound=Callable[..., Any])

# What tools write for any size that they do not know. Two axes with one of these may differ.
_NO_NAMES = {"", "*", "_", "-1", "none", "null", "unk", "unknown", "dyn", "dynamic", "any"}

# By name, with the domain in front of those outside the standard one.
OPERATORS: dict[str, Callable[..., Any]] = {}


def operator(*names: str) -> Callable[[F], F]:
    def add(function: F) -> F:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return add


class NotConstantError(GraphFileError):
    """A value must be known while the model loads. It depends on the model's `inputs`."""

    inputs: frozenset[str] = frozenset()


def require(holds: Any, problem: str) -> None:
    if not holds:
        raise GraphFileError(problem)


def declared_shape(declared: onnx.TypeProto) -> tuple[Any, ...] | None:
    """A number, a name or None for each axis. None is for a size that has no real name."""

    def size(dim: Any) -> int | str | None:
        if dim.HasField("dim_value"):
            return dim.dim_value if dim.dim_value >= 0 else None
        name = str(dim.dim_param)
        return None if name.startswith("?") or name.lower() in _NO_NAMES else name

    tensor = declared.tensor_type
    return tuple(map(size, tensor.shape.dim)) if tensor.HasField("shape") else None


def not_constant(problem: str, *tensors: Tensor) -> NotConstantError:
    builder, values = current_builder(), {folding.value_of(x) for x in tensors}
    while builder:
        nodes = Block((), tuple(builder.nodes), tuple(values)).live_nodes()
        values.update(value for node in nodes for value in node.needs)
        if not isinstance(builder, RegionBuilder):
            break
        values = {outer for inner, outer in builder.sources.items() if inner in values}
        builder = builder.outer
    assert builder
    names = [name for name, value in builder.inputs.items() if value in values]
    way_out = f"; make {names} constant, or use minigraph.onnx.Backend" if names else ""
    error = NotConstantError(problem + way_out)
    error.inputs = frozenset(names)
    return error


def integers(given: Any, role: str) -> list[int]:
    """An attribute, or an input that decides a rank and so must be the same on every run."""
    if not isinstance(given, Tensor):
        return list(attrs.sequence(given))
    if same(given.size, 0):
        return []
    if (data := folding.data(given)) is None:
        raise not_constant(f"{role} must be known when the model loads", given)
    return [int(each) for each in data.flat]


def integer(given: Any, role: str) -> int:
    found = integers(given, role)
    require(len(found) == 1, f"{role} must be one number, not {len(found)}")
    return found[0]


def partly_known(given: Any) -> list[Any]:
    """The sizes in an attribute or an integer input, with None for those that depend on data."""
    if not isinstance(given, Tensor):
        return list(attrs.sequence(given))
    if (found := folding.elements(given)) is None:
        raise not_constant(f"an input of shape {given.shape} cannot be a list of sizes", given)
    return found


def size_of(number: Tensor, *, signed: bool = False) -> Dim:
    """A 0-d integer as a size. If it depends on data, it becomes a new symbol."""
    if (known := partly_known(number)[0]) is not None:
        return known
    if signed:
        return size_of(mg.maximum(number, 0)) - size_of(mg.maximum(-number, 0))
    valid = (number >= 0) & (cast(number, dt.int64) < MOST_ELEMENTS)
    problem = "a size that the model computed is negative, or too large"
    return symbolic_position(checked(number, valid, problem), MOST_ELEMENTS)


def sizes(given: Any, *, signed: bool = False) -> list[Any]:
    return [
        size_of(flat(given)[i], signed=signed) if size is None else size
        for i, size in enumerate(partly_known(given))
    ]


def one_size(given: Any, role: str) -> Any:
    found = sizes(given)
    require(len(found) == 1, f"{role} must be one number, not {len(found)}")
    return found[0]


def flat(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else mg.reshape(x, (x.size,))


def scalar(x: Tensor) -> Tensor:
    return mg.reshape(x, ()) if x.ndim else x


def cast(x: Any, dtype: dt.DType) -> Tensor:
    """A tensor, a number, a size or a list of them, in `dtype`."""
    return mg.astype(x if isinstance(x, Tensor) else mg.asarray(x), dtype, copy=False)


def vector(given: Sequence[Dim]) -> Tensor:
    if any(isinstance(size, Size) for size in given):
        return mg.asarray(list(given))
    return folding.constant(np.array(given, np.int64))


def wide(x: Tensor) -> Tensor:
    """`x` in a float dtype that is fit for a computation of several steps."""
    return cast(x, dt.widened(x.dtype) if dt.within(x.dtype, dt.FLOAT) else dt.float64)


def axis_of(x: Tensor, axis: int) -> int:
    return attrs.axis_within("axis", axis, x.ndim)


def along(x: Tensor, axis: int, *items: Any) -> Tensor:
    return x[(*[slice(None)] * axis_of(x, axis), *items)]


def on_axis(line: Tensor, axis: int, rank: int) -> Tensor:
    """`line`, shaped so that its first axis meets `axis` of an array of `rank`."""
    spare = rank - attrs.axis_within("axis", axis, rank) - line.ndim
    return mg.reshape(line, (*line.shape, *[1] * spare)) if line.ndim and spare else line


def per_axis(name: str, given: Any, count: int, default: int, least: int) -> list[int]:
    """An attribute that has a number for each of `count` axes."""
    values = [default] * count if given is None else list(given)
    fits = len(values) == count and all(value >= least for value in values)
    require(fits, f"{name} must be {count} numbers of {least} or more, not {values}")
    return values


def at_most_one(size: Dim) -> bool:
    """Whether a size is 1, or like that of `x[-1:]` is 1 unless an axis is empty."""
    return same(size, 1) or (isinstance(size, Size) and never_negative(1 - size))


def with_shape(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """`x`, with its sizes in another form. A run checks that they are equal."""
    return x if same_shape(x.shape, tuple(shape)) else mg.broadcast_to(x, shape)


def common_shape(*shapes: Sequence[Dim]) -> Shape:
    """What the shapes broadcast to. Of sizes that must be equal, it has the simplest."""

    def complexity(size: Dim) -> tuple[int, ...]:
        return same(size, 1), at_most_one(size), isinstance(size, Size), len(key_of(size))

    result = []
    for axis in range(-max(map(len, shapes)), 0):
        result.append(min((s[axis] for s in shapes if len(s) >= -axis), key=complexity))
    return tuple(result)


def fitted(x: Tensor, shape: Shape) -> Tensor:
    """`x`, with each size either a literal 1 or that of `shape`, so that it broadcasts to it."""
    shape = shape[len(shape) - x.ndim :]
    for axis, (size, wanted) in enumerate(zip(x.shape, shape, strict=True)):
        if isinstance(size, Size) and at_most_one(size) and not same(size, wanted):
            x = along(x, axis, 0, None)
    return with_shape(x, [1 if same(a, 1) else b for a, b in zip(x.shape, shape, strict=True)])


def aligned(*operands: Tensor) -> list[Tensor]:
    """Operands that are ready to broadcast together."""
    if not any(isinstance(size, Size) for x in operands for size in x.shape):
        return list(operands)
    shape = common_shape(*(x.shape for x in operands))
    return [fitted(x, shape) for x in operands]
