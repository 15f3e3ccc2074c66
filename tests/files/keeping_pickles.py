"""Wrote `release_1.pickle`, with the first release on the path. That file never changes.

python tests/files/keeping_pickles.py
"""

import contextlib
import pickle
from pathlib import Path

import numpy as np

import minigraph as mg
from minigraph import nn

X = np.linspace(-1, 1, 32, dtype="float32").reshape(2, 1, 4, 4)


def train_one_step(model, optimizer):
    optimizer.zero_grad()
    (model(X) ** 2).sum().backward()
    optimizer.step()
    return np.array(model(X).detach())


def public_callables():
    """Those that the release could pickle, as a model may hold one."""
    spaces = {"": mg, "linalg": mg.linalg, "fft": mg.fft, "random": mg.random, "nn": nn}
    spaces |= {"nn.functional": nn.functional, "optim": mg.optim}
    found = {}
    for prefix, space in spaces.items():
        for name in space.__all__:
            with contextlib.suppress(pickle.PicklingError, TypeError, AttributeError):
                if callable(member := getattr(space, name)) and pickle.dumps(member):
                    found[f"{prefix}.{name}".lstrip(".")] = member
    return found


def checkpoint():
    layers = nn.Conv2d(1, 2, 3), nn.GELU(), nn.Flatten(), nn.LayerNorm(8), nn.Linear(8, 3)
    model = nn.Sequential(*layers)
    optimizer = mg.optim.Adam(model.parameters(), lr=0.1)
    output = train_one_step(model, optimizer)
    copies = pickle.loads(pickle.dumps((model, optimizer)))
    return {
        "tensor": mg.asarray([[1, 2], [3, 4]], dtype=mg.int16),
        "scalar": mg.sum(mg.asarray([1.5, 2.0])),
        "parameters": [mg.Parameter([1.0, 2.0]), mg.Parameter([3.0], requires_grad=False)],
        "training": (model, optimizer, output, train_one_step(*copies)),
        "compiled": mg.jit(model),
        "results": [mg.linalg.slogdet(mg.eye(2)), mg.unique_counts(mg.asarray([5, 5]))],
        "spec": mg.Spec(("n", 3), "float32"),
        "error": mg.ShapeError("no"),
        "callables": public_callables(),
    }


if __name__ == "__main__":
    Path(__file__).with_name("release_1.pickle").write_bytes(pickle.dumps(checkpoint()))
