import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from tests.files.graphs import GRAPHS, ROWS, TABLE, X, assert_same_behaviour


def pickled(value):
    return pickle.loads(pickle.dumps(value))


each_copier = pytest.mark.parametrize("copier", [pickled, copy.deepcopy])


@each_copier
@pytest.mark.parametrize("make", GRAPHS)
def test_a_copy_behaves_as_the_original_and_apart_from_it(make, copier):
    graph = make()
    assert_same_behaviour(copier(graph), graph)


def test_state_can_be_written_though_the_pickles_buffers_cannot():
    graph, buffers = mg.trace(lambda x: x + mg.random.normal(), X), []
    data = pickle.dumps(graph, 5, buffer_callback=buffers.append)
    assert_same_behaviour(pickle.loads(data, buffers=[bytes(b) for b in buffers]), graph)


@each_copier
def test_parameters_copied_with_a_graph_stay_its_parameters(copier):
    weight = mg.Parameter([1.0, 2.0])
    graph = mg.trace(lambda x: mg.sum(weight * x).backward() or weight * 1, np.ones(2))
    twin, twins_graph = copier((weight, graph))
    twin[0] = 5
    assert twins_graph(np.array([3.0, 4.0])).tolist() == [5, 2]
    assert twin.grad.tolist() == [3, 4] and weight.grad is None


def test_a_long_chain_pickles_saves_and_loads(reloaded):
    with mg.Graph() as graph:
        y = mg.input("x", (), "int64")
        for i in range(3 * sys.getrecursionlimit()):
            y = y + i
        mg.output("y", y)
    assert mg.Executor("numpy").run(reloaded(pickled(graph)), {"x": 0}) == [sum(range(i + 1))]


def test_a_built_in_op_pickles_by_name():
    assert pickled(mg.get_op("svd")) is copy.deepcopy(mg.get_op("svd")) is mg.get_op("svd")


def shape_of(x):
    return x.shape


def dtype_of(x):
    return x.dtype


def shifted(x):
    return np.sort(x, axis=0) + TABLE


def test_plain_pickle_carries_ops_and_callbacks_that_it_can_name(forget):
    own = mg.register_op("own", infer_shape=shape_of, infer_dtype=dtype_of, kernel=np.negative)
    data = pickle.dumps(mg.trace(lambda x: own(mg.callback(shifted, ROWS, x)), ROWS))
    forget()
    np.testing.assert_array_equal(pickle.loads(data)(X), -shifted(X))


def test_cloudpickle_takes_a_users_op_to_a_process_that_never_registered_it(forget):
    cloudpickle = pytest.importorskip("cloudpickle")
    own = mg.register_op(
        "own",
        infer_shape=lambda x, fn: x.shape,
        infer_dtype=lambda x, fn: x.dtype,
        kernel=lambda x, fn: fn(x),
        attrs={"fn": None},
        grad=lambda g, y, x, fn: own(g, fn=fn),
    )

    def function(x):
        def power(a, n):
            return np.ones_like(a) if n == 0 else a * power(a, n - 1)

        squares = mg.callback(lambda a: power(a, 2) + TABLE, ROWS, mg.stop_gradient(x))
        return mg.sum(own(x, fn=lambda a: np.multiply(a, 3)) * mg.stop_gradient(squares))

    code = """if True:
        import pickle, sys, minigraph as mg
        graph, x = pickle.load(sys.stdin.buffer)
        assert "own" not in mg.list_ops()
        pickle.dump(mg.grad(graph)(x), sys.stdout.buffer)
    """
    data, root = cloudpickle.dumps((mg.trace(function, ROWS), X)), Path(__file__).parents[2]
    answer = subprocess.check_output([sys.executable, "-c", code], input=data, cwd=root)
    np.testing.assert_allclose(pickle.loads(answer), 3 * (X**2 + TABLE), rtol=1e-15)
