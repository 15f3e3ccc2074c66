"""`x.flat`: a tensor of any shape and layout, indexed as one axis in C order."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Shape, product, same
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.members import add_members
from minigraph.core.tensors.tensor import Tensor, array_of, is_eager
from minigraph.core.tensors.writes import assign
from minigraph.ops.casts import asarray, astype
from minigraph.ops.creation import arange
from minigraph.ops.indexing.access import getitem, setitem
from minigraph.ops.reshaping import RESHAPE


def flattened(x: Any) -> Tensor:
    """`x` along one axis, for reading. It may be a view or a copy."""
    x = asarray(x)
    return apply(RESHAPE, x, shape=(x.size,))


def cycled(values: Tensor, shape: Shape) -> Tensor:
    """What broadcasts to `shape` as the elements of `values`, repeated or cut short to fill it."""
    if same(values.size, 1):
        return apply(RESHAPE, values, shape=())
    if not same(values.size, product(shape)):
        values = getitem(flattened(values), arange(product(shape)) % values.size)
    return apply(RESHAPE, values, shape=shape)


def _comparison(compare: Any) -> Any:
    return lambda flat, other: compare(flattened(flat.base), other)


class Flat:
    """What NumPy's `flatiter` offers. A read is a copy, and a write repeats its values."""

    def __init__(self, base: Tensor) -> None:
        self.base, self.index = base, 0

    def __len__(self) -> int:
        return operator.index(self.base.size)

    def __iter__(self) -> Iterator[Tensor]:
        return self

    def __next__(self) -> Tensor:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> dt.Array:
        return np.array(flattened(self.base), dtype, copy=copy)

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def copy(self) -> Tensor:
        return self[:]

    def __getitem__(self, key: Any) -> Tensor:
        target, key = self._located(key)
        return astype(getitem(target, key), target.dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        values = asarray(value, dtype=self.base.dtype)
        if same(values.size, 0):
            return
        target, key = self._located(key)
        shape = () if same(values.size, 1) else getitem(target, key).shape
        setitem(target, key, cycled(values, shape))
        if is_eager(target) and not np.may_share_memory(array_of(target), array_of(self.base)):
            assign(self.base, apply(RESHAPE, target, shape=self.base.shape))

    def _located(self, key: Any) -> tuple[Tensor, Any]:
        """A tensor and its key. One element is reached without flattening, which may copy."""
        base = self.base
        if is_eager(base) and type(key) is int and -base.size <= key < base.size:
            return base, np.unravel_index(key % base.size, base.shape)
        return flattened(base), key


add_members(
    flat=property(Flat, lambda x, value: Flat(x).__setitem__(slice(None), value), doc=Flat.__doc__)
)
