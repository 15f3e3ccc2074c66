"""Random Python functions, as source, on which `jit` must do just what the plain function does.

They keep clear of the accepted departures. Each variable has one kind on every path, but for a
total that starts as 0. No float is summed by NumPy or cast out of range, Python's ints stay small,
and slices that meet have the same length.
"""

import ast
import linecache
import math
import random
from typing import NamedTuple

import numpy as np

from tests.fuzz.source_expressions import FLOATS, PYTHON, Expressions, Scope

DTYPES = ["float64"] * 3 + ["float32", "int64", "int32"] * 2 + ["uint8", "bool"]
_ERRORS = ["ValueError", "RuntimeError", "ArithmeticError", "KeyError"]
_RISKY_SHARE = 0.35  # of programs, which may leave out guards


class Program(NamedTuple):
    seed: int
    source: str
    arrays: list[tuple[str, str]]  # the dtype and axes of each array argument
    totals: list[int]  # the results that stay a Python 0 if nothing is added to them

    def function(self):
        file = f"<random source {self.seed}>"
        linecache.cache[file] = len(self.source), None, self.source.splitlines(True), file
        names = {"__name__": f"random_source_{self.seed}", "np": np, "math": math}
        exec(compile(self.source, file, "exec"), names)
        return names["program"]

    def arguments(self, turn):
        """Fresh arguments. Turns differ in values, and for half the seeds in size and layout."""
        values = np.random.default_rng([self.seed, turn])
        forms = random.Random(f"{self.seed} {turn * (self.seed % 2)}")
        sizes = {axis: forms.randint(9, 20) for axis in "nm"}
        arrays = [
            laid_out(filled(values, dtype, [sizes[axis] for axis in axes]), forms)
            for dtype, axes in self.arrays
        ]
        return [*arrays, float(values.normal(0, 2)), int(values.integers(9))]


def filled(rng, dtype, shape):
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if dtype in FLOATS:  # some are whole, for ties and zeros
        values = rng.normal(0, 3, shape)
        return np.where(rng.random(shape) < 0.2, values.round(), values).astype(dtype)
    low, high = (0, rng.choice([12, 256])) if dtype == "uint8" else (-9, 13)
    return rng.integers(low, high, shape).astype(dtype)


def laid_out(values, rng):
    steps = [rng.choice([2, 3, -1, -2, 1]) for _ in values.shape]
    if rng.random() < 0.6:
        return values.copy(rng.choice("CCF"))
    shape = [size * abs(step) for size, step in zip(values.shape, steps, strict=True)]
    view = np.ones(shape, values.dtype, rng.choice("CF"))[tuple(np.s_[::step] for step in steps)]
    view[...] = values
    return view


def indented(lines):
    return [f"    {line}" for line in lines]


class Writer(Expressions):
    """Each statement's method gives its lines, or None where it does not fit."""

    def __init__(self, rng, scope, risk):
        super().__init__(rng, scope, risk)
        self.count = 0
        self.returned = None  # the kinds that each `return` gives, if there are several
        self.totals = {}  # name: kind

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def value(self, kind):
        """What a variable may hold. Python's ints must not grow from round to round."""
        value = self.scalar(kind)
        return f"{value} % {self.pick(13, 97, 1009)}" if kind == "int" else value

    def statement(self, room):
        weights = {
            self.define: 2, self.assign: 4, self.write: 5, self.write_slice: 3, self.swap: 1,
            self.row: 1, self.mask: 1, self.rebind: 1, self.divide: 0.4, self.leave: 2.5,
            self.add_up: 4, self.check: 3 if self.risk else 0.3,
        }  # fmt: skip
        if room > 1:
            weights[self.branch] = 6
        if room > 1 and self.scope.loops < 3:
            weights |= {self.loop: 6 if self.scope.loops else 30, self.repeat: 3, self.scan: 0.6}
        if room > 2 and not self.scope.loops:
            weights |= {self.buffers: 2, self.collect: 2}
        while not (lines := self.rng.choices(list(weights), list(weights.values()))[0](room)):
            pass
        return lines

    def statements(self, room):
        lines = self.statement(room)
        while len(lines) < room:
            lines += self.statement(room - len(lines))
        return lines

    def block(self, room, scope=None, then=list):
        outer, self.scope = self.scope, scope or self.scope.inner()
        lines = self.statements(self.rng.randint(1, max(min(room, 7), 1))) if room > 0 else []
        lines += then()
        self.scope = outer
        return indented(lines)

    def define(self, _):
        name, kind = self.fresh("v"), self.kind()
        line = f"{name} = {self.value(kind)}"
        self.scope.scalars[name] = kind
        self.scope.variables.append(name)
        return [line]

    def assign(self, _):
        if not self.scope.variables:
            return None
        name = self.pick(*self.scope.variables)
        kind = self.scope.scalars[name]
        if self.chance(0.4):
            return [f"{name} = {self.value(kind)}"]
        if kind == "int":
            return [self.pick(f"{name} += 1", f"{name} = ({name} + {self.scalar(kind)}) % 1009")]
        return [f"{name} {self.sign(kind)}= {self.scalar(kind)}"]

    def add_up(self, _):
        if self.totals and self.scope.loops:
            name = self.pick(*self.totals)
            return [f"{name} += {self.value(self.totals[name])}"]

    def divide(self, _):
        kind = self.pick("int", *(dtype for dtype in self.dtypes() if "int" in dtype))
        names = self.fresh("v"), self.fresh("v")
        line = f"{', '.join(names)} = divmod({self.value(kind)}, {self.constant(kind)})"
        self.scope.scalars |= dict.fromkeys(names, kind)
        return [line]

    def write(self, _):
        dtype = self.pick(*self.dtypes())
        if self.chance(0.4):
            return [f"{self.element(dtype)} {self.sign(dtype)}= {self.scalar(dtype)}"]
        value = self.scalar(dtype)
        if self.chance(0.25):
            other = self.pick("float", "float64", "int32") if dtype in FLOATS else "int"
            value = f"{self.scalar(other)}{' % 100' * (other == 'int')}"
        return [f"{self.element(dtype)} = {value}"]

    def write_slice(self, _):
        axis = self.axis()
        (line, dtype), (target, source) = self.view(axis), self.cuts(axis)
        other = self.vector(dtype, axis, source, self.pick(0, 1, 1, 2))
        value = self.pick(other, other, f"{line}[{source}]", self.scalar(dtype, 1))
        return [f"{line}[{target}] {self.pick('', self.sign(dtype))}= {value}"]

    def swap(self, _):
        dtype = self.pick(*self.dtypes())
        first, second = self.element(dtype), self.element(dtype)
        return [f"{first}, {second} = {second}, {first}"]

    def row(self, _):
        axis = self.axis()
        line, dtype = self.view(axis)
        name = self.fresh("r")
        self.scope.arrays[name] = dtype, axis
        return [f"{name} = {line if '[' in line else f'{line}[::-1]'}"]

    def mask(self, _):
        name = self.pick(*self.scope.arrays)
        dtype, axes = self.scope.arrays[name]
        other = self.pick(*(a for a, (_, each) in self.scope.arrays.items() if each == axes))
        chosen = f"{name}[{other} {self.pick('<', '>', '!=')} {self.atom(self.pick(*PYTHON))}]"
        value, sign = self.atom(dtype), self.sign(dtype)
        return [chosen + self.pick(f" = {value}", f" {sign}= {value}", f" = {chosen}{sign}{value}")]

    def rebind(self, _):
        name = self.pick(*self.scope.arrays)
        dtype, axes = self.scope.arrays[name]
        value = f"{name} {self.sign(dtype)} {self.atom(dtype)}"
        if len(axes) == 1 and self.chance(0.6):
            value = self.vector(dtype, axes, depth=2)
        if not name.startswith("t") and self.chance(0.8):
            name = self.fresh("t")
            self.scope.arrays[name] = dtype, axes
        return [f"{name} = {value}"]

    def result(self):
        values = [self.value(kind) for kind in self.returned]
        return f"return {', '.join([*self.totals, *values])},"

    def leave(self, _):
        ways = ["break", "continue"] * bool(self.scope.loops)
        if ways := ways + ([self.result()] if self.returned else []):
            return [f"if {self.condition()}:", f"    {self.pick(*ways)}"]

    def check(self, _):
        fails = f"{self.condition(0)} and {self.condition(0)}"
        if not self.risk:
            fails = f"{self.atom(self.number_kind())} == 77"
        if self.chance(0.5):
            return [f"assert not ({fails})" + self.pick("", ", 'out of bounds'")]
        return [f"if {fails}:", f"    raise {self.pick(*_ERRORS)}('bad value')"]

    def branch(self, room):
        lines = [f"if {self.condition()}:", *self.block(max(room // 2, 1))]
        if len(lines) < room and self.chance(0.35):
            lines += [f"elif {self.condition()}:", *self.block(1)]
        if self.chance(0.5):
            lines += ["else:", *self.block(max((room - len(lines)) // 2, 1))]
        return lines

    def rounds(self):
        """The head of a `for`, and the scope of its body."""
        inner, axis = self.scope.inner(loops=1), self.axis()
        i, size, at = self.fresh("i"), self.size(axis), self.position(axis)
        form = self.rng.random()

        def items():
            name, (line, dtype) = self.fresh("e"), self.view(axis)
            inner.scalars[name] = dtype
            return name, line

        matrices = [name for name, (_, axes) in self.scope.arrays.items() if axes == "nm"]
        if matrices and form < 0.08:
            matrix, name = self.pick(*matrices), self.fresh("r")
            inner.arrays[name] = self.scope.arrays[matrix][0], "m"
            return f"for {name} in {matrix}:", inner
        if 0.2 < form < 0.35:
            (e, line), cut = items(), self.cuts(axis)[0]
            if form < 0.26:
                f, other = items()
                return f"for {e}, {f} in zip({line}, {other}{self.pick('', '[1:]')}):", inner
            return f"for {e} in {self.pick(line, f'reversed({line})', f'{line}[{cut}]')}:", inner
        inner.scalars[i], inner.indices[i] = "int", axis
        if matrices and form < 0.2 and inner.loops < 3:
            j = self.fresh("i")
            inner.scalars[j], inner.indices[i], inner.indices[j] = "int", "n", "m"
            inner.loops += 1
            return f"for {i}, {j} in np.ndindex({self.pick(*matrices)}.shape):", inner
        if 0.35 < form < 0.45:
            e, line = items()
            return f"for {i}, {e} in enumerate({line}):", inner
        whole = [dtype for dtype in self.dtypes() if "int" in dtype]
        read = self.element(self.pick(*whole)) if whole else self.conversion("int", 1)
        bounds = self.pick(
            size, size, size, f"1, {size}", f"1, {size} - 1", f"{size} - 1, -1, -1",
            f"0, {size}, {self.pick(2, 3, 'k + 1')}", f"{size} - 1, 0, -2", self.pick(3, 9),
            at, f"{at} + 1, {size}", f"{at}, -1, -1", f"{read} % {size}",
            f"{at}, min(int({read}), {size})",
        )  # fmt: skip
        steps = f"reversed(range({bounds}))" if self.chance(0.1) else f"range({bounds})"
        return f"for {i} in {steps}:", inner

    def otherwise(self, body):
        breaks = any(line.endswith("break") for line in body)
        return ["else:", *self.block(1)] if self.chance(0.5 if breaks else 0.03) else []

    def loop(self, room):
        head, inner = self.rounds()
        body = self.block(room - 1, inner)
        return [head, *body, *self.otherwise(body)]

    def repeat(self, room):
        """A `while` whose counter moves first, so that `continue` cannot keep it going."""
        w, limit = self.fresh("w"), self.pick(self.size(self.axis()), 12, "k")
        also = self.pick("", f" and {self.condition(0)}")
        start, test, *steps = self.pick(
            (0, f"{w} < {limit}{also}", f"{w} += {self.pick(1, 1, 2)}"),
            (f"{self.scalar('int', 1)} % 1009", f"{w} > 0{also}", f"{w} //= 2"),
            (limit, "True", f"{w} -= 1", f"if {w} < 0:", "    break"),
        )
        self.scope.scalars[w] = "int"
        body = indented(steps) + self.block(max(room - 3, 1), self.scope.inner(loops=1))
        return [f"{w} = {start}", f"while {test}:", *body, *self.otherwise(body)]

    def scan(self, _):
        """A search whose read is in range only if `and` stops early."""
        w, axis = self.fresh("w"), self.axis()
        (line, dtype), start = self.view(axis), self.position(axis)
        inside, step = self.pick((f"{w} < {self.size(axis)}", "+"), (f"{w} >= 0", "-"))
        test = f"{inside} and {line}[{w}] {self.pick('<=', '>=', '!=')} {self.atom(dtype)}"
        self.scope.scalars[w] = "int"
        return [f"{w} = {start}", f"while {test}:", f"    {w} {step}= 1"]

    def buffers(self, room):
        old, new, axis = self.fresh("t"), self.fresh("t"), self.axis()
        line, dtype = self.view(axis)
        self.scope.arrays |= dict.fromkeys([old, new], (dtype, axis))
        head, inner = self.rounds()
        step = [f"{new}[1:-1] = {old}[2:] {self.sign(dtype)} {old}[:-2]"]
        body = self.block(room - 5, inner, lambda: [*step, f"{old}, {new} = {new}, {old}"])
        return [f"{old} = {line}.copy()", f"{new} = np.zeros_like({old})", head, *body]

    def collect(self, room):
        items, name, kind = self.fresh("items"), self.fresh("v"), self.number_kind()
        # An empty list would make a float64 array, whatever it might have held.
        dtype = {"int": "int64", "float": "float64"}.get(kind, kind)
        first, given = self.pick((self.atom(kind), ""), ("", f", dtype=np.{dtype}"))

        def append():
            line = f"{items}.append({self.value(kind)})"
            return self.pick([line], [f"if {self.condition()}:", f"    {line}"])

        head, inner = self.rounds()
        lines = [f"{items} = [{first}]", head, *self.block(room - 5, inner, append)]
        self.scope.scalars[name] = "array"  # only to be returned
        return [*lines, f"{name} = np.array({items}{given})"]

    def helper(self):
        """The lines of a function that leaves its search of an array early."""
        axis, kind = self.axis(), self.number_kind()
        dtype = self.view(axis)[1]
        scope = Scope({"p": kind, "k": "int"}, {"u": (dtype, axis)}, {}, ["p"])
        writer = Writer(self.rng, scope, self.risk)
        start = f"p %= 97; k = {self.pick(1, 2)}" if kind == "int" else f"k = {self.pick(1, 2)}"
        head, inner = writer.rounds()
        search = writer.block(0, inner, lambda: [
            *writer.assign(1), f"if {writer.condition()}:", f"    return {writer.value(kind)}",
        ])  # fmt: skip
        self.helpers.append(("helper", (dtype, axis), kind))
        return ["def helper(u, p):", *indented([start, head, *search, "return p"])]

    def closure(self):
        kind, outer = self.number_kind(), self.scope
        self.scope = outer.inner()
        self.scope.scalars["p"] = kind
        value = f"{self.arithmetic(kind, 'p', 1)} if {self.condition()} else p"
        self.scope = outer
        self.helpers.append(("shorthand", None, kind))
        return [f"shorthand = lambda p: ({value}){' % 97' * (kind == 'int')}"]


def _attempt(seed, rng):
    arrays = [
        (rng.choice(DTYPES), rng.choice(["n", "n", "m", "nm", "nm"]))
        for _ in range(rng.randint(2, 4))
    ]
    scope = Scope({"x": "float", "k": "int"}, dict(zip("abcd", arrays, strict=False)), {"k": "nm"})
    head = f"def program({', '.join(scope.arrays)}, x, k):"
    writer = Writer(rng, scope, 0.08 if rng.random() < _RISKY_SHARE else 0)
    lines = writer.closure() if writer.chance(0.12) else []
    before = writer.helper() if writer.chance(0.2) else []
    if writer.chance(0.4):
        kind = writer.totals["total"] = writer.number_kind()
        lines.append(f"total = {writer.pick(0, 0.0) if kind in FLOATS else 0}")
    for _ in range(rng.randint(1, 2)):
        lines += writer.define(1)
    if writer.chance(0.3):
        writer.returned = [scope.scalars[name] for name in scope.variables]
    lines += writer.statements(rng.randint(3, 15))
    made = [name for name in (*scope.scalars, *scope.arrays) if name[0] in "vwt"]
    results = [*writer.totals, *(made[: len(writer.returned)] if writer.returned else made)]
    lines.append(f"return {', '.join(results)},")
    tree = ast.parse("\n".join([*before, head, *indented(lines)]))
    nodes = [node for node in ast.walk(tree.body[-1]) if isinstance(node, ast.stmt)][1:]
    if 5 <= len(nodes) <= 20 and any(isinstance(node, ast.For | ast.While) for node in nodes):
        return Program(seed, ast.unparse(tree) + "\n", arrays, list(range(len(writer.totals))))


def generate(seed):
    rng = random.Random(seed)
    while not (program := _attempt(seed, rng)):
        pass
    return program
