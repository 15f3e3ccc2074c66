"""Sending the SciPy calls that are covered to our ops. `compat/scipy` has what they compute."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigraph.capture.interception.ownership import is_scipys, module_of
from minigraph.capture.stand_ins import StandIn
from minigraph.core.base.by_name import compat, scipy_compat
from minigraph.core.base.errors import CallError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.locks import cached_property
from minigraph.core.base.mode import current_mode, is_tracing
from minigraph.core.tensors.tensor import Tensor

if TYPE_CHECKING:
    from minigraph.capture.interception.interceptor import Interceptor
    from minigraph.capture.interception.journal import ReadOrigin

_MULTIVARIATE = "multivariate_normal"
# The functions, classes and methods that change nothing, so that a loop or `vmap` may call them.
_READERS = {
    "scipy.sparse": re.compile(
        r"(bsr|coo|csc|csr|dia|dok|lil|eye|diags|block)_(array|matrix)|to(bsr|coo|csc|csr|array)"
        r"|eye|identity|diags|spdiags|kron|kronsum|bmat|block_diag|[hv]stack|issparse|astype|copy"
        r"|transpose|dot|multiply|diagonal|sum|__(r?(add|sub|mul|matmul)|truediv|neg|getitem)__"
    ),
    "scipy.stats": re.compile(
        r"(log)?(pdf|pmf|cdf|sf)|ppf|isf|mean|median|var|std|entropy|interval|support|whiten"
        r"|__call__|freeze"
    ),
}


class Package(StandIn):
    """One of SciPy's modules, whose covered members are substituted."""

    def __init__(self, interceptor: Interceptor, real: types.ModuleType) -> None:
        super().__init__(real)
        self._interceptor = interceptor

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._real, name)
        is_followed = isinstance(found, types.ModuleType) or is_covered(found)
        return self._interceptor.substitute(found) if is_followed else found


class Frozen(StandIn):
    """A distribution that the function froze. SciPy's own is made only for what is not covered."""

    def __init__(self, family: Any, args: Any, kwds: Any, make: Callable[[], Any]) -> None:
        if _is_multivariate(family):  # SciPy factorises `cov` at once, and sees no later write
            args = *args[:1], *map(_snapshot, args[1:])
            kwds = {name: _snapshot(x) if name == "cov" else x for name, x in kwds.items()}
        vars(self).update(_family=family, args=args, kwds=kwds, _make=make)

    @cached_property
    def _real(self) -> Any:
        title = "handing on a frozen distribution"
        return compat().calls.call_on_data(title, self._family, self.args, self.kwds)

    @cached_property
    def _substitute(self) -> Any:
        return self._make()

    def __getattr__(self, name: str) -> Any:
        if _is_covered_method(self._family, name):
            return functools.partial(_at_points, self, name)
        return getattr(self._substitute, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "random_state":
            problem = f"a trace cannot follow a change to `{name}` of a frozen distribution"
            raise TraceError(located(f"{problem}.\n  Freeze a new one."))
        setattr(self._substitute, name, value)


def _snapshot(value: Any) -> Any:
    return value.copy() if isinstance(value, Tensor | np.ndarray) else value


def _is_multivariate(family: Any) -> bool:
    return bool(scipy_compat().table.family_name(family) == _MULTIVARIATE)


def _at_points(frozen: Frozen, method: str, /, *args: Any, **kwargs: Any) -> Any:
    if len(points := [*args, *kwargs.values()]) != 1 or kwargs.keys() - {"x", "k"}:
        raise CallError(located(f"{method} of a frozen distribution takes only the points"))
    parameters = {name: value for name, value in frozen.kwds.items() if name != "seed"}
    return _call_method(frozen._family, method, (*points, *frozen.args), parameters)


def _family_of(frozen: Any) -> Any:
    """The distribution that one of SciPy's frozen ones was made from, or None."""
    table, kind = scipy_compat().table, frozen.__class__.__name__
    if kind == f"{_MULTIVARIATE}_frozen":
        return table.member("stats", _MULTIVARIATE)
    is_frozen = kind in ("rv_frozen", "rv_continuous_frozen", "rv_discrete_frozen")
    name = is_frozen and table.family_name(frozen.dist)
    return table.member("stats", name) if name else None


def _is_covered_method(family: Any, method: str) -> bool:
    table = scipy_compat().table
    return f"stats.{table.family_name(family)}.{method}" in table.COVERED


def _call_method(family: Any, method: str, args: Any, kwargs: Any) -> Any:
    table = scipy_compat().table
    name = f"stats.{table.family_name(family)}.{method}"
    return table.call_scipy(name, getattr(family, method), args, kwargs)


def is_covered(value: Any) -> bool:
    """Whether it is a function that is covered, or a distribution with methods that are."""
    if not is_scipys(value) or isinstance(value, type | types.ModuleType):
        return False
    table = scipy_compat().table
    return bool(table.function_name(value) or table.family_name(value) or _family_of(value))


def only_reads(function: Any) -> bool:
    if not is_scipys(function):
        return False
    names = _READERS.get(".".join(module_of(function).split(".")[:2]))
    return bool(names and names.fullmatch(str(getattr(function, "__name__", ""))))


def has_version(function: Any) -> bool:
    """Whether a call of it may be covered, so that SciPy's code is not to be traced into."""
    if not is_scipys(function):
        return False
    return is_covered(getattr(function, "__self__", function)) or only_reads(function)


def covered_call(
    interceptor: Interceptor,
    real: Any,
    receiver: ReadOrigin | None,
    name: str,
    given: tuple[Any, dict[str, Any]],
    as_library: Callable[[], Any],
) -> Any:
    """The result of a call of SciPy, or NotImplemented. `as_library` makes it as any other."""
    if not is_scipys(real) or not (is_tracing() or current_mode().differentiating):
        return NotImplemented

    def plain(value: Any) -> Any:
        return compat().calls.mapped(interceptor.for_numpy, value)

    table, sparse = scipy_compat().table, scipy_compat().sparse
    if receiver is None:
        function = table.function_name(real)
        return table.call_scipy(function, real, *plain(given)) if function else NotImplemented
    owner = interceptor.journal.values[receiver.register]
    if table.family_name(owner):
        if name in ("__call__", "freeze"):
            args, kwargs = plain(given)
            return Frozen(owner, args, kwargs, as_library)
        is_ours = _is_covered_method(owner, name)
        return _call_method(owner, name, *plain(given)) if is_ours else NotImplemented
    # What an object holds is read through its proxy, so that each call of `jit` reads it again.
    proxy = interceptor.substitute_at(receiver)
    if (family := _family_of(proxy)) and _is_covered_method(family, name):
        args, kwargs = plain(given)
        if _is_multivariate(family):
            return scipy_compat().multivariate_normal.of_frozen(proxy, name, *args, **kwargs)
        frozen = Frozen(family, plain(proxy.args), plain(proxy.kwds), as_library)
        return _at_points(frozen, name, *args, **kwargs)
    if len(given[0]) == 1 and sparse.is_product(name.strip("_"), owner, *given[0]):
        return sparse.product(proxy, *given[0], on_left=True)
    return NotImplemented
