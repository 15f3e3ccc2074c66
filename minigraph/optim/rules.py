"""The update rules."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.base.errors import AttrError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import explained
from minigraph.optim.groups import ParamGroup
from minigraph.optim.optimizer import Optimizer


class SGD(Optimizer):
    """Gradient descent. Weight decay is added to the gradient."""

    @explained
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        if attrs.flag("nesterov", nesterov) and not momentum:
            raise AttrError("nesterov needs a momentum above 0")
        super().__init__(
            params,
            {"lr": lr, "momentum": momentum, "weight_decay": weight_decay, "nesterov": nesterov},
        )

    def _initial(self, group: ParamGroup, zeros: dt.Array) -> dict[str, dt.Array]:
        return {"momentum_buffer": zeros} if group._uses("momentum") else {}

    def _update(
        self, group: ParamGroup, value: Tensor, gradient: Tensor, kept: Mapping[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if group._uses("weight_decay"):
            gradient = gradient + group["weight_decay"] * value
        if not group._uses("momentum"):
            return value - group["lr"] * gradient, {}
        velocity = group["momentum"] * kept["momentum_buffer"] + gradient
        direction = gradient + group["momentum"] * velocity if group._uses("nesterov") else velocity
        return value - group["lr"] * direction, {"momentum_buffer": velocity}


class Adam(Optimizer):
    """Adam. Weight decay is added to the gradient."""

    _dtypes = dt.FLOAT
    _decays_directly = False

    @explained
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        )

    def _initial(self, group: ParamGroup, zeros: dt.Array) -> dict[str, dt.Array]:
        return {"step": np.zeros(()), "exp_avg": zeros, "exp_avg_sq": zeros}

    def _update(
        self, group: ParamGroup, value: Tensor, gradient: Tensor, kept: Mapping[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        lr, (beta1, beta2) = group["lr"], group["betas"]
        if group._uses("weight_decay") and self._decays_directly:
            value = value * (1 - lr * group["weight_decay"])
        elif group._uses("weight_decay"):
            gradient = gradient + group["weight_decay"] * value
        step = kept["step"] + 1
        mean = kept["exp_avg"] + (1 - beta1) * (gradient - kept["exp_avg"])
        squares = beta2 * kept["exp_avg_sq"] + (1 - beta2) * gradient * gradient
        # Both averages start at zero, and these two factors undo that.
        step_size = mg.astype(lr / (1 - beta1**step), value.dtype)
        correction = mg.astype(mg.sqrt(1 - beta2**step), value.dtype)
        value = value - step_size * (mean / (mg.sqrt(squares) / correction + group["eps"]))
        return value, {"step": step, "exp_avg": mean, "exp_avg_sq": squares}


class AdamW(Adam):
    """Adam with weight decay that shrinks the parameters directly."""

    _decays_directly = True

    @explained
    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)
