"""Ops and modes that control differentiation (`stop_gradient`, `no_grad`), and `debug_nans`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigraph.core.base.mode import in_mode
from minigraph.core.graph.registry import Op
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.members import method
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.elementwise import elementwise, to_common
from minigraph.ops.views import broadcast_arrays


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
KEEP_GRADIENT = elementwise(
    "keep_gradient",
    ("new", "old"),
    doc="What a write under `no_grad` leaves: the value of `new`, with the history of `old`.",
    promote=to_common,
    kernel=lambda new, old: np.array(np.broadcast_arrays(new, old)[0]),
    lower=lambda new, old: broadcast_arrays(new, old)[0],
    grad=lambda g, y, new, old: (None, g),
    cost=0,
    folds=False,
)


@contextmanager
def no_grad() -> Iterator[None]:
    """Within the `with` block, or the decorated function, ops pass no gradient back."""
    with in_mode(gradients=False):
        yield


@public
def stop_gradient(x: Any, /) -> Tensor:
    """A copy of `x` that passes no gradient back."""
    with in_mode(gradients=False):
        return apply(STOP_GRADIENT, x)


@method
def detach(x: Tensor) -> Tensor:
    """PyTorch's name for `stop_gradient`."""
    return stop_gradient(x)


@contextmanager
def debug_nans() -> Iterator[None]:
    """Within the `with` block, the first op that makes a NaN from operands without one raises.

    The error is a `FloatingPointError`. Graphs and jit functions run unfused meanwhile.
    """
    with in_mode(debugs_nans=True):
        yield
