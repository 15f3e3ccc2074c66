"""Steps that no sample describes: views, writes, and the patterns that the compiler looks for."""

import math
import operator

import numpy as np

import minigraph as mg
from tests.fuzz.calls import call, cast, reduction
from tests.fuzz.operands import DTYPES


def _key(rng, shape):
    key = []
    for size in shape:
        ends = [None, None, None, rng.randint(-size - 1, size + 1), 1, -1]
        chance = rng.random()
        if chance < 0.1:
            key.append(rng.randrange(-size, size) if size and chance > 0.003 else size)
        elif chance < 0.5:
            key.append(slice(None, None, rng.choice([1, 1, -1])))
        elif chance < 0.7:
            key.append(slice(rng.choice([0, 1, 2]), rng.choice([None, -1, -2])))
        else:
            key.append(slice(*rng.choices(ends, k=2), rng.choice([1, 1, -1, 2, -2, 3, 4])))
        if len(shape) < 5 and rng.random() < 0.05:
            key.append(None)
    return tuple(key)


def _indices(p, shape, size):
    """Valid indices, negative ones too, or now and then with one that is out of range."""
    numbers = np.random.default_rng(p.rng.getrandbits(32))
    indices = np.asarray(numbers.integers(-size, max(size, 1), shape))
    if indices.size and p.rng.random() < 0.05:
        indices.reshape(-1)[p.rng.randrange(indices.size)] = p.rng.choice(
            [size, -size - 1, 1 << 30]
        )
    return p.given(indices.astype(p.rng.choice(["int64", "int64", "int32"])))


def arithmetic(p, x=None):
    x = x or p.pick()
    name = p.rng.choice(["add", "add", "subtract", "multiply", "multiply", "maximum", "less"])
    return call(p, name, *p.rng.sample([x, p.beside(x)], 2))


def convert(p):
    cast(p, p.pick(), p.rng.choice(DTYPES))


def index(p):
    key = _key(p.rng, (x := p.pick(1)).shape)
    p.take(f"index{key}", lambda a: a[key], x)


def permute(p):
    x = p.pick(2)
    for _ in range(p.rng.choice([1, 1, 2, 3])):
        x = x and call(p, "permute_dims", x, axes=tuple(p.rng.sample(range(x.ndim), x.ndim)))


def broadcast(p):
    size = p.rng.choice([1, 2, 3, 9])
    p.take(f"broadcast{size}", lambda a: mg.broadcast_to(a, (size, *a.shape)), p.pick())


def reshape(p):
    x = p.pick(1)
    how, at = p.rng.randrange(5), p.rng.randrange(x.ndim)
    factor = p.rng.choice([k for k in (2, 3, 4) if x.shape[at] % k == 0] or [1])

    def reshaped(a):
        s = a.shape
        if how < 2:
            return a.reshape(s[::-1] if how else -1)
        if how == 2 and at:
            return a.reshape((*s[: at - 1], s[at - 1] * s[at], *s[at + 1 :]))
        return a.reshape((*s[:at], s[at] // factor, factor, *s[at + 1 :]))

    p.take(f"reshape{how, at, factor}", reshaped, x)


def write(p):
    x = p.pick()
    key = (*_key(p.rng, x.shape), ...)
    if p.rng.random() < 0.5:  # all but a frame, which is assembled instead of written in place
        ends = [(p.rng.choice([0, 1, 2]), p.rng.choice([None, -1, -3])) for _ in x.shape]
        key = (
            *(slice(*e) if n > 7 else slice(None) for e, n in zip(ends, x.shape, strict=True)),
            ...,
        )
    if not (target := p.take(f"index{key}", lambda a: a[key], x)):
        return
    value = p.beside(target, may_grow=False)
    if p.rng.random() < 0.3 and "complex" not in x.dtype:
        change = p.rng.choice([operator.iadd, operator.isub, operator.imul])
        p.take(change.__name__, change, target, value, writes=True)
    else:
        p.take(f"write{key}", lambda a, b: operator.setitem(a, key, b) or a, x, value, writes=True)
    p.pool.append(x)


def gather(p):
    x = p.pick(1)
    axis, how = p.rng.randrange(x.ndim), p.rng.randrange(4)
    size, lead = x.shape[axis], (slice(None),) * axis
    count = p.rng.choice([1, 3, size, size + 5]) if size > 3 else p.rng.randint(0, 6)
    if how == 0 and 1 not in x.shape:
        indices = _indices(p, (*x.shape[:axis], count, *x.shape[axis + 1 :]), size)
        p.take(
            f"take_along_axis{axis}", lambda a, i: mg.take_along_axis(a, i, axis=axis), x, indices
        )
    elif how == 1 and axis + 1 < x.ndim:
        pair = _indices(p, (count, 1), size), _indices(p, (p.rng.randint(1, 4),), x.shape[axis + 1])
        p.take(f"gather{axis}", lambda a, i, j: a[(*lead, i, j)], x, *pair)
    else:
        indices = _indices(p, p.rng.choice([(count,), (count,), (2, count), ()]), size)
        p.take(f"gather{axis}", lambda a, i: a[(*lead, i)], x, indices)


def scatter(p):
    x = p.pick(1)
    if p.rng.random() < 0.5:
        key = p.fresh(x.shape[: p.rng.randint(1, x.ndim)], "bool")
    else:
        key = _indices(p, (p.rng.randint(0, 9),), x.shape[0])
    value = p.fresh(x.shape[key.ndim :], x.dtype)
    p.take("scatter", lambda a, i, b: operator.setitem(a, i, b) or a, x, key, value, writes=True)


def select(p):
    """The size of the result is known only when the graph runs."""
    x = p.pick(1)
    mask = p.fresh(x.shape[: p.rng.randint(1, x.ndim)], "bool")
    p.take("select", operator.getitem, x, mask)


def window(p):
    """Its elements overlap in memory."""
    x = p.pick(1)
    axis = p.rng.randrange(x.ndim)
    call(p, "sliding_window", x, size=min(x.shape[axis], p.rng.randint(1, 4)), axis=axis)


def pad(p):
    x = p.pick(1)
    widths = tuple(tuple(p.rng.choices([0, 0, 1, 2, 5], k=2)) for _ in x.shape)
    mode = p.rng.choice(["constant", "constant", "edge", "reflect", "wrap", "symmetric"])
    p.take(f"pad{widths, mode}", lambda a: mg.pad(a, widths, mode=mode), x)


def roll(p):
    x = p.pick(1)
    axis, shift = p.rng.choice([None, *range(x.ndim)]), p.rng.choice([0, 1, -1, 3, -70, 1000])
    shift = p.given(np.array(shift)) if p.rng.random() < 0.3 else shift
    p.take(f"roll{axis}", lambda a, by: mg.roll(a, by, axis=axis), x, shift)


def join(p):
    """Stacked on the last axis, the pieces are stored interleaved."""
    x = p.pick(1)
    pieces = [x, *(arithmetic(p, x) or x for _ in range(p.rng.randint(1, 3)))]
    pieces = [y for y in pieces if y.shape == x.shape]
    function, axis = p.rng.choice([mg.stack, mg.concat]), p.rng.choice([-1, -1, 0, x.ndim // 2])
    p.take(f"{function.__name__}{axis}", lambda *all_: function(all_, axis=axis), *pieces)


def channels(p):
    """The channels of an image are loaded interleaved."""
    count = p.rng.randint(2, 4)
    x = p.fresh((*p.pick(1).shape, count))
    parts = [p.take(f"channel{k}", lambda a, k=k: a[..., k], x) for k in range(count)]
    if all(parts):
        call(p, p.rng.choice(["add", "multiply"]), *p.rng.sample(parts, 2))


def product(p):
    x = p.pick(p.rng.choice([1, 2, 2]))
    if x.ndim > 1 and p.rng.random() < 0.5:  # few shapes have two long axes
        side = math.isqrt(p.most_elements)
        x = p.fresh((*p.rng.choice([(), (), (2,), (3, 2)]), *p.rng.choices(range(4, side), k=2)))
    swapped = p.rng.random() < 0.3
    inner = x.shape[-2:][0] if swapped else x.shape[-1]
    most = 4 * p.most_elements // max(inner, x.eager.size // max(inner, 1), 1)
    outer = min(p.rng.choice([1, 2, 4, 5, 7, 16, 17, 33, 70, 130]), most + 1)
    matrix = (outer, inner) if swapped else (inner, outer)
    shape = p.rng.choice([(inner,), matrix, matrix, matrix, (*(x.shape[:-2] or (2,)), *matrix)])
    other = p.fresh(shape, x.dtype)
    call(p, "matmul", *((other, x) if swapped else (x, other)))


def order(p):
    x = p.pick(1)
    axis = p.rng.choice([p.rng.randrange(x.ndim), x.shape.index(max(x.shape))])
    options = {"axis": axis, "descending": p.rng.random() < 0.4}
    function = p.rng.choice([mg.argsort, mg.argsort, mg.sort])
    p.take(f"{function.__name__}{options}", lambda a: function(a, **options), x)


def running(p):
    x = p.pick(1)
    x = x if p.rng.random() < 0.5 else cast(p, x, p.rng.choice(["float32", "float64", "int64"]))
    name = p.rng.choice(["cumulative_sum", "cumulative_sum", "cumulative_prod"])
    call(p, name, x, axis=p.rng.randrange(x.ndim))


def normalise(p):
    """Rows less their own reduction, which makes stages that share bands."""
    x = p.pick(2)
    for _ in range(p.rng.randint(1, 2)):
        name, axis = p.rng.choice(["max", "sum", "min", "mean"]), p.rng.choice([-1, -1, 1, 0])
        total = x and call(p, name, x, axis=axis, keepdims=True)
        x = total and call(p, "subtract", x, total)


def search(p):
    reduction(p, mg.get_op(p.rng.choice(["argmax", "argmin"])))


def modulus(p):
    x = cast(p, p.pick(), p.rng.choice(["complex64", "complex128"]))
    call(p, "abs", call(p, "multiply", x, p.beside(x)) or x)
