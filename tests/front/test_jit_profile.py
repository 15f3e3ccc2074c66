import numpy as np
import pytest

import minigraph as mg

X = np.linspace(3, 1, 2000)


def test_it_measures_the_plan_of_the_call(backend):
    @mg.jit(backend=backend)
    def f(x, *, by):
        return np.sort(x * by["scale"])

    profile = f.profile(X[::2], by={"scale": 2.0})
    assert str(profile.plan) == str(f.plan(X[::2], by={"scale": 2.0}))
    np.testing.assert_array_equal(profile.results[0], np.sort(X[::2] * 2))
    assert all(step.calls == 1 for step in profile.steps) and "np.sort(x" in str(profile)


@pytest.mark.parametrize("make", [np.array, mg.asarray])
def test_it_has_no_effects(backend, make, capsys):
    class Model:
        def __init__(self):
            self.weight, self.total = mg.Parameter(np.ones(3)), np.zeros(3)
            self.count, self.log, self.rng = 0, [], np.random.default_rng(0)

        @mg.jit(backend=backend)
        def step(self, x):
            x += 1
            self.total += self.rng.normal(size=3)
            self.weight[...] -= mg.random.normal((3,))
            self.count += 1
            self.log.append(x[0])
            print("stepped")

    def after(action):
        mg.random.seed(0)
        model, x = Model(), make(X.copy())
        action(model, x)
        model.step(x)
        arrays = [x, model.total, model.weight.detach()]
        return [each.tolist() for each in arrays], model.count, len(model.log), capsys.readouterr()

    assert after(lambda model, x: model.step.profile(x)) == after(lambda model, x: None)


def test_sizes_that_keep_changing(backend):
    f = mg.jit(lambda x: x / len(x), backend=backend)
    for size in range(2, 12):
        f(X[:size])
    for size in (0, 1, 50):
        np.testing.assert_array_equal(f.profile(X[:size]).results[0], X[:size] / size)


def test_it_follows_the_branch_that_this_call_takes():
    @mg.jit
    def f(x, level):
        if level > 0:
            print("positive")
            return np.sort(x)
        return np.exp(x)

    for level in range(1, 6):
        f(X, level / 2)
    assert "np.exp(x)" in str(f.profile(X, -1.0)) and "np.sort(x)" in str(f.profile(X, 9.0))


def test_it_raises_what_the_call_would():
    with pytest.raises(IndexError):
        mg.jit(lambda x, i: x[i]).profile(X, np.array([5000]))


def test_it_needs_data():
    with mg.Graph(), pytest.raises(mg.TraceError, match="profile needs data"):
        mg.jit(np.sin).profile(mg.input("x", (3,), mg.float64))


def test_a_lazy_call_is_refused():
    array = pytest.importorskip("dask.array")
    with pytest.raises(mg.TraceError, match="profile a NumPy sample"):
        mg.jit(np.sin).profile(array.ones(4))
