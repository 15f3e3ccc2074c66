"""Values that a trace cannot follow, such as a clock's. They may be shown, and nothing more."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, NoReturn

from minigraph.capture.texts import formatted, postponed
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import is_tracing
from minigraph.core.tracing.builder import current_builder

if TYPE_CHECKING:
    from minigraph.capture.interception.libraries import Libraries

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_REFUSED = (
    *("bool", "int", "float", "complex", "index", "array", "len", "iter", "hash", "fspath"),
    *("eq", "ne", "lt", "le", "gt", "ge", "contains"),
)


def refusal(source: str) -> TraceError:
    problem = f"the value of {source} cannot be followed by a trace"
    use = "here it would reach a result, a branch or stored state"
    way_out = "Get it outside the function, and pass it in."
    return TraceError(located(f"{problem}, and {use}.\n  {way_out}"))


class Unfollowed:
    """What a register will hold after the run. `source` names it, or says why it is not known."""

    def __init__(self, libraries: Libraries, register: int, source: str | TraceError) -> None:
        self._libraries, self._register, self._source = libraries, register, source

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise refusal(self._source) if isinstance(self._source, str) else self._source

    def _then(self, function: Any, /, *args: Any, **kwargs: Any) -> Unfollowed:
        return self._libraries.postponed(function, args, kwargs, self._source)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("shape", "dtype"):
            raise AttributeError(name)
        return self._then(getattr, self, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._then(operator.call, self, *args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self._then(operator.getitem, self, key)

    def __round__(self, digits: Any = None) -> Any:
        return self._then(round, self, digits)

    def __format__(self, spec: str) -> str:
        return postponed(formatted, self, "", spec)

    def __str__(self) -> str:
        return repr(self) if not is_tracing() else postponed(str, self)

    def __repr__(self) -> str:
        return postponed(repr, self) if current_builder() else "<known only after the run>"


def _attach_arithmetic(name: str) -> None:
    function = getattr(operator, name)
    setattr(Unfollowed, f"__{name}__", lambda a, b: a._then(function, a, b))
    setattr(Unfollowed, f"__r{name}__", lambda b, a: b._then(function, a, b))


for _name in _ARITHMETIC:
    _attach_arithmetic(_name)
for _name in _REFUSED:
    setattr(Unfollowed, f"__{_name}__", Unfollowed.refuse)
