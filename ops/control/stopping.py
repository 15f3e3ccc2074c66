"""Where gradients start and stop."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minigraph.core import context
from minigraph.core.dispatch import apply
from minigraph.core.functions import public
from minigraph.core.registry import Op
from minigraph.core.tensor import Tensor, method
from minigraph.ops.elementwise import elementwise


def _copy_op(name: str, doc: str, grad: Any) -> Op:
    """A copy that only differentiation cares about, so the native backend drops it."""
    return elementwise(
        name,
        doc=doc,
        kernel=lambda x: x.copy("K"),
        lower=lambda x: x,
        grad=grad,
        cost=0,
        folds=False,
    )


IDENTITY = _copy_op("identity", "Its operand. `grad` marks its inputs with it.", lambda g, y, x: g)
STOP_GRADIENT = _copy_op("stop_gradient", "Its operand, with no gradient.", lambda g, y, x: None)


@contextmanager
def no_grad() -> Iterator[None]:
    """Within the `with` block, or the decorated function, ops pass no gradient back."""
    with context.setting(context.gradients, False):
        yield


@public
def stop_gradient(x: Any, /) -> Tensor:
    """A copy of `x` that passes no gradient back."""
    with context.setting(context.gradients, False):
        return apply(STOP_GRADIENT, x)


@method
def detach(x: Tensor) -> Tensor:
    """PyTorch's name for `stop_gradient`."""
    return stop_gradient(x)
