import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm.compiler import compiled
from minigraph.executor.loops.groups import MOST_NODES, MOST_STORES
from tests.executor.graphs import graph_of, names_of, own_op, repeated
from tests.support import assert_identical


def steps_of(graph):
    return mg.Executor().plan(graph).steps


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize("shape", [(4, 6), ("n", 6), ("n", "m")], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        lambda a: (a * 2 + 1) / 3,
        lambda a: a * a[0] + a[:, 0, None],
        lambda a: (a[1:] - a[:-1])[:, ::-2] * 2,
        lambda a: (a + 1).T * 2,
        lambda a: (a + 1).reshape(-1) * 2,
        lambda a: (a.T + 1).reshape(-1) * 2,
        lambda a: (a.reshape(-1) + 1).reshape(a.shape) * a,
        lambda a: (a > 3).astype("int8")[None] + 1,
    ],
)
def test_a_chain_is_one_kernel(function, shape):
    graph, a = graph_of(function, shape), ramp(4, 6)
    assert [step.backend for step in steps_of(graph)] == ["native"]
    assert_identical(graph(a), function(a))


def test_reshapes_of_a_slice_of_a_reshape():
    def function(a):
        flat = (a + 1).reshape(-1)
        rows = [flat[start : start + 12].reshape(-1, k) for start in (0, 2, 6) for k in (2, 3, 6)]
        return [x * 2 for row in rows for x in (row, row[::-1], row[:, ::-1], row[1, 1:])]

    a = ramp(4, 6)
    for shape in (a.shape, ("n", 6), ("n", "m")):
        graph = graph_of(function, shape)
        for name, expected in zip(graph.outputs, function(a), strict=True):
            assert_identical(*mg.Executor().run(graph, {"a": a}, name), expected)


def test_outputs_that_share_work_share_a_kernel():
    def outputs(a):
        shared = a * a
        return shared, shared + 1, shared > 4

    graph, a = graph_of(outputs, ("n",)), ramp(21)
    [step] = steps_of(graph)
    assert len(step.outputs) == 3
    for got, expected in zip(graph(a), outputs(a), strict=True):
        assert_identical(got, expected)


def test_an_outer_product_does_not_repeat_costly_work():
    graph = graph_of(lambda a, b: mg.sin(a)[:, None] * mg.cos(b), ("n",), ("m",))
    ranks = {name: len(s.outputs[0].shape) for s in steps_of(graph) for name in names_of(s.nodes)}
    assert (ranks["sin"], ranks["cos"], ranks["multiply"]) == (1, 1, 2)
    assert str(mg.Executor().plan(graph)).count("would repeat its work") == 2
    a, b = ramp(5), ramp(9)
    expected = np.outer(np.sin(a, dtype=float), np.cos(b, dtype=float))
    np.testing.assert_allclose(graph(a, b), expected, rtol=1e-6)


def test_a_costly_value_with_two_readers_is_computed_once():
    graph = graph_of(lambda a: (lambda s: s[1:] - s[:-1])(mg.sin(a)), ("n",))
    assert [names_of(step.nodes)[-1] for step in steps_of(graph)] == ["sin", "subtract"]


def test_a_long_chain_is_cut():
    graph = graph_of(repeated(lambda x: x + 1, 1000), (3,))
    lengths = [len(group.nodes()) for step in steps_of(graph) for group, _ in step.stages]
    assert sum(lengths) == 1000 and max(lengths) <= MOST_NODES and len(lengths) < 10
    assert "the next kernel is full" in str(mg.Executor().plan(graph))
    assert_identical(graph(ramp(3)), ramp(3) + 1000)


def test_a_kernel_has_a_bounded_number_of_outputs():
    graph = graph_of(lambda a: [a + i for i in range(3 * MOST_STORES)], (3,))
    assert [len(nest.stores) for s in steps_of(graph) for nest in s.nests] == [MOST_STORES] * 3


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda a: a + 1, "its result is fetched"),
        (lambda a: own_op(np.negative)(a), "it has no lowering"),
        (lambda a: mg.argsort(a + 1), "argsort reads its result from memory"),
        (lambda a: a.reshape(3, 4) + 1, "would need a division"),
        (lambda a: mg.argsort(a), "does not compute"),
        (lambda a: own_op(np.negative)(a) + 1, " over "),
    ],
)
def test_the_plan_says_why(function, reason):
    assert reason in str(mg.Executor().plan(graph_of(function, (2, 6))))


def test_the_numpy_backend_fuses_nothing():
    plan = mg.Executor("numpy").plan(graph_of(lambda a: a * 2 + 1, (3,)))
    assert [step.backend for step in plan.steps] == ["numpy", "numpy"]


def test_a_new_size_offset_or_constant_compiles_nothing():
    def run(size, scale, start):
        def function(a):
            return a[start:] * scale + 0.5

        a = ramp(size, 16)
        for shape in (a.shape, ("n", 16)):
            assert_identical(graph_of(function, shape)(a), function(a))

    run(10, 2.5, 1)
    misses = compiled.cache_info().misses
    for case in [(11, 2.5, 1), (2, 1 / 3, 1), (1000, -0.0, 7), (64, np.inf, 2)]:
        run(*case)
    assert compiled.cache_info().misses == misses
