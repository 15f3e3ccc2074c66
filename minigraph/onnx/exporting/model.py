"""`export`: a graph's inputs, outputs and parameters as a model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

import minigraph as mg
from minigraph.core.base.errors import AttrError, CallError, GraphFileError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import integer
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.tensors.state import LiveState
from minigraph.core.tensors.tensor import array_of
from minigraph.core.tracing.builder import Builder, Recorded
from minigraph.executor.passes.unrolling import Unroller
from minigraph.onnx.exporting.scope import ExportScope, Names
from minigraph.onnx.exporting.storing import save
from minigraph.onnx.exporting.writer import Namespace, Writer, declared
from minigraph.ops.checks.assertions import CHECK
from minigraph.ops.control.counted_loops import LOOP

# The first has bitwise operators, and reductions that take their axes as an input.
OPSETS = range(18, 30)
_MOST_LISTED = 20
_RAISES = "a model cannot `assert` or `raise`; remove the statement, or return its condition"


def export(g: Recorded, path: str | os.PathLike[str], *, opset: int = 21) -> None:
    """Write a graph as an ONNX model. Parameters are stored with their present values.

    Beyond 2 GB, the arrays go to a second file, whose name is that of `path` with ".data" added.
    """
    if not isinstance(g, Recorded):
        hint = "for a function, pass mg.trace(f, *args) or mg.jit(f).graph(*args)"
        raise CallError(located(f"export: expected a Graph, not {describe(g)}; {hint}"))
    if not isinstance(path, str | os.PathLike):
        raise CallError(located(f"export: path must be a file name, not {describe(path)}"))
    if (opset := integer("opset", opset)) not in OPSETS:
        raise AttrError(located(f"export: opset must be {OPSETS[0]} to {OPSETS[-1]}, not {opset}"))
    if not g._builder.finished:
        raise TraceError(located("export: the graph is not finished; export it after its `with`"))
    with LiveState(g._builder).held():
        # Quietly, so that no trace or dtype profile of the caller's applies to the rules.
        graph, arrays = quietly(_translate, g._builder)
        version = helper.make_opsetid("", opset)
        model = helper.make_model(
            graph,
            opset_imports=[version],
            ir_version=helper.find_min_ir_version_for([version]),
            producer_name="minigraph",
            producer_version=mg.__version__,
        )
        save(model, arrays, Path(path))


def _translate(builder: Builder) -> tuple[onnx.GraphProto, dict[str, dt.Array]]:
    _check_names(builder.inputs, builder.outputs)
    block = builder.block()
    try:
        return _written(builder, block)
    except GraphFileError:
        if not any(node.op is LOOP for node in _all_nodes(block)):
            raise
    # A round by itself has numbers for its index, which may decide an `assert` or an `if`.
    unroller = Unroller()
    unroller.adopt_symbols(block.inputs)
    outputs = unroller.copy(block, block.inputs)
    return _written(builder, Block(block.inputs, tuple(unroller.nodes), outputs))


def _all_nodes(block: Block) -> Iterator[Node]:
    for node in block.live_nodes():
        yield node
        for region in node.regions.values():
            yield from _all_nodes(region)


def _written(builder: Builder, block: Block) -> tuple[onnx.GraphProto, dict[str, dt.Array]]:
    namespace = Namespace([*builder.inputs, *builder.outputs])
    writer = Writer(namespace)
    inputs = [_split_complex(writer, name, value) for name, value in builder.inputs.items()]
    for key, use in builder.states.items():
        _, label = builder.labels.get(key, (None, ""))
        inputs.append(namespace.initializer(label or "parameter", array_of(use.state)))
    refused = [(n, _RAISES) for n in _all_nodes(block) if n.op is CHECK and not n.attrs["own"]]
    results = ExportScope(writer, refused).run(block, inputs)
    if problems := _problems(refused, block, len(builder.outputs)):
        raise GraphFileError("\n".join(["the graph cannot be exported to ONNX:", *problems]))
    passed = builder.inputs.keys() & builder.outputs.keys()
    graph, reads = writer.finish(
        "minigraph",
        [_declared(*each) for each in builder.inputs.items()],
        [_declared(*each) for each in builder.outputs.items()],
        [
            name if name in passed else _join_complex(writer, names)
            for name, names in zip(builder.outputs, results, strict=True)
        ],
    )
    return graph, {name: x for name, x in namespace.initializers.items() if name in reads}


def _check_names(inputs: Mapping[str, Value], outputs: Mapping[str, Value]) -> None:
    if not outputs:
        raise GraphFileError("the graph has no outputs to export; mark them with mg.output")
    for name, value in outputs.items():
        if inputs.get(name, value) is not value:
            raise GraphFileError(
                f"an input and an output are both named {name!r}, which ONNX forbids; rename one"
            )


def _problems(refused: Sequence[tuple[Node, str]], block: Block, outputs: int) -> list[str]:
    # A draw writes to its generator, and is refused by itself.
    written, named = set(block.outputs[outputs:]), {id(node.location) for node, _ in refused}
    stateful = "its result is written to a Parameter or other state, and a model has no state"
    writers = [n for n in block.nodes if written & set(n.outputs) and id(n.location) not in named]
    lines = {
        f"  {node.op}: {reason}\n    at {node.location.quote()}": None
        for node, reason in [*refused, *((node, stateful) for node in writers)]
    }
    if written and not lines:
        return ["  it writes to a Parameter or other state, and a model has no state"]
    rest = len(lines) - _MOST_LISTED
    return [*lines][:_MOST_LISTED] + [f"  and {rest} more"] * (rest > 0)


def _declared(name: str, value: Value) -> onnx.ValueInfoProto:
    """A complex value has a last axis for its two parts, as ONNX's own DFT has it."""
    sizes = [size if isinstance(size, int) else _size_name(size) for size in value.shape]
    return declared(name, dt.real_part(value.dtype), sizes + [2] * (value.dtype.kind == "c"))


def _size_name(size: Any) -> str | None:
    return None if any(str(name).startswith("?") for name in size.symbols) else str(size)


def _split_complex(writer: Writer, name: str, value: Value) -> Names:
    if value.dtype.kind != "c":
        return [name]
    return [writer.call("Gather", name, writer.integers(part), axis=-1) for part in (0, 1)]


def _join_complex(writer: Writer, names: Names) -> str:
    if len(names) == 1:
        return names[0]
    columns = (writer.call("Unsqueeze", name, writer.integers([-1])) for name in names)
    return writer.call("Concat", *columns, axis=-1)
