"""Damaging files at random. `python -m tests.files.fuzzing ROUNDS [SEED]` does so at length."""

import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import symbols_in
from minigraph.core.graph.substitution import concrete
from tests.files.graphs import GRAPHS, SAVABLE_OPS, cases_of, graph_of, pack, unpacked

OP_NAMES = [op.name for op in SAVABLE_OPS]
ODD = [None, True, -1, 0, 1, 2, 3, 2**31, 2**63, 10**30, 0.5, "", "n", "?0", [], {}, {"tuple": []}]


def places(value):
    """Each container in a document, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damage_document(document, rng):
    """Most changes keep the type, or nearly all would stop at the first check."""
    every = list(places(document))
    attrs = [each for node in document["nodes"] for each in places(node.get("attrs"))]
    holder, key = rng.choice(attrs if attrs and rng.random() < 0.3 else every)
    old = holder[key]
    alike = [h[k] for h, k in every if type(h[k]) is type(old) and (k == key or type(k) is int)]
    match rng.randrange(8):
        case 0:
            del holder[key]
        case 1:
            holder[key] = rng.choice(ODD)
        case 2 if isinstance(holder, list):
            holder.insert(rng.randrange(len(holder)), old)
        case 3 | 4 if type(old) is int:
            holder[key] += rng.choice([-2, -1, 1, 2])
        case 3 | 4 | 5 if key in ("op", "dtype"):
            holder[key] = rng.choice(OP_NAMES if key == "op" else dt.ALL)
        case _:
            holder[key] = json.loads(json.dumps(rng.choice(alike)))


def agree_with_inference(document, error):
    """Declare what a node was found to give, so that an odd node can get as far as running."""
    if found := re.search(
        r"mgraph': node (\d+) [^:]*: the file says .*, but it gives \((.*)\)$", error
    ):
        document["nodes"][int(found[1])]["outputs"] = [
            {
                "dtype": dtype,
                "shape": [int(n) if n.isdigit() else n for n in shape.split(", ") if n],
            }
            for dtype, shape in re.findall(r"(\w+)\[(.*?)\]", found[2])
        ]
    return found is not None


def damage_bytes(content, rng):
    """Half the changes go to the zip's directory, since a checksum guards most of the rest."""
    content = bytearray(content)
    at = rng.randrange(rng.choice([0, len(content) - 140]), len(content))
    content[at : at + rng.choice([1, 1, 1, 4, 4, len(content)])] = rng.choice(
        [rng.randbytes(1), rng.randbytes(1), rng.randbytes(4), b"\xff" * 4, b""]
    )
    return content


def values_in(nodes):
    for node in nodes:
        yield from ((node, value) for value in node.outputs)
        for region in node.regions.values():
            yield from values_in(region.nodes)


def try_out(graph, backend):
    """What loads must print and, unless it may never end, run or fail as any graph may."""
    str(graph)
    made = list(values_in(graph.nodes))
    shapes = [x.shape for x in (*graph.inputs.values(), *(value for _, value in made))]
    sizes = dict.fromkeys(symbols_in(size for shape in shapes for size in shape), 4)
    lengths = [[node.attrs.get(key, 0) for key in ("length", "minlength")] for node, _ in made]
    if any(node.op.name == "while_loop" for node, _ in made):
        return "loaded"
    try:
        if any(size > 1000 for shape in shapes + lengths for size in concrete(shape, sizes)):
            return "loaded"
        feed = {
            name: np.ones(concrete(x.shape, sizes), x.dtype) for name, x in graph.inputs.items()
        }
        results = mg.Executor(backend).run(graph, feed)
    except (mg.Error, ZeroDivisionError):
        return "failed"
    declared = [(x.ndim, x.dtype) for x in graph.outputs.values()]
    assert [(x.ndim, x.dtype) for x in results] == declared
    return "ran"


def outcome(path, backend, document=None, data=None):
    try:
        loaded = mg.load(path)
    except mg.GraphFileError as error:
        if document is None or not agree_with_inference(document, str(error)):
            return "refused"
        pack(path, document, data)
        return outcome(path, backend)
    return try_out(loaded, backend)


def fuzz(graphs, path, rounds, seed, backend):
    """How often each outcome came about. Any other exception is a fault."""
    outcomes = Counter()
    for graph in graphs:
        rng = random.Random(f"{seed} {graph}")
        graph.save(path)
        whole, (document, data) = path.read_bytes(), unpacked(path)
        text = json.dumps(document)
        for _ in range(rounds):
            if rng.random() < 0.2:
                path.write_bytes(damage_bytes(whole, rng))
                outcomes[outcome(path, backend)] += 1
            else:
                damage_document(document := json.loads(text), rng)
                pack(path, document, data)
                outcomes[outcome(path, backend, document, data)] += 1
    return outcomes


def one_graph_for_each_op(seed):
    for op in SAVABLE_OPS:
        rng = random.Random(f"{seed} {op}")
        yield graph_of(op, [rng.choice(cases_of(op))], symbolic=rng.random() < 0.5)[0]


if __name__ == "__main__":
    rounds, seed = map(int, [*sys.argv[1:], "0"][:2])
    scratch = Path(tempfile.gettempdir(), f"fuzz-{seed}.mgraph")  # a fault leaves its file here
    print(dict(fuzz([make() for make in GRAPHS], scratch, rounds, seed, "native")))
    print(dict(fuzz(one_graph_for_each_op(seed), scratch, rounds // 10, seed, "native")))
    scratch.unlink()
