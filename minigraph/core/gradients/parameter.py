"""`Parameter`: a tensor that is trained."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import Error
from minigraph.core.base.explain import explain_call
from minigraph.core.gradients.leaves import make_leaf
from minigraph.core.graph.arrays import as_array
from minigraph.core.tensors.state import State


class Parameter(State):
    """A copy of `array` that requires a gradient, and that graphs capture by reference.

    Each run reads its present value. A write to it is an update, which no gradient passes through;
    in a graph, it takes effect after each run that succeeds.
    """

    __slots__ = ()

    def __init__(self, array: Any, requires_grad: bool = True) -> None:
        try:
            super().__init__(np.array(as_array(array), order="C"))
            if requires_grad:
                make_leaf(self)
        except Error as error:
            explain_call(error, "Parameter", [array])
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self._array, self.requires_grad)

    def __copy__(self) -> "Parameter":
        return Parameter(self._array, self.requires_grad)

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return "Parameter" + super().__repr__().removeprefix("Tensor").replace("\n", "\n   ")
