"""Draws from NumPy's own generators, as pure functions of a generator's state.

A state is an array of words: whether a `RandomState` has a normal draw to spare and its bits, and
then the numbers of the bit generator's `state`, in order. One of 128 bits takes two words, the low
one first.
"""

import struct
import threading
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsRoutine
from minigraph.core.graph.registry import Op

BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
VECTOR_VALUED = ("dirichlet", "multinomial", "multivariate_normal")
_WIDE = ("state", "inc")
_NOT_OF_THE_BITS = ("bit_generator", "has_gauss", "gauss")
_SPARE = struct.Struct("=Qd")


def _state_of(source: Any) -> dict[str, Any]:
    is_legacy = isinstance(source, np.random.RandomState)
    return source.get_state(legacy=False) if is_legacy else source.state


def kind_of(source: Any) -> str:
    """The name of the bit generator behind a `RandomState`, or of a bit generator."""
    return str(_state_of(source)["bit_generator"])


def _add_numbers(state: dict[str, Any], parts: list[Any]) -> None:
    for name, part in state.items():
        if type(part) is dict:
            _add_numbers(part, parts)
        elif type(part) is np.ndarray:
            parts.append(part.astype(np.uint64).tobytes())
        elif name not in _NOT_OF_THE_BITS:
            parts.append(part.to_bytes(16 if name in _WIDE else 8, "little"))


def packed(source: Any) -> dt.Array:
    state = _state_of(source)
    parts = [_SPARE.pack(state.get("has_gauss", 0), state.get("gauss", 0.0))]
    _add_numbers(state, parts)
    return np.frombuffer(bytearray().join(parts), np.uint64)


def _filled(like: dict[str, Any], words: Iterator[int]) -> dict[str, Any]:
    state = dict(like)
    for name, part in like.items():
        if type(part) is dict:
            state[name] = _filled(part, words)
        elif type(part) is np.ndarray:
            state[name] = list(islice(words, len(part)))
        elif name not in _NOT_OF_THE_BITS:
            state[name] = next(words) | (next(words) << 64 if name in _WIDE else 0)
    return state


@cache
def _example_state(kind: type) -> dict[str, Any]:
    state: dict[str, Any] = kind(0).state
    return state


def restore(source: Any, words: dt.Array) -> None:
    is_legacy = isinstance(source, np.random.RandomState)
    kind: Any = type(source._bit_generator if is_legacy else source)
    state = _filled(_example_state(kind), iter(words[2:].tolist()))
    if is_legacy:
        state["has_gauss"], state["gauss"] = _SPARE.unpack(words[:2].tobytes())
        source.set_state(state)
    else:
        source.state = state


_scratch = threading.local()


def _generator(kind: str, legacy: bool) -> Any:
    if (key := f"{kind} {legacy}") not in vars(_scratch):
        bits = getattr(np.random, kind)(0)
        vars(_scratch)[key] = np.random.RandomState(bits) if legacy else np.random.Generator(bits)
    return vars(_scratch)[key]


def _draw(
    state: dt.Array,
    *parameters: dt.Array,
    method: str,
    kind: str,
    legacy: bool,
    size: tuple[int, ...],
    dtype: dt.DType,
    options: Any,
) -> tuple[dt.Array, dt.Array]:
    generator, given = _generator(kind, legacy), dict(options)
    restore(source := generator if legacy else generator.bit_generator, state)
    if method == "permutation":
        drawn = generator.permutation(size[0])
    elif method == "choice":
        count, *weights = parameters
        drawn = generator.choice(int(count), size, p=weights[0] if weights else None, **given)
    else:
        shape = size[:-1] if method in VECTOR_VALUED else size
        drawn = getattr(generator, method)(*parameters, size=shape, **given)
    return packed(source), np.asarray(drawn, dtype)


# Only a `jit` function's own graph has it, which is never saved, so it is not registered.
NUMPY_DRAW = Op(
    name="numpy_draw",
    operands=("state", "*parameters"),
    attrs={name: Attr() for name in ("method", "kind", "legacy", "dtype", "options")}
    | {"size": Attr(attrs.shape)},
    infer_shape=lambda state, *_, size, **__: [state.shape, size],
    infer_dtype=lambda *_, dtype, **__: [dt.uint64, dtype],
    kernel=_draw,
    lowering=AsRoutine("draw"),
    folds=False,
)
