"""Optimisers, with PyTorch's names and arithmetic.

All that changes between steps, the settings too, is live state. So a step that was traced once
stays right on every later run.
"""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core import attrs, context
from minigraph.core import dtypes as dt
from minigraph.core.builder import Binding
from minigraph.core.dispatch import place_in
from minigraph.core.errors import AttrError, DTypeError
from minigraph.core.explain import describe
from minigraph.core.state import State
from minigraph.core.tensor import PYTHON_NUMBER, Tensor, constant_data, traced, with_form
from minigraph.core.writes import assign
from minigraph.front.parameter import Parameter
from minigraph.nn.arguments import explained
from minigraph.nn.weights import fitted

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

_NUMBERS = ("lr", "momentum", "weight_decay", "eps", "betas")


def _state(array: Any) -> State:
    """A frozen parameter is a state that is still one after `pickle` or `deepcopy`."""
    return Parameter(array, requires_grad=False)


def _checked_numbers(name: str, value: Any) -> list[Any]:
    numbers = list(attrs.sequence(value)) if name == "betas" else [value]
    if name == "betas" and len(numbers) != 2:
        raise AttrError(f"betas must be a pair, not {value!r}")
    for position, number in enumerate(numbers):
        if isinstance(number, Tensor) and not number.ndim and constant_data(number) is None:
            continue  # known only when the graph runs
        numbers[position] = number = attrs.finite(name, number)
        if number < 0 or (name == "betas" and number >= 1):
            bounds = "0 or more, and below 1" if name == "betas" else "0 or more"
            raise AttrError(f"{name} must be {bounds}, not {value!r}")
    return numbers


class ParamGroup(MutableMapping[str, Any]):
    """Some parameters and their settings, as a dict. Under a trace, its numbers are tensors."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries: dict[str, Any] = {}
        for name, value in entries.items():
            context.quietly(self.__setitem__, name, value)

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in _NUMBERS:
            self._entries[name] = value
            return
        numbers = _checked_numbers(name, value)
        states = self._entries.setdefault(name, [_state(np.zeros(())) for _ in numbers])
        for state, number in zip(states, numbers, strict=True):
            assign(state, mg.asarray(number, dtype=dt.float64))

    def __getitem__(self, name: str) -> Any:
        if name not in _NUMBERS:
            return self._entries[name]
        numbers = tuple(
            with_form(state + 0, PYTHON_NUMBER) if context.builder.get() else state.item()
            for state in self._entries[name]
        )
        return numbers if name == "betas" else numbers[0]

    def __delitem__(self, name: str) -> None:
        del self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _uses(self, name: str) -> bool:
        """Whether a setting is on. A jit function traces again when that changes."""

        def read() -> bool:
            return bool(self._entries[name][0]._array if name in _NUMBERS else self._entries[name])

        if (builder := context.builder.get()) is not None:
            builder.bindings.append(Binding(name, read, read()))
        return read()


def _gradient(parameter: Tensor) -> tuple[Tensor | None, Tensor | None]:
    """The gradient and, if only a run can tell whether there is one, the flag that tells."""
    if (builder := context.builder.get()) is not None:
        place_in(builder, parameter)  # so that unfreezing it traces again
        leaf = parameter._leaf
        if leaf and constant_data(traced(place_in(builder, leaf._present))) is None:
            return leaf._total, leaf._present
    return parameter.grad, None


class Optimizer:
    """The base of the optimisers. `params` is parameters, or dicts of "params" and settings."""

    _dtypes = dt.INEXACT

    def __init__(self, params: Iterable[Any], defaults: Mapping[str, Any]) -> None:
        self.defaults = dict(defaults)
        self.param_groups: list[ParamGroup] = []
        self._kept: list[list[dict[str, State]]] = []  # for each parameter of each group
        if isinstance(params, Tensor) or not isinstance(params, Iterable):
            raise DTypeError(
                f"params must be a list, or model.parameters(), not {describe(params)}"
            )
        if not (given := list(params)):
            raise AttrError("params is empty")
        for group in given if isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)

    def _initial(self, group: ParamGroup, zeros: dt.Array) -> dict[str, dt.Array]:
        """What is kept for a parameter, before its first step."""
        raise NotImplementedError

    def _update(
        self, group: ParamGroup, value: Tensor, gradient: Tensor, kept: Mapping[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The parameter and what is kept for it, one step later."""
        raise NotImplementedError

    def _fresh(self, group: ParamGroup, parameter: Tensor) -> dict[str, State]:
        # Half types would lose small updates, and the squares of small gradients.
        zeros = np.zeros(parameter.shape, dt.widened(parameter.dtype))
        return {name: _state(array) for name, array in self._initial(group, zeros).items()}

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    @explained
    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise AttrError(f'a group must be a dict with "params", not {describe(param_group)}')
        given = param_group["params"]
        parameters = [given] if isinstance(given, Tensor) else list(given)
        seen = set(map(id, self._parameters()))
        for each in parameters:
            if not isinstance(each, Parameter) and not getattr(each, "_leaf", None):
                raise DTypeError(f"expected a Parameter or a leaf tensor, not {describe(each)}")
            if dt.within(each.dtype, dt.INEXACT) and not dt.within(each.dtype, self._dtypes):
                raise DTypeError(f"{type(self).__name__} cannot train a {each.dtype} parameter")
            if id(each) in seen:
                raise AttrError(f"a parameter is given twice: {describe(each)}")
            seen.add(id(each))
        group = ParamGroup({**self.defaults, **param_group, "params": parameters})
        self._kept.append([self._fresh(group, parameter) for parameter in parameters])
        self.param_groups.append(group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients or, without `set_to_none`, fill them with zeros."""
        for parameter in self._parameters():
            forget = set_to_none or parameter.grad is None
            parameter.grad = None if forget else mg.zeros_like(parameter)  # type: ignore[attr-defined]

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        if (builder := context.builder.get()) is not None:
            groups = self.param_groups
            builder.bindings.append(Binding("param_groups", lambda: groups[-1], groups[-1]))
        with mg.no_grad(), context.setting(context.profile, None):
            for group, states in zip(self.param_groups, self._kept, strict=True):
                for parameter, kept in zip(group["params"], states, strict=True):
                    self._step_one(group, parameter, kept)

    def _step_one(self, group: ParamGroup, parameter: Tensor, kept: dict[str, State]) -> None:
        gradient, present = _gradient(parameter)
        if gradient is None:
            return
        if not kept:  # momentum may have been switched on since
            kept.update(self._fresh(group, parameter))
        wide = (mg.astype(x, dt.widened(x.dtype), copy=False) for x in (parameter, gradient))
        value, changes = self._update(group, next(wide), next(wide), kept)
        for target, new in [(parameter, value), *((kept[n], x) for n, x in changes.items())]:
            new = mg.astype(new, target.dtype, copy=False)
            assign(target, new if present is None else mg.where(present, new, target))

    def state_dict(self) -> dict[str, Any]:
        """A copy of the state and settings, in which parameters are numbered in order."""
        states = enumerate(kept for group in self._kept for kept in group)
        numbers = iter(range(len(self._parameters())))
        return {
            "state": {
                number: {name: mg.stop_gradient(state) for name, state in kept.items()}
                for number, kept in states
                if kept
            },
            "param_groups": [
                {**group, "params": [next(numbers) for _ in group["params"]]}
                for group in self.param_groups
            ],
        }

    @explained
    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take up what `state_dict()` gave: all of it or, after an error, none."""
        if not isinstance(state_dict, Mapping) or {"state", "param_groups"} - state_dict.keys():
            raise AttrError('expected a dict with "state" and "param_groups"')
        saved_groups = state_dict["param_groups"]
        found, expected = (
            [len(g["params"]) for g in gs] for gs in (saved_groups, self.param_groups)
        )
        if found != expected:
            raise AttrError(f"the groups have {found} parameters; expected {expected}")
        settings, loaded = [], []
        for group, saved, states in zip(self.param_groups, saved_groups, self._kept, strict=True):
            if missing := sorted(self.defaults.keys() - saved.keys()):
                raise AttrError(f"this is another optimiser's state: it lacks {', '.join(missing)}")
            settings.append(new := ParamGroup({**saved, "params": group["params"]}))
            for parameter, number, kept in zip(new["params"], saved["params"], states, strict=True):
                fresh = self._fresh(new, parameter)
                given = state_dict["state"].get(number, fresh) if fresh else {}
                if given.keys() != fresh.keys():
                    raise AttrError(f"state {number} has {list(given)}; expected {list(fresh)}")
                for name, state in fresh.items():
                    value = fitted(f"{name} of state {number}", given[name], state)
                    loaded.append((kept, name, state, value))
        for group, new in zip(self.param_groups, settings, strict=True):
            group.update(new)
        for kept, name, state, value in loaded:
            assign(kept.setdefault(name, state), value)  # in place, since graphs hold these states

    def __repr__(self) -> str:
        groups = (", ".join(f"{n}={g[n]!r}" for n in self.defaults) for g in self.param_groups)
        return f"{type(self).__name__}({'; '.join(groups)})"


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
