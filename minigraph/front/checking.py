"""`jit(check=True)`: comparing a call's results, writes and stores with the plain function's."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from minigraph.capture.interception.containers import refill
from minigraph.capture.interception.entries import ATTRIBUTES, ITEMS, Accessor
from minigraph.capture.interception.journal import MISSING
from minigraph.capture.interception.ownership import is_value
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import in_mode, quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import as_array
from minigraph.core.graph.dtypes import Array
from minigraph.core.tensors.tensor import Tensor, array_of
from minigraph.front.jit_recording import MutableObject
from minigraph.front.jit_traces import Miss, Trace
from minigraph.ops.random.numpy_draws import packed, restore

# Rounding grows as a program goes on, so floats need only agree in about half their digits,
# measured against the largest value.
_TOLERANCE = {2: 0.05, 4: 1e-3, 8: 1e-7}


_DEEPEST = 20


class _Held(NamedTuple):
    """What one outside object holds at some moment."""

    path: str
    contents: Any
    put_back: Callable[[], Any]


def _is_module(namespace: Any) -> bool:
    return isinstance(namespace, dict) and "__builtins__" in namespace


def _keys(access: Accessor, target: Any) -> list[Any]:
    """Without those that Python adds by itself, such as `__warningregistry__`."""
    return [key for key in access.keys(target) if not str(key).startswith("__")]


def _put_entries(access: Accessor, target: Any, entries: dict[Any, Any]) -> None:
    now = _keys(access, target)
    in_order = [key for key in now if key in entries] == list(entries)
    for key in now:
        if key not in entries or (not in_order and access is ITEMS and not _is_module(target)):
            access.remove(target, key)
    for key, value in entries.items():
        if value is not MISSING and access.getter(target, key)(target) is not value:
            access.store(target, key, value)


def _held(mutable: MutableObject, target: Any) -> _Held:
    contents: Any
    if access := mutable.access:
        contents = {key: access.getter(target, key)(target) for key in _keys(access, target)}
        return _Held(mutable.path, contents, partial(_put_entries, access, target, contents))
    if isinstance(target, list | deque | set):
        return _Held(mutable.path, target.copy(), partial(refill, target, list(target)))
    if not hasattr(target, "__array__"):
        return _Held(mutable.path, contents := packed(target), partial(restore, target, contents))
    array = array_of(target) if isinstance(target, Tensor) else np.asarray(target)
    contents = array.copy()
    put_back = partial(np.copyto, array, contents) if array.flags.writeable else tuple
    return _Held(mutable.path, contents, put_back)


def _put_back(snapshot: Sequence[_Held]) -> None:
    for each in snapshot:
        each.put_back()


def run_checked(plain: Callable[[], Any], trace: Trace, registers: list[Any]) -> Any:
    """Both start from the same state. The graph's stores stay, and the plain function's prints."""

    def snapshot() -> list[_Held]:
        return [_held(each, registers[each.register]) for each in trace.recording.mutables]

    before = snapshot()
    with trace.program.state.undone():
        result = trace.run(registers, with_effects=False)
    if type(result) is Miss:
        return result
    compiled = snapshot()
    _put_back(before)
    try:
        with in_mode(differentiating=None), np.errstate(all="ignore"):
            expected = plain()
        both = zip(snapshot(), compiled, strict=True)
        pairs = [(a.path, a.contents, b.contents) for a, b in both]
        for path, *pair in [("output", expected, result), *pairs]:
            for subject, difference in _differences(path, *pair):
                raise _mismatch(subject, difference)
    except BaseException:
        _put_back(before)
        raise
    _put_back(compiled)
    return result


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    if is_value(value) or callable(value):
        return None
    return {name: ATTRIBUTES.getter(value, name)(value) for name in ATTRIBUTES.keys(value)}


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return dt.within(value.dtype, dt.ALL)
    return isinstance(value, Tensor) or type(value) in (float, complex)


def _differences(path: str, plain: Any, compiled: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    if plain is compiled or depth == _DEEPEST:
        return
    if _is_numeric(compiled) and (_is_numeric(plain) or type(plain) in dt.DEFAULTS):
        if difference := quietly(_difference, as_array(plain), as_array(compiled)):
            yield path, difference
    elif type(plain) is not type(compiled) or (
        (isinstance(plain, set) or is_value(plain)) and plain != compiled
    ):
        yield path, f"is {plain!r}, not {compiled!r}"
    elif (ours := _parts(compiled)) is not None and (theirs := _parts(plain)) is not None:
        if theirs.keys() != ours.keys():
            yield path, f"has {len(theirs)} entries or other ones, not these {len(ours)}"
        for key in theirs.keys() & ours.keys():
            yield from _differences(f"{path}.{key}".strip("."), theirs[key], ours[key], depth + 1)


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
    problem = f"check=True: run without jit, {subject!r} {difference}"
    cause = "The function may depend on something that a trace cannot see"
    return TraceError(located(f"{problem}.\n  {cause}; pass that as an argument."))
