"""Under jit, NumPy's generators give the plain function's numbers, and advance as they would."""

import math
import threading

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_same_world

X = np.array([0.5, 1.5, 2.5, 4.0])
P = np.array([0.1, 0.2, 0.3, 0.4])


def shuffled(rng, x):
    table = np.outer(x, x + 1)
    rng.shuffle(table)
    rng.shuffle(x)
    return table


OF_BOTH = [
    lambda rng, x: (rng.random(), rng.random(3), rng.standard_normal((2, 2)), rng.random(0)),
    lambda rng, x: (rng.normal(), rng.normal(x, 2), rng.normal(1, x[0], size=(2, 3))),
    lambda rng, x: (rng.uniform(), rng.uniform(-x, x), rng.uniform(high=3, size=len(x))),
    lambda rng, x: (
        rng.exponential(x[1]),
        rng.exponential(size=5),
        rng.gamma(x, 2),
        rng.gamma(0.3),
    ),
    lambda rng, x: (rng.poisson(x[3]), rng.poisson(40, 3), rng.poisson(x), rng.geometric(0.3)),
    lambda rng, x: (rng.binomial(10, 0.3), rng.binomial(500, P), rng.binomial(900, 0.6, 2)),
    lambda rng, x: (rng.beta(x[0], 2), rng.lognormal(), rng.standard_t(3, 2), rng.laplace(x)),
    lambda rng, x: (
        rng.choice(5),
        rng.choice(x),
        rng.choice([-1, 1], 6),
        rng.choice(x, (2, 2), p=P),
    ),
    lambda rng, x: (
        rng.choice(4, p=P),
        rng.choice(x, 3, replace=False),
        rng.choice(4, 2, False, P),
    ),
    lambda rng, x: (rng.permutation(6), rng.permutation(x), shuffled(rng, x)),
    lambda rng, x: (
        rng.multinomial(9, P),
        rng.dirichlet(x, 2),
        rng.multivariate_normal(x, np.eye(4)),
    ),
]
OF_GENERATOR = [
    lambda rng, x: (
        rng.integers(5),
        rng.integers(-3, 3, 7),
        rng.integers(1 << 40),
        rng.integers(1),
    ),
    lambda rng, x: (rng.integers(0, 9, 5, np.uint8), rng.integers(1, [3, 9], endpoint=True)),
    lambda rng, x: (rng.random(3, np.float32), rng.standard_normal(out=x), rng.random(dtype="f")),
    lambda rng, x: (rng.choice(np.outer(x, P), 2, axis=1), rng.permutation(np.outer(x, P), 1)),
]
OF_LEGACY = [
    lambda rng, x: (rng.rand(), rng.rand(2, 2), rng.randn(), rng.randn(3), rng.random_sample(2)),
    lambda rng, x: (
        rng.randint(5),
        rng.randint(-3, 3, 7),
        rng.randint(1 << 40),
        rng.randint([2, 9]),
    ),
    lambda rng, x: (rng.randn(), rng.seed(5), rng.randn(), rng.rand()),
]


def seeded_module():
    np.random.seed(3)
    return np.random


SOURCES = {
    "default": (lambda: np.random.default_rng(3), OF_GENERATOR),
    "twister": (lambda: np.random.Generator(np.random.MT19937(3)), OF_GENERATOR),
    "philox": (lambda: np.random.Generator(np.random.Philox(3)), OF_GENERATOR),
    "legacy": (lambda: np.random.RandomState(3), OF_LEGACY),
    "module": (seeded_module, OF_LEGACY),
}
CASES = [
    pytest.param(make, draw, id=f"{name}-{i}")
    for name, (make, own) in SOURCES.items()
    for i, draw in enumerate(OF_BOTH + own)
]


@pytest.mark.parametrize(("make", "draw"), CASES)
def test_each_distribution(make, draw, backend):
    def outcome(function):
        rng, x = make(), X.copy()
        return [(function(rng, x), rng.random()) for _ in range(3)], x, rng.normal()

    assert_same_world(outcome(mg.jit(draw, backend=backend)), outcome(draw))


def metropolis(rng, steps):
    x, chain = 0.0, np.empty(steps)
    for i in range(steps):
        proposal = x + rng.normal()
        if rng.random() < math.exp(min(0.5 * (x * x - proposal * proposal), 0.0)):
            x = proposal
        chain[i] = x
    return chain


def random_walk(rng, steps):
    spins, time = np.ones(8), 0.0
    while time < steps / 10:
        time += rng.exponential(0.1)
        spins[rng.choice(8)] *= rng.choice(2) * 2 - 1
        spins += rng.uniform(-1, 1, 8)
    return spins, time


@pytest.mark.parametrize("source", ["default", "twister", "legacy", "module"])
@pytest.mark.parametrize("simulate", [metropolis, random_walk])
def test_draws_in_a_loop_are_native(source, simulate):
    def outcome(function):
        rng = SOURCES[source][0]()
        return function(rng, 2000), function(rng, 2000), rng.normal()

    compiled = mg.jit(simulate)
    assert_same_world(outcome(compiled), outcome(simulate))
    plan = str(compiled.plan(SOURCES[source][0](), 2000))
    assert "unrolled" not in plan and ": numpy " not in plan


def test_a_generator_made_inside_takes_any_seed_in_one_trace():
    def noise(seed):
        rng = np.random.default_rng(seed)
        return rng.normal(size=2), np.random.Generator(np.random.PCG64(seed)).random()

    compiled = mg.jit(noise)
    for seed in [*range(40), 0]:
        assert_same_world(compiled(seed), noise(seed))
    assert len(compiled._traces) <= 4
    assert compiled(None)[1] != compiled(None)[1]


def test_two_names_for_one_generator_share_its_stream():
    def pair(a, b):
        return a.random(), b.random(), a.random()

    def outcome(function):
        first, second = np.random.default_rng(1), np.random.default_rng(2)
        twin = np.random.Generator(first.bit_generator)
        return [function(first, other) for other in (second, first, twin, second)]

    assert outcome(mg.jit(pair)) == outcome(pair)


def test_threads_never_get_the_same_draw():
    rng, found = np.random.default_rng(0), []
    draw = mg.jit(lambda: rng.random())
    threads = [
        threading.Thread(target=lambda: found.extend([draw() for _ in range(200)]))
        for _ in range(4)
    ]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert sorted(found) == sorted(np.random.default_rng(0).random(800))


def test_a_gradient_passes_through_draws_in_a_loop():
    def walk(scale, rng):
        position = 0.0
        for _ in range(50):
            position += rng.normal(0.0, scale)
        return position

    found = mg.jit(mg.grad(walk))(2.0, np.random.default_rng(0))
    assert found == pytest.approx(np.random.default_rng(0).normal(size=50).sum())


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, x: rng.normal(0, -x[0]),
        lambda rng, x: rng.integers(3, int(x[1])),
        lambda rng, x: rng.poisson(-x[0]),
        lambda rng, x: rng.choice(4, p=x),
        lambda rng, x: rng.weibull(-x),
    ],
)
def test_bad_parameters_are_value_errors(draw, backend):
    for function in (draw, mg.jit(draw, backend=backend)):
        with pytest.raises(ValueError) as caught:
            function(np.random.default_rng(0), X)
        assert not isinstance(caught.value, mg.TraceError)
