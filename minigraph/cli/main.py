"""Running a command, and turning whatever stops it into a message and an exit status."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from minigraph.cli.parser import parser
from minigraph.cli.terminal import note
from minigraph.core.base.errors import Error
from minigraph.core.base.locations import user_location

# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # the caller has closed it
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            status = _run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _drop_output()
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        note("interrupted")
        return _INTERRUPTED
    except Exception as error:
        note(_summary(error))
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        return 1


def _run(arguments: Sequence[str] | None) -> int:
    try:
        with redirect_stdout(io.StringIO()) as said:  # argparse ignores a write that fails
            options = parser().parse_args(arguments)
    except SystemExit as done:  # after help, or a mistake in the options
        for line in said.getvalue().splitlines():
            print(line)
        return int(done.code or 0)
    return options.command(options) or 0


def _drop_output() -> None:
    """Point stdout at the null device, or Python would print an error as it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _summary(error: Exception) -> str:
    """The cause on one line, and its details on a second."""
    text = str(error)
    if isinstance(error, MemoryError):
        text = f"out of memory: {text}".removesuffix(": ")
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif not isinstance(error, Error):
        text = f"{type(error).__name__}: {text}"
    cause, *details = "\n".join([text, *getattr(error, "__notes__", ())]).split("\n")
    own_line = f"at {user_location().quote()}"  # which called `main`, and is none of the user's
    kept = [line for line in map(str.strip, details) if line and line != own_line]
    return f"{cause}\n  {'; '.join(kept)}" if kept else cause
