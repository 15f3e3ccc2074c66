"""A jit function pickles wherever its plain function would."""

import copy
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import minigraph as mg

X = np.arange(3.0)


@mg.jit
def doubled(x, *, by=2):
    return x * by


@mg.jit
@mg.grad
def slope(x):
    return (x * x).sum()


def plain(x):
    return x + x


class Scaler:
    by = 2

    @mg.jit
    def scaled(self, x):
        return x * self.by


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_functions_with_names(pickler):
    for function in (doubled, slope, Scaler().scaled, mg.jit(plain, backend="numpy", check=True)):
        np.testing.assert_array_equal(function(X), 2 * X)
        np.testing.assert_array_equal(pickle.loads(pickler.dumps(function))(X), 2 * X)
    assert pickle.loads(pickler.dumps(doubled)) is doubled
    assert "backend numpy" in str(pickle.loads(pickler.dumps(function)).plan(X))


def test_lambdas_and_closures():
    table = np.full(3, 2.0)

    @mg.jit
    def repeated(x, times=1):
        return repeated(x * table, times - 1) if times else x

    for function in (mg.jit(lambda x: x * table), repeated, mg.jit(mg.grad(lambda x: x @ x))):
        function(X)
        np.testing.assert_array_equal(pickle.loads(cloudpickle.dumps(function))(X), 2 * X)
        np.testing.assert_array_equal(copy.deepcopy(function)(X), 2 * X)


def test_a_function_of_a_script():
    script = (
        "import pickle, sys, cloudpickle, numpy as np, minigraph as mg\n"
        "@mg.jit\n"
        "def f(x, *, by=2): return np.abs(x) * by\n"
        "assert pickle.loads(pickle.dumps(f)) is f\n"
        "sys.stdout.buffer.write(cloudpickle.dumps(f))"
    )
    command = [sys.executable, "-c", script]
    function = pickle.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    np.testing.assert_array_equal(function(-X), 2 * X)
    assert function.__qualname__ == "f"
