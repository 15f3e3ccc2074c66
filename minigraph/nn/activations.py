"""Activations. `inplace` is accepted for PyTorch's sake, and the input is never overwritten."""

import math
from typing import Any

import minigraph as mg
from minigraph.core.graph import attrs
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice, explained, floats, widened
from minigraph.nn.module import Module

_APPROXIMATIONS = ("none", "tanh")


@explained
def relu(input: Any) -> Tensor:
    """`max(x, 0)`, with a gradient of 0 at 0."""
    x = as_tensor(input)
    return mg.where(x <= 0, 0, x)


@explained
def leaky_relu(input: Any, negative_slope: float = 0.01) -> Tensor:
    x = floats("input", input)
    return mg.where(x > 0, x, x * attrs.finite("negative_slope", negative_slope))


@explained
def gelu(input: Any, approximate: str = "none") -> Tensor:
    """`x` times the normal distribution function of `x`, or with "tanh", an estimate of that."""
    given = floats("input", input)
    x = widened(given)
    if choice("approximate", approximate, _APPROXIMATIONS) == "tanh":
        gate = mg.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    else:
        gate = mg.erf(x * math.sqrt(0.5))
    return mg.astype(0.5 * x * (1 + gate), given.dtype, copy=False)


@explained
def silu(input: Any) -> Tensor:
    x = floats("input", input)
    return x * mg.sigmoid(x)


def tanh(input: Any) -> Tensor:
    return mg.tanh(input)


def sigmoid(input: Any) -> Tensor:
    return mg.sigmoid(input)


def softmax(input: Any, dim: int) -> Tensor:
    return mg.softmax(input, axis=attrs.integer("dim", dim))


def log_softmax(input: Any, dim: int) -> Tensor:
    return mg.log_softmax(input, axis=attrs.integer("dim", dim))


class ReLU(Module):
    def __init__(self, inplace: bool = False) -> None:
        pass

    def forward(self, input: Any) -> Tensor:
        return relu(input)


class LeakyReLU(Module):
    _shown = ("negative_slope",)

    @explained
    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope = attrs.finite("negative_slope", negative_slope)

    def forward(self, input: Any) -> Tensor:
        return leaky_relu(input, self.negative_slope)


class GELU(Module):
    _shown = ("approximate",)

    @explained
    def __init__(self, approximate: str = "none") -> None:
        self.approximate = choice("approximate", approximate, _APPROXIMATIONS)

    def forward(self, input: Any) -> Tensor:
        return gelu(input, self.approximate)


class SiLU(Module):
    def __init__(self, inplace: bool = False) -> None:
        pass

    def forward(self, input: Any) -> Tensor:
        return silu(input)


class Tanh(Module):
    def forward(self, input: Any) -> Tensor:
        return tanh(input)


class Sigmoid(Module):
    def forward(self, input: Any) -> Tensor:
        return sigmoid(input)


class Softmax(Module):
    _shown = ("dim",)

    @explained
    def __init__(self, dim: int) -> None:
        self.dim = attrs.integer("dim", dim)

    def forward(self, input: Any) -> Tensor:
        return softmax(input, self.dim)


class LogSoftmax(Module):
    _shown = ("dim",)

    @explained
    def __init__(self, dim: int) -> None:
        self.dim = attrs.integer("dim", dim)

    def forward(self, input: Any) -> Tensor:
        return log_softmax(input, self.dim)
