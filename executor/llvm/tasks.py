"""How threads share out a kernel's tasks, by work stealing, and learn that they are to stop.

Each worker has its own range of the task numbers, so that memory is read in long streams, and by
the core that read or wrote it last. A worker whose range is used up goes on with the next one's.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from minigraph.executor.llvm.function import Function

# A worker's record: how many of its range are taken, its number, how many workers there are, the
# next worker, and the one whose range it is on. Then the run's record, and the function that polls
# for Ctrl-C, which only the caller's thread has.
TAKEN, NUMBER, WORKERS, NEXT, SOURCE, RUN, POLL, WORKER_BYTES = (8 * word for word in range(8))
# A run's record: the lowest task that has failed, a lock for noting that, the caller's thread
# state, and when it is next to poll for Ctrl-C.
FAILED, LOCK, THREAD_STATE, NEXT_POLL, RUN_BYTES = (8 * word for word in range(5))
NONE_FAILED, INTERRUPTED = (1 << 63) - 1, -1


def init_worker(
    f: Function, worker: str, number: str | int, workers: str | int, following: str
) -> None:
    """Make a worker's record ready for a job."""
    for offset, word in ((TAKEN, 0), (NUMBER, number), (WORKERS, workers)):
        f.set_word(worker, offset, word)
    f.set_pointer(worker, NEXT, following)
    f.set_pointer(worker, SOURCE, worker)


def poll(f: Function, worker: str = "%worker") -> str:
    """Load the run's `FAILED`, after polling for Ctrl-C if this is the caller's thread."""
    run, look = (f.pointer(f.offset(worker, field)) for field in (RUN, POLL))
    with f.when(f.value(f"icmp ne ptr {look}, null")):
        f.do(f"call void {look}(ptr {run})")
    return f.value(f"load atomic i64, ptr {f.offset(run, FAILED)} monotonic, align 8")


def stop_if_interrupted(f: Function) -> None:
    """For a kernel whose single task may take long."""
    with f.when(f.value("icmp ne ptr %worker, null")), f.seldom(f.test("slt", poll(f), 0)):
        f.leave()


@contextmanager
def tasks(f: Function, count: str, skip: str = "") -> Iterator[str]:
    """A loop over the numbers below `count` that this thread takes. The label `skip` ends a task.

    Tasks after one that has failed are not begun, but those before it are: they may fail first.
    """
    before, (take, body, after), latch = f.block, (f.label() for _ in range(3)), skip or f.label()
    f.continue_at(take)
    own = f.value(f"phi i64 [0, %{before}], [%{latch}.0, %{latch}]")
    with f.seldom(f.value("icmp ne ptr %worker, null")) as branch:
        drawn = _take(f, count, after)
    number = branch.merge("i64", drawn, own)
    f.do(f"br i1 {f.test('slt', number, count)}, label %{body}, label %{after}")
    f.enter(body)
    yield number
    f.continue_at(latch)
    f.do(f"%{latch}.0 = add i64 {own}, 1")
    f.do(f"br label %{take}")
    f.enter(after)


@contextmanager
def task_ranges(f: Function, count: str, each: str, total: str) -> Iterator[tuple[str, str, str]]:
    """As `tasks`, for `total` items at `each` to a task: yields its number, start and stop."""
    with tasks(f, count) as number:
        start = f.mul(number, each)
        yield number, start, f.least(f.add(start, each), total)


def task_part(f: Function, number: str, total: str, each: str) -> tuple[str, str, str]:
    """The rest of a task's number, and where its part of an axis starts, and how long it is."""
    parts = f.add(f.integer("udiv", f.sub(total, 1), each), 1)
    start = f.mul(f.integer("urem", number, parts), each)
    return f.integer("udiv", number, parts), start, f.least(each, f.sub(total, start))


def _take(f: Function, count: str, none_left: str) -> str:
    again, move_on, found, begin = (f.label() for _ in range(4))
    f.continue_at(again)
    owner = f.pointer(source := f.offset("%worker", SOURCE))
    taken = f.value(f"atomicrmw add ptr {f.offset(owner, TAKEN)}, i64 1 monotonic")
    share = f.mul(f.word(owner, NUMBER), count)
    ends = share, f.add(share, count)
    start, stop = (f.integer("udiv", n, f.word(owner, WORKERS)) for n in ends)
    number = f.add(start, taken)
    f.do(f"br i1 {f.test('slt', number, stop)}, label %{found}, label %{move_on}")
    f.enter(found)
    failed = poll(f)
    f.do(f"br i1 {f.test('slt', number, failed)}, label %{begin}, label %{move_on}")
    f.enter(move_on)
    following = f.pointer(f.offset(owner, NEXT))
    f.do(f"store ptr {following}, ptr {source}")
    home = f.value(f"icmp eq ptr {following}, %worker")
    f.do(f"br i1 {home}, label %{none_left}, label %{again}")
    f.enter(begin)
    return number
