"""Nothing piles up. `benchmarks/steady_memory.py` shows the same over longer runs."""

import gc
import sys

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm import compiler
from tests.load.processes import output_of, posix_only


def program(x):
    return mg.sum(x * 2, axis=0)


@pytest.fixture(params=["eager", "jit", "executor"])
def call(request):
    graph, executor = mg.trace(program, mg.Spec(("n", 4), "float32")), mg.Executor()
    return {
        "eager": lambda x: program(mg.asarray(x)),
        "jit": mg.jit(program),
        "executor": lambda x: executor.run(graph, {"x": x}),
    }[request.param]


def blocks_after(call, lengths):
    for length in lengths:
        call(np.ones((length, 4), "f"))
    gc.collect()
    return sys.getallocatedblocks()


def test_calls_leave_nothing_behind(call):
    before = blocks_after(call, [8] * 100)
    assert blocks_after(call, [8] * 3000) - before < 300


@pytest.mark.parametrize("call", ["executor"], indirect=True)
def test_new_sizes_of_a_symbol_leave_nothing_behind(call):
    before = blocks_after(call, [199])
    assert blocks_after(call, range(200, 584)) - before < 50


def test_new_shapes_replace_old_ones(tmp_path):
    """In a new process, whose caches are empty. The larger tables of inferred shapes are still
    filling at the end, by a few blocks for each."""
    script = """
        from tests.load.test_memory import blocks_after, program
        call = mg.jit(program)
        for lengths in [199], range(200, 300), range(300, 456), range(456, 584):
            print(blocks_after(call, lengths))
    """
    start, filled, full, later = map(int, output_of(script, tmp_path))
    assert later - full < (filled - start) / 4


def test_a_kernel_that_nothing_uses_is_unloaded():
    text = "define void @kernel() {\n  ret void\n}"
    gc.collect()
    compiler.Kernel(text)
    loaded = len(compiler._libraries)
    for _ in range(3):
        compiler.Kernel(text)
    assert len(compiler._libraries) == loaded


@posix_only
def test_linking_survives_an_array_of_over_2_gib(tmp_path):
    """The one free page above the array takes a kernel's code, and its constants land below."""
    program = """
        import mmap
        x = np.linspace(-1, 1, 99)
        mg.jit(lambda a: a + 1)(x)  # so that loading LLVM does not fill the gap
        huge = np.zeros(3 << 30, np.uint8)

        def address(page):
            return np.frombuffer(page, np.uint8).ctypes.data

        pages = []
        for function in np.tanh, np.sin, lambda a: mg.scan(lambda c, y: (c, np.exp(y)), 0, a)[1]:
            while len(pages) < 30_000:
                pages.append(mmap.mmap(-1, mmap.PAGESIZE))
                if address(pages[-1]) < huge.ctypes.data:
                    break
            pages.pop(0).close()
            print(np.allclose(mg.jit(function)(x), function(x)))
    """
    assert output_of(program, tmp_path) == ["True"] * 3
