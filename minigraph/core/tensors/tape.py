"""The eager tape: how tensors that need a gradient were made, and which share memory.

Eager tensors are mutable, so the tape follows their memory, as a trace follows cells. A step keeps
its operands by reference, and a write first gives such steps copies. So no write can make a
gradient wrong.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigraph.core.base.locations import Location, user_location
from minigraph.core.base.mode import current_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tracing.cells import Leaf
from minigraph.core.tracing.views import ViewLink, views_of

if TYPE_CHECKING:
    from minigraph.core.tensors.tensor import Tensor

clock = itertools.count()
_freeing = threading.local()


class Saved:
    __slots__ = ("__weakref__", "array")

    def __init__(self, array: Array) -> None:
        self.array = array


class Step:
    """One op that ran. Without an op, a gradient ends here: at a leaf, or an input of `grad`."""

    __slots__ = ("attrs", "inputs", "leaf", "location", "op", "operands", "outputs", "time")

    def __init__(
        self,
        op: Op | None = None,
        attrs: Mapping[str, Any] | None = None,
        inputs: Sequence[Origin | None] = (),
        operands: Sequence[Saved | Spec] = (),
        outputs: Sequence[Saved | Spec] = (),
    ) -> None:
        self.op, self.attrs, self.inputs = op, attrs or {}, inputs
        # A `Spec` stands for data that the op's rule does not read. None once they are released.
        self.operands: Sequence[Saved | Spec] | None = operands
        self.outputs = outputs
        self.leaf: Leaf | None = None
        self.location: Location = user_location()
        self.time = next(clock)

    def __del__(self, freeing: threading.local = _freeing) -> None:
        """Free a long chain in a loop. Python 3.13's own guard lets a small stack overflow."""
        outermost = not hasattr(freeing, "pending")
        pending = vars(freeing).setdefault("pending", [])
        pending.append(self.inputs)
        self.inputs = ()
        if outermost:
            try:
                while pending:
                    pending.pop()
            finally:
                del freeing.pending


class Origin(NamedTuple):
    step: Step
    output: int = 0


class Memory:
    __slots__ = ("is_state", "origin", "saved", "spec")

    def __init__(self, spec: Spec, sharing: Memory | None = None) -> None:
        self.spec = spec
        self.origin: Origin | None = None  # of what it holds now
        self.saved: set[weakref.ref[Saved]] = sharing.saved if sharing else set()
        # A write to a state is an update, which leaves no history.
        self.is_state: bool = sharing.is_state if sharing else False

    @property
    def memory(self) -> Memory:
        return self


class TapeView(ViewLink):
    __slots__ = ("memory", "spec")

    def __init__(self, parent: Alias, op: Op, attrs: Mapping[str, Any], spec: Spec) -> None:
        self.parent, self.op, self.attrs, self.spec = parent, op, attrs, spec
        self.memory: Memory = parent.memory

    @property
    def origin(self) -> Origin | None:
        return self.memory.origin


Alias = Memory | TapeView  # what an eager tensor is on the tape


def alias_of(tensor: Tensor) -> Alias:
    if tensor._alias is None:
        tensor._alias = Memory(spec_of(tensor.shape, tensor.dtype))
    return tensor._alias


def restart(tensor: Tensor, origin: Origin | None, sharing: Tensor | None = None) -> None:
    """Give a tensor a history of its own. It may still be the same bytes as `sharing`."""
    spec = spec_of(tensor.shape, tensor.dtype)
    memory = Memory(spec, None if sharing is None else alias_of(sharing).memory)
    memory.origin, tensor._alias = origin, memory


def with_history_of(twin: Tensor, tensor: Tensor) -> Tensor:
    """Return `twin`, which is the same memory as `tensor`, as the same value on the tape."""
    twin._alias = alias_of(tensor)
    return twin


def is_tracked(operand: Any) -> bool:
    alias = getattr(operand, "_alias", None)
    return alias is not None and alias.origin is not None


def origin_of(operand: Any) -> Origin | None:
    """Where a tensor's present value comes from. A view joins the tape only when it is used."""
    if not is_tracked(operand):
        return None
    origin = operand._alias.origin
    for view in reversed(views_of(operand._alias)):
        origin = Origin(Step(view.op, view.attrs, [origin], [view.parent.spec], [view.spec]))
    return origin


def note_view(view: Tensor, operand: Tensor, op: Op, attrs: Mapping[str, Any]) -> None:
    if is_tracked(operand) and not current_mode().gradients:
        restart(view, None, operand)
    else:
        view._alias = TapeView(alias_of(operand), op, attrs, spec_of(view.shape, view.dtype))


def record(
    op: Op,
    attrs: Mapping[str, Any],
    operands: Sequence[Any],
    arrays: Sequence[Array],
    results: Sequence[Tensor],
) -> None:
    """Put a call on the tape. `arrays` is what the kernel was given."""
    inputs = [origin_of(operand) for operand in operands]
    # Nothing tells us when an array that is not on the tape changes, so that is copied now.
    saved = [
        _save(operand) if origin else Saved(np.array(array))
        for operand, array, origin in zip(operands, arrays, inputs, strict=True)
    ]
    step = Step(op, attrs, inputs, saved)
    for position, result in enumerate(results):
        if dt.within(result.dtype, dt.INEXACT):
            restart(result, Origin(step, position))
    step.outputs = [_save(result) for result in results]


def _save(tensor: Tensor) -> Saved:
    assert tensor._array is not None
    saved, kept = Saved(tensor._array), alias_of(tensor).memory.saved
    kept.add(weakref.ref(saved, kept.discard))
    return saved


def before_write(tensor: Any) -> None:
    """Give a copy to each step that has kept this memory."""
    if (alias := getattr(tensor, "_alias", None)) is not None:
        for reference in alias.memory.saved.copy():
            alias.memory.saved.discard(reference)
            if (saved := reference()) is not None:
                saved.array = np.array(saved.array)
