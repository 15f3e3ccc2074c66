"""Compare native code with NumPy on this machine: `python -m tests.machines.check`.

It needs only minigraph's own dependencies, and is short enough for an emulator.
"""

import _thread
import argparse
import contextlib
import ctypes
import faulthandler
import os
import platform
import sys
import tempfile
import threading
import traceback
import warnings
from unittest import mock

import numpy as np

import minigraph as mg
from minigraph.core.base.c_library import C_LIBRARY
from minigraph.core.runtime import thread_pool
from minigraph.executor.llvm.compiler import C_MATHS, Kernel, host
from minigraph.executor.llvm.thread_pool import POOL
from minigraph.executor.runtime import runner
from tests.fuzz import settings
from tests.machines.cases import CASES
from tests.support import assert_identical

THREADS = 3


@contextlib.contextmanager
def on_several_threads():
    """However few CPUs there are."""
    with (
        mock.patch.object(runner, "usable_cpus", lambda: THREADS),
        mock.patch.object(thread_pool, "default_threads", lambda: THREADS),
    ):
        yield


def _listed(results):
    return list(map(np.asarray, results if isinstance(results, list | tuple) else [results]))


def compare(case):
    def native():
        if not case.shapes:
            return mg.jit(case.function)(*case.arrays)
        specs = (mg.Spec(shape, x.dtype) for shape, x in zip(case.shapes, case.arrays, strict=True))
        return mg.trace(case.function, *specs)(*case.arrays)

    try:
        expected = _listed(case.plain(*case.arrays))
    except (AssertionError, IndexError) as error:
        np.testing.assert_raises(type(error), native)
        return
    for got, wanted in zip(_listed(native()), expected, strict=True):
        if case.ulps:
            tolerance = case.ulps * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(got, wanted, tolerance, strict=True)
        else:
            assert_identical(got, wanted)


def interrupt_an_endless_loop():
    loop = mg.jit(lambda x: mg.while_loop(lambda x: x > 0, lambda x: x * 1, x))
    loop(np.zeros(()))
    threading.Timer(0.2, _thread.interrupt_main).start()
    np.testing.assert_raises(KeyboardInterrupt, loop, np.ones(()))


def profile_a_loop():
    """Native code reads the clock itself."""
    case = CASES["kernels in a loop"]
    assert mg.jit(case.function).profile(*case.arrays).steps[-1].seconds > 0


def write_to_an_argument():
    def double_a_part(x, at):
        x[1::2] *= 2
        x[:2] = x[at[0]]

    x, compiled = np.ones(700_000), mg.jit(double_a_part)
    np.testing.assert_raises(IndexError, compiled, x, np.array([len(x)]))
    assert_identical(x, np.ones(len(x)))
    compiled(x, np.array([1]))
    double_a_part(expected := np.ones(len(x)), [1])
    assert_identical(x, expected)


def link_the_c_library():
    for name in C_MATHS:
        kernel = Kernel(
            f"declare void @{name}()\ndefine ptr @kernel() nounwind {{ ret ptr @{name} }}"
        )
        linked = ctypes.CFUNCTYPE(ctypes.c_void_p)(kernel.address)()
        assert linked == ctypes.cast(C_LIBRARY[name], ctypes.c_void_p).value, name


def count_threads():
    assert POOL.size == THREADS


def count_faults(words):
    checks = {name: lambda case=case: compare(case) for name, case in CASES.items()}
    checks["a write in place"] = write_to_an_argument
    checks["a profile"] = profile_a_loop
    checks["Ctrl-C"] = interrupt_an_endless_loop
    checks["the C library is NumPy's"] = link_the_c_library
    checks["the pool has started"] = count_threads
    names, faults = [name for name in checks if words in name], 0
    for name in names:
        print(name, flush=True)  # first, in case the process aborts
        try:
            checks[name]()
        except Exception:
            faults += 1
            traceback.print_exc(limit=-3, file=sys.stdout)
    print(
        f"{len(names)} checks, {faults} with a fault: {host().triple}, {host().options['cpu']}, "
        f"{host().vector_bytes}-byte vectors, Python {platform.python_version()}"
    )
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processor", choices=settings.PROCESSORS, help="an older one to imitate")
    parser.add_argument("--only", default="", help="the checks with these words in their names")
    options = parser.parse_args()
    faulthandler.enable()
    warnings.simplefilter("error")
    if options.processor:
        settings.imitate(options.processor)
    with tempfile.TemporaryDirectory(prefix="minigraph-") as folder, on_several_threads():
        os.environ["MINIGRAPH_CACHE_DIR"] = folder
        return bool(count_faults(options.only))


if __name__ == "__main__":
    sys.exit(main())
