"""The real and imaginary parts of a complex array as views that can be written to."""

from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.scalar import make_complex
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.complex_parts import imag, real
from minigraph.ops.creation import zeros
from minigraph.ops.elementwise import elementwise, real_dtype, samples_of
from minigraph.ops.shapes import first_shape

_PARTS = {"real": real, "imag": imag}


def _part(name: str, value: Any, *_: Spec) -> str:
    if value not in _PARTS:
        raise AttrError(f"{name} must be 'real' or 'imag', not {value!r}")
    return value


def _part_of(z: dt.Array, *, part: str) -> dt.Array:
    # `reshape` tries views out on a real stand-in, whose `imag` would be new memory.
    return getattr(z, part) if z.dtype.kind == "c" else z


def _with_part(z: dt.Array, new: dt.Array, *, part: str) -> dt.Array:
    result = np.broadcast_arrays(z, new)[0].copy()
    setattr(result, part, new)
    return result


def _only_part(g: Tensor, y: Tensor, z: Tensor, *, part: str) -> Tensor:
    return apply(UPDATE_PART, zeros((), dtype=z.dtype), g, part=part)


UPDATE_PART: Op = elementwise(
    "update_part",
    ("z", "value"),
    doc="What `z` holds after a write to `z.real` or to `z.imag`.",
    attrs={"part": Attr(_part)},
    promote=lambda z, value: [dt.common(z), dt.real_part(dt.common(z))],
    dtypes=dt.COMPLEX,
    operand_dtypes={"value": dt.FLOAT},
    kernel=_with_part,
    lowering=AsFormula(
        lambda z, new, part: make_complex(*((new, z.imag) if part == "real" else (z.real, new)))
    ),
    grad=lambda g, y, z, new, part: (
        lambda: apply(UPDATE_PART, g, 0, part=part),
        lambda: _PARTS[part](g),
    ),
    samples=[*samples_of(2, part="real"), Sample((37,), (37,), part="imag")],
)
PART = register(
    Op(
        name="part",
        doc="`z.real` or `z.imag` of a complex array, as a view.",
        kind="view",
        operands=("z",),
        attrs={"part": Attr(_part)},
        dtypes=dt.COMPLEX,
        infer_shape=first_shape,
        infer_dtype=real_dtype,
        kernel=_part_of,
        lower=lambda z, part: _PARTS[part](z),
        grad=_only_part,
        write_back=lambda z, new, part: apply(UPDATE_PART, z, new, part=part),
        samples=[*samples_of(1, part="imag"), Sample((37,), part="real")],
    )
)
