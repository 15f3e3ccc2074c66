"""The project's speed claims beyond single programs, each beside a peer in the same run.

    pip install jax torch
    python benchmarks/workloads.py [MEASURE ...]

Each library runs in a process of its own, with an empty kernel cache. The libraries take turns,
and a time is the lowest median of the rounds.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc

import numpy as np

RNG = np.random.default_rng(0)
ROUNDS = 3


def median_seconds(call, number: int = 1, repeat: int = 41) -> float:
    call()
    return statistics.median(timeit.repeat(call, number=number, repeat=repeat)) / number


def training_step(library: str) -> float:
    """784-512-10, batch 128, Adam."""
    x, labels = RNG.standard_normal((128, 784), np.float32), RNG.integers(0, 10, 128)
    if library == "jax":
        return _jax_training_step(x, labels)
    if library == "minigraph":
        from minigraph import asarray, jit, nn, optim
    else:
        from torch import as_tensor as asarray
        from torch import compile as jit
        from torch import nn, optim
    model = nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 10))
    optimiser, criterion = optim.Adam(model.parameters()), nn.CrossEntropyLoss()

    @jit
    def step(x, labels):
        optimiser.zero_grad()
        loss = criterion(model(x), labels)
        loss.backward()
        optimiser.step()
        return loss

    batch = asarray(x), asarray(labels)
    return median_seconds(lambda: step(*batch), repeat=201)


def _jax_training_step(x, labels) -> float:
    import jax
    import jax.numpy as jnp

    def loss(weights):
        logits = jax.nn.relu(x @ weights[0] + weights[1]) @ weights[2] + weights[3]
        return -jax.nn.log_softmax(logits)[jnp.arange(len(x)), labels].mean()

    def step(weights, first, second, t):
        gradients = jax.grad(loss)(weights)
        first = [0.9 * m + 0.1 * g for m, g in zip(first, gradients, strict=True)]
        second = [0.999 * v + 0.001 * g * g for v, g in zip(second, gradients, strict=True)]
        weights = [
            w - 1e-3 * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8)
            for w, m, v in zip(weights, first, second, strict=True)
        ]
        return weights, first, second, t + 1

    shapes = [(784, 512), (512,), (512, 10), (10,)]
    weights = [jnp.asarray(RNG.standard_normal(shape, np.float32) * 0.03) for shape in shapes]
    state = [weights, *([jnp.zeros(shape) for shape in shapes] for _ in range(2)), jnp.ones(())]
    compiled = jax.jit(step, donate_argnums=(0, 1, 2))

    def call():
        state[:] = jax.block_until_ready(compiled(*state))

    return median_seconds(call, repeat=201)


def _traced(library: str):
    """A library's namespace, its jit with a wait for the result, and its scan."""
    if library == "minigraph":
        import minigraph as mg

        return mg, mg.jit, mg.scan
    import jax

    def jit(function):
        compiled = jax.jit(function)
        return lambda *args: jax.block_until_ready(compiled(*args))

    return jax.numpy, jit, jax.lax.scan


def scalar_scan(library: str) -> float:
    """A moving average over 100,000 values."""
    xp, jit, scan = _traced(library)
    function = jit(lambda xs: scan(lambda level, x: (0.9 * level + 0.1 * x,) * 2, xs[0], xs)[1])
    xs = xp.asarray(RNG.standard_normal(100_000, np.float32))
    return median_seconds(lambda: function(xs))


def _lorenz(state):
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def _integrate(y, h):
    for _ in range(200):
        k1 = _lorenz(y)
        k2 = _lorenz(y + h / 2 * k1)
        k3 = _lorenz(y + h / 2 * k2)
        k4 = _lorenz(y + h * k3)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return y


def runge_kutta(library: str) -> float:
    """200 steps on 3 values, in plain NumPy with a Python loop."""
    function = _integrate if library == "numpy" else _traced(library)[1](_integrate)
    return median_seconds(lambda: function(np.ones(3), 0.01))


def eager_add(library: str) -> float:
    """`a + b` on 16 values."""
    a = __import__(library).ones(16)
    return median_seconds(lambda: a + a, number=2000)


def batch_sizes(library: str) -> float:
    """One function, called once at each of 50 batch sizes, the first call included."""
    xp, jit, _ = _traced(library)

    @jit
    def function(x):
        e = xp.exp(xp.tanh(x) - xp.max(x, axis=-1, keepdims=True))
        return e / xp.sum(e, axis=-1, keepdims=True)

    batches = [RNG.standard_normal((n, 128), np.float32) for n in range(1, 51)]
    return timeit.timeit(lambda: [function(batch) for batch in batches], number=1)


def new_process(library: str) -> float:
    """Import, compile and a first result, with nothing cached."""
    module = "jax.numpy" if library == "jax" else library
    code = f"import numpy, {module} as xp, {library}; x = numpy.ones(1000, 'f4')\n"
    code += f"print({library}.jit(lambda x: xp.tanh(x) * 2 + 1)(x).sum())"

    def run() -> float:
        with tempfile.TemporaryDirectory() as cache:
            start, environment = time.perf_counter(), os.environ | {"MINIGRAPH_CACHE_DIR": cache}
            subprocess.check_output([sys.executable, "-c", code], env=environment)
            return time.perf_counter() - start

    return statistics.median(run() for _ in range(5))


MEASURES = {
    training_step: ("jax", "torch"),
    scalar_scan: ("jax",),
    runge_kutta: ("numpy",),
    eager_add: ("torch",),
    batch_sizes: ("jax",),
    new_process: ("jax",),
}


def peak_memory() -> None:
    """The most that a call holds at once, as a share of its inputs and outputs."""
    import minigraph as mg

    programs = {
        "softmax": (
            lambda x: (e := mg.exp(x - x.max(1)[:, None])) / e.sum(1)[:, None],
            [(40_000, 1000)],
        ),
        "nearest centre": (
            lambda x, c: ((x[:, None] - c) ** 2).sum(-1).min(-1),
            [(200_000, 16), (64, 16)],
        ),
    }
    for name, (program, shapes) in programs.items():
        function = mg.jit(program)
        function(*(np.ones(shape, np.float32) for shape in shapes))
        tracemalloc.start()
        arrays = [np.ones(shape, np.float32) for shape in shapes]
        needed = function(*arrays).nbytes + sum(array.nbytes for array in arrays)
        print(f"peak memory, {name}: {tracemalloc.get_traced_memory()[1] / needed:.3f}")
        tracemalloc.stop()


def main() -> None:
    for measure, peers in MEASURES.items():
        if sys.argv[1:] and measure.__name__ not in sys.argv:
            continue
        times = dict.fromkeys((*peers, "minigraph"), np.inf)
        for library in list(times) * ROUNDS:
            with (
                tempfile.TemporaryDirectory() as os.environ["MINIGRAPH_CACHE_DIR"],
                multiprocessing.get_context("spawn").Pool(1) as process,
            ):
                times[library] = min(times[library], process.apply(measure, (library,)))
        figures = ", ".join(
            f"{library} {seconds * 1e3:.4g} ms" for library, seconds in times.items()
        )
        ratio = times["minigraph"] / min(times[peer] for peer in peers)
        print(f"{measure.__name__}: {figures}; {ratio:.2f} of the fastest peer's time", flush=True)
    if not sys.argv[1:] or "peak_memory" in sys.argv:
        with tempfile.TemporaryDirectory() as os.environ["MINIGRAPH_CACHE_DIR"]:
            peak_memory()


if __name__ == "__main__":
    main()
