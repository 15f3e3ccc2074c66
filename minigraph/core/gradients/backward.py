"""The backward pass. Rules call ordinary ops, so a gradient can be differentiated in its turn."""

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from minigraph.core.base.errors import GradientError, ShapeError
from minigraph.core.base.explain import explain
from minigraph.core.base.locations import Location
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import differ, same, same_shape
from minigraph.core.runtime import nans
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor


class Entry(NamedTuple):
    """A node of a graph, or a step of the tape. Keys stand for its values."""

    op: Op
    attrs: Mapping[str, Any]
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    location: Location
    tensors: Callable[[], tuple[Sequence[Tensor], Sequence[Tensor]]]  # its operands and outputs


def walk(
    entries: Sequence[Entry],
    seeds: Sequence[tuple[Hashable, Tensor]],
    targets: Container[Hashable],
    active: Container[Hashable],
) -> dict[Hashable, Tensor]:
    """The cotangent of each target that the seeds reach. `active` values depend on a target."""
    cotangents: dict[Hashable, Tensor] = {}

    def add(key: Hashable, cotangent: Tensor) -> None:
        cotangents[key] = cotangents[key] + cotangent if key in cotangents else cotangent

    apply_rule = partial(nans.as_one_op, pull_back) if current_mode().debugs_nans else pull_back
    with in_mode(profile=None):
        for key, seed in seeds:
            if key in active:
                add(key, seed)
        for entry in reversed(entries):
            given = [
                cotangents.get(key) if key in targets else cotangents.pop(key, None)
                for key in entry.outputs
            ]
            needed = [key in active for key in entry.inputs]
            if any(needed) and any(each is not None for each in given):
                where = entry.location._replace(gradient_of=entry.op.name)
                with in_mode(location=where):
                    for position, cotangent in apply_rule(entry, given, needed):
                        add(entry.inputs[position], cotangent)
    return {key: cotangent for key, cotangent in cotangents.items() if key in targets}


def pull_back(
    entry: Entry, given: list[Tensor | None], needed: Sequence[bool], *, fits: bool = True
) -> list[tuple[int, Tensor]]:
    """The cotangents of the `needed` operands, by position. If it `fits`, each is like its own."""
    op, operands = entry.op, ()
    try:
        operands, outputs = entry.tensors()  # type: ignore[assignment]
        if op.grad is None:
            raise GradientError(
                "it has no gradient rule. Keep gradients away from it with mg.stop_gradient"
                + ("" if op.built_in else ", or give register_op a grad= rule")
            )
        if not op.built_in:
            zeros = FUNCTIONS["zeros_like"]
            given = [zeros(y) if g is None else g for g, y in zip(given, outputs, strict=True)]
        several = len(outputs) > 1 or op.grad_takes_all
        cotangent, output = (tuple(given), tuple(outputs)) if several else (given[0], outputs[0])
        extra = {"needed": needed} if op.grad_takes_all else {}
        results = op.grad(cotangent, output, *operands, **entry.attrs, **extra)
        results = results if isinstance(results, tuple | list) else [results]
        if len(results) != len(operands):
            raise GradientError(f"its rule gave {len(results)} values for {len(operands)} operands")
        pairs = []
        for position in (i for i, need in enumerate(needed) if need):
            result = results[position]
            if (result := result() if callable(result) else result) is not None:
                found = as_tensor(result)
                pairs.append((position, _fitted(found, operands[position]) if fits else found))
        return pairs
    except Exception as error:
        explain(error, op.name, zip(op.roles(len(operands)), operands, strict=False))
        raise


def _fitted(cotangent: Tensor, operand: Tensor) -> Tensor:
    """Undo broadcasting and promotion. No rule does this for itself."""
    shape = operand.shape
    if not same_shape(cotangent.shape, shape):
        given, extra = cotangent.shape, cotangent.ndim - len(shape)
        aligned = [
            (axis, given[axis], shape[axis]) for axis in range(-min(len(given), len(shape)), 0)
        ]
        if any(differ(a, b) and not same(a, 1) and not same(b, 1) for _, a, b in aligned):
            raise ShapeError(f"its rule gave shape {given} for an operand of shape {shape}")
        stretched = [axis for axis, a, b in aligned if same(b, 1) and not same(a, 1)]
        if summed := (*range(extra), *stretched):
            total = FUNCTIONS["sum"](cotangent, axis=summed, keepdims=True)
            cotangent = FUNCTIONS["reshape"](total, total.shape[extra:]) if extra > 0 else total
        if not same_shape(cotangent.shape, shape):
            cotangent = FUNCTIONS["broadcast_to"](cotangent, shape)
    if cotangent.dtype.kind == "c" and not dt.within(operand.dtype, dt.COMPLEX):
        cotangent = FUNCTIONS["real"](cotangent)
    return FUNCTIONS["astype"](cotangent, operand.dtype, copy=False)
