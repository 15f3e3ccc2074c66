"""Putting on the eager tape what is not a call of one op: a write, and a run of a whole graph."""

import operator
from collections.abc import Sequence
from typing import Any

from minigraph.core.base.errors import GradientError
from minigraph.core.base.mode import current_mode
from minigraph.core.graph.registry import Op
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tape import Origin, Step
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.views import ViewLink, views_of, write_back

LEAF_WRITTEN = (
    "a tensor with requires_grad=True cannot be written in place, as its gradient would have two "
    "meanings; write to a copy, or update it under mg.no_grad()"
)


def unlisted_op(name: str, grad: Any) -> Op:
    """An unregistered op that has only a gradient rule, for a step of the tape."""
    never: Any = None
    return Op(
        name=name,
        operands=("*operands",),
        infer_shape=never,
        infer_dtype=never,
        kernel=never,
        grad=grad,
        grad_takes_all=True,
    )


def note_step(op: Op, operands: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Put eager results on the tape, as made by an op whose rule reads no data."""
    if current_mode().gradients and any(map(tape.is_tracked, operands)):
        before, after = ([spec_of(x.shape, x.dtype) for x in xs] for xs in (operands, results))
        step = Step(op, {}, list(map(tape.origin_of, operands)), before, after)
        for position, result in enumerate(results):
            tape.restart(result, Origin(step, position))


def _write_rule(
    given: Any, outputs: Any, *_: Tensor, views: Sequence[ViewLink], needed: Any
) -> Any:
    """The written part of the cotangent goes to the value, and the rest to what was there."""
    parts = [given[0]]
    for view in reversed(views):
        parts += dispatch(view.op, parts[-1:], view.attrs)

    def rest() -> Tensor:
        cleared = FUNCTIONS["zeros_like"](parts[-1])
        return write_back(views, parts[-2::-1], cleared, operator.call)[-1]

    return rest if views else None, parts[-1]


_WRITE = unlisted_op("a write", _write_rule)


def note_write(target: Tensor, value: Tensor) -> None:
    """Call this just before `value` is copied into `target`, both of them eager."""
    if current_mode().gradients and any(map(tape.is_tracked, (target, value))):
        alias = tape.alias_of(target)
        memory = alias.memory
        if memory.origin and (leaf := memory.origin.step.leaf):
            if not leaf.updatable and leaf.wanted:
                raise GradientError(LEAF_WRITTEN)
        elif not memory.is_state:
            inputs, specs = [memory.origin, tape.origin_of(value)], [memory.spec, alias.spec]
            memory.origin = Origin(
                Step(_WRITE, {"views": views_of(alias)}, inputs, specs, specs[:1])
            )
    tape.before_write(target)
