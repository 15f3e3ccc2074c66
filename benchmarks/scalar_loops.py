"""`mg.jit` beside `numba.njit`, on the same programs of scalar loops.

    pip install numba
    python benchmarks/scalar_loops.py [--only PROGRAM ...]

Results and written arguments must match Numba's before they are timed. The two take turns in one
process, each call on fresh copies of the arguments. First calls start with an empty kernel cache.
A ratio is our time over Numba's, so less is better.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time

import numba
import numpy as np
from scalar_programs import PROGRAMS

ROUNDS = 15


def call(function, arguments) -> tuple[float, list]:
    """The time of one call, and its results followed by its arguments."""
    given = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
    start = time.perf_counter()
    result = function(*given)
    seconds = time.perf_counter() - start
    results = result if isinstance(result, tuple) else () if result is None else (result,)
    return seconds, [*results, *given]


def measure(program) -> tuple[list[float], list[float]]:
    """The times of later calls, and of first ones: Numba's, then ours."""
    import minigraph as mg

    arguments = PROGRAMS[program](np.random.default_rng(0))
    functions = numba.njit(program), mg.jit(program)
    firsts, (truths, values) = zip(*(call(f, arguments) for f in functions), strict=True)
    for value, truth in zip(values, truths, strict=True):
        np.testing.assert_allclose(value, truth, rtol=1e-9, atol=1e-10, strict=True)
    rounds = [[call(f, arguments)[0] for f in functions] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)], list(firsts)


def main() -> bool:
    programs = {program.__name__: program for program in PROGRAMS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=programs, metavar="PROGRAM")
    names = parser.parse_args().only or list(programs)
    print("| program | numba, ms | mg.jit, ms | ratio | numba first, s | mg.jit first, s |")
    print(f"|{'---|' * 6}")
    ratios = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MINIGRAPH_CACHE_DIR"] = cache
        for name in names:
            try:
                (theirs, ours), firsts = measure(programs[name])
            except Exception as error:
                print(f"| {name} | fails: {type(error).__name__} | | | | |", flush=True)
                print(error, file=sys.stderr)
                continue
            ratios[name] = ours / theirs
            cells = [theirs * 1e3, ours * 1e3, ratios[name], *firsts]
            print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)
    if ratios:
        worst, mean = max(ratios, key=ratios.get), statistics.geometric_mean(ratios.values())
        print(f"geometric mean of {len(ratios)} ratios: {mean:.2f}")
        print(f"worst: {ratios[worst]:.2f} ({worst})")
    return len(ratios) < len(set(names))


if __name__ == "__main__":
    sys.exit(main())
