"""What the arrays and numbers that a function reads become in its trace."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from minigraph.capture.history import Generality, History
from minigraph.capture.interception.journal import Journal, Reach, ReadOrigin
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import as_array, hollow, is_lazy
from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Dependence, Value
from minigraph.core.graph.sizes import symbol
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors import tape
from minigraph.core.tensors.tensor import (
    ARRAY,
    NUMPY_SCALAR,
    PYTHON_NUMBER,
    Tensor,
    array_of,
    data_of,
    eager,
    form_of,
    is_eager,
    kind_guard,
    traced,
)
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell

_CHANGES_BEFORE_VARYING = 3  # of an int or a shape. A few values are each worth their own code.
_FITTING = range(-1 << 62, 1 << 62)


class Input(NamedTuple):
    origin: ReadOrigin
    value: Value
    convert: Callable[[Any], Array] | None  # from what was read to the array that is fed
    tensor: Tensor
    cell: Cell
    first: Value  # what the cell held before any write
    is_ordered: bool

    @property
    def name(self) -> str:
        return f"{'its argument ' * (self.origin.reach is Reach.ARGUMENT)}{self.origin.path!r}"

    @property
    def is_array(self) -> bool:
        return form_of(self.tensor) == ARRAY

    @property
    def is_tensor(self) -> bool:
        return self.convert in (array_of, left_over_data)

    @property
    def is_lazy(self) -> bool:
        return self.convert is hollow

    @property
    def may_be_copied(self) -> bool:
        return self.convert is as_array


class Snapshots:
    """Takes outside values as constants: for a graph that outlives the function, or for none."""

    def __init__(self, builder: Builder | None) -> None:
        self.builder = builder
        self.arrays: list[Input] = []

    def number(self, value: Any, origin: ReadOrigin) -> Any:
        return value

    def array(self, array: Any, origin: ReadOrigin) -> Any:
        if isinstance(array, Tensor):
            return array
        data = as_array(array).view()
        if self.builder is None:
            data.flags.writeable &= array.dtype.isnative
            return eager(data)
        value = Value.holding(np.array(data, order="C"))
        return self._add(origin, value, None, value, data, ARRAY)

    def _add(
        self, origin: ReadOrigin, value: Value, convert: Any, first: Value, data: Array, form: int
    ) -> Tensor:
        assert self.builder
        is_ordered = data.flags.c_contiguous or convert is hollow
        cell = Cell(self.builder, first, ordered=is_ordered or data.ndim < 2)
        cell.has_gaps = not is_ordered
        tensor = traced(cell, form)
        self.arrays.append(Input(origin, value, convert, tensor, cell, first, is_ordered))
        return tensor

    def note_static(self, path: str, key: Hashable, *, is_kept_alive: bool = False) -> None:
        """Note something that would need a new trace if it changed."""

    def note_replaced(self, origin: ReadOrigin, old: Any, new: Any) -> None:
        """Note a store over something that was read."""

    def has_changed(self, origin: ReadOrigin) -> bool:
        return False

    def is_unchanging(self, origin: ReadOrigin | None) -> bool:
        return False


def left_over_data(tensor: Tensor) -> Array:
    return data_of(tensor, "a jit function called outside that trace")


class LiveInputs(Snapshots):
    """For `jit`: arrays are inputs, by reference, and so are the numbers that change."""

    builder: Builder

    def __init__(
        self, builder: Builder, journal: Journal, history: History, most: Generality
    ) -> None:
        super().__init__(builder)
        self._journal, self._history, self.most = journal, history, most
        self.used = Generality.FIXED
        self.static: dict[str, Hashable] = {}
        self.kept_alive: set[str] = set()  # the paths of objects and arrays that the trace holds
        self.has_new_state = self.has_tracked = False
        self._symbols: dict[int, Any] = {}  # by their present size

    def may(self, generality: Generality) -> bool:
        """Whether the trace may be this general, which it then counts as."""
        if generality <= self.most:
            self.used = max(self.used, generality)
        return generality <= self.most

    def note_static(self, path: str, key: Hashable, *, is_kept_alive: bool = False) -> None:
        self.static[path] = key
        if is_kept_alive:
            self.kept_alive.add(path)

    def note_replaced(self, origin: ReadOrigin, old: Any, new: Any) -> None:
        """A number that the function replaces will be another on the next call."""
        is_number = isinstance(old, int | float | complex | np.number) and type(old) is not bool
        is_same = is_number and type(new) is type(old) and exact_key(old) == exact_key(new)
        if is_number and not is_same and origin.path not in self._history.state:
            self._history.state.add(origin.path)
            self.has_new_state = self.most >= Generality.STATE

    def has_changed(self, origin: ReadOrigin) -> bool:
        return bool(self._history.retraces[origin.path])

    def is_unchanging(self, origin: ReadOrigin | None) -> bool:
        """Whether an outside array is worth taking for a constant."""
        found = (x for x in self.arrays if x.origin == origin and x.cell.value is x.first)
        is_peekable = any(each.value in self.builder.peekable for each in found)
        return origin is not None and is_peekable and not self.has_changed(origin)

    def _varies(self, value: Any, origin: ReadOrigin) -> bool:
        changes = self._history.changes_of(origin.path, exact_key(value))
        if type(value) is bool or (type(value) is int and value not in _FITTING):
            return False
        if origin.path in self._history.state:
            return self.may(Generality.STATE)
        if origin.reach is Reach.ARGUMENT or isinstance(value, int | np.integer | np.bool_):
            return changes >= _CHANGES_BEFORE_VARYING and self.may(Generality.INTS)
        return changes > 0 and self.may(Generality.STATE)

    def number(self, value: Any, origin: ReadOrigin) -> Any:
        if self._journal.is_fixed(origin.register):
            return value
        varies = self._varies(value, origin)
        if not varies and (origin.reach is not Reach.ARGUMENT or isinstance(value, int)):
            self._journal.require_value(origin.register)
            self.note_static(origin.path, exact_key(value))
            return value
        is_int = type(value) is int
        self._journal.require(origin.register, _FITTING.__contains__ if is_int else None)
        form = NUMPY_SCALAR if isinstance(value, np.generic) else PYTHON_NUMBER
        dependence = Dependence.VARYING if varies else Dependence.SCALARS
        return self.add(origin, np.array, form, dependence)

    def array(self, array: Any, origin: ReadOrigin) -> Any:
        is_argument, form = origin.reach is Reach.ARGUMENT, ARRAY
        convert: Any = None
        if isinstance(array, Tensor):
            form, is_tracked = form_of(array), tape.is_tracked(array)
            convert = left_over_data if not is_eager(array) else array_of
            self.has_tracked |= is_tracked
            self._journal.require(origin.register, kind_guard(array))
        elif type(array) is not np.ndarray or not array.dtype.isnative:
            convert, dtype = hollow if is_lazy(array) else as_array, getattr(array, "dtype", None)
            self._journal.require(origin.register, lambda x: getattr(x, "dtype", None) == dtype)
        self._journal.require(origin.register)
        if form != ARRAY:
            return self.add(origin, convert, form, Dependence.SCALARS)
        dependence = Dependence.RUN_TIME if is_argument else Dependence.STORED
        return self.add(origin, convert, form, dependence)

    def add(self, origin: ReadOrigin, convert: Any, form: int, dependence: Dependence) -> Tensor:
        found = self._journal.values[origin.register]
        data = convert(found) if convert else found
        spec = spec_of(self._shape(data, origin), dt.as_dtype(data.dtype))
        first = value = self.builder.add_input(origin.path, spec)
        if dependence is Dependence.STORED and not self.may(Generality.ARRAYS):
            first = Value.holding(np.array(data, order="C"))
            self.builder.peeked.add(value)
        elif dependence < Dependence.RUN_TIME:
            self.builder.allow_peeking(value, data, dependence)
        tensor = self._add(origin, value, convert, first, data, form)
        if form == ARRAY and isinstance(found, np.ndarray | Tensor):
            self.arrays[-1].cell.source = np.int64(len(self.arrays) - 1)
        return tensor

    def _shape(self, data: Array, origin: ReadOrigin) -> tuple[Any, ...]:
        """Sizes 0 and 1 stay numbers, since they change what an op does."""
        changes, axes = self._history.changes_of_shape(origin.path, data.shape)
        varying = [axis for axis in axes if data.shape[axis] > 1]
        if changes < _CHANGES_BEFORE_VARYING or not varying or not self.may(Generality.SIZES):
            return data.shape
        for size in (data.shape[axis] for axis in varying if data.shape[axis] not in self._symbols):
            self._symbols[size] = symbol(name := f"n#{len(self._symbols)}")
            self.builder.example_sizes[name] = size
        return tuple(self._symbols[n] if i in varying else n for i, n in enumerate(data.shape))

    def data(self) -> dict[Value, Array]:
        """What this call feeds the graph."""
        found = ((each, self._journal.values[each.origin.register]) for each in self.arrays)
        return {each.value: each.convert(x) if each.convert else x for each, x in found}

    def guard_peeked(self) -> None:
        """Guard on the contents of each input whose data Python has looked at."""
        for each in (each for each in self.arrays if each.value in self.builder.peeked):
            convert, origin = each.convert or np.asarray, each.origin
            data = convert(self._journal.values[origin.register])
            self._journal.require(origin.register, _equal_to(data, convert))
            self.note_static(origin.path, hash(data.tobytes()), is_kept_alive=bool(data.ndim))


def _equal_to(expected: Array, convert: Callable[[Any], Array]) -> Callable[[Any], bool]:
    described, raw = (expected.shape, expected.dtype), expected.tobytes()
    return lambda x: ((data := convert(x)).shape, data.dtype) == described and data.tobytes() == raw
