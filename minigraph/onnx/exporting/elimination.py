"""Linear systems, determinants and Cholesky factors, as loops over the columns of a matrix."""

import math
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Shape, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.exporting.rules import double, exports, raw, take, to
from minigraph.ops.linalg import cholesky_pullback


def _eliminated(table: Tensor, for_zero: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Gauss-Jordan with row swaps: the reduced table, and the factors of the determinant.

    `for_zero` takes the place of a pivot that is 0.
    """
    if same(table.shape[-2], 0):
        return table, mg.ones((0, *table.shape[:-2]), dtype=table.dtype)
    places = mg.arange(table.shape[-2])[:, None]

    def clear_column(table: Tensor, k: Tensor) -> Any:
        sizes = mg.where(places >= k, abs(take(table, k[None], -1)), -1)
        best = mg.argmax(sizes, axis=-2, keepdims=True)
        row = mg.take_along_axis(table, best, axis=-2)
        table = mg.where(places == best, take(table, k[None], -2), table)
        pivot = take(row, k[None], -1)
        pivot = pivot if for_zero is None else mg.where(pivot == 0, for_zero, pivot)
        row = row / mg.where(pivot == 0, 1, pivot)
        table = mg.where(places == k, row, table - take(table, k[None], -1) * row)
        return table, mg.where(best == k, pivot, -pivot)[..., 0, 0]

    return mg.scan(clear_column, table, places[:, 0])


@exports("solve", via=double, shaped=True, on="all")
def _solve(a: Tensor, b: Tensor, *, out: Shape) -> Tensor:
    sides = mg.broadcast_to(a, (*out[:-1], a.shape[-1])), mg.broadcast_to(b, out)
    table, pivots = _eliminated(mg.concat(sides, axis=-1))
    singular = mg.any(pivots == 0, axis=0)[..., None, None]
    return mg.where(singular, math.nan, table[..., a.shape[-1] :])


@exports("solve_triangular", via=double, shaped=True, on="all")
def _solve_triangular(
    a: Tensor, b: Tensor, *, lower: bool, unit_diagonal: bool, out: Shape
) -> Tensor:
    a = mg.tril(a) if lower else mg.triu(a)
    if unit_diagonal:
        a = mg.where(mg.eye(a.shape[-1], dtype=bool), 1, a)
    return mg.linalg.solve(a, mg.broadcast_to(b, out))


@exports("cholesky_pullback", on="all")
def _cholesky_pullback(factor: Tensor, cotangent: Tensor) -> Tensor:
    return cholesky_pullback.by_formula(factor, cotangent)


@exports("det", shaped=True, on="all")
def _det(x: Tensor, *, out: Shape) -> Tensor:
    if x.dtype == dt.float32:  # ONNX Runtime has `Det` for no other dtype
        return raw("Det", x, shape=out)
    return mg.prod(_eliminated(to(x, double(x.dtype)))[1], axis=0)


@exports("cofactors", via=double, on="all")
def _cofactors(x: Tensor) -> Tensor:
    """Those of a singular matrix are taken from a regular one within a rounding error of it."""
    size = x.shape[-1]
    nudge = mg.sum(abs(x), axis=(-2, -1), keepdims=True) * 2.0**-64 + 2.0**-900
    table, pivots = _eliminated(mg.concat(mg.broadcast_arrays(x, mg.eye(size)), axis=-1), nudge)
    return mg.prod(pivots, axis=0)[..., None, None] * table[..., size:].mT


@exports("slogdet", via=double, on="all")
def _slogdet(x: Tensor) -> tuple[Tensor, Tensor]:
    _, pivots = _eliminated(x)
    return mg.prod(mg.sign(pivots), axis=0), mg.sum(mg.log(abs(pivots)), axis=0)


@exports("cholesky", via=double, on="all")
def _cholesky(x: Tensor, *, upper: bool) -> Tensor:
    places = mg.arange(x.shape[-1])[:, None]

    def next_column(rest: Tensor, k: Tensor) -> Any:
        column = take(rest, k[None], -1)
        root = mg.sqrt(mg.real(take(column, k[None], -2)))
        column = mg.where(places > k, column / root, mg.where(places == k, root, 0))
        return rest - column * mg.conj(column).mT, column[..., 0]

    _, columns = mg.scan(next_column, x.mT if upper else x, places[:, 0])
    return mg.moveaxis(columns, 0, -2 if upper else -1)
