"""The arguments of one call of a jit function: their key, and whether they may be written."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from minigraph.core import context, tape
from minigraph.core.arrays import as_array
from minigraph.core.attrs import exact_key
from minigraph.core.dtypes import Array
from minigraph.core.errors import Error, TraceError, WriteError
from minigraph.core.explain import explain
from minigraph.core.lazy_arrays import hollow, is_lazy
from minigraph.core.source import located
from minigraph.core.state import LiveState, is_unshared
from minigraph.core.tensor import ARRAY, NUMPY_SCALAR, PYTHON_NUMBER, Tensor, data_of
from minigraph.front.parameter import Parameter
from minigraph.front.tracing import Arguments, Recording, is_array

_STATIC = {bool, int, str, type(None)}
_SCALARS = {float, complex, np.float32, np.float64, np.int32, np.int64}


class Call:
    """One call's arguments: those that are run-time inputs, and a key made of all else."""

    __slots__ = ("_function", "arguments", "arrays", "forms", "lazy", "parts", "tensors")

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._function, self.arguments = function, Arguments.of(args, kwargs)
        self.arrays: dict[int, Array] = {}
        self.forms: dict[int, int] = {}
        self.lazy: dict[int, Any] = {}  # the Dask arrays, for which `arrays` has hollow ones
        self.parts: list[Hashable] = []
        self.tensors = False
        for position, leaf in enumerate(self.arguments.leaves):
            try:
                array, form = _run_time_input(leaf)
            except Error as error:
                explain(error, f"argument {self.arguments.names(function)[position]!r}", [])
                raise
            self.tensors |= isinstance(leaf, Tensor)
            if array is None:
                self.parts.append(exact_key(leaf))
                continue
            self.arrays[position], self.forms[position] = array, form
            if array is not leaf and is_lazy(leaf):
                self.lazy[position] = leaf
            self.parts.append((array.shape, array.dtype, form, self.is_ordered(position)))

    def is_ordered(self, position: int) -> bool:
        return self.arrays[position].flags.c_contiguous or position in self.lazy

    def key(self) -> Hashable:
        profile = context.profile.get()
        settings = profile and tuple(profile.items()), context.gradients.get()
        return self.arguments.tree, settings, *self.parts

    def values_of(self, positions: Sequence[int]) -> tuple[bytes, ...]:
        return tuple([self.arrays[position].tobytes() for position in positions])

    def check_apart_from_state(self, recording: Recording, live: LiveState) -> None:
        written = set(map(id, live.written))
        for state in itertools.filterfalse(is_unshared, live.read.values()):
            for position, array in self.arrays.items():
                changes = id(state) in written or position in recording.written
                if changes and np.shares_memory(array, state._array):
                    name = self.arguments.names(self._function)[position]
                    raise TraceError(
                        located(
                            f"the argument {name!r} overlaps a state that the function captures, "
                            "and one of them is written to; pass a copy"
                        )
                    )

    def holds_targets(self, recording: Recording) -> bool:
        """Whether each written input is the argument's own memory, with no element in it twice."""
        pairs = ((self.arrays[i], self.arguments.leaves[i]) for i in recording.written)
        return all(
            isinstance(leaf, np.ndarray)
            and leaf.dtype == array.dtype
            and array.flags.aligned
            and np.may_share_memory(leaf, array)
            and _elements_lie_apart(array)
            for array, leaf in pairs
        )

    def check_writable(self, recording: Recording) -> None:
        leaves = self.arguments.leaves
        held = {
            i: array if isinstance(leaves[i], Tensor) else np.asarray(leaves[i])
            for i, array in self.arrays.items()
            if self.forms[i] == ARRAY
        }
        positions, overlaps = list(held), defaultdict(list)
        for pair in maybe_overlapping(list(held.values())):
            i, j = sorted(positions[each] for each in pair)
            if recording.written.keys() & {i, j} and np.shares_memory(held[i], held[j]):
                overlaps[i].append(j)
                overlaps[j].append(i)
        for position in recording.written:
            target, others = held[position], overlaps[position]
            if target.flags.writeable and not others:
                continue
            names = self.arguments.names(self._function)
            problem = f"the function writes to its argument {names[position]!r}, which"
            if not others:
                raise WriteError(located(f"{problem} is read-only"))
            raise TraceError(
                located(f"{problem} overlaps {names[others[0]]!r}; pass a copy of one")
            )


def maybe_overlapping(arrays: Sequence[Array]) -> Iterator[tuple[int, int]]:
    """The pairs whose spans of memory meet. Arrays that own their memory need no look at it."""
    if all(array.flags.owndata for array in arrays) and len(set(map(id, arrays))) == len(arrays):
        return
    open_spans: list[tuple[int, int]] = []
    for (low, high), i in sorted((byte_bounds(array), i) for i, array in enumerate(arrays)):
        open_spans = [(end, j) for end, j in open_spans if end > low]
        yield from ((j, i) for _, j in open_spans)
        open_spans.append((high, i))


def _elements_lie_apart(array: Array) -> bool:
    span = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < span:
            return False
        span += stride * (size - 1)
    return True


def plain_call(args: tuple[Any, ...]) -> tuple[Hashable, list[Array], bool] | None:
    """A cheap key, the run-time inputs, and whether any is a tensor; or None, if it takes a `Call`.

    Equal keys mean equal keys of `Call`, and inputs that are laid out alike.
    """
    if context.profile.get() or context.debugs_nans.get() or context.differentiating.get():
        return None
    key: list[Any] = [context.gradients.get()]
    arrays, tensors = [], False
    for x in args:
        kind = type(x)
        if kind is Tensor:
            if x._array is None or (x._alias is not None and tape.is_tracked(x)):
                return None
            kind, x, tensors = x._form, x._array, True
        elif kind in _STATIC:
            key += kind, x
            continue
        elif kind in _SCALARS:
            x = np.array(x)
        elif kind is not np.ndarray:
            return None
        key += kind, x.shape, x.strides, x.dtype
        arrays.append(x)
    return tuple(key), arrays, tensors


def _run_time_input(leaf: Any) -> tuple[Array | None, int]:
    if isinstance(leaf, Parameter):
        return None, ARRAY  # captured by reference, as if it were a global
    if isinstance(leaf, Tensor):
        return data_of(leaf, "a jit function called outside that trace"), leaf._form
    if type(leaf) is np.ndarray or is_array(leaf):
        if type(leaf) is not np.ndarray and is_lazy(leaf):
            return hollow(leaf), ARRAY
        return as_array(leaf), NUMPY_SCALAR if isinstance(leaf, np.generic) else ARRAY
    if type(leaf) is float or type(leaf) is complex:
        return np.array(leaf), PYTHON_NUMBER
    return None, ARRAY
