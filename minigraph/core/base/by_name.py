"""What is looked up by name instead of imported: ops, and optional or slow packages."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from minigraph.core.base.errors import Error

# The functions that ops publish. This is how the core calls ops without importing any.
FUNCTIONS: dict[str, Callable[..., Any]] = {}

_PACKAGES = {
    "viz": '"pygraphviz>=2"',
    "weights": "safetensors",
    "onnx": "onnx",
    "dask": '"dask[array,distributed]"',
}


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""


def from_extra(extra: str, module: str, purpose: str) -> Any:
    """Import `module`, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the {extra} extra: in a checkout of minigraph, run "
            f'pip install ".[{extra}]", or anywhere, pip install {_PACKAGES[extra]}'
        ) from error


@functools.cache
def compat() -> Any:
    """The package, whole: a thread that imported one of its modules could find it half loaded."""
    return importlib.import_module("minigraph.compat")


@functools.cache
def scipy_compat() -> Any:
    """Our versions of SciPy's functions, which only a program that uses SciPy loads."""
    compat()
    return importlib.import_module("minigraph.compat.scipy")
