"""Discrete Fourier transforms, through NumPy's pocketfft."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, AxisError, DTypeError
from minigraph.core.graph import attrs, splits
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, Shape, maximum, minimum, never_negative, same
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.functions import composite, public
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.reordering import roll
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.creation import arange, zeros
from minigraph.ops.joining import concat
from minigraph.ops.linalg.operands import to_floating

_complex_for = cache(partial(dt.common, dt.complex64))
# Each way of scaling, and the one that scales the opposite direction as much.
_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _norm(name: str, value: Any, *_: Spec) -> str:
    if value is not None and not (isinstance(value, str) and value in _OPPOSITE):
        raise AttrError(f"{name} must be 'backward', 'ortho' or 'forward', not {value!r}")
    return value or "backward"


def _resized(x: Tensor, size: Dim, axis: int) -> Tensor:
    """`x` cut, or padded with zeros, along an axis."""
    present, before, after = x.shape[axis], x.shape[:axis], x.shape[axis + 1 :]
    if not never_negative(size - present):
        x = x[(slice(None),) * axis + (slice(minimum(size, present)),)]
    if never_negative(present - size):
        return x
    padding = zeros((*before, maximum(size - present, 0), *after), dtype=x.dtype)
    return concat([x, padding], axis=axis)


def _with_mirrored_scaled(spectrum: Tensor, factor: float, n: Dim, axis: int) -> Tensor:
    """Scale the frequencies of a half spectrum that also stand for their negatives."""
    cycles = arange(spectrum.shape[axis])[(..., *(None,) * (spectrum.ndim - axis - 1))]
    return where((cycles > 0) & (2 * cycles < n), spectrum * factor, spectrum)


def _transform(
    name: str, inverse: Callable[[], Op], doc: str, *, half: str | None = None, **fields: Any
) -> Op:
    """`half` names the side, "input" or "output", that holds no negative frequencies."""

    def shape(x: Spec, *, n: Dim | None, axis: int, norm: str) -> Shape:
        if n is None:
            n = 2 * (x.shape[axis] - 1) if half == "input" else x.shape[axis]
        require_at_least(n, 1, "the signal would have {} points; expected at least {}")
        return (*x.shape[:axis], n // 2 + 1 if half == "output" else n, *x.shape[axis + 1 :])

    def dtype(x: Spec, **_: Any) -> dt.DType:
        return dt.real_part(x.dtype) if half == "input" else _complex_for(x.dtype)

    def kernel(x: Array, **options: Any) -> Array:
        spec = spec_of(x.shape, x.dtype)
        if not x.size:  # NumPy's irfft reads a first element that is not there
            return np.zeros(shape(spec, **options), dtype(spec))
        result = getattr(np.fft, name)(x.astype(dt.widened(x.dtype), copy=False), **options)
        return result.astype(dtype(spec), copy=False)

    def gradient(g: Tensor, y: Tensor, x: Tensor, *, n: Dim | None, axis: int, norm: str) -> Tensor:
        """The adjoint of a transform is its inverse, scaled as the transform itself is."""
        if n is None:
            n = (y if half == "input" else x).shape[axis]
        if half == "output":
            g = _with_mirrored_scaled(g, 0.5, n, axis)
        result = apply(inverse(), g, n=n, axis=axis, norm=_OPPOSITE[norm])
        if half == "input":
            result = _with_mirrored_scaled(result, 2, n, axis)
        return _resized(result, x.shape[axis], axis)

    return register(
        Op(
            name=name,
            doc=f"{doc} As accurate as NumPy's. bool and integers count as float64.",
            attrs={
                "n": Attr(attrs.optional(attrs.dim), None),
                "axis": Attr(attrs.axis, -1),
                "norm": Attr(_norm, "backward"),
            },
            promote=to_floating,
            infer_shape=shape,
            infer_dtype=dtype,
            kernel=kernel,
            split=splits.whole_axis,
            grad=gradient,
            ulps=None,
            samples=[
                Sample((3, 8)),
                Sample((7, 2), n=5, axis=0, norm="ortho"),
                Sample((3,), n=8, norm="forward"),
                Sample((2, 0), n=3),
            ],
            **fields,
        )
    )


FFT: Op = _transform(
    "fft", lambda: IFFT, "The discrete Fourier transform along an axis, cut or padded to `n`."
)
IFFT: Op = _transform("ifft", lambda: FFT, "The inverse of `fft`.")
RFFT: Op = _transform(
    "rfft",
    lambda: IRFFT,
    "`fft` of real values, without negative frequencies.",
    half="output",
    dtypes=dt.ORDERED,
)
IRFFT: Op = _transform(
    "irfft", lambda: RFFT, "The inverse of `rfft`, with `n` points.", half="input"
)


@public
def fft(x: Any, /, *, n: Any = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """The discrete Fourier transform along an axis, which is first cut or padded to `n` points."""
    return apply(FFT, x, n=n, axis=axis, norm=norm)


@public
def ifft(x: Any, /, *, n: Any = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """The inverse of `fft`."""
    return apply(IFFT, x, n=n, axis=axis, norm=norm)


@public
def rfft(x: Any, /, *, n: Any = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """The transform of a real signal: the `n // 2 + 1` frequencies that are not negative."""
    return apply(RFFT, x, n=n, axis=axis, norm=norm)


@public
def irfft(x: Any, /, *, n: Any = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """The inverse of `rfft`. A signal of odd length needs its `n`."""
    return apply(IRFFT, x, n=n, axis=axis, norm=norm)


@composite
def hfft(x: Any, /, *, n: Any = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """The real transform of a signal with Hermitian symmetry, given its first half."""
    return irfft(conjugate(as_tensor(x)), n=n, axis=axis, norm=_OPPOSITE[_norm("norm", norm)])


@composite
def ihfft(x: Any, /, *, n: Any = None, axis: int = -1, norm: str = "backward") -> Tensor:
    """The inverse of `hfft`."""
    return conjugate(rfft(x, n=n, axis=axis, norm=_OPPOSITE[_norm("norm", norm)]))


def _passes(x: Tensor, s: Any, axes: Any) -> list[tuple[Dim | None, int]]:
    """The length and the axis of each one-dimensional transform. None is the default length."""
    if axes is None:
        axes = range(-(x.ndim if s is None else len(attrs.sequence(s))), 0)
    axes = [attrs.axis_within("axis", axis, x.ndim) for axis in attrs.sequence(axes)]
    lengths = [None] * len(axes) if s is None else attrs.sequence(s)
    if len(lengths) != len(axes):
        raise AttrError(f"s has {len(lengths)} lengths for {len(axes)} axes; expected one for each")
    pairs = zip(lengths, axes, strict=True)
    return [(x.shape[axis] if same(n, -1) else n, axis) for n, axis in pairs]


def _real_passes(x: Tensor, s: Any, axes: Any) -> list[tuple[Dim | None, int]]:
    if not (passes := _passes(x, s, axes)):
        raise AxisError("expected at least one axis to transform")
    return passes


def _in_turn(transform: Callable[..., Tensor], x: Tensor, passes: Any, norm: str) -> Tensor:
    for n, axis in passes:
        x = transform(x, n=n, axis=axis, norm=norm)
    return x


@composite
def fftn(x: Any, /, *, s: Any = None, axes: Any = None, norm: str = "backward") -> Tensor:
    """`fft` along several axes, or all, with the lengths `s`."""
    x = as_tensor(x)
    return _in_turn(fft, x, _passes(x, s, axes)[::-1], norm)


@composite
def ifftn(x: Any, /, *, s: Any = None, axes: Any = None, norm: str = "backward") -> Tensor:
    """The inverse of `fftn`."""
    x = as_tensor(x)
    return _in_turn(ifft, x, _passes(x, s, axes)[::-1], norm)


@composite
def rfftn(x: Any, /, *, s: Any = None, axes: Any = None, norm: str = "backward") -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    *others, (n, axis) = _real_passes(x := as_tensor(x), s, axes)
    return _in_turn(fft, rfft(x, n=n, axis=axis, norm=norm), others[::-1], norm)


@composite
def irfftn(x: Any, /, *, s: Any = None, axes: Any = None, norm: str = "backward") -> Tensor:
    """The inverse of `rfftn`."""
    *others, (n, axis) = _real_passes(x := as_tensor(x), s, axes)
    return irfft(_in_turn(ifft, x, others, norm), n=n, axis=axis, norm=norm)


def _frequencies(cycles: Tensor, n: Dim, d: Any, dtype: Any) -> Tensor:
    dtype = dt.float64 if dtype is None else dt.as_dtype(dtype)
    if not dt.within(dtype, dt.FLOAT):
        raise DTypeError(f"dtype must be one of {', '.join(dt.FLOAT)}, not {dtype}")
    return astype(cycles * (1.0 / (n * as_tensor(d))), dtype, copy=False)


@composite
def fftfreq(n: Any, /, *, d: Any = 1.0, dtype: Any = None, device: Any = None) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    cycles = arange(n := _points(n), device=device)
    return _frequencies(where(cycles < (n + 1) // 2, cycles, cycles - n), n, d, dtype)


@composite
def rfftfreq(n: Any, /, *, d: Any = 1.0, dtype: Any = None, device: Any = None) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(arange((n := _points(n)) // 2 + 1, device=device), n, d, dtype)


def _points(n: Any) -> Dim:
    count = attrs.dim("n", n)
    if isinstance(count, int) and count < 1:
        raise AttrError(f"n must be at least 1, not {count}")
    return count


def _shifted(x: Tensor, axes: Any, direction: int) -> Tensor:
    given = range(x.ndim) if axes is None else attrs.sequence(axes)
    chosen = tuple(attrs.axis_within("axis", axis, x.ndim) for axis in given)
    shifts = tuple(direction * (x.shape[axis] // 2) for axis in chosen)
    return roll(x, shifts, axis=chosen)


@composite
def fftshift(x: Any, /, *, axes: Any = None) -> Tensor:
    """A spectrum with frequency 0 moved to the middle of some axes, or of all."""
    return _shifted(as_tensor(x), axes, 1)


@composite
def ifftshift(x: Any, /, *, axes: Any = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(as_tensor(x), axes, -1)
