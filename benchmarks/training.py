"""Training steps beside PyTorch's, and our ONNX export beside PyTorch's in ONNX Runtime.

    pip install ".[onnx]" onnxruntime torch
    python benchmarks/training.py [NETWORK ...]

Both libraries build each network from the same source, and start from the same weights. The first
20 losses, and the exported models' results, must agree within 1e-4. Each library runs in a process
of its own, so that their thread pools do not compete. A time is the median of half a second's
calls, or of 20, in the best of three rounds.
"""

import functools
import multiprocessing
import statistics
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np

LIBRARIES = ("torch", "minigraph")
ROUNDS, STEPS, CLASSES, TOLERANCE = 3, 20, 10, 1e-4


def convolutional(nn):
    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()

    return nn.Sequential(
        *(*block(3, 16), nn.MaxPool2d(2), *block(16, 32), nn.MaxPool2d(2), *block(32, 64)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, CLASSES)),
    )


def residual(nn):
    def normed(inputs, outputs, size, stride):
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    class Block(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            self.first, self.second = normed(inputs, outputs, 3, 2), normed(outputs, outputs, 3, 1)
            self.shortcut = normed(inputs, outputs, 1, 2)

        def forward(self, x):
            relu = nn.functional.relu
            return relu(self.second(relu(self.first(x))) + self.shortcut(x))

    return nn.Sequential(
        *(normed(3, 16, 3, 1), nn.ReLU(), Block(16, 32), Block(32, 64)),
        *(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(256, CLASSES)),
    )


def recurrent(kind, nn):
    class Classifier(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = getattr(nn, kind)(32, 128, batch_first=True)
            self.head = nn.Linear(128, CLASSES)

        def forward(self, x):
            return self.head(self.layer(x)[0][:, -1])

    return Classifier()


# How each is made from a library's `nn`, and the shape of a batch.
NETWORKS = {
    "convolutional": (convolutional, (32, 3, 32, 32)),
    "residual": (residual, (32, 3, 32, 32)),
    "gru": (functools.partial(recurrent, "GRU"), (32, 50, 32)),
    "lstm": (functools.partial(recurrent, "LSTM"), (32, 50, 32)),
}
EXPORTED = ("convolutional", "residual")


def batches(name: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Noise round a pattern for each class, so that there is something to learn."""
    rng, (count, *shape) = np.random.default_rng(0), NETWORKS[name][1]
    patterns = rng.standard_normal((CLASSES, *shape), np.float32)
    return [
        (patterns[labels] + rng.standard_normal((count, *shape), np.float32), labels)
        for labels in rng.integers(CLASSES, size=(STEPS, count))
    ]


def initial_weights(name: str) -> dict[str, np.ndarray]:
    import minigraph as mg

    mg.random.seed(0)
    return {key: x.numpy() for key, x in NETWORKS[name][0](mg.nn).state_dict().items()}


def built(library: str, name: str, weights: dict[str, np.ndarray]):
    """The library, and its model with these weights."""
    xp = __import__(library)
    model = NETWORKS[name][0](xp.nn)
    model.load_state_dict({key: xp.asarray(x) for key, x in weights.items()})
    return xp, model


def median_time(call) -> float:
    repeats = max(STEPS, int(0.5 / min(timeit.repeat(call, number=1, repeat=3))))
    return statistics.median(timeit.repeat(call, number=1, repeat=repeats))


def train(library: str, name: str, weights: dict[str, np.ndarray]):
    """The time of a step, the first losses, and the weights after those."""
    xp, model = built(library, name, weights)
    optimizer = xp.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step(x, labels):
        optimizer.zero_grad()
        loss = xp.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss

    data = batches(name)
    if library == "torch":
        data = [tuple(map(xp.asarray, batch)) for batch in data]
    else:
        step = xp.jit(step)
    losses = [step(*batch).item() for batch in data]
    trained = {key: x.numpy().copy() for key, x in model.state_dict().items()}
    return median_time(functools.partial(step, *data[0])), losses, trained


def run_export(library: str, name: str, weights: dict[str, np.ndarray]):
    """The time of the exported model in ONNX Runtime, and its result."""
    import onnxruntime

    (xp, model), x = built(library, name, weights), batches(name)[0][0]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        path = str(Path(folder, "model.onnx"))
        if library == "torch":
            warnings.simplefilter("ignore", DeprecationWarning)  # of the exporter without extras
            xp.onnx.export(model.eval(), (xp.asarray(x),), path, dynamo=False)
        else:
            xp.onnx.export(xp.trace(model.eval(), x), path)
        session = onnxruntime.InferenceSession(path)
    call = functools.partial(session.run, None, {session.get_inputs()[0].name: x})
    [result] = call()
    return median_time(call), result


def compare(title: str, measure, *args):
    """Print a row, and give whether the values agree, and all that PyTorch's first round gave."""
    rounds = {library: [] for library in LIBRARIES}
    for library in LIBRARIES * ROUNDS:
        with multiprocessing.get_context("spawn").Pool(1) as process:
            rounds[library].append(process.apply(measure, (library, *args)))
    theirs, ours = (min(each[0] for each in rounds[library]) for library in LIBRARIES)
    gap = np.abs(np.subtract(*(rounds[library][0][1] for library in LIBRARIES))).max()
    print(f"| {title} | {theirs * 1e3:.2f} | {ours * 1e3:.2f} | {ours / theirs:.2f} | {gap:.0e} |")
    return gap <= TOLERANCE, rounds["torch"][0]


def main() -> str | None:
    print(f"| ms | {' | '.join(LIBRARIES)} | ratio | largest difference |\n|{'---|' * 5}")
    agreements = []
    for name in sys.argv[1:] or NETWORKS:
        agrees, (*_, trained) = compare(f"{name}, a step", train, name, initial_weights(name))
        agreements.append(agrees)
        if name in EXPORTED:
            agreements.append(compare(f"{name}, exported", run_export, name, trained)[0])
    return None if all(agreements) else f"some values differ by more than {TOLERANCE}"


if __name__ == "__main__":
    sys.exit(main())
