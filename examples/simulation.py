"""A simulation as an ordinary class. Its fields, counter, generator and history live in `self`."""

import numpy as np

import minigraph as mg


class Wave:
    """A damped string that is shaken at random."""

    def __init__(self, points, seed):
        self.u = np.sin(np.linspace(0, np.pi, points))
        self.previous = self.u.copy()
        self.damping = 0.001
        self.steps = 0
        self.energies = []
        self.rng = np.random.default_rng(seed)

    def energy(self):
        return float(np.sum(np.diff(self.u) ** 2 + (self.u - self.previous)[1:] ** 2))

    @mg.jit
    def step(self):
        u, new = self.u, self.previous
        velocity = (1 - self.damping) * (u[1:-1] - new[1:-1])
        new[1:-1] = u[1:-1] + velocity + 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
        new[self.rng.integers(1, len(u) - 1)] += self.rng.normal(0, 1e-4)
        self.u, self.previous = new, u
        self.steps += 1
        self.energies.append(self.energy())
        if self.steps % 500 == 0:
            print(f"step {self.steps}: energy {self.energies[-1]:.5f}")


if __name__ == "__main__":
    wave, twin = Wave(200, seed=1), Wave(200, seed=1)
    for _ in range(1000):
        wave.step()
        Wave.step.__wrapped__(twin)  # the plain method
        if wave.steps == 600:
            wave.damping = twin.damping = 0.01
    np.testing.assert_array_equal(wave.u, twin.u)
    np.testing.assert_allclose(wave.energies, twin.energies)
    print(f"After {wave.steps} steps, the string is where plain NumPy has it.")
