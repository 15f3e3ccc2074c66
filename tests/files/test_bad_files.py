import io
import json
import pickle
import sys
import zipfile

import numpy as np
import pytest

import minigraph as mg
from minigraph.files import archive
from tests.files.graphs import ROWS, X, pack, unpacked


def simple():
    weight = mg.Parameter(np.ones(3), requires_grad=False)

    def function(x):
        weight[...] = x[0]
        return np.ldexp(x * np.arange(3.0), 2), mg.nonzero(x)

    return mg.trace(function, ROWS)


def regions():
    def function(x):
        total, ys = mg.scan(lambda total, row: (total + row, row[:2]), x[0], x)
        total = mg.while_loop(lambda t: t[0] > 9, lambda t: t / 2, total)
        return mg.cond(x[0, 0] > 0, lambda: total * 2, lambda: -total), ys

    return mg.trace(function, ROWS)


def refused(path, message):
    with pytest.raises(mg.GraphFileError, match=rf"(?s)cannot load .*g\.mgraph.*{message}"):
        mg.load(path)


def edit(path, make, changes):
    """Save a graph, and set what lies at each address in it. An op's name leads to its node."""
    make().save(path)
    document, data = unpacked(path)
    nodes = {node["op"]: node for node in document["nodes"]}
    for address, value in changes.items():
        first, *steps = [int(step) if step.isdigit() else step for step in address.split()]
        holder, key = nodes if first in nodes else document, first
        for step in steps:
            holder, key = holder[key], step
        holder[key] = value
    pack(path, document, data)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        for name, data in members.items():
            file.writestr(name.replace("_", "."), data)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (pickle.dumps([1]), "not a .mgraph file"),
        (b"version https://git-lfs.github.com/spec/v1", "starts with .*git-lfs"),
        (zipped(x_npy=""), "zip without graph.json"),
        (zipped(g_mgraph=""), "unpack"),
        (zipped(graph_json='{"nodes": []}'), "another program's"),
        (zipped(graph_json="{"), "not JSON"),
        (zipped(graph_json="{}".encode("utf-16")), "not JSON in UTF-8"),
        (zipped(graph_json='{"format": "mgraph", "version": 3}'), "version 3.*upgrade"),
        (zipped(graph_json='{"format": "mgraph", "version": 1}'), "no arrays.bin"),
        (zipped(graph_json='"\\"\\\\"' + "[" * 100_000), "limit of 128 levels"),
        (zipped(**{"a/graph_json": "", "b/graph_json": ""}), "more than one graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_files(content, message, path):
    path.write_bytes(content)
    refused(path, message)


def test_a_truncated_or_corrupt_file(path):
    simple().save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    refused(path, "cut short")
    path.write_bytes(whole.replace(np.float64(2).tobytes(), np.float64(4).tobytes()))
    refused(path, "arrays.bin is damaged.*CRC")
    path.write_bytes(whole.replace(b'"n"', b'"m"'))
    refused(path, "graph.json is damaged.*CRC")


def test_compression_past_the_limits(path, monkeypatch):
    weight = mg.Parameter(np.zeros(1 << 17))
    mg.trace(lambda: weight).save(path)
    parts = unpacked(path)
    pack(path, *parts, zipfile.ZIP_BZIP2)
    refused(path, "compressed with bzip2")
    pack(path, *parts, zipfile.ZIP_DEFLATED)
    assert not mg.load(path)().any()
    monkeypatch.setattr(archive, "FREE_EXPANSION", 0)
    refused(path, "would expand to")
    monkeypatch.setattr(archive, "LARGEST_DOCUMENT", 100)
    refused(path, "graph.json has .* past the limit")
    with pytest.raises(mg.GraphFileError, match=r"cannot save.*past the limit"):
        simple().save(path)


@pytest.mark.parametrize(
    ("member", "message"), [(0, "past the limit of 256 MiB"), (1, "would expand to")]
)
def test_a_member_past_a_limit_is_refused_before_it_is_unpacked(member, message, path):
    simple().save(path)
    parts = unpacked(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("graph.json", json.dumps(parts[0]))
        file.writestr("arrays.bin", parts[1])
        file.filelist[member].file_size = 2**40  # as the zip's directory will have it
    refused(path, message)


FLOAT = {"dtype": "float64", "shape": []}
CONDITION = {"left": "n", "is": ">=", "right": 9, "error": "shape", "message": ["{0:>99}", "!"]}
SQUARES = [{"sum": [[1, {"size": i}, {"size": i}]]} for i in range(40)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extra": []}, "unknown field 'extra'"),
        ({"nodes": {}}, "nodes must be a list"),
        ({"multiply op": "teleport"}, "'teleport'.*unknown op"),
        ({"multiply op": "callback"}, "cannot hold a callback"),
        ({"user_ops": ["multiply"]}, "was a user's when it was saved"),
        ({"multiply inputs 0": 99}, "cycle"),
        ({"multiply inputs 0": -1}, "no value -1"),
        ({"multiply inputs": [0]}, "expected the operands"),
        ({"multiply attrs": {"axis": 0}}, "unknown attribute"),
        ({"multiply source": 99}, "no source 99"),
        ({"multiply outputs 0 shape": ["n", 4]}, r"says that it gives \(float64\[n, 4\]\)"),
        ({"multiply outputs 0 shape": ["m", 3]}, "nothing gives the size m"),
        ({"multiply outputs 0 dtype": "float32"}, "says that it gives"),
        ({"multiply outputs": []}, "says that it gives"),
        ({"multiply conditions": [CONDITION | {"left": "m"}]}, "nothing gives the size m"),
        ({"multiply conditions": [CONDITION | {"error": "SystemExit"}]}, "unknown relation or"),
        ({"nonzero outputs 0 shape": [2, 5]}, "must be a new symbol"),
        ({"inputs 0 shape": [2**63, 3]}, "above the limit"),
        ({"inputs 0 shape": [-1, 3]}, "a size is an integer of 0 or more"),
        ({"inputs 0 dtype": "object"}, "unknown dtype"),
        ({"arrays 0 shape": [2**40]}, "shapes need 8796093022236 bytes, but arrays.bin has 52"),
        ({"arrays 0 order": [1]}, "each axis once"),
        ({"arrays 1 dtype": "int64"}, "would have to be cast"),
        ({"multiply inputs 1": {"array": 0}}, "used for two things"),
        ({"writes 0 value": 0}, r"state 0 is float64\[3\], not"),
        ({"states 0 grad": 0}, "cannot hold the gradient"),
        ({"slice attrs key": {"range": [0, 10**18, 1]}}, "no built-in op takes"),
        ({"ufunc attrs ufunc ufunc name": "load"}, "no ufunc named 'load'"),
        ({"ufunc attrs ufunc ufunc module": "this"}, "must be from numpy or scipy.special"),
        ({"sizes": [{"max": [{"size": 0}, 1]}]}, "no size 0"),
        ({"sizes": [{"max": ["n"] * 257}]}, "cannot take 257 arguments"),
        ({"sizes": [{"sum": [[2, 3, "n"]]}]}, "only the first factor"),
        ({"arrays 0 shape": [3] + [1] * 64}, "at most 64 sizes"),
        ({"sizes": [{"floordiv": ["n", 0]}]}, "by zero"),
        ({"sizes": [{"sum": [[1, "n"]]}, *SQUARES]}, "over 256 factors"),
        ({"sizes": [{"sum": [[1, "n"], [1, "m"], [1]]}, *SQUARES]}, "over 4096 terms"),
        ({"sizes": [{"sum": [[2]]}, *SQUARES]}, "depends on no symbol"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_document_that_contradicts_itself(changes, message, path):
    edit(path, simple, changes)
    refused(path, message)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scan attrs xs": 5}, "do not fit the operands"),
        ({"scan attrs ys": -1}, "do not fit the operands"),
        ({"scan inputs 0": 0}, "a region takes"),
        ({"scan regions step outputs 0": 3}, "the carry after a step must be"),
        ({"while_loop regions test outputs": [0]}, "the results of test must be"),
        ({"while_loop regions body outputs": [0, 0]}, "the results of body must be"),
        ({"while_loop regions body inputs 0 shape": [4]}, "region 'body': node 0"),
        ({"cond regions if_true outputs": []}, "the results of the branches differ"),
        ({"cond regions if_true": {"inputs": [FLOAT], "nodes": [], "outputs": [0]}}, "differ"),
        ({"cond regions if_true nodes 0 inputs 0": 1}, "cycle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_region_that_does_not_fit_its_node(changes, message, path):
    edit(path, regions, changes)
    refused(path, message)


def seldom_checked():
    def function(x, i):
        draws = mg.random.normal(size=2), mg.random.permutation(x.shape[0])
        slope = mg.grad(lambda x: mg.sinc(x).sum())(x)
        return mg.eye(x.shape[0]), np.bincount(i, x), mg.searchsorted(x, slope, sorter=i), draws

    return mg.trace(function, mg.Spec("n", float), mg.Spec("n", int))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sinc_derivative attrs order": 10**9}, "from 1 to 50"),
        ({"eye attrs shape": 3}, "must have 2 sizes"),
        ({"bincount inputs": [1, 0, 0]}, "at most one array of weights"),
        ({"searchsorted inputs": [0, 0, 1, 1]}, "at most one sorter"),
        ({"random_permutation attrs size": {"tuple": []}}, "a permutation has 1 axis"),
        ({"arrays 0 shape": [3, 1]}, "state must have 1 axis"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_node_that_no_function_would_have_made(changes, message, path):
    edit(path, seldom_checked, changes)
    refused(path, message)


def test_a_file_cannot_take_a_condition_away_and_its_messages_stay_text(path):
    edit(path, simple, {"slice conditions": [], "multiply conditions": [CONDITION]})
    with pytest.raises(IndexError, match="index 0 is out of range"):
        mg.load(path)(np.ones((0, 3)))
    with pytest.raises(mg.ShapeError, match=r"multiply: \{0:>99\}n = 4!"):
        mg.load(path)(X)


def test_any_byte_but_zero_is_true(path, backend):
    mask = mg.Parameter([True, False], requires_grad=False)
    mg.trace(lambda x: x * mask, np.ones(2)).save(path)
    pack(path, unpacked(path)[0], b"\x07\x00")
    assert mg.Executor(backend).run(mg.load(path), {"x": [2.0, 2.0]})[0].tolist() == [2, 0]
