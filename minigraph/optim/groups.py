"""The settings of a group of parameters, kept as live state."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.base.errors import AttrError
from minigraph.core.base.mode import is_tracing, quietly
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.state import State
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, array_of, constant_data, with_form
from minigraph.core.tensors.trace_queries import guarded
from minigraph.core.tensors.writes import assign

_NUMBERS = ("lr", "momentum", "weight_decay", "eps", "betas")


def frozen_state(array: Any) -> State:
    """Live state as a frozen parameter, which stays live state after `pickle` or `deepcopy`."""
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
            quietly(self.__setitem__, name, value)

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in _NUMBERS:
            self._entries[name] = value
            return
        numbers = _checked_numbers(name, value)
        states = self._entries.setdefault(name, [frozen_state(np.zeros(())) for _ in numbers])
        for state, number in zip(states, numbers, strict=True):
            assign(state, mg.asarray(number, dtype=dt.float64))

    def __getitem__(self, name: str) -> Any:
        if name not in _NUMBERS:
            return self._entries[name]
        numbers = tuple(
            with_form(state + 0, PYTHON_NUMBER) if is_tracing() else state.item()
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
            entry = self._entries[name]
            return bool(array_of(entry[0]) if name in _NUMBERS else entry)

        return guarded(name, read)
