import os
import runpy
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import exact_key
from minigraph.files import saving as storage
from tests.files.graphs import GRAPHS, ROWS, X, assert_same_behaviour, pack, sizes, unpacked
from tests.files.keeping import NAN, SETTINGS, own_op
from tests.support import assert_identical, layouts


@pytest.mark.parametrize("make", GRAPHS)
def test_a_graph_comes_back_the_same_and_saves_to_the_same_bytes(make, backend, reloaded, path):
    graph = make()
    loaded, first = reloaded(graph), path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first
    assert_same_behaviour(loaded, graph, backend)


def test_another_process_writes_the_same_bytes(path):
    code = "import sys; from tests.files.graphs import *; training_step().save(sys.argv[1])"
    root, environment = Path(__file__).parents[2], os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, "-c", code, path], cwd=root, env=environment, check=True)
    theirs = path.read_bytes()
    next(make for make in GRAPHS if make.__name__ == "training_step")().save(path)
    assert path.read_bytes() == theirs


@pytest.mark.parametrize("name", dt.ALL)
def test_constants_and_parameters_keep_every_bit(name, reloaded):
    dtype = dt.named(name)
    raw = np.random.default_rng(0).integers(0, 2 if name == "bool" else 256, 4096, np.uint8)
    data = raw.view(dtype).reshape(2, -1)
    arrays = [data, data[0, 0], data[:0]]
    weight = mg.Parameter(data, requires_grad=False)
    results = reloaded(mg.trace(lambda: (*map(mg.asarray, arrays), weight)))()
    for got, expected in zip(results, [*arrays, data], strict=True):
        assert (got.dtype, got.shape, got.tobytes()) == (dtype, expected.shape, expected.tobytes())


def test_a_folded_view_keeps_its_layout(reloaded):
    cube = np.arange(24.0).reshape(2, 3, 4)
    graph = mg.trace(lambda x: (x + cube.transpose(1, 2, 0), x + cube[:, ::-2, 1]), np.zeros(()))
    loaded = reloaded(graph)
    assert loaded.nodes[0].inputs[1].constant.strides == cube.transpose(1, 2, 0).strides
    for got, expected in zip(loaded(0.0), (cube.transpose(1, 2, 0), cube[:, ::-2, 1]), strict=True):
        assert_identical(got, expected)


@pytest.mark.parametrize("rows", [3, 5, 2])
def test_a_loaded_graph_fails_as_the_original_does(rows, reloaded):
    errors = []
    for graph in (original := sizes(), reloaded(original)):
        with pytest.raises(mg.Error) as caught:
            graph(np.ones((rows, 3)))
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


def test_a_condition_that_inference_cannot_find_again_is_kept(reloaded):
    graph = mg.trace(lambda x: mg.reshape(x, (x.shape[0], -1)), ROWS)
    with pytest.raises(mg.ShapeError, match="cannot tell the -1"):
        reloaded(graph)(np.ones((0, 3)))


def test_a_size_may_nest_as_deeply_as_the_graph_is_long(reloaded):
    with mg.Graph() as graph:
        size, expected = mg.input("x", "n", float).shape[0], 5
        for _ in range(1200):
            size, expected = size * 7 // (size + 1), expected * 7 // (expected + 1)
        mg.output("y", mg.zeros(size))
    assert reloaded(graph)(np.ones(5)).shape == (expected,)


def test_source_lines_travel_with_the_file(tmp_path, reloaded):
    script = tmp_path / "model.py"
    script.write_text("def pick(x):\n    return x[7]  # the eighth\n")
    loaded = reloaded(mg.trace(runpy.run_path(str(script))["pick"], ROWS))
    script.write_text("secret\nsecret\n")
    gradient = mg.trace(mg.grad(lambda x: loaded(x).sum()), ROWS)
    assert not any("secret" in node.location.quote() for node in gradient.nodes)
    with pytest.raises(IndexError, match=r"model.py:2: return x\[7\]  # the eighth"):
        loaded(X)


def test_names_may_be_any_text(reloaded):
    names = ['a"\\', "数\n据", "\udc80", "{0}[["]
    with mg.Graph() as graph:
        for name in names:
            mg.output(name, mg.input(name, (name, None), float)[1])
    loaded = reloaded(graph)
    assert list(loaded.inputs) == list(loaded.outputs) == names
    assert str(loaded) == str(graph)


def test_names_and_options_may_be_strings_of_another_class(reloaded):
    x, n, mode, y = np.array(["x", "n", "edge", "y"])
    with mg.Graph() as graph:
        mg.output(y, mg.pad(mg.input(x, (n,), float), 1, mode=mode))
    assert reloaded(graph)(x=[1, 2]).tolist() == [1, 1, 2, 2]


def test_gradients_pass_through_a_loaded_graph_except_under_no_grad(reloaded):
    def function(x):
        with mg.no_grad():
            fixed = x * 2
        return mg.sum(mg.sin(x) * fixed)

    loaded = reloaded(mg.trace(function, ROWS))
    for gradient in (mg.grad(loaded), mg.jit(mg.grad(loaded))):
        np.testing.assert_allclose(gradient(X), np.cos(X) * 2 * X, rtol=1e-14)


def test_a_loaded_graph_has_its_own_state_as_it_was_when_saved(reloaded):
    total = mg.Parameter([1.0, 2.0])
    graph = mg.trace(lambda: total.__iadd__(1) * 1)
    graph()
    loaded = reloaded(graph)
    assert [loaded().tolist(), loaded().tolist(), total.tolist()] == [[3, 4], [4, 5], [2, 3]]
    assert loaded.outputs["output"].shape == (2,)


def test_loading_and_drawing_leave_the_generator_of_the_process_alone(reloaded):
    mg.random.seed(3)
    expected = [mg.random.normal().item() for _ in range(2)]
    mg.random.seed(3)
    loaded = reloaded(mg.trace(mg.random.normal))
    assert [loaded().item(), loaded().item(), mg.random.normal().item()] == [*expected, expected[0]]


@pytest.mark.parametrize("value", SETTINGS)
def test_attributes_of_a_users_op_keep_their_types(value, reloaded, forget):
    own = own_op(setting=None)
    with mg.Graph() as graph:
        own(mg.input("x", (), float), setting=value)
    assert exact_key(reloaded(graph).nodes[0].attrs["setting"]) == exact_key(value)


def test_attributes_keep_nan_payloads_sizes_and_arrays_in_any_layout(reloaded, forget):
    own, held = own_op(nan=0.0, rows=0, arrays=()), layouts(X)
    with mg.Graph() as graph:
        x = mg.input("x", "n", float)
        own(x, nan=NAN, rows=x.shape[0] // 2, arrays=list(held.values()))
    attrs = reloaded(graph).nodes[0].attrs
    assert struct.pack(">d", attrs["nan"]).hex() == "fff8000000000abc"
    assert attrs["rows"] == "n//2"
    assert [each.tolist() for each in attrs["arrays"]] == [X.tolist()] * len(held)


def test_an_attribute_that_is_code_can_be_saved_only_as_the_default(reloaded, forget):
    own = own_op(fn=len)
    assert reloaded(mg.trace(own, X)).nodes[0].attrs == {"fn": len}
    with pytest.raises(mg.GraphFileError, match=r"(?s)'fn' of own: .*cannot hold.*test_storage"):
        reloaded(mg.trace(lambda x: own(x, fn=print), X))


def test_a_users_op_must_be_registered_before_its_file_loads(path, forget):
    mg.trace(own_op(), X).save(path)
    forget()
    with pytest.raises(mg.GraphFileError, match=r"register_op before its file loads.*'own'"):
        mg.load(path)
    mg.register_op("own", infer_shape=lambda x: (), infer_dtype=lambda x: x.dtype, kernel=np.sum)
    with pytest.raises(mg.GraphFileError, match=r"gives \(float64\[4, 3\]\), but it gives"):
        mg.load(path)
    own_op()
    assert_identical(mg.load(path)(X), X)


@pytest.mark.parametrize("fn", [np.sin, lambda x: x])
def test_a_callback_cannot_be_saved_and_the_old_file_stays(fn, path):
    path.write_bytes(b"old")
    graph = mg.trace(lambda x: mg.cond(x[0, 0] > 0, lambda: mg.callback(fn, ROWS, x), x.copy), ROWS)
    with pytest.raises(mg.GraphFileError, match=r"(?s)callback cannot be saved.*test_storage"):
        graph.save(path)
    assert path.read_bytes() == b"old"


def test_a_failure_while_writing_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fill_the_disk(file, *_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(storage, "write_archive", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*g\.mgraph"):
        sizes().save(path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


def test_what_would_not_load_is_not_saved(path):
    with pytest.raises(mg.GraphFileError, match=r"cannot save.*above the limit"):
        mg.trace(lambda x: x, mg.Spec(2**63, float)).save(path)
    assert not path.exists()


def test_regions_nest_up_to_the_limit(reloaded):
    def wrapped(inner):
        return mg.trace(lambda x: mg.cond(x > 0, lambda: inner(x) + 1, lambda: x), np.zeros(()))

    graph = mg.trace(lambda x: x, np.zeros(()))
    for _ in range(24):
        graph = wrapped(graph)
    assert mg.Executor("numpy").run(reloaded(graph), {"x": 1.0}) == [25]
    for _ in range(8):
        graph = wrapped(graph)
    with pytest.raises(mg.GraphFileError, match=r"cannot save.*limit of 128 levels"):
        reloaded(graph)


def test_an_empty_tuple_of_positions_stays_one_of_integers(reloaded):
    none = np.array([], int)
    graph = mg.trace(lambda x: (np.partition(x, none), np.argpartition(x, none)), X)
    values, order = reloaded(graph)(X)
    assert_identical(values, np.partition(X, none))
    assert_identical(order, np.argpartition(X, none))


def test_bad_paths(path):
    with pytest.raises(FileNotFoundError, match=r"g\.mgraph"):
        mg.load(path)
    with pytest.raises(TypeError, match="expected a path"):
        mg.load(0)


@pytest.mark.parametrize("folder", ["", "g/", "g\\"])
def test_a_file_that_was_unpacked_and_zipped_again_loads(folder, path):
    (graph := sizes()).save(path)
    pack(path, *unpacked(path), zipfile.ZIP_DEFLATED, folder)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/g/._graph.json", b"\x00\x05")
    assert_same_behaviour(mg.load(path), graph)


def test_large_arrays_are_not_copied(path):
    weight = mg.Parameter(np.arange(4e6), requires_grad=False)
    graph = mg.trace(lambda: weight[-1])
    tracemalloc.start()
    try:
        graph.save(path)
        saving = tracemalloc.get_traced_memory()[1]
        loaded = mg.load(path)
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 4e6 and loading < 32e6 + 4e6
    assert loaded() == 4e6 - 1
