"""The time to import minigraph, and how the time for a whole graph grows with its length."""

import statistics
import subprocess
import sys
import time

import numpy as np

import minigraph as mg


def import_seconds(module: str) -> float:
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def chain_seconds(length: int, backend: str) -> float:
    """Building, planning and running."""
    start = time.perf_counter()
    with mg.Graph() as graph:
        y = mg.input("x", (16,), mg.float32)
        for _ in range(length):
            y = y + 1
        mg.output("y", y)
    [result] = mg.Executor(backend).run(graph, {"x": np.zeros(16, np.float32)})
    assert (result == length).all()
    return time.perf_counter() - start


def main() -> None:
    pairs = [(import_seconds("numpy"), import_seconds("minigraph")) for _ in range(15)]
    numpy, ours = map(statistics.median, zip(*pairs, strict=True))
    print(f"import: numpy {numpy * 1e3:.0f} ms, minigraph {ours * 1e3:.0f} ms, {ours / numpy:.2f}x")
    for backend in ("native", "numpy"):
        short, long = (min(chain_seconds(n, backend) for _ in range(2)) for n in (10_000, 100_000))
        print(f"{backend}: 10,000 in {short:.2f} s, 100,000 in {long:.2f} s, {long / short:.1f}x")


if __name__ == "__main__":
    main()
