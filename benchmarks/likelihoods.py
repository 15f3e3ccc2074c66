"""Gradients of two likelihoods, each beside a peer in the same run.

    pip install jax scipy torch
    python benchmarks/likelihoods.py [MEASURE ...]

Each library runs in a process of its own. A gradient must match the one that is worked out by hand
before it is timed. The libraries take turns, and a time is the lowest median of the rounds.
"""

import multiprocessing
import sys
import time

import numpy as np
from workloads import ROUNDS, median_seconds

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-3, 3, (800, 2))
HEIGHTS = np.sin(POINTS).sum(axis=1) + 0.1 * RNG.standard_normal(800)
THETA = np.log([1.2, 0.8, 0.05])  # the variance, the length scale and the variance of the noise

FEATURES = RNG.standard_normal((1000, 10))
LABELS = (FEATURES @ RNG.standard_normal(10) > RNG.logistic(size=1000)).astype(float)
WEIGHTS = 0.1 * RNG.standard_normal(10)


def checked_seconds(call, expected, **timing) -> float:
    np.testing.assert_allclose(np.asarray(call()), expected, rtol=1e-7)
    time.sleep(0.2)  # until BLAS's threads, which the check may have woken, stop spinning
    return median_seconds(call, **timing)


def covariance(xp, theta, x):
    squares = ((x[:, None] - x) ** 2).sum(-1)
    signal = xp.exp(theta[0]) * xp.exp(-0.5 * squares / xp.exp(2 * theta[1]))
    return signal + xp.exp(theta[2]) * xp.eye(len(x))


def process_gradient() -> np.ndarray:
    """Half the trace of `(K⁻¹ - a aᵀ) dK`, where `a = K⁻¹ y`."""
    matrix, noise = covariance(np, THETA, POINTS), np.exp(THETA[2]) * np.eye(len(POINTS))
    inverse, squares = np.linalg.inv(matrix), ((POINTS[:, None] - POINTS) ** 2).sum(-1)
    outer = inverse - np.outer(inverse @ HEIGHTS, inverse @ HEIGHTS)
    slopes = matrix - noise, (matrix - noise) * squares / np.exp(2 * THETA[1]), noise
    return np.array([np.sum(outer * slope) / 2 for slope in slopes])


def process_seconds(library: str, loss) -> float:
    if library == "minigraph":
        import minigraph as mg

        gradient = mg.jit(mg.grad(lambda *args: loss(np, *args)))
        return checked_seconds(lambda: gradient(THETA, POINTS, HEIGHTS), process_gradient())
    import torch

    torch.set_default_dtype(torch.float64)
    theta, x, y = torch.tensor(THETA, requires_grad=True), *map(torch.tensor, (POINTS, HEIGHTS))
    return checked_seconds(
        lambda: torch.autograd.grad(loss(torch, theta, x, y), theta)[0], process_gradient()
    )


def gaussian_process(library: str) -> float:
    """800 points, with `cholesky` and the general `solve`."""

    def loss(xp, theta, x, y):
        factor = xp.linalg.cholesky(covariance(xp, theta, x))
        weights = xp.linalg.solve(factor.T, xp.linalg.solve(factor, y))
        return y @ weights / 2 + xp.log(xp.diag(factor)).sum()

    return process_seconds(library, loss)


def gaussian_process_in_scipy(library: str) -> float:
    """The same with `cho_factor` and `cho_solve`, which in PyTorch is `cholesky_solve`."""
    from scipy.linalg import cho_factor, cho_solve

    def in_scipy(xp, theta, x, y):
        factor = cho_factor(covariance(xp, theta, x), lower=True)
        return y @ cho_solve(factor, y) / 2 + xp.log(xp.diag(factor[0])).sum()

    def in_torch(xp, theta, x, y):
        factor = xp.linalg.cholesky(covariance(xp, theta, x))
        return y @ xp.cholesky_solve(y[:, None], factor)[:, 0] / 2 + xp.log(xp.diag(factor)).sum()

    return process_seconds(library, in_torch if library == "torch" else in_scipy)


def regression_seconds(library: str, loss) -> float:
    expected = (1 / (1 + np.exp(-FEATURES @ WEIGHTS)) - LABELS) @ FEATURES / len(LABELS)
    if library == "minigraph":
        import minigraph as mg

        gradient = mg.jit(mg.grad(lambda *args: loss(np, *args)))
        return checked_seconds(lambda: gradient(WEIGHTS, FEATURES, LABELS), expected, number=500)
    import jax

    jax.config.update("jax_enable_x64", True)
    gradient = jax.jit(jax.grad(lambda *args: loss(jax.numpy, *args)))
    w, x, y = map(jax.numpy.asarray, (WEIGHTS, FEATURES, LABELS))
    return checked_seconds(lambda: gradient(w, x, y).block_until_ready(), expected, number=500)


def logistic_regression(library: str) -> float:
    """1000 by 10, with `logaddexp`."""

    def loss(xp, w, x, y):
        z = x @ w
        return xp.mean(xp.logaddexp(0, z) - y * z)

    return regression_seconds(library, loss)


def logistic_regression_by_probabilities(library: str) -> float:
    """The same as a textbook writes it."""

    def loss(xp, w, x, y):
        p = 1 / (1 + xp.exp(-(x @ w)))
        return -xp.mean(y * xp.log(p) + (1 - y) * xp.log(1 - p))

    return regression_seconds(library, loss)


MEASURES = {
    gaussian_process: "torch",
    gaussian_process_in_scipy: "torch",
    logistic_regression: "jax",
    logistic_regression_by_probabilities: "jax",
}


def main() -> None:
    for measure, peer in MEASURES.items():
        if sys.argv[1:] and measure.__name__ not in sys.argv:
            continue
        times = dict.fromkeys((peer, "minigraph"), np.inf)
        for library in list(times) * ROUNDS:
            with multiprocessing.get_context("spawn").Pool(1) as process:
                times[library] = min(times[library], process.apply(measure, (library,)))
        figures = ", ".join(f"{name} {seconds * 1e3:.4g} ms" for name, seconds in times.items())
        ratio = times["minigraph"] / times[peer]
        print(f"{measure.__name__}: {figures}; {ratio:.2f} of the peer's time", flush=True)


if __name__ == "__main__":
    main()
