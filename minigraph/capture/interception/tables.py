"""Indexing lists and tuples of numbers at positions that are known only at run time."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from minigraph.capture.interception.stores import container, read_unlisted
from minigraph.capture.statements.attempts import assigning, is_shared, variables_of
from minigraph.capture.statements.joins import is_numeric
from minigraph.capture.statements.lists import GrowingList, as_growing
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.dispatch import as_operand, kind_of
from minigraph.core.tensors.tensor import ARRAY, Tensor, form_of
from minigraph.core.tensors.trace_queries import is_known_only_at_run_time


def _is_unknown(key: Any) -> bool:
    if not isinstance(key, Tensor) or key.ndim or not dt.within(key.dtype, dt.INTEGER):
        return isinstance(key, Size)
    return is_known_only_at_run_time(key)


def _is_table(rows: Sequence[Any]) -> bool:
    """Numbers, or tuples of them. Any other row could be changed through what is read."""
    if {type(row) for row in rows} == {tuple}:
        return len(set(map(len, rows))) == 1 and all(map(_is_table, zip(*rows, strict=True)))
    if not all(is_numeric(row) and form_of(row) != ARRAY for row in rows):
        return False
    kinds = {_kind(row) for row in rows}
    small = all(abs(row) < 2**53 for row in rows if type(row) is int)
    return len(kinds) == 1 or (kinds == {int, float} and small)


def _kind(number: Any) -> Any:
    return int if isinstance(number, Size) else kind_of(as_operand(number))


def _looked_up(rows: Sequence[Any], key: Any) -> Any:
    if type(rows[0]) is tuple:
        return tuple(_looked_up(column, key) for column in zip(*rows, strict=True))
    return as_growing(rows)[key]


class _Table(NamedTuple):
    rows: Sequence[Any]

    def __getitem__(self, key: Any) -> Any:
        if _is_unknown(key) and _is_table(self.rows):
            return _looked_up(self.rows, key)
        return self.rows[key]


def indexed(value: Any) -> Any:
    """The hook for `value` in `value[key]`."""
    return _Table(value) if value.__class__ in (list, tuple) else value


class OwnList:
    """Changes a list whose only reference is the variable that `reader` reads."""

    def __init__(self, reader: Callable[[], Any]) -> None:
        self._items = read_unlisted(reader())
        [self._variable] = variables_of(reader).values()

    def _as_array(self, is_needed: bool) -> GrowingList | None:
        items = self._items
        if type(items) is list and is_needed and _is_table(items):
            return as_growing(items)
        return items if type(items) is GrowingList else None

    def _assign(self, items: GrowingList) -> None:
        assigning(self._variable)
        self._variable.set(items)

    def __getitem__(self, key: Any) -> Any:
        held = self._as_array(_is_unknown(key))
        return container(self._items)[key] if held is None else held[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        if (held := self._as_array(_is_unknown(key))) is None:
            container(self._items)[key] = item
        elif isinstance(key, slice):
            held.as_list()[key] = item
        else:
            self._assign(held.with_item(key if _is_unknown(key) else operator.index(key), item))

    def pop(self, call: Callable[[Any], Any], *index: Any) -> Any:
        """`call` is the hook that every callee goes through."""
        is_needed = is_shared(self._items) or any(map(_is_unknown, index))
        if (held := self._as_array(is_needed)) is None:
            return call(self._items.pop)(*index)
        rest, item = held.without(*index) if index else held.without_last()
        self._assign(rest)
        return item

    def reverse(self, call: Callable[[Any], Any], *none: Any) -> None:
        if none or (held := self._as_array(is_shared(self._items))) is None:
            call(self._items.reverse)(*none)
        else:
            self._assign(held.backwards())
