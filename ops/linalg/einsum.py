"""`einsum`: parses its subscripts, and leaves the products to `contraction`."""

import re
from collections.abc import Hashable
from typing import Any

from minigraph.core.base.errors import AttrError, CallError, ShapeError
from minigraph.core.graph.sizes import Dim, same
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import composite
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.arrangement.windows import diagonal
from minigraph.ops.linalg.contraction import Labels, Term, contract
from minigraph.ops.linalg.operands import conformed, unify
from minigraph.ops.reshaping import squeeze

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


@composite
def einsum(subscripts: str, /, *operands: Any) -> Tensor:
    """A sum of products in Einstein's notation, such as "ij,jk->ik" for the matrix product.

    Operands are multiplied pair by pair, through `matmul`, in an order that keeps results small.
    """
    if not isinstance(subscripts, str):
        raise CallError(f"the subscripts must be a string, not {type(subscripts).__name__}")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(operands):
        raise AttrError(f"{subscripts!r} has {len(texts)} terms, but got {len(operands)} operands")
    tensors = map(as_tensor, operands)
    terms = [Term(x, _input_labels(text, x)) for text, x in zip(texts, tensors, strict=True)]
    labels = [label for term in terms for label in term.labels]
    kept = _output_labels(output if arrow else None, labels)
    terms = [_without_repeats(term) for term in terms]
    sizes = _label_sizes(terms)
    return contract([_without_broadcast_axes(term, sizes) for term in terms], kept, sizes)


def _parts(text: str) -> tuple[str, bool, str]:
    if not (match := _TERM.fullmatch(text)):
        raise AttrError(f"a term is letters with at most one '...', not {text!r}")
    return match[1], bool(match[2]), match[3]


def _input_labels(text: str, x: Tensor) -> Labels:
    """A letter for each axis, or under "..." its position from the end, as broadcasting counts."""
    before, dots, after = _parts(text)
    spare = x.ndim - len(before + after)
    if spare < 0 or (spare and not dots):
        raise ShapeError(f"{text!r} names {x.ndim - spare} axes, but its operand has {x.ndim}")
    return [*before, *range(-spare, 0), *after]


def _output_labels(text: str | None, labels: Labels) -> Labels:
    unnamed = sorted({label for label in labels if isinstance(label, int)})
    if text is None:
        return [*unnamed, *sorted(x for x in labels if isinstance(x, str) and labels.count(x) == 1)]
    before, dots, after = _parts(text)
    if unnamed and not dots:
        raise AttrError("the operands have axes under '...', so the output needs '...' too")
    for letter in before + after:
        if letter not in labels:
            raise AttrError(f"the output has the label {letter!r}, which no operand has")
        if text.count(letter) > 1:
            raise AttrError(f"the output has the label {letter!r} more than once")
    return [*before, *unnamed, *after]


def _mismatch(label: Hashable) -> str:
    axis = f"axis {label} of '...'" if isinstance(label, int) else f"the label {label!r}"
    return f"{axis} has sizes {{}} and {{}}; expected the same"


def _without_repeats(term: Term) -> Term:
    x, labels = term.tensor, list(term.labels)
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first = labels.index(label := repeated[0])
        second = labels.index(label, first + 1)
        shape = list(x.shape)
        shape[first] = shape[second] = unify(shape[first], shape[second], _mismatch(label))
        x = diagonal(conformed(x, shape), 0, first, second)
        del labels[second], labels[first]
        labels.append(label)
    return Term(x, labels)


def _label_sizes(terms: list[Term]) -> dict[Hashable, Dim]:
    sizes: dict[Hashable, Dim] = {}
    for x, labels in terms:
        for label, size in zip(labels, x.shape, strict=True):
            if same(sizes.get(label, 1), 1):
                sizes[label] = size
            elif not same(size, 1):
                sizes[label] = unify(sizes[label], size, _mismatch(label))
    return sizes


def _without_broadcast_axes(term: Term, sizes: dict[Hashable, Dim]) -> Term:
    """A term does not depend on a label along which it broadcasts."""
    x, labels = term
    axes = [i for i, n in enumerate(x.shape) if same(n, 1) and not same(sizes[labels[i]], 1)]
    kept = [label for axis, label in enumerate(labels) if axis not in axes]
    return Term(squeeze(x, axes), kept) if axes else term
