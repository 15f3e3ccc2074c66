"""minigraph beside NumPy, PyTorch, torch.compile and JAX, on the same programs in one run.

    pip install array-api-compat jax torch
    python benchmarks/peers.py [PROGRAM ...]

Each library runs in a process of its own, so that their thread pools do not compete. A result must
match NumPy's in double precision before it is timed. A time includes allocating the result.
The first round starts with empty caches, and gives the times of the first calls.
"""

import functools
import importlib.util
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import timeit

import numpy as np

PEERS = ("numpy", "torch", "torch.compile", "jax")
ROUNDS = 3


def spread(*shape: int, scale: float = 1.0) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32) * np.float32(scale)


PROGRAMS = {
    "sinc": (lambda xp, x: xp.sinc(x), lambda: spread(4_000_000, scale=10)),
    "decibels": (lambda xp, x: 10 * xp.log10(x * x + 1e-9), lambda: spread(4_000_000)),
    "angle": (lambda xp, z: xp.angle(z), lambda: spread(4_000_000).view(np.complex64)),
    "wave_packet": (
        lambda xp, x: xp.exp(-0.5 * x * x) * xp.cos(math.tau * x),
        lambda: spread(4_000_000),
    ),
    "soft_clip": (lambda xp, x: 0.8 * xp.tanh(x / 0.8), lambda: spread(2000, 2000)),
    "softmax": (
        lambda xp, x: (e := xp.exp(x - xp.max(x, axis=1)[:, None])) / xp.sum(e, axis=1)[:, None],
        lambda: spread(4000, 1000),
    ),
    "z_scores": (
        lambda xp, x: (x - xp.mean(x, axis=0)) / xp.std(x, axis=0),
        lambda: spread(80_000, 48),
    ),
    "distances": (
        lambda xp, x: xp.sqrt(xp.sum((x[:, None] - x) ** 2, axis=-1)),
        lambda: spread(1500, 3),
    ),
    "blur": (
        lambda xp, x: (x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2]) / 4,
        lambda: spread(1999, 2001),
    ),
    "unit_vectors": (
        lambda xp, x: x / xp.sqrt(xp.sum(x * x, axis=-1, keepdims=True)),
        lambda: spread(1_000_003, 3),
    ),
    "symmetrise": (lambda xp, x: (x + x.T) / 2, lambda: spread(2001, 2001)),
    "self_attention": (
        lambda xp, x: (e := xp.exp(x @ x.mT)) / xp.sum(e, axis=-1, keepdims=True) @ x,
        lambda: spread(16, 256, 64, scale=0.2),
    ),
    "argsort": (lambda xp, x: xp.argsort(x, stable=True), lambda: spread(1000, 1000)),
}


def prepare(library: str, program):
    """A function that takes a NumPy array and returns the call to be timed."""
    if library == "jax":
        import jax

        compiled = jax.jit(functools.partial(program, jax.numpy))
        return lambda x: functools.partial(
            lambda held: compiled(held).block_until_ready(), jax.numpy.asarray(x)
        )
    if library.startswith("torch"):
        import array_api_compat.torch as xp
        import torch

        torch.compiler.reset()
        wrap = torch.compile if library == "torch.compile" else None
    elif library == "numpy":
        xp, wrap = np, None
    else:
        import minigraph as xp

        wrap = xp.jit if library == "mg.jit" else None
    function = functools.partial(program, xp)
    function = wrap(function) if wrap else function
    return lambda x: functools.partial(function, xp.asarray(x))


def measure(library: str, names: list[str]) -> dict[str, tuple[float, float]]:
    """The time of each program's first call, and of later ones."""
    times = {}
    for name in names:
        program, make = PROGRAMS[name]
        x = make()
        call = prepare(library, program)(x)
        first = timeit.timeit(call, number=1)
        truth = program(np, x.astype(np.promote_types(x.dtype, np.float64)))
        np.testing.assert_allclose(np.asarray(call()), truth, atol=1e-4)
        time.sleep(0.2)  # until BLAS's threads, which the check may have woken, stop spinning
        times[name] = first, statistics.median(timeit.repeat(call, number=1, repeat=25))
    return times


def main() -> None:
    names = sys.argv[1:] or list(PROGRAMS)
    peers = [peer for peer in PEERS if importlib.util.find_spec(peer.partition(".")[0])]
    rounds = {library: [] for library in [*peers, "eager", "mg.jit"]}
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(MINIGRAPH_CACHE_DIR=cache, TORCHINDUCTOR_CACHE_DIR=cache)
        for library in list(rounds) * ROUNDS:
            with multiprocessing.get_context("spawn").Pool(1) as process:
                rounds[library].append(process.apply(measure, (library, names)))
    print(f"| ms | {' | '.join(rounds)} | lead |\n|{'---|' * (len(rounds) + 2)}")
    leads, eager_leads = [], []
    for name in names:
        best = {library: min(r[name][1] for r in each) for library, each in rounds.items()}
        leads.append(min(best[peer] for peer in peers) / best["mg.jit"])
        eager_leads.append(best["numpy"] / best["eager"])
        cells = " | ".join(f"{seconds * 1e3:.2f}" for seconds in best.values())
        print(f"| {name} | {cells} | {leads[-1]:.1f}x |")
    firsts = (statistics.median(first for first, _ in r[0].values()) for r in rounds.values())
    print(f"| first call, median | {' | '.join(f'{seconds * 1e3:.0f}' for seconds in firsts)} | |")
    print(f"geometric mean of the leads: {statistics.geometric_mean(leads):.2f}x")
    print(f"of eager over NumPy: {statistics.geometric_mean(eager_leads):.2f}x")


if __name__ == "__main__":
    main()
