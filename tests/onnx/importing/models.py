"""Small models from ONNX's text format, and a comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import minigraph as mg


def model(graph, opset=21, **weights):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]>'
    built = onnx.parser.parse_model(f"{header} main {graph}")
    for name, array in weights.items():
        built.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return built


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def peer(source):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    given = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    return onnxruntime.InferenceSession(given, options)


def agrees(source, *feeds, backend="native", atol=1e-5):
    """Load once, check each feed's results, and give the graph."""
    graph, session, executor = mg.onnx.load(source), peer(source), mg.Executor(backend)
    for feed in feeds:
        for ours, theirs in zip(executor.run(graph, feed), session.run(None, feed), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=atol, strict=True)
    return graph
