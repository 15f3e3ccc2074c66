"""Weights: their initial values, copying them into parameters, and safetensors files."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import minigraph as mg
from minigraph.core.base.atomic_files import replacing
from minigraph.core.base.by_name import from_extra
from minigraph.core.base.errors import AttrError, DTypeError, Error, GraphFileError
from minigraph.core.base.explain import describe
from minigraph.core.base.mode import quietly
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tensors.writes import assign
from minigraph.nn.arguments import shaped

_STORED = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_MOST_NAMES = 8  # in a message


class Unmatched(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def initial(make: Callable[..., Tensor], dtype: Any, *args: Any) -> Parameter:
    """A new parameter. Its values are computed at once, even while a graph is being built."""
    dtype = "float32" if dtype is None else dtype
    return quietly(lambda: Parameter(make(*args, dtype=dtype)))


def weight_and_bias(
    shape: tuple[int, ...], outputs: int, bias: bool, dtype: Any
) -> tuple[Parameter, Parameter | None]:
    """Both are uniform within 1 / sqrt(the number of inputs that one output has)."""
    inputs = math.prod(shape[1:])
    bound = 1 / math.sqrt(inputs) if inputs else 0.0
    weight = initial(mg.random.uniform, dtype, -bound, bound, shape)
    return weight, initial(mg.random.uniform, dtype, -bound, bound, (outputs,)) if bias else None


def fitted(name: str, given: Any, target: Tensor) -> Tensor:
    """A copy of `given` that can be written over `target`."""
    try:
        tensor = as_tensor(given)
    except Error as error:
        raise DTypeError(f"{name} is no array of numbers, but {describe(given)}") from error
    if not dt.same_kind(tensor.dtype, target.dtype):
        raise DTypeError(f"{name} has dtype {tensor.dtype}, which {target.dtype} cannot hold")
    with mg.no_grad():
        return mg.astype(shaped(name, tensor, target.shape), target.dtype)


def restore(
    parameters: Mapping[str, Tensor],
    given: Mapping[str, Any],
    strict: bool,
    optional: Iterable[str],
) -> Unmatched:
    if not isinstance(given, Mapping):
        raise DTypeError(f"expected a dict from names to arrays, not {describe(given)}")
    # A shared parameter needs only one of its names, which is all that some files keep.
    covered = {id(parameters[name]) for name in (*given, *optional) if name in parameters}
    unmatched = Unmatched(
        [name for name, parameter in parameters.items() if id(parameter) not in covered],
        [name for name in given if name not in parameters],
    )
    if strict and any(unmatched):
        kinds = zip(("missing", "unexpected"), unmatched, strict=True)
        problems = "; ".join(f"{kind} {listed(names)}" for kind, names in kinds if names)
        raise AttrError(f"the weights do not match the module: {problems}")
    values = {
        name: fitted(repr(name), given[name], parameter)
        for name, parameter in parameters.items()
        if name in given
    }
    for name, value in values.items():
        assign(parameters[name], value)
    return unmatched


def listed(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(repr, names[:_MOST_NAMES])) + rest


def _safetensors(module: str = "safetensors") -> Any:
    return from_extra("weights", module, "a weight file")


def write(path: str | os.PathLike[str], arrays: dict[str, dt.Array]) -> None:
    for name, array in arrays.items():
        if not dt.within(array.dtype, tuple(_STORED.values())):
            raise DTypeError(f"{name!r} has dtype {array.dtype}, which safetensors cannot store")
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    # Some readers insist on the format, which says whose layouts the weights have.
    data = _safetensors("safetensors.numpy").save(arrays, metadata={"format": "pt"})
    with replacing(path) as file:
        file.write(data)


def read(path: str | os.PathLike[str]) -> dict[str, dt.Array]:
    safetensors = _safetensors()
    try:
        entries = safetensors.deserialize(Path(path).read_bytes())
    except safetensors.SafetensorError as error:
        raise GraphFileError(f"{path} is damaged, or is no safetensors file: {error}") from None
    arrays = {}
    for name, entry in sorted(entries):
        if (stored := entry["dtype"]) not in _STORED:
            raise DTypeError(f"{name!r} in {path} has dtype {stored}, which minigraph lacks")
        flat = np.frombuffer(entry["data"], dt.named(_STORED[stored]))
        arrays[name] = flat.reshape(entry["shape"])
    return arrays
