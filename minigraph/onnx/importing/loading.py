"""`load`: from a model to a `Graph`."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import onnx

from minigraph.core.base.errors import CallError, Error, GraphFileError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located, user_frame
from minigraph.core.base.mode import in_mode
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.sizes import differ
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.tensor import Tensor
from minigraph.front import graph
from minigraph.onnx.importing import (  # noqa: F401  each family adds itself to the table
    classical,
    control,
    convolution,
    elementwise,
    folding,
    indexing,
    normalization,
    pooling,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    sampling,
    sequences,
    shapes,
)
from minigraph.onnx.importing.converting import Converter
from minigraph.onnx.importing.reading import read
from minigraph.onnx.importing.rules import declared_shape
from minigraph.onnx.importing.tensors import dtype_of


class Model:
    """A model that has been read. The graphs that are built from it share its weights."""

    def __init__(self, source: Any) -> None:
        if not isinstance(source, str | os.PathLike | onnx.ModelProto):
            raise CallError(
                located(f"expected a path or an onnx.ModelProto, not {describe(source)}")
            )
        self._name = "model" if isinstance(source, onnx.ModelProto) else os.fsdecode(source)
        with self._named_in_errors():
            self._reader, self.body = read(source)
        # An input that has an initializer is a weight.
        self.inputs = [name for name in self.body.inputs if name not in self.body.constants]

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            refusal = error if isinstance(error, GraphFileError) else GraphFileError()
            cause = str(error).partition("\n  at ")[0]
            refusal.args = (f"cannot load {self._name}: {cause}",)
            raise refusal from error.__cause__

    def declared(self, name: str, *, needs_rank: bool = True) -> Spec:
        """The type of an input."""
        with self._named_in_errors():
            declared = self.body.types[name]
            if (kind := declared.WhichOneof("value")) != "tensor_type":
                raise GraphFileError(f"input {name!r} has {kind or 'no type'}; expected a tensor")
            shape = declared_shape(declared)
            if shape is None and needs_rank:
                raise GraphFileError(
                    f"input {name!r} has no shape, and a graph must know its rank; declare one, "
                    "or use minigraph.onnx.Backend"
                )
            return Spec(shape or (), dtype_of(declared.tensor_type.elem_type))

    def build(self, inputs: Mapping[str, Spec], fixed: Mapping[str, Array]) -> graph.Graph:
        with (
            self._named_in_errors(),
            in_mode(profile=None),
            in_mode(gradients=True),
            folding.propagating(),
            graph.Graph() as built,
        ):
            given = {name: graph.input(name, s.shape, s.dtype) for name, s in inputs.items()}
            given |= {name: folding.constant(array) for name, array in fixed.items()}
            converter = Converter(self._reader, os.path.basename(self._name))
            results = converter.run(self.body, given)
            for name, result in dict(zip(self.body.outputs, results, strict=True)).items():
                if not isinstance(result, Tensor):
                    raise GraphFileError(
                        f"output {name!r} is a sequence or empty; expected a tensor"
                    )
                graph.output(name, result)
        # Most of what is left over is shape arithmetic, which has become sizes.
        built._builder.nodes = built._builder.block().live_nodes()
        return built

    def check_outputs(self, built: graph.Graph) -> None:
        with self._named_in_errors():
            for name, result in built.outputs.items():
                declared = self.body.types[name]
                # Tools write an empty shape for one that they do not know, too.
                shape = declared_shape(declared) or result.shape
                code = declared.tensor_type.elem_type
                dtype = dtype_of(code) if code else result.dtype
                pairs = zip(shape, result.shape, strict=False)
                clash = any(isinstance(a, int) and differ(a, b) for a, b in pairs)
                problem = (
                    f"output {name!r} is declared as {Spec(shape, dtype)}, but its nodes give "
                    f"{Spec(result.shape, result.dtype)}"
                )
                if dtype != result.dtype:
                    raise GraphFileError(problem)
                if clash or len(shape) != result.ndim:  # editing a model often leaves a stale shape
                    message = f"{self._name}: {problem}, which is what a run returns"
                    warnings.warn(message, UserWarning, stacklevel=user_frame()[1])


def load(path_or_model: Any) -> graph.Graph:
    """An ONNX file or `onnx.ModelProto` as a `Graph`, with its names and symbolic sizes."""
    model = Model(path_or_model)
    built = model.build({name: model.declared(name) for name in model.inputs}, {})
    model.check_outputs(built)
    return built
