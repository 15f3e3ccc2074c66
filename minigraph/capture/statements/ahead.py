"""Partial evaluation during a trace: of loops that depend on no array's data, and of conditions.

So a counter is a Python number again after its loop, one that outgrows 64 bits is found in time to
unroll the loop, and a branch that cannot be a region is resolved for the call being traced.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from typing import Any

from minigraph.capture.history import Generality
from minigraph.capture.stand_ins import live_interceptor
from minigraph.capture.statements.attempts import with_nested
from minigraph.capture.statements.raising import failures_of
from minigraph.core.base.errors import IntOverflowError, TraceError
from minigraph.core.base.mode import in_mode, quietly
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Dependence, Node, Value
from minigraph.core.graph.sizes import symbol_name, symbols_in
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor, array_of, present_place, traced_data
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.replay import sizes_from
from minigraph.executor.executor import Executor
from minigraph.ops.checks.assertions import CHECK
from minigraph.ops.control.branches import COND
from minigraph.ops.control.counted_loops import LOOP


def numbers_of(builder: Builder, loop: Node, wanted: Sequence[Value]) -> dict[Value, Array]:
    """The data of those outputs of a loop that need no input."""
    if not all(builder.can_peek(value) for value in (loop.inputs[0], *loop.sized_by)):
        return {}
    known: set[Value] = set()
    nodes = _known_nodes(_sources(builder.nodes, loop.outputs), known)
    found = [value for value in wanted if value in known]
    own = [node for node in nodes[-1:] if node.location is loop.location]
    if not found and IntOverflowError not in failures_of(own):
        return {}
    try:
        # Earlier loops have been checked, so they run again only for what this one needs.
        needs = [value for node in own for value in node.needs]
        return _run([*_sources(nodes[: len(nodes) - len(own)], [*found, *needs]), *own], {}, found)
    except IntOverflowError:
        raise
    except Exception as error:
        if not isinstance(error, tuple(failures_of(nodes))):
            raise
        return {}  # the graph raises it, unless it fails earlier


def compute_ahead(builder: Builder, wanted: Value, most: Dependence) -> Array | None:
    """The data of a value that comes from a loop, and depends on no more than `most`."""
    sources = _sources(builder.nodes, [wanted])
    for level in list(Dependence)[: most + 1] if any(node.regions for node in sources) else ():
        given = [value for value in builder.peekable if builder.depends_on(value) <= level]
        nodes = _known_nodes(sources, known := set(given) - builder.watched)
        if wanted in known and not builder.finished:
            read = {value for node in nodes for value in node.inputs}
            inputs: dict[Value, Any] = {v: builder.peek(v) for v in given if v in read}
            outputs = [value for node in nodes if node.regions for value in node.outputs]
            builder.learn(_run(nodes, inputs, outputs), known, level)
            return builder.peek(wanted)
    return None


class Unforeseen(TraceError):
    """A run has come to a branch that goes the other way than it did in the trace."""


def foreseen(holds: Tensor, *, from_arguments: bool) -> bool | None:
    """The value of a condition in this call, or None if the trace cannot work it out.

    Under `jit` the graph checks the outcome, so `if t % 100 == 0: print(t)` takes two traces.
    Otherwise the trace is specialised on all the data that the condition comes from.
    """
    interceptor, place = live_interceptor(), present_place(holds)
    assert place
    builder, value = place.cell.builder, place.read()
    is_known = builder.depends_on(value) < Dependence.RUN_TIME
    can_guess = interceptor and (is_known or from_arguments)
    if not (can_guess and interceptor.inputs.may(Generality.STATE)):
        data = traced_data(holds)
        return None if data is None else bool(data)
    with builder.unpinned():
        data = (
            builder.peek(value)
            if is_known
            else _computed(builder, value, interceptor.inputs.data())
        )
    if data is not None:
        with in_mode(profile=None):
            apply(CHECK, holds == bool(data), error=Unforeseen())
    return None if data is None else bool(data)


def _computed(builder: Builder, wanted: Value, inputs: dict[Value, Array]) -> Array | None:
    """The data of any value, from that of the graph's inputs. None if the run fails before it."""
    inputs = inputs | {use.initial: array_of(use.state) for use in builder.states.values()}
    nodes = _sources(builder.nodes, [wanted])
    try:
        return _run(nodes, inputs, [wanted])[wanted]
    except Exception as error:
        if not isinstance(error, tuple(failures_of(nodes))):
            raise
        return None


def _run(
    nodes: Sequence[Node], inputs: dict[Value, Array], outputs: Sequence[Value]
) -> dict[Value, Array]:
    program = Executor()._compiled(Block(tuple(inputs), tuple(nodes), tuple(outputs)))
    sizes = sizes_from(list(inputs), list(inputs.values()))
    return dict(zip(outputs, quietly(program.run, dict(inputs), sizes), strict=True))


def _sources(among: Sequence[Node], values: Iterable[Value]) -> list[Node]:
    needed, nodes = set(values), []
    for node in reversed(among):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.needs)
            nodes.append(node)
    return nodes[::-1]


def _are_known(values: Iterable[Value], known: set[Value]) -> list[bool]:
    return [value.constant is not None or value in known for value in values]


def _known_nodes(nodes: Iterable[Node], known: set[Value]) -> list[Node]:
    """The nodes, or the parts of them, that follow from `known`. Their outputs are added to it."""
    kept = []
    for node in nodes:
        has_parts = node.op is LOOP or node.op is COND
        needs = (*node.inputs[: 1 if has_parts else None], *node.sized_by)
        if not all(_are_known(needs, known)) or (_calls_back(node) and not has_parts):
            continue
        if not has_parts:
            kept.append(node._replace(pinned=node.op is CHECK))
        elif part := (_known_loop if node.op is LOOP else _known_branch)(node, known):
            inner = (each for region in part.regions.values() for each in region.nodes)
            kept.append(part._replace(pinned=any(each.pinned for each in inner)))
        else:
            continue
        known.update(kept[-1].outputs)
    return kept


def _calls_back(node: Node) -> bool:
    return any(each.op.name in ("callback", "numpy_draw") for each in with_nested([node]))


def _with_sizes(inputs: Sequence[Value], flags: Sequence[bool]) -> list[bool]:
    """An input is of no use without those that bind the symbols in its shape."""
    given = compress(inputs, flags)
    bound: set[Hashable] = {symbol_name(size) for value in given for size in value.sizes}
    return [flag and symbols_in(v.shape) <= bound for v, flag in zip(inputs, flags, strict=True)]


def _part(block: Block, inputs: Sequence[bool]) -> tuple[Block, list[bool]]:
    taken = tuple(compress(block.inputs, inputs))
    nodes = _known_nodes(block.nodes, known := set(taken))
    return Block(taken, tuple(nodes), block.outputs), _are_known(block.outputs, known)


def _known_branch(node: Node, known: set[Value]) -> Node:
    flags = _with_sizes(node.attrs["if_true"].inputs, _are_known(node.inputs[1:], known))
    parts = {name: _part(block, flags) for name, block in node.regions.items()}
    both = list(map(all, zip(*(outputs for _, outputs in parts.values()), strict=True)))
    return node._replace(
        inputs=tuple(compress(node.inputs, [True, *flags])),
        attrs={
            n: b._replace(outputs=tuple(compress(b.outputs, both))) for n, (b, _) in parts.items()
        },
        outputs=tuple(compress(node.outputs, both)),
    )


def _known_loop(node: Node, known: set[Value]) -> Node | None:
    whole: Block = node.attrs["body"]
    if node.attrs["stop"] is None and whole.outputs[0].constant:
        return None  # only an error ends it
    flags, earlier = _are_known(node.inputs, known), None
    while flags != earlier:
        earlier = flags
        body, outputs = _part(whole, flags := _with_sizes(whole.inputs, flags))
        if not outputs[0]:
            return None
        flags = [a and b for a, b in zip(flags, outputs, strict=False)] + flags[len(outputs) :]
    return node._replace(
        inputs=tuple(compress(node.inputs, flags)),
        attrs={**node.attrs, "body": body._replace(outputs=tuple(compress(body.outputs, flags)))},
        outputs=tuple(compress(node.outputs, flags[1:])),
    )
