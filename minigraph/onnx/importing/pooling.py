"""Pooling: reductions over windows, or over whole images."""

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import minimum, product, same, same_shape
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing.convolution import Sweep, sweeps_over, windows, with_margins
from minigraph.onnx.importing.reductions import limit
from minigraph.onnx.importing.rules import OPERATORS, cast, operator, require, wide


def _rounded_up(sweeps: list[Sweep], ceil_mode: int) -> list[Sweep]:
    """With room for a last, partial window, as long as that starts before the padding."""
    if not ceil_mode:
        return sweeps
    return [s._replace(after=minimum(s.after + s.stride - 1, s.span - 1)) for s in sweeps]


def _last_axes(sweeps: list[Sweep]) -> tuple[int, ...]:
    return tuple(range(-len(sweeps), 0))


def _image_axes(x: Tensor) -> dict[str, Any]:
    require(x.ndim >= 2, "the input must have a batch axis and a channel axis")
    return {"axis": tuple(range(2, x.ndim)), "keepdims": True}


def p_norm(x: Tensor, p: int, **over: Any) -> Tensor:
    require(p > 0, f"p must be 1 or more, not {p}")
    total = mg.sum(mg.square(wide(x)) if p == 2 else mg.abs(wide(x)) ** p, **over)
    return cast(total ** (1 / p), x.dtype)


OPERATORS.update(
    GlobalAveragePool=lambda x: mg.mean(x, **_image_axes(x)),
    GlobalMaxPool=lambda x: mg.max(x, **_image_axes(x)),
    GlobalLpPool=lambda x, p: p_norm(x, p, **_image_axes(x)),
)


@operator("MaxPool")
def max_pool(
    x: Tensor, *, outputs: int, ceil_mode: int = 0, storage_order: int = 0, **how: Any
) -> Any:
    sweeps = _rounded_up(sweeps_over(x, **how), ceil_mode)
    patches, axes = windows(x, sweeps, limit(x.dtype, -1)), _last_axes(sweeps)
    best = mg.max(patches, axis=axes)
    if outputs == 1:
        return best
    # Number the elements, and take the lowest number among those that are the largest.
    numbers = mg.reshape(mg.arange(x.size), x.shape)
    places = windows(numbers, sweeps, limit(dt.int64, 1))
    attains = (patches == mg.expand_dims(best, axes)) | (patches != patches)
    found = mg.min(mg.where(attains, places, limit(dt.int64, 1)), axis=axes)
    if storage_order:
        by_columns = mg.reshape(numbers, (*x.shape[:2], *x.shape[:1:-1]))
        found = mg.reshape(by_columns.transpose(0, 1, *axes[::-1]), (x.size,))[found]
    return best, found


@operator("AveragePool")
def average_pool(x: Tensor, *, count_include_pad: int, ceil_mode: int = 0, **how: Any) -> Tensor:
    given = sweeps_over(x, **how)
    sweeps, axes = _rounded_up(given, ceil_mode), _last_axes(given)
    total = mg.sum(windows(wide(x), sweeps), axis=axes)
    if not ceil_mode and (count_include_pad or all(same(s.before + s.after, 0) for s in sweeps)):
        return cast(total / product(sweep.size for sweep in sweeps), x.dtype)
    if count_include_pad and how.get("pads") is None:
        require(
            same_shape(total.shape, windows(x, given).shape[: x.ndim]),
            "runtimes disagree on whether count_include_pad, with no pads, counts what ceil_mode "
            "adds; write pads of 0 to leave it out, as PyTorch does",
        )
    counted = with_margins(mg.ones(x.shape[2:], dtype=total.dtype), given, count_include_pad != 0)
    beyond = [
        s._replace(before=0, after=s.after - g.after) for s, g in zip(sweeps, given, strict=True)
    ]
    return cast(total / mg.maximum(mg.sum(windows(counted, beyond), axis=axes), 1), x.dtype)


@operator("LpPool")
def norm_pool(x: Tensor, *, p: int, ceil_mode: int = 0, **how: Any) -> Tensor:
    sweeps = _rounded_up(sweeps_over(x, **how), ceil_mode)
    return p_norm(windows(x, sweeps), p, axis=_last_axes(sweeps))
