"""A call's arguments, and the names that they give to a graph's inputs."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from minigraph.core.base.errors import DTypeError
from minigraph.core.graph import trees
from minigraph.core.graph.arrays import is_lazy, refuse_own_meaning
from minigraph.core.tensors.tensor import Tensor


class Arguments(NamedTuple):
    """A call's arguments, taken apart."""

    tree: trees.Tree
    leaves: list[Any]

    @classmethod
    def of(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Arguments":
        leaves: list[Any] = []
        tree = trees.flatten((args, kwargs), leaves)
        assert tree
        return cls(tree, leaves)

    def names(self, function: Callable[..., Any]) -> list[str]:
        """A name for each leaf, from the function's parameters."""
        positional, named = self.tree.children
        assert positional
        roots = parameter_names(function, len(positional.children))
        paths = [
            p
            for root, t in zip(roots, positional.children, strict=True)
            for p in trees.paths(t, root)
        ]
        return distinct([*paths, *trees.paths(named, "")])


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-ins have no signature
        parameters = []
    names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL][:count]
    if not names and hasattr(type(function), "forward"):  # to which a module hands them on
        return parameter_names(cast(Any, function).forward, count)
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    return names + [f"{rest}.{i}" for i in range(count - len(names))]


def distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, int] = {}
    for name in names:
        unique = base = name or "''"
        while unique in taken:
            taken[base] += 1
            unique = f"{base} {taken[base]}"
        taken[unique] = 1
    return list(taken)


def is_array(leaf: Any) -> bool:
    """Whether a leaf is an array of any library, or a NumPy number."""
    if isinstance(leaf, np.generic):
        return not isinstance(leaf, np.character)
    if hasattr(type(leaf), "__array__"):
        refuse_own_meaning(leaf)
        overrides = getattr(type(leaf), "__array_ufunc__", None) is not None
        if overrides and not isinstance(leaf, np.ndarray | Tensor) and not is_lazy(leaf):
            name = type(leaf).__name__
            raise DTypeError(f"a {name} would lose its own operators; pass np.asarray(x)")
        return True
    return False
