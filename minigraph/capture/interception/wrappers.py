"""How a trace recognises our own wrappers round the user's functions."""

from collections.abc import Callable
from typing import Any

# What `grad` and the like return has no effects of its own. This attribute of it is a function that
# gives the substitute for the function that was transformed.
TRANSFORMS = "__transforms__"


class Transparent:
    """A wrapper, such as a jit function, in whose place a trace runs the wrapped function."""

    _function: Callable[..., Any]


class BoundTransparent:
    """A method of one object that is such a wrapper."""

    __slots__ = ()
