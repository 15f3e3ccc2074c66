"""Random operators. They draw from `minigraph.random`, whatever their `seed` says."""

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing import folding
from minigraph.onnx.importing.arguments import cast, scalar
from minigraph.onnx.importing.table import operator
from minigraph.onnx.importing.tensors import dtype_of


@operator("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def draw(like: Any = None, *, shape: Any = None, dtype: int | None = None, **how: float) -> Tensor:
    size = shape if like is None else like.shape
    chosen = like.dtype if dtype is None else dtype_of(dtype)
    if "mean" in how:
        return mg.random.normal(how["mean"], how["scale"], size, dtype=chosen)
    return mg.random.uniform(how["low"], how["high"], size, dtype=chosen)


@operator("Dropout")
def dropout(x: Tensor, ratio: Any = None, training: Any = None, *, seed: Any = None) -> Any:
    if training is not None:
        rate = mg.where(
            scalar(training), cast(0.5, dt.float32) if ratio is None else scalar(ratio), 0
        )
        if (known := folding.data(rate)) is None or known:
            kept = mg.random.uniform(size=x.shape) >= rate
            return cast(mg.where(kept, x / (1 - rate), 0), x.dtype), kept
    return x, mg.ones(x.shape, dtype=dt.bool_)
