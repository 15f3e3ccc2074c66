"""A random program: steps that are recorded in a graph, and run eagerly in step with that."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import minigraph as mg
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same, symbols_in
from tests.fuzz.operands import DTYPES, as_held, draw_shape, draw_values

# What an op raises for operands that it does not take. A value can ask `bincount` for petabytes.
REFUSALS = (mg.Error, ValueError, IndexError, OverflowError, MemoryError)
_NUMBERS = [0.0, -0.0, 1, True, 2, 3, -1, 0.5, 0.1, np.inf]


class Pair(NamedTuple):
    """One value of the program, in both modes."""

    number: int
    traced: Any
    eager: Any
    # No inexact op lies behind it, so that each backend gives just what `eager` holds.
    certain: bool = True

    shape = property(lambda self: self.eager.shape)
    ndim = property(lambda self: self.eager.ndim)
    dtype = property(lambda self: dt.name_of(self.eager.dtype))
    array = property(lambda self: self.eager._array)


class Step(NamedTuple):
    name: str
    function: Callable
    operands: tuple  # pairs and Python numbers
    results: list[Pair]
    # None if exact. Else (operands, expected result) -> how far off each element may be.
    allowance: Callable | None


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def _in_mode(mode, operands):
    return [getattr(x, mode) if isinstance(x, Pair) else x for x in operands]


class Program:
    """The outputs of `graph` are named by their numbers: `y3` is the last value of number 3, and
    `inexact3` is what an inexact op gave it. `failures` are tensors that cannot be computed."""

    def __init__(self, seed, most_elements):
        self.rng, self.most_elements = random.Random(seed), most_elements
        self.graph, self.feed, self.inputs = mg.Graph(), {}, {}
        self.steps, self.pool, self.failures, self.fetched = [], [], [], []
        self._count, self._symbolic = 0, {}
        self._symbolic_share = self.rng.choice([0, 0, 0, 0.5, 1])
        self.usual_dtype = self.rng.choice(DTYPES)
        self.spoilt = False  # a write will fail when the graph runs, and so may all that follows

    def _pair(self, traced, eager, certain=True):
        self._count += 1
        return Pair(self._count, traced, eager, certain)

    def given(self, array, declared=None):
        """A new input that holds `array`. Now and then it is a constant instead."""
        for size in array.shape:
            self._symbolic.setdefault(size, self.rng.random() < self._symbolic_share)
        if declared is None:
            declared = [f"n{n}" if self._symbolic[n] and n != 1 else n for n in array.shape]
        eager = quietly(mg.asarray, array.copy())
        if self.pool and self.rng.random() < 0.08:
            traced = mg.asarray(array.copy(), copy=True)
        else:
            self.feed[name := f"x{self._count + 1}"] = as_held(self.rng, array)
            traced = mg.input(name, declared, array.dtype)
        pair = self._pair(traced, eager)
        self.inputs[pair.number] = array
        return pair

    def dtype(self):
        return self.usual_dtype if self.rng.random() < 0.7 else self.rng.choice(DTYPES)

    def fresh(self, shape, dtype=None, domain=None):
        return self.given(draw_values(self.rng, shape, dtype or self.dtype(), domain))

    def pick(self, fewest_axes=0):
        """A value to go on from: most often the latest."""
        choices = [x for x in self.pool if x.ndim >= fewest_axes]
        if choices:
            return choices[-1] if self.rng.random() < 0.65 else self.rng.choice(choices)
        while len(shape := draw_shape(self.rng, self.most_elements)) < fewest_axes:
            pass
        declared = [f"n{n}" for n in shape] if self.rng.random() < 0.1 else None  # 1 as well
        self.pool.append(self.given(draw_values(self.rng, shape, self.dtype()), declared))
        return self.pool[-1]

    def beside(self, x, may_grow=True):
        """A value that broadcasts against `x` by the graph's rule, or else a number."""

        def fits(y):
            shapes = (x.traced.shape, x.shape, y.traced.shape, y.shape)
            axes = zip(*(shape[::-1] for shape in shapes), strict=False)
            small = y.eager.size * x.eager.size <= self.most_elements
            grows = may_grow and (small or x.shape[-y.ndim :] == y.shape[-x.ndim :])
            return (grows or y.ndim <= x.ndim) and all(
                m == n or same(theirs, 1) or (grows and same(ours, 1))
                for ours, m, theirs, n in axes
            )

        chance, choices = self.rng.random(), list(filter(fits, self.pool))
        if chance < 0.15:
            return self.rng.choice(_NUMBERS)
        if choices and chance < 0.6:
            return self.rng.choice(choices)
        shape = x.shape[self.rng.choice([0, 0, self.rng.randint(0, x.ndim)]) :]
        shape = [1 if self.rng.random() < 0.2 else size for size in shape]
        return self.fresh(shape, x.dtype if self.rng.random() < 0.8 else None)

    def take(self, name, function, *operands, allowance=None, writes=False):
        """Add a step and return its first result, unless both modes refuse it alike."""
        pairs = [x for x in operands if isinstance(x, Pair)]
        certain = all(x.certain for x in pairs)
        if self.spoilt or (writes and not certain):
            return None
        try:
            traced = listed(function(*_in_mode("traced", operands)))
        except mg.TraceError:
            return None
        except REFUSALS as error:
            try:
                quietly(function, *_in_mode("eager", operands))
            except REFUSALS as eager_error:
                assert type(eager_error) is type(error), f"{name}: {error!r}, but {eager_error!r}"
                return None
            raise
        try:
            eager = listed(quietly(function, *_in_mode("eager", operands)))
        except REFUSALS as error:
            if certain:
                self.failures.append((traced, error))
            self.spoilt = writes
            return None
        certain = certain and not allowance
        results = [self._pair(*both, certain) for both in zip(traced, eager, strict=True)]
        self.steps.append(Step(name, function, operands, [] if writes else results, allowance))
        if writes:
            return operands[0]
        known = symbols_in(size for x in pairs for size in x.traced.shape)
        usable = []
        for result in results:
            if allowance:
                mg.output(f"inexact{result.number}", result.traced)
            settled = certain or symbols_in(result.traced.shape) <= known
            if settled and result.eager.size <= 8 * self.most_elements and result.ndim <= 6:
                usable.append(result)
        self.pool += usable
        return usable[0] if usable else None

    def finish(self):
        """Fetch every result that nothing reads, and a few others."""
        read = {x.number for step in self.steps for x in step.operands if isinstance(x, Pair)}
        written = [step.operands[0] for step in self.steps if not step.results]
        made = [x for step in self.steps for x in step.results]
        wanted = [x for x in made if x.number not in read or self.rng.random() < 0.1]
        wanted += written + [x for x in self.pool if self.rng.random() < 0.03 + 0.3 * bool(written)]
        for pair in {x.number: x for x in wanted if not self.spoilt}.values():
            try:
                mg.output(f"y{pair.number}", pair.traced)
            except mg.TraceError:  # a write may or may not have reached it
                continue
            self.fetched.append(pair)

    def __str__(self):
        def shown(x):
            return f"v{x.number}" if isinstance(x, Pair) else repr(x)

        lines = [
            f"{k}: {x.dtype}{list(x.shape)}, strides {x.strides}" for k, x in self.feed.items()
        ]
        for step in self.steps:
            results = [f"{shown(x)}: {x.dtype}{list(x.shape)}" for x in step.results]
            lines.append(
                f"{', '.join(results)} = {step.name}({', '.join(map(shown, step.operands))})"
            )
        return "\n".join(lines)
