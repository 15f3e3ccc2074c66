"""Fit the rates of a predator-prey model, with standard errors from the Hessian.

The solver is a plain Python loop. It is compiled and differentiated twice as it stands.
"""

import numpy as np
from scipy.optimize import minimize

import minigraph as mg

NAMES = ("prey births", "predation", "predator births", "predator deaths")
STEPS, DT, NOISE = 300, 0.05, 0.5


def slope(y, rates):
    prey, predators = y
    a, b, c, d = rates
    return np.array([(a - b * predators) * prey, (c * prey - d) * predators])


def solve(rates):
    """The populations after each step of the classical Runge-Kutta method."""
    ys = np.empty((STEPS + 1, 2))
    ys[0] = y = np.array([10.0, 5.0])
    for i in range(STEPS):
        k1 = slope(y, rates)
        k2 = slope(y + DT / 2 * k1, rates)
        k3 = slope(y + DT / 2 * k2, rates)
        k4 = slope(y + DT * k3, rates)
        y = y + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        ys[i + 1] = y
    return ys


def negative_log_likelihood(rates, counted):
    return np.sum((solve(rates) - counted) ** 2) / (2 * NOISE**2)


if __name__ == "__main__":
    truth = np.array([1.1, 0.4, 0.1, 0.4])
    counted = solve(truth) + np.random.default_rng(0).normal(0, NOISE, (STEPS + 1, 2))

    objective = mg.jit(mg.value_and_grad(negative_log_likelihood))
    hessian = mg.jit(mg.hessian(negative_log_likelihood))
    guess, options = [1.0, 0.35, 0.12, 0.45], {"gtol": 1e-2}
    fit = minimize(
        objective, guess, (counted,), "trust-exact", jac=True, hess=hessian, options=options
    )
    # At the optimum, the inverse of the Hessian estimates the covariance of the rates.
    errors = np.sqrt(np.diag(np.linalg.inv(hessian(fit.x, counted))))

    assert fit.success, fit.message
    assert np.all(np.abs(fit.x - truth) < 3 * errors)
    for name, found, error, true in zip(NAMES, fit.x, errors, truth, strict=True):
        print(f"{name:>15} {found:.4f} +- {error:.4f}  (true: {true})")
