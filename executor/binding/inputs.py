"""The signature that a native program is specialised on: input layouts, and classes of sizes.

A symbolic size is read as the program runs. Only its class is part of the program, for the choice
of loops: so a new size of a class that has been seen costs no planning, and no compilation.
"""

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.sizes import (
    Dim,
    Shape,
    Size,
    never_negative,
    same,
    symbol,
    symbol_name,
    symbols_in,
)
from minigraph.core.graph.substitution import concrete
from minigraph.executor.commands.memory import MemRef, Slot
from minigraph.executor.loops.addresses import dense_strides
from minigraph.executor.loops.guesses import USUAL_SIZE, Guesses

_LARGEST_EXACT = 4  # each size up to this is a class of its own, as is each stride in elements
_SMALL, _LARGE = (_LARGEST_EXACT + 1, 16), (64, USUAL_SIZE)  # the least size, and the usual one
_ANY = (0, USUAL_SIZE)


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


def growing_sizes(block: Block) -> frozenset[Hashable]:
    """The sizes that grow from call to call, if the block extends a cache as a decoder does.

    They would pass through every class, so they get only one. A size that the results do not
    have, such as the length of a mask, is taken to grow with the cache.
    """
    given, made = ({v.shape for v in values} for values in (block.inputs, block.outputs))
    names = {_extended(old, new) for old in given for new in made if len(old) == len(new) > 2}
    if not (names := names - {None}):
        return frozenset()
    fed, returned = (symbols_in(n for shape in shapes for n in shape) for shapes in (given, made))
    return fed - returned | names


def _extended(old: Shape, new: Shape) -> Hashable | None:
    """The symbol of the one axis that is longer in `new`, unless that is the innermost."""
    changed = [(a, b) for a, b in zip(old, new, strict=True) if not same(a, b)]
    if len(changed) != 1 or not same(old[-1], new[-1]):
        return None
    [(before, after)] = changed
    name, added = symbol_name(before), after - before
    return name if never_negative(added) and name not in symbols_in([added]) else None


def _class_of(size: int) -> int | tuple[int, int]:
    return size if size <= _LARGEST_EXACT else _SMALL if size < _LARGE[0] else _LARGE


class Signature(NamedTuple):
    layouts: tuple[Any, ...]  # None for an input that is not given
    classes: tuple[tuple[Hashable, int | tuple[int, int]], ...]

    @classmethod
    def of(
        cls,
        inputs: Sequence[Value],
        arrays: Sequence[Array | None],
        sizes: Mapping[Hashable, int],
        growing: Set[Hashable],
    ) -> "Signature":
        classes = [(name, _ANY if name in growing else _class_of(n)) for name, n in sizes.items()]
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
            if isinstance(layout, tuple)
            for axis, stride in enumerate(layout)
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
