"""Graphs that between them use every part of the format, and ways to compare and rewrite files."""

import json
import zipfile

import numpy as np

import minigraph as mg
from minigraph import nn, optim
from minigraph.core.tensors.dispatch import apply, dispatch
from minigraph.core.tracing.loops import counting
from minigraph.ops.checks.assertions import CHECK, check
from tests.ops.operands import OPS, case_of
from tests.support import symbolic_spec

X = np.array([[0.5, -1.0, 2.0], [3.0, 0.25, -4.0], [1.5, 2.5, -0.5], [-2.0, 1.0, 0.75]])
ROWS = mg.Spec(("n", 3), "float64")
TABLE = np.arange(12.0).reshape(4, 3) / 7
SAVABLE_OPS = [op for op in OPS if op.name != "callback"]


def sizes():
    def function(x):
        pairs = mg.reshape(x[1:-1], (-1, 2))
        return mg.concat([pairs[::2], pairs]) / x.shape[0], x[x > 0][1:], x[3]

    return mg.trace(function, ROWS)


def plain_numpy():
    def function(x):
        out = np.zeros((4, 4))
        out[1:] = np.fmax(x[1:] @ TABLE.T, -0.0)
        return np.cumsum(out, axis=1), np.linalg.norm(x, axis=0), np.pad(x, 1), np.sort(x, 0)

    return mg.jit(function).graph(X)


def _decayed(x):
    def step(total, row):
        total = mg.cond(row[0] > 0, lambda: total + mg.sin(row), lambda: total * x[0])
        return total, total.sum()

    return mg.scan(step, mg.zeros(3), x)[1].sum()


def gradient_of_regions():
    return mg.trace(mg.value_and_grad(_decayed), ROWS)


def loop():
    def function(x):
        def body(carry):
            i, total = carry
            picked = mg.cond(i % 2 == 0, lambda: x[x > 0], lambda: x[x < 0])
            return i + 1, total + picked.sum() + _decayed(x)

        return mg.while_loop(lambda carry: carry[0] < 3, body, (0, 0.0))

    return mg.trace(function, ROWS)


def training_step():
    mg.random.seed(1)
    model = nn.Sequential(nn.Linear(3, 2, dtype="float64"), nn.Dropout(0.25))
    optimiser = optim.Adam(model.parameters(), lr=0.1)

    def step(x):
        optimiser.zero_grad()
        loss = mg.mean(model(x) ** 2)
        loss.backward()
        optimiser.step()
        return loss

    return mg.trace(step, ROWS)


def state_in_a_loop():
    count, weight = mg.Parameter(np.int64(0), requires_grad=False), mg.Parameter([1.0, 2.0, 3.0])
    mg.random.seed(2)

    def step(total, row):
        count[...] += 1
        return total + row * weight + mg.random.normal(size=3), count + 0

    return mg.trace(lambda x: mg.scan(step, mg.zeros(3), x), ROWS)


def called_graph():
    inner = mg.trace(_decayed, ROWS)
    return mg.trace(lambda x: inner(x[1:]) + inner(mg.concat([x, x])), mg.Spec((None, None), float))


def asserted(holds, error, shown):
    """As `if not holds: raise error(f"got {shown:.1f}")`."""
    apply(CHECK, holds, shown, error=error, args=(("got ", [False, "", ".1f"]),), own=False)


def counted_loops(x):
    y, last = x * 1, mg.argmax(x[:, 0])
    window = x[:last]
    with counting(1, x.shape[0]) as i:
        check(y[i, 0] < 1e6, OverflowError, "too large")
        with counting(2, -1, -2) as j:
            y[i, j] = y[i, j] + y[:i, j].sum() * x[last, j] + window.sum()
    return y


def loops_and_checks():
    def function(x):
        asserted(x[0, 0] < 100, "ValueError", x[0, 0])
        return counted_loops(x)

    return mg.trace(function, ROWS)


GRAPHS = [
    sizes,
    plain_numpy,
    gradient_of_regions,
    loop,
    training_step,
    state_in_a_loop,
    called_graph,
    loops_and_checks,
]


def cases_of(op):
    """Each sample once, in a dtype that changes from one to the next."""
    start = sum(op.name.encode())
    dtypes = op.dtypes if op.operands else op.dtypes[:1]
    return [case_of(op, s, dtypes[i % len(dtypes)]) for i, s in enumerate(op.samples, start)]


def graph_of(op, cases, symbolic):
    """A graph with a node for each case, and its feed."""
    feed = {}
    with mg.Graph() as graph:
        for number, case in enumerate(cases):
            operands = []
            for x in case.arrays:
                feed[name := f"x{len(feed)}"] = x
                spec = symbolic_spec(x) if symbolic else x
                operands.append(mg.input(name, spec.shape, spec.dtype))
            for position, y in enumerate(dispatch(op, operands, case.sample.attrs)):
                mg.output(f"y{number}.{position}", y)
    return graph, feed


def assert_same_behaviour(copy, original, backend="numpy"):
    """The same text and nodes, and the same bits from two runs, as state may move on."""
    assert str(copy) == str(original)
    for ours, theirs in zip(copy.nodes, original.nodes, strict=True):
        assert ours.location.quote() == theirs.location.quote()
        assert (ours.conditions, ours.tracked) == (theirs.conditions, theirs.tracked)
        assert ours.pinned == theirs.pinned
    for _ in range(2):
        got, expected = (mg.Executor(backend).run(each, {"x": X}) for each in (copy, original))
        assert [(x.dtype, x.shape, x.tobytes()) for x in got] == [
            (x.dtype, x.shape, x.tobytes()) for x in expected
        ]


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("graph.json")), archive.read("arrays.bin")


def pack(path, document, data, method=zipfile.ZIP_STORED, folder=""):
    with zipfile.ZipFile(path, "w", method) as archive:
        text = document if isinstance(document, bytes) else json.dumps(document)
        archive.writestr(f"{folder}graph.json", text)
        archive.writestr(f"{folder}arrays.bin", data)
