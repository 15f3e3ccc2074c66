"""Helpers for the gradient rules of matrix factorisations: adjoints and triangles."""

from typing import TypeAlias

from minigraph.core.graph.sizes import Dim, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.triangles import tril
from minigraph.ops.checks.assertions import checked
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate, real
from minigraph.ops.creation import eye

Cotangents: TypeAlias = tuple[Tensor | None, ...]


def adjoint(x: Tensor) -> Tensor:
    return conjugate(x).mT


def on_diagonal(x: Tensor) -> Tensor:
    return eye(x.shape[-1], dtype=bool)


def hermitian_from_lower(x: Tensor) -> Tensor:
    below = tril(x, k=-1)
    return where(on_diagonal(x), real(x), below + adjoint(below))


def onto_lower(g: Tensor) -> Tensor:
    """The cotangent of a lower triangle, from that of the Hermitian matrix that it stands for."""
    return where(on_diagonal(g), real(g), tril(g + adjoint(g)))


def leading_columns(g: Tensor, count: Dim, what: str) -> Tensor:
    """The cotangent of the columns that a matrix determines. The loss must not use the others."""
    if same(g.shape[-1], count):
        return g
    # A NaN is no sign of use: it is what a zero cotangent becomes beside one that is not finite.
    unused = ~(abs(g[..., count:]) > 0)
    return checked(g[..., :count], unused, f"there is no gradient for the {what}")


def add_diagonal(x: Tensor, values: Tensor | None) -> Tensor:
    return x if values is None else x + where(on_diagonal(x), values[..., None], 0)
