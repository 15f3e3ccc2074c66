"""Ordinary NumPy programs from different fields, written as their users would, for NumPy alone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import exp, log, sqrt
from scipy.special import ndtr

PROGRAMS = {}


def program(make_arguments):
    def register(function):
        PROGRAMS[function.__name__] = (function, make_arguments)
        return function

    return register


G = 6.674e-3


def accelerations(pos, mass, softening=0.1):
    diff = pos[np.newaxis, :, :] - pos[:, np.newaxis, :]
    inv_r3 = (np.sum(diff**2, axis=-1) + softening**2) ** -1.5
    np.fill_diagonal(inv_r3, 0.0)
    return G * np.einsum("ijk,ij,j->ik", diff, inv_r3, mass)


@program(lambda rng: (rng.normal(size=(20, 3)), rng.normal(size=(20, 3)), rng.random(20), 0.01))
def n_body(pos, vel, mass, dt):
    for _ in range(3):
        vel += accelerations(pos, mass) * dt / 2.0
        pos += vel * dt
        vel += accelerations(pos, mass) * dt / 2.0
    return 0.5 * np.sum(mass[:, None] * vel**2)


SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], dtype=np.float32)
GAMMA = (255 * (np.arange(256) / 255) ** 0.45).astype(np.uint8)


def filter2d(image, kernel):
    rows, cols = image.shape
    padded = np.pad(image, 1, mode="edge")
    out = np.zeros((rows, cols), dtype=np.float32)
    for i in range(3):
        for j in range(3):
            if kernel[i, j] != 0:
                out += kernel[i, j] * padded[i : i + rows, j : j + cols]
    return out


@program(lambda rng: (rng.integers(0, 256, (24, 31, 3), dtype=np.uint8),))
def edge_filter(rgb):
    grey = GAMMA[rgb].astype(np.float32).max(axis=2)
    edges = np.abs(filter2d(grey, SOBEL)) + np.abs(filter2d(grey, SOBEL.T))
    edges[edges < np.percentile(edges, 40)] = 0
    return np.clip(edges / 2, 0, 255).astype(np.uint8)


@program(lambda rng: (rng.uniform(80, 120, 50), 100.0, rng.uniform(0.1, 2, 50), 0.03, 0.2))
def black_scholes(spot, strike, expiry, rate, sigma):
    d1 = (log(spot / strike) + (rate + 0.5 * sigma**2) * expiry) / (sigma * sqrt(expiry))
    d2 = d1 - sigma * sqrt(expiry)
    call = spot * ndtr(d1) - strike * exp(-rate * expiry) * ndtr(d2)
    return {"call": call, "put": call - spot + strike * exp(-rate * expiry)}


@program(lambda rng: (100 + rng.random(), 105.0, 0.05, 0.3))
def american_put(spot, strike, rate, sigma, steps=20):
    dt = 1 / steps
    up = math.exp(sigma * math.sqrt(dt))
    p = (np.exp(rate * dt) - 1 / up) / (up - 1 / up)
    prices = spot * up ** np.arange(-steps, steps + 1, 2)
    values = np.maximum(strike - prices, 0)
    for _ in range(steps):
        prices = prices[:-1] * up
        held = np.exp(-rate * dt) * (p * values[1:] + (1 - p) * values[:-1])
        values = np.maximum(held, strike - prices)
    return values[0]


def lorenz(state, sigma=10.0, rho=28.0, beta=8 / 3):
    x, y, z = state
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


@program(lambda rng: (rng.normal(size=3), 0.01))
def runge_kutta(y0, h, steps=10):
    path = np.zeros((steps + 1, len(y0)))
    path[0] = y = np.asarray(y0, dtype=float)
    for i in range(steps):
        k1 = lorenz(y)
        k2 = lorenz(y + h / 2 * k1)
        k3 = lorenz(y + h / 2 * k2)
        k4 = lorenz(y + h * k3)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[i + 1] = y
    return path


class KalmanFilter:
    def __init__(self, dt, noise):
        self.F = np.array([[1, dt], [0, 1]])
        self.H = np.array([[1.0, 0.0]])
        self.Q, self.R = 1e-3 * np.eye(2), np.array([[noise]])
        self.x, self.P = np.zeros(2), np.eye(2)

    def step(self, measured):
        self.x = self.F.dot(self.x)
        self.P = self.F @ self.P @ self.F.T + self.Q
        gain = self.P @ self.H.T @ np.linalg.inv(self.H @ self.P @ self.H.T + self.R)
        self.x += gain @ (measured - self.H @ self.x)
        self.P = (np.eye(2) - gain @ self.H) @ self.P
        return self.x.copy()


@program(lambda rng: (np.arange(8) + rng.normal(size=8), 0.5))
def tracking(measurements, dt):
    kalman = KalmanFilter(dt, noise=1.0)
    return np.array([kalman.step(each) for each in measurements])


@program(lambda rng: (np.sin(np.arange(1024) * 0.7) + rng.normal(size=1024), 8000.0))
def spectrogram(signal, rate, size=128):
    window = np.hanning(size)
    starts = np.arange(0, len(signal) - size + 1, size // 2)
    frames = signal[starts[:, None] + np.arange(size)] * window
    with np.errstate(divide="ignore"):
        power = 10 * np.log10(np.abs(np.fft.rfft(frames, axis=1)) ** 2)
    hertz = np.fft.rfftfreq(size, d=1 / rate)
    return power, hertz[np.argmax(power, axis=1)]


@dataclass
class Classifier:
    weights: np.ndarray
    bias: np.ndarray
    seen: float = 0.0

    def probabilities(self, x):
        logits = x @ self.weights + self.bias
        e = np.exp(logits - logits.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)


@program(
    lambda rng: (
        Classifier(rng.normal(size=(4, 3)), np.zeros(3)),
        rng.normal(size=(30, 4)),
        rng.integers(0, 3, 30),
    )
)
def softmax_regression(model, x, labels, rate=0.1):
    n = len(labels)
    p = model.probabilities(x)
    loss = -np.log(p[np.arange(n), labels]).mean()
    error = (p - np.eye(3)[labels]) / n
    model.weights -= rate * x.T @ error
    model.bias = model.bias - rate * error.sum(0)
    model.seen += n
    return loss, (p.argmax(1) == labels).mean()


@program(lambda rng: (rng.integers(0, 12, 60), rng.integers(0, 12, 60), 12))
def page_rank(sources, targets, pages, damping=0.85):
    degree = np.bincount(sources, minlength=pages)
    rank = np.full(pages, 1 / pages)
    for _ in range(6):
        incoming = np.zeros(pages)
        np.add.at(incoming, targets, rank[sources] / degree[sources])
        rank = (1 - damping) / pages + damping * (incoming + rank[degree == 0].sum() / pages)
    return rank, np.argsort(-rank, kind="stable")[:3]


@program(lambda rng: (np.log(rng.dirichlet(np.ones(3), 3)), rng.normal(size=(7, 3))))
def viterbi(transitions, emissions):
    length, states = emissions.shape
    score = emissions[0]
    back = np.zeros((length, states), dtype=int)
    for t in range(1, length):
        candidates = score[:, None] + transitions
        back[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + emissions[t]
    path = np.empty(length, dtype=int)
    path[-1] = np.argmax(score)
    for t in range(length - 2, -1, -1):
        path[t] = back[t + 1, path[t + 1]]
    return path


@program(lambda rng: (rng.random((16, 16)) < 0.4,))
def game_of_life(board):
    for _ in range(4):
        shifts = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if (i, j) != (0, 0)]
        neighbours = sum(np.roll(board, shift, axis=(0, 1)).astype(int) for shift in shifts)
        board = (neighbours == 3) | (board & (neighbours == 2))
    return board, np.count_nonzero(board)


@program(lambda rng: (np.where(rng.random((40, 3)) < 0.1, np.nan, rng.normal(size=(40, 3))),))
def survey_summary(table):
    filled = np.where(np.isnan(table), np.nanmedian(table, axis=0), table)
    z = (filled - filled.mean(0)) / filled.std(0, ddof=1)
    typical = filled[np.all(np.abs(z) < 2, axis=1)]
    design = np.column_stack([np.ones(len(filled)), filled[:, :2]])
    coefficients, *_ = np.linalg.lstsq(design, filled[:, 2], rcond=None)
    counts, edges = np.histogram(typical[:, 0], bins=5)
    return np.corrcoef(typical, rowvar=False), coefficients, counts, edges
