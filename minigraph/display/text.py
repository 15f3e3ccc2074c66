"""The text dump."""

import reprlib
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.ir import Block, Node, Value

# Joiners and spaces that Persian, Indic and East Asian text and emoji need.
_PARTS_OF_WRITING = "\u200c\u200d\u00a0\u3000"


def plain_name(name: str) -> str:
    """A user's name as it is, or quoted if it could be taken for something else."""
    return name if name.isidentifier() else repr(name)


def visible(text: str, longest: int = 1000) -> str:
    """Text for a picture: cut short, and with Python's escapes for what cannot be seen."""
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _PARTS_OF_WRITING else repr(c)[1:-1] for c in text)


def attribute_text(value: Any) -> str:
    if isinstance(value, slice):
        parts = ["" if n is None else str(n) for n in (value.start, value.stop, value.step)]
        return ":".join(parts).removesuffix(":") or ":"
    if isinstance(value, tuple):
        return f"({', '.join(map(attribute_text, value))}{',' if len(value) == 1 else ''})"
    if isinstance(name := getattr(value, "__name__", None), str) and callable(value):
        return name
    if isinstance(value, Exception):
        return type(value).__name__
    if isinstance(value, np.dtype):
        return str(value)
    return " ".join(reprlib.repr(value).split()) if not hasattr(value, "symbols") else str(value)


def type_text(value: Value) -> str:
    """A value's type, with the symbol that it binds if it is a 0-d integer."""
    return str(value.spec) if value.symbol is None else f"{value.spec} as {value.sizes[0]}"


def attributes_text(node: Node, *, changed_only: bool = False) -> list[str]:
    return [
        f"{name}={attribute_text(value)}"
        for name, value in node.attrs.items()
        if not isinstance(value, Block)
        if not changed_only or exact_key(value) != exact_key(node.op.attrs[name].default)
    ]


class Names:
    """What values are called: inputs by name, results %0, %1 and so on, and constants $0, $1.

    A region carries on the numbering of the block around it, for its inputs too.
    """

    def __init__(self, block: Block, outer: "Names | None" = None) -> None:
        self._counts: tuple[Iterator[int], ...] = outer._counts if outer else (count(), count())
        self._names = {value: plain_name(value.name) for value in block.inputs if value.name}
        results = [value for value in block.inputs if not value.name]
        results += [value for node in block.nodes for value in node.outputs]
        self._names |= {value: f"%{next(self._counts[0])}" for value in results}
        used = dict.fromkeys([*(v for node in block.nodes for v in node.inputs), *block.outputs])
        self.constants = [value for value in used if value.constant is not None and value.shape]
        self._names |= {value: f"${next(self._counts[1])}" for value in self.constants}

    def of(self, value: Value) -> str:
        """The name of a value. A scalar constant is shown as its number."""
        return self._names.get(value) or str(value.constant[()])  # type: ignore[index]

    def typed(self, value: Value) -> str:
        return f"{self.of(value)}: {type_text(value)}"

    def header(self, title: str, block: Block) -> str:
        return f"{title}({', '.join(map(self.typed, block.inputs))}):"

    def constant_line(self, value: Value) -> str:
        return f"{self.typed(value)} = constant{f' {value.name!r}' if value.name else ''}"

    def node_line(self, node: Node) -> str:
        arguments = ", ".join([*map(self.of, node.inputs), *attributes_text(node)])
        results = ", ".join(map(self.typed, node.outputs))
        return f"{results} = {plain_name(node.op.name)}({arguments})"

    def return_line(self, labels: Sequence[str], values: Sequence[Value]) -> str:
        results = [
            f"{plain_name(label)}={self.of(value)}" if label else self.of(value)
            for label, value in zip(labels, values, strict=True)
        ]
        return f"return {', '.join(results)}".rstrip()


def dump(block: Block, labels: Sequence[str]) -> str:
    return "\n".join(_lines("graph", block, labels, Names(block)))


def _lines(title: str, block: Block, labels: Sequence[str], names: Names) -> list[str]:
    body = list(map(names.constant_line, names.constants))
    for node in block.nodes:
        body.append(names.node_line(node))
        for name, region in node.regions.items():
            inner = _lines(name, region, [""] * len(region.outputs), Names(region, names))
            body += [f"    {line}" for line in inner]
    body.append(names.return_line(labels, block.outputs))
    return [names.header(title, block), *(f"    {line}" for line in body)]
