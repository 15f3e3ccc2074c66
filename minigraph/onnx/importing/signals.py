"""Fourier transforms. ONNX holds a complex number as a last axis of two reals."""

from typing import Any

import minigraph as mg
from minigraph.core.graph.sizes import same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing.arguments import axis_of, cast, integer, one_size, require, wide
from minigraph.onnx.importing.convolution import Sweep, windows
from minigraph.onnx.importing.table import operator


def _joined(x: Tensor) -> Tensor:
    parts = x.shape[-1] if x.ndim > 1 else 0
    require(same(parts, 1) or same(parts, 2), "the last axis must have size 1 or 2")
    return wide(x)[..., 0] if same(parts, 1) else wide(x)[..., 0] + 1j * wide(x)[..., 1]


def _parted(z: Tensor, like: Tensor) -> Tensor:
    parts = [mg.real(z), mg.imag(z)] if z.dtype.kind == "c" else [z]
    return cast(mg.stack(parts, axis=-1), like.dtype)


@operator("DFT")
def fourier(x: Tensor, length: Any = None, axis: Any = None, *, inverse: int, onesided: int) -> Any:
    axis = axis_of(x, -2 if axis is None else integer(axis, "axis"))
    count = None if length is None else one_size(length, "dft_length")
    transform = getattr(mg.fft, f"{'i' * bool(inverse)}{'r' * bool(onesided)}fft")
    return _parted(transform(_joined(x), n=count, axis=axis), x)


@operator("STFT")
def short_time(
    x: Tensor, step: Tensor, window: Any = None, length: Any = None, *, onesided: int
) -> Any:
    signal = _joined(x if x.ndim != 2 else x[..., None])
    if length is not None:
        size = one_size(length, "frame_length")
    else:
        size = (signal if window is None else window).shape[-1]
    frames = windows(signal, [Sweep(size, integer(step, "frame_step"))])
    frames = frames if window is None else frames * window
    return _parted((mg.fft.rfft if onesided else mg.fft.fft)(frames), x)
