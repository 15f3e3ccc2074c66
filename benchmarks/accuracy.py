"""Measure the worst error of each maths function, and write the table in docs/accuracy.md.

python -m benchmarks.accuracy            # every function; rewrites the table
python -m benchmarks.accuracy log sinc   # some; prints their rows and worst points
"""

import argparse
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import mpmath
import numpy as np

import minigraph as mg
from benchmarks import accuracy_cases, accuracy_special
from benchmarks.accuracy_cases import DTYPES, Case
from benchmarks.accuracy_points import Array, Draw

CASES = [*accuracy_cases.CASES, *accuracy_special.CASES]
BACKENDS = ("native", "numpy")
DOC = Path(__file__).parent.parent / "docs" / "accuracy.md"
_CONFIRMED = 24  # the worst points of a screen, which mpmath measures again


class Worst(NamedTuple):
    """An error in units in the last place. It is infinite for a wrong special value."""

    ulps: float
    operands: tuple[Any, ...]
    result: float


def measure(case: Case, dtype: str, count: int) -> dict[str, Worst]:
    """The worst error on each backend, with `count` points from each of the case's regions."""
    with np.errstate(all="ignore"):
        operands = case.points(Draw(getattr(mg, dtype), math.ceil(count * case.share)))
        arguments = case.arguments(*(x.astype(np.result_type(x, np.float64)) for x in operands))
        wide = np.longdouble if dtype == "float64" else np.float64
        screened = case.screen(*(x.astype(wide) for x in arguments))
        # At 0 and infinity, only the nearest float will do.
        special = np.all([(x == 0) | np.isinf(x) for x in arguments], axis=0)
        special |= (screened == 0) | ~np.isfinite(screened)
        least, worst = case.least_size(*arguments), {}
        for backend in BACKENDS:
            results = _run(case, operands, backend)
            errors = np.where(special, 0, _screened_errors(results, screened, least))
            is_small = (abs(screened) < least) & np.isfinite(results)
            errors[_wrong_in_kind(results, screened, special) & ~is_small] = math.inf
            found = []
            for i in np.argpartition(errors, -_CONFIRMED)[-_CONFIRMED:]:
                ulps = float(errors[i])
                if 0 < ulps < math.inf and all(np.isfinite(x[i]) for x in arguments):
                    ulps = _exact_error(case, [x[i] for x in arguments], results[i])
                found.append(Worst(ulps, tuple(x[i].item() for x in operands), float(results[i])))
            worst[backend] = max(found, key=lambda each: each.ulps)
    return worst


def _run(case: Case, operands: Sequence[Array], backend: str) -> Array:
    graph, executor = mg.trace(case.function, *operands), mg.Executor(backend)
    plan = executor.plan(graph)
    if any(step.backend != backend for step in plan.steps):
        raise RuntimeError(f"{case.name} does not run on the {backend} backend alone:\n{plan}")
    return executor.run(graph, dict(zip(graph.inputs, operands, strict=True)))[0]


def _wrong_in_kind(results: Array, screened: Array, special: Array) -> Array:
    """Where NaN or a sign is wrong, or the result at a `special` point."""
    got, rounded = results.astype(np.float64), screened.astype(results.dtype).astype(np.float64)
    wrong = np.isnan(got) | (np.signbit(got) != np.signbit(rounded)) | (special & (got != rounded))
    return np.where(np.isnan(rounded), ~np.isnan(got), wrong)


def _screened_errors(results: Array, screened: Array, least: Any) -> Array:
    info = ml_dtypes.finfo(results.dtype)
    # Infinity counts as the float after the largest.
    top = np.ldexp(screened.dtype.type(1), info.maxexp)
    got, true = (np.clip(x.astype(screened.dtype), -top, top) for x in (results, screened))
    exponent = np.clip(np.frexp(np.fmax(abs(true), least))[1] - 1, info.minexp, info.maxexp - 1)
    return np.nan_to_num(np.ldexp(abs(got - true), info.nmant - exponent).astype(np.float64))


def _exact_error(case: Case, arguments: Sequence[float], result: Any) -> float:
    info = ml_dtypes.finfo(result.dtype)
    with mpmath.workprec(200):
        top = mpmath.ldexp(1, int(info.maxexp))
        values = mpmath.mpf(float(result)), case.exact(*(mpmath.mpf(float(x)) for x in arguments))
        got, true = (max(-top, min(x, top)) for x in values)
        size = max(abs(true), float(case.least_size(*arguments)))
        exponent = max(info.minexp, min(mpmath.frexp(size)[1] - 1, info.maxexp - 1))
        return float(mpmath.ldexp(abs(got - true), int(info.nmant - exponent)))


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def main() -> int:
    names = sorted({case.name.split("(")[0] for case in CASES})
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("functions", nargs="*", help=f"any of {', '.join(names)}")
    parser.add_argument("--count", type=int, default=200_000, help="points from each region")
    options = parser.parse_args()
    if unknown := set(options.functions) - set(names):
        parser.error(f"no case for {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    if options.count < _CONFIRMED:
        parser.error(f"--count must be at least {_CONFIRMED}")

    table, missed = _row(["Function", *DTYPES]) + _row(["---"] * (len(DTYPES) + 1)), False
    for case in CASES:
        if options.functions and case.name.split("(")[0] not in options.functions:
            continue
        cells = dict.fromkeys(DTYPES, "")
        for dtype in case.dtypes:
            measured = measure(case, dtype, options.count)
            cells[dtype] = " / ".join(f"{worst.ulps:.2f}" for worst in measured.values())
            for backend, worst in measured.items():
                over = worst.ulps > case.bound(dtype, backend)
                missed |= over
                if over or options.functions:
                    print(f"{case.name}, {dtype}, {backend}: {worst}" + " OVER THE BOUND" * over)
        table += _row([f"`{case.name}`", *cells.values()])
    print(table, end="")
    if not options.functions:
        text = re.sub(r"^\| Function .*\n(\|.*\n)*", table, DOC.read_text("utf-8"), flags=re.M)
        DOC.write_text(text, "utf-8")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
