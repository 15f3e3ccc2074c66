"""The feed of a graph, from `--input` options or made up."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigraph.cli.array_files import read_arrays
from minigraph.cli.terminal import note
from minigraph.core.base.errors import FeedError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast
from minigraph.core.graph.sizes import symbol_name, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.graph.substitution import concrete

if TYPE_CHECKING:
    from minigraph.front.graph import Graph

DEFAULT_SIZE = 32

Source = tuple[str | None, str]  # the input, if one is named, and a path or a number


def source_of(text: str, graph: Graph) -> Source:
    """Parse NAME=FILE. Either part may hold `=`, so the graph's input names decide the split."""
    names = list(graph.inputs)
    if name := max((each for each in names if text.startswith(f"{each}=")), key=len, default=None):
        return name, os.path.expanduser(text[len(name) + 1 :])  # which a shell leaves after `=`
    if "=" in text and not os.path.exists(text):
        unknown = text.partition("=")[0]
        raise FeedError(f"the graph has no input named {unknown!r}; its inputs are {names}")
    return names[0] if len(names) == 1 else None, text


def read(sources: Sequence[Source], graph: Graph) -> dict[str, Any]:
    feed: dict[str, Any] = {}
    inputs = graph.inputs
    for named, path in sources:
        found: Mapping[str | None, Any]
        if not os.path.exists(path) and (number := _number(path)) is not None:
            found = {named: number}
        else:
            found = read_arrays(path, named, partial(_chosen, path, named, list(inputs)))
        for name, data in found.items():
            if name is None:
                raise FeedError(f"say which of {list(inputs)} it is for: --input NAME={path}")
            if name in feed:
                raise FeedError(f"the input {name!r} is given twice")
            dtype = inputs[name].dtype
            feed[name] = _converted(name, data, dtype) if isinstance(data, np.ndarray) else data
    return feed


def _number(text: str) -> Any:
    for kind in (int, float, complex):
        try:
            return kind(text)
        except ValueError:
            pass
    return {"true": True, "false": False}.get(text.lower())


def _chosen(path: str, name: str | None, inputs: list[str], held: list[str]) -> dict[str, str]:
    """For each input that a .npz file feeds, the array that does so."""
    if name is not None and len(held) == 1:
        return {name: held[0]}
    # What `np.savez` calls arrays that it is given without names.
    in_order = [f"arr_{number}" for number in range(len(inputs))]
    if name is None and set(held) == set(in_order) and set(held).isdisjoint(inputs):
        return dict(zip(inputs, in_order, strict=True))
    wanted = inputs if name is None else [name]
    if not (chosen := {each: each for each in wanted if each in held}):
        raise FeedError(f"{path!r} holds the arrays {held}, but none of {wanted}")
    return chosen


def _converted(name: str, array: dt.Array, dtype: dt.DType) -> dt.Array:
    """`array` cast to its input's dtype. One of another kind is left for the executor to refuse."""
    if array.dtype == "V2" and dtype.name == "bfloat16":  # as `np.save` leaves it, with no type
        return array.view(dtype)
    source = array.dtype.newbyteorder("=")
    integers = source.kind in "iu" and dtype.kind in "iu"
    if source == dtype or source.kind not in "biufc":
        return array
    if not (integers or dt.same_kind(source, dtype)):
        return array
    with np.errstate(all="ignore"):
        result = cast(array.astype(source, copy=False), dtype)
    lost = result != array if integers else np.isfinite(array) & ~np.isfinite(result)
    if lost.any():
        raise FeedError(f"the input {name!r} is {dtype}, which cannot hold {array[lost][0]!s}")
    note(f"cast the input {name!r} from {source} to {dtype}")
    return result


def completed(graph: Graph, feed: Mapping[str, Any], given: Mapping[str, int]) -> dict[str, Any]:
    """`feed`, with made-up data for the inputs that it lacks."""
    inputs = graph.inputs
    symbols = sorted(map(str, symbols_in(size for x in inputs.values() for size in x.shape)))
    if unknown := sorted(given.keys() - symbols):
        raise FeedError(f"the graph has no size named {unknown[0]!r}; its sizes are {symbols}")
    sizes: dict[Any, int] = dict.fromkeys(symbols, DEFAULT_SIZE) | dict(given)
    for name, data in feed.items():
        for declared, size in zip(inputs[name].shape, np.shape(data), strict=False):
            if isinstance(each := symbol_name(declared), str) and given.get(each, size) != size:
                raise FeedError(f"--size says {each}={sizes[each]}, but it is {size} in {name!r}")
            sizes[each] = size
    missing = {
        name: spec_of(concrete(x.shape, sizes), x.dtype)
        for name, x in inputs.items()
        if name not in feed
    }
    if missing:
        note(f"made-up inputs: {', '.join(f'{name}: {spec}' for name, spec in missing.items())}")
    random = np.random.default_rng(0)

    def made_up(shape: tuple[int, ...], dtype: dt.DType) -> dt.Array:
        if dt.within(dtype, dt.INEXACT):
            return np.asarray(random.random(shape, np.float32)).astype(dtype, copy=False)
        return np.full(shape, dtype.kind == "b", dtype)  # 0 is an index into anything

    return {**feed, **{name: made_up(spec.shape, spec.dtype) for name, spec in missing.items()}}
