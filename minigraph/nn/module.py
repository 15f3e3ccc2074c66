"""`Module`: a function together with its parameters."""

import os
import reprlib
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

from minigraph.capture.stand_ins import proxied
from minigraph.core.base.mode import is_tracing
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tensors.trace_queries import state_labels
from minigraph.nn import weights
from minigraph.nn.arguments import explained
from minigraph.ops.gradient_markers import stop_gradient

T = TypeVar("T")


class Module:
    """Subclass it, keep parameters and other modules in attributes, and define `forward`.

    Those in lists, tuples and dicts are found too.
    """

    # A trace sees modules as the user's own objects, since any of them may hold the user's code.
    _holds_users_code = True
    _shown: tuple[str, ...] = ()  # the attributes that `repr` shows

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no forward method")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            proxied(self)._label_members(state_labels())
        return self.forward(*args, **kwargs)

    def _label_members(self, labels: dict[int, tuple[Any, str]]) -> None:
        """The outermost module is called first, so each member gets its whole path, once."""
        if id(self) not in labels:
            for path, member in [*self._paths(), *self._parameter_paths().items()]:
                labels.setdefault(id(member), (member, path))

    @property
    def training(self) -> bool:
        return "_evaluating" not in vars(self)

    @training.setter
    def training(self, mode: bool) -> None:
        if attrs.flag("mode", mode):
            vars(self).pop("_evaluating", None)
        else:
            vars(self)["_evaluating"] = True

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in every submodule."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def _members(self, kind: type[T]) -> Iterator[tuple[str, T]]:
        for name in list(vars(self)):
            yield from _found_in(getattr(self, name), name, kind)

    def _paths(
        self, prefix: str = "", above: tuple[int, ...] = ()
    ) -> Iterator[tuple[str, "Module"]]:
        """Each module under each of its names. A reference back to a parent is not followed."""
        yield prefix, self
        above = (*above, id(self))
        for name, child in self._members(Module):
            if id(child) not in above:
                yield from child._paths(_joined(prefix, name), above)

    def _parameter_paths(self) -> dict[str, Parameter]:
        return {
            _joined(prefix, name): parameter
            for prefix, module in self._paths()
            for name, parameter in module._members(Parameter)
        }

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        return _unique(self._members(Module))

    def children(self) -> Iterator["Module"]:
        return (child for _, child in self.named_children())

    def named_modules(self) -> Iterator[tuple[str, "Module"]]:
        """This module, whose name is empty, and all below it."""
        return _unique(self._paths())

    def modules(self) -> Iterator["Module"]:
        return (module for _, module in self.named_modules())

    def named_parameters(self) -> Iterator[tuple[str, Parameter]]:
        """Every parameter, a shared one under its first name only."""
        return _unique(self._parameter_paths().items())

    def parameters(self) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters())

    def zero_grad(self) -> None:
        """Set each parameter's `.grad` to None."""
        for parameter in self.parameters():
            parameter.grad = None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or unfreeze every parameter that can have a gradient."""
        for parameter in self.parameters():
            if dt.within(parameter.dtype, dt.INEXACT):
                parameter.requires_grad_(requires_grad)
        return self

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of each parameter, a shared one under each of its names."""
        return {name: stop_gradient(each) for name, each in self._parameter_paths().items()}

    @explained
    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> weights.Unmatched:
        """Copy arrays into the parameters: all of them or, after an error, none.

        Without `strict`, names may be missing or unknown, and the result lists them.
        """
        return weights.restore(self._parameter_paths(), state_dict, strict)

    @explained
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `state_dict()` as a safetensors file. A failure leaves the old file as it was."""
        weights.write(path, {name: each.numpy() for name, each in self._parameter_paths().items()})

    @explained
    def load(self, path: str | os.PathLike[str], strict: bool = True) -> weights.Unmatched:
        """`load_state_dict` from a safetensors file."""
        return weights.restore(self._parameter_paths(), weights.read(path), strict)

    def extra_repr(self) -> str:
        """The settings that `repr` shows. A bias shows as whether there is one."""
        values = ((name, getattr(self, name)) for name in self._shown)
        return ", ".join(
            f"{name}={value is not None if name == 'bias' else value!r}" for name, value in values
        )

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        name, settings = type(self).__name__, self.extra_repr()
        if not (lines := [f"({key}): {child!r}" for key, child in self._members(Module)]):
            return f"{name}({settings})"
        body = "\n".join([settings, *lines] if settings else lines)
        return f"{name}(\n{textwrap.indent(body, '  ')}\n)"


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _found_in(value: Any, name: str, kind: type[T]) -> Iterator[tuple[str, T]]:
    if isinstance(value, kind):
        yield name, value
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _found_in(item, f"{name}.{key}", kind)


def _unique(named: Iterable[tuple[str, T]]) -> Iterator[tuple[str, T]]:
    first: dict[int, tuple[str, T]] = {}
    for name, item in named:
        first.setdefault(id(item), (name, item))
    return iter(first.values())
