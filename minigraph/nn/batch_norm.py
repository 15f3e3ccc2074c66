"""Batch normalisation, and its running statistics."""

from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.base.explain import describe
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import product
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tensors.writes import assign
from minigraph.nn import weights
from minigraph.nn.arguments import count, explained, floats, fraction, shaped, widened
from minigraph.nn.module import Module
from minigraph.ops.checks.assertions import checked

_TOO_FEW = "training needs more than 1 value for each channel; use a larger batch, or eval()"


def _by_channel(name: str, given: Any, x: Tensor) -> Tensor:
    return widened(shaped(name, given, x.shape[1:2]))


def _against(line: Tensor, x: Tensor) -> Tensor:
    return line[(..., *[None] * (x.ndim - 2))]


def _update(running: Any, new: Tensor, momentum: Any) -> None:
    if not isinstance(running, Tensor | np.ndarray):
        raise DTypeError(
            f"running statistics are updated in place, which {describe(running)} cannot be"
        )
    with mg.no_grad():
        old = floats("a running statistic", running)
        moved = (1 - momentum) * widened(old) + momentum * new
        assign(old, mg.astype(moved, old.dtype, copy=False))


def _normalised(
    input: Any,
    running: tuple[Any, Any],
    weight: Any,
    bias: Any,
    training: bool,
    momentum: Any,
    eps: Any,
) -> Tensor:
    if (given := floats("input", input)).ndim < 2:
        raise ShapeError(f"input has shape {given.shape}; expected (batch, channels, ...)")
    x, eps = widened(given), attrs.finite("eps", eps)
    named = {"running_mean": running[0], "running_var": running[1], "weight": weight, "bias": bias}
    lines = {name: _by_channel(name, each, x) for name, each in named.items() if each is not None}
    is_tracked = running[0] is not None
    if is_tracked != (running[1] is not None) or not (training or is_tracked):
        raise AttrError("give both running_mean and running_var or, in training, neither")
    if training:
        axes, values = (0, *range(2, x.ndim)), product((x.shape[0], *x.shape[2:]))
        if isinstance(values, int) and values < 2:
            raise ShapeError(f"{_TOO_FEW}. The input has shape {x.shape}")
        centre = mg.mean(x, axis=axes)
        if not isinstance(values, int):
            centre = checked(centre, as_tensor(values) > 1, _TOO_FEW)
        # Taking any constant off changes nothing, and spares the gradient a pass over the batch.
        x = x - _against(origin := mg.stop_gradient(centre), x)
        mean = centre - origin
        variance = mg.mean(x * x, axis=axes) - mean * mean
        if is_tracked:
            _update(running[0], centre, momentum)
            _update(running[1], variance * (values / (values - 1)), momentum)
    else:
        mean, variance = lines["running_mean"], lines["running_var"]
    # One product and one sum, which a runtime can fold into the convolution before them.
    scale = lines.get("weight", 1) / mg.sqrt(variance + eps)
    result = x * _against(scale, x) + _against(lines.get("bias", 0) - mean * scale, x)
    return result if x.dtype == given.dtype else mg.astype(result, given.dtype)


@explained
def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Scale each channel, on axis 1, to mean 0 and variance 1, then apply `weight` and `bias`.

    Training uses the batch's statistics, and moves the running ones towards them by `momentum`.
    """
    running, momentum = (running_mean, running_var), fraction("momentum", momentum)
    return _normalised(input, running, weight, bias, training, momentum, eps)


class _BatchNorm(Module):
    _shown = ("num_features", "eps", "momentum", "affine", "track_running_stats")
    _optional = ("num_batches_tracked",)  # which early PyTorch did not save
    _shapes: dict[int, str]  # what may follow (batch, channels), by the input's rank

    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    @explained
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        self.num_features = size = count("num_features", num_features)
        self.eps, self.affine = attrs.finite("eps", eps), attrs.flag("affine", affine)
        self.momentum = None if momentum is None else fraction("momentum", momentum)
        self.track_running_stats = attrs.flag("track_running_stats", track_running_stats)
        ones, zeros = (weights.initial(make, dtype, size) for make in (mg.ones, mg.zeros))
        self.weight, self.bias = (ones, zeros) if affine else (None, None)
        start = {
            "running_mean": np.zeros(size, zeros.dtype),
            "running_var": np.ones(size, ones.dtype),
            "num_batches_tracked": np.zeros((), np.int64),
        }
        for name, array in start.items():
            self.register_buffer(name, array if track_running_stats else None)

    @explained
    def forward(self, input: Any) -> Tensor:
        if (x := as_tensor(input)).ndim not in self._shapes:
            shapes = (f"(batch, {self.num_features}{rest})" for rest in self._shapes.values())
            raise ShapeError(f"input has shape {x.shape}; expected {' or '.join(shapes)}")
        running, momentum = (self.running_mean, self.running_var), self.momentum
        is_tracking = self.training and self.track_running_stats
        if self.training and not is_tracking:
            running = None, None
        if is_tracking:
            batches = self.num_batches_tracked + 1
            momentum = 1 / mg.astype(batches, dt.float64) if momentum is None else momentum
        by_batch = self.training or running[0] is None
        result = _normalised(x, running, self.weight, self.bias, by_batch, momentum, self.eps)
        if is_tracking:
            assign(as_tensor(self.num_batches_tracked), batches)
        return result


class BatchNorm1d(_BatchNorm):
    """With a `momentum` of None, the running statistics are the mean over all batches."""

    _shapes = {2: "", 3: ", length"}  # noqa: RUF012


class BatchNorm2d(_BatchNorm):
    """With a `momentum` of None, the running statistics are the mean over all batches."""

    _shapes = {4: ", height, width"}  # noqa: RUF012
