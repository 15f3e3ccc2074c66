"""Sliding products and interpolation of 1-d signals, on NumPy's own kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core import dtypes as dt
from minigraph.core.attrs import Attr
from minigraph.core.conditions import require_at_least, require_equal
from minigraph.core.errors import AttrError, ShapeError
from minigraph.core.registry import Op, Sample, register
from minigraph.core.sizes import Dim, Shape, maximum, minimum
from minigraph.core.spec import Spec
from minigraph.ops.elementwise import to_common, widening
from minigraph.ops.shapes import first_dtype


def _length(role: str, signal: Spec) -> Dim:
    if signal.ndim != 1:
        raise ShapeError(f"{role} must have 1 axis, but has {signal.ndim}")
    require_at_least(signal.size, 1, f"{role} has {{}} values; expected at least {{}}")
    return signal.size


def _mode(name: str, value: Any, *_: Spec) -> str:
    if not isinstance(value, str) or value not in ("full", "same", "valid"):
        raise AttrError(f"{name} must be 'full', 'same' or 'valid', not {value!r}")
    return value


def _slid_shape(a: Spec, v: Spec, *, mode: str) -> Shape:
    m, n = _length("a", a), _length("v", v)
    longer, shorter = maximum(m, n), minimum(m, n)
    return ({"full": m + n - 1, "same": longer, "valid": longer - shorter + 1}[mode],)


def _sliding(name: str, doc: str, kernel: Callable[..., Any]) -> Op:
    return register(
        Op(
            name=name,
            doc=f"{doc} Each sum is as accurate as a dot product.",
            operands=("a", "v"),
            attrs={"mode": Attr(_mode, "full")},
            promote=to_common,
            infer_shape=_slid_shape,
            infer_dtype=first_dtype,
            kernel=widening(kernel),
            ulps=None,
            samples=[
                Sample((19,), (4,)),
                Sample((2,), (6,), mode="same"),
                Sample((7,), (3,), mode="valid"),
            ],
        )
    )


CONVOLVE = _sliding("convolve", "The convolution of two signals.", np.convolve)
CORRELATE = _sliding("correlate", "The products of `a` with `conj(v)` at each shift.", np.correlate)


def _to_double(x: dt.Kind, xp: dt.Kind, fp: dt.Kind, *ends: dt.Kind) -> list[dt.DType]:
    values = dt.common(fp, *ends, dt.float64)
    return [dt.common(x, dt.float64), dt.common(xp, dt.float64), values, values, values]


def _interpolated_shape(x: Spec, xp: Spec, fp: Spec, left: Spec, right: Spec) -> Shape:
    require_equal(_length("xp", xp), _length("fp", fp), "xp has {} values, but fp has {}")
    if left.ndim or right.ndim:
        raise ShapeError("left and right must be numbers")
    return x.shape


INTERP = register(
    Op(
        name="interp",
        doc=(
            "The broken line through the points (`xp`, `fp`) at `x`, in double precision. Outside "
            "them it is `left` or `right`."
        ),
        operands=("x", "xp", "fp", "left", "right"),
        promote=_to_double,
        operand_dtypes={"x": ("float64",), "xp": ("float64",)},
        infer_shape=_interpolated_shape,
        infer_dtype=lambda x, xp, fp, *_: fp.dtype,
        kernel=lambda x, xp, fp, left, right: np.interp(x, xp, fp, left[()], right[()]),
        ulps=None,
        samples=[
            Sample((2, 19), np.array([-3.0, 0.5, 2.0]), (3,), (), ()),
            Sample((), np.array([1.0]), (1,), (), ()),
        ],
    )
)
