"""`Buffer`: state of a module that is saved with its parameters, but is not trained."""

from typing import Any

from minigraph.core.gradients.parameter import Parameter


class Buffer(Parameter):
    """A copy of `array` that graphs capture by reference, as they do a frozen parameter."""

    __slots__ = ()

    def __init__(self, array: Any) -> None:
        super().__init__(array, requires_grad=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffer, (self._array,)

    def __copy__(self) -> "Buffer":
        return Buffer(self._array)

    def __repr__(self) -> str:
        text = super().__repr__().removeprefix("Parameter")
        return "Buffer" + text.replace("\n   ", "\n")
