"""Recognising Dask arrays, without importing Dask or computing them."""

import math
import sys
from typing import Any

import numpy as np

from minigraph.core.dtypes import Array, as_dtype
from minigraph.core.errors import DTypeError, FeedError


def is_lazy(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def hollow(lazy: Any) -> Array:
    """An array with the shape and dtype of a Dask array, which takes no memory."""
    if any(map(math.isnan, lazy.shape)):
        raise FeedError(
            f"the Dask array's shape, {lazy.shape}, is not known; call its compute_chunk_sizes()"
        )
    if not isinstance(lazy._meta, np.ndarray) or hasattr(lazy._meta, "mask"):
        kind = type(lazy._meta).__name__
        raise DTypeError(f"the Dask array's chunks are of type {kind}; expected plain NumPy arrays")
    return np.broadcast_to(np.zeros((), as_dtype(lazy.dtype)), lazy.shape)
