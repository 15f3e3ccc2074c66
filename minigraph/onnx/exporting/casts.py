"""Casts, and the ops that only check their operand."""

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node
from minigraph.core.graph.spec import spec_of
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.floats import gap_above
from minigraph.onnx.exporting.rules import exports, portable, primitive, to
from minigraph.onnx.exporting.scope import ExportScope, Names, writes
from minigraph.onnx.exporting.writer import element_type


def _loses_nothing(old: dt.DType, new: dt.DType) -> bool:
    return new == portable(old) or (np.can_cast(old, new) and new.itemsize > old.itemsize)


@writes("cast")
def _write_cast(scope: ExportScope, node: Node) -> list[Names]:
    """Skips undoing a lossless cast: ONNX Runtime drops it even if a region reads it."""
    [[name]], old, new = scope.names(node.inputs), node.inputs[0].dtype, node.outputs[0].dtype
    forms = scope.writer.namespace.narrower_forms
    known = forms.get(name, {}) | {old: name}
    if new in known:
        return [[known[new]]]
    result = scope.writer.call("Cast", name, to=element_type(new))
    if _loses_nothing(old, new):
        forms[result] = known
    return [[result]]


def _cast(x: Tensor, dtype: dt.DType) -> Tensor:
    return primitive("cast", [x], [spec_of(x.shape, dtype)])[0]


def _saturated(x: Tensor, dtype: dt.DType) -> Tensor:
    """A saturating cast: `Cast` is undefined for NaN and for floats out of range."""
    limits = np.iinfo(dtype)
    too_high = x >= float(limits.max + 1)
    inside = mg.where(too_high | mg.isnan(x), 0, mg.maximum(x, float(limits.min)))
    return mg.where(too_high, limits.max, _cast(inside, dtype))


@exports("astype", via=None)
def _astype(x: Tensor, *, dtype: dt.DType) -> Tensor:
    if x.dtype == dtype:
        return x
    if dt.within(x.dtype, dt.HALF) and dtype != dt.float32:
        return to(_cast(x, dt.float32), dtype)
    if x.dtype.kind == "f" and dtype.kind in "iu":
        return _saturated(x, dtype)
    if dt.within(dtype, dt.HALF) and not np.can_cast(x.dtype, dt.float32):
        # A runtime may go through float32, and so round twice.
        x = to(x, dt.float64)
        x = mg.round(x / (gap := gap_above(x, dtype))) * gap
    return _cast(x, dtype)


# A model cannot raise an error, so these checks are dropped.
exports("narrow", "in_range", "checked", via=None, on="all")(lambda x, *_, **attrs: x)
