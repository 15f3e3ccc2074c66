import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tensors.functions import FUNCTIONS, composite
from tests.front.test_gradients import WAYS
from tests.support import assert_identical, run_in

X = np.array([4.0, 0.0, -1.0])


def hidden(x):
    root = mg.sqrt(x)
    return mg.where(x > 0, root, 0)


def test_the_op_its_operands_and_the_line_are_named(mode):
    with mg.debug_nans(), pytest.raises(FloatingPointError) as caught:
        run_in(mode, hidden, X)
    first, operand, line = str(caught.value).splitlines()
    assert isinstance(caught.value, mg.Error)
    assert first == "sqrt: made a NaN from -1.0, at index (2,)"
    assert "shape (3,), dtype float64" in operand and line.endswith("root = mg.sqrt(x)")
    assert run_in(mode, hidden, X).tolist() == [2, 0, 0]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
def test_every_kind_of_float(mode, dtype):
    infinities = np.asarray(mg.asarray([np.inf, -np.inf], dtype=dtype))
    with mg.debug_nans(), pytest.raises(FloatingPointError, match="sum: made a NaN"):
        run_in(mode, mg.sum, infinities)


def test_a_nan_that_was_given_passes(mode):
    with mg.debug_nans():
        got = run_in(mode, lambda x: mg.where(x > 0, x, np.nan) * 2 / x, X)
    assert_identical(got, np.array([2, np.nan, np.nan]))


@pytest.mark.parametrize(
    "function",
    [
        hidden,
        lambda x: x + mg.sqrt(mg.asarray(-1.0)),
        lambda x: mg.cond(x[0] > 0, hidden, lambda x: x, x),
        lambda x: mg.scan(lambda c, row: (c, hidden(row)), 0.0, x)[1],
        lambda x: mg.while_loop(lambda c: c > -1, lambda c: hidden(c - 3) - 1, x[0]),
    ],
)
def test_what_was_traced_and_run_before(function):
    compiled, graph = mg.jit(function), mg.trace(function, X)
    for run in (compiled, graph):
        before = run(X)
        with mg.debug_nans(), pytest.raises(FloatingPointError, match=r"^sqrt: "):
            run(X)
        assert_identical(run(X), before)


def test_the_branch_not_taken_is_not_looked_at(mode):
    with mg.debug_nans():
        assert_identical(run_in(mode, lambda x: mg.cond(x[0] < 0, hidden, abs, x), X), abs(X))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("in_a_scan", [False, True])
def test_the_backward_pass(way, in_a_scan):
    def norm(x):
        return mg.sqrt((x * x).sum())

    def loss(x):
        return mg.scan(lambda c, _: (norm(x), None), 0.0, x)[0] if in_a_scan else norm(x)

    words = r"in the gradient of multiply: return mg\.sqrt"
    with mg.debug_nans(), pytest.raises(FloatingPointError, match=words):
        WAYS[way](loss)(np.zeros(2))


@pytest.mark.parametrize("way", WAYS)
def test_a_nan_that_a_rule_masks(way):
    magnitude = mg.register_op(
        "test_magnitude",
        infer_shape=lambda x: x.shape,
        infer_dtype=lambda x: x.dtype,
        kernel=np.abs,
        grad=lambda g, y, x: g * mg.where(x == 0, 0, x / y),
    )
    with mg.debug_nans():
        assert WAYS[way](lambda x: magnitude(x).sum())(X).tolist() == [1, 0, -1]


def test_a_nan_that_a_composite_masks(mode):
    @composite
    def root_above(x, least):
        return mg.where(x > least, mg.sqrt(x), 0)

    del FUNCTIONS["root_above"]
    with mg.debug_nans():
        assert run_in(mode, lambda x: root_above(x, 0), X).tolist() == [2, 0, 0]
        with pytest.raises(FloatingPointError, match="sqrt: "):
            run_in(mode, lambda x: root_above(x, -2), X)


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])
def test_parameters_and_their_gradients_stay(wrap):
    w, v = mg.Parameter(np.zeros(3)), mg.Parameter(X)

    @wrap
    def step(x):
        (mg.sqrt((w * w).sum()) + (v * x).sum()).backward()
        v[...] -= v.grad

    with mg.debug_nans(), pytest.raises(FloatingPointError):
        step(X)
    assert v.tolist() == X.tolist() and v.grad is None and w.grad is None
