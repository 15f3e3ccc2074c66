"""Two worker processes on this machine."""

import os
import signal
import threading
import time

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import minigraph as mg
from tests.support import assert_identical

MEMORY_LIMIT = 320_000_000  # of each worker
X = np.random.default_rng(0).normal(size=(4000, 50)).astype(np.float32)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": MEMORY_LIMIT}
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        # Or the cluster gives up on a killed worker that takes over 15 seconds to start again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(**options, **local, scheduler_kwargs={"dashboard": False}) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def analysis(x, w):
    y = np.sinc(x) * w + 1
    return y, y.sum(0), np.argmax(y), np.cumsum(y, axis=0), y.T @ y


def assert_as_local(results):
    y, totals, position, running, products = results
    local = mg.jit(analysis)(X, X[0])
    assert_identical(y, local[0])
    assert_identical(position, local[2])
    assert_identical(running, local[3])
    wide = y.astype(np.float64)
    np.testing.assert_allclose(totals, wide.sum(0), rtol=2**-23)
    np.testing.assert_allclose(products, wide.T @ wide, atol=1e-6 * abs(products).max())


def test_results_equal_the_local_ones(client):
    def held():
        from minigraph.dask.tasks import _arrived
        from minigraph.executor.llvm.compiler import compiled

        helpers = [each for each in threading.enumerate() if each.name == "minigraph"]
        return len(helpers), _arrived.cache_info().misses, compiled.cache_info().misses

    lazy = mg.jit(analysis)(da.from_array(X, (500, 50)), X[0])
    assert_as_local(dask.compute(*lazy, scheduler=client))
    for helpers, graphs, kernels in client.run(held).values():
        # There are eight chunks, and four regions of which some have steps to merge or carry.
        assert helpers == 0
        assert 0 < graphs <= 12
        assert 0 < kernels <= 12


def test_functions_and_own_ops_travel(client):
    same = {"infer_shape": lambda x: x.shape, "infer_dtype": lambda x: x.dtype}
    negated = mg.register_op("negated", kernel=lambda x: -x, **same)

    @mg.jit
    def function(x):
        return mg.callback(lambda a: np.abs(a) + 1, mg.Spec(x.shape, x.dtype), negated(x))

    assert_identical(function(da.from_array(X, 2000)).compute(scheduler=client), abs(X) + 1)
    assert_identical(client.submit(function, X[0]).result(), abs(X[0]) + 1)


def test_four_times_the_memory_goes_through(client):
    count = 4 * 2 * MEMORY_LIMIT // 8
    total, last = mg.jit(lambda x: ((x * 3 + 1).sum(), (x ^ 1).max()))(
        da.arange(count, chunks=1 << 20)
    )
    workers = client.run(os.getpid)
    expected = (3 * count * (count - 1) // 2 + count, count - 1)
    assert dask.compute(total, last, scheduler=client) == expected
    assert client.run(os.getpid) == workers


def test_a_worker_is_killed_in_mid_run(client, tmp_path):
    started, killed = tmp_path / "started", tmp_path / "killed"

    def load(chunk, block_id=None):
        """One chunk holds up its worker, with other work done and still to do."""
        if block_id[0] == 4 and not killed.exists():
            (tmp_path / "pid").write_text(str(os.getpid()))
            (tmp_path / "pid").rename(started)
            time.sleep(60)
        return chunk

    x = da.from_array(X, (500, 50)).map_blocks(load, meta=X[:0])
    futures = client.compute(list(mg.jit(analysis)(x, X[0])))
    deadline = time.monotonic() + 60
    while not started.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    killed.touch()
    os.kill(int(started.read_text()), signal.SIGKILL)
    assert_as_local(client.gather(futures))
    client.wait_for_workers(2, timeout=60)
