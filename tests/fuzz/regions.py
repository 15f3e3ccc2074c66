"""Branches and loops, whose bodies are random chains of exact ops."""

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.fuzz.calls import cast


def _shifted(a, b):
    result = a.copy()
    if a.ndim:
        result[1:] = b[:-1]
    return result


_LINKS = {
    "add": mg.add,
    "multiply": mg.multiply,
    "first": lambda a, b: a,
    "choose": lambda a, b: mg.where(a < b, b, a + a),
    "flip": lambda a, b: mg.flip(a) + b,
    "count": lambda a, b: a + mg.count_nonzero(b).astype(a.dtype),
    "roll": lambda a, b: mg.roll(a, 1) + b,
    "shift": _shifted,
    "nested": lambda a, b: mg.cond(mg.any(a < b), mg.add, mg.multiply, a, b),
}


def _body(rng, given, wanted):
    """A description, and a function from `given` values of one shape and dtype to `wanted` ones."""
    names = rng.choices(list(_LINKS), [4, 4, 1, 3, 1, 1, 1, 1, 0.5], k=rng.randint(1, 4))
    links = [(name, *rng.choices(range(given + i), k=2)) for i, name in enumerate(names)]
    results = [-1, *rng.choices(range(given + len(links)), k=wanted - 1)]
    rng.shuffle(results)

    def body(*values):
        values = list(values)
        for name, a, b in links:
            values.append(_LINKS[name](values[a], values[b]))
        return tuple(values[i] for i in results)

    return f"{links} -> {results}", body


def _alike(p):
    """A few real values of one shape and dtype. Scalars are carried in registers."""
    x = p.pick()
    if p.rng.random() < 0.5 or x.eager.size > 2000 or 1 in x.shape:
        x = p.fresh(())
    x = cast(p, x, "float32") if x.dtype in dt.COMPLEX else x
    return [x, *(p.fresh(x.shape, x.dtype) for _ in range(p.rng.randint(1, 3)))]


def branch(p):
    values = _alike(p)
    (first, if_true), (second, if_false) = (_body(p.rng, len(values), 2) for _ in range(2))

    def function(test, captured, *operands):
        branches = (lambda *a, f=f: f(*a, captured) for f in (if_true, if_false))
        return mg.cond(test, *branches, *operands)

    p.take(f"cond[{first}, {second}]", function, p.fresh((), "bool"), *values)


def loop(p):
    values = _alike(p)
    name, body = _body(p.rng, len(values), len(values) - 1)

    def function(count, captured, *init):
        def step(state):
            return (state[0] - 1, *body(*state[1:], captured))

        return mg.while_loop(lambda state: state[0] > 0, step, (count, *init))[1:]

    p.take(f"while_loop[{name}]", function, p.given(np.array(p.rng.randint(0, 5))), *values)


def scan(p):
    values = _alike(p)
    name, body = _body(p.rng, len(values) + 1, len(values))
    rows = p.fresh((p.rng.choice([0, 1, 2, 3, 7]), *values[0].shape), values[0].dtype)

    reverse = p.rng.random() < 0.3

    def function(xs, captured, *init):
        def step(carry, row):
            *carry, y = body(*carry, row, captured)
            return tuple(carry), y

        carry, ys = mg.scan(step, init, xs, reverse=reverse)
        return (*carry, ys)

    p.take(f"scan[{name}, {reverse=}]", function, rows, *values)
