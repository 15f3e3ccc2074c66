"""Running graphs on Dask arrays."""

import typing as _typing

from minigraph.core.base.by_name import from_extra as _from_extra

if _typing.TYPE_CHECKING:
    from collections.abc import Mapping

    from minigraph.core.tracing.builder import Recorded

__all__ = ["run"]


def run(
    g: "Recorded", feed: "Mapping[str, _typing.Any] | None" = None, fetch: _typing.Any = None
) -> list[_typing.Any]:
    """As `Executor.run`, on Dask arrays with NumPy ones mixed in. The results are lazy Dask arrays.

    The feed is checked now. Nothing else runs until Dask computes a result.
    """
    _from_extra("dask", "dask.array", "minigraph.dask.run")
    from minigraph.dask.lazy_run import run_graph

    return run_graph(g, {} if feed is None else feed, fetch)


def __dir__() -> list[str]:
    return __all__
