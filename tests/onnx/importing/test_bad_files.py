"""A file that cannot be loaded is a GraphFileError that names the cause."""

import contextlib
import os
import random

import numpy as np
import onnx
import pytest

import minigraph as mg
from tests.onnx.importing.models import floats, model

WEIGHT = floats(4, 3)


def dense():
    return model("(float[n, 4] x) => (float[n, 3] y) { y = MatMul(x, w) }", w=WEIGHT)


def refused(source, cause):
    with pytest.raises(mg.GraphFileError, match=cause):
        mg.onnx.load(source)


def test_one_error_lists_every_unsupported_operator():
    text = """(float[2] x, bool c) => (float[2] y) {
        a = own.Odd(x)  b = Unheard(a)  d = own.Odd(b)  e = own.Wrap(d)
        y = If(c) <then_branch = t () => (float[2] r) { r = own.Inner(e) },
                   else_branch = f () => (float[2] s) { s = Gelu(e) }>
    }
    <domain: "own", opset_import: ["own" : 1]> Wrap (x) => (y) { y = own.Deep(x) }"""
    refused(model(text, 13), "operators: Gelu at opset 13, Unheard, own.Deep, own.Inner, own.Odd$")


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("a = Neg(y)  y = Neg(a)", "cycle"),
        ("y = Neg(y)", "cycle"),
        ("y = Neg(a)  a = Neg(x)", "not sorted"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Neg(z)", "'z' is used before"),
        ("y = Neg(x, x)", "2 inputs"),
        ("y = Neg<axis=1>(x)", "no attribute 'axis'"),
        ("y = Concat(x, x)", "'axis' is missing"),
        ("y = Softmax<axis=4>(x)", "axis"),
        ("y = Not(x)", "cannot be float32"),
        ("y = Cast<to=7>(x)", r"declared as float32\[2\], but .*int64\[2\]"),
        ("s = Constant<value_ints=[3]>()  y = Reshape(x, s)", "Reshape 'y'"),
    ],
)
def test_a_malformed_graph(nodes, cause):
    refused(model(f"(float[2] x) => (float[2] y) {{ {nodes} }}"), cause)


def test_functions_cannot_recurse_or_expand_without_bound():
    def calling(*bodies):
        header = '<domain: "own", opset_import: ["" : 21, "own" : 1]>'
        functions = (f"{header} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies))
        return model("(float x) => (float y) { y = own.F0(x) }" + "\n".join(functions))

    refused(calling("y = own.F1(x)", "y = own.F0(x)"), "calls itself")
    doubling = (f"a = own.F{i}(x)  y = own.F{i}(a)" for i in range(1, 25))
    refused(calling(*doubling, "y = Neg(x)"), "more than 1,000,000 nodes")
    refused(calling(*(f"y = own.F{i}(x)" for i in range(1, 999)), "y = Neg(x)"), "nested")


def test_newer_files():
    newer = dense()
    newer.opset_import[0].version = 999
    refused(newer, "opset 999 .* newer")
    newer = dense()
    newer.ir_version = 999
    refused(newer, "IR version 999 is newer")


@pytest.mark.parametrize("dims", [[4, 4], [2**40, 3], [2**62, 2**62], [-4, -3]])
def test_a_shape_that_contradicts_the_data(dims):
    wrong = dense()
    wrong.graph.initializer[0].dims[:] = dims
    refused(wrong, "tensor 'w'")


def test_files_that_are_no_models(tmp_path):
    path, whole = tmp_path / "model.onnx", dense().SerializeToString()
    refused(path, "model.onnx: No such file")
    refused(tmp_path, "folder")
    for content in (
        b"<!DOCTYPE html>",
        b"PK\x03\x04\x14\x00",
        b"\x93NUMPY\x01\x00",
        whole[:90],
        b"",
    ):
        path.write_bytes(content)
        refused(path, "not an ONNX model")
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    refused(path, "Git LFS pointer")
    os.truncate(path, 2**31)
    refused(path, "the limit")


def with_external_data(path, location):
    source = dense()
    onnx.external_data_helper.set_external_data(source.graph.initializer[0], location, offset=0)
    source.graph.initializer[0].ClearField("raw_data")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(source.SerializeToString())
    return path


def has_the_weight(path):
    np.testing.assert_array_equal(mg.onnx.load(path)(np.eye(4, dtype=np.float32)), WEIGHT)


def test_external_data(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(dense(), path, save_as_external_data=True, location="data", size_threshold=0)
    has_the_weight(path)
    refused(onnx.load(path, load_external_data=False), "load the model by its path")
    os.truncate(tmp_path / "data", 47)
    refused(path, "truncated")
    (tmp_path / "data").unlink()
    refused(path, "'data' is missing")


def test_external_data_outside_the_folder(tmp_path):
    WEIGHT.tofile(outside := tmp_path / "outside")
    (folder := tmp_path / "folder").mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    (linked := folder / "linked.onnx").symlink_to("model.onnx")
    for location in ("../outside", str(outside), "link", "up/outside"):
        refused(with_external_data(folder / "model.onnx", location), "outside the model's folder")
        refused(linked, "outside the model's folder")


@pytest.mark.parametrize("shared", [[], ["data"], ["model"], ["model", "data"]])
def test_external_data_in_the_hugging_face_cache(tmp_path, shared):
    """A snapshot links to the repository's blobs, which may link to a store for the whole cache."""
    blobs, snapshot = tmp_path / "repository/blobs", tmp_path / "repository/snapshots/1/onnx"
    with_external_data(blobs / "model", "data.onnx")
    WEIGHT.tofile(blobs / "data")
    snapshot.mkdir(parents=True)
    for name in ("model", "data"):
        (snapshot / f"{name}.onnx").symlink_to(f"../../../blobs/{name}")
    for name in shared:
        (prefix := tmp_path / "blobs" / name[:2]).mkdir(parents=True)
        (blobs / name).rename(prefix / name)
        (blobs / name).symlink_to(f"../../blobs/{name[:2]}/{name}")
    has_the_weight(snapshot / "model.onnx")


def test_damaged_files_load_or_are_refused(tmp_path):
    text = """(float[b, 1, 4, 4] x, bool c) => (float[] y, int64[] i) {
        a = Conv<pads=[1, 1, 1, 1], group=1>(x, w)
        p = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(a)
        s = Shape<end=1>(p)  rest = Constant<value_ints=[-1]>()  t = Concat<axis=0>(s, rest)
        f = Reshape(p, t)  v, i = TopK(f, k)
        y = If(c) <then_branch = g () => (float[] r) { r = Softmax<axis=1>(v) },
                   else_branch = h () => (float[] q) { q = Selu(v) }>
    }"""
    whole = model(text, w=floats(1, 1, 2, 2), k=[2]).SerializeToString()
    rng, path, loaded = random.Random(0), tmp_path / "model.onnx", 0
    for _ in range(600):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(rng.choice([8, 256]))
        path.write_bytes(damaged[: rng.randrange(len(whole))] if rng.random() < 0.1 else damaged)
        with contextlib.suppress(mg.GraphFileError):
            loaded += isinstance(mg.onnx.load(path), mg.Graph)
    assert 0 < loaded < 300
