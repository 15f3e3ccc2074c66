"""Resident memory over 100,000 calls, and over 2,000 different shapes. It reads Linux's /proc."""

import gc
import os
from pathlib import Path

import numpy as np

import minigraph as mg

CALLS = (1_000, 10_000, 50_000, 100_000)
SHAPES = (250, 500, 1_000, 2_000)


def resident_megabytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def program(x):
    return mg.sum(mg.tanh(x * 2) - mg.max(x, axis=1, keepdims=True), axis=0)


def callers():
    graph, executor = mg.trace(program, mg.Spec(("m", "n"), mg.float32)), mg.Executor()
    return {
        "eager": lambda x: program(mg.asarray(x)),
        "jit": mg.jit(program),
        "Executor.run": lambda x: executor.run(graph, {"x": x}),
    }


def same_shape(_):
    return 8, 16


def new_shape(number):
    """From 10 kB to 1 MB, in no order."""
    return 20 + number * 611 % 2_000, 128


def measure(call, shape_of, checkpoints):
    for done in range(1, checkpoints[-1] + 1):
        call(np.ones(shape_of(done), np.float32))
        if done in checkpoints:
            yield resident_megabytes()


if __name__ == "__main__":
    for title, shape_of, checkpoints in (("call", same_shape, CALLS), ("shape", new_shape, SHAPES)):
        print(f"{'MB after ' + title:>14}", *(f"{done:>7}" for done in checkpoints))
        for mode, call in callers().items():
            sizes = measure(call, shape_of, checkpoints)
            print(f"{mode:>14}", *(f"{size:7.1f}" for size in sizes), flush=True)
