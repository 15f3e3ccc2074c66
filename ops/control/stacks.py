"""The stacks on which a loop saves values for its backward pass: one array for each dtype."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, Shape, product
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.casts import asarray, copy
from minigraph.ops.checks.positions import as_size
from minigraph.ops.control.structured import Tensors, conformed, the_builder
from minigraph.ops.creation import zeros
from minigraph.ops.indexing.slicing import SLICE, UPDATE_SLICE
from minigraph.ops.reshaping import RESHAPE


class Stacks:
    """Without `capacities`, it only counts what is pushed.

    Outside any region nothing repeats, so there a tensor is simply kept.
    """

    def __init__(
        self, dtypes: Collection[dt.DType], capacities: Mapping[dt.DType, Dim] | None
    ) -> None:
        self._outermost = the_builder()
        self._kept: list[Tensor] = []
        self.tops = {dtype: asarray(0) for dtype in dtypes}
        self._arrays = {dtype: zeros((n,), dtype=dtype) for dtype, n in (capacities or {}).items()}

    def carry(self, dtypes: Collection[dt.DType], *, with_arrays: bool) -> Tensors:
        """What a region that uses the stacks of these dtypes changes."""
        ordered = sorted(dtypes, key=dt.name_of)
        arrays = {("stack", d): self._arrays[d] for d in ordered if with_arrays and self._arrays}
        return {("top", d): self.tops[d] for d in ordered} | arrays

    def resume(self, carry: Tensors) -> None:
        for part, held in (("top", self.tops), ("stack", self._arrays)):
            held.update({dtype: carry[part, dtype] for dtype in held if (part, dtype) in carry})

    def _key(self, dtype: dt.DType, shape: Shape) -> Dim | slice:
        """Where a value of this shape lies, from the top on."""
        if not shape:
            return as_size(self.tops[dtype], self._arrays[dtype].shape[0] - 1)
        start = as_size(self.tops[dtype], self._arrays[dtype].shape[0] - product(shape))
        return slice(start, start + product(shape))

    def push(self, x: Tensor) -> None:
        if the_builder() is self._outermost:
            self._kept.append(x)
            return
        if self._arrays:
            flat = apply(RESHAPE, x, shape=(x.size,)) if x.ndim > 1 else x
            key = self._key(x.dtype, x.shape)
            self._arrays[x.dtype] = apply(UPDATE_SLICE, self._arrays[x.dtype], flat, key=key)
        self.tops[x.dtype] = self.tops[x.dtype] + x.size

    def pop(self, shape: Shape, dtype: dt.DType) -> Tensor:
        if the_builder() is self._outermost:
            return self._kept.pop()
        self.tops[dtype] = self.tops[dtype] - product(shape)
        flat = apply(SLICE, self._arrays[dtype], key=self._key(dtype, shape))
        if not shape:
            return copy(flat)
        return apply(RESHAPE, conformed(flat, (product(shape),)), shape=shape)
