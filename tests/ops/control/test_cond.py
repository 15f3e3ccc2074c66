import numpy as np
import pytest

import minigraph as mg
from minigraph.core.tracing.regions import MAX_DEPTH
from tests.support import assert_all_identical, assert_identical, run_in, run_symbolic

X = np.array([1.5, -2.0, 4.0], np.float32)


@pytest.mark.parametrize("taken", [True, False])
def test_the_chosen_branch_gives_the_result(mode, taken):
    def f(p, x):
        shift = x + 1
        out = mg.cond(
            p,
            lambda a, k: {"v": a["x"] * k + shift, "n": 1, "no": None},
            lambda a, k: {"no": None, "n": 2, "v": -a["x"]},
            {"x": x},
            3,
        )
        assert out["no"] is None
        return out["v"], out["n"]

    expected = (X * 3 + (X + 1), np.int64(1)) if taken else (-X, np.int64(2))
    assert_all_identical(run_in(mode, f, np.array(taken), X), expected)


def test_a_result_is_never_an_operands_memory(mode):
    def f(p, x):
        y = mg.cond(p, lambda a: a, lambda a: -a, x)
        y += 1
        return x, y

    assert_all_identical(run_in(mode, f, np.array([7]), X), (X, X + 1))


def test_the_branch_not_taken_does_not_run(mode):
    calls = []

    def refuse(x):
        calls.append(x)
        raise ZeroDivisionError

    def dtype(x):
        return x.dtype

    op = mg.register_op("refuse", infer_shape=lambda x: x.shape, infer_dtype=dtype, kernel=refuse)

    def f(p, x):
        def bad():
            endless = mg.while_loop(lambda c: c > 0, lambda c: c, np.float32(1))
            return op(X) + endless + mg.callback(refuse, mg.Spec(3, "float32"), X)

        return mg.cond(p, bad, lambda: x)

    assert_identical(run_in(mode, f, np.array(False), X), X)
    assert not calls


def test_a_constant_that_fails_does_so_only_when_its_branch_runs(backend):
    @mg.jit(backend=backend)
    def f(p):
        return mg.cond(p, lambda: mg.take(mg.arange(3), mg.asarray([9])), lambda: mg.arange(1))

    assert "if_true" in str(f.plan(np.False_))
    assert f(np.False_).tolist() == [0]
    with pytest.raises(IndexError):
        f(np.True_)


def test_size_conditions_belong_to_their_branch(backend):
    def f(p, x):
        return mg.cond(p, lambda: x[4], lambda: mg.sum(x) / x.shape[0])

    assert run_symbolic(backend, f, np.array(False), X)[0] == X.sum() / 3
    with pytest.raises(IndexError, match="index 4"):
        run_symbolic(backend, f, np.array(True), X)


def test_sizes_that_may_differ_become_a_new_symbol(backend):
    def f(p, x):
        y = mg.cond(p, lambda: x[1:], lambda: mg.nonzero(x > 3)[0].astype("float32"))
        return y * y.shape[0]

    assert_identical(run_symbolic(backend, f, np.array(True), X)[0], X[1:] * 2)
    assert_identical(run_symbolic(backend, f, np.array(False), X)[0], np.float32([2]))


def test_a_symbol_alone_can_be_captured(backend):
    def f(p, x):
        n = x.shape[0]
        return mg.cond(
            p,
            lambda: mg.cond(p, lambda: mg.ones(2 * n), lambda: mg.zeros(2 * n)),
            lambda: mg.zeros(2 * n),
        )

    assert_identical(run_symbolic(backend, f, np.array(True), X)[0], np.ones(6))


def test_python_may_look_at_outer_constants_and_floats(backend):
    @mg.jit(backend=backend)
    def f(x, t):
        count, twice = mg.sum(mg.arange(3)), t * 2
        return mg.cond(x[0] > 0, lambda: x * int(count + 1) * int(twice), lambda: x)

    assert_identical(f(X, 1.0), X * 8)
    assert_identical(f(X, 2.0), X * 16)


def test_float_arguments_do_not_retrace(backend):
    f = mg.jit(lambda x, t: mg.cond(t > 0, lambda s: x * s, lambda s: x - t, t), backend=backend)
    assert_identical(f(X, 2.0), X * 2)
    assert_identical(f(X, -3.0), X + 3)
    assert f.graph(X, 2.0) is f.graph(X, -3.0)


def test_a_known_predicate_traces_one_branch():
    f = mg.jit(lambda x: mg.cond(len(x) > 5, lambda: x[5], lambda: x[0]))
    assert f(X) == X[0]


def test_operands_are_read_only(mode):
    with pytest.raises(ValueError, match="read-only"):
        run_in(mode, lambda x: mg.cond(x[0] > 0, lambda a: a.sinc_(), lambda a: a, x), X)


@pytest.mark.parametrize("target", [lambda x: x, lambda x: x[1:], lambda x: mg.Tensor.copy(x)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_write_to_a_captured_tensor_happens_if_its_branch_runs(backend, target, sign):
    def f(x):
        outside = target(x := x * sign)
        return mg.cond(x[0] > 0, outside.sinc_, lambda: outside), outside, x

    for got, expected in zip(run_in(backend, f, X), run_in("eager", f, X), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (lambda x: x[1:], mg.ShapeError, r"float32\[3\] in if_true, but float32\[2\]"),
        (lambda x: x > 0, mg.DTypeError, "bool"),
        (lambda x: (x, None), mg.DTypeError, r"array and tuple\(array, None\)"),
        (lambda x: mg.input("y", 3, "float32"), mg.TraceError, "outside"),
        (3, TypeError, "if_false must be a function"),
    ],
)
def test_bad_branches(other, error, message):
    with pytest.raises(error, match=message):
        mg.trace(lambda x: mg.cond(x[0] > 0, lambda a: a, other, x), X)


def test_a_predicate_is_one_value(mode):
    with pytest.raises(mg.ShapeError, match=r"mg\.where"):
        run_in(mode, lambda x: mg.cond(x > 0, lambda: x, lambda: x), X)


def test_a_tensor_cannot_leak_from_its_branch():
    def f(x):
        kept = []
        mg.cond(x[0] > 0, lambda: kept.append(x + 1), lambda: None)
        return kept[0] + 1

    with pytest.raises(mg.TraceError, match="return it"):
        mg.trace(f, X)


def test_nesting_has_a_limit():
    def nested(x, depth):
        return mg.cond(x[0] > 0, lambda: nested(x, depth - 1), lambda: -x) if depth else x + 1

    assert_identical(run_in("numpy", lambda x: nested(x, MAX_DEPTH), X), X + 1)
    with pytest.raises(mg.TraceError, match="nested more than"):
        mg.trace(nested, X, MAX_DEPTH + 1)
