"""`mg.jit` on NPBench's unchanged NumPy programs, beside NumPy and the suite's Numba and JAX ports.

    pip install jax numba scipy
    git clone https://github.com/spcl/npbench SUITE
    python benchmarks/npbench.py SUITE [--preset M] [--only lu adi]
    python benchmarks/npbench.py SUITE --runners mg.jit --json times.json

Each runner has a process of its own for each program, and an empty kernel cache. Results and
written arguments must match NumPy's, within the suite's tolerances, before they are timed. JAX is
not checked, since its ports return what the others write in place. A time is the median of calls
on fresh copies of the arguments. Numba's is the better of its serial and its parallel port.
NumPy always runs, as the reference. With --json, runners left out keep their times in that file.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import pickle
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# The endings of the files that each runner can take, in order of preference.
PORTS = {
    "numpy": ["numpy"],
    "numba": ["numba_n"],
    "numba.parallel": ["numba_npr", "numba_np"],
    "jax": ["jax"],
    "mg.jit": ["numpy"],
}
COLUMNS = {
    "numpy": ["numpy"],
    "numba": ["numba", "numba.parallel"],
    "jax": ["jax"],
    "mg.jit": ["mg.jit"],
}
PEERS = ("numpy", "numba", "jax")
TIMING_SECONDS = 0.4


class Benchmark:
    """One of the suite's programs."""

    def __init__(self, suite: Path, name: str):
        self.suite = suite.resolve()
        self.info = json.loads((suite / "bench_info" / f"{name}.json").read_text())["benchmark"]
        self.stem = f"npbench/benchmarks/{self.info['relative_path']}/{self.info['module_name']}"

    def port(self, runner: str) -> str | None:
        stems = (f"{self.stem}_{ending}" for ending in PORTS[runner])
        return next((stem for stem in stems if (self.suite / f"{stem}.py").exists()), None)

    def load(self, stem: str, name: str):
        return getattr(importlib.import_module(stem.replace("/", ".")), name)

    def arguments(self, preset: str) -> list:
        known = dict(self.info["parameters"][preset])
        if setup := self.info.get("init"):
            make, names = self.load(self.stem, setup["func_name"]), setup["output_args"]
            made = make(*(known[name] for name in setup["input_args"]))
            known.update(zip(names, [made] if len(names) == 1 else made, strict=False))
        return [known[name] for name in self.info["input_args"]]

    def accepts(self, value, truth) -> bool:
        """The suite's rule: close in every element, or else in the norm."""
        value, truth = np.asarray(value), np.asarray(truth)
        rtol, atol = self.info.get("rtol", 1e-5), self.info.get("atol", 1e-8)
        share = self.info.get("norm_error", 1e-5)
        return value.shape == truth.shape and (
            np.allclose(truth, value, rtol, atol, equal_nan=True)
            or np.linalg.norm(truth - value) < share * np.linalg.norm(truth)
        )


def prepare(benchmark: Benchmark, runner: str):
    """The function to be timed, and the one that copies an array for it."""
    if runner == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
    function = benchmark.load(benchmark.port(runner), benchmark.info["func_name"])
    if runner == "jax":
        return (
            lambda *given: jax.block_until_ready(function(*given)),
            lambda array: jax.numpy.array(array).block_until_ready(),
        )
    if runner == "mg.jit":
        import minigraph as mg

        return mg.jit(function), np.copy
    return function, np.copy


def timed(benchmark: Benchmark, runner: str, preset: str, reference: Path) -> dict:
    """NumPy leaves its arguments and results in `reference`, for the runners after it."""
    function, copy = prepare(benchmark, runner)
    if runner == "numpy":
        arguments, truths = benchmark.arguments(preset), None
    else:
        arguments, truths = pickle.loads(reference.read_bytes())

    def call() -> tuple[float, list]:
        given = [copy(a) if isinstance(a, np.ndarray) else a for a in arguments]
        start = time.perf_counter()
        result = function(*given)
        seconds = time.perf_counter() - start
        results = result if isinstance(result, tuple) else () if result is None else (result,)
        return seconds, [*results, *(a for a in given if isinstance(a, np.ndarray))]

    first, values = call()
    if runner == "numpy":
        reference.write_bytes(pickle.dumps((arguments, values)))
    elif runner != "jax" and not (
        len(values) == len(truths) and all(map(benchmark.accepts, values, truths))
    ):
        return {"fails": "the result differs from NumPy's"}
    time.sleep(0.1)  # until BLAS's threads, which the check may have woken, stop spinning
    end = time.perf_counter() + TIMING_SECONDS
    times = [call()[0]]
    fewest = 3 if times[0] < 1 else 1
    while len(times) < fewest or time.perf_counter() < end:
        times.append(call()[0])
    return {"run": statistics.median(times), "first": first}


def work(benchmark: Benchmark, runner: str, preset: str, folder: Path) -> None:
    sys.path.insert(0, str(benchmark.suite))  # ahead of this script, which has the package's name
    os.environ["MINIGRAPH_CACHE_DIR"] = str(folder / "cache")
    with open(os.devnull, "w") as nowhere:  # the ports print warnings
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    try:
        entry = timed(benchmark, runner, preset, folder / "reference.pickle")
    except Exception as error:
        entry = {"fails": " ".join(f"{type(error).__name__}: {error}".split())[:200]}
    (folder / f"{runner}.json").write_text(json.dumps(entry))


def measure(benchmark: Benchmark, runner: str, preset: str, folder: Path, limit: float) -> dict:
    if benchmark.port(runner) is None:
        return {"fails": "no port"}
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=work, args=(benchmark, runner, preset, folder))
    process.start()
    try:
        process.join(None if runner == "numpy" else limit)
        status = process.exitcode
    finally:
        process.kill()
        process.join()
    if status == 0:
        return json.loads((folder / f"{runner}.json").read_text())
    return {"fails": f"over {limit:g} s" if status is None else f"ended with status {status}"}


def best_of(entries: dict) -> dict[str, dict]:
    """The fastest entry of each column that has one."""
    best = {}
    for column, runners in COLUMNS.items():
        if ran := [entries[runner] for runner in runners if "run" in entries.get(runner, {})]:
            best[column] = min(ran, key=lambda entry: entry["run"])
    return best


def lead(best: dict, peers=PEERS) -> tuple[float, str]:
    """How many times faster we are than the fastest of these peers, and its name."""
    return min((best[peer]["run"] / best["mg.jit"]["run"], peer) for peer in peers if peer in best)


def print_row(name: str, entries: dict) -> None:
    best = best_of(entries)
    cells = [f"{best[column]['run'] * 1e3:.4g}" if column in best else "-" for column in COLUMNS]
    if "mg.jit" in best and "numpy" in best:
        cells += [f"{lead(best)[0]:.2f}x", f"{best['mg.jit']['first']:.2f}"]
    elif "numpy" in best:
        cells += ["-", entries.get("mg.jit", {}).get("fails", "-")]
    else:
        cells += ["-", f"NumPy fails: {entries['numpy']['fails']}"]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_summary(table: dict[str, dict]) -> None:
    rows = {name: best_of(entries) for name, entries in table.items()}
    for column in list(COLUMNS)[1:]:
        if firsts := {name: best[column]["first"] for name, best in rows.items() if column in best}:
            slowest = max(firsts, key=firsts.get)
            print(
                f"{column} runs {len(firsts)} of {len(rows)}; first call: median "
                f"{statistics.median(firsts.values()):.2f} s, "
                f"longest {firsts[slowest]:.2f} s ({slowest})"
            )
    ran = {name: best for name, best in rows.items() if "mg.jit" in best and "numpy" in best}
    if not ran:
        return
    leads = sorted((*lead(best), name) for name, best in ran.items())
    plain = sorted((lead(best, ["numpy"])[0], name) for name, best in ran.items())
    for title, each in ("the fastest peer", leads), ("NumPy", plain):
        mean = statistics.geometric_mean(ratio for ratio, *_ in each)
        print(f"geometric mean of the leads over {title}: {mean:.2f}x")
    print(f"worst against NumPy: {plain[0][0]:.2f}x ({plain[0][1]})")
    losses = [f"{name} ({ratio:.2f}x {peer})" for ratio, peer, name in leads if ratio < 1]
    print(f"slower than a peer: {', '.join(losses) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path, help="the folder of an NPBench checkout")
    parser.add_argument("--preset", choices=["S", "M", "L", "paper"], default="S")
    parser.add_argument("--only", nargs="+", metavar="PROGRAM")
    parser.add_argument("--runners", nargs="+", choices=PORTS, default=list(PORTS))
    parser.add_argument("--limit", type=float, default=60, help="seconds for each process")
    parser.add_argument("--json", type=Path, help="a file of times, to be added to")
    options = parser.parse_args()
    known = sorted(path.stem for path in options.suite.glob("bench_info/*.json"))
    if not known:
        parser.error(f"{options.suite} is not a checkout of NPBench")
    names = options.only or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"the suite has no program {', '.join(unknown)}")
    saved = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    table = saved.setdefault(options.preset, {})
    print(f"| ms | {' | '.join(COLUMNS)} | lead | first call, s |\n|{'---|' * (len(COLUMNS) + 3)}")
    for name in names:
        benchmark, entries = Benchmark(options.suite, name), table.setdefault(name, {})
        with tempfile.TemporaryDirectory() as folder:
            for runner in dict.fromkeys(["numpy", *options.runners]):
                entries[runner] = measure(
                    benchmark, runner, options.preset, Path(folder), options.limit
                )
                if "fails" in entries["numpy"]:
                    break
        print_row(name, entries)
        if options.json:
            options.json.write_text(json.dumps(saved, indent=1))
    print_summary({name: table[name] for name in names})


if __name__ == "__main__":
    main()
