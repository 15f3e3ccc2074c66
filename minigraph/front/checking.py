"""`jit(check=True)`: comparing a graph's results with those of the plain function."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core import trees
from minigraph.core.arrays import as_array
from minigraph.core.context import quietly
from minigraph.core.dtypes import Array
from minigraph.core.errors import TraceError
from minigraph.core.source import located
from minigraph.core.tensor import Tensor
from minigraph.front.containers import Snapshot
from minigraph.front.tracing import Arguments, Recording, Returned

# Rounding grows as a program goes on, so floats need only agree in about half their digits,
# measured against the largest value.
_TOLERANCE = {2: 0.05, 4: 1e-3, 8: 1e-7}


def check_against_plain(
    function: Callable[..., Any],
    arguments: Arguments,
    recording: Recording,
    outputs: Sequence[Array],
) -> None:
    """Run the plain function, on copies, and raise if it gives other results or writes."""
    leaves = [
        copy.copy(leaf) if isinstance(leaf, Tensor | np.ndarray) else leaf
        for leaf in arguments.leaves
    ]
    args, kwargs = given = trees.unflatten(arguments.tree, iter(leaves))
    snapshot = Snapshot(given)
    plain: list[Any] = []
    with np.errstate(all="ignore"):
        tree = trees.flatten((function(*args, **kwargs), snapshot.edits()), plain)
    if tree != recording.tree:
        raise _mismatch("its results", "are in other containers")
    pairs = [(leaves[position], output) for position, output in recording.written.items()]
    for got, traced in zip(plain, recording.results, strict=True):
        if isinstance(traced, Returned):
            pairs.append((got, traced.output))
        elif isinstance(traced, int | float | str | None) and repr(got) != repr(traced):
            raise _mismatch("a result", f"is {got!r}, not {traced!r}")
    names = list(recording.graph.outputs)
    for got, output in pairs:
        if difference := quietly(_difference, as_array(got), outputs[output]):
            raise _mismatch(repr(names[output]), difference)


def _difference(plain: Array, compiled: Array) -> str | None:
    if (plain.shape, plain.dtype) != (compiled.shape, compiled.dtype):
        return f"is {plain.dtype}{list(plain.shape)}, not {compiled.dtype}{list(compiled.shape)}"
    if dt.within(plain.dtype, dt.INEXACT):
        tolerance = _TOLERANCE[dt.real_part(plain.dtype).itemsize]
        a, b = (
            x.astype(np.promote_types(dt.widened(x.dtype), np.float64)) for x in (plain, compiled)
        )
        scale = np.abs(a[np.isfinite(a)]).max(initial=0)
        wrong = ~np.isclose(a, b, rtol=0, atol=tolerance * scale, equal_nan=True)
    else:
        wrong = plain != compiled
    if not wrong.any():
        return None
    index = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), plain.shape))
    return f"is {plain[index]} at {index}, not {compiled[index]}"


def _mismatch(subject: str, difference: str) -> TraceError:
    return TraceError(
        located(
            f"check=True: run without jit, {subject} {difference}.\n  The function may depend on "
            "something that has changed since it was traced; pass that as an argument."
        )
    )
