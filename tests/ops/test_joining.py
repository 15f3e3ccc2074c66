import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_like_numpy, run_in

X = np.arange(6, dtype=np.int8).reshape(2, 3)


def test_joins_are_numpys(mode):
    def results(xp, x, y):
        return (
            *(xp.concat([x, y, x[:0]]), xp.concat((x, y), axis=-1), xp.concat([x.T, y], axis=None)),
            *(xp.stack([x, y], axis=axis) for axis in (0, 1, -1)),
            *(xp.concat(x), xp.concat([x] * 100), xp.stack([x[0, 0], 2.5]), xp.concat([x[0], [1]])),
        )

    assert_like_numpy(mode, results, X, X.astype(np.float16))


def test_symbolic_sizes_add_up():
    specs = (mg.Spec((name, 3), "float32") for name in "nm")
    graph = mg.trace(lambda a, b: mg.concat([a, b, a]), *specs)
    assert str(graph.outputs["output"].shape) == "(m+2*n, 3)"


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: mg.concat([]), mg.ShapeError, "at least one"),
        (lambda x: mg.concat(each for each in [x]), mg.ShapeError, "sequence"),
        (lambda x: mg.concat([x, x[0]]), mg.ShapeError, "one rank"),
        (lambda x: mg.concat([x, x.T]), mg.ShapeError, "axis 1 has sizes 3 and 2"),
        (lambda x: mg.concat([x, x], axis=2), IndexError, "out of range"),
        (lambda x: mg.stack([x, x.T]), mg.ShapeError, r"one shape.*\(2, 3\) and \(3, 2\)"),
        (lambda x: mg.stack([x, x[0]]), mg.ShapeError, r"one shape.*\(2, 3\) and \(3,\)"),
    ],
)
def test_bad_input(mode, function, error, cause):
    with pytest.raises(error, match=cause):
        run_in(mode, function, X)
