import numpy as np

import minigraph as mg
from minigraph.core.runtime import buffers


def test_memory_is_reused_only_once_no_view_of_it_is_left():
    function, x = mg.jit(lambda x, k: x + k), np.zeros((300, 301))
    first = function(x, 1.0)
    address, corner = first.ctypes.data, first.T[::2][-1]
    del first
    second = function(x, 2.0)
    assert (corner == 1).all() and not np.shares_memory(second, corner)
    del corner
    assert function(x, 3.0).ctypes.data == address
    assert (second == 2).all()


def test_a_result_that_another_library_holds_is_not_reused():
    function, x = mg.jit(lambda x, k: x + k), np.zeros(70_001)
    held = [memoryview(function(x, 1.0)), np.from_dlpack(function(x, 2.0))]
    function(x, 3.0)
    assert [each[-1] for each in held] == [1, 2]


def test_what_is_kept_is_bounded():
    for size in range(200):
        buffers.allocate((2**18 + size,), np.dtype(float), (8,))
    assert 0 < sum(block.size for block, _ in buffers._blocks) <= buffers.MOST_BYTES


def test_a_reduction_is_shared_whether_it_keeps_its_axes_or_not(backend):
    function = mg.jit(
        lambda x: (x.max(0), x.max(0, keepdims=True), x.min(1, keepdims=True), x.min(1)),
        backend=backend,
    )
    x = np.arange(6.0).reshape(2, 3)
    assert [r.tolist() for r in function(x)] == [[3, 4, 5], [[3, 4, 5]], [[0], [3]], [0, 3]]
    ops = [node.op.name for step in function.plan(x).steps for node in step.nodes]
    assert (ops.count("max"), ops.count("min")) == (1, 1)
