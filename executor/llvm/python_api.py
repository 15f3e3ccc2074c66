"""The calls that native code makes to CPython's C API: array data, the GIL, signals, callbacks."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from minigraph.executor.llvm import tasks
from minigraph.executor.llvm.function import Function

_TUPLE_ITEMS = tuple.__basicsize__
_ARRAY_DATA = object.__basicsize__  # `data` is the first field of NumPy's PyArrayObject
_NANOSECONDS_PER_POLL = 100_000_000  # each may wait some milliseconds for the interpreter lock

# It needs no interpreter lock. On Windows, the clock named monotonic may tick only every 16 ms.
_CLOCK = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounter"
PYTHON_API = {
    "PyEval_SaveThread": "ptr @{}()",
    "PyEval_RestoreThread": "void @{}(ptr)",
    "PyErr_CheckSignals": "i32 @{}()",
    "PyObject_CallNoArgs": "ptr @{}(ptr)",
    "Py_DecRef": "void @{}(ptr)",
    _CLOCK: "i32 @{}(ptr)" if sys.version_info >= (3, 13) else "i64 @{}()",
}
DECLARATIONS = [f"declare {form.format(name)} nounwind" for name, form in PYTHON_API.items()]


@cache
def python_function(name: str) -> Any:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value


def array_data(f: Function, arrays: str, position: int) -> str:
    """The data of one of the NumPy arrays in a tuple. Asking Python would take microseconds."""
    array = f.pointer(f.offset(arrays, _TUPLE_ITEMS + 8 * position))
    return f.pointer(f.offset(array, _ARRAY_DATA))


def release_lock(f: Function, run: str) -> None:
    f.set_pointer(run, tasks.THREAD_STATE, f.value("call ptr @PyEval_SaveThread()"))


def take_lock(f: Function, run: str) -> None:
    f.do(f"call void @PyEval_RestoreThread(ptr {f.pointer(f.offset(run, tasks.THREAD_STATE))})")


@contextmanager
def in_python(f: Function, run: str) -> Iterator[None]:
    take_lock(f, run)
    yield
    release_lock(f, run)


def now(f: Function) -> str:
    """In nanoseconds."""
    if sys.version_info < (3, 13):
        return f.value(f"call i64 @{_CLOCK}()")
    f.value(f"call i32 @{_CLOCK}(ptr {(result := f.slot('i64'))})")
    return f.word(result, 0)


def poll_text() -> str:
    """Poll for Ctrl-C, if it is time. The first call only starts the clock."""
    f = Function()
    time, due = now(f), f.word("%run", tasks.NEXT_POLL)
    with f.seldom(f.test("sge", time, due)):
        f.set_word("%run", tasks.NEXT_POLL, f.add(time, _NANOSECONDS_PER_POLL))
        with f.when(f.test("ne", due, 0)):
            with in_python(f, "%run"):
                raised = f.value(f"icmp ne i32 {f.value('call i32 @PyErr_CheckSignals()')}, 0")
            with f.when(raised):
                stop_polling(f, "%run")
                failed = f.offset("%run", tasks.FAILED)
                f.do(f"store atomic i64 {tasks.INTERRUPTED}, ptr {failed} seq_cst, align 8")
    f.do("ret void")
    return f.text("define internal void @poll(ptr %run) noinline nounwind")


def stop_polling(f: Function, run: str) -> None:
    f.set_word(run, tasks.NEXT_POLL, (1 << 63) - 1)


def callback_text() -> str:
    """Call a Python function. False means that it raised, and that the exception is still set."""
    f = Function()
    with in_python(f, "%run"):
        result = f.value("call ptr @PyObject_CallNoArgs(ptr %function)")
        f.do(f"call void @Py_DecRef(ptr {result})")
    f.do(f"ret i1 {f.value(f'icmp ne ptr {result}, null')}")
    # Not `preserve_allcc`, which would spare the caller some spills: it loses halves of vectors.
    return f.text("define internal i1 @callback(ptr %run, ptr %function) noinline nounwind")
