"""Cutting arrays into chunks, and looking at the tasks of a result."""

from collections import Counter

import dask
import dask.array as da
import numpy as np
from dask.callbacks import Callback
from dask.utils import key_split


def ragged(x, rng):
    """`x` in uneven chunks, of which some may be empty."""
    ends = (np.sort(rng.integers(0, n + 1, rng.integers(0, 4) if n else 0)) for n in x.shape)
    cuts = (np.diff([0, *each, n]).tolist() for each, n in zip(ends, x.shape, strict=True))
    return da.from_array(x, tuple(map(tuple, cuts)))


def halved(x):
    """`x` with every axis cut that can be."""
    return da.from_array(x, tuple((n // 2, n - n // 2) if n > 1 else (n,) for n in x.shape))


def computed(results):
    """The results, once it is sure that every chunk is as its lazy array says."""
    for lazy, chunks in zip(results, dask.compute(*map(_chunks, results)), strict=True):
        for index, chunk in zip(np.ndindex(lazy.numblocks), chunks, strict=True):
            shape = [cuts[i] for cuts, i in zip(lazy.chunks, index, strict=True)]
            assert chunk.dtype == lazy.dtype
            assert all(a == b or np.isnan(b) for a, b in zip(chunk.shape, shape, strict=True))
    return [np.asarray(x) for x in dask.compute(*results)]


def _chunks(lazy):
    return list(lazy.to_delayed(optimize_graph=False).ravel())


def own_tasks(*results):
    """How many of our tasks there are, by their name."""
    keys = {key for lazy in results for key in lazy.dask}
    return Counter(name for name in map(key_split, keys) if name.startswith("minigraph"))


def largest_chunk(*results):
    """The most elements in any array that a task gives, while these results are computed."""
    sizes, graph = [], {key: task for lazy in results for key, task in lazy.dask.items()}

    def note(key, value, *_):
        parts = value if isinstance(value, tuple) else [value]
        sizes.extend(part.size for part in parts if isinstance(part, np.ndarray))

    with Callback(posttask=note):
        dask.get(graph, [lazy.__dask_keys__() for lazy in results])
    return max(sizes)
