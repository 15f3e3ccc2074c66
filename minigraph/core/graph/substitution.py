"""Putting values in for the symbols of a size."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from minigraph.core.graph.sizes import Dim, Shape, Size, maximum, minimum, symbol, terms_of

_COMBINE: dict[str, Callable[..., Dim]] = {"//": operator.floordiv, "max": maximum, "min": minimum}


def substitute(size: Dim, values: Mapping[Any, Dim]) -> Any:
    """`size` with its symbols replaced: an int, if all of them are given as ints."""
    if not isinstance(size, Size):
        return size
    # Atoms share their parts, and may be nested as deeply as a graph is long.
    known: dict[str, Dim] = {}
    pending = [atom for atoms in size.terms for atom in atoms]
    while pending:
        if (atom := pending.pop()).key in known:
            continue
        if atom.kind == "symbol":
            name = atom.args[0]
            known[atom.key] = values[name] if name in values else symbol(name)
            continue
        parts = (part for arg in atom.args for atoms in terms_of(arg) for part in atoms)
        if missing := [part for part in parts if part.key not in known]:
            pending += [atom, *missing]
        else:
            known[atom.key] = _COMBINE[atom.kind](*[_summed(arg, known) for arg in atom.args])
    return _summed(size, known)


def _summed(size: Dim, atom_values: Mapping[str, Dim]) -> Dim:
    total: Dim = 0
    for atoms, factor in terms_of(size).items():
        term: Dim = factor
        for atom in atoms:
            term *= atom_values[atom.key]
        total += term
    return total


def concrete(shape: Shape, values: Mapping[Any, Dim]) -> tuple[int, ...]:
    return tuple([substitute(size, values) for size in shape])
