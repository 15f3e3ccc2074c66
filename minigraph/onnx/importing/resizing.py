"""`Resize`, one axis at a time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.onnx.importing import folding, rules
from minigraph.onnx.importing.rules import cast, flat, on_axis, operator, require, size_of, wide

_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda x: mg.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: mg.floor(x + 0.5),
    "floor": mg.floor,
    "ceil": mg.ceil,
}
_TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"),
    *("tf_half_pixel_for_nn", "tf_crop_and_resize"),
)


def cubic(distance: Tensor, a: float) -> Tensor:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (distance - 1) * mg.square(distance - 2)
    return mg.where(distance <= 1, near, mg.where(distance < 2, far, 0))


@dataclass
class _Axis:
    old: Dim
    new: Dim
    scale: Tensor
    width: Tensor  # `new`, before it was rounded
    region: tuple[Any, Any] = (0, 1)

    def sources(self, transform: str) -> Tensor:
        """Where each new element lies among the old ones."""
        old, new = (cast(size, self.scale.dtype) for size in (self.old, self.new))
        places = cast(mg.arange(self.new), self.scale.dtype)
        if transform == "asymmetric":
            return places / self.scale
        if transform == "tf_half_pixel_for_nn":
            return (places + 0.5) / self.scale
        if transform in ("align_corners", "tf_crop_and_resize"):
            start, end = self.region
            spread = places * (end - start) * (old - 1) / (new - 1) + start * (old - 1)
            alone = 0 if transform == "align_corners" else (start + end) * (old - 1) / 2
            return mg.where(new > 1, spread, alone)
        centres = (places + 0.5) / self.scale - 0.5
        if transform == "half_pixel_symmetric":
            return centres + old / 2 * (1 - new / self.width)
        return mg.where(new > 1, centres, 0) if transform == "pytorch_half_pixel" else centres

    def take(self, x: Tensor, axis: int, places: Tensor) -> Tensor:
        last = cast(self.old - 1, dt.int64)
        return mg.take(x, mg.clip(cast(places, dt.int64), 0, last), axis=axis)


def _by_scales(olds: list[Dim], scales: Tensor, dtype: dt.DType) -> list[_Axis]:
    require(same(scales.size, len(olds)), f"scales must have {len(olds)} numbers")
    known = folding.data(scales)
    require(known is None or (known > 0).all(), "scales must be above 0")
    widths = [cast(old, dt.float32) * flat(scales)[i] for i, old in enumerate(olds)]
    return [
        _Axis(old, size_of(cast(width, dt.int64)), cast(flat(scales)[i], dtype), cast(width, dtype))
        for i, (old, width) in enumerate(zip(olds, widths, strict=True))
    ]


def _by_sizes(olds: list[Dim], sizes: Tensor, policy: str, dtype: dt.DType) -> list[_Axis]:
    news = rules.sizes(sizes)
    require(len(news) == len(olds), f"sizes must have {len(olds)} numbers")
    scales = [cast(new, dtype) / cast(old, dtype) for old, new in zip(olds, news, strict=True)]
    choice("keep_aspect_ratio_policy", policy, ("stretch", "not_larger", "not_smaller"))
    if policy != "stretch":
        scale = functools.reduce(mg.minimum if policy == "not_larger" else mg.maximum, scales)
        scales = [scale] * len(olds)
        news = [size_of(cast(scale * cast(old, dtype) + 0.5, dt.int64)) for old in olds]
    return [_Axis(*each, cast(each[1], dtype)) for each in zip(olds, news, scales, strict=True)]


def _is_unchanged(each: _Axis, stretches: bool) -> bool:
    scale = folding.data(each.scale)
    return same(each.old, each.new) and (stretches or (scale is not None and scale == 1))


def _keeps_shape(plans: list[_Axis]) -> Tensor | None:
    """Whether every size rounds down to what it was. None if that is sure not to be so."""
    scales = (folding.data(each.scale) for each in plans)
    if any(scale is not None and not 1 <= scale < 2 for scale in scales):
        return None
    return mg.all(rules.vector([each.new - each.old for each in plans]) == 0)


def _nearest(sources: Tensor, each: _Axis, mode: str | None) -> Tensor:
    if mode is None:  # before opset 11, which leaves it open; this is ONNX Runtime's choice
        return mg.where(each.scale < 1, mg.ceil(sources), mg.floor(sources))
    return _ROUNDINGS[choice("nearest_mode", mode, (*_ROUNDINGS,))](sources)


def _interpolate(
    x: Tensor, axis: int, each: _Axis, sources: Tensor, mode: str, options: dict[str, Any]
) -> Tensor:
    reach, stretch = 1 if mode == "linear" else 2, cast(1, sources.dtype)
    if options.get("antialias"):
        stretch = mg.minimum(each.scale, 1)
    half = size_of(cast(mg.ceil(reach / stretch), dt.int64))
    taps = mg.floor(sources) + cast(mg.arange(1 - half, half + 1), sources.dtype)[:, None]
    distance = mg.abs(taps - sources) * stretch
    if mode == "linear":
        weights = mg.maximum(1 - distance, 0)
    else:
        weights = cubic(distance, options["cubic_coeff_a"])
    if options.get("exclude_outside"):
        weights = mg.where((taps < 0) | (taps >= each.old), 0, weights)
    if options.get("exclude_outside") or options.get("antialias"):
        weights = weights / mg.sum(weights, axis=0)
    return mg.sum(each.take(x, axis, taps) * on_axis(weights, axis, x.ndim + 1), axis=axis)


@operator("Resize")
def resize(
    x: Tensor, *given: Any, version: int, mode: str, axes: Any = None, **options: Any
) -> Any:
    if version < 11:
        return upsample(x, *given, mode=mode)
    present: list[Any] = [None if g is None or same(g.size, 0) else g for g in given]
    roi, scales, sizes = present + [None] * (3 - len(given))
    require((scales is None) != (sizes is None), "it needs either scales or sizes")
    choice("mode", mode, ("nearest", "linear", "cubic"))
    transform = options["coordinate_transformation_mode"]
    crops = choice("coordinate_transformation_mode", transform, _TRANSFORMS) == _TRANSFORMS[-1]
    axes = range(x.ndim) if axes is None else [rules.axis_of(x, axis) for axis in axes]
    olds = [x.shape[axis] for axis in axes]
    dtype = dt.float64 if x.dtype == dt.float64 else dt.float32
    policy = options.get("keep_aspect_ratio_policy", "stretch")
    plans = (
        _by_scales(olds, scales, dtype) if sizes is None else _by_sizes(olds, sizes, policy, dtype)
    )

    keeps_shape = None if crops or sizes is not None else _keeps_shape(plans)
    result, outside = x if mode == "nearest" else wide(x), []
    for position, (axis, each) in enumerate(zip(axes, plans, strict=True)):
        if crops and roi is not None:
            each.region = cast(roi[position], dtype), cast(roi[position + len(axes)], dtype)
        elif _is_unchanged(each, sizes is not None and policy == "stretch"):
            continue
        sources = each.sources(transform)
        if keeps_shape is not None:  # ONNX Runtime then returns `x`, whatever the scales
            sources = mg.where(keeps_shape, cast(mg.arange(each.new), dtype), sources)
        if mode == "nearest":
            result = each.take(result, axis, _nearest(sources, each, options["nearest_mode"]))
        else:
            result = _interpolate(result, axis, each, sources, mode, options)
        outside.append(on_axis((sources < 0) | (sources > each.old - 1), axis, x.ndim))
    for mask in outside if crops else ():
        result = mg.where(mask, cast(options["extrapolation_value"], result.dtype), result)
    return cast(mg.round(result) if dt.within(x.dtype, dt.INTEGER) else result, x.dtype)


@operator("Upsample")
def upsample(x: Tensor, scales: Any, *, mode: str) -> Tensor:
    old_rules = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": None}
    choice("mode", mode, ("nearest", "linear"))
    return resize(x, None, cast(scales, dt.float32), version=11, mode=mode, **old_rules)
