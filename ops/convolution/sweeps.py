"""How a window moves over the last axes of an array: what convolutions and pools share."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_at_least
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.sizes import Dim, Shape, maximum, same, same_shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.arrangement.windows import sliding_window
from minigraph.ops.shapes import is_sequence
from minigraph.ops.views import broadcast_to


class Sweep(NamedTuple):
    """A window of `size` taps along one axis, with the padding `before` and `after` that axis."""

    size: Any
    stride: int = 1
    dilation: int = 1
    before: Any = 0
    after: Any = 0

    @property
    def span(self) -> Any:
        return (self.size - 1) * self.dilation + 1

    def places(self, length: Dim) -> Any:
        """How many windows fit along an axis."""
        return (length + self.before + self.after - self.span) // self.stride + 1

    def reach(self, places: Dim) -> Any:
        """How far so many windows reach from the start of the axis itself."""
        return (places - 1) * self.stride + self.span - self.before


def sweeps_of(kernel: Shape, strides: Any, dilations: Any, pads: Any) -> list[Sweep]:
    return list(map(Sweep, kernel, strides, dilations, *zip(*pads, strict=True)))


def attrs_of(sweeps: Sequence[Sweep]) -> dict[str, Any]:
    """The inverse of `sweeps_of`, but for the kernel."""
    _, strides, dilations, before, after = zip(*sweeps, strict=True)
    pads = tuple(zip(before, after, strict=True))
    return {"strides": strides, "dilations": dilations, "pads": pads}


def _for_each_axis(name: str, value: Any, x: Spec) -> tuple[Any, ...]:
    if x.ndim < 3:
        raise ShapeError(f"x has shape {x.shape}; expected (batch, channels, *spatial)")
    items = attrs.sequence(value) if is_sequence(value) else (value,) * (x.ndim - 2)
    if len(items) != x.ndim - 2:
        raise AttrError(f"{name} must have an item for each of {x.ndim - 2} axes, not {value!r}")
    return items


def positive(name: str, value: Any, *_: Spec) -> int:
    if (number := attrs.integer(name, value)) < 1:
        raise AttrError(f"{name} must be at least 1, not {number}")
    return number


def steps(name: str, value: Any, x: Spec, *_: Spec) -> tuple[int, ...]:
    return tuple(positive(name, item) for item in _for_each_axis(name, value, x))


def spatial_sizes(name: str, value: Any, x: Spec, *_: Spec) -> Shape:
    return attrs.shape(name, _for_each_axis(name, value, x))


def signed_pads(name: str, value: Any, x: Spec, *_: Spec) -> tuple[Shape, ...]:
    pairs = [item if is_sequence(item) else (item, item) for item in _for_each_axis(name, value, x)]
    if any(len(pair) != 2 for pair in pairs):
        raise AttrError(f"{name} must have a pair (before, after) for each axis, not {value!r}")
    return tuple((*attrs.shape(name, before), attrs.dim(name, after)) for before, after in pairs)


def _pads(name: str, value: Any, x: Spec, *_: Spec) -> tuple[Shape, ...]:
    return tuple(attrs.shape(name, pair) for pair in signed_pads(name, value, x))


SWEEP_ATTRS = {"strides": Attr(steps, 1), "dilations": Attr(steps, 1), "pads": Attr(_pads, 0)}


def checked_places(lengths: Shape, sweeps: Sequence[Sweep]) -> Shape:
    """The spatial sizes of a result, for shape inference."""
    for length, sweep in zip(lengths, sweeps, strict=True):
        require_at_least(sweep.size, 1, "the kernel is empty: it has an axis of size {}")
        problem = "the padded image has size {}, but the kernel spans {}"
        require_at_least(length + sweep.before + sweep.after, sweep.span, problem)
    return tuple(sweep.places(length) for length, sweep in zip(lengths, sweeps, strict=True))


def last_axes(items: Iterable[Any]) -> tuple[Any, ...]:
    """An index for the last axes of an array."""
    return (..., *items)


def restated(x: Tensor, shape: Shape) -> Tensor:
    """`x`, with its symbolic sizes in another form."""
    return x if same_shape(x.shape, shape) else broadcast_to(x, shape)


def with_margins(x: Tensor, sweeps: Sequence[Sweep], value: Any = 0) -> Tensor:
    if all(same(sweep.before + sweep.after, 0) for sweep in sweeps):
        return x
    widths = {axis: (s.before, s.after) for axis, s in enumerate(sweeps, -len(sweeps))}
    return pad(x, widths, constant_values=value)


def part_of(x: Tensor, starts: Sequence[Dim], lengths: Shape) -> Tensor:
    """A box in the last axes of `x`. What lies past their ends is zero."""
    lead, sizes = x.shape[: -len(lengths)], x.shape[-len(lengths) :]
    ends = [start + length for start, length in zip(starts, lengths, strict=True)]
    if same_shape(sizes, lengths) and all(same(start, 0) for start in starts):
        return x
    lacking = [
        Sweep(1, after=maximum(end - size, 0)) for end, size in zip(ends, sizes, strict=True)
    ]
    return restated(with_margins(x, lacking)[(..., *map(slice, starts, ends))], (*lead, *lengths))


def _strided(sweeps: Sequence[Sweep]) -> tuple[Any, ...]:
    gaps = [sweep.stride for sweep in sweeps] + [sweep.dilation for sweep in sweeps]
    return (..., *(slice(None, None, gap) for gap in gaps))


def windows(x: Tensor, sweeps: Sequence[Sweep], value: Any = 0) -> Tensor:
    """The windows over the last axes of `x`, padded with `value`: `(..., *places, *kernel)`."""
    lead, lengths = x.shape[: -len(sweeps)], x.shape[-len(sweeps) :]
    x = with_margins(x, sweeps, value)
    for axis, sweep in enumerate(sweeps, len(lead)):
        x = sliding_window(x, sweep.span, axis)
    places = map(Sweep.places, sweeps, lengths)
    return restated(x[_strided(sweeps)], (*lead, *places, *(sweep.size for sweep in sweeps)))


def array_windows(x: Array, sweeps: Sequence[Sweep], value: Any = 0) -> Array:
    """`windows`, for a NumPy kernel."""
    lead, lengths = x.shape[: -len(sweeps)], x.shape[-len(sweeps) :]
    if any(sweep.before or sweep.after for sweep in sweeps):
        pairs = list(zip(sweeps, lengths, strict=True))
        frame = np.full((*lead, *(s.before + n + s.after for s, n in pairs)), value, x.dtype)
        frame[last_axes(slice(s.before, s.before + n) for s, n in pairs)] = x
        x = frame
    spans, axes = [sweep.span for sweep in sweeps], tuple(range(len(lead), x.ndim))
    return np.lib.stride_tricks.sliding_window_view(x, spans, axes)[_strided(sweeps)]
