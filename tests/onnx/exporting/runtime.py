"""Exporting a graph, checking the model, and running it in ONNX Runtime."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import minigraph as mg
import minigraph.onnx
from minigraph.core.graph import dtypes as dt
from tests.support import symbolic_spec

BFLOAT16 = dt.named("bfloat16")


def checked_model(graph, **options):
    with tempfile.TemporaryDirectory() as folder:
        minigraph.onnx.export(graph, path := Path(folder, "model.onnx"), **options)
        model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    return model


def session_of(model, optimised=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def as_parts(x):
    """A complex array as a model takes it."""
    return np.stack([x.real, x.imag], axis=-1) if x.dtype.kind == "c" else np.asarray(x, order="C")


def from_parts(x, dtype):
    return np.ascontiguousarray(x).view(dtype)[..., 0] if dtype.kind == "c" else x


def _with_float32_ends(model):
    """ONNX Runtime's Python interface has no bfloat16 arrays, so casts go on both sides."""
    graph, single, half = model.graph, onnx.TensorProto.FLOAT, onnx.TensorProto.BFLOAT16
    for value in (each for each in graph.input if each.type.tensor_type.elem_type == half):
        cast = onnx.helper.make_node("Cast", [f"{value.name} in"], [value.name], to=half)
        graph.node.insert(0, cast)
        value.name, value.type.tensor_type.elem_type = cast.input[0], single
    for value in (each for each in graph.output if each.type.tensor_type.elem_type == half):
        cast = onnx.helper.make_node("Cast", [value.name], [f"{value.name} out"], to=single)
        graph.node.append(cast)
        value.name, value.type.tensor_type.elem_type = cast.output[0], single
    return model


def runner(graph, optimised=True, **options):
    """A function from the graph's inputs to a list of its outputs, by way of ONNX Runtime."""
    session = session_of(_with_float32_ends(checked_model(graph, **options)), optimised)

    def run(*arrays):
        feed = {
            given.name: x.astype(np.float32) if x.dtype == BFLOAT16 else as_parts(x)
            for given, x in zip(session.get_inputs(), map(np.asarray, arrays), strict=True)
        }
        return [
            x.astype(BFLOAT16) if y.dtype == BFLOAT16 else from_parts(x, y.dtype)
            for x, y in zip(session.run(None, feed), graph.outputs.values(), strict=True)
        ]

    return run


def graph_of(calls, symbolic):
    """One graph for several pairs of a function and its arrays. Each function returns a list."""
    with mg.Graph() as graph:
        for function, arrays in calls:
            operands = []
            for x in arrays:
                spec = symbolic_spec(x) if symbolic else x
                operands.append(mg.input(f"x{len(graph._builder.inputs)}", spec.shape, spec.dtype))
            for result in function(*operands):
                mg.output(f"y{len(graph._builder.outputs)}", result)
    return graph


def both_results(calls, symbolic, optimised=True, **options):
    """For each call, pairs of what ONNX Runtime gives and what eager code does."""
    run = runner(graph_of(calls, symbolic), optimised, **options)
    results = iter(run(*(x for _, arrays in calls for x in arrays)))
    return [
        [(next(results), np.asarray(y)) for y in function(*(mg.asarray(x.copy()) for x in arrays))]
        for function, arrays in calls
    ]
