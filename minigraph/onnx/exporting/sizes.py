"""Symbolic sizes as arithmetic on the results of `Shape`. Each is a vector of one int64."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence

from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Atom, Dim, Size, never_negative, symbol_name
from minigraph.onnx.exporting.writer import Writer


class SizeWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._sources: dict[Hashable, tuple[str, int | None]] = {}
        self._atoms: dict[Atom, str] = {}

    def bind(self, name: str, value: Value) -> None:
        """Take the symbols that have no source yet from this value's shape, or from its data."""
        for axis, size in enumerate(value.sizes):
            if (symbol := symbol_name(size)) is not None:
                self._sources.setdefault(symbol, (name, axis if value.shape else None))

    def vector(self, sizes: Sequence[Dim]) -> str:
        numbers = [size for size in sizes if isinstance(size, int)]
        if len(numbers) == len(sizes):
            return self._writer.integers(numbers)
        self._write_atoms(sizes)
        parts = [self._polynomial(size) for size in sizes]
        return parts[0] if len(parts) == 1 else self._writer.call("Concat", *parts, axis=0)

    def scalar(self, size: Dim) -> str:
        if isinstance(size, int):
            return self._writer.integers(size)
        return self._writer.call("Squeeze", self.vector([size]), self._writer.integers([0]))

    def _missing(self, sizes: Iterable[object]) -> Iterator[Atom]:
        terms = (atoms for size in sizes if isinstance(size, Size) for atoms in size.terms)
        return (atom for atoms in terms for atom in atoms if atom not in self._atoms)

    def _write_atoms(self, sizes: Sequence[Dim]) -> None:
        # Atoms may be nested as deeply as a graph is long.
        pending = list(self._missing(sizes))
        while pending:
            if inner := list(self._missing(pending[-1].args)):
                pending += inner
            else:
                atom = pending.pop()
                self._atoms[atom] = self._atom(atom)

    def _atom(self, atom: Atom) -> str:
        call = self._writer.call
        if atom.kind == "symbol":
            name, axis = self._sources[atom.args[0]]
            if axis is None:
                return call("Unsqueeze", name, self._writer.integers([0]))
            return call("Shape", name, start=axis, end=axis + 1)
        parts = [self._polynomial(arg) for arg in atom.args]
        if atom.kind != "//":
            return call(atom.kind.title(), *parts)
        dividend, divisor = parts
        if not all(map(never_negative, atom.args)):  # Div rounds towards zero
            dividend = call("Sub", dividend, call("Mod", dividend, divisor))
        return call("Div", dividend, divisor)

    def _polynomial(self, size: Dim) -> str:
        terms = []
        for atoms, factor in size.terms.items() if isinstance(size, Size) else [((), size)]:
            factors = [self._atoms[atom] for atom in atoms]
            if factor != 1 or not atoms:
                factors.append(self._writer.integers([factor]))
            terms.append(functools.reduce(functools.partial(self._writer.call, "Mul"), factors))
        return functools.reduce(functools.partial(self._writer.call, "Add"), terms)
