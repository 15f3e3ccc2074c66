"""What goes into and comes out of the functions given to `cond`, `while_loop` and `scan`.

Eager and traced calls share these rules, which is why they agree.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.errors import CallError, DTypeError, ShapeError
from minigraph.core.base.explain import describe
from minigraph.core.base.mode import current_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import trees
from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Shape, Size, differ
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import as_operand, as_tensor, place_in
from minigraph.core.tensors.taping import note_step
from minigraph.core.tensors.tensor import (
    ARRAY,
    NUMPY_SCALAR,
    PYTHON_NUMBER,
    Tensor,
    data_of,
    eager,
    form_of,
    traced,
    with_form,
)
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell, View
from minigraph.ops.gradient_markers import IDENTITY
from minigraph.ops.reshaping import RESHAPE

_READ_ONLY = "it is only lent to this function; write to a copy, and return that"


class Structure(NamedTuple):
    """The containers around some tensors, and the places in them that hold None instead."""

    tree: trees.Tree | None
    empty: tuple[bool, ...]
    names: list[str]  # of the tensors

    def pack(self, tensors: Iterable[Any]) -> Any:
        given = iter(tensors)
        return trees.unflatten(self.tree, (None if e else next(given) for e in self.empty))

    def unpack(self, value: Any, problem: str) -> list[Tensor]:
        """The tensors of `value`, which must be laid out in this way."""
        leaves = trees.leaves_as_in(self.tree, value)
        if leaves is None or tuple(leaf is None for leaf in leaves) != self.empty:
            raise DTypeError(f"{problem}: {self} and {flatten(value, '')[0]}")
        return [_as_leaf(leaf) for leaf in leaves if leaf is not None]

    def __str__(self) -> str:
        first, *rest = trees.outline(self.tree).split("*", len(self.empty))
        marks = ("None" if empty else "array" for empty in self.empty)
        return first + "".join(map(str.__add__, marks, rest))


def flatten(value: Any, name: str) -> tuple[Structure, list[Tensor]]:
    leaves: list[Any] = []
    tree = trees.flatten(value, leaves)
    named = [
        pair for pair in zip(trees.paths(tree, name), leaves, strict=True) if pair[1] is not None
    ]
    structure = Structure(tree, tuple(leaf is None for leaf in leaves), [path for path, _ in named])
    return structure, [_as_leaf(leaf) for _, leaf in named]


def _as_leaf(leaf: Any) -> Tensor:
    """A leaf as a tensor. A Python number still promotes as one."""
    if isinstance(operand := as_operand(leaf), Tensor):
        return operand
    return with_form(as_tensor(operand), PYTHON_NUMBER)


def mismatch(error: Exception, *, of_a_number: bool) -> None:
    """Raise a dtype error, or defer it while a loop's Python numbers may still change dtype."""
    if not of_a_number or (held := current_mode().held_mismatches) is None:
        raise error
    held.append(error)


def check_functions(**functions: Any) -> None:
    for role, function in functions.items():
        if not callable(function):
            raise CallError(f"{role} must be a function, not {describe(function)}")


def as_truth(given: Any, role: str) -> Tensor:
    """One value, as a 0-d bool."""
    if given is None or isinstance(given, tuple | list):
        raise DTypeError(f"{role} must be a single truth value, not {describe(given)}")
    tensor = as_tensor(given)
    if any(isinstance(size, Size) or size != 1 for size in tensor.shape):
        raise ShapeError(
            f"{role} must be a single value, but has shape {tensor.shape}; reduce it with mg.any "
            "or mg.all, or choose element by element with mg.where"
        )
    tensor = tensor.reshape(()) if tensor.ndim else tensor
    return tensor if tensor.dtype == dt.bool_ else as_tensor(tensor != 0)


def shapes_differ(a: Shape, b: Shape) -> bool:
    return len(a) != len(b) or any(map(differ, a, b))


def default_form(shape: Shape) -> int:
    return ARRAY if shape else NUMPY_SCALAR


def read_only(tensor: Tensor) -> Tensor:
    """A read-only view of `tensor`."""
    if (builder := current_builder()) is not None:
        place = place_in(builder, tensor)
        # A view, as it is eagerly, so that it follows a write to what it was taken from.
        whole = View(place, RESHAPE, {"shape": tensor.shape}, place.read(), _READ_ONLY)
        return traced(whole, form_of(tensor))
    view = data_of(tensor, "an eager call").view()
    view.flags.writeable = False
    return tape.with_history_of(eager(view, form_of(tensor)), tensor)


def owned(tensor: Tensor, form: int | None = None) -> Tensor:
    """A copy of `tensor`, in C order."""
    form = default_form(tensor.shape) if form is None else form
    if (builder := current_builder()) is not None:
        return traced(Cell(builder, value_of(builder, tensor)), form)
    copy = eager(np.array(data_of(tensor, "an eager call"), order="C"), form)
    note_step(IDENTITY, [tensor], [copy])
    return copy


def value_of(builder: Builder, tensor: Tensor) -> Value:
    return place_in(builder, tensor).read()


def tensors_of(builder: Builder, values: Iterable[Value]) -> list[Tensor]:
    return [traced(Cell(builder, value), default_form(value.shape)) for value in values]


def call_read_only(function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    """Call `function`, which may not write to the arrays among its operands."""
    leaves: list[Any] = []
    tree = trees.flatten(operands, leaves)
    given = (read_only(as_tensor(x)) if isinstance(x, Tensor | np.ndarray) else x for x in leaves)
    return function(*trees.unflatten(tree, given))
