"""Matrix products and Fourier transforms."""

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing import folding, rules
from minigraph.onnx.importing.rules import cast, fitted, integer, one_size, operator, require, wide
from minigraph.ops.convolution.sweeps import Sweep, windows

rules.OPERATORS.update(
    Einsum=lambda *operands, equation: cast(mg.einsum(equation, *operands), operands[0].dtype),
    Det=lambda x: cast(mg.linalg.det(x), x.dtype),
)


def _unscaled(x: Tensor) -> tuple[Tensor, Tensor] | None:
    """The array and the number, if `x` is a float array times a constant a little below 1."""
    made = folding.made_by(x, "multiply") if x.dtype in (dt.float32, dt.float64) else None
    if made and made[0][0].ndim == x.ndim and (scale := folding.data(made[0][1])) is not None:
        return (made[0][0], made[0][1]) if scale.size == 1 and 1 / 64 <= scale.item() <= 1 else None
    return None


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    if _unscaled(a) and (scaled := _unscaled(b)):
        # PyTorch's attention scales the queries and the keys. The keys hold all of the past.
        a, b = a * rules.scalar(scaled[1]), scaled[0]
    if a.ndim > 2 and b.ndim > 2:
        stack = rules.common_shape(a.shape[:-2], b.shape[:-2])
        mg.broadcast_shapes(a.shape[:-2], b.shape[:-2])  # refuses numbers that differ
        a, b = (fitted(x, (*stack, *x.shape[-2:])) for x in (a, b))
    return a @ b


@operator("Gemm")
def general_product(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, alpha: float, beta: float, **transposed: int
) -> Tensor:
    require(a.ndim > 0 and b.ndim == 2, "A must have an axis, and B must be a matrix")
    left = a.mT if transposed["transA"] and a.ndim > 1 else a
    result = left @ (b.T if transposed["transB"] else b)
    result = result if alpha == 1 else result * alpha
    if c is not None and beta:
        result = mg.add(*rules.aligned(result, c if beta == 1 else c * beta))
    return cast(result, a.dtype)


def _from_parts(x: Tensor) -> Tensor:
    """ONNX holds a complex number as a last axis of two reals."""
    parts = x.shape[-1] if x.ndim > 1 else 0
    require(same(parts, 1) or same(parts, 2), "the last axis must have size 1 or 2")
    return wide(x)[..., 0] if same(parts, 1) else wide(x)[..., 0] + 1j * wide(x)[..., 1]


def _to_parts(z: Tensor, like: Tensor) -> Tensor:
    parts = [mg.real(z), mg.imag(z)] if z.dtype.kind == "c" else [z]
    return cast(mg.stack(parts, axis=-1), like.dtype)


@operator("DFT")
def fourier(x: Tensor, length: Any = None, axis: Any = None, *, inverse: int, onesided: int) -> Any:
    axis = rules.axis_of(x, -2 if axis is None else integer(axis, "axis"))
    count = None if length is None else one_size(length, "dft_length")
    transform = getattr(mg.fft, f"{'i' * bool(inverse)}{'r' * bool(onesided)}fft")
    return _to_parts(transform(_from_parts(x), n=count, axis=axis), x)


@operator("STFT")
def short_time(
    x: Tensor, step: Tensor, window: Any = None, length: Any = None, *, onesided: int
) -> Any:
    signal = _from_parts(x if x.ndim != 2 else x[..., None])
    if length is not None:
        size = one_size(length, "frame_length")
    else:
        size = (signal if window is None else window).shape[-1]
    frames = windows(signal, [Sweep(size, integer(step, "frame_step"))])
    frames = frames if window is None else frames * window
    return _to_parts((mg.fft.rfft if onesided else mg.fft.fft)(frames), x)
