"""Jacobians, Hessians and per-sample gradients, each beside a peer in the same run.

    pip install jax torch
    python benchmarks/transforms.py [MEASURE ...]

Each library runs in a process of its own, with an empty kernel cache. The libraries take turns,
and a time is the lowest median of the rounds. Their results are compared too.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import timeit

import numpy as np

ROUNDS = 3
STEPS, DT = 300, 0.05
RATES, START = np.array([1.1, 0.4, 0.1, 0.4]), np.array([10.0, 5.0])
OBSERVED = 5 + np.random.default_rng(0).normal(size=(STEPS + 1, 2))


def runge_kutta_step(xp, y, p):
    def slope(y):
        return xp.array([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])

    k1 = slope(y)
    k2 = slope(y + DT / 2 * k1)
    k3 = slope(y + DT / 2 * k2)
    k4 = slope(y + DT * k3)
    return y + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def trajectory(p):
    ys = np.empty((STEPS + 1, 2))
    ys[0] = y = START
    for i in range(STEPS):
        y = runge_kutta_step(np, y, p)
        ys[i + 1] = y
    return ys.ravel()


def scanned_trajectory(p):
    import jax
    import jax.numpy as jnp

    def step(y, _):
        y = runge_kutta_step(jnp, y, p)
        return y, y

    _, ys = jax.lax.scan(step, jnp.asarray(START), length=STEPS)
    return jnp.concatenate([START[None], ys]).ravel()


def squared_error(solve):
    return lambda p: ((solve(p) - OBSERVED.ravel()) ** 2).sum()


def compiled_by_jax(transform, function):
    import jax

    jax.config.update("jax_enable_x64", True)
    compiled, rates = jax.jit(getattr(jax, transform)(function)), jax.numpy.asarray(RATES)
    return lambda: [compiled(rates).block_until_ready()]


def compiled_by_minigraph(transform, function):
    import minigraph as mg

    compiled = mg.jit(getattr(mg, transform)(function))
    return lambda: [compiled(RATES)]


def ode_jacobian(library: str):
    """602 x 4: each point of the trajectory of the Lotka-Volterra equations, for each rate."""
    if library == "jax":
        return compiled_by_jax("jacfwd", scanned_trajectory)
    return compiled_by_minigraph("jacobian", trajectory)


def ode_hessian(library: str):
    if library == "jax":
        return compiled_by_jax("hessian", squared_error(scanned_trajectory))
    return compiled_by_minigraph("hessian", squared_error(trajectory))


def per_sample_gradients(library: str):
    """A network of 64, 128 and 10 units with a cross-entropy loss, on 256 examples."""
    rng = np.random.default_rng(0)
    shapes = (64, 128), (128,), (128, 10), (10,)
    weights = [rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]
    xs = rng.normal(size=(256, 64)).astype(np.float32)
    targets = np.eye(10, dtype=np.float32)[rng.integers(10, size=256)]
    if library == "torch":
        import torch as xp

        weights, xs, targets = list(map(xp.tensor, weights)), xp.tensor(xs), xp.tensor(targets)
    else:
        import minigraph as xp

    def loss(weights, x, target):
        w1, b1, w2, b2 = weights
        logits = xp.tanh(x @ w1 + b1) @ w2 + b2
        return xp.log(xp.exp(logits).sum()) - (logits * target).sum()

    if library == "torch":
        gradients = xp.func.vmap(xp.func.grad(loss), (None, 0, 0))
    else:
        gradients = xp.jit(xp.vmap(xp.grad(loss), (None, 0, 0)))
    return lambda: gradients(weights, xs, targets)


MEASURES = {ode_jacobian: "jax", ode_hessian: "jax", per_sample_gradients: "torch"}


def timed(measure, library: str) -> tuple[float, float, list[np.ndarray]]:
    """The seconds of a later call and of the first, and the results."""
    call, start = measure(library), time.perf_counter()
    results = call()
    first = time.perf_counter() - start
    later = statistics.median(timeit.repeat(call, number=5, repeat=41)) / 5
    return later, first, list(map(np.asarray, results))


def main() -> None:
    for measure, peer in MEASURES.items():
        if sys.argv[1:] and measure.__name__ not in sys.argv:
            continue
        times, results = dict.fromkeys((peer, "minigraph"), (np.inf, np.inf)), {}
        for library in list(times) * ROUNDS:
            with (
                tempfile.TemporaryDirectory() as os.environ["MINIGRAPH_CACHE_DIR"],
                multiprocessing.get_context("spawn").Pool(1) as process,
            ):
                *seconds, results[library] = process.apply(timed, (measure, library))
            times[library] = tuple(map(min, times[library], seconds))
        for ours, theirs in zip(results["minigraph"], results[peer], strict=True):
            tolerance = np.finfo(ours.dtype).eps ** 0.5 * np.abs(theirs).max()
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
        figures = ", ".join(
            f"{library} {later * 1e3:.4g} ms (first call {first:.2g} s)"
            for library, (later, first) in times.items()
        )
        ratio = times["minigraph"][0] / times[peer][0]
        print(f"{measure.__name__}: {figures}; {ratio:.2f} of the peer's time", flush=True)


if __name__ == "__main__":
    main()
