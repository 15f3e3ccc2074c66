"""Plain NumPy functions of a vector of 4 floats, which between them use every kind of region."""

import math

import numpy as np

import minigraph as mg

TABLE = np.arange(12.0).reshape(4, 3) / 7


def straight(x):
    return np.tanh(x @ TABLE) * np.sum(x**2) + np.cumsum(x)[1:]


def by_math(x):
    return math.exp(x[0]) * math.hypot(x[1], 2) + math.log(2 + x[2], 3) * max(x[2], x[3])


def writes(x):
    y = np.zeros((2, 4))
    y[0] = x
    y[1, ::2] = x[:2] * x[2:]
    y[:, 1] *= x[3]
    return y


def recurrence(x):
    y = np.zeros(12)
    for i in range(1, 12):
        y[i] = 0.5 * np.tanh(y[i - 1]) + x[i % 4]
    return y


def nested_loops(x):
    a = np.outer(np.sin(np.arange(10.0)), np.ones(10)) * x[0] + np.eye(10) * (4 + x[1] ** 2)
    for i in range(10):
        for j in range(i):
            a[i, j] -= 0.1 * (a[i, :j] @ a[:j, j]) * x[2]
    return a[-1]


def branch_on_the_index(x):
    total = x
    for i in range(10):
        if i % 3 == 0:
            total = np.sin(total)
            total += x
        else:
            total = total * 0.9
    return total


def branch_on_the_data(x):
    if x[0] > 0:
        return np.sqrt(x[0]) * x
    return np.exp(x)


def until_converged(x):
    target = 2 + x @ x
    root = target
    while abs(root * root - target) > 1e-13:
        root = (root + target / root) / 2
    return root


def early_exit(x):
    total = 0.0
    for i in range(20):
        total = total + x[i % 4] ** 2
        if total > 2:
            break
    return total


def looked_up(x):
    return np.outer(x, x)[np.argmax(x)] * TABLE[np.argmin(x), 1]


def masked(x):
    return np.sum(x[x > 0] ** 3) + x


def growing(x):
    y = x[:1]
    for i in range(10):
        y = np.concatenate([y, np.sin(y[-1:]) * x[i % 4]])
    return np.sum(y**2)


def scanned(x):
    def step(carry, row):
        return np.sin(carry * row[0]) + x[0], carry * row

    last, rows = mg.scan(step, 0.5, TABLE * x[:, None], reverse=True)
    return rows * last


def counted_while(x):
    return mg.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, np.cos(c[1]) * x), (0, x))[1]


def solved(x):
    return np.linalg.solve(TABLE.T @ TABLE + np.eye(3), x[:3]) * np.linalg.det(np.diag(x) + 1)


PROGRAMS = [
    *(straight, writes, recurrence, nested_loops, branch_on_the_index, branch_on_the_data),
    *(until_converged, early_exit, looked_up, masked, growing, scanned, counted_while, solved),
    by_math,
]
# Those in which all examples take one path, and have arrays of one size.
UNIFORM = [
    *(straight, writes, recurrence, nested_loops, branch_on_the_index),
    *(growing, scanned, counted_while, solved),
]
