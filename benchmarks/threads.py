"""From what size a second thread pays, beside the size from which minigraph uses one."""

import functools
import timeit
from unittest import mock

import numpy as np

import minigraph as mg
from minigraph.core import kernels, pool

SIZES = [round(2 ** (power / 2)) for power in range(24, 43)]


def seconds(call, threads: int) -> float:
    with mock.patch.object(pool, "threads_for", lambda _: threads):
        call()
        return float(np.median(timeit.repeat(call, number=1, repeat=41)))


def break_even(function, dtype: str) -> int | None:
    """The least size from which two threads stay faster than one."""
    found = None
    for size in reversed(SIZES):
        call = functools.partial(function, mg.astype(mg.linspace(1, 100, size), dtype))
        if seconds(call, 2) >= seconds(call, 1):
            break
        found = size
    return found


def main() -> None:
    op = mg.get_op("log")
    print(f"{'eager log':<12}{'pays from':>12}{'splits from':>14}")
    for dtype in ("float32", "float64", "float16", "bfloat16", "int32", "complex64"):
        each = kernels.nanoseconds(op, getattr(mg, dtype), 1)
        splits = round(2 * pool.NANOSECONDS_PER_THREAD / each)
        print(f"{dtype:<12}{break_even(mg.log, dtype)!s:>12}{splits:>14}")
    print(f"native sinc, float32: pays from {break_even(mg.jit(mg.sinc), 'float32')}")


if __name__ == "__main__":
    main()
