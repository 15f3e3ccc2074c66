"""Fit a Gaussian process that is written with SciPy, by the gradient of its marginal likelihood."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm

import minigraph as mg

NAMES = ("amplitude", "length scale", "noise")
PRIOR = norm(loc=0, scale=3)  # of the logarithm of each


def kernel(logs, a, b):
    amplitude, length, _ = np.exp(logs)
    return amplitude**2 * np.exp(-0.5 * cdist(a, b, "sqeuclidean") / length**2)


def factorised(logs, x):
    return cho_factor(kernel(logs, x, x) + np.exp(2 * logs[2]) * np.eye(len(x)), lower=True)


def negative_log_posterior(logs, x, y):
    factor, lower = factorised(logs, x)
    misfit = 0.5 * y @ cho_solve((factor, lower), y)
    return misfit + np.log(np.diag(factor)).sum() - PRIOR.logpdf(logs).sum()


@mg.jit
def predict(logs, x, y, new):
    return kernel(logs, new, x) @ cho_solve(factorised(logs, x), y)


if __name__ == "__main__":
    rng, truth = np.random.default_rng(0), np.log([1.5, 0.8, 0.1])
    points = rng.uniform(-3, 3, (300, 2))
    covariance = kernel(truth, points, points) + 1e-8 * np.eye(len(points))
    heights = np.linalg.cholesky(covariance) @ rng.standard_normal(len(points))
    x, y = points[:250], heights[:250] + rng.normal(0, np.exp(truth[2]), 250)

    objective = mg.jit(mg.value_and_grad(negative_log_posterior))
    fit = minimize(objective, np.zeros(3), (x, y), "L-BFGS-B", jac=True, bounds=[(-5, 5)] * 3)
    errors = np.sqrt(np.diag(np.linalg.inv(mg.hessian(negative_log_posterior)(fit.x, x, y))))
    missed = np.sqrt(np.mean((predict(fit.x, x, y, points[250:]) - heights[250:]) ** 2))

    assert fit.success, fit.message
    assert np.isclose(fit.fun, negative_log_posterior(fit.x, x, y))  # as plain SciPy computes it
    assert np.all(np.abs(fit.x - truth) < 3 * errors)
    assert missed < 0.2 * heights.std()
    for name, found, error, true in zip(NAMES, np.exp(fit.x), errors, np.exp(truth), strict=True):
        print(f"{name:>12} {found:.3f} +- {error:.0%}  (true: {true:.1f})")
    print(f"Error on 50 new points: {missed:.3f}, where the heights vary by {heights.std():.3f}")
