"""The Array API's inspection functions: its namespace and its devices."""

import sys
from types import ModuleType
from typing import Any

from minigraph.core.base.errors import AttrError
from minigraph.core.base.locations import located
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.spec import MAX_RANK
from minigraph.core.tensors.members import method
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.data_types import isdtype
from minigraph.ops.casts import check_device

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class NamespaceInfo:
    """The standard's inspection API."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> str:
        return "cpu"

    def devices(self) -> tuple[str, ...]:
        return ("cpu",)

    def default_dtypes(self, *, device: Any = None) -> dict[str, dt.DType]:
        check_device(device)
        return {
            "real floating": dt.float64,
            "complex floating": dt.complex128,
            "integral": dt.int64,
            "indexing": dt.int64,
        }

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, dt.DType]:
        """The standard's dtypes of a kind, by name. The half types are not among the standard's."""
        check_device(device)
        standard = {name: dt.named(name) for name in dt.ALL if name not in dt.HALF}
        return {name: d for name, d in standard.items() if kind is None or isdtype(d, kind)}


def __array_namespace_info__() -> NamespaceInfo:
    """The capabilities, devices and dtypes of this namespace."""
    return NamespaceInfo()


@method
def __array_namespace__(x: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    """The module that holds the Array API's functions."""
    if api_version is not None and api_version not in _VERSIONS:
        raise AttrError(located(f"api_version must be one of {_VERSIONS}, not {api_version!r}"))
    return sys.modules["minigraph"]


@method
def to_device(x: Tensor, device: Any, /, *, stream: Any = None) -> Tensor:
    """`x` itself, since the only device is "cpu"."""
    check_device(device)
    if stream is not None:
        raise AttrError(located(f"the CPU has no streams, so stream must be None, not {stream!r}"))
    return x
