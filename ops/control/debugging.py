"""`debug_nans`."""

from collections.abc import Iterator
from contextlib import contextmanager

from minigraph.core.base import context


@contextmanager
def debug_nans() -> Iterator[None]:
    """Within the `with` block, the first op that makes a NaN from operands without one raises.

    The error is a `FloatingPointError`. Graphs and jit functions run unfused meanwhile.
    """
    with context.setting(context.debugs_nans, True):
        yield
