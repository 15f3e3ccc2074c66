"""Nested tuples, lists, dicts, named tuples and dataclasses, taken apart and put together."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from minigraph.core.base.errors import DTypeError
from minigraph.core.graph.attrs import exact_key

MAX_DEPTH = 100


class Tree(NamedTuple):
    """The containers around some leaves. A leaf itself is None."""

    kind: type
    keys: tuple[Any, ...] | None  # of a dict, or the fields of a record
    children: tuple["Tree | None", ...]
    identity: Any = None  # what `keys` alone does not tell: 1 from True, or a default factory


def parts(value: Any) -> tuple[tuple[Any, ...] | None, Any] | None:
    """The keys and the items of a container. None for a leaf."""
    kind = value.__class__  # which sees through a trace's proxies
    if kind is tuple or kind is list:
        return None, value
    if kind in (dict, OrderedDict, defaultdict):
        return tuple(value), value.values()
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return kind._fields, value
    if hasattr(kind, "__dataclass_fields__"):
        names = dict.fromkeys(f.name for f in dataclasses.fields(value) if hasattr(value, f.name))
        names.update(dict.fromkeys(getattr(value, "__dict__", ())))
        return tuple(names), [getattr(value, name) for name in names]
    return None


def flatten(value: Any, leaves: list[Any], depth: int = 0) -> Tree | None:
    """Append the leaves of `value` to `leaves`, and return what held them."""
    if (found := parts(value)) is None:
        leaves.append(value)
        return None
    if depth == MAX_DEPTH:
        raise DTypeError(f"containers are nested more than {MAX_DEPTH} deep, or hold themselves")
    keys, items = found
    children = tuple([flatten(item, leaves, depth + 1) for item in items])
    if keys and isinstance(value, dict):
        return Tree(
            value.__class__,
            keys,
            children,
            (getattr(value, "default_factory", None), exact_key(keys)),
        )
    return Tree(value.__class__, keys, children)


def unflatten(tree: Tree | None, leaves: Iterator[Any]) -> Any:
    if tree is None:
        return next(leaves)
    kind, items = tree.kind, [unflatten(child, leaves) for child in tree.children]
    if tree.keys is None:
        return kind(items)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, items)
    pairs = zip(tree.keys, items, strict=True)
    if issubclass(kind, dict):
        return (
            defaultdict(tree.identity and tree.identity[0], pairs)
            if kind is defaultdict
            else kind(pairs)
        )
    # A dataclass is not initialised again, since its __post_init__ has already run.
    record: Any = object.__new__(kind)
    for name, item in pairs:
        object.__setattr__(record, name, item)
    return record


def paths(tree: Tree | None, root: str) -> Iterator[str]:
    """A name for each leaf, such as `layers.0.weight`."""
    if tree is None:
        yield root
        return
    for key, child in zip(tree.keys or range(len(tree.children)), tree.children, strict=True):
        yield from paths(child, f"{root}.{key}" if root else str(key))


def leaves_as_in(tree: Tree | None, value: Any) -> list[Any] | None:
    """The leaves of `value` in the order of `tree`, or None if it has other containers."""
    found = parts(value)
    if tree is None or found is None:
        return [value] if tree is None and found is None else None
    keys, items = found[0], list(found[1])
    if value.__class__ is not tree.kind or len(items) != len(tree.children):
        return None
    if keys != tree.keys:
        by_key = dict(zip(keys or (), items, strict=True))
        if by_key.keys() != set(tree.keys or ()):
            return None
        items = [by_key[key] for key in tree.keys or ()]
    leaves = []
    for child, item in zip(tree.children, items, strict=True):
        if (inner := leaves_as_in(child, item)) is None:
            return None
        leaves += inner
    return leaves


def outline(tree: Tree | None) -> str:
    """The containers, with a star for each leaf, such as `tuple(*, dict(a=*))`."""
    if tree is None:
        return "*"
    items = map(outline, tree.children)
    labelled = map("{}={}".format, tree.keys, items) if tree.keys else items
    return f"{tree.kind.__name__}({', '.join(labelled)})"
