"""Heat spreading through a plate: plain NumPy, with in-place slice updates, under jit."""

import numpy as np

import minigraph as mg


def laplacian(u, dx):
    lap = np.zeros_like(u)
    lap[1:-1, 1:-1] = (
        u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    ) / dx**2
    return lap


def diffuse(u, alpha, dt, steps):
    """Advance `u` in place, and return its mean temperature after each step."""
    dx = 1.0 / (u.shape[0] - 1)
    means = np.empty(steps)
    for step in range(steps):
        u += alpha * dt * laplacian(u, dx)
        u[0, :] = 100.0  # a hot edge
        u[:, -1] = u[:, -2]  # and an insulated one
        means[step] = u.mean()
    return means


def make_arguments(rng):
    return rng.uniform(0, 20, (60, 60)), 0.5, 1e-4, 15


if __name__ == "__main__":
    plate, *rest = make_arguments(np.random.default_rng(0))
    twin = plate.copy()
    means = mg.jit(diffuse)(plate, *rest)
    np.testing.assert_allclose(means, diffuse(twin, *rest))
    np.testing.assert_allclose(plate, twin)
    print(f"The mean temperature rose from {means[0]:.2f} to {means[-1]:.2f}, as in NumPy.")
