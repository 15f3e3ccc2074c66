"""Schedules for the learning rate. Their count is live state, so a step may be compiled.

Each makes the next rate from the present one, so several can act on one optimiser.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.base.explain import describe
from minigraph.core.base.mode import in_mode, is_tracing
from minigraph.core.graph import attrs
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, with_form
from minigraph.core.tensors.trace_queries import guarded
from minigraph.core.tensors.writes import assign
from minigraph.nn.arguments import count, explained
from minigraph.optim.groups import frozen_state
from minigraph.optim.optimizer import Optimizer

__all__ = ["CosineAnnealingLR", "LRScheduler", "StepLR"]


def __dir__() -> list[str]:
    return __all__


def _rate(name: str, value: Any) -> float:
    if (number := attrs.finite(name, value)) < 0:
        raise AttrError(f"{name} must be 0 or more, not {number}")
    return number


def _period(name: str, value: Any) -> int:
    return count(name, value, 1)


_CHECKS = {"step_size": _period, "T_max": _period, "gamma": _rate, "eta_min": _rate}


class LRScheduler:
    """The base of the schedules. With a `last_epoch`, one goes on from an optimiser's state."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1, **settings: Any) -> None:
        if not isinstance(optimizer, Optimizer):
            raise DTypeError(f"expected an optimiser, not {describe(optimizer)}")
        self.optimizer, self._names = optimizer, tuple(settings)
        vars(self).update({name: _CHECKS[name](name, value) for name, value in settings.items()})
        epoch = count("last_epoch", last_epoch, -1) + 1
        if epoch and not all("initial_lr" in group for group in optimizer.param_groups):
            raise AttrError(
                'with a last_epoch, each group needs the "initial_lr" that it was saved with'
            )
        self.base_lrs = [g.setdefault("initial_lr", g["lr"]) for g in optimizer.param_groups]
        self._epoch = frozen_state(np.array(epoch, np.int64))

    def _next(self, epoch: Tensor, rate: Any, group: int) -> Tensor:
        """The rate of a group from `epoch` on, given its rate before."""
        raise NotImplementedError

    def _setting(self, name: str) -> Any:
        """A `jit` function is traced again when it changes."""
        return guarded(name, lambda: getattr(self, name))

    @property
    def last_epoch(self) -> Any:
        """The number of steps so far."""
        return with_form(self._epoch + 0, PYTHON_NUMBER) if is_tracing() else self._epoch.item()

    def get_last_lr(self) -> list[Any]:
        """The present rate of each group."""
        return [group["lr"] for group in self.optimizer.param_groups]

    @explained
    def step(self) -> None:
        """Set each group's rate for the next epoch."""
        groups = self.optimizer.param_groups
        guarded("param_groups", lambda: groups[-1])
        with in_mode(profile=None):
            epoch = self._epoch + 1
            rates = [self._next(epoch, group["lr"], i) for i, group in enumerate(groups)]
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate
            assign(self._epoch, epoch)

    def state_dict(self) -> dict[str, Any]:
        """The settings and the count. The present rates are in the optimiser's state."""
        settings = {name: getattr(self, name) for name in self._names}
        return {**settings, "base_lrs": list(self.base_lrs), "last_epoch": self.last_epoch}

    @explained
    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take up what `state_dict()` gave: all of it or, after an error, none."""
        expected = [*self._names, "base_lrs", "last_epoch"]
        if not isinstance(state_dict, Mapping) or not state_dict.keys() >= set(expected):
            raise AttrError(f"expected a dict with {', '.join(expected)}")
        settings = {name: _CHECKS[name](name, state_dict[name]) for name in self._names}
        base_lrs = [_rate("base_lrs", rate) for rate in state_dict["base_lrs"]]
        assign(self._epoch, mg.asarray(count("last_epoch", state_dict["last_epoch"])))
        vars(self).update(settings, base_lrs=base_lrs)


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` after every `step_size` steps."""

    @explained
    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, last_epoch, step_size=step_size, gamma=gamma)
        for number, group in enumerate(optimizer.param_groups if last_epoch >= 0 else ()):
            group["lr"] = self._next(self._epoch, group["lr"], number)

    def _next(self, epoch: Tensor, rate: Any, group: int) -> Tensor:
        is_due = epoch % self._setting("step_size") == 0
        return rate * mg.where(is_due, self._setting("gamma"), 1.0)


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine in `T_max` steps, then raises it again."""

    @explained
    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, last_epoch, T_max=T_max, eta_min=eta_min)

    def _next(self, epoch: Tensor, rate: Any, group: int) -> Tensor:
        steps, lowest, highest = map(self._setting, ("T_max", "eta_min", "base_lrs"))
        if group >= len(highest):
            raise AttrError(f"group {group} was added after the schedule was made; make a new one")
        before, now = (1 + mg.cos(math.pi * each / steps) for each in (epoch - 1, epoch))
        # At the bottom the rate no longer says how high it was.
        is_bottom = (epoch - 1) % (2 * steps) == steps
        rising = rate + (highest[group] - lowest) * now / 2
        return mg.where(
            is_bottom, rising, lowest + (rate - lowest) * now / mg.where(is_bottom, 1, before)
        )
