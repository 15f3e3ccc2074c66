"""A model as one file or, past what protobuf can hold, as two."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import numpy_helper

from minigraph.core.base.atomic_files import replacing
from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph.dtypes import Array
from minigraph.onnx.exporting.writer import element_type

# Protobuf's limit, with a margin.
LARGEST_MESSAGE = 2**31 - 2**20
_HEADER = 1024  # more than an initializer needs for its name, its shape and where its data are
_PAGE = 4096  # external arrays start at a multiple of this, so that a runtime can map them


def save(model: onnx.ModelProto, arrays: Mapping[str, Array], path: Path) -> None:
    """Write `model`, with `arrays` as its initializers."""
    room = LARGEST_MESSAGE - model.ByteSize() - _HEADER * len(arrays)
    if _size(arrays.values()) <= room:
        with replacing(path) as file:
            _write(model, map(numpy_helper.from_array, arrays.values(), arrays), file)
        return
    # Small arrays stay in the model, since shape inference reads them there.
    if _size(x for x in arrays.values() if x.nbytes < _PAGE) > room:
        raise GraphFileError(
            "the graph cannot be exported to ONNX: its nodes and small constants take more than "
            "the 2 GB that a model can hold; write long Python loops with mg.scan"
        )
    location = f"{path.name}.data"
    with replacing(path) as file, replacing(path.with_name(location)) as data:
        _write(model, (_stored(*each, data, location) for each in arrays.items()), file)
        # Both are on the disk before either takes the place of an older file.
        file.flush()
        os.fsync(file.fileno())


def _size(arrays: Iterable[Array]) -> int:
    return sum(array.nbytes for array in arrays)


def _write(model: onnx.ModelProto, tensors: Iterable[onnx.TensorProto], file: BinaryIO) -> None:
    model.graph.initializer.extend(tensors)
    file.write(model.SerializeToString())


def _stored(name: str, array: Array, data: BinaryIO, location: str) -> onnx.TensorProto:
    if array.nbytes < _PAGE:
        return numpy_helper.from_array(array, name)
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    data.write(bytes(-data.tell() % _PAGE))
    for key, value in {"location": location, "offset": data.tell(), "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    data.write(np.ascontiguousarray(array).view(np.uint8).data)
    return tensor
