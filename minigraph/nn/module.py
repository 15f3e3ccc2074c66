"""`Module`: a function together with its parameters."""

import os
import reprlib
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from minigraph.capture.stand_ins import proxied
from minigraph.core.base.errors import AttrError
from minigraph.core.base.locations import user_location
from minigraph.core.base.mode import is_tracing, quietly
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tensors.trace_queries import state_labels
from minigraph.nn import weights
from minigraph.nn.arguments import explained
from minigraph.nn.buffers import Buffer
from minigraph.ops.gradient_markers import stop_gradient

T = TypeVar("T")


class Module:
    """Subclass it, keep parameters and other modules in attributes, and define `forward`.

    Those in lists, tuples and dicts are found too.
    """

    # A trace sees modules as the user's own objects, since any of them may hold the user's code.
    _holds_users_code = True
    _shown: tuple[str, ...] = ()  # the attributes that `repr` shows
    _optional: tuple[str, ...] = ()  # the buffers that a checkpoint may lack
    # For each name that was registered as a buffer, whether it is saved. Never changed in place.
    _persistence: Mapping[str, bool] = {}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no forward method")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            proxied(self)._label_members(state_labels())
        return self.forward(*args, **kwargs)

    def _label_members(self, labels: dict[int, tuple[Any, str]]) -> None:
        """The outermost module is called first, so each member gets its whole path, once."""
        if id(self) not in labels:
            states = [*self._gathered(lambda module: module._members(Parameter)).items()]
            for path, member in [*self._paths(), *states]:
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

    def _gathered(self, own: Callable[["Module"], Iterable[tuple[str, T]]]) -> dict[str, T]:
        """What `own` finds in each module, by its path."""
        return {
            _joined(prefix, name): member
            for prefix, module in self._paths()
            for name, member in own(module)
        }

    def _own_parameters(self) -> list[tuple[str, Parameter]]:
        return [(name, x) for name, x in self._members(Parameter) if not isinstance(x, Buffer)]

    def _own_buffers(self) -> list[tuple[str, Any]]:
        """Any array that has since been assigned to a registered name counts too."""
        found = ((name, getattr(self, name, None)) for name in self._persistence)
        return [
            (name, x)
            for name, x in found
            if x is not None and (isinstance(x, Buffer) or not isinstance(x, Parameter))
        ]

    def _own_saved(self) -> list[tuple[str, Any]]:
        buffers = [(name, x) for name, x in self._own_buffers() if self._persistence[name]]
        return [*self._own_parameters(), *buffers]

    def _own_arrays(self) -> Iterable[tuple[str, Any]]:
        return *self._members(Tensor), *self._members(np.ndarray)

    def _checkpoint(self) -> dict[str, Tensor]:
        """What is saved, after a warning about the arrays that would be lost."""
        saved = self._gathered(Module._own_saved)
        known = {id(x) for x in (*saved.values(), *self.buffers())}
        arrays = self._gathered(Module._own_arrays)
        if lost := [path for path, x in arrays.items() if id(x) not in known]:
            where = user_location()
            message = (
                f"the checkpoint leaves out {weights.listed(lost)}. To save an array, make it a "
                "Parameter or call register_buffer(name, array); if it need not be saved, call "
                "register_buffer(name, array, persistent=False)"
            )
            warnings.warn_explicit(message, UserWarning, where.file, where.line)
        return {path: as_tensor(x) for path, x in saved.items()}

    def _restore(self, given: Mapping[str, Any], strict: bool) -> weights.Unmatched:
        for module in self.modules():
            for name, x in module._own_saved():
                if not isinstance(x, Parameter):  # it may share its memory with the user's data
                    setattr(module, name, quietly(Buffer, x))
        optional = self._gathered(lambda module: ((name, None) for name in module._optional))
        return weights.restore(self._gathered(Module._own_saved), given, strict, optional)

    @explained
    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        """Keep a copy of an array, or None, as an attribute that is saved but is not trained.

        As with a parameter, graphs read its present value, and may update it in place.
        """
        if not isinstance(name, str) or not name or "." in name:
            raise AttrError(f"name must be a string that is not empty and has no dot, not {name!r}")
        if hasattr(self, name) and name not in self._persistence:
            raise AttrError(f"the module has an attribute {name!r} already")
        persistent = attrs.flag("persistent", persistent)
        is_ready = tensor is None or isinstance(tensor, Buffer)
        setattr(self, name, tensor if is_ready else Buffer(tensor))
        self._persistence = {**self._persistence, name: persistent}

    def named_buffers(self) -> Iterator[tuple[str, Tensor]]:
        """Every buffer, a shared one under its first name only."""
        return _unique(self._gathered(Module._own_buffers).items())

    def buffers(self) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers())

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
        return _unique(self._gathered(Module._own_parameters).items())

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
        """A copy of each parameter and persistent buffer, a shared one under each of its names."""
        return {name: stop_gradient(each) for name, each in self._checkpoint().items()}

    @explained
    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> weights.Unmatched:
        """Copy arrays into the parameters and buffers: all of them or, after an error, none.

        Without `strict`, names may be missing or unknown, and the result lists them.
        """
        return self._restore(state_dict, strict)

    @explained
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `state_dict()` as a safetensors file. A failure leaves the old file as it was."""
        weights.write(path, {name: each.numpy() for name, each in self._checkpoint().items()})

    @explained
    def load(self, path: str | os.PathLike[str], strict: bool = True) -> weights.Unmatched:
        """`load_state_dict` from a safetensors file."""
        return self._restore(weights.read(path), strict)

    def extra_repr(self) -> str:
        """The settings that `repr` shows. A bias shows as whether there is one."""
        values = {name: getattr(self, name) for name in self._shown}
        if not isinstance(values.get("bias", False), bool):
            values["bias"] = values["bias"] is not None
        return ", ".join(f"{name}={value!r}" for name, value in values.items())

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
