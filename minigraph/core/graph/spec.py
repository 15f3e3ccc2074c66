"""`Spec`: the shape and dtype of a value."""

from __future__ import annotations

import operator
from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.graph.dtypes import DType, as_dtype, name_of
from minigraph.core.graph.sizes import Dim, Size, key_of, product, symbol

MAX_RANK = 64  # NumPy's own limit


class Spec:
    """A shape and a dtype. In the shape, a name or None stands for a symbolic size."""

    __slots__ = ("dtype", "shape")
    shape: tuple[Any, ...]
    dtype: DType

    def __init__(self, shape: Any, dtype: Any) -> None:
        sizes = shape if isinstance(shape, tuple | list) else (shape,)
        if shape is None or len(sizes) > MAX_RANK:
            raise ShapeError(f"a shape is a tuple of at most {MAX_RANK} sizes, not {shape!r}")
        self.shape = tuple([_declared_size(size) for size in sizes])
        self.dtype = as_dtype(dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return product(self.shape)

    def _key(self) -> tuple[Any, ...]:
        return (*map(key_of, self.shape), self.dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        return f"{name_of(self.dtype)}[{', '.join(map(str, self.shape))}]"

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {name_of(self.dtype)!r})"


def spec_of(shape: tuple[Any, ...], dtype: DType) -> Spec:
    """A `Spec` from parts that are known to be valid."""
    spec = object.__new__(Spec)
    spec.shape, spec.dtype = shape, dtype
    return spec


def _declared_size(size: Any) -> Dim | None:
    if size is None or isinstance(size, Size):
        return size
    if isinstance(size, str) and size and not size.startswith("?"):
        return symbol(size)
    if hasattr(size, "__index__") and not isinstance(size, bool) and operator.index(size) >= 0:
        return operator.index(size)
    raise ShapeError(
        f"a size is an integer of 0 or more, None, or a name that does not start with '?', "
        f"not {size!r}"
    )
