"""Clipping gradients."""

import math
from collections.abc import Iterable
from typing import Any

import minigraph as mg
from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.base.explain import describe
from minigraph.core.gradients.leaves import gradient_and_flag
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tensors.writes import assign
from minigraph.nn.arguments import explained, widened
from minigraph.nn.module import Module
from minigraph.ops.checks.assertions import checked

__all__ = ["clip_grad_norm_"]


def __dir__() -> list[str]:
    return __all__


def _total_norm(gradients: list[Tensor], order: float) -> Tensor:
    if not (sizes := [mg.abs(widened(each)) for each in gradients if each.size]):
        return mg.zeros((), dtype=dt.float32)
    if order == math.inf:
        return mg.max(mg.stack([mg.max(each) for each in sizes]))
    return sum(mg.sum(each**order) for each in sizes) ** (1 / order)


@explained
def clip_grad_norm_(
    parameters: Any, max_norm: Any, norm_type: Any = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Gives the norm before."""
    if isinstance(parameters, Module) or not isinstance(parameters, Iterable):
        raise DTypeError(
            f"expected tensors, such as model.parameters(), not {describe(parameters)}"
        )
    order = math.inf if norm_type in (math.inf, "inf") else attrs.finite("norm_type", norm_type)
    if order <= 0:
        raise AttrError(f"norm_type must be above 0, not {order}")
    found = []
    for each in [parameters] if isinstance(parameters, Tensor) else parameters:
        if not isinstance(each, Tensor):
            raise DTypeError(f"expected a Parameter or a leaf tensor, not {describe(each)}")
        gradient, present = gradient_and_flag(each)
        if gradient is not None:
            found.append((gradient, present))
    with mg.no_grad():
        norm = _total_norm(
            [g if flag is None else mg.where(flag, g, 0) for g, flag in found], order
        )
        if attrs.flag("error_if_nonfinite", error_if_nonfinite):
            norm = checked(norm, mg.isfinite(norm), "the norm of the gradients is not finite")
        limit = checked(max_norm, mg.greater_equal(max_norm, 0), "max_norm must be 0 or more")
        factor = mg.minimum(mg.astype(limit, norm.dtype) / (norm + 1e-6), 1)
        for gradient, _ in found:
            assign(gradient, mg.astype(gradient * factor, gradient.dtype, copy=False))
    return norm
