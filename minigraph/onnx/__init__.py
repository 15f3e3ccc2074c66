"""ONNX both ways: `load`, `export`, and a `Backend` for ONNX's own tools."""

import importlib as _importlib
import typing as _typing

from minigraph.core.base.by_name import from_extra as _from_extra

# These need the onnx package, so they are loaded on first use.
if _typing.TYPE_CHECKING:
    from minigraph.onnx.exporting import export
    from minigraph.onnx.importing.backend import Backend
    from minigraph.onnx.importing.loading import load
_HOMES = {"Backend": "importing.backend", "export": "exporting", "load": "importing.loading"}

__all__ = ["Backend", "export", "load"]


def __getattr__(name: str) -> _typing.Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _from_extra("onnx", "onnx", f"{__name__}.{name}")
    return getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
