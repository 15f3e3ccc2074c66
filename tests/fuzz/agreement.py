"""How far the modes may differ: not at all, unless an op's record or a complex operand says so."""

import ml_dtypes
import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import dispatch
from tests.support import assert_identical, widened

# For results whose error depends on the data, or is complex.
NORMWISE_ULPS = 16
# NumPy itself rounds these in ways that change with the strides.
_ROUNDED_IF_COMPLEX = {"multiply", "square", "divide", "reciprocal", "abs", "sqrt", "sign"}
# Their error is in proportion to the sum of the sizes of their terms.
SUMS = {"sum", "mean", "matmul", "cumulative_sum", "convolve", "correlate"}
SUMS |= {"convolution", "transposed_convolution", "convolution_weight_gradient"}
# Of 0.0 and -0.0, these may give either.
EXTREMES = {"max", "min", "softmax_shift", "maximum", "minimum"}
# Any NaN equals any NaN, so these are not given one: they would show its sign.
READ_SIGNS = {"signbit", "copysign"}


def _wide(x):
    x = widened(x)
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def _spacing(size, dtype):
    info = ml_dtypes.finfo(dt.real_part(dtype))
    size = np.clip(size, float(info.tiny), float(info.max))
    return np.ldexp(float(info.eps), np.frexp(size)[1] - 1)


def _finite_sizes(x):
    return np.nan_to_num(
        abs(_wide(x)), nan=0, posinf=0 if np.asarray(x).dtype.kind != "c" else None
    )


def sizes_of_terms(op, attrs, arrays):
    attrs = {name: value for name, value in attrs.items() if name != "dtype"}
    return np.asarray(dispatch(op, [_finite_sizes(x) for x in arrays], attrs)[0])


def sums_exactly(op, attrs, arrays):
    """Whether the terms are whole numbers, and so small that no order of adding them rounds."""
    if op.name not in ("sum", "matmul", "cumulative_sum") or attrs.get("dtype") is not None:
        return False
    if not all(x.dtype in (dt.float32, dt.float64) and (x == np.round(x)).all() for x in arrays):
        return False
    return sizes_of_terms(op, attrs, arrays).max(initial=0) < 1 << 24


def allowance_of(op, attrs, dtypes):
    """None for an exact op. Else (operands, expected result) -> how far off each element may be."""
    is_complex = any(name in dt.COMPLEX for name in dtypes)
    if op.ulps == 0 and not (is_complex and op.name in _ROUNDED_IF_COMPLEX):
        return None

    def allowance(arrays, expected):
        size = _finite_sizes(expected)
        if op.name in SUMS:
            size = sizes_of_terms(op, attrs, arrays)
            # Terms this large overflow in one order and not in another.
            total = size * (arrays[0].size / expected.size) if op.name == "mean" else size
            huge = total > float(ml_dtypes.finfo(dt.real_part(dt.widened(expected.dtype))).max) / 4
            return np.where(huge, np.inf, NORMWISE_ULPS * _spacing(size, expected.dtype))
        if op.ulps is None:
            size = size.max(initial=0)
        ulps = NORMWISE_ULPS if op.ulps is None or is_complex else op.ulps
        return ulps * _spacing(size, expected.dtype)

    return allowance


def assert_within(got, expected, allowance, operands):
    if not dt.within(expected.dtype, dt.INEXACT):
        return assert_identical(got, expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if got.tobytes() == expected.tobytes():
        return None
    allowed = allowance([np.asarray(mg.asarray(x)) for x in operands], expected)
    got, expected = _wide(got), _wide(expected)
    if got.dtype.kind == "c":  # an infinite part may or may not make the other one NaN
        alike = ~np.isfinite(got) & ~np.isfinite(expected)
    else:
        alike = (got == expected) | (np.isnan(got) & np.isnan(expected))
    wrong = ~(alike | (abs(got - expected) <= allowed) | np.isinf(allowed))
    assert not wrong.any(), (
        f"{got[wrong][:3]} is not {expected[wrong][:3]}, at {np.argwhere(wrong)[:3].tolist()}; "
        f"{np.broadcast_to(allowed, got.shape)[wrong][:3]} is allowed"
    )
