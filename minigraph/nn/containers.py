"""Modules that hold other modules in order."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from minigraph.core.base.errors import BoundsError, DTypeError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located
from minigraph.nn.module import Module


class _Series(Module):
    """Each item is an attribute, which is named by its position unless it was given a name."""

    def _named(self) -> list[tuple[str, Module]]:
        return list(self._members(Module))

    def _put(self, name: str, module: Any) -> None:
        if not isinstance(module, Module):
            hint = "; call the class to make one" if isinstance(module, type) else ""
            problem = f"{type(self).__name__}: expected a Module, not {describe(module)}{hint}"
            raise DTypeError(located(problem))
        setattr(self, name, module)

    def _name_at(self, index: int) -> str:
        if not -len(self) <= index < len(self):
            raise BoundsError(located(f"index {index} is out of range for {len(self)} modules"))
        return self._named()[index][0]

    def append(self, module: Module) -> Self:
        position = len(self)
        while str(position) in vars(self):  # a slice keeps the names that its modules had
            position += 1
        self._put(str(position), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        for module in list(modules):
            self.append(module)
        return self

    def __len__(self) -> int:
        return len(self._named())

    def __iter__(self) -> Iterator[Module]:
        return (module for _, module in self._named())

    def __setitem__(self, index: int, module: Module) -> None:
        self._put(self._name_at(index), module)


class ModuleList(_Series):
    """A list of modules."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(modules or ())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ModuleList(list(self)[index])
        return getattr(self, self._name_at(index))


class Sequential(_Series):
    """Modules that run one after another. One dict in their place gives them names."""

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        named = modules[0] if len(modules) == 1 else None
        for name, module in named.items() if isinstance(named, Mapping) else enumerate(modules):
            self._put(str(name), module)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(self._named()[index]))
        return getattr(self, self._name_at(index))

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input
