"""Convolutions and pools. ONNX Runtime has them for float32 alone, so other dtypes are lowered."""

from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Shape, same, symbols_in
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import exports, raw
from minigraph.ops.convolution.convolutions import as_products, by_phases, by_swapping
from minigraph.ops.convolution.pools import AVERAGE_POOL, MAX_POOL, pool_sweeps
from minigraph.ops.convolution.sweeps import Sweep, part_of, sweeps_of, with_margins


def _has_operator(*operands: Tensor) -> bool:
    return all(x.dtype == dt.float32 and x.ndim <= 5 and not same(x.size, 0) for x in operands)


def _has_fixed_pads(sweeps: list[Sweep]) -> bool:
    return not symbols_in(width for sweep in sweeps for width in (sweep.before, sweep.after))


def _unpadded(sweeps: list[Sweep]) -> list[Sweep]:
    return [sweep._replace(before=0, after=0) for sweep in sweeps]


def _attributes(sweeps: list[Sweep]) -> dict[str, Any]:
    kernel, strides, dilations, before, after = zip(*sweeps, strict=True)
    given = {"strides": strides, "pads": before + after}
    given |= {"dilations": dilations} if max(dilations) > 1 else {}
    return given | ({} if symbols_in(kernel) else {"kernel_shape": kernel})


@exports("convolution", shaped=True, on="all")
def _convolution(x: Tensor, weight: Tensor, *, out: Shape, groups: int, **how: Any) -> Tensor:
    if not _has_operator(x, weight):
        return as_products(x, weight, groups=groups, **how)
    if not _has_fixed_pads(sweeps := sweeps_of(weight.shape[2:], **how)):
        x, sweeps = with_margins(x, sweeps), _unpadded(sweeps)
    return raw("Conv", x, weight, shape=out, group=groups, **_attributes(sweeps))


@exports("transposed_convolution", shaped=True, on="all")
def _transposed(x: Tensor, weight: Tensor, *, out: Shape, groups: int, **how: Any) -> Tensor:
    if not _has_operator(x, weight):
        return by_phases(x, weight, groups=groups, **how)
    sweeps = sweeps_of(weight.shape[2:], **how)
    if _has_fixed_pads(sweeps) and all(-s.after < s.stride for s in sweeps):
        extra = tuple(max(-sweep.after, 0) for sweep in sweeps)
        given = _attributes([sweep._replace(after=max(sweep.after, 0)) for sweep in sweeps])
        return raw(
            "ConvTranspose", x, weight, shape=out, group=groups, output_padding=extra, **given
        )
    shape = (*out[:2], *map(Sweep.reach, _unpadded(sweeps), x.shape[2:]))
    given = _attributes(_unpadded(sweeps))
    whole = raw("ConvTranspose", x, weight, shape=shape, group=groups, **given)
    return part_of(whole, [sweep.before for sweep in sweeps], out[2:])


@exports("convolution_weight_gradient", on="all")
def _weight_gradient(x: Tensor, g: Tensor, **attrs: Any) -> Tensor:
    return by_swapping(x, g, **attrs)


def _is_plain_pool(x: Tensor, sweeps: list[Sweep]) -> bool:
    """ONNX Runtime takes only pads that are shorter than the kernel."""
    fits = _has_operator(x) and _has_fixed_pads(sweeps)
    return fits and all(max(sweep.before, sweep.after) < sweep.size for sweep in sweeps)


@exports("max_pool", shaped=True)
def _max_pool(x: Tensor, *, out: Shape, **how: Any) -> Any:
    if _is_plain_pool(x, sweeps := pool_sweeps(x.shape[2:], **how)):
        return raw("MaxPool", x, shape=out, **_attributes(sweeps))
    assert MAX_POOL.lower
    return MAX_POOL.lower(x, **how)


@exports("average_pool", shaped=True)
def _average_pool(x: Tensor, *, out: Shape, count_include_pad: bool, **how: Any) -> Any:
    """What `ceil_mode` adds is written as pads, since runtimes disagree on whether it counts."""
    sweeps = pool_sweeps(x.shape[2:], **how)
    counts_pads = count_include_pad and not all(same(sum(pair), 0) for pair in how["pads"])
    is_plain = _is_plain_pool(x, sweeps) and max(how["dilations"]) == 1  # opset 18 has none
    if is_plain and not (counts_pads and how["ceil_mode"]):
        given = _attributes(sweeps)
        return raw("AveragePool", x, shape=out, count_include_pad=int(counts_pads), **given)
    assert AVERAGE_POOL.lower
    return AVERAGE_POOL.lower(x, count_include_pad=count_include_pad, **how)
