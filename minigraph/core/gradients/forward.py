"""Forward mode. The tangent of an op follows from its gradient rule, so few ops have a second."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any

from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.gradients.backward import Entry, pull_back
from minigraph.core.gradients.histories import now, sources
from minigraph.core.gradients.pullbacks import Pullback, own_copy
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code, unpinned
from minigraph.core.graph.sizes import same_shape
from minigraph.core.runtime import nans
from minigraph.core.tensors.blocks import free_values, relabelled, replayed_tensors, tensor_of
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor, form_of, with_form
from minigraph.core.tracing.replay import replay

Tangents = Sequence[Tensor | None]  # None is zero, and costs nothing


class Linearization(Pullback):
    """A `Pullback` that can also take tangents forward from its primals."""

    def __init__(
        self, function: Callable[[list[Tensor]], Sequence[Tensor]], primals: Sequence[Tensor]
    ) -> None:
        super().__init__(function, primals)
        self._until = now()

    def push(
        self, tangents: Sequence[Tensor], wanted: Sequence[bool]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The outputs, and a tangent for each that is `wanted`."""
        with self._walking(tangents), in_mode(profile=None):
            if self._builder is None:
                outputs, found = self.outputs, self._along_the_tape(tangents, wanted)
            else:
                outputs, found = self._recorded_again(tangents, wanted)
            pairs = zip(found, outputs, wanted, strict=True)
            return outputs, [own_copy(tangent, y) for tangent, y, want in pairs if want]

    def _along_the_tape(self, tangents: Sequence[Tensor], wanted: Sequence[bool]) -> Tangents:
        results = [key for key, want in zip(self._outputs, wanted, strict=True) if want]
        entries, _ = self._history(results)
        known = _walk_forward(entries, dict(zip(self._inputs, tangents, strict=True)), results)
        return [known.get(key) for key in self._outputs]

    def _recorded_again(
        self, tangents: Sequence[Tensor], wanted: Sequence[bool]
    ) -> tuple[list[Tensor], Tangents]:
        """A loop then computes values and tangents at once, and its first recording is unused."""
        assert self._builder
        seeds: dict[Any, Tensor] = dict(zip(self._inputs, tangents, strict=True))
        recorded = self._builder.nodes[self._since : self._until]
        nodes = tuple(node for node in recorded if seeds.keys().isdisjoint(node.outputs))
        results: Any = tuple(self._outputs)
        block = unpinned(Block((), nodes, results))
        inputs = free_values(block.nodes, results)
        outputs, found = push_forward_block(
            block._replace(inputs=tuple(inputs)),
            [tensor_of(self._builder, value) for value in inputs],
            [seeds.get(value) for value in inputs],
            wanted,
        )
        pairs = zip(outputs, self.outputs, strict=True)
        return [with_form(own_copy(new, new), form_of(old)) for new, old in pairs], found


def _walk_forward(
    entries: Sequence[Entry], known: dict[Hashable, Tensor], results: Sequence[Hashable]
) -> dict[Hashable, Tensor]:
    """Add to `known` the tangent of each result that depends on it."""
    useful, freed = set(results), []
    for entry in reversed(entries):
        first_met = set() if useful.isdisjoint(entry.outputs) else set(entry.inputs) - useful
        freed.append(first_met)
        useful |= first_met
    push = partial(nans.as_one_op, _push_step) if current_mode().debugs_nans else _push_step
    for entry, done in zip(entries, reversed(freed), strict=True):
        given = [known.get(key) for key in entry.inputs]
        wanted = [key in useful for key in entry.outputs]
        if any(wanted) and _has_any(given):
            pairs = zip(entry.outputs, push(entry, given, wanted), strict=True)
            known.update((key, tangent) for key, tangent in pairs if tangent is not None)
        for key in done:
            known.pop(key, None)
    return known


def _push_step(entry: Entry, given: Tangents, wanted: Sequence[bool]) -> Tangents:
    operands, outputs = entry.tensors()
    if entry.op.jvp:
        return entry.op.jvp(entry.op, operands, given, wanted, **entry.attrs)[1]
    return _push_forward(entry._replace(tensors=lambda: (operands, outputs)), given, wanted)


def push_forward_block(
    block: Block, operands: Sequence[Tensor], tangents: Tangents, wanted: Sequence[bool]
) -> tuple[list[Tensor], list[Tensor | None]]:
    """A block's outputs, and the tangents of the `wanted` ones.

    Each op is followed at once by its tangent. So no array lives longer than it did, and what was
    written in place still is.
    """
    block, tracking = remove_dead_code(block), current_mode().gradients
    results = (value for value, want in zip(block.outputs, wanted, strict=True) if want)
    useful = sources(block.nodes, filter(_is_inexact, results))
    known: dict[Value, Tensor | None] = dict(zip(block.inputs, tangents, strict=True))

    def call(node: Node, inputs: Sequence[Any]) -> list[Tensor]:
        op, tensors = node.op, replayed_tensors(inputs)
        given = [known.get(value) for value in node.inputs]
        asked = [value in useful for value in node.outputs]
        with in_mode(gradients=tracking and node.tracked):
            if not (node.tracked and any(asked) and _has_any(given)):
                return dispatch(op, tensors, node.attrs)
            found: Tangents
            if op.jvp:
                outputs, found = op.jvp(op, tensors, given, asked, **node.attrs)
            else:
                outputs = dispatch(op, tensors, node.attrs)
                keys = node.inputs, node.outputs
                entry = Entry(op, node.attrs, *keys, node.location, lambda: (tensors, outputs))
                found = _push_forward(entry, given, asked)
        known.update(zip(node.outputs, found, strict=True))
        return outputs

    outputs = replayed_tensors(replay(block, operands, call))
    return outputs, [known.get(value) for value in block.outputs]


def _has_any(tangents: Tangents) -> bool:
    return any(each is not None for each in tangents)


def _is_inexact(x: Tensor | Value) -> bool:
    return dt.within(x.dtype, dt.INEXACT)


def _push_forward(entry: Entry, given: Tangents, wanted: Sequence[bool]) -> Tangents:
    op, (operands, outputs) = entry.op, entry.tensors()
    is_real = not any(x.dtype.kind == "c" for x in (*operands, *outputs))
    with in_mode(location=entry.location._replace(gradient_of=op.name)):
        if op.is_linear(entry.attrs):
            return [_of_linear(entry, given)]
        if op.bilinear:
            return [_of_bilinear(entry, given)]
        if op.kind == "elementwise" and is_real and len(outputs) == 1:
            return [_of_elementwise(entry, given)]
        return _by_transposing(entry, given, wanted)


def _of_linear(entry: Entry, given: Tangents) -> Tensor:
    """The op itself, on the tangents. Operands with dtypes of their own, as indices have, stay."""
    op, (operands, [output]) = entry.op, entry.tensors()
    inputs = []
    for role, x, tangent in zip(op.roles(len(operands)), operands, given, strict=True):
        if tangent is None:
            is_fixed = role.partition("[")[0] in op.operand_dtypes
            tangent = x if is_fixed else FUNCTIONS["zeros_like"](x)
        inputs.append(tangent)
    return relabelled(dispatch(op, inputs, entry.attrs)[0], output.shape)


def _of_bilinear(entry: Entry, given: Tangents) -> Tensor:
    (a, b), [output] = entry.tensors()
    pairs = (given[0], b), (a, given[1])
    terms = [
        dispatch(entry.op, [x, y], entry.attrs)[0]
        for x, y in pairs
        if x is not None and y is not None
    ]
    return relabelled(reduce(FUNCTIONS["add"], terms), output.shape)


def _of_elementwise(entry: Entry, given: Tangents) -> Tensor | None:
    """A real diagonal matrix is its own transpose, so the gradient rule serves as it is."""
    _, [output] = entry.tensors()
    terms = []
    for position, tangent in enumerate(given):
        if tangent is not None:
            only = [each == position for each in range(len(given))]
            found = pull_back(entry, [_like(tangent, output)], only, fits=False)
            terms += [_like(term, output) for _, term in found]
    return reduce(FUNCTIONS["add"], terms) if terms else None


def _like(tangent: Tensor, output: Tensor) -> Tensor:
    if tangent.dtype != output.dtype:
        tangent = FUNCTIONS["astype"](tangent, output.dtype)
    if not same_shape(tangent.shape, output.shape):
        tangent = FUNCTIONS["broadcast_to"](tangent, output.shape)
    return tangent


def _by_transposing(entry: Entry, given: Tangents, wanted: Sequence[bool]) -> Tangents:
    """A gradient rule is linear in its cotangents, so its own gradient is the tangent."""
    _, outputs = entry.tensors()
    chosen = [i for i, y in enumerate(outputs) if wanted[i] and _is_inexact(y)]
    needed = [tangent is not None for tangent in given]
    reached: list[int] = []

    def rule(cotangents: list[Tensor]) -> list[Tensor]:
        seeds = dict(zip(chosen, cotangents, strict=True))
        found = pull_back(entry, [seeds.get(i) for i in range(len(outputs))], needed)
        reached.extend(position for position, _ in found)
        return [cotangent for _, cotangent in found]

    # Any cotangents would do but zeros, which a rule may mask.
    transposed = Pullback(rule, [FUNCTIONS["ones_like"](outputs[i]) for i in chosen])
    found = transposed([given[position] for position in reached]) if reached else []
    by_output = dict(zip(chosen, found, strict=False))
    return [by_output.get(i) for i in range(len(outputs))]
