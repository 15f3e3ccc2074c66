"""How threads share out a kernel's tasks.

Each seat has its own run of the task numbers, so that memory is read in long streams, and by the
core that read or wrote it last. A thread whose run is used up goes on with its neighbours'.
`%counter` points to the thread's seat, or is null if it works alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from minigraph.core.dtypes import Array
from minigraph.executor.llvm.function import Function

# A seat's words: how many of its run are taken, its number, how many seats there are, the next seat
# round the table, and the seat whose run its thread is on.
TAKEN, NUMBER, SEATS, NEXT, SOURCE = (8 * word for word in range(5))


def lone_seat(number: int, seats: int) -> Array:
    """A seat that is its own neighbour, so that its thread does that one run and no more."""
    seat = np.zeros(5, np.uint64)
    fields = {NUMBER: number, SEATS: seats, NEXT: seat.ctypes.data, SOURCE: seat.ctypes.data}
    for offset, value in fields.items():
        seat[offset // 8] = value
    return seat


@contextmanager
def tickets(f: Function, count: str) -> Iterator[str]:
    """A loop over those numbers below `count` that this thread draws."""
    before, (take, body, latch, after) = f.block, (f.label() for _ in range(4))
    f.do(f"br label %{take}")
    f.enter(take)
    own = f.value(f"phi i64 [0, %{before}], [%{latch}.0, %{latch}]")
    with f.seldom(f.value("icmp ne ptr %counter, null")) as branch:
        drawn = _draw(f, count, after)
    number = branch.merge("i64", drawn, own)
    f.do(f"br i1 {f.test('slt', number, count)}, label %{body}, label %{after}")
    f.enter(body)
    yield number
    f.do(f"br label %{latch}")
    f.enter(latch)
    f.do(f"%{latch}.0 = add i64 {own}, 1")
    f.do(f"br label %{take}")
    f.enter(after)


def _draw(f: Function, count: str, none_left: str) -> str:
    again, move_on, found = (f.label() for _ in range(3))
    f.do(f"br label %{again}")
    f.enter(again)
    seat = f.pointer(source := f.offset("%counter", SOURCE))
    taken = f.value(f"atomicrmw add ptr {f.offset(seat, TAKEN)}, i64 1 monotonic")
    share = f.integer("mul", f.word(seat, NUMBER), count)
    start, stop = (
        f.integer("udiv", each, f.word(seat, SEATS))
        for each in (share, f.integer("add", share, count))
    )
    number = f.integer("add", start, taken)
    f.do(f"br i1 {f.test('slt', number, stop)}, label %{found}, label %{move_on}")
    f.enter(move_on)
    following = f.pointer(f.offset(seat, NEXT))
    f.do(f"store ptr {following}, ptr {source}")
    home = f.value(f"icmp eq ptr {following}, %counter")
    f.do(f"br i1 {home}, label %{none_left}, label %{again}")
    f.enter(found)
    return number
