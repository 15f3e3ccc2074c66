"""Sums of products over labelled axes, as transposes, reshapes, sums and matrix products."""

import itertools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Dim, product, same_shape
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arithmetic import multiply
from minigraph.ops.casts import astype
from minigraph.ops.linalg.matmul import matmul
from minigraph.ops.linalg.operands import conformed, in_common_dtype
from minigraph.ops.reductions.totals import sum
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import permute_dims

Labels = Sequence[Hashable]
Sizes = Mapping[Hashable, Dim]

# What a symbolic size is taken to be when the order of the products is chosen.
_LIKELY_SIZE = 1000


class Term(NamedTuple):
    """A factor, with a different label for each axis."""

    tensor: Tensor
    labels: Labels


def contract(terms: Sequence[Term], output: Labels, sizes: Sizes) -> Tensor:
    """The product of the terms, summed over each label that is not in `output`.

    `sizes` has the unified size of each label. With one term and no sum, the result is a view.
    """
    tensors = in_common_dtype(*(term.tensor for term in terms))
    dtype = tensors[0].dtype
    if len(terms) > 1:
        tensors = [astype(x, dt.widened(dtype), copy=False) for x in tensors]
    left = [
        Term(conformed(x, [sizes[label] for label in labels]), labels)
        for x, (_, labels) in zip(tensors, terms, strict=True)
    ]
    left = [_summed(term, _needed(left, [i], output)) for i, term in enumerate(left)]
    while len(left) > 1:
        pairs = itertools.combinations(range(len(left)), 2)
        i, j = min(pairs, key=lambda pair: _cost(left, pair, output, sizes))
        needed = _needed(left, (i, j), output)
        left[i] = _multiplied(left[i], left[j], needed, sizes)
        del left[j]
    result = astype(_arranged(left[0], [[label] for label in output], sizes), dtype, copy=False)
    return result if output else result[()]


def _needed(terms: Sequence[Term], taken: Collection[int], output: Labels) -> set[Hashable]:
    """The labels that the output and the other terms have."""
    return set(output).union(*(term.labels for i, term in enumerate(terms) if i not in taken))


def _cost(
    terms: Sequence[Term], pair: tuple[int, int], output: Labels, sizes: Sizes
) -> tuple[bool, int, int]:
    """Outer products go last. Before them goes what frees the most memory, then the least work."""

    def count(labels: set[Hashable]) -> int:
        return math.prod(n if isinstance(n := sizes[x], int) else _LIKELY_SIZE for x in labels)

    a, b = (set(terms[i].labels) for i in pair)
    growth = count((a | b) & _needed(terms, pair, output)) - count(a) - count(b)
    return bool(a and b and not a & b), growth, count(a | b)


def _summed(term: Term, needed: set[Hashable]) -> Term:
    x, labels = term
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    kept = [label for label in labels if label in needed]
    return Term(sum(x, axis=axes, dtype=x.dtype), kept) if axes else term


def _arranged(term: Term, groups: Sequence[Labels], sizes: Sizes) -> Tensor:
    """The term with one axis for each group of labels. A label that it lacks has size 1."""
    x, labels = term
    groups = [[label for label in group if label in labels] for group in groups]
    order = [labels.index(label) for group in groups for label in group]
    if order != sorted(order):
        x = permute_dims(x, order)
    return _shaped(x, [product(sizes[label] for label in group) for group in groups])


def _shaped(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    return x if same_shape(x.shape, tuple(shape)) else reshape(x, shape)


def _multiplied(a: Term, b: Term, needed: set[Hashable], sizes: Sizes) -> Term:
    inner = [label for label in a.labels if label not in needed]
    if not inner:
        labels = list(dict.fromkeys([*a.labels, *b.labels]))
        axes = [[label] for label in labels]
        return Term(multiply(_arranged(a, axes, sizes), _arranged(b, axes, sizes)), labels)
    stack = [label for label in a.labels if label in b.labels and label in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    outer = [[label] for label in stack]
    result = matmul(
        _arranged(a, [*outer, rows, inner], sizes), _arranged(b, [*outer, inner, columns], sizes)
    )
    labels = [*stack, *rows, *columns]
    return Term(_shaped(result, [sizes[label] for label in labels]), labels)
