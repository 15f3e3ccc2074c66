"""Sizes in a document: an integer, the name of a symbol, or an entry of a table of expressions.

The table is flat because expressions share their parts, and may nest as deeply as a graph is long.
"""

import operator
from collections.abc import Callable
from typing import Any

from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph.sizes import Atom, Dim, Size, maximum, minimum, product, sum_of, symbol
from minigraph.files.fields import entry, expect, fields, inside, tagged

MOST_ARGUMENTS = 256  # of one max or min, which compares them all with each other

_FUNCTIONS: dict[str, Callable[..., Dim]] = {
    "floordiv": operator.floordiv,
    "max": maximum,
    "min": minimum,
}
_TAGS = {"//": "floordiv", "max": "max", "min": "min"}


class SizeEncoder:
    def __init__(self) -> None:
        self.table: list[dict[str, Any]] = []
        self._atoms: dict[Atom, Any] = {}
        self._sums: dict[str, Any] = {}

    def write(self, size: Dim) -> Any:
        if not isinstance(size, Size):
            return int(size)
        if size.key not in self._sums:
            self._add_atoms(_atoms_in(size))
            terms = [[by, *map(self._atoms.get, atoms)] for atoms, by in size.terms.items()]
            lone = len(terms) == 1 and len(terms[0]) == 2 and terms[0][0] == 1
            self._sums[size.key] = terms[0][1] if lone else self._add("sum", terms)
        return self._sums[size.key]

    def _add_atoms(self, pending: list[Atom]) -> None:
        while pending:
            if (atom := pending.pop()) in self._atoms:
                continue
            if atom.kind == "symbol":
                self._atoms[atom] = atom.args[0]
            elif missing := [each for each in _atoms_in(*atom.args) if each not in self._atoms]:
                pending += [atom, *missing]
            else:
                self._atoms[atom] = self._add(_TAGS[atom.kind], list(map(self.write, atom.args)))

    def _add(self, tag: str, arguments: list[Any]) -> dict[str, int]:
        self.table.append({tag: arguments})
        return {"size": len(self.table) - 1}


def _atoms_in(*sizes: Dim) -> list[Atom]:
    return [a for size in sizes if isinstance(size, Size) for atoms in size.terms for a in atoms]


class SizeDecoder:
    """Works each expression out again, so no bound or canonical form is taken from the file."""

    def __init__(self, table: list[Any]) -> None:
        self._sizes: list[Size] = []
        self._symbols: dict[str, Size] = {}
        for number, item in enumerate(table):
            with inside(f"size {number}"):
                if not isinstance(size := self._evaluate(*tagged(item)), Size):
                    raise GraphFileError("it depends on no symbol")
                self._sizes.append(size)

    def read(self, given: Any) -> Dim:
        if type(given) is int:
            return given
        if type(given) is str and given:
            if given not in self._symbols:
                self._symbols[given] = symbol(given)
            return self._symbols[given]
        return entry(self._sizes, fields(expect(given, dict, "a size"), size=int)[0], "size")

    def _term(self, given: Any) -> Dim:
        """Only one number, as a product of many would take quadratic time."""
        factors = list(map(self.read, expect(given, list, "a term")))
        if not all(isinstance(factor, Size) for factor in factors[1:]):
            raise GraphFileError("only the first factor of a term may be a number")
        return product(factors)

    def _evaluate(self, tag: str, arguments: Any) -> Dim:
        expect(arguments, list, tag)
        if tag == "sum":
            return sum_of(map(self._term, arguments))
        if tag not in _FUNCTIONS:
            raise GraphFileError(f"unknown function {tag!r}")
        if not 2 <= len(arguments) <= (2 if tag == "floordiv" else MOST_ARGUMENTS):
            raise GraphFileError(f"{tag} cannot take {len(arguments)} arguments")
        return _FUNCTIONS[tag](*map(self.read, arguments))
