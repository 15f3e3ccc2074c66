"""Finding the line of the user's program that a call came from."""

import itertools
import linecache
import sys
from types import FrameType, FunctionType
from typing import Any, NamedTuple

from minigraph.core.base.mode import current_mode

_LIBRARY = ("minigraph.", "numpy.", "contextlib")
_DEMO = "minigraph.cli.demo"  # which is a user's program


class Location(NamedTuple):
    file: str
    line: int
    gradient_of: str = ""  # the op at that line, if this is a part of its gradient

    def __str__(self) -> str:
        during = f", in the gradient of {self.gradient_of}" if self.gradient_of else ""
        return f"{self.file}:{self.line}{during}"

    def text(self) -> str:
        """The start of the line, where the file can be read."""
        return linecache.getline(self.file, self.line).strip()[:120]

    def quote(self) -> str:
        return f"{self}: {text}" if (text := self.text()) else str(self)


class SavedLocation(Location):
    """A location loaded with its text. It never opens `file`, which could name anything here."""

    saved_text = ""

    @classmethod
    def of(cls, location: Location, text: str) -> "SavedLocation":
        saved = cls(*location)
        saved.saved_text = text
        return saved

    def text(self) -> str:
        return self.saved_text

    def _replace(self, /, **changes: Any) -> Any:
        return self.of(Location(*self)._replace(**changes), self.saved_text)


def _is_users(frame: FrameType) -> bool:
    """While a function is intercepted, no installed package but its own is the user's."""
    name = str(frame.f_globals.get("__name__"))
    if name.startswith(_LIBRARY):
        return name == _DEMO
    if name.startswith("scipy."):
        return False
    interceptor = current_mode().interceptor
    return interceptor is None or bool(interceptor.ownership.of_namespace(frame.f_globals))


def user_frame() -> tuple[FrameType, int]:
    """The nearest frame outside the libraries, and its `stacklevel` as seen from the caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and not _is_users(frame):
        frame, level = frame.f_back, level + 1
    return frame, level


def _library_call() -> str:
    """The function of another library, if any, that the user's line is calling."""
    user, frame, outermost = user_frame()[0], sys._getframe(), None
    while frame is not user and frame.f_back:
        if not str(frame.f_globals.get("__name__")).startswith((*_LIBRARY, "functools")):
            outermost = frame
        frame = frame.f_back
    if outermost is None:
        return ""
    module, name = outermost.f_globals.get("__name__"), outermost.f_code.co_qualname
    if "<locals>" in name:  # a decorator's wrapper, which holds the function that it stands for
        held = (outermost.f_locals.get(each) for each in outermost.f_code.co_freevars)
        functions = [each for each in held if isinstance(each, FunctionType)]
        named = [each for each in functions if each.__name__ in user.f_code.co_names]
        for function in (named or functions)[:1]:
            module, name = function.__module__, function.__qualname__
    elif "." in name and (owner := outermost.f_locals.get("self")) is not None:
        # A method is often inherited from a private base. `scipy.stats.t` is a `t_gen`.
        kind = type(getattr(owner, "dist", owner) if "frozen" in name else owner)
        module = kind.__module__
        name = f"{kind.__name__.removesuffix('_gen')}.{outermost.f_code.co_name}"
    public = itertools.takewhile(lambda part: not part.startswith("_"), str(module).split("."))
    return ".".join([*public, name.removesuffix(".__init__").removesuffix(".__call__")])


def user_location() -> Location:
    if blamed := current_mode().location:
        return blamed
    frame, _ = user_frame()
    return Location(frame.f_code.co_filename, frame.f_lineno)


def located(message: str) -> str:
    function = _library_call()
    return f"{function}{': ' * bool(function)}{message}\n  at {user_location().quote()}"
