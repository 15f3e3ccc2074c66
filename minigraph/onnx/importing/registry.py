"""The operators that are written in our ops.

An operator is a function of tensors. It gets a node's inputs by position, with None for one that is
left out, and its attributes by keyword, with ONNX's defaults. If it has a parameter `version` or
`outputs`, that gets the opset of the operator's definition, or the number of the node's outputs.
It returns one value or a tuple. A sequence is a list, and an empty optional is None.
"""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

# By name, with the domain in front of those outside the standard one.
OPERATORS: dict[str, Callable[..., Any]] = {}


def operator(*names: str) -> Callable[[F], F]:
    def add(function: F) -> F:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return add
