import math

import mpmath
import numpy as np
import pytest

import minigraph as mg
from benchmarks.accuracy import CASES, DOC, measure
from benchmarks.accuracy_cases import Case
from tests.ops.founding import assert_within
from tests.support import run_in


@pytest.mark.parametrize(
    ("case", "dtype"),
    [pytest.param(c, dtype, id=f"{c.name}-{dtype}") for c in CASES for dtype in c.dtypes],
)
def test_error_stays_within_its_bound(case, dtype):
    for backend, worst in measure(case, dtype, 2000).items():
        assert worst.ulps <= case.bound(dtype, backend), (backend, worst)


@pytest.mark.parametrize(
    ("faulty", "least", "most"),
    [
        (lambda x: x * (1 - 2.0**-20), 15, 17),
        (lambda x: x + 0.0, math.inf, math.inf),
        (lambda x: mg.where(x == x, x, 1.0), math.inf, math.inf),
        (lambda x: mg.where(abs(x) < 1e-38, x * 0, x), 1e6, 1e7),
    ],
    ids=["digits", "sign of zero", "NaN", "flushed subnormals"],
)
def test_the_measure_sees_a_faulty_identity(faulty, least, most):
    for worst in measure(
        Case("identity", faulty, np.positive, mpmath.mpf), "float32", 500
    ).values():
        assert least <= worst.ulps <= most


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_huge_angles_next_to_a_multiple_of_a_quarter_turn(mode, name):
    angles = [math.ldexp(6381956970095103, 797), 1.2853022199154463e174, 1.5986289000543612e74]
    x = np.array([angles, [-angle for angle in angles], [1, 1e22, 1e-20]]).T
    with mpmath.workprec(100):
        expected = np.vectorize(lambda angle: float(getattr(mpmath, name)(angle)))(x)
    assert_within(2, run_in(mode, getattr(mg, name), x), expected)
    assert_within(2, run_in(mode, getattr(mg, name), x[0, 0, ...]), expected[0, 0])


def test_the_published_table_has_every_case():
    text = DOC.read_text("utf-8")
    assert [case.name for case in CASES if f"| `{case.name}` |" not in text] == []
