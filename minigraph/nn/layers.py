"""Layers for inputs of any rank."""

from typing import Any

import minigraph as mg
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ, product
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor, array_of
from minigraph.nn import weights
from minigraph.nn.arguments import count, explained, floats, fraction, nonnegative, shaped, widened
from minigraph.nn.module import Module
from minigraph.ops.indexing.taking import as_indices


def _matrix(weight: Any) -> Tensor:
    if (matrix := as_tensor(weight)).ndim != 2:
        raise ShapeError(f"weight must have 2 axes, but has shape {matrix.shape}")
    return matrix


@explained
def linear(input: Any, weight: Any, bias: Any = None) -> Tensor:
    """`input @ weight.T + bias`."""
    x, weight = as_tensor(input), _matrix(weight)
    if not x.ndim or differ(x.shape[-1], weight.shape[1]):
        raise ShapeError(f"input has shape {x.shape}; expected (..., {weight.shape[1]})")
    result = x @ weight.T
    return result if bias is None else result + shaped("bias", bias, weight.shape[:1])


class Linear(Module):
    _shown = ("in_features", "out_features", "bias")

    @explained
    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, *, dtype: Any = None
    ) -> None:
        self.in_features = count("in_features", in_features)
        self.out_features = count("out_features", out_features)
        shape = self.out_features, self.in_features
        self.weight, self.bias = weights.weight_and_bias(shape, self.out_features, bias, dtype)

    def forward(self, input: Any) -> Tensor:
        return linear(input, self.weight, self.bias)


def _padding_row(index: Any, rows: int) -> int:
    if not -rows <= (row := attrs.integer("padding_idx", index)) < rows:
        raise AttrError(f"padding_idx {row} is out of range for {rows} embeddings")
    return row % rows


@explained
def embedding(input: Any, weight: Any, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that `input` names. The row `padding_idx` gets no gradient."""
    indices, weight = as_indices(input), _matrix(weight)
    if not dt.within(indices.dtype, dt.INTEGER):
        raise DTypeError(f"input must hold integers, not {indices.dtype}")
    rows = mg.take(weight, nonnegative("an index", indices), axis=0)
    if padding_idx is None:
        return rows
    is_padding = mg.astype(indices, dt.int64) == _padding_row(padding_idx, weight.shape[0])
    return mg.where(is_padding[..., None], mg.stop_gradient(rows), rows)


class Embedding(Module):
    _shown = ("num_embeddings", "embedding_dim", "padding_idx")

    @explained
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: Any = None,
    ) -> None:
        self.num_embeddings = rows = count("num_embeddings", num_embeddings)
        self.embedding_dim = count("embedding_dim", embedding_dim)
        self.padding_idx = None if padding_idx is None else _padding_row(padding_idx, rows)
        self.weight = weights.initial(mg.random.normal, dtype, 0, 1, (rows, self.embedding_dim))
        if self.padding_idx is not None:
            array_of(self.weight)[self.padding_idx] = 0

    def forward(self, input: Any) -> Tensor:
        return embedding(input, self.weight, self.padding_idx)


@explained
def layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Tensor:
    """Scale to mean 0 and variance 1 over the last axes, then apply `weight` and `bias`."""
    given, shape = floats("input", input), attrs.sequence(normalized_shape)
    if not 0 < len(shape) <= given.ndim or any(map(differ, given.shape[-len(shape) :], shape)):
        raise ShapeError(f"input has shape {given.shape}; expected it to end in {shape}")
    x, axes = widened(given), tuple(range(-len(shape), 0))
    centred = x - mg.mean(x, axis=axes, keepdims=True)
    variance = mg.mean(centred * centred, axis=axes, keepdims=True)
    result = centred / mg.sqrt(variance + attrs.finite("eps", eps))
    if weight is not None:
        result = result * shaped("weight", weight, shape)
    if bias is not None:
        result = result + shaped("bias", bias, shape)
    return result if x.dtype == given.dtype else mg.astype(result, given.dtype)


class LayerNorm(Module):
    _shown = ("normalized_shape", "eps", "elementwise_affine")

    @explained
    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: Any = None,
    ) -> None:
        shape = tuple(count("normalized_shape", size) for size in attrs.sequence(normalized_shape))
        self.normalized_shape, self.eps = shape, attrs.finite("eps", eps)
        self.elementwise_affine = affine = elementwise_affine
        self.weight = weights.initial(mg.ones, dtype, shape) if affine else None
        self.bias = weights.initial(mg.zeros, dtype, shape) if affine and bias else None

    def forward(self, input: Any) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


@explained
def dropout(input: Any, p: float = 0.5, training: bool = True) -> Tensor:
    """Zero each value with probability `p`, drawn from `mg.random`, and scale up the rest."""
    x, p = floats("input", input), fraction("p", p)
    if not training or p == 0:
        return x
    kept = mg.random.uniform(size=x.shape) >= p
    return mg.where(kept, x * (1 / (1 - p) if p < 1 else 0), 0)


class Dropout(Module):
    _shown = ("p",)

    @explained
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p = fraction("p", p)

    def forward(self, input: Any) -> Tensor:
        return dropout(input, self.p, self.training)


class Flatten(Module):
    """Merge the axes from `start_dim` to `end_dim`, both included."""

    _shown = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    @explained
    def forward(self, input: Any) -> Tensor:
        shape = (x := as_tensor(input)).shape or (1,)
        start = attrs.axis_within("start_dim", self.start_dim, len(shape))
        end = attrs.axis_within("end_dim", self.end_dim, len(shape)) + 1
        if start >= end:
            raise AttrError(f"start_dim {self.start_dim} comes after end_dim {self.end_dim}")
        return mg.reshape(x, (*shape[:start], product(shape[start:end]), *shape[end:]))
