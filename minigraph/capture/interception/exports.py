"""Turning the results, stores and effects of a trace into steps that make plain data."""

from __future__ import annotations

import copy
import inspect
import types
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigraph.capture.interception.containers import DICTS, ContainerProxy
from minigraph.capture.interception.entries import ATTRIBUTES, contents
from minigraph.capture.interception.ownership import is_value
from minigraph.capture.interception.proxies import Proxy, attributes_of, parts_of
from minigraph.capture.interception.unfollowed import Unfollowed
from minigraph.capture.statements.lists import GrowingList
from minigraph.capture.texts import frozen, is_pending, note_sizes_in, pieces_of
from minigraph.core.base.errors import DTypeError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import trees
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import (
    ARRAY,
    PYTHON_NUMBER,
    Tensor,
    as_plain,
    form_of,
    is_eager,
    is_live,
    place_of,
    traced_data,
)
from minigraph.core.tracing.builder import current_builder

if TYPE_CHECKING:
    from minigraph.capture.interception.interceptor import Interceptor


class Use(NamedTuple):
    """Why a value leaves the trace: as a result, to be stored, or to be shown."""

    label: str
    memo: dict[int, tuple[Any, int]]  # so that one object stays one
    is_result: bool = False  # a NumPy scalar then comes back as a 0-d array
    is_shown: bool = False  # to a library, as it is at this moment
    replaces: bool = False  # something of the user's
    depth: int = 0

    def inside(self, key: Any) -> Use:
        if self.depth == trees.MAX_DEPTH:
            raise DTypeError(
                f"containers are nested more than {trees.MAX_DEPTH} deep, or hold themselves"
            )
        return self._replace(label=f"{self.label}.{key}", depth=self.depth + 1)


class Exporter:
    """For a trace whose stores happen once, as it ends. Each method gives a register."""

    def __init__(self, interceptor: Interceptor) -> None:
        self._interceptor, self._journal = interceptor, interceptor.journal
        self._memo: dict[int, tuple[Any, int]] = {}
        # The stored tensors that only a run can tell, if they are collected and not refused.
        self.unknown: dict[str, Tensor] | None = None

    def stored(self, value: Any, path: str, *, replaces: bool) -> int:
        return self._export(value, Use(f"{path} (stored)", self._memo, replaces=replaces))

    def result(self, value: Any) -> int:
        return self._export(value, Use("output", self._memo, is_result=True))

    def as_it_is_now(self, value: Any) -> int:
        return self._export(value, Use("(shown)", {}, is_shown=True))

    def _tensor(self, tensor: Tensor, use: Use) -> int:
        if is_eager(tensor):
            return self._journal.constant(tensor)
        if (data := traced_data(tensor)) is not None:
            return self._journal.constant(as_plain(data.copy(), form_of(tensor)))
        if self.unknown is not None:
            self.unknown[use.label] = tensor
        elif use.replaces:
            name = use.label.partition(" ")[0]
            problem = f"a traced value cannot be stored in {name!r}, as a graph would not update it"
            raise TraceError(
                located(f"{problem}.\n  Return it, keep it in a Parameter, or use jit.")
            )
        return self._journal.constant(tensor)

    def _export(self, value: Any, use: Use) -> int:
        if is_value(value) and not isinstance(value, str | np.generic | slice):
            return self._journal.constant(self._interceptor.original(value))
        if isinstance(value, np.generic) or (isinstance(value, Tensor) and form_of(value) != ARRAY):
            return self._anew(value, use)
        if id(value) not in use.memo:
            use.memo[id(value)] = value, self._anew(value, use)
        return use.memo[id(value)][1]

    def _anew(self, value: Any, use: Use) -> int:
        journal, kind = self._journal, type(value)
        origin = self._interceptor.origin_of(value)
        is_copied = use.is_shown and issubclass(kind, Tensor | ContainerProxy | tuple)
        is_by_value = issubclass(kind, Tensor) and (form_of(value) != ARRAY or is_live(value))
        is_remade = use.is_result and (is_by_value or issubclass(kind, tuple))
        if origin and not is_copied and not is_remade:
            if use.is_shown and issubclass(kind, Proxy) and parts_of(value).attributes is not None:
                problem = f"a library is to get {origin.path} after the run, when it has changed"
                raise TraceError(located(f"{problem}.\n  Pass it the arrays and numbers instead."))
            return origin.register
        if kind is Unfollowed:
            return value._register if use.is_shown else value.refuse()
        if issubclass(kind, Tensor | Size):
            return self._tensor(frozen(value) if use.is_shown or kind is Size else value, use)
        if issubclass(kind, str):
            return self._text(value, use)
        if issubclass(kind, np.ndarray | np.generic):
            if use.is_result and kind is not np.matrix and dt.within(value.dtype, dt.ALL):
                return self._tensor(as_tensor(np.array(value)), use)
            return journal.step(copy.copy, journal.constant(value))
        if kind is GrowingList:
            return self._growing(value, use)
        if issubclass(kind, ContainerProxy):
            return self._export(value.whole(), use)
        if (found := self._parts(value, use)) is None:
            refuse_hidden_tensors(value)
            constant = journal.constant(self._interceptor.original(value))
            return journal.step(copy.copy, constant) if kind in (deque, bytearray) else constant
        make, items = found
        return journal.step(make, *(self._export(x, use.inside(key)) for key, x in items))

    def _parts(
        self, value: Any, use: Use
    ) -> tuple[Callable[..., Any], list[tuple[Any, Any]]] | None:
        """How to make a container or an object again, and its items with their names."""
        kind = type(value)
        if kind in (list, set, tuple) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            make = partial(tuple.__new__, kind) if issubclass(kind, tuple) else kind
            names = getattr(kind, "_fields", range(len(value)))
            return (lambda *items: make(items)), list(zip(names, value, strict=True))
        if kind is slice:
            return slice, list(enumerate((value.start, value.stop, value.step)))
        if kind is deque and not use.is_result:
            most = value.maxlen
            return (lambda *items: deque(items, most)), list(enumerate(value))
        if kind in DICTS:
            is_default = kind is defaultdict
            factory = [self._interceptor.original(value.default_factory)] if is_default else []
            items = [(key, each) for key in value for each in (key, value[key])]
            return partial(_filled, kind(*factory)), items
        if kind is types.MethodType and issubclass(type(value.__self__), Proxy):
            return types.MethodType, [("function", value.__func__), ("self", value.__self__)]
        is_proxy = issubclass(kind, Proxy)
        if is_proxy or (
            self._interceptor.ownership.of_instance(value) and not isinstance(value, BaseException)
        ):
            attributes = parts_of(value).attributes if is_proxy else attributes_of(value)
            return partial(_instance, value.__class__, tuple(attributes)), list(attributes.items())
        return None

    def _text(self, text: str, use: Use) -> int:
        if builder := current_builder():
            note_sizes_in(text, builder)
        if not is_pending(text):
            return self._journal.constant(text)
        inner, journal = use._replace(is_result=False), self._journal
        pieces = [
            journal.constant(each)
            if isinstance(each, str)
            else journal.step(each.function, *(self._export(x, inner) for x in each.arguments))
            for each in pieces_of(text)
        ]
        return journal.step(lambda *texts: "".join(texts), *pieces)

    def _growing(self, items: GrowingList, use: Use) -> int:
        if items.listed is not None:
            return self._export(items.listed, use)
        columns = (self._export(each, use.inside(i)) for i, each in enumerate(items.filled()))
        return self._journal.step(partial(_listed, items.forms, items.of_tuples), *columns)

    def write_arrays(self) -> None:
        for each in self._interceptor.inputs.arrays:
            if each.cell.value is not each.first:
                use = Use(f"{each.origin.path} (written)", self._memo, replaces=True)
                self._journal.step(np.copyto, each.origin.register, self._tensor(each.tensor, use))


def _filled(empty: Any, *flat: Any) -> Any:
    made = empty.copy()
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        made[key] = value
    return made


def _instance(kind: Any, names: Sequence[str], *values: Any) -> Any:
    """Rebuild an instance without calling `__init__`, which has run in the trace."""
    made = (kind.__new__ if kind is types.SimpleNamespace else object.__new__)(kind)
    for name, value in zip(names, values, strict=True):
        ATTRIBUTES.store(made, name, value)
    return made


def _listed(forms: Sequence[int], of_tuples: bool, *columns: Any) -> list[Any]:
    lists = [
        column.tolist() if form == PYTHON_NUMBER else list(map(copy.copy, column))
        for column, form in zip(columns, forms, strict=True)
    ]
    return list(zip(*lists, strict=True)) if of_tuples else lists[0]


def _held_by(value: Any) -> Collection[Any]:
    if isinstance(value, types.FunctionType):
        return [contents(cell) for cell in value.__closure__ or ()]
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, Collection) and not isinstance(value, str | bytes | range | np.ndarray):
        return value
    return getattr(value, "__dict__", {}).values()


def refuse_hidden_tensors(value: Any) -> None:
    held = (each for each in _held_by(value) if isinstance(each, Tensor))
    if inspect.isgenerator(value) or any(place_of(each) for each in held):
        problem = f"{describe(value)} leaves the function, but its tensors cannot be reached"
        way_out = "keep them in tuples, lists, dicts or objects of your own classes"
        raise TraceError(located(f"{problem}; {way_out}"))
