"""Checking what is fed to a graph, before any work starts."""

import difflib
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from minigraph.core.base.errors import Error, FeedError
from minigraph.core.base.locations import located
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import as_array
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Value
from minigraph.core.graph.sizes import Size, symbol_name, symbols_in
from minigraph.core.graph.substitution import substitute
from minigraph.core.runtime.interpreter import Sizes


def bind_feed(
    inputs: Mapping[str, Value], required: Sequence[Value], symbols: Set[Hashable], feed: Any
) -> tuple[dict[Value, Array], Sizes]:
    """The array for each input that is fed, and the size of each symbol that they bind.

    The `required` inputs must be fed. Each of the `symbols` may come from any input that has it.
    """
    if not isinstance(feed, Mapping):
        raise FeedError(located(f"a feed maps input names to arrays; got a {type(feed).__name__}"))
    for name in feed:
        if name not in inputs:
            close = difflib.get_close_matches(str(name), inputs, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"its inputs are {list(inputs)}"
            raise FeedError(located(f"the graph has no input named {name!r}; {hint}"))
    if missing := [f"{v.name!r} ({v.spec})" for v in required if v.name not in feed]:
        raise FeedError(located(f"the feed is missing {', '.join(missing)}"))
    arrays = {value: _as_input(value, feed[name]) for name, value in inputs.items() if name in feed}
    sizes = _bind_sizes(arrays)
    for value, array in arrays.items():
        if value.shape != array.shape:
            expected = tuple(substitute(size, sizes) for size in value.shape)
            if expected != array.shape:
                _require_bound(symbols_in(expected), sizes, inputs)
                raise _refusal(value, f"was fed shape {array.shape}; expected {expected}")
    _require_bound(symbols, sizes, inputs)
    return arrays, sizes


def _require_bound(symbols: Set[Hashable], sizes: Sizes, inputs: Mapping[str, Value]) -> None:
    for name in symbols:
        if name not in sizes:
            givers = [v for v in inputs.values() if name in map(symbol_name, v.shape)]
            missing = " or ".join(f"{value.name!r} ({value.spec})" for value in givers)
            raise FeedError(located(f"the feed is missing {missing}, which gives the size {name}"))


def _refusal(value: Value, problem: str) -> FeedError:
    return FeedError(located(f"input {value.name!r} is declared as {value.spec}, but {problem}"))


def _as_input(value: Value, given: Any) -> Array:
    try:
        array = as_array(given, value.dtype)
    except Error as error:
        raise _refusal(value, f"cannot take what was fed: {error}") from None
    if array.dtype != value.dtype:
        advice = f"convert it with .astype({dt.name_of(value.dtype)!r})"
        raise _refusal(value, f"was fed dtype {array.dtype}; {advice}")
    literal = isinstance(given, int | float | list | tuple | range)
    if literal and value.dtype.kind in "biu" and not np.array_equal(array, given):
        raise _refusal(value, "was fed numbers that it cannot hold exactly")
    return array


def _bind_sizes(arrays: Mapping[Value, Array]) -> Sizes:
    sizes: Sizes = {}
    source: dict[Any, Value] = {}
    for value, array in arrays.items():
        if array.ndim != len(value.shape):
            raise _refusal(value, f"was fed shape {array.shape}, which has {array.ndim} axes")
        for declared, size in zip(value.shape, array.shape, strict=True):
            if isinstance(declared, Size) and (name := symbol_name(declared)) is not None:
                source.setdefault(name, value)
                if sizes.setdefault(name, size) != size:
                    other = f"{name} is {sizes[name]} in input {source[name].name!r}"
                    raise _refusal(value, f"was fed shape {array.shape}, while {other}")
    return sizes
