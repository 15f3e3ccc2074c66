"""A jit function reads and changes the world around it as the plain function does.

Each story builds its world afresh, with `wrap` on the functions under test, and returns all that
can be seen of it afterwards.
"""

import argparse
import collections
import contextlib
import copy
import dataclasses
import functools
import heapq
import logging
import types
import warnings

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_same_world

X = np.array([1.0, 2.0, 3.0])
STORIES = []
total = 0
RATE = 0.5


def story(function):
    STORIES.append(pytest.param(function, id=function.__name__))
    return function


@story
def attributes_are_read_on_each_call(wrap):
    class Filter:
        bias = 1

        def __init__(self):
            self.gain, self.taps, self.mode = 2.0, np.ones(3), "plus"

        @wrap
        def apply(self, x):
            y = self.gain * x * self.taps
            return y + self.bias if self.mode == "plus" else y - self.bias

    f, seen = Filter(), []
    for change in (
        lambda: setattr(f, "gain", f.gain * 3),
        lambda: f.taps.__imul__(2),
        lambda: setattr(f, "taps", np.arange(3)),
        lambda: setattr(f, "mode", "minus"),
        lambda: setattr(Filter, "bias", 5),
        lambda: setattr(f, "bias", np.float32(7)),
        lambda: delattr(f, "bias"),
    ) * 2:
        seen += f.apply(X), Filter().apply(X)
        change()
    return seen


@story
def containers_namespaces_and_defaults(wrap):
    cfg = {"a": 1, "deep": [{"w": (np.ones(3), 2.0)}]}
    args, default, weights = argparse.Namespace(lr=0.1), [1.0], np.ones(3)

    @wrap
    def f(x, scale=default):
        w, k = cfg["deep"][0]["w"]
        return x * cfg["a"] + w * k + args.lr * scale[0] + weights + cfg.get("b", 0)

    seen = []
    for i in range(6):
        seen.append(f(X))
        cfg["a"], args.lr, default[0] = i, i / 7, default[0] * 2
        cfg["deep"][0]["w"] = np.full(3, i), k if (k := i * 1.5) else 1
        cfg.update({"b": i} if i > 3 else {})
        weights *= 2
    return seen


@story
def a_simulation_advances(wrap):
    class Simulation:
        def __init__(self):
            self.u, self.spare, self.t, self.time = np.ones(4), np.zeros(4), 0, 0.0
            self.history, self.by_step, self.recent = [], {}, collections.deque(maxlen=2)

        @wrap
        def step(self, dt):
            self.spare[:] = self.u * 0.5
            self.spare[0] += dt
            self.u, self.spare = self.spare, self.u
            self.t += 1
            self.time += dt
            self.peak = self.u.max()
            self.history.append((self.t, float(self.peak), self.u.copy()))
            self.by_step[self.t] = self.time
            self.recent.append(self.peak)
            return 6 / self.t

    sim = Simulation()
    first, second = sim.u, sim.spare
    results = [sim.step(0.25) for _ in range(25)]
    return results, vars(sim), sim.u is second, sim.spare is first


@story
def globals_and_nonlocals(wrap):
    global total, RATE
    total, RATE, calls, last = 0, 0.5, 0, None

    @wrap
    def f(x):
        global total
        nonlocal calls, last
        total, calls, last = total + x * RATE, calls + 1, x.sum()
        return total * calls

    seen = [f(X), f(X)]
    RATE = 3
    return seen, f(X), total, calls, last


@story
def state_in_loops_and_branches(wrap):
    global total
    total = 0
    s = types.SimpleNamespace(n=0, level=0.0, hits=[], u=np.zeros(3), counts={"up": 0})

    @wrap
    def f(x):
        global total
        for v in x:
            s.level = 0.5 * s.level + v
            s.u += v
            total += 2
            if v > 4:
                s.n += 1
                s.counts["up"] += 1
                s.hits.append(v)
        s.hits.append("end")

    for shift in range(4):
        f(np.arange(20.0) - 5 * shift)
    assert not hasattr(f, "plan") or "unrolled" not in str(f.plan(np.arange(20.0)))
    return vars(s), total


@story
def slots_properties_and_descriptors(wrap):
    class Positive:
        def __get__(self, owner, kind):
            return owner._mass

        def __set__(self, owner, value):
            owner._mass = abs(value)

    class Base:
        __slots__ = ("_mass", "_x")
        made = 0

        def move(self, by):
            self.x = self.x + by

    class Body(Base):
        __slots__ = ()
        mass = Positive()

        @property
        def x(self):
            return self._x

        @x.setter
        def x(self, value):
            self._x = np.clip(value, 0, 5)

        @classmethod
        def count(cls):
            cls.made += 1

        @wrap
        def move(self, by):
            super().move(by / self.mass)
            self.mass = -2 * self.mass
            self.count()
            type(self).made += 10
            self.__class__.made += 100

    body = Body()
    body.x, body.mass = np.zeros(3), 1.0
    for _ in range(4):
        body.move(X)
    return body.x, body.mass, Body.made, Base.made


@story
def caches_fill_once(wrap):
    class Model:
        table = None

        @functools.cached_property
        def grid(self):
            return np.linspace(0, 1, 3)

        @wrap
        def __call__(self, x):
            if self.table is None:
                self.table = np.arange(3.0)
            if not hasattr(self, "calls"):
                self.calls = 0
            self.calls += 1
            return x * self.table + self.grid

    def counter(x):
        counter.calls = getattr(counter, "calls", 0) + 1
        return x * counter.calls

    model, f = Model(), wrap(lambda x: counter(x))
    seen = [model(X), model(X), f(X), f(X), f(X)]
    model.table += 1
    return seen, model(X), vars(model), counter.calls


@story
def objects_are_made_and_stored(wrap):
    @dataclasses.dataclass(frozen=True)
    class Sample:
        value: np.ndarray
        number: int

    class Node:
        def __init__(self, value, before):
            self.value, self.before = value, before

    world = {"head": None, "samples": []}

    @wrap
    def f(x):
        world["head"] = Node(x * 2, world["head"])
        world["samples"].append(Sample(x + 1, len(world["samples"])))
        return world["head"], copy.deepcopy(world["samples"][-1])

    for i in range(5):
        head, twin = f(X * i)
    samples = [vars(each) for each in world["samples"]]
    return (
        head is world["head"],
        head.before.before.value,
        samples,
        vars(twin),
        type(twin) is Sample,
    )


@story
def one_array_under_several_names(wrap):
    s = types.SimpleNamespace(a=np.ones(3), b=np.ones(3))

    @wrap
    def f(x):
        s.a += 1
        x *= 2
        return s.b + x, x is s.a

    seen = [f(np.ones(3)), f(s.a)]
    s.b = s.a
    seen += f(np.ones(3)), f(s.b)
    s.b = s.a.copy()
    return seen, f(s.b), vars(s)


@story
def what_is_stored_and_returned_stays_one_array(wrap):
    s = types.SimpleNamespace(grid=np.arange(12.0).reshape(3, 4))

    @wrap
    def f(x, i):
        s.given, s.new = x, x * 2
        s.same, s.part, s.row = s.new, s.new[1:], s.grid[i]
        return s.new[::2], s.grid.T

    for i in (0, 1, 2, -1, 1, np.int64(2)):
        x = X.copy()
        some, turned = f(x, i)
        some += 100
        s.row += 1
    return s.given is x, s.same is s.new, s.part, s.new, s.grid, turned.base is s.grid.base


@story
def the_data_decide_which_array_is_stored(wrap):
    a, b = np.ones(3), np.zeros(3)
    s = types.SimpleNamespace(u=a, v=b, w=a.copy())

    @wrap
    def f(x, rounds):
        for _ in range(rounds[0]):
            s.v[:] = s.u + 1
            s.u, s.v = s.v, s.u
        if x[0] > 0:
            s.w = s.w * 2
        while x[0] > 1:
            x = x / 2
        return x

    seen = []
    for i in range(4):
        w, x = s.w, X * i
        seen.append((f(x, np.array([i])) is x, s.u is a, s.v is a, s.w is w, a.copy(), s.u.copy()))
    return seen


@story
def the_best_so_far_starts_as_none(wrap):
    s = types.SimpleNamespace(cost=np.inf, best=None)

    @wrap
    def f(x):
        if (cost := (x**2).sum()) < s.cost:
            s.cost, s.best = cost, x.copy()

    for k in (np.inf, 3, 1, 2, 0.5):
        f(X * k)
    return s.cost, s.best


@story
def other_ways_to_keep_state(wrap):
    class Settings(dict):
        __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__

    @functools.singledispatch
    def scaled(x):
        return x

    @scaled.register
    def _(x: np.ndarray):
        return x * settings.gain

    settings = Settings(gain=2.0, calls=0)
    agents = np.array([types.SimpleNamespace(wealth=1.0), types.SimpleNamespace(wealth=5.0)])

    @wrap
    def f(x):
        settings.calls += 1
        agents[0].wealth += agents[1].wealth * settings["calls"]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.warn("unheard", stacklevel=1)
        return scaled(x)

    seen = [f(X), f(X)]
    settings.gain, agents[1].wealth = 3.0, 7.0
    return seen, f(X), dict(settings), agents[0].wealth


@story
def a_class_of_a_librarys_family_and_new_code(wrap):
    class Net(mg.nn.Module):
        calls, scale = 0, 1.0

    def helper(x):
        return x + 1

    @wrap
    def f(x):
        Net.calls += 1
        return helper(x) * Net.scale

    seen = [f(X)]
    Net.scale, helper.__code__ = 2.0, (lambda x: x - 1).__code__
    return seen, f(X), Net.calls


@story
def methods_of_containers(wrap):
    window, heap, seen, order = [], [5.0], set(), collections.OrderedDict(a=1, b=2)
    counts, groups = collections.Counter(), collections.defaultdict(list)

    @wrap
    def f(x, key):
        window.append(x.sum())
        if len(window) > 3:
            window.pop(0)
        heapq.heappush(heap, float(len(key)))
        seen.add(key)
        counts[key] += 1
        counts.update(["any"])
        groups[key].append(x[0])
        order.move_to_end(next(iter(order)))
        order.setdefault(key, x[1])
        return np.mean(window), sum(window[-2:]), heapq.heappop(heap), sorted(seen), [*order]

    results = [f(X * i, "ab"[i % 2] * (1 + i // 4)) for i in range(7)]
    return results, window, heap, sorted(seen), counts, groups, order


@story
def arguments_that_are_containers(wrap):
    @wrap
    def step(state, history, *, gains):
        state["u"] = state["u"] * gains[0]
        state["n"] += 1
        state.pop("old", None)
        history += [state["u"][0], state["n"]]
        return state

    state, history = {"u": X, "n": 0, "old": 1}, []
    return [step(state, history, gains=[i / 2]) is state for i in range(30)], state, history


@story
def a_failed_call_is_not_the_last(wrap):
    s = types.SimpleNamespace(n=0)

    @wrap
    def f(x):
        if x[0] < 0:
            raise ValueError(f"at step {s.n}, {x[0]:.1f} is negative")
        s.n += 1

    messages = []
    for sign in (1, 1, -1, 1, -1):
        try:
            f(X * sign)
        except ValueError as error:
            messages.append(str(error))
    return messages, s.n


@story
def text_shows_the_values_of_each_call(wrap):
    log, names = [], {"0.5": 1, "2.0": 10}

    @dataclasses.dataclass
    class Point:
        x: float

    @wrap
    def f(x, rate):
        line = f"sum {x.sum():6.2f} of {x}" + " at %.1f" % rate  # noqa: UP031
        log.append(line)
        log.append(", ".join([str(x[0]), repr(x), "{:e}".format(x[1])]))  # noqa: UP032
        return x * names[f"{rate}"], f"{Point(x[2])} {[x[0], rate]} {x.shape}"

    return [f(X * i, rate) for i, rate in enumerate((0.5, 2.0, 0.5))], log


@story
def types_are_those_of_the_plain_function(wrap):
    class Cell:
        pass

    cell = Cell()

    @wrap
    def f(x, n, t):
        kinds = type(x) is np.ndarray, type(n) is int, type(t) is float, type(x[0]) is np.float64
        return *kinds, type(cell) is Cell, isinstance(len(x), int), (x[0] > 0) is True

    return [f(np.ones(n + 2), n, 1.0) for n in range(8)]


@story
def a_decorated_helper_is_followed(wrap):
    s = types.SimpleNamespace(depth=0, entered=0)

    @contextlib.contextmanager
    def nested():
        s.depth, s.entered = s.depth + 1, s.entered + 1
        yield s.entered
        s.depth -= 1

    @wrap
    def f(x):
        with nested() as number:
            return x * number + s.depth

    return [f(X) for _ in range(4)], vars(s)


@story
def python_and_libraries_may_need_a_value(wrap):
    coefficients, counts = np.array([1.0, -3.0, 2.0]), np.array([2, 0, 1])

    @functools.lru_cache
    def ramp(n):
        return np.arange(n) * 2.0

    @wrap
    def f(x):
        kept = [float(c) for c in counts[counts > 0]]
        return np.sort(np.roots(coefficients)) * x[0], ramp(int(counts[0]) + 1), kept

    seen = [f(X), f(X)]
    coefficients[1], counts[1], counts[0] = -4, 7, 3
    return seen, f(X)


@story
def a_handler_runs_for_outside_data(wrap):
    matrix = np.eye(3)

    @wrap
    def f(x):
        try:
            return np.linalg.inv(matrix) @ x
        except np.linalg.LinAlgError:
            return -x

    seen = [f(X)]
    matrix[0, 0] = 0
    return seen, f(X)


@story
def gradients_see_present_state(wrap):
    model = types.SimpleNamespace(w=np.ones(3), data=X.copy(), steps=0)

    def loss(w):
        return ((w * model.data - 1) ** 2).sum()

    gradient = mg.grad(loss)

    @wrap
    def step():
        model.w = model.w - 0.125 * np.asarray(gradient(model.w))
        model.steps += 1

    for _ in range(3):
        step()
        model.data *= 0.5
    return model.w, model.steps


@story
def callbacks_see_present_state(wrap):
    class Solver:
        def __init__(self, k):
            self.k = k

        @wrap
        def solve(self, x):
            near = self.k
            spec = mg.Spec((3,), "float64")
            return np.asarray(mg.callback(lambda v: v * self.k + near + table, spec, x))

    table, a, b = np.ones(3), Solver(np.ones(3)), Solver(np.zeros(3))
    seen = [a.solve(X), b.solve(X)]
    a.k += 1
    table = table * 5
    return seen, a.solve(X), b.solve(X)


@pytest.mark.parametrize("tell", STORIES)
def test_the_world_ends_up_the_same(tell, backend):
    assert_same_world(tell(mg.jit(backend=backend)), tell(lambda function: function))


@pytest.mark.parametrize("tell", STORIES)
def test_check_agrees_and_changes_the_world_once(tell):
    assert_same_world(tell(mg.jit(backend="numpy", check=True)), tell(lambda function: function))


@pytest.mark.parametrize("check", [False, True])
def test_prints_warnings_and_log_records_come_on_each_call(capsys, caplog, check):
    log = logging.getLogger("simulation")

    def outcome(wrap):
        s = types.SimpleNamespace(t=0, u=np.ones(2))

        @wrap
        def step(x):
            print("before", s.u, x.shape, sep=" | ")
            s.u += x
            s.t += 1
            if s.t % 3 == 0:
                print(f"step {s.t}: {s.u.sum():.3f}")
                warnings.warn(f"at {s.t}", stacklevel=2)
            log.warning("%s has %d", s.u, s.t)
            warnings.warn("always", stacklevel=1)

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(20):
                step(X[:2])
        records = [(each.message, each.lineno, each.funcName) for each in caplog.records]
        caplog.clear()
        places = [(each.filename, each.lineno) for each in caught if not check]
        return capsys.readouterr().out, records, [str(each.message) for each in caught], places

    assert outcome(mg.jit(check=check)) == outcome(lambda function: function)


def test_a_call_that_fails_changes_nothing(backend, capsys):
    s = types.SimpleNamespace(u=np.ones(3), n=0, log=[], rng=np.random.default_rng(0))

    @mg.jit(backend=backend)
    def f(i):
        s.u += s.rng.random()
        s.n += 1
        s.log.append(s.n)
        print("done")
        return s.u[i]

    for position in (np.array(7), 7):
        with pytest.raises(IndexError):
            f(position)
    assert (s.u.tolist(), s.n, s.log, capsys.readouterr().out) == ([1, 1, 1], 0, [], "")
    assert s.rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize("size", [3, 5000])
def test_a_warning_that_is_an_error_changes_nothing(size):
    s = types.SimpleNamespace(u=np.zeros(size), n=0)

    @mg.jit
    def f():
        s.u += 1
        s.n += 1
        warnings.warn("careful", stacklevel=1)

    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        f()
    assert not s.u.any() and s.n == 0


def test_writes_reach_mapped_files_of_either_byte_order(tmp_path):
    add = mg.jit(lambda x: x.__iadd__(1))
    for i, order in enumerate("<><"):
        mapped = np.memmap(tmp_path / str(i), f"{order}f8", "w+", shape=5000)
        assert add(mapped) is mapped and (mapped == 1).all()


def test_outside_arrays_that_overlap_cannot_be_written():
    s = types.SimpleNamespace(grid=np.zeros(4))
    s.inner = s.grid[1:]
    with pytest.raises(mg.TraceError, match=r"'s.grid', which overlaps 's.inner'"):
        mg.jit(lambda: s.grid.fill(1) or s.inner.sum())()
    assert not s.grid.any()


def test_a_graph_holds_a_snapshot_and_its_effects_happen_once():
    weights, log = np.ones(3), []

    def f(x, t=2.0):
        log.append("traced")
        return x * weights * t

    graphs = mg.trace(f, X), mg.jit(f).graph(X), mg.jit(f).graph(X, 2.0)
    weights *= 5
    assert [list(g.inputs) for g in graphs] == [["x"], ["x"], ["x", "t"]]
    assert [g(X).tolist() for g in graphs[:2]] == [[2, 4, 6]] * 2 and log == ["traced"] * 3


def test_a_graph_never_replaces_state_by_a_traced_tensor():
    s = types.SimpleNamespace(u=X, t=0)

    def f(x):
        s.t += 1
        s.u = s.u + x

    with pytest.raises(mg.TraceError, match=r"cannot be stored in 's\.u'"):
        mg.trace(f, X)
    assert mg.jit(f).graph(X)(X).tolist() == [2, 4, 6]
    assert s.u is X and s.t == 0


def test_functions_without_source_are_followed_too(capsys):
    names = {"np": np, "rng": np.random.default_rng(1), "log": [], "n": 0}
    source = "def f(x):\n global n\n n += 1\n log.append(x * rng.random())\n print(f'{n} {x}')"
    exec(source, names)
    f, draws = mg.jit(names["f"]), np.random.default_rng(1).random(3)
    for _ in range(3):
        f(X)
    assert names["n"] == 3 and np.array_equal(names["log"], np.outer(draws, X))
    assert capsys.readouterr().out == "".join(f"{n} {X}\n" for n in (1, 2, 3))
