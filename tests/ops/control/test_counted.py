"""Counted loops, recorded as native forms record them, against the same rounds in Python."""

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tracing.loops import counting
from tests.support import assert_identical, run_in, run_symbolic


def recorded(body, *bounds):
    with counting(*bounds) as i:
        body(i)


def in_python(body, *bounds):
    for i in range(*bounds):
        body(i)


def substitution(loop, a):
    x = a[0] + 1

    def row(i):
        x[i] -= (a[i, :i] * x[:i]).sum()

    loop(row, 1, a.shape[0])
    return x


def backwards(loop, a):
    x = a * 1

    def row(i):
        x[i] = x[i + 1] * a[i]

    loop(row, a.shape[0] - 2, -1, -1)
    return x


@pytest.mark.parametrize("run", [run_in, run_symbolic])
@pytest.mark.parametrize("size", [1, 2, 7])
@pytest.mark.parametrize("program", [substitution, backwards])
def test_rounds_write_in_place(backend, program, size, run):
    a = np.random.default_rng(0).integers(-3, 4, (size, size))
    got = run(backend, lambda a: program(recorded, a), a)
    assert_identical(got[0] if run is run_symbolic else got, program(in_python, a))


@pytest.mark.parametrize("program", [substitution, backwards])
def test_the_gradient_is_that_of_the_rounds(backend, program):
    def gradient(loop):
        return mg.grad(lambda a: (program(loop, a) ** 2).sum())

    a = np.random.default_rng(0).integers(-2, 3, (4, 4)).astype(float)
    assert_identical(
        run_in(backend, gradient(recorded), a), run_in("eager", gradient(in_python), a)
    )


def test_a_loop_over_an_empty_axis_takes_no_round(backend):
    def doubled(a):
        x = a + 0
        with counting(0, a.shape[0]) as i:
            x[i] *= 2
        return x

    assert_identical(run_in(backend, doubled, np.ones(0)), np.ones(0))
    assert_identical(*run_symbolic(backend, doubled, np.ones(0)), np.ones(0))


def test_an_index_out_of_range_names_its_line(backend):
    def shifted(a):
        x = a + 0
        with counting(0, a.shape[0]) as i:
            x[i] = a[i + 1]
        return x

    with pytest.raises(IndexError, match=r"x\[i\] = a\[i \+ 1\]"):
        run_symbolic(backend, shifted, np.ones(9))
