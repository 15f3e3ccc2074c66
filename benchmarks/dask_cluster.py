"""An elementwise chain with a reduction on two worker processes: jit against plain dask.array."""

import argparse
import statistics
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import minigraph as mg


def chain(x, y):
    """Plain NumPy code, which Dask arrays accept as it is."""
    radius = np.sqrt(x * x + y * y)
    return (np.exp(-radius) * np.sin(3 * x) + np.log(radius + 1) * y).sum()


def seconds(function, *arrays) -> tuple[float, float]:
    """From the call, which builds the tasks, to the result."""
    start = time.perf_counter()
    result = float(function(*arrays).compute())
    return time.perf_counter() - start, result


def compare(dtype: str, size: int, chunk: int, repeats: int) -> None:
    """The data is in the workers' memory already. The two take turns, after one call each."""
    rng = da.random.default_rng(0)
    arrays = [rng.random(size, dtype=dtype, chunks=chunk).persist() for _ in range(2)]
    wait(arrays)
    compiled = mg.jit(chain)
    (_, expected), (first, got) = seconds(chain, *arrays), seconds(compiled, *arrays)
    np.testing.assert_allclose(got, expected, rtol=100 * np.finfo(dtype).eps)
    turns = [[seconds(f, *arrays)[0] for f in (chain, compiled)] for _ in range(repeats)]
    plain, ours = map(statistics.median, zip(*turns, strict=True))
    print(f"{dtype:<10}{plain:>12.3f}{ours:>12.3f}{first:>12.3f}{plain / ours:>10.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1 << 26, help="elements in each of two arrays")
    parser.add_argument("--chunk", type=int, default=1 << 23, help="elements in a chunk")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **local
    )
    with cluster, Client(cluster):
        print(f"{'seconds':<10}{'dask.array':>12}{'minigraph':>12}{'first call':>12}{'ratio':>10}")
        for dtype in ("float32", "float64"):
            compare(dtype, options.size, options.chunk, options.repeats)


if __name__ == "__main__":
    main()
