"""Sharing a loop's rounds out among threads."""

from collections.abc import Iterable, Sequence

from minigraph.core.graph.sizes import Dim, sum_of
from minigraph.executor.commands.memory import Location, Slot, aligned
from minigraph.executor.commands.tree import Check, Command, For, Launch, PythonCall, Reserve, walk
from minigraph.executor.commands.writer import Writer

_LONGEST_LAUNCH = 200_000_000  # nanoseconds at worst; inside a shared round, Ctrl-C waits for one


def can_share(body: Sequence[Command], private: Sequence[Slot]) -> bool:
    """Helpers cannot call Python. They can only leave a note of a failure, which outlives them."""
    for command in walk(body):
        if isinstance(command, PythonCall):
            return False
        if isinstance(command, Reserve) and command.location.slot.bytes_ahead is None:
            return False
        if isinstance(command, Launch) and command.time.worst > _LONGEST_LAUNCH:
            return False
        if isinstance(command, Check) and any(
            each.shape and each.slot in private for each in command.failure.operands
        ):
            return False
    return True


def share_out(
    w: Writer, loop: For, threads: Dim, private: Sequence[Slot], written: Iterable[Location]
) -> None:
    """Append the loop, with a copy of the `private` slots for each thread."""
    sizes = [
        aligned(size)
        for slot in private
        if not slot.on_stack and (size := slot.bytes_ahead) is not None
    ]
    scratch = w.scratch(threads, sum_of(sizes))
    loop.threads, loop.private, loop.scratch = threads, private, scratch
    loop.written = {location.slot for location in written}
    w.emit(loop)
    w.release(scratch)
