"""Putting values in for the symbols of a size."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from minigraph.core.graph.sizes import Atom, Dim, Shape, Size, maximum, minimum, symbol, terms_of

_COMBINE: dict[str, Callable[..., Dim]] = {"//": operator.floordiv, "max": maximum, "min": minimum}


def substitute(size: Dim, values: Mapping[Any, Dim]) -> Any:
    """`size` with its symbols replaced: an int, if all of them are given as ints."""
    if not isinstance(size, Size):
        return size
    known: dict[str, Dim] = {}
    for atom in _atoms_in_order([size]):
        if atom.kind == "symbol":
            name = atom.args[0]
            known[atom.key] = values[name] if name in values else symbol(name)
        else:
            known[atom.key] = _COMBINE[atom.kind](*[_summed(arg, known) for arg in atom.args])
    return _summed(size, known)


def _atoms_in_order(sizes: Sequence[Dim]) -> Iterable[Atom]:
    """Each once, after its parts. They may be nested as deeply as a graph is long."""
    done: dict[str, Atom] = {}
    pending = [atom for size in sizes for atoms in terms_of(size) for atom in atoms]
    while pending:
        atom = pending.pop()
        if atom.kind != "symbol" and atom.key not in done:
            parts = (part for arg in atom.args for atoms in terms_of(arg) for part in atoms)
            if missing := [part for part in parts if part.key not in done]:
                pending += [atom, *missing]
                continue
        done[atom.key] = atom
    return done.values()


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


def evaluator(sizes: Sequence[Dim]) -> Callable[[Mapping[Any, int]], tuple[int, ...]]:
    """`concrete` as straight-line Python, for sizes that are worked out on every call."""
    lines: list[str] = []
    names: list[Any] = []
    variables: dict[str, str] = {}  # by an atom's key

    def text(size: Dim) -> str:
        terms = terms_of(size).items()
        products = ("*".join([str(n), *(variables[a.key] for a in atoms)]) for atoms, n in terms)
        total = ",".join(each.removeprefix("1*") for each in products)
        return f"sum(({total}))" if len(terms) > 1 else total

    for atom in _atoms_in_order(sizes):
        if atom.kind == "symbol":
            value = f"values[names[{len(names)}]]"
            names.append(atom.args[0])
        elif atom.kind == "//":
            value = "({}) // ({})".format(*map(text, atom.args))
        else:
            value = f"{atom.kind}({', '.join(map(text, atom.args))})"
        variables[atom.key] = f"v{len(lines)}"
        lines.append(f"v{len(lines)} = {value}")
    lines.append(f"return ({''.join(f'{text(size)},' for size in sizes)})")
    scope: dict[str, Any] = {"names": names}
    exec("\n ".join(["def evaluate(values):", *lines]), scope)
    return scope["evaluate"]
