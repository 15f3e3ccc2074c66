from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.executor.runtime.program import Program
from tests.support import assert_all_identical, assert_identical, layouts, run_in, run_symbolic

XS = np.arange(12, dtype=np.float32).reshape(4, 3) / 7


class Pair(NamedTuple):
    total: Any
    count: Any


@dataclass
class Held:
    pair: Pair
    nothing: None = None


def running_sum(xs, **options):
    zero = mg.zeros(xs.shape[1:], dtype=xs.dtype)
    return mg.scan(lambda c, x: (c + x, c + x), zero, xs, **options)


def test_collatz(mode):
    def body(c):
        return mg.cond(c[0] % 2 == 0, lambda: c[0] // 2, lambda: 3 * c[0] + 1), c[1] + 1

    result = run_in(mode, lambda n: mg.while_loop(lambda c: c[0] != 1, body, (n, 0)), np.int32(27))
    assert_all_identical(result, (np.int32(1), np.int64(111)))


@pytest.mark.parametrize("length", [0, 1, 4])
def test_scan_of_any_length(mode, length):
    xs = XS[:length]
    expected = (xs.sum(0), np.cumsum(xs, 0))
    assert_all_identical(run_in(mode, running_sum, xs), expected)
    if mode != "eager":
        assert_all_identical(run_symbolic(mode, running_sum, xs), expected)


def test_scan_in_reverse_and_without_xs(mode):
    _, ys = run_in(mode, lambda xs: running_sum(xs, reverse=True), XS)
    assert_identical(ys, np.cumsum(XS[::-1], 0)[::-1])
    powers = run_in(mode, lambda x: mg.scan(lambda c, _: (c * x, c), 1, length=4)[1], np.int8(3))
    assert_identical(powers, np.int8([1, 3, 9, 27]))


def test_every_dtype_and_layout(mode):
    def delay(*arrays):
        return tuple(mg.scan(lambda c, x: (x, c), [x[0] for x in arrays], list(arrays))[1])

    arrays = [
        *(np.arange(3).astype(dt.named(name)) for name in dt.ALL),
        *layouts(XS.T.copy()).values(),
    ]
    expected = [np.concatenate([x[:1], x[:-1]]).astype(dt.as_dtype(x.dtype)) for x in arrays]
    assert_all_identical(run_in(mode, delay, *arrays), expected)


def test_containers(mode):
    def f(xs):
        def step(c, x):
            return Held(Pair(c.pair.total + x["a"][0] * x["b"], c.pair.count + 1)), None

        last, ys = mg.scan(step, Held(Pair(0, 0)), {"a": xs, "b": xs[:, 1]})
        assert (ys, last.nothing) == (None, None)
        return tuple(last.pair)

    assert_all_identical(run_in(mode, f, XS), (sum(XS[:, 0] * XS[:, 1]), np.int64(4)))


@pytest.mark.parametrize("length", [0, 4])
def test_a_python_number_takes_the_dtype_that_the_body_gives_it(mode, length):
    def step(c, x):
        i, _, total = c
        return (i + 1, total, total * 3 + i * x), total

    def f(xs):
        last, ys = mg.scan(step, (0, 0, 0.1), xs)
        never = mg.while_loop(lambda c: c > 1, lambda c: c * mg.sum(xs), 0.1)
        return *last, ys, never

    xs, carry, ys = XS[:length, 1], (0, np.float32(0), np.float32(0.1)), []
    for x in xs:
        carry, y = step(carry, x)
        ys.append(y)
    expected = (np.int64(length), *carry[1:], np.array(ys, np.float32), np.float32(0.1))
    assert_all_identical(run_in(mode, f, xs), expected)


def test_a_number_may_pass_through_a_branch_on_its_way_to_a_dtype(mode):
    def positives(xs, otherwise=lambda c: c):
        return mg.scan(lambda c, x: (mg.cond(x > 0, lambda c: c + x, otherwise, c), None), 0, xs)[0]

    xs = np.float32([-1, 2, -3, 4])
    assert_identical(run_in(mode, positives, xs), np.float32(6))
    with pytest.raises(mg.DTypeError, match="give both one dtype"):
        mg.trace(positives, xs, lambda _: 0.0)


def test_an_eager_body_may_be_plain_python():
    seen = []

    def step(c, x):
        seen.append(float(c))
        return (c + x if x > 0 else c), c

    last, ys = mg.scan(step, 0, np.float32([-1, 2, 3]))
    assert seen == [0, 0, 2]
    assert_all_identical((last, ys), (np.float32(5), np.float32([0, 0, 2])))


def test_the_body_may_write_to_the_carry_which_is_a_copy(mode):
    def f(x):
        def step(c, row):
            a, b = c
            a[0] += 1
            b += row
            return (b, b), a

        (a, b), ys = mg.scan(step, (x, x), XS[:2])
        a *= 2
        return x, a, b, ys

    x, bump = np.ones(3, np.float32), np.float32([1, 0, 0])
    last = x + XS[0] + XS[1]
    expected = (x, last * 2, last, np.stack([x + bump, x + XS[0] + bump]))
    assert_all_identical(run_in(mode, f, x), expected)


def test_a_loop_that_never_runs_returns_a_copy():
    x = np.ones(3)
    result = mg.jit(lambda a: mg.while_loop(lambda c: c[0] < 0, lambda c: -c, a))(x)
    assert_identical(result, x)
    assert not np.shares_memory(result, x)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda c: c[1:], mg.ShapeError, r"as float32\[3\] and leaves it as float32\[2\]"),
        (lambda c: c.astype("float64"), mg.DTypeError, "keep its dtype"),
        (lambda c: [c], mg.DTypeError, r"array and list\(array\)"),
        (lambda c: None, mg.DTypeError, "array and None"),
    ],
)
def test_a_carry_must_stay_the_same(mode, body, error, message):
    with pytest.raises(error, match=message):
        run_in(mode, lambda x: mg.while_loop(lambda c: True, body, x), XS[0])
    with pytest.raises(error, match=message):
        run_in(mode, lambda x: mg.scan(lambda c, _: (body(c), None), x, x), XS[0])


def test_a_symbolic_carry_is_checked_when_it_runs(backend):
    def f(x):
        return mg.scan(lambda c, _: (mg.concat([c[1:], c[:1]])[:3], None), x, length=2)[0]

    assert_identical(run_symbolic(backend, f, XS[1])[0], np.roll(XS[1], -2))
    with pytest.raises(mg.ShapeError, match="a carry must keep its size"):
        run_symbolic(backend, f, XS[:, 0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: mg.scan(lambda c, r: c, x, x), TypeError, "must return a pair"),
        (lambda x: mg.scan(lambda c, r: (c, r), x, (x, x[1:])), mg.ShapeError, "one length"),
        (lambda x: mg.scan(lambda c, r: (c, r), x, [1, 2]), mg.ShapeError, "0-d"),
        (lambda x: mg.scan(lambda c, r: (np.int8(1), r), 300, x), OverflowError, "300"),
        (lambda x: mg.scan(lambda c, r: (300, r), np.int8(1), x), OverflowError, "300"),
        (lambda x: mg.scan(lambda c, r: (c, r), x), TypeError, "length must be given"),
        (lambda x: mg.scan(lambda c, r: (c, r), x, length=-1), mg.ShapeError, "negative"),
        (lambda x: mg.scan(lambda c, r: (c, r.sinc_()), x, x), ValueError, "read-only"),
        (lambda x: mg.while_loop(lambda c: c.sinc_()[0, 0], abs, x), ValueError, "read-only"),
        (lambda x: mg.while_loop(lambda c: c > 0, abs, x), mg.ShapeError, "single value"),
        (lambda x: mg.while_loop(lambda c: True, lambda c: 0.5, x > 0), mg.ShapeError, "shape"),
    ],
)
def test_bad_calls(mode, call, error, message):
    with pytest.raises(error, match=message):
        run_in(mode, call, XS)


def test_a_y_whose_size_depends_on_the_data(mode):
    error = mg.ShapeError if mode == "eager" else mg.TraceError
    with pytest.raises(error, match=r"y\.0"):
        run_in(mode, lambda xs: mg.scan(lambda c, x: (c, mg.nonzero(x)), None, xs)[1], XS)


def test_loops_nest_and_inline_with_other_sizes(backend):
    def totals(xs):
        def row(c, x):
            return c + 1, mg.scan(lambda t, v: (t + v * c / xs.shape[1], None), 0.0, x)[0]

        return mg.scan(row, 1, xs)[1]

    def plain(xs):
        return np.array([sum(v * c / xs.shape[1] for v in x) for c, x in enumerate(xs, 1)])

    inner = mg.trace(totals, mg.Spec(("n3", "n4"), "float32"))
    got = run_symbolic(backend, lambda xs: (inner(mg.concat([xs, xs])), inner(XS.T)), XS)
    assert_all_identical(got, (plain(np.concatenate([XS, XS])), plain(XS.T)))


def test_a_body_is_compiled_once_and_takes_float_arguments(backend, monkeypatch):
    made, make = [], Program.__init__
    monkeypatch.setattr(Program, "__init__", lambda *a, **k: made.append(make(*a, **k)))

    @mg.jit(backend=backend)
    def smooth(xs, start, rate):
        return mg.scan(lambda c, x: (c + rate * (x - c), None), start, xs)[0]

    for start, rate in ((0.0, 0.1), (2.0, 0.7)):
        expected = np.float32(start)
        for x in XS.ravel():
            expected += rate * (x - expected)
        assert_identical(smooth(XS.ravel(), start, rate), expected)
    assert len(made) == (2 if backend == "numpy" else 1)  # a native program holds its regions


def test_a_loop_on_constants_can_be_looked_at():
    f = mg.jit(lambda x: x[: int(mg.while_loop(lambda c: c < 2, lambda c: c + 1, 0))])
    assert_identical(f(XS), XS[:2])
