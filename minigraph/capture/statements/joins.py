"""Joining the values that a variable has on several paths, so that a region can yield it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.capture.statements.attempts import UNBOUND, Abandon, fresh, unbound_message
from minigraph.capture.statements.lists import GrowingList, growing
from minigraph.capture.texts import is_pending
from minigraph.core.base.explain import describe
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import trees
from minigraph.core.graph.arrays import number_as_array
from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.ir import Value
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import Size, same, symbols_in
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors.dispatch import as_operand, cast_op, kind_of, place_in
from minigraph.core.tensors.tensor import (
    ARRAY,
    NUMPY_SCALAR,
    Tensor,
    form_of,
    place_of,
    traced,
    unwrapped_array,
)
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell
from minigraph.ops.checks.assertions import check

IGNORED: Any = object()  # in place of a value on a path where nothing will read it


class Mismatch(Abandon):
    """The values have no common form."""


class Maybe(NamedTuple):
    """What a variable holds if the data decide whether it has been assigned."""

    value: Any
    is_bound: Any
    name: str

    def checked(self) -> Any:
        check(self.is_bound, UnboundLocalError, unbound_message(self.name))
        return self.value


class Fixed(NamedTuple):
    """A value that is the same object on all paths."""

    value: Any


class JoinedLeaf(NamedTuple):
    """An array or a number. A size that differs between the paths is None."""

    shape: tuple[Any, ...]
    dtype: dt.DType
    form: int
    ordered: bool

    @property
    def spec(self) -> Spec:
        return spec_of(self.shape, self.dtype)

    def tensor(self, builder: Builder, value: Value) -> Tensor:
        return traced(Cell(builder, value, ordered=self.ordered), self.form)

    def value(self, builder: Builder, given: Any) -> Value:
        """What one path yields. `builder` must be the one that is recording."""
        if given is IGNORED:
            zero = builder.constant(np.zeros((), self.dtype))
            shape = tuple(0 if size is None else size for size in self.shape)
            return builder.emit(get_op("full"), [zero], {"shape": shape})[0] if shape else zero
        if not isinstance(operand := as_operand(given), Tensor):
            return builder.constant(quietly(number_as_array, operand, self.dtype))
        value = place_in(builder, operand).read()
        if value.dtype == self.dtype:
            return value
        return builder.emit(cast_op(operand, self.dtype), [value], {"dtype": self.dtype})[0]


class JoinedContainer(NamedTuple):
    """A container. `like` is one of the paths' values."""

    like: Any
    parts: tuple[Joined, ...]


Joined = Fixed | JoinedLeaf | JoinedContainer


class _Sourced:
    """As a `like`: an array that may be one of the caller's, together with its cell's `source`."""


NO_SOURCE = np.int64(-1)


def _source_of(array: Any) -> Any:
    place = place_of(array) if isinstance(array, Tensor) else None
    return place.source if type(place) is Cell else None


def is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return dt.within(value.dtype, dt.ALL)
    return isinstance(value, Tensor | Size) or type(value) in dt.DEFAULTS


def _identical(a: Any, b: Any) -> bool:
    plain = type(a) in (*dt.DEFAULTS, str, bytes, Size) or isinstance(a, np.generic)
    return a is b or (plain and type(a) is type(b) and exact_key(a) == exact_key(b))


def _parts(value: Any, like: Any) -> Sequence[Any]:
    """The parts of a value, as those of the container `like`."""
    if type(like) is Maybe and type(value) is not Maybe and value is not IGNORED:
        return (IGNORED, False) if value is UNBOUND else (value, True)
    if type(like) is _Sourced:
        source = IGNORED if value is IGNORED else _source_of(value)
        return value, NO_SOURCE if source is None else source
    if value is IGNORED:
        return [IGNORED] * len(_parts(like, like))
    if type(like) is GrowingList:
        held = growing(value, like)
        return *(column.buffer for column in held.columns), held.length
    return value[:2] if type(like) is Maybe else list((trees.parts(value) or ((), ()))[1])


class Joiner(NamedTuple):
    outer: Builder
    is_local: Callable[[Any], bool]  # whether an object was made on one of the paths

    def join(self, name: str, given: Sequence[Any]) -> Joined:
        values = [value for value in given if value is not IGNORED]
        if not values:
            return Fixed(IGNORED)
        if all(_identical(values[0], each) for each in values) and not self._inner(values[0]):
            return Fixed(values[0])
        if all(map(is_numeric, values)):
            leaf = self.leaf(name, values)
            if all(_source_of(each) is None for each in values):
                return leaf
            return JoinedContainer(_Sourced(), (leaf, JoinedLeaf((), dt.int64, NUMPY_SCALAR, True)))
        like = self._container(name, values)
        columns = zip(*(_parts(value, like) for value in values), strict=True)
        return JoinedContainer(like, tuple([self.join(name, column) for column in columns]))

    def _inner(self, value: Any) -> bool:
        if isinstance(value, Size):
            return not all(map(self.outer.has_symbol, value.symbols))
        if isinstance(value, str):
            return is_pending(value)
        if isinstance(value, tuple | GrowingList):
            return any(map(self._inner, _parts(value, value)))
        return self.is_local(value)

    def _container(self, name: str, values: Sequence[Any]) -> Any:
        if any(value is UNBOUND or type(value) is Maybe for value in values):
            return Maybe(None, None, name)
        if lists := [value for value in values if type(value) is GrowingList]:
            roomy = len(lists) == len(values) and all(each.has_room for each in lists)
            first = lists[0]
            forms = map(min, zip(*(growing(each, first).forms for each in lists), strict=True))
            columns = [c._replace(form=form) for c, form in zip(first.columns, forms, strict=True)]
            return GrowingList(columns, first.length, first.of_tuples, roomy)
        # A list or a dict from outside could be changed later, under its other name.
        movable = all(isinstance(each, tuple) or self.is_local(each) for each in values)
        parts = [trees.parts(value) for value in values]
        layouts = {(type(v), p[0], len(p[1])) for v, p in zip(values, parts, strict=True) if p}
        if not movable or not all(parts) or len(layouts) > 1:
            raise _mismatch(name, values)
        return values[0]

    def leaf(self, name: str, values: Sequence[Any]) -> JoinedLeaf:
        shapes, forms = [getattr(each, "shape", ()) for each in values], set(map(form_of, values))
        if len(set(map(len, shapes))) > 1 or (ARRAY in forms and len(forms) > 1):
            raise _mismatch(name, values)
        shape = tuple(
            sizes[0]
            if all(same(sizes[0], size) for size in sizes)
            and all(map(self.outer.has_symbol, symbols_in(sizes)))
            else None
            for sizes in zip(*shapes, strict=True)
        )
        kinds = [int if isinstance(each, Size) else kind_of(as_operand(each)) for each in values]
        if (dtype := dt.common(*kinds)).kind in "iu":
            limits = np.iinfo(dtype)
            if any(type(n) is int and not limits.min <= n <= limits.max for n in values):
                dtype = dt.common(dtype, dt.int64)
        ordered = len(shape) < 2 or all(map(_is_ordered, values))
        return JoinedLeaf(shape, dtype, min(forms), ordered)


def _is_ordered(array: Any) -> bool:
    if isinstance(array, Tensor) and (place := place_of(array)):
        return place.ordered
    return bool(unwrapped_array(array).flags.c_contiguous)


def _mismatch(name: str, values: Sequence[Any]) -> Mismatch:
    first, *_, last = map(describe, [values[0], *values])
    return Mismatch(f"{name.strip('<>')} is {first} on one path, and {last} on another")


def alike(a: Joined, b: Joined) -> bool:
    if isinstance(a, JoinedContainer) and isinstance(b, JoinedContainer):
        traits = [
            (type(n), getattr(n, "forms", 0), getattr(n, "has_room", 0)) for n in (a[0], b[0])
        ]
        return traits[0] == traits[1] and all(map(alike, a.parts, b.parts))
    if isinstance(a, JoinedLeaf) and isinstance(b, JoinedLeaf):
        return a[1:] == b[1:] and all(map(same, a.shape, b.shape))
    return isinstance(a, Fixed) and isinstance(b, Fixed) and _identical(a.value, b.value)


def leaves(joined: Joined, value: Any = IGNORED) -> Iterator[tuple[JoinedLeaf, Any]]:
    """Each leaf, with the part of one path's value that it stands for."""
    if isinstance(joined, JoinedLeaf):
        yield joined, value
    elif isinstance(joined, JoinedContainer):
        for part, held in zip(joined.parts, _parts(value, joined.like), strict=True):
            yield from leaves(part, held)


def rebuilt(joined: Joined, tensors: Iterator[Any]) -> Any:
    """The value that has these tensors as its leaves."""
    if isinstance(joined, Fixed):
        return UNBOUND if joined.value is IGNORED else joined.value
    if isinstance(joined, JoinedLeaf):
        return next(tensors)
    like, parts = joined.like, [rebuilt(part, tensors) for part in joined.parts]
    if type(like) is _Sourced:
        if type(place := place_of(parts[0])) is Cell and place.source is None:
            place.source = parts[1]
        return parts[0]
    if type(like) is Maybe:
        return parts[0] if type(parts[1]) is bool else Maybe(parts[0], parts[1], like.name)
    if type(like) is GrowingList:
        return fresh(like.with_buffers(parts[:-1], parts[-1]))
    tree = trees.flatten(like, [])
    assert tree
    return fresh(trees.unflatten(tree._replace(children=(None,) * len(parts)), iter(parts)))
