"""What the command writes: results to stdout, and notes and progress to stderr."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Seconds before progress shows, and between its updates: on a terminal, and in a log.
_ON_TERMINAL, _IN_LOG = (0.5, 0.5), (3.0, 30.0)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _inert(text: object) -> str:
    """Escape control characters, so that text from a file cannot control the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def show(text: object) -> None:
    print(_inert(text))


def note(text: str) -> None:
    print(f"minigraph: {_inert(text)}", file=sys.stderr, flush=True)


@contextmanager
def progress(doing: str, *, at_once: bool = False) -> Iterator[None]:
    """If the block takes long, say what it does, and how long it has been at it."""
    start, done, redraws = time.monotonic(), threading.Event(), sys.stderr.isatty()
    first, between = _ON_TERMINAL if redraws else _IN_LOG
    shown = ""

    def report() -> None:
        nonlocal shown
        shown = f"{_inert(doing)}... {time.monotonic() - start:.0f} s"
        print(shown, end="\r" if redraws else "\n", file=sys.stderr, flush=True)

    def watch() -> None:
        wait = between if at_once else first
        while not done.wait(wait):
            report()
            wait = between

    if at_once:
        report()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        if redraws and shown:
            print(" " * len(shown), end="\r", file=sys.stderr, flush=True)
