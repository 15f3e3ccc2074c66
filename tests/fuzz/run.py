"""Check many random graphs: `python -m tests.fuzz.run --count 20000 --first 0`.

They run in worker processes, so that a crash or a hang is reported with its seed like any other
fault. `--first SEED --count 1` repeats one.
"""

import argparse
import faulthandler
import json
import os
import subprocess
import sys
import tempfile
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.fuzz import settings

_ROOT = Path(__file__).parents[2]
_MOST_SECONDS = 120  # for one graph
_BATCH = 2000  # seeds
_TURNS = ["host", "haswell", "host", "haswell", "host", "haswell", "nehalem"]


class Outcome(NamedTuple):
    seed: int
    ops: list[str]
    fault: str


def work(processor, seeds):
    """Print an outcome for each seed, as a line of JSON."""
    from tests.fuzz.check import check

    faulthandler.enable()
    warnings.simplefilter("error")
    settings.keep_more_kernels()
    if processor != "host" and settings.can_imitate(processor):
        settings.imitate(processor)
    for seed in settings.with_a_huge_array(seeds):
        faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
        try:
            outcome = Outcome(seed, sorted(check(seed)), "")
        except Exception:
            outcome = Outcome(seed, [], traceback.format_exc(limit=-5))
        # LAPACK prints its complaints to the same stream.
        print(f"\noutcome {json.dumps(outcome)}", flush=True)


def _in_workers(batch):
    """The outcomes of a batch. After a crash, a new worker takes the seeds that are left."""
    processor, seeds = batch
    outcomes = []
    while left := seeds[len(outcomes) :]:
        code = f"from tests.fuzz.run import work; work({processor!r}, {left})"
        ended = subprocess.run(
            [sys.executable, "-c", code], cwd=_ROOT, capture_output=True, text=True
        )
        lines = [line.partition(" ") for line in ended.stdout.splitlines()]
        outcomes += [Outcome(*json.loads(rest)) for word, _, rest in lines if word == "outcome"]
        if ended.returncode:
            fault = f"the process ended with status {ended.returncode}\n{ended.stderr[:3000]}"
            if len(outcomes) == len(seeds):
                outcomes.pop()
            outcomes.append(Outcome(seeds[len(outcomes)], [], fault))
    return outcomes


def processor_of(seed):
    return _TURNS[seed % len(_TURNS)]


def outcomes_of(seeds, processes=1):
    batches = [
        (processor, [s for s in seeds[start : start + _BATCH] if processor_of(s) == processor])
        for start in range(0, len(seeds), _BATCH)
        for processor in dict.fromkeys(_TURNS)
    ]
    pool = ThreadPoolExecutor(processes)
    try:
        for outcomes in pool.map(_in_workers, batches):
            yield from outcomes
    finally:
        pool.shutdown(cancel_futures=True)


def report(outcome):
    return f"seed {outcome.seed}, compiled for {processor_of(outcome.seed)}:\n{outcome.fault}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="how many graphs")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    seeds, faults = range(options.first, options.first + options.count), 0
    with tempfile.TemporaryDirectory(prefix="minigraph-") as folder:
        os.environ.setdefault("MINIGRAPH_CACHE_DIR", folder)
        for done, outcome in enumerate(outcomes_of(seeds, options.processes), 1):
            if outcome.fault:
                faults += 1
                print(report(outcome), flush=True)
            if done % _BATCH == 0 or done == len(seeds):
                print(f"{done} graphs, {faults} with a fault", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
