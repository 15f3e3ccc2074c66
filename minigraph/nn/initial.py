"""The first values of weights. They are made at once, even while a graph is being built."""

import math
from collections.abc import Callable
from typing import Any

import minigraph as mg
from minigraph.core.base.mode import quietly
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.tensors.tensor import Tensor


def parameter(make: Callable[..., Tensor], dtype: Any, *args: Any) -> Parameter:
    dtype = "float32" if dtype is None else dtype
    return quietly(lambda: Parameter(make(*args, dtype=dtype)))


def weight_and_bias(
    shape: tuple[int, ...], bias: bool, dtype: Any
) -> tuple[Parameter, Parameter | None]:
    """Both are uniform within 1 / sqrt(the number of inputs that one output has)."""
    inputs = math.prod(shape[1:])
    bound = 1 / math.sqrt(inputs) if inputs else 0.0
    weight = parameter(mg.random.uniform, dtype, -bound, bound, shape)
    return weight, parameter(mg.random.uniform, dtype, -bound, bound, shape[:1]) if bias else None
