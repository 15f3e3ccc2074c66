"""Programs of scalar loops, as people write them for Numba. `scalar_loops.py` times them."""

import math

import numpy as np


def mandelbrot(width, height, most):
    counts = np.zeros((height, width), np.int32)
    for row in range(height):
        for column in range(width):
            cx = -2.0 + 2.6 * column / width
            cy = -1.2 + 2.4 * row / height
            x = y = 0.0
            steps = 0
            while steps < most:
                x, y = x * x - y * y + cx, 2.0 * x * y + cy
                if x * x + y * y > 4.0:
                    break
                steps += 1
            counts[row, column] = steps
    return counts


def gravity(places, masses, softening):
    n = len(masses)
    forces = np.zeros((n, 3))
    for i in range(n):
        for j in range(i + 1, n):
            dx = places[j, 0] - places[i, 0]
            dy = places[j, 1] - places[i, 1]
            dz = places[j, 2] - places[i, 2]
            squared = dx * dx + dy * dy + dz * dz + softening
            pull = masses[i] * masses[j] / (squared * math.sqrt(squared))
            forces[i, 0] += pull * dx
            forces[i, 1] += pull * dy
            forces[i, 2] += pull * dz
            forces[j, 0] -= pull * dx
            forces[j, 1] -= pull * dy
            forces[j, 2] -= pull * dz
    return forces


def edit_distance(first, second):
    above = np.arange(len(second) + 1)
    row = np.zeros_like(above)
    for i in range(1, len(first) + 1):
        row[0] = i
        for j in range(1, len(second) + 1):
            cost = 0 if first[i - 1] == second[j - 1] else 1
            row[j] = min(above[j] + 1, row[j - 1] + 1, above[j - 1] + cost)
        above, row = row, above
    return above[-1]


def sieve(limit):
    is_prime = np.ones(limit + 1, np.bool_)
    count = 0
    for n in range(2, limit + 1):
        if is_prime[n]:
            count += 1
            for multiple in range(n * n, limit + 1, n):
                is_prime[multiple] = False
    return count


def heap_sort(values):
    start, end = len(values) // 2, len(values)
    while end > 1:
        if start > 0:
            start -= 1
        else:
            end -= 1
            values[0], values[end] = values[end], values[0]
        root = start
        while 2 * root + 1 < end:
            child = 2 * root + 1
            if child + 1 < end and values[child] < values[child + 1]:
                child += 1
            if values[root] >= values[child]:
                break
            values[root], values[child] = values[child], values[root]
            root = child


def sparse_product(starts, columns, entries, x):
    y = np.empty(len(starts) - 1)
    for row in range(len(y)):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            total += entries[at] * x[columns[at]]
        y[row] = total
    return y


def components(edges, nodes):
    parent = np.arange(nodes)
    count = nodes
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        if a != b:
            parent[max(a, b)] = min(a, b)
            count -= 1
    return count, parent


def black_scholes(spots, strikes, years, rate, volatility):
    prices = np.empty_like(spots)
    for i in range(len(spots)):
        spread = volatility * math.sqrt(years[i])
        d1 = (math.log(spots[i] / strikes[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        d2 = d1 - spread
        n1 = 0.5 + 0.5 * math.erf(d1 / math.sqrt(2.0))
        n2 = 0.5 + 0.5 * math.erf(d2 / math.sqrt(2.0))
        prices[i] = spots[i] * n1 - strikes[i] * math.exp(-rate * years[i]) * n2
    return prices


def van_der_pol(x, v, damping, dt, steps):
    """The oscillator's path, by fourth-order Runge-Kutta."""

    def push(x, v):
        return damping * (1.0 - x * x) * v - x

    path = np.empty((steps, 2))
    for step in range(steps):
        a1 = push(x, v)
        v2 = v + 0.5 * dt * a1
        a2 = push(x + 0.5 * dt * v, v2)
        v3 = v + 0.5 * dt * a2
        a3 = push(x + 0.5 * dt * v2, v3)
        v4 = v + dt * a3
        a4 = push(x + dt * v3, v4)
        x, v = x + dt / 6 * (v + 2 * v2 + 2 * v3 + v4), v + dt / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        path[step, 0] = x
        path[step, 1] = v
    return path


def gauss_seidel(grid, tolerance, most):
    rows, columns = grid.shape
    for sweep in range(most):
        change = 0.0
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                new = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])
                change = max(change, abs(new - grid[i, j]))
                grid[i, j] = new
        if change < tolerance:
            return sweep + 1
    return most


def sparse_arguments(rng, size=100_000):
    starts = np.concatenate([[0], rng.integers(5, 35, size).cumsum()])
    columns = rng.integers(size, size=starts[-1], dtype=np.int32)
    return starts, columns, rng.random(starts[-1]), rng.random(size)


def option_arguments(rng, size=150_000):
    spots, strikes = rng.uniform(50, 150, size), rng.uniform(50, 150, size)
    return spots, strikes, rng.uniform(0.1, 3, size), 0.03, 0.25


# Each program, with what makes its arguments from a random generator.
PROGRAMS = {
    mandelbrot: lambda rng: (400, 300, 100),
    gravity: lambda rng: (rng.normal(size=(1800, 3)), rng.random(1800), 1e-3),
    edit_distance: lambda rng: tuple(rng.integers(4, size=n, dtype=np.uint8) for n in (2000, 2200)),
    sieve: lambda rng: (2_000_000,),
    heap_sort: lambda rng: (rng.random(70_000),),
    sparse_product: sparse_arguments,
    components: lambda rng: (rng.integers(200_000, size=(300_000, 2)), 200_000),
    black_scholes: option_arguments,
    van_der_pol: lambda rng: (2.0, 0.0, 1.5, 1e-3, 250_000),
    gauss_seidel: lambda rng: (rng.random((200, 200)), 1e-6, 40),
}
