"""Losses."""

from typing import Any

import minigraph as mg
from minigraph.core.base.errors import DTypeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice, explained, floats, fraction, nonnegative, shaped, widened
from minigraph.nn.module import Module

_REDUCTIONS = ("mean", "sum", "none")


def _reduced(losses: Tensor, reduction: str, shares: Tensor | None = None) -> Tensor:
    """`shares` is how much each loss counts in the mean."""
    if choice("reduction", reduction, _REDUCTIONS) == "none":
        return losses
    if reduction == "sum":
        return mg.sum(losses)
    return mg.mean(losses) if shares is None else mg.sum(losses) / mg.sum(shares)


@explained
def mse_loss(input: Any, target: Any, *, reduction: str = "mean") -> Tensor:
    """The squared difference. The shapes must be equal: `(n, 1)` against `(n,)` is an error."""
    x = floats("input", input)
    difference = x - shaped("target", target, x.shape)
    losses = _reduced(mg.square(widened(difference)), reduction)
    return mg.astype(losses, difference.dtype, copy=False)


class MSELoss(Module):
    _shown = ("reduction",)

    @explained
    def __init__(self, *, reduction: str = "mean") -> None:
        self.reduction = choice("reduction", reduction, _REDUCTIONS)

    def forward(self, input: Any, target: Any) -> Tensor:
        return mse_loss(input, target, reduction=self.reduction)


def _label_losses(
    nll: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, smoothing: float
) -> tuple[Tensor, Tensor]:
    """The loss for each class index, and its share in the mean. Classes are the last axis."""
    labels = mg.astype(shaped("a target of class indices", target, nll.shape[:-1]), dt.int64)
    counted = labels != attrs.integer("ignore_index", ignore_index)
    labels = nonnegative("a label", mg.where(counted, labels, 0))
    losses = mg.take_along_axis(nll, labels[..., None])[..., 0]
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * mg.mean(nll, axis=-1)
    shares = mg.astype(counted, nll.dtype)
    return mg.where(counted, losses, 0), shares if weight is None else shares * weight[labels]


@explained
def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of logits of shape `(classes,)` or `(batch, classes, ...)`.

    `target` holds class indices, without the axis of classes, or probabilities of that same shape.
    """
    logits, target = floats("input", input), as_tensor(target)
    if not logits.ndim:
        raise ShapeError("input needs an axis of classes, but is 0-d")
    axis, smoothing = min(1, logits.ndim - 1), fraction("label_smoothing", label_smoothing)
    nll = -mg.log_softmax(mg.moveaxis(widened(logits), axis, -1))
    if weight is not None:
        weight = mg.astype(shaped("weight", weight, nll.shape[-1:]), nll.dtype)
        nll = nll * weight
    if dt.within(target.dtype, dt.INTEGER):
        losses, shares = _label_losses(nll, target, weight, ignore_index, smoothing)
        return mg.astype(_reduced(losses, reduction, shares), logits.dtype, copy=False)
    if not dt.within(target.dtype, dt.FLOAT):
        raise DTypeError(f"target must hold class indices or probabilities, not {target.dtype}")
    target = shaped("target holds floats, so probabilities, and", target, logits.shape)
    losses = mg.sum(nll * mg.moveaxis(target, axis, -1), axis=-1)
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * mg.mean(nll, axis=-1)
    return mg.astype(_reduced(losses, reduction), logits.dtype, copy=False)


class _Weighted(Module):
    """A loss whose weights are buffers, as in PyTorch. A checkpoint need not have them."""

    _optional = ("weight", "pos_weight")
    weight: Any
    pos_weight: Any

    def _keep(self, **weights: Any) -> None:
        """They are not copied, so the caller can go on changing them."""
        vars(self).update(weights)
        self._persistence = dict.fromkeys(weights, True)


class CrossEntropyLoss(_Weighted):
    _shown = ("ignore_index", "reduction", "label_smoothing")

    @explained
    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        self._keep(weight=weight)
        self.ignore_index = attrs.integer("ignore_index", ignore_index)
        self.reduction = choice("reduction", reduction, _REDUCTIONS)
        self.label_smoothing = fraction("label_smoothing", label_smoothing)

    def forward(self, input: Any, target: Any) -> Tensor:
        return cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


def _scaling(name: str, given: Any, x: Tensor) -> Tensor:
    factor = mg.astype(given, x.dtype)
    sizes = zip(factor.shape[::-1], x.shape[::-1], strict=False)
    if factor.ndim > x.ndim or any(differ(a, b) and differ(a, 1) for a, b in sizes):
        raise ShapeError(f"{name} has shape {factor.shape}, which does not broadcast to {x.shape}")
    return factor


@explained
def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
) -> Tensor:
    """The cross-entropy of `sigmoid(input)` with probabilities of the same shape.

    `weight` scales each loss, and `pos_weight` its part for the positive class. Both broadcast.
    """
    logits = floats("input", input)
    x = widened(logits)
    y = mg.astype(shaped("target", target, x.shape), x.dtype, copy=False)
    positive = y if pos_weight is None else y * _scaling("pos_weight", pos_weight, x)
    losses = positive * mg.logaddexp(0, -x) + (1 - y) * mg.logaddexp(0, x)
    if weight is not None:
        losses = losses * _scaling("weight", weight, x)
    return mg.astype(_reduced(losses, reduction), logits.dtype, copy=False)


class BCEWithLogitsLoss(_Weighted):
    _shown = ("reduction",)

    @explained
    def __init__(
        self, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
    ) -> None:
        self._keep(weight=weight, pos_weight=pos_weight)
        self.reduction = choice("reduction", reduction, _REDUCTIONS)

    def forward(self, input: Any, target: Any) -> Tensor:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )
