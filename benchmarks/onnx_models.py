"""minigraph beside ONNX Runtime, on MiniLM at several batch sizes and lengths.

    pip install ".[onnx]" onnxruntime huggingface_hub
    python benchmarks/onnx_models.py [BATCHxLENGTH ...]

Each runtime runs in a process of its own, so that their thread pools do not compete, and loads the
model once. Their results must agree within 1e-4. A time is the median of 15 runs, in the best of
three rounds.
"""

import functools
import multiprocessing
import statistics
import sys
import timeit

import numpy as np
from huggingface_hub import hf_hub_download

RUNTIMES = ("onnxruntime", "minigraph")
SIZES = ("1x16", "1x128", "8x128", "32x32")
ROUNDS = 3


def tokens(size: str) -> dict[str, np.ndarray]:
    ids = np.random.default_rng(0).integers(0, 30522, tuple(map(int, size.split("x"))))
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def prepare(runtime: str, path: str):
    """A function from a feed to the list of results."""
    if runtime == "onnxruntime":
        import onnxruntime

        return functools.partial(onnxruntime.InferenceSession(path).run, None)
    import minigraph as mg

    return functools.partial(mg.Executor().run, mg.onnx.load(path))


def measure(runtime: str, path: str, sizes: list[str]) -> dict[str, tuple[float, np.ndarray]]:
    run, measured = prepare(runtime, path), {}
    for size in sizes:
        call = functools.partial(run, tokens(size))
        [result] = call()
        measured[size] = statistics.median(timeit.repeat(call, number=1, repeat=15)), result
    return measured


def main() -> None:
    sizes = sys.argv[1:] or list(SIZES)
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    rounds = {runtime: [] for runtime in RUNTIMES}
    for runtime in RUNTIMES * ROUNDS:
        with multiprocessing.get_context("spawn").Pool(1) as process:
            rounds[runtime].append(process.apply(measure, (runtime, path, sizes)))
    print(f"| ms | {' | '.join(RUNTIMES)} | ratio | largest difference |\n|{'---|' * 5}")
    for size in sizes:
        theirs, ours = (min(each[size][0] for each in rounds[name]) for name in RUNTIMES)
        expected, result = (rounds[name][0][size][1] for name in RUNTIMES)
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4)
        cells = f"{theirs * 1e3:.1f} | {ours * 1e3:.1f} | {ours / theirs:.2f}"
        print(f"| {size} | {cells} | {np.abs(result - expected).max():.0e} |")


if __name__ == "__main__":
    main()
