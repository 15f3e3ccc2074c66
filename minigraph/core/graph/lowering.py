"""The ways in which an op can be lowered to native code. An op's record names at most one.

Every callback also gets the op's attributes, by keyword.
"""

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, NamedTuple, Protocol, TypeAlias

from minigraph.core.graph.dtypes import DType
from minigraph.core.graph.scalar import Expr, Reducer
from minigraph.core.graph.sizes import Dim, Shape, same
from minigraph.core.graph.spec import Spec

# Where a loop is in a value: for each axis, an affine `Size` in the loop's variables.
Index: TypeAlias = tuple[Dim, ...]
# (flat position, sizes) -> a position along each size, or None if those would not be affine.
Unravel: TypeAlias = Callable[[Dim, Shape], Sequence[Dim] | None]


def broadcast_index(index: Index, shape: Shape) -> Index:
    """Where an operand of `shape` is read, for the result at `index`."""
    trailing = index[len(index) - len(shape) :]
    return tuple([0 if same(n, 1) else i for i, n in zip(trailing, shape, strict=True)])


class ScalarFunction(Protocol):
    def __call__(self, x: Expr, /, *others: Any, **attrs: Any) -> Expr | str: ...


class IndexFunction(Protocol):
    def __call__(
        self, index: Index, x: Spec, unravel: Unravel, /, *args: Any, **attrs: Any
    ) -> Index | None: ...


class AsFormula(NamedTuple):
    """Elementwise: a scalar expression of the operands, or a sentence on why there is none."""

    expression: ScalarFunction
    specialises_on: int | None = None  # the operand whose value it may read, if that is constant


class AsIndexMap(NamedTuple):
    """A view: where the operand is read for an index of the result. None if that is not affine."""

    source: IndexFunction


class AsReducer(NamedTuple):
    """A reduction over `axis`, from the real dtypes of its operand and its result.

    The callback gets no attributes, but `few`, which says whether there are at most 16 values.
    """

    reducer: Callable[Concatenate[DType, DType, ...], Reducer]


class AsConcatenation(NamedTuple):
    """Operands that lie side by side: from their specs, the index at which each starts."""

    starts: Callable[Concatenate[Spec, ...], Sequence[Index]]


class AsIndirectLoad(NamedTuple):
    """A gather: from an index of the result and the specs, an index for each operand.

    In that of the first operand, each None stands for the value of the next of the others.
    """

    sources: Callable[Concatenate[Index, Spec, ...], Sequence[Any]]


class AsSliceStore(NamedTuple):
    """A write of the second operand into the first: where an index of the second goes."""

    target: Callable[Concatenate[Index, Spec, ...], Index]


class AsRoutine(NamedTuple):
    """No loop nest, but a call of the hand-written routine that has this name."""

    name: str


Fusable: TypeAlias = AsFormula | AsIndexMap | AsReducer | AsConcatenation | AsIndirectLoad
Lowering: TypeAlias = Fusable | AsSliceStore | AsRoutine
