import numpy as np
import onnx.parser

import minigraph as mg

TEXT = """
    <ir_version: 10, opset_import: ["" : 21]>
    scaled (float[2] x) => (float[2] y) <float[2] gain = {2, 3}> { y = Mul(x, gain) }
"""


def test_weights_keep_their_names_in_a_file_too(tmp_path):
    mg.onnx.load(onnx.parser.parse_model(TEXT)).save(tmp_path / "model.mgraph")
    graph = mg.load(tmp_path / "model.mgraph")
    assert "constant 'gain'" in str(graph) and "gain" in graph.to_dot()


def test_exported_parameters_keep_their_names(tmp_path):
    graph = mg.trace(mg.nn.Linear(2, 3), np.ones((1, 2), np.float32))
    mg.onnx.export(graph, tmp_path / "model.onnx")
    names = [each.name for each in onnx.load(tmp_path / "model.onnx").graph.initializer]
    assert sorted(name.partition("_")[0] for name in names) == ["bias", "weight"]


def test_a_profile_shows_the_whole_name_of_a_node():
    model = onnx.parser.parse_model(TEXT)
    model.graph.node[0].name = "/layer/Mul"
    profile = mg.Executor("numpy").profile(mg.onnx.load(model), {"x": np.ones(2, np.float32)})
    assert "/layer/Mul" in str(profile)
