import numpy as np
import pytest

import minigraph as mg


def test_trace_names_inputs_after_parameters():
    def model(x, weights, *rest, scale):
        return {"y": (x @ weights["w"] + rest[0]) * scale}

    spec = mg.Spec((2, 2), "float32")
    graph = mg.trace(model, mg.Spec(("n", 2), "float32"), {"w": spec}, np.float32(1), scale=2)
    assert list(graph.inputs) == ["x", "weights.w", "rest.0"]
    assert list(graph.outputs) == ["output.y"]
    assert [node.op.name for node in graph.nodes] == ["matmul", "add", "multiply"]
    assert graph([[1, 2]], np.eye(2, dtype="f4"), 1).tolist() == [[4, 6]]


def test_tracing_allocates_nothing():
    graph = mg.trace(lambda x: (x + mg.ones(x.shape)).sum(0), mg.Spec((10**7, 10**7), float))
    assert graph.outputs["output"].shape == (10**7,)


def test_calling_a_graph():
    graph = mg.trace(lambda a, b: (a - b, a), *[mg.Spec((), int)] * 2)
    assert graph(5, b=2) == (3, 5)
    assert all(isinstance(each, mg.Tensor) for each in graph(mg.asarray(5), 2))
    for args, named in (((1,), {}), ((1, 2, 3), {}), ((1, 2), {"a": 3})):
        with pytest.raises(mg.FeedError):
            graph(*args, **named)


def test_a_graph_called_in_another_is_inlined():
    inner = mg.trace(lambda u, v: (u + v)[1:] / u.shape[0], *[mg.Spec(("n",), float)] * 2)
    outer = mg.trace(lambda p, q: inner(p, q) * 2, mg.Spec(("a",), float), mg.Spec(("b",), float))
    assert outer([1, 2], [3, 4]).tolist() == [6]
    with pytest.raises(mg.FeedError):
        outer([1, 2], [3, 4, 5])
    with pytest.raises(mg.FeedError, match="float64"):
        mg.trace(lambda p: inner(p, p), mg.Spec((2,), int))


def test_an_output_is_the_value_at_the_time_it_was_marked():
    with mg.Graph() as graph:
        x = mg.output("before", mg.input("x", (), float))
        x += 1
        mg.output("after", x)
    assert graph(1.0) == (1, 2)


def test_a_constant_is_a_snapshot():
    table = np.zeros(100)
    with mg.Graph() as graph:
        first = mg.input("x", (), float) + table
        table += 1
        mg.output("y", first + table)
    table += 1
    assert graph(0.0).tolist() == [1] * 100


def test_python_may_look_at_what_depends_on_no_input():
    graph = mg.trace(lambda x: x * 2 if mg.arange(4).sum() == 6 else x, mg.Spec((), int))
    assert graph(4) == 8


def test_misuse():
    with pytest.raises(mg.TraceError, match=r"with mg\.Graph"):
        mg.input("x", (), float)
    with mg.Graph() as graph:
        x = mg.output("y", mg.input("x", (2,), float))
        for name, shape, dtype in (
            ("x", (), float),
            (3, (), float),
            ("z", (-1,), float),
            ("z", (1.5,), float),
            ("z", (), str),
        ):
            with pytest.raises(mg.Error):
                mg.input(name, shape, dtype)
        with pytest.raises(mg.AttrError, match="already"):
            mg.output("y", x)
    assert list(graph.inputs) == ["x"]
    with pytest.raises(mg.TraceError, match="once"), graph:
        pass


def test_an_exception_ends_the_recording():
    with pytest.raises(ZeroDivisionError), mg.Graph():
        raise ZeroDivisionError
    assert mg.sinc(0.0).item() == 1
