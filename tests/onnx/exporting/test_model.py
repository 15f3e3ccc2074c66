"""What a model holds, what is refused, and how the file is written."""

import os

import numpy as np
import onnx
import pytest

import minigraph as mg
import minigraph.onnx
from minigraph.core.graph import registry
from minigraph.onnx import export
from minigraph.onnx.exporting import storing
from tests.onnx.exporting.runtime import checked_model, runner, session_of
from tests.support import assert_all_identical

X = np.array([-2.0, 3.0])


def sizes_of(value):
    return [d.dim_param or d.dim_value or None for d in value.type.tensor_type.shape.dim]


def test_names_sizes_and_the_default_opset_are_kept():
    with mg.Graph() as graph:
        x = mg.input("Add_0", ("batch", None, 3), mg.float32)
        z = mg.input("größe: z", ("batch",), mg.complex64)
        mg.output("constant_1", mg.concat([x + 1, x]))
        mg.output("kept", z[mg.real(z) > 0])
    model = checked_model(graph)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 21)]
    assert {each.name: sizes_of(each) for each in [*model.graph.input, *model.graph.output]} == {
        "Add_0": ["batch", None, 3],
        "größe: z": ["batch", 2],
        "constant_1": [str(2 * x.shape[0]), None, 3],
        "kept": [None, 2],
    }


def test_an_output_may_be_an_input_a_constant_or_another_output():
    with mg.Graph() as graph:
        x = mg.input("x", (2,), mg.float64)
        mg.input("unused", (2,), mg.float64)
        for name, y in {"x": x, "same": x, "constant": mg.asarray(X), "a": -x, "b": -x}.items():
            mg.output(name, y)
    assert_all_identical(runner(graph)(X + 1, X), [X + 1, X + 1, X, -X - 1, -X - 1])


def test_a_parameter_is_stored_once_with_its_present_value():
    weights = mg.Parameter(np.asfortranarray(np.arange(40.0).reshape(2, 20)))
    graph = mg.trace(lambda x: (x @ weights, mg.cond(x[0] < 0, lambda: -weights, weights.copy)), X)
    with mg.no_grad():
        weights += 1
    expected = np.arange(1.0, 41).reshape(2, 20)
    assert_all_identical(runner(graph)(X), [X @ expected, -expected])
    assert [each.dims for each in checked_model(graph).graph.initializer].count([2, 20]) == 1


def test_a_tensor_computed_from_a_parameter_before_the_trace_is_stored():
    doubled = mg.Parameter(X) * 2
    assert_all_identical(runner(mg.trace(lambda x: x + doubled, X))(X), [3 * X])


@pytest.fixture
def user_op(monkeypatch):
    mg.list_ops()
    monkeypatch.setattr(registry, "_OPS", dict(registry._OPS))

    def make(lower, name="leaky"):
        return mg.register_op(
            name,
            attrs={"slope": 0.1},
            infer_shape=lambda x, slope: x.shape,
            infer_dtype=lambda x, slope: x.dtype,
            kernel=lambda x, slope: np.where(x > 0, x, slope * x),
            lower=lower,
        )

    return make


@pytest.mark.parametrize("name", ["leaky", "raw", "cast"])
def test_a_users_op_is_exported_by_its_lower_rule(user_op, name):
    leaky = user_op(lambda x, slope: mg.where(x > 0, x, slope * x), name)
    graph = mg.trace(lambda x: leaky(x, slope=0.5), mg.Spec(("n",), mg.float64))
    assert_all_identical(runner(graph)(X), [np.array([-1.0, 3])])


@pytest.mark.parametrize(
    ("lower", "reason"),
    [
        (None, "has no lower rule"),
        (lambda x, slope: NotImplemented, "returns NotImplemented"),
        (lambda x, slope: x[:1], "but its inference says"),
        (lambda x, slope: mg.linalg.svdvals(mg.stack([x, x])), "uses svd"),
        (lambda x, slope: x * mg.Parameter(X), "uses a Parameter"),
    ],
)
def test_a_users_op_without_a_usable_lower_rule_is_refused(user_op, lower, reason):
    leaky = user_op(lower)
    with pytest.raises(mg.GraphFileError, match=rf"leaky: .*{reason}.*\n.*test_model.py.*leaky\("):
        checked_model(mg.trace(lambda x: leaky(x), X))


def test_a_lower_rule_that_calls_itself_is_refused(user_op):
    leaky = user_op(lambda x, slope: leaky(x))
    with pytest.raises(mg.GraphFileError, match="calls itself"):
        checked_model(mg.trace(leaky, X))


def test_one_error_lists_every_refused_node_even_in_regions_and_none_that_is_unused():
    def function(x):
        mg.linalg.eigh(x)
        y = mg.cond(x[0, 0] > 0, lambda: mg.linalg.qr(x).Q, lambda: x)
        return mg.linalg.svdvals(y)[mg.linalg.svdvals(y) > 0] * 2

    with pytest.raises(mg.GraphFileError) as caught:
        checked_model(mg.trace(function, np.eye(2)))
    _, qr, qr_line, svd, svd_line = str(caught.value).splitlines()
    assert (qr.split(":")[0], svd.split(":")[0]) == ("  qr", "  svd")
    assert "y = mg.cond(" in qr_line
    assert "return mg.linalg.svdvals(y)" in svd_line


def test_a_write_to_a_parameter_is_refused():
    total = mg.Parameter(X.copy())

    def step(x):
        with mg.no_grad():
            total[...] = total + x
        return x * 2

    with pytest.raises(mg.GraphFileError, match=r"written to a Parameter.*\n.*total \+ x"):
        checked_model(mg.trace(step, X))


def test_bad_calls_name_their_cause(tmp_path):
    graph, path = mg.trace(mg.exp, X), tmp_path / "model.onnx"
    with pytest.raises(mg.Error, match=r"expected a Graph.*mg\.trace"):
        export(mg.exp, path)
    with pytest.raises(mg.Error, match="must be a file name"):
        export(graph, None)
    with pytest.raises(mg.AttrError, match="opset must be 18 to"):
        export(graph, path, opset=13)
    with pytest.raises(FileNotFoundError, match="absent"):
        export(graph, tmp_path / "absent" / "model.onnx")
    with mg.Graph() as unmarked:
        mg.input("x", (), mg.int8)
        with pytest.raises(mg.TraceError, match="not finished"):
            export(unmarked, path)
    with pytest.raises(mg.GraphFileError, match="no outputs"):
        export(unmarked, path)
    with mg.Graph() as clashing:
        mg.output("x", -mg.input("x", (), mg.int8))
    with pytest.raises(mg.GraphFileError, match="both named 'x'"):
        export(clashing, path)
    assert not os.listdir(tmp_path)


def test_the_callers_dtype_profile_does_not_apply():
    graph = mg.trace(mg.log, np.uint16([1]))
    with mg.dtype_profile({"log": [mg.float16], "astype": [mg.float16]}):
        assert_all_identical(runner(graph)(np.uint16([1])), [np.float32([0])])


def test_a_long_chain_needs_no_deep_stack():
    with mg.Graph() as graph:
        y = mg.input("x", ("n",), mg.float64)
        for _ in range(1500):
            y = y + 1
        mg.output("y", y)
    assert_all_identical(runner(graph, optimised=False)(X), [X + 1500])


TABLES = [np.arange(2 * size, dtype=float).reshape(size, 2).T for size in (5001, 7001)]


@pytest.fixture
def large_graph(monkeypatch):
    """One that is past the limit, which is lowered for it."""
    monkeypatch.setattr(storing, "LARGEST_MESSAGE", 50_000)
    first = mg.Parameter(TABLES[0])
    return mg.trace(lambda x: (x @ first + 1, x @ TABLES[1]), X)


def test_past_the_limit_arrays_go_to_a_second_file(large_graph, tmp_path):
    export(large_graph, path := tmp_path / "model.onnx")
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", "model.onnx.data"]
    assert path.stat().st_size < 1000
    onnx.checker.check_model(path, full_check=True)
    expected = [X @ TABLES[0] + 1, X @ TABLES[1]]
    assert_all_identical(session_of(path).run(None, {"x": X}), expected)
    assert_all_identical(minigraph.onnx.load(path)(X), expected)


def test_nodes_past_the_limit_are_refused(large_graph, tmp_path, monkeypatch):
    monkeypatch.setattr(storing, "LARGEST_MESSAGE", 100)
    with pytest.raises(mg.GraphFileError, match="2 GB"):
        export(large_graph, tmp_path / "model.onnx")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("large", [False, True])
def test_a_failure_leaves_the_old_files_whole(large, large_graph, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    export(large_graph, path := tmp_path / "model.onnx")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        export(mg.trace(lambda x: x @ -TABLES[1] if large else x, X), path)
    with pytest.raises(mg.GraphFileError):
        export(mg.trace(mg.linalg.svdvals, np.eye(2)), path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
