"""Questions about shapes and dtypes, which a trace can answer without any data."""

from typing import Any

import numpy as np

from minigraph.compat import operands
from minigraph.compat.table import covers
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Shape, Size, product
from minigraph.core.tensors.dispatch import as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import ARRAY, Tensor, form_of
from minigraph.ops.views import broadcast_shapes

covers("broadcast_shapes")(broadcast_shapes)


@covers("shape")
def shape(a: Any) -> Shape:
    return as_tensor(a).shape


@covers("ndim")
def ndim(a: Any) -> int:
    return len(shape(a))


@covers("size")
def size(a: Any, axis: Any = None) -> Dim:
    sizes = shape(a)
    if axis is None:
        return product(sizes)
    return product(sizes[each] for each in attrs.axes_within("axis", axis, len(sizes)))


@covers("isscalar")
def isscalar(element: Any) -> bool:
    return form_of(element) != ARRAY if isinstance(element, Tensor) else isinstance(element, Size)


@covers("iterable")
def iterable(y: Any) -> bool:
    return y.ndim > 0 if isinstance(y, Tensor) else not isinstance(y, Size | slice)


@covers("iscomplexobj")
def iscomplexobj(x: Any) -> bool:
    return as_tensor(x).dtype.kind == "c"


@covers("isrealobj")
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


def _kind(given: Any) -> dt.Kind:
    if isinstance(given, Tensor | Size | np.ndarray | np.generic) or type(given) in dt.DEFAULTS:
        return kind_of(as_operand(given))
    return operands.covered_dtype(given)


@covers("result_type")
def result_type(*arrays_and_dtypes: Any) -> dt.DType:
    return dt.common(*map(_kind, arrays_and_dtypes))


@covers("can_cast")
def can_cast(from_: Any, to: Any, casting: str = "safe") -> bool:
    return operands.can_cast(result_type(from_), operands.covered_dtype(to), casting)
