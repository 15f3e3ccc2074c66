"""Text that shows traced values. It holds a placeholder for each, until their data is known."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from minigraph.capture.stand_ins import live_interceptor
from minigraph.capture.state import capture_state, in_capture_state
from minigraph.core.base.by_name import compat
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import Tensor, as_plain, data_of, form_of, traced, traced_data
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.cells import Cell
from minigraph.ops.checks.assertions import CONVERSIONS

_PLACEHOLDER = re.compile(r"(Tensor#\d+\(traced.*?dtype=\w+\)|Text#\d+\(traced\))")


class Pending(NamedTuple):
    """What a placeholder stands for: `function(*arguments)`, once their data is known."""

    function: Callable[..., str]
    arguments: tuple[Any, ...]


def formatted(value: Any, conversion: str, spec: str) -> str:
    return format(CONVERSIONS[conversion](value), spec)


def frozen(value: Any) -> Any:
    """A tensor as it is now, whatever is written to it later."""
    if isinstance(value, Size):
        return value.as_tensor()
    if not isinstance(value, Tensor) or (builder := current_builder()) is None:
        return value
    return traced(Cell(builder, place_in(builder, value).read()), form_of(value))


class Texts:
    """The placeholders of one trace. It is a builder's `show`."""

    def __init__(self) -> None:
        self.pending: dict[str, Pending] = {}

    def __call__(self, tensor: Tensor, conversion: str, spec: str) -> str:
        most = Dependence.CONSTANTS if capture_state().is_watched else Dependence.VARYING
        if (data := traced_data(tensor, most)) is not None:
            return formatted(as_plain(data, form_of(tensor)), conversion, spec)
        name = f"Tensor#{len(self.pending)}(traced, shape={tensor.shape}, dtype={tensor.dtype})"
        self.pending[name] = Pending(formatted, (frozen(tensor), conversion, spec))
        return Text(name)

    def postponed(self, function: Callable[..., str], *arguments: Any) -> str:
        name = f"Text#{len(self.pending)}(traced)"
        self.pending[name] = Pending(function, compat().calls.mapped(frozen, arguments))
        return Text(name)

    def pieces(self, text: str) -> Iterator[str | Pending]:
        return (self.pending.get(each, each) for each in _PLACEHOLDER.split(text) if each)


def _texts() -> Texts | None:
    builder = current_builder()
    return builder.show if builder and isinstance(builder.show, Texts) else None


def placeholders() -> int:
    return len(texts.pending) if (texts := _texts()) else 0


def pieces_of(text: str) -> list[str | Pending]:
    """Plain text, and what each placeholder in it stands for."""
    texts = _texts()
    return list(texts.pieces(text)) if texts else [str.__str__(text)]


def is_pending(value: Any) -> bool:
    return isinstance(value, str) and any(type(each) is Pending for each in pieces_of(value))


def postponed(function: Callable[..., str], *arguments: Any) -> str:
    texts = _texts()
    return texts.postponed(function, *arguments) if texts else function(*arguments)


def resolved(value: Any) -> Any:
    """Text with its values filled in now. The trace is specialised on them, or fails."""

    def plain(item: Any) -> Any:
        if isinstance(item, Tensor):
            return as_plain(data_of(item, "looking at text that shows it"), form_of(item))
        return item.refuse() if hasattr(type(item), "refuse") else resolved(item)

    if not isinstance(value, str):
        return value
    return "".join(
        each
        if isinstance(each, str)
        else each.function(*compat().calls.mapped(plain, each.arguments))
        for each in pieces_of(value)
    )


def watching(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that makes text. If that shows a traced value, it comes back as a `Text`."""
    if (builder := current_builder()) is None:
        return function(*args, **kwargs)
    args = tuple(x.as_tensor() if isinstance(x, Size) and live_interceptor() else x for x in args)
    with in_capture_state(is_watched=True):
        made = function(*args, **kwargs)
    if type(made) is not str:
        return made
    note_sizes_in(made, builder)
    return Text(made) if is_pending(made) else made


def note_sizes_in(text: str, builder: Any) -> None:
    """A symbol that shows in text, as in a printed shape, should have been its value."""
    shown = _PLACEHOLDER.sub("", text)
    builder.peeked_sizes.update(name for name in builder.example_sizes if name in shown)


def f_string(*parts: Any) -> str:
    """A part is text, or a value with its conversion and format."""
    texts = (
        x if isinstance(x, str) else watching(formatted, *x[:2], resolved(x[2])) for x in parts
    )
    return watching("".join, list(texts))


def percent(template: str, values: Any) -> str:
    """`template % values`, where `%d` and `%f` would ask a tensor for its data."""
    if _texts() and any(True for _ in compat().calls.tensors_in(values)):
        return postponed(operator.mod, template, values)
    return watching(operator.mod, template, values)


class Text(str):
    """It can be joined to other text, shown and stored. Any other use needs the values."""

    __slots__ = ()

    def __str__(self) -> str:
        return self

    def __add__(self, other: str) -> Any:
        return Text("".join((self, other))) if isinstance(other, str) else NotImplemented

    def __radd__(self, other: str) -> Any:
        return Text("".join((other, self))) if isinstance(other, str) else NotImplemented

    def __format__(self, spec: str) -> str:
        return postponed(format, self, spec) if spec else self

    def __float__(self) -> float:
        return float(resolved(self))

    def __int__(self) -> int:
        return int(resolved(self))


def _resolving(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(str, name)(*map(resolved, args), **kwargs)


for _name in (
    *(name for name in vars(str) if not name.startswith("_")),
    *(f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge", "hash", "len", "iter")),
    *("__contains__", "__getitem__", "__mod__"),
):
    setattr(Text, _name, _resolving(_name))
