"""What cannot run on Dask says why, before any work."""

import dask.array as da
import numpy as np
import pytest

import minigraph as mg


def never(chunk):
    raise AssertionError("a chunk was computed")


def unread(*shape, dtype="float64"):
    return da.ones(shape, chunks=2).map_blocks(never, meta=np.empty((0,) * len(shape), dtype))


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"x": unread(4, 3)}, "missing 'y'"),
        ({"x": unread(4, 3), "y": unread(4), "z": 1}, "no input named 'z'"),
        ({"x": unread(4), "y": unread(4)}, "which has 1 axes"),
        ({"x": unread(4, 2), "y": unread(4)}, r"expected \(4, 3\)"),
        ({"x": unread(4, 3), "y": np.ones(5)}, "sizes n = 4 and m = 5"),
        ({"x": unread(4, 3, dtype="float32"), "y": unread(4)}, "fed dtype float32"),
        ({"x": unread(4, 3, dtype="object"), "y": unread(4)}, "input 'x' cannot take"),
        ({"x": unread(4, 3), "y": unread(4)[unread(4) > 0]}, "compute_chunk_sizes"),
        ({"x": unread(4, 3), "y": da.ma.masked_equal(unread(4), 0)}, "MaskedArray"),
        ([unread(4, 3)], "a feed maps"),
    ],
)
def test_a_bad_feed(feed, message):
    graph = mg.trace(lambda x, y: x.T * y, mg.Spec(("n", 3), "f8"), mg.Spec(("m",), "f8"))
    with pytest.raises(mg.FeedError, match=message):
        mg.dask.run(graph, feed)


def test_writes_cannot_wait_for_dask():
    total, calls = mg.Parameter(np.zeros(())), mg.Parameter(np.zeros(()))

    def count(x, add):
        with mg.no_grad():
            calls[...] += 1
            if add:
                total[...] += x.sum()
        return x

    with pytest.raises(mg.TraceError, match="writes to a Parameter"):
        mg.jit(count)(unread(4), True)
    assert (total.item(), calls.item()) == (0, 0)
    mg.jit(count)(unread(4), False)
    assert calls.item() == 1
    with pytest.raises(mg.TraceError, match="cannot write to its argument 'x'"):
        mg.jit(lambda x: x.sinc_())(unread(4))


def test_what_needs_the_values_now():
    with pytest.raises(mg.TraceError, match="check=True"):
        mg.jit(np.sin, check=True)(unread(4))
    with pytest.raises(mg.TraceError, match="debug_nans"), mg.debug_nans():
        mg.jit(np.sin)(unread(4))
    with pytest.raises(mg.TraceError, match=r"jit\(grad\(f\)\)"):
        mg.grad(lambda w, x: mg.jit(np.dot)(x, w))(np.ones(4), unread(4))
    with pytest.raises(mg.FeedError, match=r"(?s)argument 'x'.*compute_chunk_sizes"):
        mg.jit(lambda x: x)(unread(4)[unread(4) > 0])


def test_a_failure_in_a_task_names_the_line():
    def pick(table, where):
        return table[where]  # the line to blame

    result = mg.jit(pick)(np.ones(3), da.arange(6, chunks=2))
    with pytest.raises(IndexError, match="the line to blame"):
        result.compute()
