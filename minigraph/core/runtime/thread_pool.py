"""The pool of Python threads, for NumPy kernels and for steps that run side by side.

The caller always works too, and takes only helpers that are idle. So nested and concurrent use
cannot deadlock: at worst the caller does the whole job. It never waits for a helper that has not
begun, since on a busy machine a thread can take milliseconds to wake.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from minigraph.core.base.errors import AttrError
from minigraph.core.base.mode import current_mode
from minigraph.core.runtime.cpus import usable_cpus

T = TypeVar("T")

MAX_THREADS = 1024
# The least work for which waking one more thread pays; `benchmarks/threads.py` measures it.
NANOSECONDS_PER_THREAD = 120_000


@cache
def default_threads() -> int:
    given = os.environ.get("MINIGRAPH_NUM_THREADS", "").strip()
    if not given:
        return min(usable_cpus(), MAX_THREADS)
    if not given.isdecimal() or not 1 <= int(given) <= MAX_THREADS:
        raise AttrError(f"MINIGRAPH_NUM_THREADS must be from 1 to {MAX_THREADS}, not {given!r}")
    return int(given)


def thread_limit() -> int:
    return current_mode().threads or default_threads()


def threads_for(nanoseconds: float) -> int:
    """How many threads a job should get, given the time that one would take."""
    return max(1, min(thread_limit(), int(nanoseconds / NANOSECONDS_PER_THREAD)))


class _Job:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.work, self.context = work, contextvars.copy_context()
        self.error: BaseException | None = None
        self.claim = threading.Lock()  # the helper takes it to begin, or the caller to cancel it
        self.done = threading.Lock()
        self.done.acquire()


class _Helper:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        threading.Thread(target=self._serve, name="minigraph", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._do(self.jobs.get())

    def _do(self, job: _Job) -> None:
        if not job.claim.acquire(blocking=False):
            return
        try:
            job.context.run(job.work)
        except BaseException as error:
            job.error = error
        self._end(job)

    def wait_or_cancel(self, job: _Job) -> None:
        if job.claim.acquire(blocking=False):
            self._end(job)
        job.done.acquire()

    def _end(self, job: _Job) -> None:
        del job.work, job.context  # the caller's arrays must not outlive its call
        _idle.append(self)
        job.done.release()


_helpers: list[_Helper] = []
_idle: list[_Helper] = []


def _take_helper(most: int) -> _Helper | None:
    try:
        return _idle.pop()
    except IndexError:
        if len(_helpers) >= most:
            return None
    try:
        helper = _Helper()
    except RuntimeError:  # the process is at its limit of threads, or is shutting down
        return None
    _helpers.append(helper)
    return helper


def run_together(work: Callable[[], Any], threads: int) -> None:
    """Call `work` on up to `threads` threads at once. The calls share out the job themselves."""
    jobs: dict[_Job, _Helper] = {}
    try:
        while len(jobs) < threads - 1 and (helper := _take_helper(thread_limit() - 1)):
            helper.jobs.put(job := _Job(work))
            jobs[job] = helper
        work()
    finally:
        for job, helper in jobs.items():
            helper.wait_or_cancel(job)
    for job in jobs:
        if job.error is not None:
            raise job.error


def for_each(task: Callable[[T], Any], items: Sequence[T], threads: int) -> None:
    """Call `task` on each item, side by side. The first item that fails decides the error."""
    pending = list(enumerate(items))
    shared = iter(pending)
    errors: dict[int, Exception] = {}

    def work() -> None:
        try:
            for position, item in shared:
                try:
                    task(item)
                except Exception as error:
                    errors[position] = error
                    return
        finally:
            pending.clear()  # after an error or Ctrl-C, the other threads start nothing more

    try:
        run_together(work, min(threads, len(items)))
        if errors:
            raise errors[min(errors)]
    finally:
        errors.clear()  # or a cycle through the traceback would keep the arrays alive


def _forget_helpers() -> None:
    """A forked child has none of its parent's threads."""
    _helpers.clear()
    _idle.clear()
    default_threads.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
