"""Matrix products, convolutions of signals and Fourier transforms."""

from __future__ import annotations

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Shape, maximum, minimum, never_negative, product, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import double, exports, pair, parts, portable, raw, take, to


@exports("matmul", via=portable, shaped=True)
def _matmul(a: Tensor, b: Tensor, *, out: Shape) -> Tensor:
    """Vectors become matrices: ONNX Runtime's optimiser gets `a.T @ vector` wrong."""
    a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    stack = mg.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return mg.reshape(raw("MatMul", a, b, shape=(*stack, a.shape[-2], b.shape[-1])), out)


def _convolve(a: Tensor, v: Tensor, mode: str, out: Shape, late: Dim = 0) -> Tensor:
    """A loop over the taps, since `Conv` is for floats, and runtimes have it for float32 alone."""
    overlap = minimum(a.size, v.size) - 1
    places = mg.arange(out[0]) + {"full": 0, "same": (overlap + late) // 2, "valid": overlap}[mode]
    signal, taps = (v, a) if never_negative(v.size - a.size) else (a, v)

    def add(total: Tensor, row: Any) -> Any:
        source = places - row[0]
        inside = (source >= 0) & (source < signal.size)
        return mg.where(inside, total + take(signal, source * inside) * row[1], total), None

    return mg.scan(add, mg.zeros(out, dtype=a.dtype), (mg.arange(taps.size), taps))[0]


exports("convolve", shaped=True, on="all")(_convolve)


@exports("correlate", shaped=True, on="all")
def _correlate(a: Tensor, v: Tensor, *, mode: str, out: Shape) -> Tensor:
    # If `v` is the longer, NumPy swaps the signals and reverses the result.
    return _convolve(a, mg.conj(v)[::-1], mode, out, late=minimum(maximum(v.size - a.size, 0), 1))


def _resized(z: Tensor, size: Dim) -> Tensor:
    """`z` cut, or padded with zeros, along its last axis."""
    if same(size, z.shape[-1]):
        return z
    padded = mg.pad(z, {-1: (0, maximum(size - z.shape[-1], 0))})
    return mg.reshape(padded[..., :size], (*z.shape[:-1], size))


def _with_mirror_image(z: Tensor, n: Dim) -> Tensor:
    """The whole spectrum of a real signal."""
    cycles = mg.arange(n)
    whole = take(_resized(z, n // 2 + 1), mg.minimum(cycles, n - cycles), -1)
    return mg.where(2 * cycles > n, mg.conj(whole), whole)


def _fourier(name: str) -> None:
    @exports(name, via=double, shaped=True, on="all")
    def rule(x: Tensor, *, n: Dim | None, axis: int, norm: str, out: Shape) -> Tensor:
        """In float64: in float32, ONNX Runtime is off by 1e-3 at some lengths."""
        inverse, z = name.startswith("i"), to(mg.moveaxis(x, axis, -1), dt.complex128)
        n = (out if name == "irfft" else x.shape)[axis] if n is None else n
        z = _with_mirror_image(z, n) if name == "irfft" else _resized(z, n)
        # Swapping the parts inverts it. ONNX Runtime's own inverse scales by a float32.
        order = -1 if inverse else 1
        # With three axes, every opset has the same one as its default.
        signals = mg.reshape(mg.stack(parts(z)[::order], axis=-1), (product(z.shape[:-1]), n, 2))
        spectra = mg.reshape(raw("DFT", signals), (*z.shape, 2))[..., ::order]
        if norm != ("forward" if inverse else "backward"):
            spectra = spectra / to(n, dt.float64) ** (0.5 if norm == "ortho" else 1)
        z = spectra[..., 0] if name == "irfft" else pair(spectra[..., 0], spectra[..., 1])
        return mg.moveaxis(z[..., : n // 2 + 1] if name == "rfft" else z, -1, axis)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _fourier(_name)
