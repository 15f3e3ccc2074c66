"""Resident memory over 10,000 training steps, eager and compiled. It reads Linux's /proc."""

import os
from pathlib import Path

import numpy as np

import minigraph as mg
from minigraph import nn, optim

CHECKPOINTS = (100, 1_000, 5_000, 10_000)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(wrap):
    model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 10))
    optimizer, rng = optim.Adam(model.parameters()), np.random.default_rng(0)

    @wrap
    def step(x, labels):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    for done in range(1, CHECKPOINTS[-1] + 1):
        step(rng.random((32, 64), np.float32), rng.integers(10, size=32))
        if done in CHECKPOINTS:
            yield resident_megabytes()


if __name__ == "__main__":
    print("MB after step", *(f"{step:>7}" for step in CHECKPOINTS))
    for mode, wrap in {"eager": lambda step: step, "jit": mg.jit}.items():
        print(f"{mode:>13}", *(f"{size:7.1f}" for size in measure(wrap)), flush=True)
