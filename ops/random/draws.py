"""Random draws.

The generator is a live state of three words: Philox's key, and the number of draws so far. A draw
is a pure function of those words, and is followed by an ordinary write that adds one to the count.
So no pass needs to know about randomness, and a draw that is pruned still counts.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, DTypeError, ShapeError, TraceError
from minigraph.core.base.mode import is_tracing
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, Size
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.state import State, holding
from minigraph.core.tensors.tensor import Tensor, eager
from minigraph.core.tensors.writes import assign
from minigraph.ops.casts import astype
from minigraph.ops.indexing.taking import take
from minigraph.ops.shapes import broadcast_target
from minigraph.ops.views import broadcast_shapes

_ONE_DRAW = np.array([0, 0, 1], np.uint64)
_SAMPLE_STATE = np.array([1, 2, 3], np.uint64)


def _unseeded() -> dt.Array:
    return np.frombuffer(os.urandom(16) + bytes(8), np.uint64).copy()


class Generator(State):
    """The state of a generator: the process's, or the copy that a loaded graph draws from."""

    __slots__ = ()


_STATE = Generator(_unseeded())


def _generator(state: dt.Array) -> Any:
    """Each draw has a stretch of 2**128 blocks of the stream to itself."""
    counter = np.array([0, 0, state[2], 0], np.uint64)
    return np.random.Generator(np.random.Philox(key=state[:2], counter=counter))


def _draw(op: Op, *operands: Any, **given: Any) -> Tensor:
    with holding([] if is_tracing() else [_STATE]):
        result = apply(op, _STATE, *operands, **given)
        assign(_STATE, _STATE + _ONE_DRAW)
    return result


def _uniform(state: dt.Array, low: Any, high: Any, *, size: Any, dtype: dt.DType) -> dt.Array:
    low, high = cast(low, dt.float64), cast(high, dt.float64)
    if not np.isfinite(high - low).all():
        raise _RangeError("high - low must be finite")
    if (high < low).any():
        raise AttrError("low must not be above high; a shape is given as size=")
    result = cast(np.asarray(_generator(state).uniform(low, high, size)), dtype)
    # What was rounded up to the end that is left out wraps round to the other.
    np.copyto(result, cast(low, dtype), where=result == cast(high, dtype))
    return result


def _normal(state: dt.Array, loc: Any, scale: Any, *, size: Any, dtype: dt.DType) -> dt.Array:
    loc, scale = cast(loc, dt.float64), cast(scale, dt.float64)
    if (scale < 0).any():
        raise AttrError("scale must not be negative")
    return cast(np.asarray(_generator(state).normal(loc, np.abs(scale), size)), dtype)


def _integers(state: dt.Array, low: Any, high: Any, **options: Any) -> Any:
    try:
        return _generator(state).integers(low, high, **options)
    except ValueError as error:
        raise AttrError(f"no {options['dtype']} can be drawn from this range: {error}") from None


def _standard(op: Op, state: Tensor, y: Tensor) -> Tensor:
    """The draw `y`, made again with the parameters 0 and 1."""
    draw = apply(op, state, 0.0, 1.0, size=y.shape, dtype=dt.float64)
    return astype(draw, y.dtype, copy=False)


def _uniform_gradient(g: Tensor, y: Tensor, state: Tensor, *_: Tensor, **__: Any) -> Any:
    share = _standard(UNIFORM, state, y)
    return None, lambda: g * (1 - share), lambda: g * share


def _normal_gradient(g: Tensor, y: Tensor, state: Tensor, *_: Tensor, **__: Any) -> Any:
    return None, g, lambda: g * _standard(NORMAL, state, y)


class _RangeError(AttrError, OverflowError):
    """NumPy's error for a range without end."""


def _dtype_among(family: dt.Family) -> Attr:
    def check(name: str, value: Any, *_: Spec) -> dt.DType:
        if not dt.within(dtype := dt.as_dtype(value), family):
            raise DTypeError(f"{name} must be one of {', '.join(family)}, not {dtype}")
        return dtype

    return Attr(check)


def _drawn_shape(state: Spec, *parameters: Spec, size: Shape, **_: Any) -> Shape:
    if state.ndim != 1:
        raise ShapeError(f"state must have 1 axis, not {state.ndim}")
    require_equal(state.shape[0], 3, "state has {} words, not {}")
    if not parameters and len(size) != 1:
        raise ShapeError(f"a permutation has 1 axis, not {len(size)}")
    for parameter in parameters:
        broadcast_target(parameter, shape=size)
    return size


def _distribution(
    name: str,
    parameters: tuple[str, str],
    kernel: Callable[..., Any],
    takes: dt.Family,
    gives: dt.Family,
    grad: Callable[..., Any] | None = None,
    **flags: bool,
) -> Op:
    sample = Sample(
        _SAMPLE_STATE, (3,), np.array(7), domain=(0, 4), size=(2, 3), dtype=gives[-1], **flags
    )
    return register(
        Op(
            name=f"random_{name}",
            doc=f"The draw of `random.{name}` that a state of the generator gives.",
            operands=("state", *parameters),
            attrs={"size": Attr(attrs.shape), "dtype": _dtype_among(gives)}
            | {flag: Attr(attrs.flag, default) for flag, default in flags.items()},
            dtypes=takes,
            operand_dtypes={"state": ("uint64",)},
            infer_shape=_drawn_shape,
            infer_dtype=lambda *_, dtype, **__: dtype,
            kernel=kernel,
            grad=grad,
            samples=[sample],
        )
    )


_WHOLE = dt.BOOL + dt.INTEGER
UNIFORM = _distribution(
    "uniform", ("low", "high"), _uniform, dt.ORDERED, dt.FLOAT, _uniform_gradient
)
NORMAL = _distribution("normal", ("loc", "scale"), _normal, dt.ORDERED, dt.FLOAT, _normal_gradient)
INTEGERS = _distribution("integers", ("low", "high"), _integers, _WHOLE, _WHOLE, endpoint=False)
PERMUTATION = register(
    Op(
        name="random_permutation",
        doc="The order of `range(size[0])` that a state of the generator gives.",
        operands=("state",),
        attrs={"size": Attr(attrs.shape)},
        operand_dtypes={"state": ("uint64",)},
        infer_shape=_drawn_shape,
        infer_dtype=lambda state, size: dt.int64,
        kernel=lambda state, size: _generator(state).permutation(np.arange(size[0], dtype="int64")),
        samples=[Sample(_SAMPLE_STATE, size=9)],
    )
)


def _sample(op: Op, first: Any, second: Any, size: Any, **given: Any) -> Tensor:
    first, second = as_tensor(first), as_tensor(second)
    size = broadcast_shapes(first.shape, second.shape) if size is None else size
    return _draw(op, first, second, size=size, **given)


@composite
def seed(seed: Any = None) -> None:
    """Start the draws anew from an integer of 0 or more, or else from the system's entropy."""
    if seed is None:
        if is_tracing():
            raise TraceError("the entropy would be frozen into the graph; call seed() outside it")
        words = _unseeded()
    elif (number := attrs.integer("seed", seed)) < 0:
        raise AttrError(f"seed must not be negative, but is {number}")
    else:
        words = np.zeros(3, np.uint64)
        words[:2] = np.random.SeedSequence(number).generate_state(2, np.uint64)
    with holding([] if is_tracing() else [_STATE]):
        assign(_STATE, eager(words))


@composite
def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None, *, dtype: Any = "float64") -> Tensor:
    """Floats from `low` up to, but not including, `high`. `size` defaults to their joint shape."""
    return _sample(UNIFORM, low, high, size, dtype=dtype)


@composite
def normal(loc: Any = 0.0, scale: Any = 1.0, size: Any = None, *, dtype: Any = "float64") -> Tensor:
    """Gaussian floats of mean `loc` and standard deviation `scale`."""
    return _sample(NORMAL, loc, scale, size, dtype=dtype)


@composite
def integers(
    low: Any, high: Any = None, size: Any = None, dtype: Any = "int64", endpoint: bool = False
) -> Tensor:
    """Integers from `low` up to `high`, or from 0 up to `low`. `endpoint` includes the end."""
    low, high = (0, low) if high is None else (low, high)
    if type(high) is int and high == 2**64 and not endpoint:  # which no dtype holds
        high, endpoint = high - 1, True
    return _sample(INTEGERS, low, high, size, dtype=dtype, endpoint=endpoint)


@composite
def permutation(x: Any, axis: int = 0) -> Tensor:
    """`arange(x)` in a random order or, for an array, a copy that is shuffled along `axis`."""
    if isinstance(x, Size) or not (array := as_tensor(x)).ndim:
        return _draw(PERMUTATION, size=attrs.dim("x", x))
    axis = attrs.axis_within("axis", axis, array.ndim)
    shuffled: Tensor = take(array, _draw(PERMUTATION, size=array.shape[axis]), axis=axis)
    return shuffled
