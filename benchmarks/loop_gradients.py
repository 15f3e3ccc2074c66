"""Gradients of loops that are written in plain Python, beside JAX's in the same run.

    pip install jax
    git clone https://github.com/spcl/npbench SUITE
    python benchmarks/loop_gradients.py [--suite SUITE] [--preset M] [--only lu growth]

Each library runs in a process of its own, with an empty kernel cache. A gradient of an NPBench
program must match a central difference of the NumPy program before it is timed.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import transforms
from npbench import Benchmark

# For each program: the argument whose last value the loss weighs, or None for its first result.
PROGRAMS = {
    "lu": "A",
    "seidel_2d": "A",
    "syrk": "C",
    "jacobi_2d": "A",
    "jacobi_1d": "A",
    "heat_3d": "A",
    "cholesky": "A",
    "trisolv": "x",
    "syr2k": "C",
    "durbin": None,
}


def in_new_process(function, *args):
    with (
        tempfile.TemporaryDirectory() as os.environ["MINIGRAPH_CACHE_DIR"],
        multiprocessing.get_context("spawn").Pool(1) as process,
    ):
        return process.apply(function, args)


def timed(call) -> tuple[float, float]:
    """The seconds of the first call, and the median of later ones."""
    times, end = [], np.inf
    while len(times) < 4 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        end = min(end, time.perf_counter() + 0.5)
    return times[0], statistics.median(times[1:])


def runge_kutta_times(library: str) -> tuple[float, float]:
    if library == "jax":
        loss = transforms.squared_error(transforms.scanned_trajectory)
        return timed(transforms.compiled_by_jax("grad", loss))
    loss = transforms.squared_error(transforms.trajectory)
    return timed(transforms.compiled_by_minigraph("grad", loss))


def runge_kutta() -> None:
    for library in ("jax", "minigraph"):
        first, later = in_new_process(runge_kutta_times, library)
        print(f"300 Runge-Kutta steps, {library}: {later * 1e6:.1f} us, first call {first:.2f} s")


def recurrence(x):
    y = np.zeros_like(x)
    for i in range(1, len(x)):
        y[i] = 0.5 * np.tanh(y[i - 1]) + x[i]
    return y.sum()


def sum_of_rows(x):
    total = 0.0
    for row in x:
        total += np.sin(row).sum()
    return total


def time_and_memory(loss, shape) -> tuple[float, float]:
    """The memory is the most that the first call adds to the process, once a small one is done."""
    import minigraph as mg

    mg.jit(mg.grad(loss))(np.ones((100, *shape[1:])))
    gradient, x = mg.jit(mg.grad(loss)), np.random.default_rng(0).normal(size=shape)
    gradient.plan(x)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the present size
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gradient(x)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return timed(lambda: gradient(x))[1], grown / 1024


def growth() -> None:
    cases = (recurrence, (100_000,)), (recurrence, (1_000_000,)), (sum_of_rows, (2048, 1024))
    for loss, shape in cases:
        seconds, megabytes = in_new_process(time_and_memory, loss, shape)
        print(f"{loss.__name__} {shape}: {seconds * 1e3:.3g} ms, {megabytes:.1f} MB")


def weighted_sum(benchmark: Benchmark, runner: str, arguments: list):
    """A loss of all the float arrays among the arguments, and those arrays."""
    program = benchmark.load(benchmark.port(runner), benchmark.info["func_name"])
    chosen = [i for i, a in enumerate(arguments) if np.ndim(a) and a.dtype.kind == "f"]
    written = PROGRAMS[benchmark.info["module_name"]]
    position = written and benchmark.info["input_args"].index(written)

    def loss(arrays, weights):
        given = list(arguments)
        for i, array in zip(chosen, arrays, strict=True):
            given[i] = array.copy()
        result = program(*given)
        if runner != "jax" and position is not None:  # JAX's ports return what the others write
            result = given[position]
        return ((result[0] if isinstance(result, tuple) else result) * weights).sum()

    like = arguments[chosen[0] if position is None else position]
    weights = np.random.default_rng(0).uniform(size=like.shape)
    return loss, [arguments[i] for i in chosen], weights


def program_times(benchmark: Benchmark, preset: str, library: str) -> tuple[float, ...] | None:
    """The seconds of the loss, of its gradient's first call, and of a later call."""
    sys.path.insert(0, str(benchmark.suite))
    del sys.modules["npbench"]  # our script of that name
    arguments = benchmark.arguments(preset)
    plain, arrays, weights = weighted_sum(benchmark, "numpy", arguments)
    if library == "jax":
        import jax as peer

        peer.config.update("jax_enable_x64", True)
        loss, finish = weighted_sum(benchmark, "jax", arguments)[0], peer.block_until_ready
        given = peer.tree.map(peer.numpy.asarray, (arrays, weights))
    else:
        import minigraph as peer

        loss, finish, given = plain, lambda result: result, (arrays, weights)
    forward, gradient = peer.jit(loss), peer.jit(peer.grad(loss))
    try:
        first, later = timed(lambda: finish(gradient(*given)))
    except ValueError as error:
        if "Reverse-mode differentiation does not work" not in str(error):
            raise
        return None
    rng, step = np.random.default_rng(1), 1e-7
    direction = [rng.normal(size=a.shape) * np.abs(a) for a in arrays]
    above, below = (
        plain([a + h * d for a, d in zip(arrays, direction, strict=True)], weights)
        for h in (step, -step)
    )
    slope = sum(np.vdot(g, d) for g, d in zip(gradient(*given), direction, strict=True))
    np.testing.assert_allclose(slope, (above - below) / (2 * step), rtol=1e-3)
    time.sleep(0.1)  # until BLAS's threads, which the check may have woken, stop spinning
    return timed(lambda: finish(forward(*given)))[1], first, later


def programs(suite: Path, preset: str, names: list[str], libraries: list[str]) -> None:
    print(
        "| ms | forward | gradient | ratio | JAX's gradient | first call, s |\n" + "|---" * 6 + "|"
    )
    ratios = []
    for name in names:
        each = {
            x: in_new_process(program_times, Benchmark(suite, name), preset, x) for x in libraries
        }
        forward, first, later = each["minigraph"]
        ratios.append(later / forward)
        peer = f"{each['jax'][2] * 1e3:.4g}" if each.get("jax") else "-"
        cells = f"{forward * 1e3:.3g} | {later * 1e3:.3g} | {ratios[-1]:.1f} | {peer} | {first:.1f}"
        print(f"| {name} | {cells} |", flush=True)
    print(f"geometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--suite", type=Path, help="the folder of an NPBench checkout")
    parser.add_argument("--preset", choices=["S", "M", "L", "paper"], default="S")
    parser.add_argument("--only", nargs="+", choices=["runge_kutta", "growth", *PROGRAMS])
    parser.add_argument("--alone", action="store_true", help="leave out JAX's NPBench ports")
    options = parser.parse_args()
    for measure in (runge_kutta, growth):
        if not options.only or measure.__name__ in options.only:
            measure()
    names = [name for name in PROGRAMS if not options.only or name in options.only]
    if options.suite and names:
        libraries = ["minigraph"] if options.alone else ["minigraph", "jax"]
        programs(options.suite, options.preset, names, libraries)


if __name__ == "__main__":
    main()
