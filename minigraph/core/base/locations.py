"""Finding the line of the user's program that a call came from."""

import linecache
import sys
from types import FrameType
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


def user_frame() -> tuple[FrameType, int]:
    """The nearest frame outside the library, and its `stacklevel` as seen from the caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and (name := str(frame.f_globals.get("__name__"))).startswith(_LIBRARY):
        if name == _DEMO:
            break
        frame, level = frame.f_back, level + 1
    return frame, level


def user_location() -> Location:
    if blamed := current_mode().location:
        return blamed
    frame, _ = user_frame()
    return Location(frame.f_code.co_filename, frame.f_lineno)


def located(message: str) -> str:
    return f"{message}\n  at {user_location().quote()}"
