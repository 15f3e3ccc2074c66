"""Fit a damped wave with SciPy. The loss is plain NumPy, and its exact gradient is compiled."""

import numpy as np
from scipy.optimize import minimize

import minigraph as mg

NAMES = ("amplitude", "decay", "frequency", "phase")


def wave(parameters, t):
    amplitude, decay, frequency, phase = parameters
    return amplitude * np.exp(-decay * t) * np.cos(frequency * t + phase)


def loss(parameters, t, measured):
    return np.mean((wave(parameters, t) - measured) ** 2)


if __name__ == "__main__":
    truth, t = np.array([2.0, 0.4, 3.0, 0.5]), np.linspace(0, 6, 500)
    measured = wave(truth, t) + np.random.default_rng(0).normal(0, 0.05, t.size)

    objective = mg.jit(mg.value_and_grad(loss))
    fit = minimize(objective, x0=[1.0, 0.2, 2.7, 0.0], args=(t, measured), jac=True)

    assert fit.success, fit.message
    np.testing.assert_allclose(fit.x, truth, atol=0.03)
    print(f"Mean squared error {fit.fun:.5f} after {fit.nfev} evaluations")
    for name, found, true in zip(NAMES, fit.x, truth, strict=True):
        print(f"{name:>10} {found:6.3f}  (true: {true})")
