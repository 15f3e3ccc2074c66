"""The signature that a native program is specialised on: input layouts, and classes of sizes.

A symbolic size is read as the program runs. Only its class is part of the program, for the choice
of loops: so a new size of a class that has been seen costs no planning, and no compilation.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Dim, Size, symbol
from minigraph.core.graph.substitution import concrete
from minigraph.executor.commands.memory import MemRef, Slot
from minigraph.executor.loops.addresses import dense_strides
from minigraph.executor.loops.guesses import USUAL_SIZE, Guesses

_LARGEST_EXACT = 4  # each size up to this is a class of its own, as is each stride in elements
_SMALL, _LARGE = (_LARGEST_EXACT + 1, 16), (64, USUAL_SIZE)  # the least size, and the usual one


class _Stride(NamedTuple):
    """A stride that is read as the program runs."""

    sign: int
    rank: int  # how many of the array's other strides are smaller


def _layout(value: Value, array: Array | None) -> Any:
    """Strides, where the shape is fixed. Otherwise "C", "F", or a number or `_Stride` for each."""
    if array is None or Size not in map(type, value.shape):
        return None if array is None else array.strides
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return "C" if array.flags.c_contiguous else "F"
    lengths = sorted(map(abs, array.strides))
    return tuple(
        stride
        if abs(stride) <= _LARGEST_EXACT * array.itemsize
        else _Stride(1 if stride > 0 else -1, lengths.index(abs(stride)))
        for stride in array.strides
    )


class Signature(NamedTuple):
    layouts: tuple[Any, ...]  # None for an input that is not given
    classes: tuple[tuple[Hashable, int | tuple[int, int]], ...]

    @classmethod
    def of(
        cls, inputs: Sequence[Value], arrays: Sequence[Array | None], sizes: Mapping[Hashable, int]
    ) -> "Signature":
        classes = [
            (name, size if size <= _LARGEST_EXACT else _SMALL if size < _LARGE[0] else _LARGE)
            for name, size in sizes.items()
        ]
        return cls(tuple(map(_layout, inputs, arrays)), tuple(classes))

    @classmethod
    def usual(cls, inputs: Sequence[Value], names: Sequence[Hashable]) -> "Signature":
        return cls(("C",) * len(inputs), tuple((name, _LARGE) for name in names))

    def exact(self) -> dict[Hashable, int]:
        return {name: size for name, size in self.classes if isinstance(size, int)}

    def _varying(self) -> dict[Hashable, tuple[int, int]]:
        return {name: size for name, size in self.classes if not isinstance(size, int)}

    def _strides(self) -> dict[Hashable, tuple[int, int, _Stride]]:
        return {
            f"?stride.{position}.{axis}": (position, axis, stride)
            for position, layout in enumerate(self.layouts)
            for axis, stride in enumerate(layout or ())
            if isinstance(stride, _Stride)
        }

    def guesses(self) -> Guesses:
        usual = {name: (1, 72 * 33**each.rank) for name, (_, _, each) in self._strides().items()}
        return Guesses(self._varying() | usual)

    def names(self) -> list[Hashable]:
        """The symbols that the program reads, in the order of `sizes`."""
        return [*self._varying(), *self._strides()]

    def sizes(self, arrays: Sequence[Any], sizes: Mapping[Hashable, int]) -> list[int]:
        strides = (abs(arrays[i].strides[axis]) for i, axis, _ in self._strides().values())
        return [*(sizes[name] for name in self._varying()), *strides]

    def memrefs(self, inputs: Sequence[Value]) -> list[MemRef | None]:
        return [
            None if layout is None else self._memref(position, value, layout)
            for position, (value, layout) in enumerate(zip(inputs, self.layouts, strict=True))
        ]

    def _memref(self, position: int, value: Value, layout: Any) -> MemRef:
        slot, shape = Slot(None, given=position), concrete(value.shape, self.exact())
        axes = range(len(shape))
        if isinstance(layout, str):
            return MemRef.dense(slot, shape, value.dtype, axes if layout == "C" else axes[::-1])
        strides: list[Dim] = [
            each.sign * symbol(f"?stride.{position}.{axis}") if isinstance(each, _Stride) else each
            for axis, each in enumerate(layout)
        ]
        memref = MemRef(slot, 0, shape, tuple(strides), value.dtype)
        dense = (dense_strides(shape, order, value.dtype.itemsize) for order in (axes, axes[::-1]))
        return memref._replace(is_whole=any(map(memref.has_strides, dense)))
