"""What all optimisers share: groups, steps, and saving their state."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.base.errors import AttrError, DTypeError
from minigraph.core.base.explain import describe
from minigraph.core.base.locks import uninterrupted
from minigraph.core.base.mode import in_mode, is_tracing
from minigraph.core.gradients.leaves import gradient_and_flag, leaf_of
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.state import State
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tensors.trace_queries import guarded
from minigraph.core.tensors.writes import assign
from minigraph.nn.arguments import explained
from minigraph.nn.module import Module
from minigraph.nn.weights import fitted
from minigraph.optim.groups import ParamGroup, frozen_state


class Optimizer:
    """The base of the optimisers. `params` is parameters, or dicts of "params" and settings."""

    _dtypes = dt.INEXACT

    def __init__(self, params: Iterable[Any], defaults: Mapping[str, Any]) -> None:
        self.defaults = dict(defaults)
        self.param_groups: list[ParamGroup] = []
        self._kept: list[list[dict[str, State]]] = []  # for each parameter of each group
        if isinstance(params, Tensor | Module) or not isinstance(params, Iterable):
            raise DTypeError(
                f"params must be a list, or model.parameters(), not {describe(params)}"
            )
        if not (given := list(params)):
            raise AttrError("params is empty")
        for group in given if isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)

    def _initial(self, group: ParamGroup, zeros: dt.Array) -> dict[str, dt.Array]:
        """A parameter's optimiser state before its first step."""
        raise NotImplementedError

    def _update(
        self, group: ParamGroup, value: Tensor, gradient: Tensor, kept: Mapping[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The parameter and its optimiser state after one step."""
        raise NotImplementedError

    def _fresh(self, group: ParamGroup, parameter: Tensor) -> dict[str, State]:
        # Half types would lose small updates, and the squares of small gradients.
        zeros = np.zeros(parameter.shape, dt.widened(parameter.dtype))
        return {name: frozen_state(array) for name, array in self._initial(group, zeros).items()}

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
            if not isinstance(each, Parameter) and not (isinstance(each, Tensor) and leaf_of(each)):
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
            parameter.grad = None if forget else mg.zeros_like(parameter)

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        groups = self.param_groups
        guarded("param_groups", lambda: groups[-1])
        whole = nullcontext() if is_tracing() else uninterrupted()
        with whole, mg.no_grad(), in_mode(profile=None):
            for group, states in zip(self.param_groups, self._kept, strict=True):
                for parameter, kept in zip(group["params"], states, strict=True):
                    self._step_one(group, parameter, kept)

    def _step_one(self, group: ParamGroup, parameter: Tensor, kept: dict[str, State]) -> None:
        gradient, present = gradient_and_flag(parameter)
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
        found = [len(group["params"]) for group in saved_groups]
        expected = [len(group["params"]) for group in self.param_groups]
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
