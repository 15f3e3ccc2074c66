"""`numpy.fft`, whose arguments may also come by position."""

from collections.abc import Callable
from typing import Any

from minigraph.compat.table import covers
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.signals import fourier

Transform = Callable[..., Tensor]


def _cover_one_axis(transform: Transform) -> None:
    @covers(f"fft.{transform.__name__}")
    def along_axis(a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Tensor:
        return transform(a, n=n, axis=axis, norm=norm)


def _cover_several_axes(name: str, transform: Transform, default: Any) -> None:
    @covers(f"fft.{name}")
    def along_axes(a: Any, s: Any = None, axes: Any = default, norm: Any = None) -> Tensor:
        return transform(a, s=s, axes=axes, norm=norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _cover_one_axis(getattr(fourier, _name))
    _cover_several_axes(f"{_name}2", getattr(fourier, f"{_name}n"), (-2, -1))
    _cover_several_axes(f"{_name}n", getattr(fourier, f"{_name}n"), None)
_cover_one_axis(fourier.hfft)
_cover_one_axis(fourier.ihfft)


@covers("fft.fftfreq")
def fftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Tensor:
    return fourier.fftfreq(n, d=d, device=device)


@covers("fft.rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Tensor:
    return fourier.rfftfreq(n, d=d, device=device)


@covers("fft.fftshift")
def fftshift(x: Any, axes: Any = None) -> Tensor:
    return fourier.fftshift(x, axes=axes)


@covers("fft.ifftshift")
def ifftshift(x: Any, axes: Any = None) -> Tensor:
    return fourier.ifftshift(x, axes=axes)
