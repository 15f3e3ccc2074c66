"""From what size a second thread pays, beside the size from which minigraph uses one."""

import functools
import timeit
from unittest import mock

import numpy as np

import minigraph as mg
from minigraph.core.runtime import kernels, thread_pool

SIZES = [round(2 ** (power / 2)) for power in range(24, 43)]


def speed_up(call) -> float:
    """Of two threads over one. They take turns, so that both meet the same noise."""
    times: dict[int, list[float]] = {1: [], 2: []}
    for threads in [1, 2] * 41:
        with mock.patch.object(thread_pool, "threads_for", lambda _, threads=threads: threads):
            times[threads].append(timeit.timeit(call, number=1))
    return float(np.median(times[1]) / np.median(times[2]))


def break_even(function, dtype: str) -> int | None:
    """The least size at which two threads gain a tenth."""
    for size in SIZES:
        if speed_up(functools.partial(function, mg.astype(mg.linspace(1, 100, size), dtype))) > 1.1:
            return size
    return None


def main() -> None:
    op = mg.get_op("log")
    print(f"{'eager log':<12}{'pays from':>12}{'splits from':>14}")
    for dtype in ("float32", "float64", "float16", "bfloat16", "int32", "complex64"):
        each = kernels.nanoseconds(op, getattr(mg, dtype), 1)
        splits = round(2 * thread_pool.NANOSECONDS_PER_THREAD / each)
        print(f"{dtype:<12}{break_even(mg.log, dtype)!s:>12}{splits:>14}")


if __name__ == "__main__":
    main()
