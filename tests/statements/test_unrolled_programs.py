"""Loops that lean on Python itself give what the plain function gives, unrolled or not."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import minigraph as mg
from tests.statements.plain import assert_same

X = np.linspace(0.25, 2.0, 12)
LAYERS = [SimpleNamespace(scale=1 + i / 8, act=(np.sin, np.tanh)[i % 2]) for i in range(12)]
BY_NUMBER = {i: i / 4 for i in range(12)}
BY_NAME = {f"w{i:02}": i / 8 for i in range(12)}
SOURCE = """
def f(x):
    for i in range(12):
        x = x * 0.5 + i
    return x
"""
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def factorial_and_fibonacci(x):
    product, a, b = 1, 2**60, 2**61
    for i in range(1, 31):
        product *= i
    for _ in range(40):
        a, b = b, a + b
    return x + product % 1009, x * float(product), x + a % 1009, x * (b / a)


@program
def congruential_generator(x):
    state = 1
    for i in range(12):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        x[i] += state >> 40
    return x


@program
def shifts_and_powers(x):
    bits, total = 1, 0
    for i in range(40):
        bits = bits << 3 | i & 1
        total += (1 << 2 * i) + 7**i
    return x + (bits >> 110), x + bits.bit_length(), x + total % 1009


@program
def counter_as_a_key(x):
    for i in range(12):
        x = LAYERS[i].act(x * LAYERS[i].scale)
    for i in range(12):
        x = x + BY_NUMBER[i]
    for i in range(12):
        x = x * 0.5 + BY_NAME[f"w{i:02}"] + len(str(i))
    for i in range(12):
        if i in {2, 3, 5, 7, 11}:
            x = x - i
    return x


@program
def counted_then_a_shape(x):
    n = 0
    for i in range(12):
        n += i % 3
    out = np.zeros((n, 2))
    for j in range(n):
        out[j] = x[j]
    return out, x.reshape(n // 4, -1), x * len([0] * n)


@program
def shrinking_and_growing(x):
    grown, rest = x[:1], np.tile(x, 2)
    for _ in range(12):
        rest = rest[1:] * 0.5 + rest[:-1]
        grown = np.concatenate([grown, rest[-2:]])
    return rest, grown, np.ones(len(grown))


@program
def appended_lists(x):
    numbers, rows, terms = [], [], [x[0], x[1]]
    for i in range(12):
        numbers.append(x[i] * i)
        rows.append(x + i)
    for _ in range(12):
        terms.append(terms[-1] + terms[-2])
    return np.array(numbers), np.stack(rows, axis=1), sum(rows), rows[3], terms


@program
def accumulators(x):
    best, last, array, single = None, None, 0, 0.0
    for i in range(12):
        best = x * i if best is None else np.maximum(best, x - i)
    for i in range(12):
        if last is not None:
            best = best + last
        last = x[i]
    for i in range(12):
        array += x * i
        single += x.astype(np.float32)[i]
    return best, array, single


@program
def double_buffering(x):
    u, v = first, second = x.copy(), np.zeros(12)
    for _ in range(13):
        v[1:-1] = 0.5 * (u[2:] + u[:-2])
        u, v = v, u
    u[0] = 7
    return u, v, first, second


@program
def double_buffering_an_argument(x):
    u, v = x, np.ones(12)
    for _ in range(13):
        v[1:] += 0.5 * u[:-1]
        u, v = v, u
    v[0] = 7
    return u


@program
def views_across_rounds(x):
    grid = np.outer(x, x)
    column, above, tail = grid[:, 0], grid[0], x
    for i in range(1, 12):
        row = grid[i]
        row += above * 0.5 + column[i - 1]
        above[1] = i
        above = row
    for _ in range(12):
        tail += 1
        tail = tail[1:]
    above[:] = -1
    return grid, column


@program
def variables_after_the_loop(x):
    for i in range(3, 40, 3):
        last = x * i
    for k, value in enumerate(x):
        last = last + k * value
    return last, np.ones(i), value * LAYERS[k].scale


@program
def exceptions(x):
    for i in range(12):
        try:
            x = x + 1 / (i - 5)
        except ZeroDivisionError:
            x = x * 2
        finally:
            x = x - 0.25
    try:
        for i in range(20):
            x = x + x[i] / 8
    except IndexError:
        x = x + i
    try:
        for i in range(20):
            x = x * 0.5
            if i == 13:
                raise KeyError(i)
    except KeyError as error:
        x = x + error.args[0]
    return x


@program
def static_exits(x):
    for i in range(40):
        if i % 3 == 0:
            continue
        if i > 20:
            break
        x = x * 0.5 + i
    else:
        x = -x
    n, steps = 7, 0
    while n != 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
        x = x + n
    while True:
        n += 1
        if n == 14:
            return x, np.ones(steps)


@program
def closures(x):
    total, late = 0.0, []

    def add(value):
        nonlocal total
        total = total * 0.5 + value

    def scaled():
        return x * k

    for k in range(12):
        add(x[k])
    for k in range(12):  # noqa: B007
        x = x + scaled() / 16
    for i in range(12):
        late.append(lambda bound=i: bound + i)  # noqa: B023
    return total, x + late[2]()


class Base:
    def step(self, x):
        return x * 0.5


class Derived(Base):
    __shift = 0.25

    def step(self, x):
        __total = 0.0
        for i in range(12):
            x = super().step(x) + self.__shift * i
            __total += x[i]
        return x + __total


PROGRAMS += [Derived().step, lambda x: Derived().step(x) + sum(x[i] * i for i in range(12))]


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda f: f.__name__)
def test_jit_gives_the_plain_results_and_writes(function):
    compiled = mg.jit(function)
    for x in (X, X[::-1]):
        ours, theirs = x.copy(), x.copy()
        assert_same(compiled(ours), function(theirs))
        assert_same(ours, theirs)


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda f: f.__name__)
def test_trace_gives_the_plain_results(function):
    def flat(x):
        results = function(x * 1)
        parts = results if isinstance(results, tuple) else [results]
        return np.concatenate([np.ravel(np.array(part)) for part in parts])

    assert_same(mg.Executor("numpy").run(mg.trace(flat, X), {"x": X})[0], flat(X))


def test_a_function_with_no_source():
    exec(SOURCE, names := {})
    assert_same(mg.jit(names["f"])(X), names["f"](X))
    assert_same(mg.trace(names["f"], X)(X), names["f"](X))


@pytest.mark.parametrize("edit", [("0.5", "0.7"), ("+", "-"), ("def", "\n\ndef"), (":", "(")])
def test_a_source_file_that_was_edited_after_import(tmp_path, edit):
    (path := tmp_path / "edited.py").write_text(SOURCE)
    f = runpy.run_path(str(path))["f"]
    path.write_text(SOURCE.replace(*edit))
    assert_same(mg.jit(f)(X), f(X))


def test_random_draws_are_the_eager_ones():
    def walk(x):
        for _ in range(12):
            x = x * mg.random.uniform() + mg.random.normal(size=12)
        return x

    results = []
    for function in (walk, mg.jit(walk), mg.trace(walk, X)):
        mg.random.seed(3)
        results.append([np.asarray(y) for y in (function(X), function(X), mg.random.uniform())])
    assert_same(results[1:], results[:1] * 2)


@pytest.mark.parametrize("wrap", [mg.jit, lambda f: mg.trace(f, X)], ids=["jit", "trace"])
def test_effects_happen_once_a_round(wrap, capsys):
    def outcome(wrap):
        log, state, numbers = [], SimpleNamespace(rounds=0), iter(range(100))

        def halves():
            for i in range(12):
                log.append("yield")
                yield i / 2

        def f(x):
            for i in range(12):
                log.append(i)
                x = x + i
            for _ in range(12):
                state.rounds += 1
                x = x * 0.5
            for i in range(12):
                print("round", i)
            own = iter(range(100))
            for _ in range(12):
                x = x + next(own)
                next(numbers)
            for half in halves():
                log.append("use")
                x = x - half
            return x

        return wrap(f)(X).tolist(), log, state.rounds, next(numbers), capsys.readouterr().out

    assert outcome(wrap) == outcome(lambda f: f)
