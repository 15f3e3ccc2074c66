"""Check that the digits example trains as PyTorch does, from the same weights and batches."""

import itertools
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

import minigraph as mg
from minigraph import optim

STEPS, TOLERANCE = 50, 1e-4
example = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "examples/train_digits.py"))
)


def as_graph(step):
    with mg.Graph() as graph:
        images = mg.input("images", ("batch", 1, 8, 8), mg.float32)
        mg.output("loss", step(images, mg.input("labels", ("batch",), mg.int64)))
    return graph


def main():
    images, _, labels, _ = example.load_data()
    rng = np.random.default_rng(0)
    epochs = (example.batches(images, labels, rng) for _ in itertools.count())
    batches = list(itertools.islice(itertools.chain.from_iterable(epochs), STEPS))
    mg.random.seed(0)
    weights = {name: x.numpy() for name, x in example.make_model().state_dict().items()}

    peer = example.make_model(torch.nn)
    peer.load_state_dict({name: torch.from_numpy(x) for name, x in weights.items()})
    optimizer = torch.optim.Adam(peer.parameters(), lr=example.LEARNING_RATE)
    step = example.make_step(peer, optimizer, torch.nn)
    expected = np.array([step(*map(torch.from_numpy, batch)).item() for batch in batches])
    print(f"PyTorch {torch.__version__}: from {expected[0]:.6f} to {expected[-1]:.6f}")

    differences = []
    for mode, wrap in {"eager": lambda step: step, "jit": mg.jit, "graph": as_graph}.items():
        model = example.make_model()
        model.load_state_dict(weights)
        step = wrap(example.make_step(model, optim.Adam(model.parameters(), example.LEARNING_RATE)))
        differences.append(np.abs([step(*batch).item() for batch in batches] - expected).max())
        print(f"{mode:>5}: the first {STEPS} losses differ by at most {differences[-1]:.1e}")
    return not np.max(differences) <= TOLERANCE


if __name__ == "__main__":
    sys.exit(main())
