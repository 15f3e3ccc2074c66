import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph.ir import Value, remove_dead_code
from minigraph.executor.passes.common_subexpressions import merge_common_subexpressions
from minigraph.executor.passes.constant_folding import fold_constants
from minigraph.executor.passes.expansion import expand_lowerings
from tests.executor.graphs import graph_of, names_of, own_op, repeated
from tests.executor.verifier import after, optimised, verify
from tests.support import assert_identical

X = np.array([2, -3, 5], np.float32)


def test_the_verifier_refuses_broken_blocks():
    block = graph_of(lambda a: -(a + 1), (3,))._builder.block()
    first, second = block.nodes
    wrong = Value(mg.Spec((4,), "float32"))
    for nodes, problem in [
        ((second, first), "before it is made"),
        ((first, first, second), "made twice"),
        ((first,), "before it is made"),
        ((first._replace(outputs=(wrong,)),), "not "),
    ]:
        with pytest.raises(AssertionError, match=problem):
            verify(block._replace(nodes=nodes))


def test_dead_code_goes():
    graph = graph_of(lambda a: [mg.sin(a) * 2, -a][1], (3,))
    assert names_of(after([remove_dead_code], graph).nodes) == ["negative"]


def test_a_node_that_only_gives_a_size_stays(backend):
    positive = own_op(lambda x: x[x > 0], infer_shape=lambda x: (None,))
    graph = graph_of(lambda a: mg.ones(positive(a).shape), (3,))
    optimised(graph, backend)
    assert_identical(*mg.Executor(backend).run(graph, {"a": X}), np.ones(2))


def test_equal_chains_merge():
    graph = graph_of(lambda a: mg.sin(a[1:] + 1) * mg.sin(a[1:] + 1), ("n",))
    block = after([merge_common_subexpressions], graph)
    assert names_of(block.nodes) == ["slice", "add", "sin", "multiply"]


def test_zeros_of_either_sign_stay_apart(backend):
    graph = graph_of(lambda a: (1 / (a * 0.0), 1 / (a * -0.0)), ())
    assert len(optimised(graph, backend).nodes) == 4
    assert mg.Executor(backend).run(graph, {"a": 2}) == [np.inf, -np.inf]


def test_attributes_that_only_compare_equal_stay_apart(backend):
    length = own_op(lambda x, k: x + len(repr(k)), attrs={"k": None})
    graph = graph_of(lambda a: [length(a, k=k) for k in (1, True, 1.0, 0.0, -0.0, 1)], ())
    assert len(optimised(graph, backend).nodes) == 5
    assert mg.Executor(backend).run(graph, {"a": 0}) == [1, 4, 3, 3, 4, 1]


def test_one_and_true_stay_apart(backend):
    graph = graph_of(lambda a: [a + k for k in (1, True, 1.0)], (1,), dtype="bool")
    optimised(graph, backend)
    results = mg.Executor(backend).run(graph, {"a": [True]})
    for got, expected in zip(results, ([2], [True], [2.0]), strict=True):
        assert_identical(got, expected)


def test_results_of_data_dependent_size_each_bind_their_symbol(backend):
    positive = own_op(lambda x: x[x > 0], infer_shape=lambda x: (None,))
    graph = graph_of(lambda a: positive(a) + positive(a), (3,))
    optimised(graph, backend)
    assert_identical(*mg.Executor(backend).run(graph, {"a": X}), np.float32([4, 10]))


def test_constants_fold():
    graph = graph_of(lambda a: a * (mg.asarray(X) * 2 + 1)[::-1], (3,))
    [node] = after([fold_constants], graph).nodes
    assert_identical(node.inputs[1].constant, np.float32([11, -5, 5]))


def test_a_fetched_constant_that_is_also_read_folds():
    def twice():
        doubled = mg.asarray(X) * 2
        return doubled, doubled + doubled

    block = after([fold_constants], graph_of(twice))
    assert [value.constant.tolist() for value in block.outputs] == [[4, -6, 10], [8, -12, 20]]


def test_large_and_symbolic_results_do_not_fold():
    graph = graph_of(lambda a: (mg.zeros(10**12) + 1, mg.ones(a.shape) + 1), ("n",))
    assert names_of(after([fold_constants], graph).nodes).count("add") == 2


def test_folding_a_chain_keeps_few_links_in_memory():
    table = np.ones(100_000)
    graph = graph_of(lambda: repeated(lambda x: x + 1, 100)(mg.asarray(table)))
    tracemalloc.start()
    try:
        block = after([fold_constants], graph)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_identical(block.outputs[0].constant, table + 100)
    assert peak < 5 * table.nbytes


def test_nested_lowerings_expand_with_symbolic_sizes(backend):
    scaled = own_op(lambda x: x / len(x), lower=lambda x: x / x.shape[0])
    outer = own_op(lambda x: x[::-1] / len(x) + 1, lower=lambda x: scaled(x[::-1]) + 1)
    graph = graph_of(lambda a: outer(a[1:]), ("n",))
    assert all(node.op.built_in for node in after([expand_lowerings], graph).nodes)
    optimised(graph, backend)
    for size in (0, 1, 2, 19):
        a = np.arange(size, dtype=np.float32)
        assert_identical(*mg.Executor(backend).run(graph, {"a": a}), a[:0:-1] / len(a[1:]) + 1)


def test_a_lowering_may_name_an_equal_size_differently():
    times = own_op(np.multiply, lower=lambda x, y: y * x)
    graph = graph_of(times, (None,), (None,))
    optimised(graph, "native")
    assert_identical(graph(X, X), X * X)
    with pytest.raises(mg.FeedError):
        graph(X, X[1:])


def test_a_lowering_may_ignore_an_operand_or_return_one(backend):
    graph = graph_of(own_op(lambda x, y: x, lower=lambda x, y: x), (3,), (3,))
    optimised(graph, backend)
    [result] = mg.Executor(backend).run(graph, {"a": X, "b": -X})
    assert_identical(result, X)
    assert not np.shares_memory(result, X)
    with pytest.raises(mg.FeedError, match="missing 'b'"):
        mg.Executor(backend).run(graph, {"a": X})


def test_a_lowering_with_two_results():
    both = own_op(
        lambda x: (x + 1, x > 0),
        infer_shape=lambda x: [x.shape] * 2,
        infer_dtype=lambda x: [x.dtype, mg.bool],
        lower=lambda x: (x + 1, x > 0),
    )
    graph = graph_of(both, ("n",))
    assert names_of(optimised(graph, "native").nodes) == ["add", "greater"]
    assert [each.tolist() for each in graph(X)] == [[3, -2, 6], [True, False, True]]


@pytest.mark.parametrize(
    ("lower", "error"),
    [
        (lambda x: x[1:], mg.ShapeError),
        (lambda x: x[:1], mg.ShapeError),
        (lambda x: (x, x), mg.ShapeError),
        (lambda x: x > 0, mg.DTypeError),
    ],
)
def test_a_lowering_must_agree_with_inference(lower, error):
    with pytest.raises(error, match="its lowering gives"):
        graph_of(own_op(np.negative, lower=lower), (3,))(X)


def test_a_lowering_that_calls_itself_is_an_error():
    endless = own_op(np.negative, lower=lambda x: endless(x))
    with pytest.raises(mg.TraceError, match="calls itself"):
        graph_of(endless, (3,))(X)


def test_the_parts_of_a_lowering_wait_for_the_sizes_that_they_check():
    """The row numbers of the padding read no operand, but check the width that the mask gives."""
    with mg.Graph() as graph:
        x = mg.input("x", (2, 6), mg.float32)
        kept = (x + 1)[:, mg.sum(x, axis=0) > 0]
        mg.output("y", mg.pad(kept, ((2, 1), (5, 2)), mode="edge"))
    optimised(graph, "native")
    x = np.arange(-8, 4, dtype=np.float32).reshape(6, 2).T
    [y] = mg.Executor().run(graph, {"x": x})
    expected = np.pad((x + 1)[:, x.sum(axis=0) > 0], ((2, 1), (5, 2)), mode="edge")
    np.testing.assert_array_equal(y, expected, strict=True)
    with pytest.raises(mg.ShapeError, match="nothing to copy"):
        mg.Executor().run(graph, {"x": -abs(x)})
