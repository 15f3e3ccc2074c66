"""What a `for` goes over, as a range of indices and the item at each."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minigraph.capture.stand_ins import real_of
from minigraph.capture.statements.lists import GrowingList
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Size, maximum, minimum, product
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, present_place, with_form
from minigraph.core.tracing.loops import round_count
from minigraph.ops.casts import astype, known_size
from minigraph.ops.checks.assertions import check
from minigraph.ops.checks.positions import as_size
from minigraph.ops.comparison import where
from minigraph.ops.indexing.flat import Flat

# No loop gets this far, and a small multiple of its index still fits 64 bits.
_MOST_ROUNDS = 1 << 46


def as_number(index: Any) -> Any:
    return index.as_tensor() if isinstance(index, Size) else index


@dataclass(frozen=True)
class Rounds:
    start: Dim
    stop: Dim | None
    step: int = 1
    item: Callable[[Any], Any] = as_number
    has_objects: bool = False  # its items are in a Python container

    @property
    def count(self) -> Dim | None:
        return None if self.stop is None else round_count(self.start, self.stop, self.step)

    def nth(self, number: Dim) -> Any:
        return self.item(self.start + number * self.step)

    def __len__(self) -> int:
        return operator.index(as_number(self.count))

    def __iter__(self) -> Iterator[Any]:
        return map(self.nth, itertools.count() if self.stop is None else range(len(self)))

    def __reversed__(self) -> Any:
        return iter(_reversed(self))


def rounds_of(iterable: Any) -> Rounds | None:
    if isinstance(iterable, range):
        fits = max(map(abs, (iterable.start, iterable.stop, iterable.step))) < 1 << 62
        return Rounds(iterable.start, iterable.stop, iterable.step, has_objects=not fits)
    if isinstance(iterable, Tensor) and iterable.ndim:
        return Rounds(0, iterable.shape[0], 1, iterable.__getitem__)
    if isinstance(iterable, GrowingList):
        return Rounds(0, iterable.size(), 1, lambda index: iterable[as_number(index)])
    if type(iterable) in (tuple, str):
        return Rounds(0, len(iterable), 1, iterable.__getitem__, has_objects=True)
    return iterable if isinstance(iterable, Rounds) else None


def elements(flat: Any) -> Any:
    """What `x.flat` gives, as a `for` goes over it."""
    return Rounds(0, flat.base.size, 1, flat.__getitem__) if isinstance(flat, Flat) else flat


def _bound(given: Any) -> Any:
    """An integer as a size if the trace can tell it, and else as a traced Python int."""
    if (size := known_size(given)) is not None:
        return size
    if not isinstance(given, Tensor) or given.ndim or given.dtype.kind not in "iu":
        return given if isinstance(given, Size) else operator.index(given)
    place = present_place(given)
    if place and place.cell.builder.can_peek(place.read()):
        return operator.index(given)
    return with_form(astype(given, dt.int64), PYTHON_NUMBER) if place else operator.index(given)


def traced_range(*args: Any) -> range | Rounds:
    if not 0 < len(args) < 4 or not any(isinstance(each, Tensor | Size) for each in args):
        return range(*args)
    start, stop, step = map(_bound, (0, *args, 1) if len(args) == 1 else (*args, 1)[:3])
    if type(start) is type(stop) is type(step) is int or (type(step) is int and not step):
        return range(start, stop, step) if step else range(0, 0, 0)
    if type(step) is int and Tensor not in (type(start), type(stop)):
        return Rounds(start, stop, step)
    first, last, stride = map(as_number, (start, stop, step))
    check(stride != 0, ValueError, "range() arg 3 must not be zero")
    count = last - first if type(step) is int and step == 1 else -((first - last) // stride)
    rounds = as_size(where(count > 0, count, 0), _MOST_ROUNDS)
    if type(step) is int and type(start) is not Tensor:
        return Rounds(start, start + rounds * step, step)
    # Each item lies between the bounds, so this cannot overflow.
    origin = astype(first, dt.int64).reshape(())
    return Rounds(0, rounds, 1, lambda n: with_form(origin + as_number(n) * stride, PYTHON_NUMBER))


def _enumerate(iterable: Rounds, start: Any = 0) -> Rounds:
    def item(number: Dim) -> tuple[Any, Any]:
        return as_number(number) + start, iterable.nth(number)

    return Rounds(0, iterable.count, 1, item, iterable.has_objects)


def _zip(*parts: Rounds, strict: bool = False) -> Rounds:
    counts = [each.count for each in parts if each.stop is not None]
    for count in counts[1:] if strict else ():
        check(count == counts[0], ValueError, "zip() arguments differ in length")
    has_objects = any(each.has_objects for each in parts)
    stop = minimum(*counts, counts[0]) if counts else None
    return Rounds(0, stop, 1, lambda n: tuple([each.nth(n) for each in parts]), has_objects)


def _reversed(rounds: Rounds) -> Rounds:
    if rounds.stop is None:
        raise TypeError("an endless iterator is not reversible")
    start, step = rounds.start, rounds.step
    last = rounds.stop - step if abs(step) == 1 else start + (rounds.count - 1) * step  # type: ignore[operator]
    return Rounds(last, start - step, -step, rounds.item, rounds.has_objects)


def _product(*parts: Rounds) -> Rounds:
    counts: list[Any] = [each.count for each in parts]

    def item(number: Dim) -> tuple[Any, ...]:
        items = []
        for part, count in zip(parts[::-1], counts[::-1], strict=True):
            size = maximum(count, 1)
            items.append(part.nth(number % size))
            number //= size
        return tuple(items[::-1])

    return Rounds(0, product(counts), 1, item, any(each.has_objects for each in parts))


class Finite:
    """An iterator over containers, which a loop may run to its end after a traced `break`."""

    def __init__(self, iterator: Iterable[Any]) -> None:
        self._iterator = iterator

    def __iter__(self) -> Iterator[Any]:
        return iter(self._iterator)


_COMBINED: dict[Any, Callable[..., Rounds]] = {
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    itertools.product: _product,
}


def header_call(function: Any, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A call that makes what a `for` goes over. `call` does what `function` does anywhere else."""
    if function is np.ndindex:
        shape = args[0] if len(args) == 1 and isinstance(args[0], tuple) else args
        return _product(*[Rounds(0, _bound(size)) for size in shape])
    if real_of(function) is np.ndenumerate and len(args) == 1 and isinstance(args[0], Tensor):
        places = _product(*[Rounds(0, size) for size in args[0].shape])
        return replace(places, item=lambda number: (at := places.item(number), args[0][at]))
    if function is itertools.count and not kwargs:
        start, step = [*args, 0][0], [*args[1:], 1][0]
        if type(start) is type(step) is int:
            return Rounds(0, None, 1, lambda number: as_number(start + number * step))
    if not isinstance(function, type) or function not in _COMBINED:
        lists = (each.as_list() if isinstance(each, GrowingList) else each for each in args)
        return call(*lists, **kwargs)
    iterables = args[:1] if function is enumerate else args
    parts = list(map(rounds_of, iterables))
    if iterables and None not in parts and kwargs.keys() <= {"start", "strict"}:
        lengths = {each.count for each in parts if each is not None and type(each.count) is int}
        if not kwargs.get("strict") or len(lengths) < 2:
            return _COMBINED[function](*parts, *args[len(parts) :], **kwargs)
    made = call(*args, **kwargs)
    return Finite(made) if any(isinstance(each, Sized | Finite) for each in iterables) else made
