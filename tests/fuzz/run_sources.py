"""Compare `jit` with random plain functions: `python -m tests.fuzz.run_sources --count 5000`.

They run in worker processes, so that a crash or a hang is reported with its seed like any other
fault. `--first SEED --count 1` repeats one. `--stateful` takes functions with outside state, and
`--gradients` checks gradients against finite differences.
"""

import argparse
import faulthandler
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.fuzz import settings, source_gradients, stateful_sources
from tests.fuzz.sources import generate

_ROOT = Path(__file__).parents[2]
_MOST_SECONDS = 60  # for one program
_BATCH = 250  # seeds


class Outcome(NamedTuple):
    seed: int
    verdict: (
        str  # "agreed", "disagreed" or "refused"; for a gradient also "undecided", "not finite"
    )
    detail: str = ""
    plan: str | None = None  # "native", "unrolled" or "calls Python"


def _call(function, arguments):
    try:
        with np.errstate(all="ignore"):  # NumPy's own scalars warn in a trace too
            return function(*arguments), None
    except Exception as error:
        return None, error


def _described(error):
    return "".join(traceback.format_exception(error, limit=-4))


def _built_in_class(error):
    return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")


def _difference(name, got, expected, any_dtype=False):
    if not isinstance(got, np.ndarray | np.generic | int | float):
        return f"{name} is a {type(got).__name__}"
    got, expected = np.asarray(got), np.asarray(expected)
    if got.shape != expected.shape or (got.dtype != expected.dtype and not any_dtype):
        return f"{name} is {got.dtype}{got.shape}, not {expected.dtype}{expected.shape}"
    same = got == expected
    if expected.dtype.kind == "f":
        same &= np.signbit(got) == np.signbit(expected)
        same |= np.isnan(got) & np.isnan(expected)
    if same.all():
        return None
    places = np.argwhere(~same)[:4].tolist()
    return f"{name} has {got[~same][:4].tolist()}, not {expected[~same][:4].tolist()}, at {places}"


def _argument_differences(given, expected):
    for name, got, wanted in zip("abcd", given[:-2], expected, strict=False):
        yield _difference(f"argument {name}", got, wanted)
        if got.base is not None:
            yield _difference(f"the memory around argument {name}", got.base, wanted.base)


def _differences(program, turn, plain, compiled):
    """Text for each way in which the two calls differ, and None for each way in which they agree.

    A call is its arguments afterwards, its results and its error.
    """
    (written, expected, failure), (given, results, error) = plain, compiled
    if failure is not None:
        if not isinstance(error, _built_in_class(failure)):
            instead = "returned" if error is None else f"raised\n{_described(error)}"
            yield f"the plain function raised {failure!r}, but jit {instead}"
        for text in _argument_differences(given, program.arguments(turn)):
            yield text and f"after a failed call, {text}"
    elif error is not None:
        yield f"only jit raised\n{_described(error)}"
    elif not isinstance(results, tuple) or len(results) != len(expected):
        yield f"the results are {results!r}, not {expected!r}"
    else:
        for place, (got, wanted) in enumerate(zip(results, expected, strict=True)):
            untouched = place in program.totals and type(wanted) in (int, float) and wanted == 0
            yield _difference(f"result {place}", got, wanted, untouched)
        yield from _argument_differences(given, written)


def _kind_of_plan(text):
    if "was unrolled" in text:
        return "unrolled"
    return "calls Python" if re.search(r"step \d+: numpy ", text) else "native"


def check(seed):
    import minigraph as mg

    program, plan = generate(seed), None
    function, jitted = program.function(), mg.jit(program.function())
    for turn in range(2):
        written, given = program.arguments(turn), program.arguments(turn)
        expected, failure = _call(function, written)
        results, error = _call(jitted, given)
        if isinstance(error, mg.TraceError):
            return Outcome(seed, "refused", str(error))
        found = _differences(program, turn, (written, expected, failure), (given, results, error))
        if text := "\n".join(filter(None, found)):
            return Outcome(seed, "disagreed", f"on inputs {turn}: {text}")
        if plan is None:
            steps, error = _call(jitted.plan, program.arguments(turn))
            if error is None:
                plan = _kind_of_plan(str(steps))
            elif failure is None:  # a function that fails may do so in the trace already
                return Outcome(seed, "disagreed", f"it has no plan\n{_described(error)}")
    return Outcome(seed, "agreed", plan=plan)


def _call_in(world, function):
    """What a call gives, prints and leaves behind, and its error."""
    with redirect_stdout(io.StringIO()) as printed:
        results, error = _call(function, world.arguments())
    return {"results": results, "printed": printed.getvalue(), **world.state()}, error


def _nested_differences(name, got, expected):
    """Stored data has the plain function's types. Only a result may be a 0-d array for a scalar."""
    if isinstance(expected, dict):
        for key in expected:
            yield from _nested_differences(key, got[key], expected[key])
    elif (
        isinstance(expected, list | tuple)
        and type(got) is type(expected)
        and len(got) == len(expected)
    ):
        for i, pair in enumerate(zip(got, expected, strict=True)):
            yield from _nested_differences(f"{name}[{i}]", *pair)
    elif type(got) is not type(expected) and not (
        name.startswith("results") and isinstance(expected, np.generic)
    ):
        yield f"{name} is {got!r}, not {expected!r}"
    elif isinstance(expected, str | list | tuple | None):
        yield None if got == expected else f"{name} is {got!r}, not {expected!r}"
    else:
        yield _difference(name, got, expected)


def check_stateful(seed):
    """Five calls. After one that fails, the plain function's world has gone its own way."""
    import minigraph as mg

    plain, ours = (stateful_sources.World(stateful_sources.generate(seed)) for _ in range(2))
    jitted = mg.jit(ours.names["program"])
    for turn in range(5):
        before = ours.state()
        expected, failure = _call_in(plain, plain.names["program"])
        got, error = _call_in(ours, jitted)
        if error is not None:
            expected = {"results": None, "printed": "", **before}
        found = list(filter(None, _nested_differences("", got, expected)))
        if isinstance(error, mg.TraceError) and not found:
            return Outcome(seed, "refused", str(error))
        if failure is None and error is not None:
            found = [f"only jit raised\n{_described(error)}"]
        elif failure is not None and not isinstance(error, _built_in_class(failure)):
            found = [f"the plain function raised {failure!r}, but jit {error!r}"]
        if found:
            return Outcome(seed, "disagreed", f"on call {turn}: " + "\n".join(found))
        if failure is not None:
            break
        plain.change(), ours.change()
    return Outcome(seed, "agreed")


CHECKS = {
    "plain": check,
    "stateful": check_stateful,
    "gradients": lambda seed: Outcome(seed, *source_gradients.judge(seed)),
}


def work(seeds, kind):
    """Print an outcome for each seed, as a line of JSON."""
    faulthandler.enable()
    warnings.simplefilter("error")
    settings.keep_more_kernels()
    for seed in settings.with_a_huge_array(seeds):
        faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
        try:
            outcome = CHECKS[kind](seed)
        except Exception as error:
            outcome = Outcome(seed, "disagreed", _described(error))
        print(f"\noutcome {json.dumps(outcome)}", flush=True)


def _in_workers(kind, seeds):
    """The outcomes of a batch. After a crash or a hang, a new worker takes the seeds left."""
    outcomes = []
    while left := seeds[len(outcomes) :]:
        code = f"from tests.fuzz.run_sources import work; work({left}, {kind!r})"
        ended = subprocess.run(
            [sys.executable, "-c", code], cwd=_ROOT, capture_output=True, text=True
        )
        lines = [line.partition(" ") for line in ended.stdout.splitlines()]
        new = [Outcome(*json.loads(rest)) for word, _, rest in lines if word == "outcome"]
        if ended.returncode or len(new) < len(left):
            new = new[: len(left) - 1]  # a crash on the way out counts against the last seed
            detail = f"the process ended with status {ended.returncode}\n{ended.stderr[:3000]}"
            new.append(Outcome(left[len(new)], "disagreed", detail))
        outcomes += new
    return outcomes


def outcomes_of(seeds, jobs=1, kind="plain"):
    size = max(min(_BATCH, len(seeds) // jobs), 1)
    batches = [list(seeds[start : start + size]) for start in range(0, len(seeds), size)]
    pool = ThreadPoolExecutor(jobs)
    try:
        for outcomes in pool.map(partial(_in_workers, kind), batches):
            yield from outcomes
    finally:
        pool.shutdown(cancel_futures=True)


def report(outcome, kind="plain"):
    stateful = kind == "stateful"
    program = (stateful_sources.generate if stateful else generate)(outcome.seed)
    named = program.arrays if stateful else dict(zip("abcd", program.arrays, strict=False))
    arrays = ", ".join(
        f"{name}: {dtype}[{', '.join(axes)}]" for name, (dtype, axes) in named.items()
    )
    detail = outcome.detail or f"plan: {outcome.plan}"
    return f"seed {outcome.seed} {outcome.verdict}, with {arrays}:\n{program.source}{detail}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="how many programs")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument(
        "--verbose", action="store_true", help="also show programs refused or not wholly native"
    )
    for kind, meaning in (("stateful", "with outside state and draws"), ("gradients", "of a loss")):
        parser.add_argument(
            f"--{kind}", action="store_const", const=kind, dest="kind", help=meaning
        )
    parser.set_defaults(kind="plain")
    options = parser.parse_args()
    verdicts, plans = Counter(), Counter()
    with tempfile.TemporaryDirectory(prefix="minigraph-") as folder:
        os.environ.setdefault("MINIGRAPH_CACHE_DIR", folder)
        seeds = range(options.first, options.first + options.count)
        for outcome in outcomes_of(seeds, options.jobs, options.kind):
            verdicts[outcome.verdict] += 1
            if outcome.plan:
                plans[outcome.plan] += 1
            is_slow = outcome.verdict in ("refused", "not finite") or outcome.plan not in (
                None,
                "native",
            )
            if outcome.verdict == "disagreed" or (options.verbose and is_slow):
                print(report(outcome, options.kind), flush=True)
    print(
        f"{verdicts['agreed']} agreed, {verdicts['disagreed']} disagreed, "
        f"{verdicts['refused']} refused with TraceError"
    )
    if options.kind == "gradients":
        print(f"{verdicts['not finite']} were not finite, and {verdicts['undecided']} had no slope")
    if plans:
        print(
            f"{plans['native'] / plans.total():.1%} of {plans.total()} plans have no unrolling and "
            f"no call to Python ({plans['unrolled']} unroll, {plans['calls Python']} more call it)"
        )
    return bool(verdicts["disagreed"])


if __name__ == "__main__":
    sys.exit(main())
