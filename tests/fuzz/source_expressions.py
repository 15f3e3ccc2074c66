"""Random expressions, as text, each of one known kind and with one right answer, bit for bit.

A kind is a dtype's name for a NumPy scalar, or "int" or "float" for a Python number. An axis is
"n" or "m". Both have 9 elements at least, and every matrix is n by m.
"""

import random
from dataclasses import dataclass, field

FLOATS = ("float", "float64", "float32")
PYTHON = ("int", "float")


@dataclass
class Scope:
    """The names that are bound on every path to a line."""

    scalars: dict[str, str] = field(default_factory=dict)  # name: kind
    arrays: dict[str, tuple[str, str]] = field(default_factory=dict)  # name: dtype, axes
    indices: dict[str, str] = field(default_factory=dict)  # name: the axes that it lies within
    variables: list[str] = field(default_factory=list)  # the scalars that may be assigned
    loops: int = 0

    def inner(self, loops=0):
        names = self.scalars, self.arrays, self.indices, self.variables
        return Scope(*(each.copy() for each in names), self.loops + loops)


class Expressions:
    def __init__(self, rng: random.Random, scope: Scope, risk: float):
        self.rng, self.scope = rng, scope
        self.risk = risk  # the chance of leaving out a guard against an error
        self.helpers = []  # (name, the dtype and axis of its array or None, kind in and out)

    def pick(self, *options):
        return self.rng.choice(options)

    def chance(self, share):
        return self.rng.random() < share

    def risky(self):
        return self.chance(self.risk)

    def kind(self):
        return self.pick(*PYTHON, *self.dtypes(), *self.dtypes())

    def dtypes(self):
        return [dtype for dtype, _ in self.scope.arrays.values()]

    def number_kind(self):
        kind = self.kind()
        return "int" if kind == "bool" else kind

    def axis(self):
        return self.pick(*"".join(axes for _, axes in self.scope.arrays.values()))

    def size(self, axis):
        name = self.pick(*(a for a, (_, axes) in self.scope.arrays.items() if axis in axes))
        place = self.scope.arrays[name][1].index(axis)
        return f"len({name})" if place == 0 and self.chance(0.6) else f"{name}.shape[{place}]"

    def constant(self, kind):
        if kind in FLOATS:
            return self.pick("0.5", "2.0", "0.1", "-1.5", "3.0", "0.75", "-0.3")
        return str(self.rng.randint(1, 7) if kind == "uint8" else self.pick(1, 2, 3, 5, 7, -1, -4))

    def position(self, axis):
        """A Python int from 0 up to the axis's last index."""
        known = [name for name, axes in self.scope.indices.items() if axis in axes]
        if known and self.chance(0.85):
            return known[-1] if self.chance(0.6) else self.pick(*known)
        return f"({self.atom('int')} % {self.size(axis)})"

    def index(self, axis, data=True):
        at = self.position(axis)
        whole = [dtype for dtype in self.dtypes() if "int" in dtype]
        if data and whole and self.chance(0.15):
            read = self.element(self.pick(*whole), data=False)
            read = f"int({read})" if self.chance(0.3) else read
            return read if self.risky() else f"{read} % {self.size(axis)}"
        if self.risky():
            return self.pick(f"{at} + 1", f"2 * {at}", f"-2 - {at}", f"{at} + 3")
        return self.pick(*[at] * 5, f"{at} - 1", f"-{at}", f"{at} // 2", self.rng.randint(-9, 8))

    def element(self, dtype, data=True):
        name = self.pick(*(a for a, (d, _) in self.scope.arrays.items() if d == dtype))
        indices = [str(self.index(axis, data)) for axis in self.scope.arrays[name][1]]
        return f"{name}[{('][' if self.chance(0.15) else ', ').join(indices)}]"

    def atom(self, kind):
        names = [name for name, k in self.scope.scalars.items() if k == kind]
        if kind in PYTHON:
            return self.pick(*names) if names else self.constant(kind)
        if names and (kind not in self.dtypes() or self.chance(0.5)):
            return self.pick(*names)
        if kind in self.dtypes():
            return self.element(kind)
        return f"np.{kind}({self.constant(kind)})"

    def scalar(self, kind, depth=2):
        if depth == 0 or self.chance(0.15):
            return self.atom(kind)
        if kind == "bool":
            return self.truth(depth)
        left, form = self.scalar(kind, depth - 1), self.rng.random()
        helpers = [helper for helper in self.helpers if helper[2] == kind]
        if helpers and self.chance(0.4):
            name, array, _ = self.pick(*helpers)
            return f"{name}({self.vector(*array, depth=0)}, {left})" if array else f"{name}({left})"
        if form < 0.5:
            return self.arithmetic(kind, left, depth - 1)
        if form < 0.58:
            return f"({left} if {self.condition(depth - 1)} else {self.scalar(kind, depth - 1)})"
        if form < 0.66:
            return self.extreme(kind, f"{self.pick('min', 'max')}({left}, {self.atom(kind)})")
        if form < 0.72:
            return self.pick(f"abs({left})", f"(-{left})")
        if form < 0.82 and kind in self.dtypes():
            return self.reduction(kind)
        return self.conversion(kind, depth - 1)

    def extreme(self, kind, text):
        # Of 0.0 and -0.0, min and max may give either. Adding 0.0 hides which.
        return f"({text} + 0.0)" if kind in FLOATS else text

    def arithmetic(self, kind, left, depth):
        sign = self.pick(*"++--**/") if kind in FLOATS else self.pick(*"++--**%&^|", "//", ">>")
        if sign == ">>":
            return f"({left} >> {self.rng.randint(1, 4)})"
        if self.chance(0.3):
            right = self.constant(kind)
        elif kind not in (*PYTHON, "uint8") and self.chance(0.25):
            right = self.atom(self.pick(*PYTHON) if kind in FLOATS else "int")
        elif kind in ("float64", "int64") and self.chance(0.3):  # the other side is promoted
            right = self.atom(self.pick(*(d for d in self.dtypes() if d[0] != "f"), kind))
        else:  # a product of Python ints has few factors, to stay inside 64 bits
            right = self.scalar(kind, 0 if kind == "int" else depth)
        if sign in ("/", "//", "%"):
            # Only Python's own numbers fail on a division by zero.
            if (kind in PYTHON and not self.risk) or self.chance(0.6):
                right = f"(abs({right}) + 1)"
        elif self.chance(0.3):
            left, right = right, left
        return f"({left} {sign} {right})"

    def conversion(self, kind, depth):
        source = self.kind()
        if kind == "int":
            value = self.atom(source)
            if source in FLOATS:  # the test keeps NaN and huge values from the cast
                cast = self.pick("int", "round", "math.floor", "math.ceil")
                return f"({cast}({value}) if abs({value}) < 1000 else {self.constant('int')})"
            if source == "int":
                axis = self.axis()
                return f"len({self.view(axis)[0]}[{self.cuts(axis)[0]}])"
            return f"int({value})" if source in ("bool", "uint8") else f"(int({value}) % 101)"
        value = self.scalar(source, depth)
        if kind == "float":
            size = value if self.risky() else f"math.fabs({value})"
            return self.pick(f"float({value})", f"math.fabs({value})", f"math.sqrt({size})")
        if kind in FLOATS:
            root = f"np.sqrt(abs({self.scalar(kind, depth)}))"
            # NumPy may round an int64 twice on its way to float32.
            return root if source in ("int", "int64") or self.chance(0.5) else f"np.{kind}({value})"
        return f"np.{kind}({self.scalar('int', depth)} % 100)"

    def reduction(self, dtype):
        axis = self.pick(*"".join(axes for d, axes in self.scope.arrays.values() if d == dtype))
        line = self.view(axis, dtype)[0]
        if dtype.startswith("int") and self.chance(0.6):
            first, second = self.cuts(axis)
            if self.chance(0.5):
                return f"({line}[{first}] @ {self.view(axis, dtype)[0]}[{second}])"
            return f"{line}[{first}].sum({'dtype=np.int32' if dtype == 'int32' else ''})"
        at = self.position(axis)
        cut = f":{at}" if self.risky() else self.pick(f":{at} + 1", f"{at}:", ":")
        return self.extreme(dtype, f"{line}[{cut}].{self.pick('min', 'max')}()")

    def comparison(self, kind, depth):
        right = self.constant(kind) if self.chance(0.5) else self.atom(kind)
        sign = self.pick("<", "<=", ">", ">=", "<", ">", "!=", "==")
        return f"({self.scalar(kind, depth)} {sign} {right})"

    def truth(self, depth):
        """A NumPy bool."""
        numbers = [dtype for dtype in self.dtypes() if dtype != "bool"]
        left = self.comparison(self.pick(*numbers), depth - 1) if numbers else self.atom("bool")
        sign = self.pick("and", "or", "&", "|", "^", None, None)
        return f"({left} {sign} {self.scalar('bool', depth - 1)})" if sign else left

    def condition(self, depth=1):
        """Anything that `if` takes."""
        form, kind = self.rng.random(), self.kind()
        if depth and form < 0.25:
            return f"({self.condition(0)} {self.pick('and', 'or')} {self.condition(depth - 1)})"
        if depth and form < 0.33:
            return f"(not {self.condition(depth - 1)})"
        if kind == "bool" or form > 0.95:
            return self.atom(kind)
        if form > 0.82:
            low, sign = self.pick(-2, 0, 1), self.pick("<", "<=")
            return f"({low} {sign} {self.atom(kind)} < {self.pick(self.atom(kind), 3, 6)})"
        if kind not in FLOATS and form > 0.65:
            return f"({self.atom(kind)} % {self.pick(2, 3)} == {self.pick(0, 1)})"
        return self.comparison(kind, depth)

    def cuts(self, axis):
        """Two slices of the same length."""
        at, size = self.position(axis), self.size(axis)
        family = self.pick(
            [f":{at}", f"1:{at} + 1", f"{size} - {at}:"],
            [f":{at} + 1", f"{at}::-1", f"-1 - {at}:"],
            [f"{at}:", f":{size} - {at}"],
            [f"{at}:{at} + 4"],
            [f"{at} % 5:{at} % 5 + 3", "2:5", "-3:"],
            [f"{at}::2"],
            self.pick(["1:", ":-1"], ["2:", "1:-1", ":-2"], ["::2", "::-2"], [":", "::-1"]),
        )
        return self.pick(*family), self.pick(*family)

    def view(self, axis, dtype=None):
        """A whole vector, row or column, and its dtype. That is `dtype` if there is one such."""
        names = [name for name, (_, axes) in self.scope.arrays.items() if axis in axes]
        name = self.pick(*([a for a in names if self.scope.arrays[a][0] == dtype] or names))
        dtype, axes = self.scope.arrays[name]
        if axes == axis:
            return name, dtype
        across = self.index("m" if axis == "n" else "n", data=False)
        return f"{name}[:, {across}]" if axis == "n" else f"{name}[{across}]", dtype

    def vector(self, dtype, axis, cut=None, depth=1):
        """An array along this axis, or along a slice of it. With any depth, it is a new one."""
        if depth == 0:
            text, found = self.view(axis, dtype if self.chance(0.8) else None)
            text = f"{text}[{cut}]" if cut else text
            if found == dtype:
                return text
            if found in FLOATS and dtype not in FLOATS:
                text = f"({text} > 0)"
            return f"{text}.astype(np.{dtype})"
        left, right = (self.vector(dtype, axis, cut, d) for d in (depth - 1, 0))
        if dtype == "bool":
            return self.pick(f"(~{left})", f"({left} {self.pick(*'&|^')} {right})")
        form = self.rng.random()
        if form < 0.12:
            return f"np.where({left} > {self.constant(dtype)}, {right}, {self.atom(dtype)})"
        if form < 0.2:
            return self.extreme(dtype, f"np.{self.pick('minimum', 'maximum')}({left}, {right})")
        if form < 0.28 and dtype in FLOATS:
            return f"np.sqrt(np.abs({left}))"
        right = self.pick(right, right, self.atom(dtype), self.constant(dtype))
        return f"({left} {self.sign(dtype)} {right})"

    def sign(self, kind):
        """An operator that keeps this kind, and cannot fail."""
        if kind == "bool":
            return self.pick(*"&|^")
        return self.pick(*("++--*/" if kind in ("float32", "float64") else "++--*"))
