"""minigraph beside ONNX Runtime, on the same threads, on the kinds of model that people run.

    pip install ".[onnx]" onnxruntime torch transformers
    python benchmarks/onnx_models.py [--threads N] [--rounds N] [MODEL | MODEL:SIZE ...]

The models are resnet18, mobilenet, lstm, mlp, minilm and distilgpt2, as `onnx_zoo.py` makes them. A
size is a batch, as in resnet18:8; a batch and a length, as in minilm:8x128; or, for distilgpt2, how
many tokens to generate.

Each runtime runs in a process of its own, so that their thread pools do not compete. A time is the
median of a second's calls, in the best round. For distilgpt2 it is the mean time for a token in the
first generation after loading, where every length is new; the prompt's pass is the "first call".
Results must agree within 1e-4: for distilgpt2's logits, which are near -100, of the largest one.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import sys
import time
import timeit
from typing import NamedTuple

import numpy as np

RUNTIMES = ("onnxruntime", "minigraph")
SIZES = {
    "resnet18": ("1", "8"),
    "mobilenet": ("1",),
    "lstm": ("1x100",),
    "mlp": ("1",),
    "minilm": ("1x16", "8x128"),
    "distilgpt2": ("150",),
}
ROWS = {"resnet18": (3, 224, 224), "mobilenet": (3, 224, 224), "lstm": (128,), "mlp": (64,)}
PROMPT = (464, 2106, 286, 262, 1748, 6140, 287, 262)
TOLERANCE = 1e-4


class Measured(NamedTuple):
    seconds: float
    first_call: float
    result: np.ndarray


def feed_for(model: str, size: str) -> dict[str, np.ndarray]:
    rng, shape = np.random.default_rng(0), tuple(map(int, size.split("x")))
    if model in ROWS:
        return {"x": rng.standard_normal((*shape, *ROWS[model]), np.float32)}
    ids = rng.integers(0, 30522, shape)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def prepare(runtime: str, path: str, threads: int):
    """A function from a feed to the list of results."""
    if runtime == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return functools.partial(onnxruntime.InferenceSession(path, options).run, None)
    import minigraph as mg

    return functools.partial(mg.Executor(threads=threads).run, mg.onnx.load(path))


def repeat(run, feed) -> Measured:
    call = functools.partial(run, feed)
    first_call = timeit.timeit(call, number=1)
    once = min(timeit.repeat(call, number=1, repeat=3))
    number = max(int(1e-3 / once), 1)
    times = timeit.repeat(call, number=number, repeat=max(int(1 / (once * number)), 7))
    return Measured(statistics.median(times) / number, first_call, call()[0])


def generate(run, count: int) -> Measured:
    """Greedy decoding. The result has the logits of each new token."""
    names = [f"past_key_values.{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    past = [np.zeros((1, 12, 0, 64), np.float32)] * len(names)
    new, seen, times, rows = PROMPT, 0, [], []
    for _ in range(1 + count):
        feed = dict(zip(names, past, strict=True))
        feed["input_ids"] = np.array([new])
        feed["position_ids"] = np.arange(seen, seen := seen + len(new))[None]
        feed["attention_mask"] = np.ones((1, seen), np.int64)
        start = time.perf_counter()
        logits, *past = run(feed)
        times.append(time.perf_counter() - start)
        rows.append(logits[0, -1].copy())
        new = [rows[-1].argmax()]
    return Measured(statistics.mean(times[1:]), times[0], np.array(rows))


def measure(runtime: str, path: str, threads: int, model: str, size: str) -> Measured:
    run = prepare(runtime, path, threads)
    return generate(run, int(size)) if model == "distilgpt2" else repeat(run, feed_for(model, size))


def exported(model: str) -> str:
    import onnx_zoo

    return onnx_zoo.path_of(model)


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as process:
        return process.apply(function, arguments)


def compare(model: str, size: str, threads: int, rounds: int) -> tuple[float, bool]:
    """Prints a row. Returns our time as a multiple of theirs, and whether the results agree."""
    path, measured = in_new_process(exported, model), {runtime: [] for runtime in RUNTIMES}
    for runtime in RUNTIMES * rounds:
        measured[runtime].append(in_new_process(measure, runtime, path, threads, model, size))
    theirs, ours = (min(each.seconds for each in measured[name]) for name in RUNTIMES)
    expected, result = (measured[name][0].result for name in RUNTIMES)
    scale = np.abs(expected).max() if model == "distilgpt2" else 1
    difference = np.abs(result - expected).max() / scale
    first_call = min(each.first_call for each in measured["minigraph"])
    cells = f"{theirs * 1e3:.4g} | {ours * 1e3:.4g} | {ours / theirs:.2f} | {first_call * 1e3:.0f}"
    print(f"| {model}:{size} | {cells} | {difference:.0e} |", flush=True)
    return ours / theirs, difference <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="*", default=list(SIZES), metavar="MODEL[:SIZE]")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=3)
    options, cases = parser.parse_args(), []
    for model, _, size in (each.partition(":") for each in options.models):
        if model not in SIZES:
            parser.error(f"there is no model {model!r}; choose from {', '.join(SIZES)}")
        cases += [(model, each) for each in ([size] if size else SIZES[model])]
    columns = "ms", *RUNTIMES, "ratio", "our first call", "largest difference"
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    rows = {case: compare(*case, options.threads, options.rounds) for case in cases}
    if ratios := [ratio for (model, _), (ratio, _) in rows.items() if model != "distilgpt2"]:
        print(f"\ngeometric mean, without distilgpt2: {statistics.geometric_mean(ratios):.2f}")
    if wrong := [":".join(case) for case, (_, agrees) in rows.items() if not agrees]:
        sys.exit(f"the results differ by more than {TOLERANCE}: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
