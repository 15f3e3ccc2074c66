"""Random functions that also read and change objects, globals and containers, and draw numbers.

Between calls their world is changed from outside, and some of its arrays get a second name.
"""

import ast
import linecache
import math
import random
from typing import NamedTuple

import numpy as np

from tests.fuzz.source_expressions import Scope
from tests.fuzz.sources import DTYPES, Writer, filled, indented, laid_out

_PRELUDE = """
class Inner:
    __slots__ = ("p", "q")
class Model:
    shared = 3
    def bump(self, by):
        self.count = (self.count + by) % 1009
        return self.count
    @property
    def doubled(self):
        return self.gain * 2
"""
_ARRAYS = ["self.u", "self.v", "self.inner.p", "U", "cfg['a']", "cfg['rows'][1]"]
_NUMBERS = {"self.count": "int", "self.gain": "float", "N": "int", "cfg['rate']": "float"}
_NUMBERS |= {"self.inner.q": "float64", "Model.shared": "int"}
_ROOTS = ("self", "a", "x", "k", "U", "N", "cfg", "log", "rng")


class World:
    """One copy of a program, with all that it can reach."""

    def __init__(self, program):
        self.program, file = program, f"<random stateful source {program.seed}>"
        source = program.source
        linecache.cache[file] = len(source), None, source.splitlines(True), file
        self.names = {"__name__": f"stateful_{program.seed}", "np": np, "math": math}
        exec(compile(source, file, "exec"), self.names)
        self._values = np.random.default_rng(program.seed)
        self._choices = random.Random(program.seed)
        self._sizes = {axis: self._choices.randint(9, 14) for axis in "nm"}
        legacy = program.seed % 3 == 0
        rng = (np.random.RandomState if legacy else np.random.default_rng)(program.seed)
        self.names |= {"cfg": {"rows": [None, None]}, "log": [], "rng": rng}
        exec("self = Model(); self.inner = Inner(); self.history = []", self.names)
        for place in (*program.arrays, *_NUMBERS, "x", "k"):
            self._renew(place)

    def _assign(self, place, value):
        exec(f"{place} = value", self.names, _Through(self.names, value))

    def _renew(self, place):
        if place in self.program.arrays:
            dtype, axes = self.program.arrays[place]
            values = filled(self._values, dtype, [self._sizes[axis] for axis in axes])
            return self._assign(place, laid_out(values, self._choices))
        kind = {**_NUMBERS, "x": "float", "k": "int"}[place]
        number = int(self._values.integers(9)) if kind == "int" else self._values.normal(0, 2)
        return self._assign(place, np.float64(number) if kind == "float64" else number)

    def change(self):
        """Copies of one program change alike."""
        choices, arrays = self._choices, self.program.arrays
        if self.program.seed % 4 == 0:
            self._sizes = {axis: choices.randint(9, 14) for axis in "nm"}
        for place in (*arrays, *_NUMBERS, "x", "k"):
            twins = [
                other for other in arrays if other != place and arrays[other] == arrays.get(place)
            ]
            if (
                choices.random() < 0.3
                or place in "xk"
                or (place in arrays and self.program.seed % 4 == 0)
            ):
                self._renew(place)
            elif twins and choices.random() < 0.2:
                self._assign(place, eval(choices.choice(twins), self.names))
            elif place in arrays and choices.random() < 0.3:
                array = eval(place, self.names)
                array[...] = filled(self._values, arrays[place][0], array.shape)

    def arguments(self):
        return [self.names[name] for name in _ROOTS[:4]]

    def state(self):
        """A copy of all that a call can change, with which of its arrays are the same."""
        arrays = [eval(place, self.names) for place in self.program.arrays]
        rng = self.names["rng"]
        words = rng.get_state(False) if hasattr(rng, "get_state") else rng.bit_generator.state
        return {
            **{
                place: array.copy()
                for place, array in zip(self.program.arrays, arrays, strict=True)
            },
            **{place: eval(place, self.names) for place in _NUMBERS},
            "log": list(self.names["log"]),
            "history": list(self.names["self"].history),
            "aliases": [[a is b for a in arrays] for b in arrays],
            "generator": repr(words),
        }


class _Through(dict):
    """Locals whose assignments go to the globals."""

    def __init__(self, names, value):
        super().__init__(value=value)
        self._names = names

    def __setitem__(self, name, value):
        self._names[name] = value


class Program(NamedTuple):
    seed: int
    source: str
    arrays: dict[str, tuple[str, str]]  # the dtype and axes of each place that holds an array


class StatefulWriter(Writer):
    def __init__(self, rng, scope, risk, legacy):
        super().__init__(rng, scope, risk)
        self.legacy, self.stored, self.depth = legacy, dict(scope.arrays), 0

    def block(self, *args, **kwargs):
        self.depth += 1
        lines = super().block(*args, **kwargs)
        self.depth -= 1
        return lines

    def statement(self, room):
        kinds = [self.draw, self.draw, self.record, self.method]
        kinds += [] if self.depth else [self.replace, self.replace, self.trade, self.show]
        if self.chance(0.4) and (lines := self.pick(*kinds)()):
            return lines
        return super().statement(room)

    def draw(self):
        name, bound = self.fresh("v"), f"{self.atom('int')} % 7 + 1"
        whole = f"rng.randint({bound})" if self.legacy else f"int(rng.integers({bound}))"
        value, kind = self.pick(
            ("rng.random()", "float"),
            (f"rng.normal({self.atom('float')}, 2.0)", "float"),
            ("rng.uniform(-1, 3) + rng.exponential()", "float"),
            (f"rng.standard_normal({self.size(self.axis())})[3]", "float64"),
            (whole, "int"),
            ("rng.poisson(2.5)", "int"),
        )
        self.scope.scalars[name] = kind
        return [f"{name} = {value}"]

    def record(self):
        """Inside a region, a list takes one kind of item."""
        if self.depth:
            return [f"self.history.append({self.value('float')})"]
        return [
            f"log.append({self.pick(self.value(self.kind()), f'({self.value(self.kind())}, k)')})"
        ]

    def method(self):
        name = self.fresh("v")
        value, kind = self.pick(
            (f"self.bump({self.atom('int')})", "int"),
            ("self.doubled", "float"),
            ("self.shared + cfg.get('none', 1)", "int"),
            *([] if self.depth else [("len(log)", "int")]),
        )
        self.scope.scalars[name] = kind
        return [f"{name} = {value}"]

    def replace(self):
        place = self.pick(*(each for each in self.stored if each != "a"))
        dtype, _ = self.stored[place]
        sign = self.sign(dtype)
        return [f"{place} {self.pick(f'= {place} {sign}', f'{sign}=')} {self.atom(dtype)}"]

    def trade(self):
        first = self.pick(*self.stored)
        twins = [
            each
            for each in self.stored
            if each != first and self.stored[each] == self.stored[first]
        ]
        if twins:
            second = self.pick(*twins)
            return [self.pick(f"{first}, {second} = {second}, {first}", f"{first} = {second}")]

    def show(self):
        kind = self.kind()
        return [f"print({self.atom(kind)}, f'{{k}} {{self.count:4d}}')"]


def _attempt(seed, rng):
    kinds = [(rng.choice(DTYPES), rng.choice(["n", "n", "m", "nm"])) for _ in range(2)]
    arrays = {place: rng.choice(kinds) for place in ["a", *rng.sample(_ARRAYS, 3)]}
    scope = Scope({"x": "float", "k": "int", **_NUMBERS}, dict(arrays), {"k": "nm"}, list(_NUMBERS))
    writer = StatefulWriter(rng, scope, 0.05 if rng.random() < 0.2 else 0, seed % 3 == 0)
    lines = ["global U, N", *writer.define(1), *writer.statements(rng.randint(3, 12))]
    made = [name for name in (*scope.scalars, *scope.arrays) if name[0] in "vwt"]
    lines.append(f"return {', '.join(made)},")
    tree = ast.parse("\n".join([_PRELUDE, "def program(self, a, x, k):", *indented(lines)]))
    if sum(isinstance(node, ast.stmt) for node in ast.walk(tree.body[-1])) <= 20:
        return Program(seed, ast.unparse(tree) + "\n", arrays)


def generate(seed):
    rng = random.Random(f"stateful {seed}")
    while not (program := _attempt(seed, rng)):
        pass
    return program
