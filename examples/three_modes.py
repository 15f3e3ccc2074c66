"""One computation, run eagerly, as a graph that is built first, and under jit."""

import numpy as np

import minigraph as mg


def loudness(x):
    return 20 * mg.log10(mg.abs(mg.sinc(x)) + 1e-6)


data = np.linspace(-3, 3, 12, dtype=np.float32).reshape(4, 3)

eager = loudness(mg.asarray(data))

with mg.Graph() as graph:
    mg.output("decibels", loudness(mg.input("x", ("batch", 3), mg.float32)))
[built] = mg.Executor().run(graph, {"x": data})

traced = mg.jit(loudness)(data)

print(graph, mg.Executor().plan(graph), built, sep="\n\n")
np.testing.assert_allclose(built, eager.numpy(), rtol=1e-5)
np.testing.assert_array_equal(built, traced)
