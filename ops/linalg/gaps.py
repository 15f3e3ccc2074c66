"""Dividing by the gaps between eigenvalues or singular values, in the gradients of their vectors.

As a gap closes, its quotient tends to 0 / 0. The limit is 0 for a loss that sees only the span of
the two vectors. For a function of the matrix, such as its root, it is a second derivative of the
loss, which no cotangent holds. So a quotient that rounding has spoilt is 0 where the cotangents
show the first case, and otherwise NaN.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import minimum, sqrt
from minigraph.ops.arrangement.data_types import finfo
from minigraph.ops.casts import astype
from minigraph.ops.comparison import where
from minigraph.ops.creation import ones, zeros
from minigraph.ops.gradient_markers import stop_gradient
from minigraph.ops.linalg.cotangents import on_diagonal
from minigraph.ops.linalg.matmul import matmul
from minigraph.ops.logic import logical_not
from minigraph.ops.reductions import products
from minigraph.ops.reductions.extremes import largest_size
from minigraph.ops.reductions.totals import sum

_MATRIX = (-2, -1)
_FEWEST_ROUNDINGS = 16  # a gap of fewer rounding errors may as well be none
_LAPACK_EPS = float(finfo(dt.float64).eps)  # NumPy factorises in double precision


def _largest(x: Tensor) -> Tensor:
    """The largest absolute value in each matrix, with both axes kept."""
    return largest_size(abs(x), (x.ndim - 2, x.ndim - 1), keepdims=True)


def with_nan(x: Tensor, mask: Tensor) -> Tensor:
    """The NaN is added, since choosing it would give `x` a derivative of 0 there."""
    return x + where(mask, math.nan, zeros((), dtype=x.dtype))


def _norm(x: Tensor, axis: int | tuple[int, int]) -> Tensor:
    unit = where((most := _largest(x)) > 0, most, 1)  # so that the squares stay in range
    ratios = abs(x) / unit
    return unit * sqrt(sum(ratios * ratios, axis=axis, keepdims=True))


def _root_of_squares(*factors: Tensor) -> Tensor:
    """The size of each element of a matrix product, if its terms have random signs."""
    sizes = [astype(abs(each), dt.float64) for each in factors]
    return sqrt(reduce(matmul, [each * each for each in sizes]))


def _zero_without_slope(x: Tensor, mask: Tensor) -> Tensor:
    """Zeros, whose derivative by `x` is not finite under `mask`.

    A quotient is dropped for one cotangent only. Whatever differentiates the rule itself, as
    forward mode does, must not take it to be 0 for every cotangent.
    """
    return where(mask, sqrt(where(mask, x - stop_gradient(x), 1)), 0)


class Gaps:
    """The values of a factorisation, with the cotangents that say how the loss uses them.

    `condition` is a row that says how many times more than usual rounding moves each value.
    """

    def __init__(
        self,
        values: Tensor,
        of_values: Tensor | None,
        of_vectors: Sequence[Tensor],
        condition: Tensor | None = None,
    ) -> None:
        self._eps = float(finfo(values.dtype).eps)
        self._accuracy = self._eps**0.4  # the relative error that a gradient may have
        self._negligible = self._eps / self._accuracy
        self._values = values[..., None, :]
        self._of_values = None if of_values is None else of_values[..., None, :]
        self._scale = _largest(self._values)
        if condition is not None:
            self._scale = self._scale * (condition + condition.mT) / 2
        self._reads_vectors = bool(of_vectors)
        self._lengths = zeros(self._values.shape, dtype=self._scale.dtype)  # of the cotangents
        for each in of_vectors:
            self._lengths = self._lengths + _norm(each, -2)

    def over_differences(self, turn: Tensor, within: Tensor | None = None) -> Tensor:
        """`turn[i, j] / (values[j] - values[i])`, with zeros on the diagonal.

        For orthonormal vectors, `within` is their cotangent in their own basis.
        """
        diagonal, values = on_diagonal(turn), self._values
        turn = where(diagonal, 0, turn)
        return self._divided(turn, values - values.mT, diagonal, self._is_by_span(within))

    def over_sums(self, turn: Tensor, exempt: Any) -> Tensor:
        """`turn[i, j] / (values[i] + values[j])`, with zeros where it is `exempt`."""
        unused = self._is_unused()
        return self._divided(turn, self._values + self._values.mT, exempt, unused & unused.mT)

    def over_values(self, columns: Tensor, exempt: Any) -> Tensor:
        """`columns[i, j] / values[j]`, with zeros where it is `exempt`."""
        return self._divided(columns, self._values, exempt, self._is_unused(), in_pairs=False)

    def is_spoilt(self, result: Tensor, inner: Tensor, left: Tensor, right: Tensor) -> Tensor:
        """Whether rounding swamps `result`, which is `left @ inner @ right`.

        Near a defective matrix the vectors are almost parallel. Huge terms then cancel here, as
        they did in the vectors' cotangent, whose error has since been divided by a gap.
        """
        scale, lengths = _largest(self._values), self._lengths + self._lengths.mT
        is_quotient = (inner != 0) & ~on_diagonal(inner)
        widths = where(is_quotient, abs(self._values - self._values.mT), 1)
        growth = minimum(_norm(left, -2).mT, scale / widths)
        noise = abs(inner) + where(is_quotient, lengths * growth / widths, 0)
        error = self._eps * _largest(_root_of_squares(left, noise, right))
        usual = _largest(lengths) / where(scale > 0, scale, 1)  # since the result may truly be 0
        return error > self._accuracy * (_largest(result) + usual)

    def _divided(
        self, x: Tensor, gaps: Tensor, exempt: Any, may_drop: Tensor, *, in_pairs: bool = True
    ) -> Tensor:
        sizes, lengths, widths = abs(self._values), self._lengths, abs(gaps)
        if in_pairs:
            sizes, lengths = (sizes + sizes.mT) / 2, lengths + lengths.mT
        rounding = self._eps * sizes + _LAPACK_EPS * self._scale
        is_wide = widths > self._negligible * self._scale
        is_open = (is_wide | (widths > _FEWEST_ROUNDINGS * rounding)) & logical_not(exempt)

        # A narrow gap still serves if its error is small beside the whole gradient.
        widths = where(is_open, widths, 1)
        terms = where(is_open, abs(x), 0) / widths
        whole = _norm(terms, _MATRIX)
        if self._of_values is not None:
            whole = whole + _norm(self._of_values, -1)
        error = (self._eps * lengths + terms * rounding) / widths
        is_kept = is_open & (is_wide | (error < self._accuracy * whole))

        is_lost = ~(is_kept | exempt)
        is_harmless = may_drop & self._is_negligible(x)
        quotients = where(is_kept, x, _zero_without_slope(x, is_lost)) / where(is_kept, gaps, 1)
        return with_nan(quotients, is_lost & ~is_harmless)

    def _is_negligible(self, x: Tensor) -> Tensor:
        return abs(x) <= self._negligible * _largest(self._lengths)

    def _is_flat(self, slopes: Tensor) -> Tensor:
        """Which of these cotangents of values, or differences of them, count as 0."""
        assert self._of_values is not None
        is_small = abs(slopes) <= math.sqrt(self._eps) * _largest(self._of_values)
        if not self._reads_vectors:
            return is_small
        # Vectors that are read, and yet have no cotangent at all, may have been multiplied by a
        # function that is 0 here, as in the logarithm of the identity.
        return is_small & products.any(self._lengths != 0)

    def _is_unused(self) -> Tensor:
        """A row of bools: which values the loss does not depend on."""
        if self._of_values is None:
            return ones(self._values.shape, dtype=bool)
        return self._is_flat(self._of_values)

    def _is_by_span(self, within: Tensor | None) -> Tensor:
        """The pairs whose vectors the loss does not weigh by their own values.

        If it does, as `sum(S * f(A))`, then `within` is `2 f S` in the basis of the vectors, the
        values' cotangent is the diagonal of `f' S`, and the limit that is wanted is the rest of
        `f' S`. So this looks for signs that `f'` or the rest of `S` is 0.
        """
        unused, slopes, lengths = self._is_unused(), self._of_values, self._lengths
        if slopes is None:
            return unused
        alike, unused = self._is_flat(slopes - slopes.mT), unused & unused.mT
        if within is None:
            return alike & (unused | (lengths + lengths.mT == 0))
        own = sum(where(on_diagonal(within), within, 0), axis=-2, keepdims=True)
        clear = self._accuracy * (lengths + lengths.mT)
        is_level = (abs(own - own.mT) > clear) | (unused & (abs(own) > clear))
        return alike & (is_level | self._is_negligible(within))
