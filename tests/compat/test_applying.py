import numpy as np
import pytest

import minigraph as mg
from tests.compat.numpy_cases import check_result

CASES = [
    "np.apply_along_axis(np.sum, 0, m), np.apply_along_axis(np.sort, 0, v)",
    "np.apply_along_axis(np.convolve, 1, m, short, mode='same')",
    "np.apply_along_axis(lambda x: x[:2, None] * x, 1, cube[:2, :, :2])",
    "np.apply_along_axis(lambda x: [x[0], x[-1]], -1, i8)",
]


@pytest.mark.parametrize("way", ["eager", "jit"])
@pytest.mark.parametrize("case", CASES)
def test_the_result_is_numpys(way, case):
    check_result(way, case)


def test_there_must_be_a_known_number_of_lines_and_at_least_one():
    with pytest.raises(mg.ShapeError, match="no line"):
        np.apply_along_axis(np.sum, 1, mg.zeros((0, 3)))
    with pytest.raises(mg.TraceError, match="symbolic size n"):
        mg.trace(lambda x: np.apply_along_axis(np.sum, 1, x), mg.Spec(("n", 3), "float32"))
