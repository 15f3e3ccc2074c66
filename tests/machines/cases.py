"""Plain NumPy functions that between them need every kind of kernel, routine and loop.

Where the operands are small whole numbers, no order of adding them rounds.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import minigraph as mg
from minigraph.ops.convolution.convolutions import convolution
from minigraph.ops.convolution.sweeps import Sweep


class Case(NamedTuple):
    function: Callable
    arrays: tuple
    ulps: int  # 0 asks for the same bits
    plain: Callable  # the same in NumPy alone
    shapes: list  # if given, it is traced for these, with outside arrays as constants


CASES = {}
_RNG = np.random.default_rng(0)


def case(name, function, *arrays, ulps=0, plain=None, shapes=()):
    CASES[name] = Case(function, arrays, ulps, plain or function, shapes)


def whole(*shape, dtype="float32"):
    return _RNG.integers(1, 6, shape).astype(dtype)


def real(*shape, dtype="float64"):
    return _RNG.uniform(0.1, 0.9, shape).astype(dtype)


def each_of(names):
    functions = [getattr(np, name) for name in names.split()]
    return lambda *arrays: [function(*arrays[: function.nin]) for function in functions]


# Elementwise kernels

_EXACT = "add subtract multiply divide sqrt floor ceil rint trunc abs copysign less remainder fmod"
_MATHS = "exp expm1 log log1p tanh sinh arcsin arctan arctan2 power hypot cbrt logaddexp"
_INTEGER = "add multiply floor_divide remainder left_shift right_shift bitwise_xor maximum equal"
_CASTS = ["bool", "uint8", "int32", "uint64", "float16", ml_dtypes.bfloat16, "float32", "complex64"]

for dtype in ("float32", "float64"):
    x, y = real(2, 1003, dtype=dtype)
    case(f"arithmetic of {dtype}", each_of(_EXACT), x * 100, y - 0.5)
    case(f"maths of {dtype}", each_of(_MATHS), x, y + 1, ulps=8)
    # The C library takes the huge angles.
    angles = np.where(x < 0.2, y * 1e30, y * 9)
    case(f"angles of {dtype}", each_of("sin cos tan"), angles, ulps=8)
for dtype in ("int8", "uint16", "int32", "int64"):
    case(
        f"arithmetic of {dtype}",
        each_of(_INTEGER),
        whole(203, dtype=dtype) * 19,
        whole(203, dtype=dtype),
    )
case("halves", each_of("add multiply sqrt less"), *real(2, 203, dtype="float16"))
case("casts", lambda x: [x.astype(dtype) for dtype in _CASTS], real(203) * 200)
case(
    "casts back",
    lambda *xs: [x.astype(float) for x in xs],
    *(whole(203, dtype=d) for d in _CASTS[:-1]),
)
case("complex numbers", each_of("multiply divide exp log abs sqrt"), *real(2, 203) + 2j, ulps=16)

# Layouts

case("threads and a tail", lambda x: x * 2 + 1, real(700_001, dtype="float32"))
case("broadcasts", lambda x, y: np.where(x > y, x, y[:1]), real(37, 1), real(45))
case("transposes", lambda x, y: (x.T + 1 + x, y.T + y), real(131, 131), whole(131, 131))
case("strides", lambda x: x[::-1, ::2] + x[:, 1::2], whole(9, 202))
case("channels", lambda x: (x[..., 0] + x[..., 2], x * x[0, 0]), whole(9, 101, 3, dtype="uint8"))
case("joins", lambda x: (np.concatenate([x, -x], 1), np.pad(x, 2), np.roll(x, 3)), real(9, 41))
case(
    "gathers", lambda x, i: (x[i], x[0][i], x[x > 0.5]), real(40, 33), _RNG.integers(-33, 33, 5000)
)
case(
    "counts",
    lambda i, x: (np.bincount(i), np.searchsorted(x, i)),
    whole(9000, dtype=int),
    np.arange(7),
)
case(
    "symbolic sizes",
    lambda x: (x * np.arange(x.shape[1]) / x.shape[0], x.sum(0)),
    whole(7, 99),
    shapes=[("n", "m")],
)
case(
    "sizes that only a branch compares",
    lambda x, y: mg.cond(x[0] > 0, lambda: x + y, lambda: x),
    *whole(2, 9),
    plain=np.add,
    shapes=[("n",), ("m",)],
)

# Reductions


def _reductions(x):
    return [f(x, axis) for f in (np.sum, np.max, np.argmin) for axis in (None, 0, 1)]


def _softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


case("reductions of floats", _reductions, whole(701, 603))
case("reductions of integers", _reductions, whole(67, 131, dtype="int16"))
case("truths", lambda x: ((x > 1).all(0), (x > 4).any(1), np.count_nonzero(x > 2)), whole(9, 77))
case("statistics", lambda x: (x.mean(0), x.var(1), x.prod(1)), real(67, 31), ulps=32)
case("stages", _softmax, real(1501, 203, dtype="float32"), ulps=16)

# Routines

_WEIGHTS, _FILTERS, _DEPTHWISE = whole(100, 70), whole(24, 8, 3, 3), whole(8, 1, 3, 3)
_SAME = [Sweep(3, before=1, after=1)] * 2


def _patches(x):
    return sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))


def _draws(x):
    new, old = np.random.default_rng(1), np.random.RandomState(1)
    drawn = [new.random(99), new.standard_normal(99), new.integers(0, 9, 99), new.poisson(3.0, 99)]
    drawn += [new.binomial(9, 0.3, 99), old.random(99), old.standard_normal(99)]
    drawn += [old.randint(0, 9, 99), old.poisson(3.0, 99)]
    return [x + each for each in drawn]


for dtype in ("float32", "float64", "int32"):
    a, b = whole(131, 150, dtype=dtype), whole(150, 99, dtype=dtype)
    case(f"products of {dtype}", lambda a, b: (a @ b, a.T @ a, a @ a.T, a[0] @ b), a, b)
case("a few rows past a large matrix", np.matmul, whole(4, 1100), whole(1100, 1000))
case("small products", lambda a, b: (a @ b, np.einsum("bij,bij->b", a, b)), *whole(2, 99, 3, 3))
case(
    "packed products",
    lambda x: (np.maximum(x @ _WEIGHTS - 900, 0), x[:3] @ _WEIGHTS),
    whole(301, 100),
    shapes=[(301, 100)],
)
case(
    "convolutions",
    lambda x: (convolution(x, _FILTERS, _SAME) + 1, convolution(x, _DEPTHWISE, _SAME, 8)),
    whole(3, 8, 21, 19),
    shapes=[("n", 8, 21, 19)],
    plain=lambda x: (
        np.einsum("nchwij,ocij->nohw", _patches(x), _FILTERS) + 1,
        np.einsum("nchwij,cij->nchw", _patches(x), _DEPTHWISE[:, 0]),
    ),
)
case(
    "a convolution's gradient",
    mg.grad(lambda w, x, g: (convolution(x, w, _SAME) * g).sum()),
    *(_FILTERS, whole(3, 8, 9, 11), whole(3, 24, 9, 11)),
    plain=lambda w, x, g: np.einsum("nchwij,nohw->ocij", _patches(x), g),
)
for name, x in {
    "a sorting network": whole(300, 37),
    "a radix sort of rows": real(5, 2301) - 0.5,
    "a radix sort of one long row": real(70_001, dtype="float32") - 0.5,
}.items():
    case(name, lambda x: np.argsort(x, kind="stable"), x)
case("running totals", lambda x: (x.cumsum(0), x.cumsum(1), (x + 0.5).cumprod(1)), real(701, 203))
case("draws", _draws, np.zeros(99), ulps=4)  # a C compiler may fuse NumPy's multiplications

# Loops


def _scalars(x):
    level, kept = 0.0, np.zeros(len(x))
    for i in range(len(x)):
        if x[i] > 0.5:
            level += 0.25 * (x[i] - level)
        elif x[i] < 0.1001:
            break
        kept[i] = level
    return level, kept


def _scalar_maths(x):
    y = np.zeros(len(x))
    for i in range(len(x)):
        y[i] = math.gamma(x[i]) + math.exp(x[i]) + abs(math.sin(x[i] * 1e30)) + x[i] % 0.3
    return y


def _collatz(n):
    steps = 0
    while n != 1:
        n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    return steps


def _independent_rounds(x):
    y = np.zeros(len(x))
    for i in range(len(x)):
        for j in range(i):
            y[i] += x[j] * x[i]
    return y


def _stencil(x):
    x = x.copy()
    for _ in range(70):
        x[1:-1] = (x[:-2] + x[2:]) * 0.5
    return x


def _growing_slices(a):
    totals = np.zeros(len(a), a.dtype)
    for i in range(len(a)):
        totals[i] = np.sort(a[i, : i + 1])[i // 2] + a[i, :i] @ a[:i, i]
    return totals


def _through_python(x):
    for _ in range(70):
        x = np.sort(x)[::-1] + x % 3
    return x


def _scanned(xs):
    return mg.scan(lambda pair, x: ((pair[1], pair[0] + x), pair[0]), (xs[0], xs[0]), xs)[1]


def _scanned_plainly(xs):
    rows = [xs[0], xs[0]]
    for x in xs:
        rows.append(rows[-2] + x)
    return np.stack(rows[:-2])


def _checked(x, at):
    total = 0.0
    for i in range(len(at)):
        assert x[at[i]] > 0
        total += x[at[i]]
    return total


case("a loop of scalars", _scalars, real(500))
case("maths in a loop", _scalar_maths, real(100), ulps=16)
case("a while loop", _collatz, np.array(27))
case("a loop shared among threads", _independent_rounds, whole(900, dtype="float64"))
case("kernels in a loop", _stencil, real(100_001, dtype="float32"))
case("slices that grow", _growing_slices, whole(70, 70))
case("calls to Python in a loop", _through_python, whole(3000))
case("a scan", _scanned, whole(70, 37), plain=_scanned_plainly)
case("checks that pass", _checked, whole(9, dtype="float64"), whole(99, dtype=int))
case("a check that fails", _checked, np.zeros(9), whole(99, dtype=int))
case("an index out of range", _checked, np.ones(3), whole(99, dtype=int))
case(
    "small systems",
    lambda a: np.linalg.solve(a, a + a[0, 0, 0] + a.sum(2, keepdims=True)),
    real(99, 3, 3) + 9 * np.eye(3),
    ulps=64,
)
