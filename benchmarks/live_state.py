"""What it costs that `jit` follows state, draws and changing sizes.

    pip install numba
    python benchmarks/live_state.py

A time is the lowest of several rounds, in which the contenders take turns.
"""

import math
import time
import tracemalloc

import numba
import numpy as np

import minigraph as mg

ROUNDS = 9


def best(*works, calls: int) -> list[float]:
    """Microseconds for each call."""

    def once(work) -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) / calls * 1e6

    rounds = [[once(work) for work in works] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


class Particle:
    def __init__(self):
        self.x, self.v, self.t, self.steps = np.ones(3), np.zeros(3), 0.0, 0

    def step(self, dt):
        self.v -= dt * self.x
        self.x = self.x + dt * self.v
        self.t += dt
        self.steps += 1

    compiled_step = mg.jit(step)


def advance(x, v, dt):
    v = v - dt * x
    return x + dt * v, v


def method() -> None:
    particle, function, calls = Particle(), mg.jit(advance), range(2000)
    x, v = np.ones(3), np.zeros(3)
    plain, ours, stateless = best(
        lambda: [particle.step(0.01) for _ in calls],
        lambda: [particle.compiled_step(0.01) for _ in calls],
        lambda: [function(x, v, 0.01) for _ in calls],
        calls=len(calls),
    )
    print(f"A method that updates four attributes: {ours:.1f} µs; plain {plain:.1f} µs")
    print(f"  {ours - stateless:.1f} µs more than a jit function without state, {stateless:.1f} µs")


def metropolis(rng, steps):
    x, chain = 0.0, np.empty(steps)
    for i in range(steps):
        proposal = x + rng.normal()
        if rng.random() < math.exp(0.5 * (x * x - proposal * proposal)):
            x = proposal
        chain[i] = x
    return chain


def chain() -> None:
    steps, rng = 100_000, np.random.default_rng(0)
    functions = numba.njit(metropolis), mg.jit(metropolis)
    for function in functions:
        expected = metropolis(np.random.default_rng(1), steps)
        np.testing.assert_array_equal(function(np.random.default_rng(1), steps), expected)
    theirs, ours = best(*(lambda f=f: f(rng, steps) for f in functions), calls=1000)
    print(
        f"100,000 Metropolis steps: {ours:.2f} ms; Numba {theirs:.2f} ms; ratio {ours / theirs:.2f}"
    )


def standardise(x):
    return (x - x.mean()) / 2 + 1


def lengths() -> None:
    arrays, function = [np.arange(float(n)) for n in range(10, 210)], mg.jit(standardise)
    first = time.perf_counter()
    for x in arrays:
        np.testing.assert_allclose(function(x), standardise(x))
    first = time.perf_counter() - first
    plain, ours = best(
        *(lambda f=f: [f(x) for x in arrays] for f in (standardise, function)), calls=200
    )
    print(f"200 lengths in turn: {ours:.1f} µs; NumPy {plain:.1f} µs; ratio {ours / plain:.2f}")
    print(f"  the first pass takes {first:.2f} s in all")


def table() -> None:
    embeddings = np.ones((390_625, 64))
    lookup = mg.jit(lambda ids: embeddings[ids].sum(0))
    tracemalloc.start()
    held = {}
    for size in range(1, 101):
        lookup(np.arange(size))
        held[size] = tracemalloc.get_traced_memory()[0] / 1e6
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    print(f"Beside a captured table of 200 MB: {held[10]:.1f} MB after 10 batch sizes,")
    print(f"  {held[100]:.1f} MB after 100, and {peak:.1f} MB at the peak")


if __name__ == "__main__":
    for benchmark in (method, chain, lengths, table):
        benchmark()
