"""Random programs of exact ops, each recorded as a graph and run eagerly in step with that."""

import operator
import random

import numpy as np

import minigraph as mg
from minigraph.core.base.mode import quietly
from minigraph.core.graph.sizes import same
from tests.executor.fences import fenced_copy

DTYPES = ["float32"] * 3 + ["float64", "float16", "int8", "uint16", "int32", "int64", "bool"]
SIZES = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 6, 8, 9, 12, 17, 33]
UNARY = [mg.negative, mg.abs, mg.sqrt, mg.square, mg.trunc, mg.logical_not, mg.Tensor.copy]
BINARY = [mg.add, mg.subtract, mg.multiply, mg.divide, mg.less, mg.not_equal, mg.bitwise_xor]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]


class RandomProgram:
    """`graph` must give `expected` for `feed`. A value is a pair: (traced, eager)."""

    def __init__(self, seed):
        self.random, self.feed, self.values = random.Random(seed), {}, []
        self.numbers = np.random.default_rng(seed)
        kinds = [self.unary, self.cast, self.index, self.permute, self.reshape, self.broadcast]
        kinds += [self.index, self.where, self.write, self.in_place, *[self.binary] * 5]
        with mg.Graph() as self.graph:
            self.declare_inputs()
            for _ in range(self.random.randint(3, 30)):
                self.take_step(*self.random.choice(kinds)(self.pick()))
            self.expected = []
            for traced, eager in [*self.values[-2:], *self.random.choices(self.values, k=3)]:
                try:
                    mg.output(f"y{len(self.expected)}", traced)
                except mg.TraceError:  # a write may or may not have reached it
                    continue
                self.expected.append(eager.numpy())

    def declare_inputs(self):
        rng = self.random
        sizes = rng.choices(SIZES, k=rng.randint(1, 4))
        while np.prod(sizes) > 3000:
            sizes.pop()
        declared = [f"n{i}" if rng.random() < 0.4 else n for i, n in enumerate(sizes)]
        for name in "abc"[: rng.randint(1, 3)]:
            first = rng.choice([0, 0, rng.randint(0, len(sizes))])
            pairs = list(zip(sizes, declared, strict=True))[first:]
            pairs = [(1, 1) if rng.random() < 0.15 else pair for pair in pairs]
            shape = [n for n, _ in pairs]
            array = np.asarray(self.numbers.normal(0, 20, shape))
            dtype = np.dtype(rng.choice(DTYPES))
            array = np.asarray(array > 0 if dtype.kind == "b" else array)
            array = (array.astype(int) if dtype.kind in "iu" else array).astype(dtype)
            order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.4 else None
            steps = rng.choices([1, 1, -1, 2, -3], k=len(shape)) if rng.random() < 0.4 else None
            self.feed[name] = fenced_copy(array, order, steps, rng.random() < 0.6, rng.randrange(2))
            traced = mg.input(name, [size for _, size in pairs], dtype)
            self.values.append((traced, quietly(mg.asarray, array)))

    def take_step(self, function, *operands):
        traced, eager = zip(*operands, strict=True)
        try:
            recorded = function(*traced)
        except mg.TraceError:
            return
        except mg.Error as error:
            try:
                quietly(function, *eager)
            except type(error):
                return
            raise
        computed = quietly(function, *eager)
        if recorded is not None and computed.size < 20_000:
            self.values.append((recorded, computed))

    def pick(self):
        return self.random.choice(self.values[-3:] if self.random.random() < 0.6 else self.values)

    def partner(self, traced_shape, shape, may_grow):
        """A value that broadcasts against a shape by the graph's rule, or else a number."""

        def fits(traced, eager):
            axes = zip(*(s[::-1] for s in (traced_shape, shape, traced.shape, eager.shape)))  # noqa: B905
            return (may_grow or eager.ndim <= len(shape)) and all(
                m == n or same(theirs, 1) or (may_grow and same(ours, 1))
                for ours, m, theirs, n in axes
            )

        choices = [value for value in self.values if fits(*value)]
        if choices and self.random.random() < 0.85:
            return self.random.choice(choices)
        return (self.random.choice([0.0, -0.0, 1, True, 3, 0.1, np.inf]),) * 2

    def beside(self, x, may_grow=True):
        return self.partner(x[0].shape, x[1].shape, may_grow)

    def key(self, shape):
        rng, key = self.random, []
        for size in shape:
            ends = [None, None, None, rng.randint(-size - 1, size + 1), 1, -1]
            if size and rng.random() < 0.15:
                key.append(rng.randrange(-size, size))
            elif rng.random() < 0.5:
                key.append(slice(None, None, rng.choice([1, -1])))
            else:
                key.append(slice(*rng.choices(ends, k=2), rng.choice([1, 1, 1, -1, 2, -2, 3])))
            if len(shape) < 5 and rng.random() < 0.1:
                key.append(None)
        return tuple(key)

    def unary(self, x):
        return self.random.choice(UNARY), x

    def binary(self, x):
        return self.random.choice(BINARY), *self.random.sample([x, self.beside(x)], 2)

    def where(self, x):
        return lambda a, b: mg.where(a > b, a, b), x, self.beside(x)

    def cast(self, x):
        dtype = self.random.choice(DTYPES)
        return lambda a: a.astype(dtype), x

    def index(self, x):
        key = self.key(x[1].shape)
        return lambda a: a[key], x

    def permute(self, x):
        axes = self.random.sample(range(x[1].ndim), x[1].ndim)
        return lambda a: mg.permute_dims(a, axes), x

    def broadcast(self, x):
        size = self.random.choice([1, 2, 3, 9])
        return lambda a: mg.broadcast_to(a, (size, *a.shape)), x

    def reshape(self, x):
        shape, how = x[1].shape, self.random.randrange(4)
        at = self.random.randrange(max(len(shape), 1))
        factors = [k for k in (2, 3, 4) if shape and shape[at] % k == 0]
        factor = self.random.choice(factors or [1])

        def reshaped(a):
            s = a.shape
            if how == 0 or not s:
                return a.reshape(-1)
            if how == 1:
                return a.reshape(s[::-1])
            if how == 2 and at:
                return a.reshape((*s[: at - 1], s[at - 1] * s[at], *s[at + 1 :]))
            return a.reshape((*s[:at], s[at] // factor, factor, *s[at + 1 :]))

        return reshaped, x

    def write(self, x):
        key = (*self.key(x[1].shape), ...)
        try:
            target = x[0][key], quietly(operator.getitem, x[1], key)
        except mg.TraceError:
            return self.unary(x)
        value = self.beside(target, may_grow=False)
        return lambda a, b: operator.setitem(a, key, b), x, value

    def in_place(self, x):
        return self.random.choice(IN_PLACE), x, self.beside(x, may_grow=False)
