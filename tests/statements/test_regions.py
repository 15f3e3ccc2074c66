"""Each of Python's statements becomes native code, and does what it does in the plain function."""

import cmath
import itertools
import linecache
import math
from typing import NamedTuple

import numpy as np
import pytest

import minigraph as mg
from tests.statements.plain import assert_compiled, assert_like_plain
from tests.support import assert_identical

pytestmark = pytest.mark.filterwarnings("ignore:Setting the shape on a NumPy:DeprecationWarning")

X = np.random.default_rng(0).normal(size=24)
K = np.random.default_rng(1).integers(-24, 24, 24)
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def over_arrays(x, k):
    total = 0
    for value in x:
        total += value
    for row in x.reshape(12, 2):
        row *= total
    for a, b in x.reshape(12, 2):
        total -= a * b
    return total


@program
def over_iterators(x, k):
    for i, (a, b) in enumerate(zip(x, reversed(k), strict=True), start=-24):
        x[i] = a * b + i
    for i, j in np.ndindex(4, 6):
        k[6 * i + j] += i - j
    for i, j in itertools.product(range(4), range(1, 6)):
        k[i] ^= j
    for i in reversed(range(3, 20, 2)):
        x[i] += x[i + 1]


@program
def bounds_from_the_data(x, k):
    total = 0.0
    for i in range(24):
        for j in range(k[i], k[i - 1], 1 + abs(k[0])):
            total += x[j]
        total += x[k[i] : k[i - 1]].sum() + x[:i] @ x[:i]
    return total


@program
def breaks_and_else(x, k):
    found = -1
    for i in range(24):
        if k[i] < 0:
            continue
        for j in range(i):
            if k[j] > k[i]:
                break
        else:
            found = i
    n = 0
    while n < 24:
        if x[n] > 9:
            break
        n += 1
    else:
        n = -n
    return found, n, i


@program
def early_returns(x, k):
    for i in range(24):
        for j in range(24):
            if i != j and k[i] == k[j]:
                return i, x[j]
    return -1, x[0]


@program
def conditions(x, k):
    count = 0
    for i in range(24):
        if -1 < x[i] <= 1 and not (k[i] % 2 or k[i] in (0, 4, -6)):
            count += 1
        elif i + 1 < 24 and x[i + 1] > 0:
            count += k[i] or 7
        x[i] = x[i] if x[i] > 0 else -2 * x[i]
    return count


@program
def built_ins(x, k):
    total, z = 0, 0j
    for i in range(len(x)):
        quotient, rest = divmod(int(10 * x[i]), 3)
        total += min(quotient, rest, 1) + max(i, 5) + round(x[i] * 4) + abs(int(k[i]))
        z = z / 2 + complex(float(k[i]), x[i])
    return total, z, abs(z), z.conjugate().imag, round(z.real, 2)


@program
def generator_expressions(x, k):
    total = 0.0
    for i in range(24):
        total += sum(x[j] * x[i] for j in range(i))
        total += max(abs(v) for v in x) - min(k[j] for j in range(i + 1))
        total += any(v > x[i] for v in x) + all(k[j] < 20 for j in range(i) if j % 2)
    return total


@program
def comprehensions(x, k):
    squares = np.array([v * v for v in x if v > 0])
    gaps = [a - b for a in x for b in x if a > b]
    return squares, sum([x[j] for j in range(abs(k[0]))]), np.array(gaps), sum(x), any(k)


@program
def sizes_that_change(x, k):
    while x.size > 3:
        x = x[x < x.max()][1:]
    for i in range(12):
        x = np.concatenate([x, x[-1:] + i])
    return x


@program
def lists_that_grow(x, k):
    peaks, rows = [], []
    for i in range(1, 23):
        if x[i - 1] < x[i] > x[i + 1]:
            peaks.append(i)
        rows.append(x[i - 1 : i + 2] * 2)
    return np.array(peaks), len(peaks), peaks[-1], np.stack(rows)


@program
def lists_of_numbers(x, k):
    counts, weights = [0] * 5, [0.5, 0.25, 0.125]
    for i in range(24):
        counts[k[i] % 5] += 1
        down, across = ((0, 1), (1, 0), (0, -1), (-1, 0))[k[i] % 4]
        x[i] *= weights[i % 3] + down - across
    return np.array(counts)


@program
def a_stack(x, k):
    pending, total = [0], 0.0
    while pending:
        node = pending.pop()
        total += x[node]
        for child in (2 * node + 1, 2 * node + 2):
            if child < 24 and k[child] > -15:
                pending.append(child)
    return total


@program
def swapped_buffers(x, k):
    old, new = x, np.zeros_like(x)
    for _ in range(abs(k[1]) + 11):
        new[1:-1] = old[:-2] - old[2:]
        old, new = new, old
    return old


@program
def overlapping_slices(x, k):
    for i in range(1, 20):
        x[i:] += x[:-i]
        k[:i] = k[:i][::-1]


@program
def masks(x, k):
    for i in range(12):
        small = abs(x) < i
        x[small] = x[small] * 1.5 + k[small]


@program
def bare_arrays(x, k):
    out = np.ndarray((4, 6), dtype=x.dtype)
    for i in range(24):
        out[i // 6][i % 6] = x[k[i]]
    out.shape = 2, 12
    return out


@program
def assigned_on_some_paths(x, k):
    for i in range(24):
        if x[i] > 1:
            last = x[i]
    return last


class Point(NamedTuple):
    x: float
    y: float


class Meter:
    def __init__(self):
        self.level = 0.0

    def feed(self, value):
        if value > self.level:
            self.level = value
        else:
            self.level *= 0.9


def first_above(x, limit):
    for i, value in enumerate(x):
        if value > limit:
            return i
    return -1


@program
def helpers_methods_and_lambdas(x, k):
    meter, point, totals = Meter(), Point(0.0, 1.0), {"places": 0}
    clip = lambda v: 0.0 if v < 0 else v  # noqa: E731
    for value in x:
        meter.feed(value)
        point = Point(point.y, clip(value) + point.x)
        totals["places"] += first_above(x, value)
    return meter.level, point, totals["places"]


@program
def powers_and_repeats(x, k):
    total = 0
    for i in range(24):
        total += 3 ** (i % 7) + (k ** (k[i] % 9)).sum() + np.repeat(k, abs(k[i]))[::5].sum()
        total += np.argmin(x[i:]) + np.argmax(np.where(k > i, np.nan, x))
    return total % 1009


@program
def rolls_and_pads(x, k):
    u = x[:24].reshape(4, 6)
    for i in range(12):
        u = np.roll(u, 1, 0) + np.roll(u, -2, 1) - np.roll(u, k[i], 0) + np.roll(u, k[i], 1)
        u += np.pad(u, 1, "reflect")[2:, :-2] + np.pad(u[0], (0, 3), "wrap")[3:]
        u *= 0.25 + np.roll(x[:i], i // 2).sum() / 100
    return u


@program
def short_sorts(x, k):
    x[3], x[5:8], x[11] = np.nan, (0.0, -0.0, 0.0), np.nan
    total, order = 0.0, np.zeros(24, int)
    for i in range(1, 24):
        order[:i] += np.argsort(x[:i], kind="stable") + 3 * np.argsort(k[:i] // 8, kind="stable")
        total += (
            np.median(k[max(i - 3, 0) : i + 4]) + np.sort(k.reshape(4, 6) % i, axis=0)[1] @ x[18:]
        )
    return total, order


@program
def products_and_grids(x, k):
    total = 0.0
    for i in range(12):
        total += np.prod(x[:i]) + np.prod(k.reshape(2, 3, 4) % 3 + i, axis=(0, 2)).sum() / 1e6
        total += (np.eye(i, 5, k=1) @ x[:5]).sum() + np.linspace(x[i], 2, i) @ x[:i]
        total += np.linspace(0, x[i], 3, endpoint=False) @ x[:3]
    return total


@program
def stack_of_pairs(x, k):
    stack, seen, found = [(0, 0.5)], np.zeros(24, bool), []
    while stack:
        at, weight = stack.pop()
        for step in (k[at] % 24, (at + 5) % 24):
            if not seen[step]:
                seen[step] = True
                stack.append((step, weight * x[step]))
                found.append((at, step, weight))
    return np.array(found), found[-1][1]


@program
def lists_sliced_and_joined(x, k):
    path, rows, blocks = [k[0]], [], []
    while len(path) < 10 + abs(k[1]):
        path.append(k[path[-1]] // 2 - len(path) % 5)
        rows.append(x[:3] * path[-1])
        blocks.append(x[:6].reshape(2, 3) + path[-1])
    joined = np.vstack(rows), np.hstack(rows), np.column_stack(rows), np.concatenate(rows)
    return (
        np.array(path[::-1]),
        sum(path[2:-1]),
        path[1:][3],
        np.hstack(path),
        joined,
        np.hstack(blocks),
        np.vstack(blocks),
    )


@program
def a_counter_as_a_condition(x, k):
    for i in range(2, abs(int(k[0])) + 5):
        x[1] += x[2] if i else x[3]
    return x


@program
def a_queue(x, k):
    queue, seen, order = [0], np.zeros(24, bool), []
    while queue:
        at = queue.pop(0 if len(queue) < 4 else -3)
        order += [at, len(order)]
        if not seen[at]:
            seen[at] = True
            queue.extend([k[at] % 24, (at + 7) % 24])
    order.reverse()
    return np.array(order)


@program
def rows_written_as_lists(x, k):
    rows = []
    for i in range(24):
        if x[i] > 0:
            rows.append([i, x[i]])
    return np.array(rows)


@program
def matching_values(x, k):
    for i in range(24):
        match k[i] % 5:
            case 0:
                continue
            case 1 | 2 if x[i] > 0:
                x[i] = 7
            case 3:
                x[i] *= 2
            case _:
                x[0] += 1
    return x


@program
def over_elements(x, k):
    total, table = 0.0, x.reshape(4, 6).T
    for (i, j), value in np.ndenumerate(table):
        total += value * (i - j)
    for value in table.flat:
        total = total / 2 + value
    return total


@program
def writes_with_traced_steps(x, k):
    for i in range(1, 24):
        k[i * i :: i] = i
        x[k[i] : -i : k[i - 1] or -3] = i
        x.reshape(4, 6)[i % 4, None, :: -(i % 4 + 1)] = x[i]
    return x, k


@program
def more_of_math(x, k):
    total, count = 0.0, 0
    for i in range(24):
        total += math.remainder(x[i], 0.3) + math.remainder(i, 2) + math.ulp(x[i]) * 1e15
        total += math.dist((0, x[i]), x[:2])
        n = abs(int(k[i]))
        count += math.comb(n + 40, i) + math.perm(n, i % 6) + pow(int(k[i]), i, 1009 - 50 * n)
    return total, count


@program
def complex_math(x, k):
    total = 0j
    for i in range(23):
        z = complex(x[i], x[i + 1])
        total += cmath.sqrt(z) * cmath.exp(z) + cmath.log(z) + cmath.rect(*cmath.polar(z))
        total += cmath.phase(z) + cmath.isnan(z) + cmath.sqrt(x[i])
    return total


@program
def tiny_linear_algebra(x, k):
    v = x[:3]
    for i in range(12):
        a = x[i : i + 9].reshape(3, 3) + 4 * np.eye(3)
        v = np.linalg.solve(a, v) + np.linalg.inv(a) @ v / np.linalg.norm(v)
    return v


@program
def array_calls_in_a_loop(x, k):
    total = 0.0
    for i in range(2, 24):
        window = x[:i]
        total += window.mean() + window.std() + np.argmax(window) + np.dot(window, window[::-1])
        total += np.cumsum(window)[-1] + np.count_nonzero(k > i)
        total += np.where(window > 0, window, 0).max() + np.array([x[i], 1.0]) @ x[:2]
    return total


@pytest.mark.parametrize("function", PROGRAMS)
def test_native(function):
    assert_compiled(function, X, K)


@pytest.mark.parametrize("function", PROGRAMS)
def test_numpy_backend(function):
    assert_like_plain(function, X, K, backend="numpy")


@pytest.mark.parametrize(
    "knots", [[-1, 0, 0, 0.5, 1, 1], [1, 0.5, 0, -1, 2, 3], [-np.inf, 0, 1, 2, 3, np.inf]]
)
def test_interpolation_in_a_loop(knots):
    def function(x, xp, fp):
        for i in range(len(x)):
            x[i] = np.interp(x[i], xp, fp, left=7) + np.interp(x[-6:-2], xp, fp)[i % 4]
        return x

    x = np.concatenate([X, [-1, 0, 1, 0.5, np.nan, np.inf]])
    assert_like_plain(function, x, np.array(knots, float), X[:6])


def test_a_sort_in_a_loop_may_grow_long():
    def function(x):
        total = 0.0
        for n in range(2, len(x), 37):
            total += np.sort(x[:n])[n // 3] + mg.argsort(x[:n] // 1, descending=True)[n // 2]
        return total

    assert_like_plain(function, np.random.default_rng(2).normal(size=600))


def test_rows_stay_lists_where_that_can_be_seen():
    def function(x):
        rows = []
        for i in range(12):
            rows.append([i, x[i]])
        rows[3][0] = x[0]
        return np.array(rows)

    assert_like_plain(function, X)


def test_floats_are_taken_apart_and_put_together():
    def function(x):
        for i in range(24):
            fraction, exponent = math.frexp(x[i])
            x[i] = math.ldexp(fraction + 1, exponent + i)

    assert_like_plain(function, X)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: cmath.log(x[0] * 0), ValueError),
        (lambda x: cmath.exp(x[0] * 1e4), OverflowError),
        (lambda x: math.remainder(1, x[0] * 0), ValueError),
        (lambda x: math.comb(int(-x[0]), 1), ValueError),
        (lambda x: math.ldexp(x[0], 5000), OverflowError),
    ],
)
def test_math_raises_as_it_does_in_python(function, error):
    for each in (function, mg.jit(function)):
        with pytest.raises(error):
            each(np.ones(1))


def spaced(x):
    return np.repeat(x, 2)[::2]


def backwards(x):
    return x[::-1].copy()[::-1]


@pytest.mark.parametrize("hold", [spaced, backwards, lambda x: x.astype(">f8")])
def test_arguments_as_users_hold_them(hold):
    ours, theirs = hold(X), X.copy()
    mg.jit(overlapping_slices)(ours, K.copy())
    overlapping_slices(theirs, K.copy())
    np.testing.assert_array_equal(ours, theirs)


OF_ONE = (
    "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh "
    "atanh erf erfc cbrt fabs floor ceil trunc degrees radians isnan isinf isfinite gamma lgamma"
)
OF_TWO = "pow atan2 hypot fmod copysign log isclose"


@pytest.mark.parametrize("name", OF_ONE.split())
def test_math_of_one_number(name):
    function = getattr(math, name)

    def apply(x):
        for i in range(len(x)):
            x[i] = function(x[i])

    assert_compiled(apply, np.linspace(0.05, 0.95, 12))


@pytest.mark.parametrize("name", OF_TWO.split())
def test_math_of_two_numbers(name):
    function = getattr(math, name)

    def apply(x):
        for i in range(len(x)):
            x[i] = function(x[i], x[i] + 2)

    assert_compiled(apply, np.linspace(0.05, 0.95, 12))


def test_math_of_integers():
    def apply(k):
        for i in range(len(k)):
            n = abs(k[i])
            k[i] = math.gcd(n, 12) + math.lcm(k[i], 6) + math.isqrt(n) + math.factorial(n % 15)

    assert_compiled(apply, K)


def test_a_python_float_rounds_by_its_exact_value():
    def rounded(x):
        out = np.empty((len(x), 4))
        for i in range(len(x)):
            out[i] = round(float(x[i]), 2), round(float(x[i]), 17), *math.modf(x[i])
        return out

    x = np.concatenate([np.arange(-2005, 3000, 10) / 1000, X, [1e300, np.inf, np.nan, -1e-9]])
    assert_identical(mg.jit(rounded)(x), rounded(x))


def test_a_comprehension_keeps_pythons_scopes():
    def scopes(x):
        late = [lambda: i for i in range(12)]  # noqa: B023
        x = [x + late[0]() for x in x]
        any = next
        return np.array(x), any(v for v in x), [(a, b) for a in range(3) for b in range(a)]

    assert_like_plain(scopes, X)


def test_the_graph_does_not_grow_with_the_rounds():
    @mg.jit
    def sweep(x, rounds):
        for _ in range(rounds):
            for i in range(1, len(x)):
                x[i] = 0.5 * (x[i] + x[i - 1])

    short, long = (str(sweep.graph(np.ones(n), n)) for n in (20, 2_000_000))
    assert short.count("\n") == long.count("\n") < 20


def test_a_notebook_cell():
    """IPython keeps each cell's text in `linecache`, under a name that is no file's."""
    text = "def count(x):\n    n = 0\n    while x[n] < 1:\n        n += 1\n    return n\n"
    name, cell = "<cell-7>", {}
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), cell)
    assert_compiled(cell["count"], X)


def test_independent_rounds_share_threads_and_change_no_bit():
    def rows(x):
        out = np.empty(len(x))
        for i in range(len(x)):
            total = 0.0
            for value in x[i]:
                total = total * 0.5 + value
            out[i] = total
        return out

    x = np.random.default_rng(0).normal(size=(300, 300))
    graph = mg.trace(rows, x)
    assert "shared among threads" in str(mg.Executor(threads=3).plan(graph))
    np.testing.assert_array_equal(mg.Executor(threads=3).run(graph, {"x": x})[0], rows(x))


def test_stages_in_bands_inside_shared_rounds():
    def softmaxes(x):
        for i in range(len(x)):
            e = np.exp(x[i] - x[i].max(1, keepdims=True))
            x[i] = e / e.sum(1, keepdims=True)
        return x

    x = np.random.default_rng(0).normal(size=(12, 300, 200))
    graph, executor = mg.trace(softmaxes, x), mg.Executor(threads=3)
    assert "shared among threads" in (plan := str(executor.plan(graph))) and "bands" in plan
    np.testing.assert_allclose(executor.run(graph, {"x": x})[0], softmaxes(x.copy()), 1e-13)
