import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.ops.linalg.comparing import assert_near_numpy, random
from tests.support import assert_identical, run_in

CASES = [
    ("ij,jk", (2, 3), (3, 4)),
    ("ba", (2, 3)),
    ("aB", (2, 3)),
    ("ii", (3, 3)),
    ("iji->ij", (3, 2, 3)),
    ("iii,i", (3, 3, 3), (3,)),
    (" b i j, b k j -> k b i", (2, 3, 4), (2, 5, 4)),
    ("...ij,...j", (2, 1, 3, 4), (5, 4)),
    ("i...,...i->...", (3, 2), (4, 1, 3)),
    ("ij,ij->i", (2, 1), (2, 3)),
    ("ij,jk,kl,l->i", (2, 3), (3, 4), (4, 5), (5,)),
    ("i,j,k,ijk->", (2,), (3,), (4,), (2, 3, 4)),
    (",i,j->ji", (), (2,), (3,)),
    ("ij,jk->ik", (2, 0), (0, 3)),
    ("ij,kj->ik", (0, 2), (3, 2)),
]


@pytest.mark.parametrize("dtype", ["bool", "int8", "complex64", "float64"])
def test_subscripts(mode, dtype):
    for subscripts, *shapes in CASES if mode != "native" or dtype == "float64" else CASES[4:8]:
        arrays = [random(shape, dtype, seed) for seed, shape in enumerate(shapes)]
        assert_near_numpy(mode, lambda xp, *x, s=subscripts: [xp.einsum(s, *x)] * 2, *arrays)


def test_random_subscripts():
    rng = np.random.default_rng(0)
    for seed in range(300):
        sizes = dict(zip("abcde", rng.choice([0, 1, 2, 2, 3, 3, 4], 5), strict=True))
        terms = ["".join(rng.choice([*sizes], rng.integers(4))) for _ in range(rng.integers(1, 5))]
        used = rng.permutation(sorted(set("".join(terms))))
        subscripts = ",".join(terms) + "->" + "".join(used[: rng.integers(len(used) + 1)])
        arrays = []
        for term in terms:
            own = {label: 1 if rng.random() < 0.15 else size for label, size in sizes.items()}
            arrays.append(random([own[label] for label in term], "int64", seed))
        assert_identical(mg.einsum(subscripts, *arrays), np.einsum(subscripts, *arrays))


@pytest.mark.parametrize("dtype", dt.HALF)
def test_half_types_accumulate_in_float32(mode, dtype):
    a, b = np.full(1024, 256, dt.named(dtype)), np.full(2, 2**-10, dt.named(dtype))
    got = run_in(mode, lambda a, b: mg.einsum("i,j->j", a, b), a, b)
    assert_identical(got, a[:2])


def test_a_chain_never_makes_a_large_matrix():
    column, row = mg.Spec((1000, 2), "float32"), mg.Spec((2, 1000), "float32")
    graph = mg.trace(lambda *x: mg.einsum("ij,jk,kl->il", *x), column, row, column)
    shapes = [node.outputs[0].shape for node in graph.nodes if node.op.name == "matmul"]
    assert shapes == [(2, 2), (1000, 2)]


def test_a_transpose_is_a_view(mode):
    def function(x):
        mg.einsum("ij->ji", x)[0] = 7
        return x + 0

    assert_identical(run_in(mode, function, np.zeros((2, 2))), np.array([[7.0, 0], [7, 0]]))


@pytest.mark.parametrize(
    ("subscripts", "message"),
    [
        ("ij,jk", "2 terms, but got 1"),
        ("i", "names 1 axes"),
        ("ijk...", "names 3 axes"),
        ("i.j", "letters"),
        ("ij->k", "no operand has"),
        ("ij->ii", "more than once"),
        ("i...->i", "needs '...'"),
        ("ii", "'i' has sizes 2 and 3"),
    ],
)
def test_bad_subscripts(subscripts, message):
    with pytest.raises(ValueError, match=f"einsum: .*{message}"):
        mg.einsum(subscripts, np.ones((2, 3)))


@pytest.mark.parametrize("subscripts", ["ij,ij", "ii,jk"])
def test_symbolic_sizes_are_checked_one_by_one(backend, subscripts):
    specs = mg.Spec(("k", "l"), "float64"), mg.Spec(("m", "n"), "float64")
    graph = mg.trace(lambda a, b: mg.einsum(subscripts, a, b), *specs)
    with pytest.raises(mg.ShapeError):
        mg.Executor(backend).run(graph, {"a": np.ones((2, 3)), "b": np.ones((3, 2))})
