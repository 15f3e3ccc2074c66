"""Writes the file that the tests keep of a new version of the format. An old one never changes.

    python -m tests.files.keeping

The graph has every op. Beside each output, "expected NAME" holds what this release computed.
"""

import copy
import struct
import zipfile
from pathlib import Path

import numpy as np
import scipy.special

import minigraph as mg
from minigraph.core.tensors.dispatch import dispatch
from minigraph.files.archive import VERSION
from tests.files.graphs import GRAPHS, ROWS, SAVABLE_OPS, X, cases_of, pack

FOLDER = Path(__file__).parent
NAN = struct.unpack(">d", bytes.fromhex("fff8000000000abc"))[0]
SETTINGS = [
    (None, True, 1, 1.0, -0.0, -np.inf, NAN, 10**30, "é", b"\x00\xff", ...),
    [complex(-0.0, np.inf), {1: [2], ("a",): {"array": 0}}, {3, "b"}, frozenset([1.5])],
    (slice(1, None, -1), range(2, 9, 3), float, np.float32, np.dtype("int8"), mg.bfloat16),
    (np.float16(-0.0), np.bool_(True), np.float64(2), np.eye(2, 3, dtype="uint8"), np.array(1j)),
    (mg.Spec(("k", None, 2), "int8"), np.hypot, scipy.special.erf),
]


def own_op(**attrs):
    def same(x, **_):
        return x

    infer = {"infer_shape": lambda x, **_: x.shape, "infer_dtype": lambda x, **_: x.dtype}
    return mg.register_op("own", kernel=same, attrs=attrs, **infer)


def _keep(name, results, expected):
    for position, (result, array) in enumerate(zip(results, expected, strict=True)):
        mg.output(f"{name} {position}", result)
        mg.output(f"expected {name} {position}", mg.asarray(array))


def _graph():
    calls = {}
    for op in SAVABLE_OPS:
        for case in reversed(cases_of(op)):  # the first sample with these attributes stays
            calls[op, repr(case.sample.attrs)] = case
    eager = [dispatch(op, case.arrays, case.sample.attrs) for (op, _), case in calls.items()]
    parts = [copy.deepcopy(make()) for make in GRAPHS]  # each with a generator of its own
    first_runs = [mg.Executor("numpy").run(make(), {"x": X}) for make in GRAPHS]
    own = own_op(setting=None)
    with mg.Graph() as graph:
        x = mg.input("x", ROWS.shape, ROWS.dtype)
        for number, ((op, _), case) in enumerate(calls.items()):
            results = dispatch(op, case.arrays, case.sample.attrs)
            _keep(f"{op} {number}", results, map(np.asarray, eager[number]))
        for make, part, expected in zip(GRAPHS, parts, first_runs, strict=True):
            results = part(x)
            _keep(make.__name__, results if isinstance(results, tuple) else [results], expected)
        _keep("own", [own(x, setting=SETTINGS)], [X])
    return graph


def _write(path):
    """With source paths that start at the checkout, and deflated to keep the checkout small."""
    path.touch(exist_ok=False)
    _graph().save(path)
    with zipfile.ZipFile(path) as archive:
        text, data = map(archive.read, ("graph.json", "arrays.bin"))
    pack(path, text.replace(f"{FOLDER.parents[1]}/".encode(), b""), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    _write(FOLDER / f"version_{VERSION}.mgraph")
