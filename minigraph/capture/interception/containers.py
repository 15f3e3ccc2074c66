"""Proxies for outside dicts, lists, deques and sets.

They read no more than the function asks for, so that a history may grow without a new trace. They
are not subclasses, as C code would bypass their methods, but they pass `isinstance`.
"""

from __future__ import annotations

import copy
import operator
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigraph.capture.interception.entries import Entries
from minigraph.capture.interception.journal import MISSING, Reach, ReadOrigin
from minigraph.capture.statements.appending import appended
from minigraph.capture.statements.attempts import ItemSlot, assigning, effect, innermost
from minigraph.capture.statements.lists import GrowingList
from minigraph.capture.statements.raising import is_traced
from minigraph.core.graph.attrs import exact_key
from minigraph.core.tensors.tensor import ARRAY, Tensor, form_of
from minigraph.ops.casts import asarray
from minigraph.ops.joining import concat

if TYPE_CHECKING:
    from minigraph.capture.interception.exports import Exporter
    from minigraph.capture.interception.interceptor import Interceptor

DICTS = (dict, OrderedDict, defaultdict, Counter)
_READING = ("keys", "values", "items", "copy", "index", "count", "most_common", "elements", "total")
_DOUBLES = {float, np.float64}
_FEW_FLOATS = 4
_OPERATORS = ("add", "mul", "sub", "and", "or", "xor", "eq", "ne", "lt", "le", "gt", "ge")


def unwrapped(value: Any) -> Any:
    """A real container with the same items, for code that takes no other."""
    return value.whole() if issubclass(type(value), ContainerProxy) else value


class ContainerProxy:
    __hash__: Any = None
    _kind: type

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    def whole(self) -> Any:
        raise NotImplementedError

    def changing(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function that may change the real container which it gets first."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._kind, name)
        if name in _READING or not callable(member):
            return getattr(self.whole(), name)
        return partial(self.changing, member)

    def __reversed__(self) -> Any:
        return reversed(self.whole())

    def __repr__(self) -> str:
        return repr(self.whole())

    def __copy__(self) -> Any:
        return self.whole().copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.whole(), memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self.whole(),)


def _attach_operators(name: str) -> None:
    function, in_place = (getattr(operator, f"__{i}{name}__", None) for i in ("", "i"))
    assert function

    def augmented(proxy: ContainerProxy, other: Any) -> Any:
        proxy.changing(in_place, other)  # type: ignore[arg-type]
        return proxy

    setattr(ContainerProxy, f"__{name}__", lambda a, b: function(a.whole(), unwrapped(b)))
    if in_place:
        setattr(ContainerProxy, f"__r{name}__", lambda b, a: function(a, b.whole()))
        setattr(ContainerProxy, f"__i{name}__", augmented)


for _name in _OPERATORS:
    _attach_operators(_name)


class DictProxy(ContainerProxy):
    """For an outside dict, or the `__dict__` of an outside object."""

    def __init__(self, interceptor: Interceptor, entries: Entries, kind: type) -> None:
        self._interceptor, self._entries, self._kind = interceptor, entries, kind
        # What was assigned under traced keys. Nothing needs those keys until the dict is read.
        self._logged: list[tuple[Any, Any]] = []
        interceptor.stores.append(self)

    @property
    def entries(self) -> Entries:
        for key, value in self._logged:
            self._entries[self._interceptor.as_key(key)] = value
        self._logged.clear()
        return self._entries

    def _find(self, key: Any) -> Any:
        return self.entries.get(self._interceptor.as_key(key))

    def __getitem__(self, key: Any) -> Any:
        if (value := self._find(key)) is not MISSING:
            return value
        if self._kind is Counter:
            return 0
        if self._kind is not defaultdict or self.default_factory is None:
            raise KeyError(key)
        effect("it adds an item to a dict that was made outside it")
        self[key] = value = self.default_factory()
        return value

    @property
    def default_factory(self) -> Any:
        if self._kind is not defaultdict:
            return None
        get, origin = operator.attrgetter("default_factory"), self._entries.origin
        return self._interceptor.follow(origin, get, f"{origin.path}.default_factory")[1]

    def get(self, key: Any, default: Any = None, /) -> Any:
        return default if (value := self._find(key)) is MISSING else value

    def __contains__(self, key: Any) -> bool:
        return self._interceptor.as_key(key) in self.entries

    def __setitem__(self, key: Any, value: Any) -> None:
        is_number = type(key) is Tensor and form_of(key) != ARRAY and is_traced(key)
        if (is_number or self._logged) and not innermost():
            self._logged.append((key, value))
        else:
            self.entries[self._interceptor.as_key(key)] = value

    def __delitem__(self, key: Any) -> None:
        del self.entries[self._interceptor.as_key(key)]

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            effect("it adds an item to a dict that was made outside it")
            self[key] = default
        return self[key]

    def __iter__(self) -> Any:
        return map(self._interceptor.substitute_key, self.entries.keys())

    def __len__(self) -> int:
        return len(self.entries.keys())

    def whole(self) -> Any:
        made = defaultdict(self.default_factory) if self._kind is defaultdict else self._kind()
        for key in self:
            made[key] = self[key]
        return made

    def changing(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        effect("it changes a dict that was made outside it")
        before, after = list(self), self.whole()
        result = function(after, *map(unwrapped, args), **kwargs)
        staying = [key for key in before if key in after]
        in_order = staying == list(after)[: len(staying)]
        for key in before:
            if not in_order or key not in after:
                del self[key]
        for key, value in after.items():
            self[key] = value
        return result

    def export(self, exporter: Exporter) -> None:
        origin = self._entries.origin
        for pair in self._logged:
            key, value = (exporter.stored(each, origin.path, replaces=False) for each in pair)
            self._interceptor.journal.step(operator.setitem, origin.register, key, value)


def _item_at(index: int, items: Sequence[Any]) -> Any:
    return items[index] if -len(items) <= index < len(items) else MISSING


def _is_double(item: Any) -> bool:
    if type(item) is Tensor:
        return form_of(item) != ARRAY and item.dtype == np.float64
    return type(item) in _DOUBLES


def _doubles(items: list[Any]) -> Any:
    is_long = len(items) > _FEW_FLOATS
    return np.array(items) if is_long and _DOUBLES.issuperset(map(type, items)) else None


def refill(container: Any, items: Iterable[Any]) -> None:
    container.clear()
    (container.update if isinstance(container, set) else container.extend)(items)


class ListProxy(ContainerProxy):
    """For an outside list, deque or set. It reads all the items only when it has to."""

    def __init__(self, interceptor: Interceptor, origin: ReadOrigin) -> None:
        self._interceptor, self.origin = interceptor, origin
        self._real = interceptor.journal.values[origin.register]
        self._kind = type(self._real)
        self._found: dict[Any, Any] = {}  # by index
        self._length: tuple[ReadOrigin, Any] | None = None
        # What was appended: lists and `GrowingList`s. A region carries the last as a variable.
        self._earlier: list[Any] = []
        self._last: dict[int, Any] = {0: []}
        self._whole: Any = None
        self._array: Any = None
        self._first_items: list[Any] = []
        interceptor.stores.append(self)

    def _runs(self) -> list[Any]:
        return [run for run in (*self._earlier, self._last[0]) if type(run) is GrowingList or run]

    def _is_lazy(self) -> bool:
        return self._whole is None and self._kind is list and self._interceptor.is_open

    def whole(self) -> Any:
        if not self._interceptor.is_open:
            return self._real
        if self._whole is None:
            items = self._interceptor.items_of(self.origin, self._found)
            added = [item for run in self._runs() for item in run]
            self._first_items, self._whole = items, self._real.copy()
            if added or self._kind is not set or any(map(operator.is_not, items, self._real)):
                refill(self._whole, [*items, *added])
        return self._whole

    def changing(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        effect(f"it changes a {self._kind.__name__} that was made outside it")
        return function(self.whole(), *map(unwrapped, args), **kwargs)

    def append(self, item: Any, /) -> None:
        if self._whole is not None or self._kind is set or not self._interceptor.is_open:
            self.changing(self._kind.append, item)  # type: ignore[attr-defined]
            return
        self._interceptor.refuse_in_function_region("appends to a list from outside")
        last = self._last[0]
        # Items from inside a region are promoted to one dtype, so they stay apart from the others.
        if (type(last) is GrowingList) != bool(innermost()) and (type(last) is GrowingList or last):
            self._earlier.append(last)
            self._last[0] = []
        assigning(ItemSlot(self.origin.path, self._last, 0))
        self._last[0] = appended(self._last[0], item)

    def extend(self, items: Iterable[Any], /) -> None:
        for item in list(items):
            self.append(item)

    def __iadd__(self, items: Iterable[Any]) -> ListProxy:
        self.extend(items)
        return self

    def length(self) -> Any:
        """The length, which is a traced number if it keeps changing."""
        if not self._is_lazy():
            return len(self.whole())
        if self._length is None:
            self._length = self._interceptor.follow(self.origin, len, f"len({self.origin.path})")
        counts = (run.length if type(run) is GrowingList else len(run) for run in self._runs())
        return sum(counts, self._length[1])

    def __len__(self) -> int:
        return operator.index(self.length())

    def __bool__(self) -> bool:
        if not self._is_lazy() or GrowingList in map(type, self._runs()):
            return bool(self.whole())
        return bool(self._runs() or self._interceptor.observe(self.origin, bool, self.origin.path))

    def __getitem__(self, key: Any) -> Any:
        runs = self._runs()
        if not self._is_lazy() or GrowingList in map(type, runs):
            return self.whole()[key]
        added = [item for run in runs for item in run]
        if isinstance(key, slice):
            is_tail = type(key.start) is int and key.start < 0 and key.stop is key.step is None
            return [*self._tail(key.start), *added][key] if is_tail else self.whole()[key]
        if -len(added) <= (index := operator.index(key)) < 0:
            return added[index]
        index += len(added) * (index < 0)
        if index not in self._found:
            get, path = partial(_item_at, index), f"{self.origin.path}.{index}"
            self._found[index] = self._interceptor.follow(self.origin, get, path)[1]
        return self.whole()[key] if self._found[index] is MISSING else self._found[index]

    def as_array(self) -> Any:
        """A list of floats as one input, so that its length may vary. Any other stays a list."""
        runs = self._runs()
        added = [item for run in runs if type(run) is list for item in run]
        is_plain = self._is_lazy() and GrowingList not in map(type, runs)
        if not is_plain or not all(map(_is_double, added)) or _doubles(self._real) is None:
            return self
        if self._array is None:
            origin = self.origin._replace(reach=Reach.RETURNED)
            self._array = self._interceptor.follow(origin, _doubles, origin.path)[1]
        return concat([self._array, asarray(added, dtype=np.float64)])

    def _tail(self, start: int) -> Any:
        path = f"{self.origin.path}[{start}:]"
        return self._interceptor.follow(self.origin, lambda x: (*x[start:],), path)[1]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.whole()[key] = value

    def __delitem__(self, key: Any) -> None:
        del self.whole()[key]

    def __iter__(self) -> Any:
        return iter(self.whole())

    def __contains__(self, item: Any) -> bool:
        return item in self.whole()

    def export(self, exporter: Exporter) -> None:
        journal, (target, path, _) = self._interceptor.journal, self.origin
        if self._whole is None:
            for run in self._runs():
                added = exporter.stored(run, path, replaces=False)
                journal.step(self._kind.extend, target, added)  # type: ignore[attr-defined]
        elif not _same_items(self._first_items, items := list(self._whole)):
            journal.step(refill, target, exporter.stored(items, path, replaces=False))
        if self._length and self._runs():
            self._interceptor.inputs.note_replaced(*self._length, None)


def _same_items(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def contents_guard(items: Iterable[Any]) -> Callable[[Any], bool]:
    """A test for exactly these immutable items. It is quick while they are the same objects."""
    kept = list(items)
    key = exact_key(kept)
    return lambda found: _same_items(kept, found) or exact_key(list(found)) == key


Mapping.register(DictProxy)  # for `match`
Sequence.register(ListProxy)
