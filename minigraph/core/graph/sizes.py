"""Symbolic sizes: integer polynomials in canonical form over symbols, `//`, `max` and `min`.

A size that is known is a plain `int`; a `Size` always holds a symbol. Symbols are never negative.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from minigraph.core.base.by_name import FUNCTIONS
from minigraph.core.base.errors import ShapeError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, is_tracing

Dim: TypeAlias = "int | Size"
Shape: TypeAlias = "tuple[Dim, ...]"
Bounds: TypeAlias = tuple[float, float]

# A size that does not simplify can double in length with each op. Past these limits, an atom is
# known by a digest, and a sum is judged by its interval alone.
_LONGEST_KEY = 400
_MOST_TERMS = 6
# Multiplying out can square the number of terms, or double the degree, with each op.
_MOST_PRODUCTS = 4096
_HIGHEST_DEGREE = 256
# The modules that look keys up for the user's rewritten code.
_FOR_THE_USER = ("interception.calls", "statements.branches", "interception.stores")


class Atom:
    """A factor that cannot be multiplied out: a symbol, a floor division, a max or a min."""

    __slots__ = ("args", "bounds", "key", "kind", "symbols")

    def __init__(self, kind: str, args: tuple[Any, ...], bounds: Bounds) -> None:
        self.kind, self.args, self.bounds = kind, args, bounds
        self.symbols: frozenset[Hashable]
        if kind == "symbol":
            self.key, self.symbols = repr(args[0]), frozenset(args)
        else:
            self.key, self.symbols = f"{kind}({','.join(map(key_of, args))})", symbols_in(args)
            if len(self.key) > _LONGEST_KEY:
                import hashlib

                digest = hashlib.sha256(self.key.encode()).hexdigest()
                self.key = f"~{digest}"

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def __str__(self) -> str:
        if self.kind == "symbol":
            name = str(self.args[0])
            return name if math.isinf(self.bounds[1]) else name.rpartition("<")[0]
        if self.key.startswith("~"):
            return f"<size {self.key[1:7]}>"
        if self.kind == "//":
            return "//".join(str(a) if str(a).isalnum() else f"({a})" for a in self.args)
        return f"{self.kind}({', '.join(map(str, self.args))})"


Terms: TypeAlias = dict[tuple[Atom, ...], int]


def _arithmetic(exact: Callable[[Dim, Dim], Dim] | None, plain: Callable[..., Any]) -> Any:
    """An operator and its reflection: symbolic between integers, else on the size as a tensor."""

    def forward(size: Size, other: Any) -> Any:
        if exact and isinstance(other, int | np.integer | Size):
            return exact(size, other if isinstance(other, Size) else int(other))
        return plain(size.as_tensor(), other)

    def reflected(size: Size, other: Any) -> Any:
        if exact and isinstance(other, int | np.integer):
            return exact(int(other), size)
        return plain(other, size.as_tensor())

    return forward, reflected


def sum_of(sizes: Iterable[Dim]) -> Dim:
    """The sum, term by term."""
    terms: Terms = {}
    for size in sizes:
        for atoms, factor in terms_of(size).items():
            terms[atoms] = terms.get(atoms, 0) + factor
    return _polynomial(terms)


def _add(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and not a:
        return _rejoined(b)
    return _rejoined(sum_of((a, b)))


def _extremes_in(size: Size, kind: str) -> Iterator[tuple[Atom, int]]:
    """The terms that are a multiple of a `max`, or of a `min`, of two sizes."""
    for atoms, factor in size.terms.items():
        if len(atoms) == 1 and atoms[0].kind == kind and len(atoms[0].args) == 2:
            yield atoms[0], factor


def _rejoined(size: Dim) -> Dim:
    """The two parts of a cut axis add up to the whole: `min(n, 1) + max(n-1, 0)` is `n`."""
    if not isinstance(size, Size) or not 2 <= len(size.terms) <= _MOST_TERMS:
        return size
    for low, factor in _extremes_in(size, "min"):
        for high, other_factor in _extremes_in(size, "max"):
            (a, b), rest = low.args, size.terms | {(low,): 0, (high,): 0}
            for c, d in (high.args, high.args[::-1]):
                if factor == other_factor and same(_gap(a, b), _gap(c, d)):
                    return _polynomial(rest) + factor * (a + d)
    return size


def _gap(a: Dim, b: Dim) -> Dim:
    """`a - b`, term by term, without looking inside any atom."""
    left, right = terms_of(a), terms_of(b)
    return _polynomial({atoms: left.get(atoms, 0) - right.get(atoms, 0) for atoms in left | right})


def _multiply(a: Dim, b: Dim) -> Dim:
    for factor, other in ((a, b), (b, a)):
        if isinstance(factor, int) and factor in (0, 1):
            return other if factor else 0
    terms: Terms = {}
    counts = len(terms_of(a)), len(terms_of(b))
    if min(counts) > 1 and math.prod(counts) > _MOST_PRODUCTS:
        raise ShapeError(f"a product of symbolic sizes has over {_MOST_PRODUCTS} terms")
    for left, left_factor in terms_of(a).items():
        for right, right_factor in terms_of(b).items():
            if len(left) + len(right) > _HIGHEST_DEGREE:
                raise ShapeError(f"a product of symbolic sizes has over {_HIGHEST_DEGREE} factors")
            atoms = tuple(sorted(left + right, key=lambda atom: atom.key))
            terms[atoms] = terms.get(atoms, 0) + left_factor * right_factor
    return _polynomial(terms)


def _floor_divide(a: Dim, b: Dim) -> Dim:
    if isinstance(b, Size):
        exact = _exact_quotient(a, b)
        if exact is not None:
            return exact
        (low, high), positive = bounds(a), bounds(b)[0] >= 0
        return _atom("//", (a, b), (0, high) if low >= 0 and positive else (-math.inf, math.inf))
    if b < 0:
        return _floor_divide(-a, -b)
    whole = _polynomial({atoms: factor // b for atoms, factor in terms_of(a).items()})
    rest = _polynomial({atoms: factor % b for atoms, factor in terms_of(a).items()})
    if isinstance(rest, int):
        return whole
    shared = math.gcd(b, *(factor for atoms, factor in rest.terms.items() if atoms))
    rest, b = _polynomial({atoms: f // shared for atoms, f in rest.terms.items()}), b // shared
    inner, offset = _lone_atom(rest)
    if inner and inner.kind == "//" and isinstance(by := inner.args[1], int):
        return _add(whole, _floor_divide(inner.args[0] + offset * by, by * b))
    low, high = (edge if math.isinf(edge) else edge // b for edge in bounds(rest))
    return _add(whole, _atom("//", (rest, b), (low, high)))


def _exact_quotient(a: Dim, b: Size) -> Dim | None:
    """`a / b` if `a` is `b` times a single term, or `b` is a single term that divides `a`."""
    (divisor, by), quotients = next(iter(b.terms.items())), {}
    for atoms, factor in terms_of(a).items():
        if factor % by == 0 and all(atoms.count(atom) >= divisor.count(atom) for atom in divisor):
            left = list(atoms)
            for atom in divisor:
                left.remove(atom)
            quotients[tuple(left)] = factor // by
    candidates = [quotients, *({atoms: factor} for atoms, factor in quotients.items())]
    return next((q for q in map(_polynomial, candidates) if same(_multiply(q, b), a)), None)


def _power(a: Dim, b: Dim) -> Any:
    if isinstance(b, int) and 0 <= b <= 8:
        return math.prod([a] * b)
    return FUNCTIONS["asarray"](a) ** b


def _ordering(margin: Callable[[Any, Any], Dim], plain: Callable[..., Any]) -> Any:
    """A comparison that holds where `margin` is not negative: a bool if that can be decided."""

    def compare(size: Size, other: Any) -> Any:
        if isinstance(other, int | np.integer | Size):
            gap = margin(size, other)
            if never_negative(gap) or never_negative(-gap - 1):
                return never_negative(gap)
        return plain(size.as_tensor(), other)

    return compare


class Size:
    """A size that is known only when the graph runs. It works as a number."""

    __slots__ = ("key", "symbols", "terms")
    __array_ufunc__ = None  # NumPy's operators then defer to ours

    def __init__(self, terms: Terms) -> None:
        keyed = sorted((not atoms, "*".join(a.key for a in atoms), atoms) for atoms in terms)
        self.terms = {atoms: terms[atoms] for _, _, atoms in keyed}
        self.key: str = "+".join(f"{terms[atoms]}*{key}" for _, key, atoms in keyed)
        self.symbols: frozenset[Hashable] = frozenset().union(
            *(atom.symbols for atoms in terms for atom in atoms)
        )

    __add__, __radd__ = _arithmetic(_add, operator.add)
    __sub__, __rsub__ = _arithmetic(lambda a, b: _add(a, -b), operator.sub)
    __mul__, __rmul__ = _arithmetic(_multiply, operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(_floor_divide, operator.floordiv)
    __mod__, __rmod__ = _arithmetic(lambda a, b: a - a // b * b, operator.mod)
    __truediv__, __rtruediv__ = _arithmetic(None, operator.truediv)
    __pow__, __rpow__ = _arithmetic(_power, operator.pow)
    __ge__ = _ordering(lambda a, b: a - b, operator.ge)
    __gt__ = _ordering(lambda a, b: a - b - 1, operator.gt)
    __le__ = _ordering(lambda a, b: b - a, operator.le)
    __lt__ = _ordering(lambda a, b: b - a - 1, operator.lt)

    def __neg__(self) -> Dim:
        return _multiply(self, -1)

    def __pos__(self) -> Dim:
        return self

    def __abs__(self) -> Dim:
        return maximum(self, -self)

    def __hash__(self) -> int:
        """As a key of the user's, a call's size would not find what its value finds."""
        builder = current_mode().builder
        if builder and builder.example_sizes:
            caller = str(sys._getframe(1).f_globals.get("__name__"))
            if not caller.startswith("minigraph.") or caller.endswith(_FOR_THE_USER):
                builder.peeked_sizes |= self.symbols & builder.example_sizes.keys()
        return hash(self.key)

    def __eq__(self, other: object) -> Any:
        """Compares forms, except in a program being traced, which must not branch on a guess."""
        if isinstance(other, str):
            return str(self) == other
        if not isinstance(other, int | float | np.number | Size):
            return NotImplemented
        if same(self, other):
            return True
        if not is_tracing() or current_mode().conditions is not None:
            return False
        if isinstance(other, int | Size) and differ(self, other):
            return False
        return self.as_tensor() == other

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        if equal is NotImplemented:
            return equal
        return not equal if isinstance(equal, bool) else self.as_tensor() != other

    def _refuse(self, *_: object) -> NoReturn:
        raise TraceError(
            located(
                f"Python needs the value of the symbolic size {self}, which is known only when "
                "the graph runs.\n  Declare the size as a number, or use mg.jit, which traces "
                "with real sizes; to choose between values, use mg.where."
            )
        )

    __bool__ = __index__ = __int__ = __float__ = _refuse

    def as_tensor(self) -> Any:
        """The size as a traced value that promotes as a Python int does."""
        if not is_tracing() or current_mode().conditions is not None:
            self._refuse()
        return FUNCTIONS["size_as_tensor"](self)

    def __repr__(self) -> str:
        text = ""
        for atoms, factor in sorted(self.terms.items(), key=lambda term: term[1] < 0):
            bare = len(atoms) == 1 and (factor == 1 or (factor == -1 and text))
            parts = [f"({a})" if a.kind == "//" and not bare else str(a) for a in atoms]
            if abs(factor) != 1 or not atoms:
                parts.insert(0, str(abs(factor)))
            text += ("-" if factor < 0 else "+") + "*".join(parts)
        return text.removeprefix("+")


def terms_of(size: Dim) -> Terms:
    return size.terms if isinstance(size, Size) else {(): size}


def _polynomial(terms: Terms) -> Dim:
    terms = {atoms: factor for atoms, factor in terms.items() if factor}
    return Size(terms) if any(terms) else terms.get((), 0)


def _atom(kind: str, args: tuple[Any, ...], limits: Bounds) -> Dim:
    return int(limits[0]) if limits[0] == limits[1] else Size({(Atom(kind, args, limits),): 1})


def _lone_atom(size: Dim) -> tuple[Atom | None, int]:
    """The parts of a size of the form `atom + constant`."""
    varying = [(atoms, factor) for atoms, factor in terms_of(size).items() if atoms]
    if len(varying) == 1 and len(varying[0][0]) == 1 and varying[0][1] == 1:
        return varying[0][0][0], terms_of(size).get((), 0)
    return None, 0


def symbol(name: Hashable) -> Size:
    return Size({(Atom("symbol", (name,), (0, limit_of(name) - 1)),): 1})


def limited(name: str, limit: float) -> str:
    """The name of a new symbol that stays below `limit`, such as `?3<60`.

    The range is part of the name, so it goes wherever the symbol does, into files too.
    """
    return name if math.isinf(limit) else f"{name}<{max(int(limit), 1)}"


def limit_of(name: Hashable) -> float:
    if isinstance(name, str) and name.startswith("?") and "<" in name:
        return max(int(name.rpartition("<")[2]), 1)
    return math.inf


def symbol_name(size: Dim) -> Hashable | None:
    """The name of a size that is a bare symbol."""
    atom, offset = _lone_atom(size)
    return atom.args[0] if atom and atom.kind == "symbol" and not offset else None


def key_of(size: Dim) -> str:
    return size.key if isinstance(size, Size) else str(size)


def symbols_in(sizes: Iterable[Any]) -> frozenset[Hashable]:
    return frozenset().union(*(size.symbols for size in sizes if isinstance(size, Size)))


def same(a: Any, b: Any) -> bool:
    """Whether two sizes are sure to be equal. Unlike `==`, this is safe inside a trace."""
    if isinstance(a, Size) or isinstance(b, Size):
        return isinstance(a, Size) and isinstance(b, Size) and a.key == b.key
    return bool(a == b)


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def differ(a: Dim, b: Dim) -> bool:
    """Whether two sizes are sure to be unequal."""
    return never_negative(a - b - 1) or never_negative(b - a - 1)


def bounds(size: Dim) -> Bounds:
    if isinstance(size, int):
        return size, size
    low: float = 0
    high: float = 0
    for atoms, factor in terms_of(size).items():
        edges: list[float] = [factor]
        for atom in atoms:
            edges = [a * b if a and b else 0 for a in (min(edges), max(edges)) for b in atom.bounds]
        low, high = low + min(edges), high + max(edges)
    return low, high


def never_negative(size: Dim, depth: int = 3) -> bool:
    """Whether `size >= 0` is sure. Where intervals fail, an atom is swapped for a bound on it."""
    if isinstance(size, int):
        return size >= 0
    if bounds(size)[0] >= 0:
        return True
    if not depth or len(size.terms) > _MOST_TERMS:
        return False
    for atoms, factor in size.terms.items():
        if len(atoms) != 1:
            continue
        kind, args = atoms[0].kind, atoms[0].args
        rest = _polynomial(size.terms | {atoms: 0})
        if kind in ("max", "min"):
            enough = any if (kind == "max") == (factor > 0) else all
            if enough(never_negative(rest + factor * arg, depth - 1) for arg in args):
                return True
        elif kind == "//" and factor < 0 and isinstance(by := args[1], int):
            scaled = rest * by + factor * args[0] + by - 1
            if never_negative(scaled, depth - 1):
                return True
    return False


def _as_minimum(size: Dim) -> Dim:
    """`n - max(n-1, 0)`, the length of `x[-1:]`, is `min(n, 1)`, the length of `x[:1]`."""
    if isinstance(size, Size):
        for atom, factor in _extremes_in(size, "max"):
            rest = _polynomial(size.terms | {(atom,): 0})
            if factor == -1 and isinstance(rest, Size):
                gaps = [_gap(rest, arg) for arg in atom.args]
                if int in map(type, gaps):
                    return minimum(*gaps)
    return size


def _extreme(kind: str, sign: int, sizes: Iterable[Dim]) -> Dim:
    kept: list[Dim] = []
    for size in map(_as_minimum, sizes):
        atom, offset = _lone_atom(size)
        for part in [a + offset for a in atom.args] if atom and atom.kind == kind else [size]:
            if not any(never_negative(sign * (other - part)) for other in kept):
                kept = [other for other in kept if not never_negative(sign * (part - other))]
                kept.append(part)
    if len(kept) == 1:
        return kept[0]
    kept.sort(key=lambda size: (isinstance(size, int), key_of(size)))
    lows, highs = zip(*map(bounds, kept), strict=True)
    pick = max if sign > 0 else min
    return _atom(kind, tuple(kept), (pick(lows), pick(highs)))


def maximum(*sizes: Any) -> Dim:
    return _extreme("max", 1, sizes) if Size in map(type, sizes) else max(sizes)


def minimum(*sizes: Any) -> Dim:
    return _extreme("min", -1, sizes) if Size in map(type, sizes) else min(sizes)


def unsimplified(kind: Literal["max", "min"], a: Dim, b: Dim) -> Dim:
    """`maximum` or `minimum`, by intervals alone: quick, for a size that is never compared."""
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    if a_high <= b_low or b_high <= a_low:
        return b if (a_high <= b_low) == (kind == "max") else a
    pick = max if kind == "max" else min
    return _atom(kind, (a, b), (pick(a_low, b_low), pick(a_high, b_high)))


def product(sizes: Iterable[Any]) -> Dim:
    return math.prod(sizes)


def affine_parts(size: Dim, names: Container[Hashable]) -> tuple[Dim, dict[Hashable, Dim]]:
    """A size that is linear in the symbols `names`: the part without them, and their factors."""
    parts: dict[Hashable, Terms] = {None: {}}
    for atoms, factor in terms_of(size).items():
        varying = [atom for atom in atoms if any(name in names for name in atom.symbols)]
        assert len(varying) < 2 and all(atom.kind == "symbol" for atom in varying), size
        others = tuple(atom for atom in atoms if atom not in varying)
        parts.setdefault(varying[0].args[0] if varying else None, {})[others] = factor
    return _polynomial(parts.pop(None)), {name: _polynomial(t) for name, t in parts.items()}


def is_affine(size: Dim, name: Hashable) -> bool:
    """Whether the symbol occurs in `size` only as a factor of degree one."""
    varying = ([atom for atom in atoms if name in atom.symbols] for atoms in terms_of(size))
    return all(len(each) < 2 and all(a.kind == "symbol" for a in each) for each in varying)
