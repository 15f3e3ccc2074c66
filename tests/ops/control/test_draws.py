from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigraph as mg
from minigraph import random
from minigraph.core.graph import dtypes as dt
from tests.support import assert_all_identical, assert_identical, run_in, run_symbolic, widened


def program(x):
    random.normal(size=5)  # never used, and so pruned
    first = random.uniform(size=x.shape, dtype="float32")
    inside = mg.scan(lambda c, row: (c + random.normal(row), random.integers(1000)), 0.0, x)
    maybe = mg.cond(x[0] > 0, lambda: random.uniform() + random.uniform(), random.normal)
    tries = mg.while_loop(lambda _: random.uniform() < 0.9, lambda n: n + 1, 0)
    return first, *inside, maybe, tries, random.permutation(x), random.permutation(x.shape[0])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_same_seed_gives_the_same_draws_in_every_mode(backend, sign):
    x, results = sign * np.arange(1.0, 7), []
    for run in (
        lambda: run_in("eager", program, x),
        lambda: run_symbolic(backend, program, x),
        lambda: mg.jit(program, backend=backend, check=True)(x),
    ):
        random.seed(3)
        results.append([*run(), random.uniform()])
    assert_all_identical(results[1], results[0])
    assert_all_identical(results[2], results[0])
    assert len(set(results[0][2].tolist())) > 1


def test_the_bits_are_philoxs():
    random.seed(7)
    key = np.random.SeedSequence(7).generate_state(2, np.uint64)

    def numpy(draw):
        return np.random.Generator(np.random.Philox(key=key).jumped(draw))

    assert_identical(random.uniform(2, 5, 9), numpy(0).uniform(2, 5, 9))
    assert_identical(random.normal([0, 9], 2, (3, 2)), numpy(1).normal([0, 9], 2, (3, 2)))
    assert_identical(random.integers(-3, 4, 9, "int8"), numpy(2).integers(-3, 4, 9, "int8"))
    table = np.arange(12).reshape(2, 6)
    assert_identical(random.permutation(table, axis=1), numpy(3).permutation(table, axis=1))
    assert_identical(random.integers(2**64, dtype="uint64"), numpy(4).integers(2**64, dtype="u8"))


def test_a_compiled_draw_is_neither_frozen_nor_merged(backend):
    draw = mg.jit(lambda: (random.uniform(), random.uniform()), backend=backend)
    assert len({float(x) for _ in range(5) for x in draw()}) == 10


def test_what_is_fetched_makes_no_difference(backend):
    with mg.Graph() as g:
        a, b = random.normal(), random.normal()
    executor = mg.Executor(backend)
    random.seed(0)
    both = [executor.run(g, {}, [a, b]) for _ in range(2)]
    random.seed(0)
    assert executor.run(g, {}, [a]) + executor.run(g, {}, [b]) == [both[0][0], both[1][1]]


def test_threads_get_different_draws(mode):
    draw = random.uniform if mode == "eager" else mg.jit(random.uniform, backend=mode)
    with ThreadPoolExecutor(4) as pool:
        draws = list(pool.map(lambda _: float(draw(size=20_000)[0]), range(100)))
    assert len(set(draws)) == 100


@pytest.mark.parametrize("name", dt.FLOAT)
def test_uniform_leaves_out_its_upper_end(name):
    random.seed(0)
    x = random.uniform(1, 2, 50_000, dtype=name)
    assert x.dtype == dt.named(name)
    values = widened(x).astype(np.float64)
    assert 1 <= values.min() < values.max() < 2
    assert abs(values.mean() - 1.5) < 0.01


def test_parameters_are_run_time_values():
    f = mg.jit(lambda loc: random.normal(loc, 0.0, (2, 1)))
    assert f(4.0).tolist() == [[4], [4]]
    assert f.graph(4.0) is f.graph(5.0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: random.uniform((3, 4)), ValueError, "size="),
        (lambda: random.uniform(0, np.inf), OverflowError, "finite"),
        (lambda: random.uniform(size=-1), ValueError, "negative"),
        (lambda: random.uniform(dtype="int32"), TypeError, "int32"),
        (lambda: random.normal(0, -1), ValueError, "scale"),
        (lambda: random.normal([1, 2], size=3), mg.ShapeError, "2"),
        (lambda: random.integers(3, 3), ValueError, "low >= high"),
        (lambda: random.integers(300, dtype="uint8"), ValueError, "uint8"),
        (lambda: random.permutation(2.5), TypeError, "integer"),
        (lambda: random.seed(-1), ValueError, "negative"),
        (lambda: random.seed(0.5), TypeError, "integer"),
    ],
)
def test_a_bad_call_draws_nothing(mode, call, error, message):
    random.seed(1)
    expected = random.uniform()
    random.seed(1)
    with pytest.raises(error, match=message):
        run_in(mode, call)
    assert_identical(random.uniform(), expected)
