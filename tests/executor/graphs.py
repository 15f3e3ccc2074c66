"""Short ways to make the graphs and the users' ops that these tests need."""

import itertools

import minigraph as mg

_numbers = itertools.count()


def graph_of(function, *shapes, dtype="float32"):
    """`function` on inputs named a, b, c and so on. Its results are named y0, y1 and so on."""
    with mg.Graph() as graph:
        inputs = [mg.input(name, shape, dtype) for name, shape in zip("abcd", shapes, strict=False)]
        results = function(*inputs)
        for i, result in enumerate(results if isinstance(results, tuple | list) else [results]):
            mg.output(f"y{i}", result)
    return graph


def own_op(kernel, **more):
    """A user's op, whose result is like its first operand unless `more` says otherwise."""
    rules = {"infer_shape": lambda x, *_, **__: x.shape, "infer_dtype": lambda x, *_, **__: x.dtype}
    return mg.register_op(f"own_{next(_numbers)}", kernel=kernel, **rules | more)


def repeated(step, times):
    def chain(x):
        for _ in range(times):
            x = step(x)
        return x

    return chain


def names_of(nodes):
    return [node.op.name for node in nodes]
