"""The linear models and scalers of `ai.onnx.ml`, which scikit-learn's exporter writes."""

from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.onnx.importing.rules import cast, flat, operator, require, vector

_TRANSFORMS = {"NONE": lambda x: x, "SOFTMAX": mg.softmax, "LOGISTIC": mg.sigmoid}


def _floats(x: Any) -> Tensor:
    return cast(x, dt.float32)


def _rows(x: Tensor) -> Tensor:
    return x[None] if x.ndim == 1 else x


def _linear(x: Tensor, coefficients: Any, intercepts: Any) -> Tensor:
    weight = mg.reshape(_floats(coefficients), (-1, x.shape[-1]))
    return _floats(_rows(x)) @ weight.T + _floats(intercepts)


def _transformed(scores: Tensor, name: str) -> Tensor:
    return _TRANSFORMS[choice("post_transform", name, (*_TRANSFORMS,))](scores)


@operator("ai.onnx.ml.LinearRegressor")
def regress(
    x: Tensor, *, targets: int, post_transform: str, coefficients: Any = (), intercepts: Any = 0
) -> Tensor:
    return _transformed(_linear(x, coefficients, intercepts), post_transform)


@operator("ai.onnx.ml.LinearClassifier")
def classify(x: Tensor, *, coefficients: Any, post_transform: str, **how: Any) -> Any:
    scores, labels = _linear(x, coefficients, how.get("intercepts", 0)), how.get("classlabels_ints")
    require(labels and len(labels) == scores.shape[-1], "expected an integer label for each score")
    return vector(labels or ())[mg.argmax(scores, axis=-1)], _transformed(scores, post_transform)


@operator("ai.onnx.ml.Scaler")
def rescale(x: Tensor, *, offset: Any = 0, scale: Any = 1) -> Tensor:
    return _floats((x - _floats(offset)) * _floats(scale))


@operator("ai.onnx.ml.Normalizer")
def normalize(x: Tensor, *, norm: str) -> Tensor:
    x = _floats(x)
    if choice("norm", norm, ("MAX", "L1", "L2")) == "MAX":
        size = mg.max(x, axis=-1, keepdims=True)
    else:
        size = mg.linalg.vector_norm(x, axis=-1, keepdims=True, ord=int(norm[1]))
    return x / mg.where(size == 0, 1, size)


@operator("ai.onnx.ml.Binarizer")
def binarize(x: Tensor, *, threshold: float) -> Tensor:
    return cast(x > threshold, x.dtype)


@operator("ai.onnx.ml.ArrayFeatureExtractor")
def extract(x: Tensor, indices: Tensor) -> Tensor:
    return mg.take(_rows(x), flat(indices), axis=-1)
