"""Quantisation to 8, 16 and 32 bits."""

from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import product, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing.convolution import convolve
from minigraph.onnx.importing.products import matmul
from minigraph.onnx.importing.rules import axis_of, cast, on_axis, operator, require, scalar
from minigraph.onnx.importing.tensors import dtype_of


def _spread(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or zero point for all of `x`, for each place along an axis, or for each block."""
    if same(parameter.size, 1):
        return scalar(parameter)
    if not block_size:
        return on_axis(parameter, axis, x.ndim) if parameter.ndim == 1 else parameter
    return mg.take(parameter, mg.arange(x.shape[axis_of(x, axis)]) // block_size, axis=axis)


def _saturated(x: Tensor, zero: Tensor) -> Tensor:
    require(dt.within(zero.dtype, dt.INTEGER), f"cannot quantise to {zero.dtype}")
    return cast(cast(mg.round(x), dt.float32) + cast(zero, dt.float32), zero.dtype)


@operator("QuantizeLinear")
def quantize(
    x: Tensor, scale: Tensor, zero: Any = None, *, axis: int = 1, block_size: int = 0, **how: int
) -> Tensor:
    zero = cast(0, dtype_of(how.get("output_dtype") or 2)) if zero is None else zero
    dtype = dtype_of(how["precision"]) if how.get("precision") else scale.dtype
    scale, zero = (_spread(each, x, axis, block_size) for each in (scale, zero))
    return _saturated(cast(x, dtype) / cast(scale, dtype), zero)


@operator("DequantizeLinear")
def dequantize(
    x: Tensor, scale: Tensor, zero: Any = None, *, axis: int = 1, block_size: int = 0, **how: int
) -> Tensor:
    dtype = dtype_of(how["output_dtype"]) if how.get("output_dtype") else scale.dtype
    steps = _centred(x, zero, dt.float32, axis, block_size)
    return cast(steps * _spread(scale, x, axis, block_size), dtype)


@operator("DynamicQuantizeLinear")
def quantize_to_fit(x: Tensor) -> Any:
    low, high = mg.minimum(mg.min(x), 0), mg.maximum(mg.max(x), 0)
    scale = mg.where(high == low, 1, (high - low) / 255)
    zero = cast(mg.round(-low / scale), np.dtype("uint8"))
    return quantize(x, scale, zero), scale, zero


def _centred(x: Tensor, zero: Any, dtype: dt.DType, axis: int, block_size: int = 0) -> Tensor:
    if zero is None:
        return cast(x, dtype)
    return cast(x, dtype) - cast(_spread(zero, x, axis, block_size), dtype)


def _exact_float(terms: Any) -> dt.DType:
    """A float in which a sum of so many products of bytes is exact. BLAS has no integers."""
    return dt.float32 if isinstance(terms, int) and terms * 255**2 < 2**24 else dt.float64


@operator("MatMulInteger")
def integer_matmul(a: Tensor, b: Tensor, a_zero: Any = None, b_zero: Any = None) -> Tensor:
    dtype = _exact_float(a.shape[-1])
    return cast(matmul(_centred(a, a_zero, dtype, -2), _centred(b, b_zero, dtype, -1)), dt.int32)


@operator("ConvInteger")
def integer_conv(x: Tensor, w: Tensor, x_zero: Any = None, w_zero: Any = None, **how: Any) -> Any:
    dtype = _exact_float(product(w.shape[1:]))
    total = convolve(_centred(x, x_zero, dtype, 1), _centred(w, w_zero, dtype, 0), **how)
    return cast(total, dt.int32)


@operator("QLinearMatMul")
def quantized_matmul(*inputs: Tensor) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    total = cast(integer_matmul(a, b, a_zero, b_zero), dt.float32)
    scales = _spread(a_scale, a, -2), _spread(b_scale, b, -1), _spread(scale, total, -2)
    first, second, last = (cast(each, dt.float32) for each in scales)
    return _saturated(total * (first * second / last), _spread(zero, total, -2))


@operator("QLinearConv")
def quantized_conv(*inputs: Any, **how: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = inputs[:8]
    bias = inputs[8] if len(inputs) > 8 else None
    total = integer_conv(x, w, x_zero, w_zero, **how)
    total = total if bias is None else total + on_axis(bias, 1, total.ndim)
    factor = scalar(x_scale) * _spread(w_scale, total, 1) / scalar(scale)
    return _saturated(cast(total, dt.float32) * factor, scalar(zero))
