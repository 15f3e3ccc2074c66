"""The table of the SciPy functions that are covered, and how the real ones are recognised."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from minigraph.compat.calls import call_covered, call_on_data, tensors_in
from minigraph.compat.operands import converted
from minigraph.compat.table import NotCovered
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])

# By their names under `scipy`, such as "linalg.solve" and "stats.norm.logpdf".
COVERED: dict[str, Callable[..., Any]] = {}
_PACKAGES = ("special", "linalg", "spatial.distance")


def covers(name: str) -> Callable[[F], F]:
    """Register a function, which has SciPy's signature, as what this name does on tensors."""

    def register(function: F) -> F:
        COVERED[name] = function
        return function

    return register


def member(package: str, name: str) -> Any:
    """What one of SciPy's packages has under a name, if the user has imported it."""
    return getattr(sys.modules.get(f"scipy.{package}"), name, None)


def function_name(function: Any) -> str | None:
    """The name under which one of SciPy's functions is covered, if it is."""
    name = getattr(function, "__name__", "")
    packages = (each for each in _PACKAGES if f"{each}.{name}" in COVERED)
    return next((f"{each}.{name}" for each in packages if member(each, name) is function), None)


def family_name(distribution: Any) -> str | None:
    """The name of a distribution, such as `scipy.stats.norm`, whose density is covered."""
    name = distribution.__class__.__name__.removesuffix("_gen")
    is_covered = any(f"stats.{name}.{method}" in COVERED for method in ("logpdf", "logpmf"))
    return name if is_covered and distribution.__class__ is type(member("stats", name)) else None


def call_scipy(name: str, real: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """What `scipy.<name>(*args, **kwargs)` gives. `real` is SciPy's own function."""
    if any(True for _ in tensors_in((args, kwargs))):
        return call_covered(f"scipy.{name}", COVERED[name], real, args, kwargs)
    return call_on_data(f"scipy.{name}", real, args, kwargs)


def as_real(x: Any) -> Tensor:
    if (x := as_tensor(x)).dtype.kind == "c":
        raise NotCovered("complex values")
    return x


def as_double(x: Any) -> Tensor:
    return converted(as_real(x), dt.float64)
