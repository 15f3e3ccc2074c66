"""The Mandelbrot set: plain NumPy, with complex numbers and assignment through masks, under jit."""

import numpy as np

import minigraph as mg


def escape_times(left, right, bottom, top, width=72, height=25, rounds=24):
    x = np.linspace(left, right, width)
    y = np.linspace(bottom, top, height)
    c = x[None, :] + 1j * y[:, None]
    z = np.zeros(c.shape, dtype=complex)
    times = np.full(c.shape, rounds, dtype=np.int32)
    inside = np.ones(c.shape, dtype=bool)
    for i in range(rounds):
        z[inside] = z[inside] ** 2 + c[inside]
        escaped = inside & (np.abs(z) > 2)
        times[escaped] = i
        inside &= ~escaped
    return times


def make_arguments(rng):
    return -2.1 + rng.uniform(0, 0.01), 0.7, -1.2, 1.2


if __name__ == "__main__":
    window = make_arguments(np.random.default_rng(0))
    times = mg.jit(escape_times)(*window)
    np.testing.assert_array_equal(times, escape_times(*window))
    print("\n".join("".join(" .:-=+*%#"[n // 3] for n in row) for row in times))
