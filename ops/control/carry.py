"""The carry of a loop: the values that one iteration hands to the next."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from minigraph.core.base.errors import DTypeError, ShapeError
from minigraph.core.base.mode import in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Value
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.tensor import (
    PYTHON_NUMBER,
    Tensor,
    constant_data,
    form_of,
    traced,
    with_form,
)
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.ops.casts import asarray
from minigraph.ops.control import calling_convention as convention

T = TypeVar("T")

_NUMBERS = (bool, int, float, complex)  # each can stand for those before it


def _fits(number: dt.DType, dtype: dt.DType) -> bool:
    """Whether a Python number, held as `number`, can take `dtype`."""
    return _NUMBERS.index(dt.python_type(number)) <= _NUMBERS.index(dt.python_type(dtype))


class _Slot:
    """One tensor of the carry."""

    def __init__(self, name: str, init: Tensor) -> None:
        self.name, self.init, self.shape, self.dtype = name, init, init.shape, init.dtype
        # A Python number stays one until the body makes an array of it, whose dtype it then takes.
        self.adapts = self.is_number = form_of(init) == PYTHON_NUMBER

    @property
    def form(self) -> int:
        return PYTHON_NUMBER if self.is_number else convention.default_form(self.shape)

    def adapt(self, result: Tensor) -> bool:
        """Adapt the dtype to what the body returned, and say whether it changed."""
        before, is_number = (self.dtype, self.is_number), form_of(result) == PYTHON_NUMBER
        if self.is_number and _fits(self.dtype, result.dtype):
            self.dtype, self.is_number = result.dtype, is_number
        elif self.adapts and not self.is_number and not is_number:
            self.dtype = dt.common(self.dtype, result.dtype)
        return before != (self.dtype, self.is_number)

    def check_shape(self, result: Tensor) -> None:
        if convention.shapes_differ(self.shape, result.shape):
            raise ShapeError(self._change(result, "shape"))

    def converted(self, result: Tensor) -> Tensor:
        if result.dtype == self.dtype:
            return result
        if form_of(result) != PYTHON_NUMBER or not _fits(result.dtype, self.dtype):
            raise DTypeError(self._change(result, "dtype"))
        # From the number itself where it is known, so that an integer is checked for range.
        known = None if dt.within(result.dtype, dt.INEXACT) else constant_data(result)
        return asarray(result if known is None else known.item(), dtype=self.dtype)

    def _change(self, result: Tensor, what: str) -> str:
        before, after = spec_of(self.shape, self.dtype), spec_of(result.shape, result.dtype)
        return (
            f"{self.name} enters an iteration as {before} and leaves it as {after}; a carry must "
            f"keep its {what}, so give init the {what} that the loop needs"
        )


class Carry:
    def __init__(self, init: Any) -> None:
        self.structure, tensors = convention.flatten(init, "carry")
        self._slots = list(map(_Slot, self.structure.names, tensors))
        self._changed = False

    def start(self) -> list[Tensor]:
        """A copy of `init`, which the body may write to."""
        return [convention.owned(slot.converted(slot.init), slot.form) for slot in self._slots]

    def advance(self, before: Sequence[Tensor], returned: Any) -> list[Tensor]:
        """The carry after an eager iteration. Only what the body updated in place is not copied."""
        results = self._checked(returned)
        return [
            new if new is old else convention.owned(slot.converted(new), slot.form)
            for slot, old, new in zip(self._slots, before, results, strict=True)
        ]

    def finish(self, tensors: Sequence[Tensor]) -> Any:
        for tensor in tensors:
            with_form(tensor, convention.default_form(tensor.shape))
        return self.structure.pack(tensors)

    def parameters(self, region: RegionBuilder) -> list[Tensor]:
        return [
            traced(Cell(region, region.parameter(spec_of(slot.shape, slot.dtype))), slot.form)
            for slot in self._slots
        ]

    def results(self, region: RegionBuilder, returned: Any) -> list[Value]:
        """The carry after a traced iteration."""
        values = []
        for slot, result in zip(self._slots, self._checked(returned), strict=True):
            # Dtypes are not checked until they have reached their fixed point.
            value = convention.value_of(region, result if self._changed else slot.converted(result))
            name = slot.name.replace("{", "{{").replace("}", "}}")
            problem = (
                f"{name} has size {{}} after an iteration, but a carry must keep its size {{}}"
            )
            values.append(region.with_shape(value, slot.shape, problem, ShapeError))
        return values

    def _checked(self, returned: Any) -> list[Tensor]:
        problem = "the carry has different structures before and after an iteration"
        results = self.structure.unpack(returned, problem)
        for slot, result in zip(self._slots, results, strict=True):
            slot.check_shape(result)
            self._changed |= slot.adapt(result)
        return results

    def settled(self, trace: Callable[[Builder], T], builder: Builder) -> T:
        """Trace the body until the Python numbers have their dtypes, which only ever widen."""
        while True:
            self._changed = False
            held: list[Exception] = []
            with in_mode(held_mismatches=held):
                body = trace(builder)
            if not self._changed:
                for error in held:
                    convention.mismatch(error, of_a_number=True)
                return body

    def settle_eagerly(self, trace: Callable[[Builder], Any]) -> None:
        """Give Python numbers the dtypes that they would have in a graph, before the loop starts.

        A body that cannot be traced has no graph to agree with. Its numbers adapt as it runs, and
        any true error in it is raised then.
        """
        if any(slot.adapts for slot in self._slots):
            with suppress(Exception), in_mode(builder=(scratch := Builder())):
                self.settled(trace, scratch)
