"""The arrays in a model: inside its file, or in files beside it."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.spec import MAX_RANK

MOST_ELEMENTS = 1 << 48
MOST_SPARSE_BYTES = 1 << 30  # of all sparse tensors together, once they are filled in


class UnsupportedTypeError(GraphFileError):
    """A valid ONNX type that is none of our dtypes."""


def dtype_of(code: int) -> dt.DType:
    if not code or code not in TensorProto.DataType.values():
        raise GraphFileError(f"{code} is not an element type of ONNX")
    dtype = helper.tensor_dtype_to_np_dtype(code)
    if not dt.within(dtype, dt.ALL):
        name = TensorProto.DataType.Name(code).lower()
        raise UnsupportedTypeError(f"the element type {name} is not supported")
    return dtype


def _shape_of(name: str, dims: Any) -> tuple[int, ...]:
    if len(dims) > MAX_RANK:
        raise GraphFileError(f"tensor {name!r} has {len(dims)} axes; the limit is {MAX_RANK}")
    if min(dims, default=0) < 0 or math.prod(filter(None, dims)) > MOST_ELEMENTS:
        raise GraphFileError(f"tensor {name!r} has the impossible shape {tuple(dims)}")
    return tuple(dims)


def _belongs(file: Path, model: Path) -> bool:
    """Whether `file`, which is no link, is in the model's folder or in the same download cache.

    Hugging Face's links lead to `<cache>/<repository>/blobs`, and for some files on from there to
    `<cache>/blobs/<prefix>`.
    """
    if file.is_relative_to(model.parent.resolve()):
        return True
    if not model.is_symlink():
        return False
    store = (model.parent / model.readlink()).parent.resolve()
    return file.parent == store or file.parent.parent == store.parent.parent / "blobs"


class Tensors:
    """Decodes the tensors of the model at `path`. No more is allocated than the files hold."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._byte_ranges: dict[tuple[Path, int, int], dt.Array] = {}
        self._taken: Counter[Path] = Counter()
        self._sparse_bytes = 0

    def dense(self, proto: TensorProto) -> dt.Array:
        dtype, shape = dtype_of(proto.data_type), _shape_of(proto.name, proto.dims)
        size = math.prod(shape) * dtype.itemsize
        try:
            if proto.data_location == TensorProto.EXTERNAL:
                array = self._external(proto, size).view(dtype).reshape(shape)
            else:
                array = numpy_helper.to_array(proto)
        except (ValueError, OSError) as error:
            raise GraphFileError(
                f"cannot read tensor {proto.name!r} as {dtype} of shape {shape}: {error}"
            ) from None
        # Native code counts on a bool being 0 or 1.
        return np.asarray(array.view(np.uint8) != 0) if dtype == dt.bool_ else array

    def sparse(self, proto: SparseTensorProto) -> dt.Array:
        name = proto.values.name
        values, indices = self.dense(proto.values), self.dense(proto.indices)
        shape = _shape_of(name, proto.dims)
        self._sparse_bytes += math.prod(shape) * values.itemsize
        if self._sparse_bytes > MOST_SPARSE_BYTES:
            raise GraphFileError(f"its sparse tensors fill more than {MOST_SPARSE_BYTES:,} bytes")
        array = np.zeros(shape, values.dtype)
        try:
            flat = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)
            array.reshape(-1)[flat] = values
        except (IndexError, TypeError, ValueError) as error:
            raise GraphFileError(f"sparse tensor {name!r} has wrong indices: {error}") from None
        return array

    def _external(self, proto: TensorProto, size: int) -> dt.Array:
        entries = {entry.key: entry.value for entry in proto.external_data}
        file = self._data_file(str(entries.get("location", "")))
        offset, held = int(entries.get("offset", 0)), file.stat().st_size
        if (length := int(entries.get("length", size))) != size:
            raise ValueError(f"that takes {size} bytes, but its external data has {length}")
        if not 0 <= offset <= held - size:
            raise ValueError(
                f"{entries['location']!r} has {held} bytes, too few for {size} at offset {offset}; "
                "it may be truncated"
            )
        if (key := (file, offset, size)) not in self._byte_ranges:
            self._taken[file] += size
            if self._taken[file] > 2 * held:
                raise ValueError(f"tensors overlap in {entries['location']!r}, to twice its size")
            self._byte_ranges[key] = np.fromfile(file, np.uint8, size, offset=offset)
        return self._byte_ranges[key]

    def _data_file(self, location: str) -> Path:
        if self._path is None:
            raise ValueError(f"its data is in the file {location!r}; load the model by its path")
        given = Path(location)
        try:
            file = (self._path.parent / given).resolve()
        except RuntimeError:  # before Python 3.13
            raise ValueError(f"its external data {location!r} is a loop of links") from None
        if given.is_absolute() or ".." in given.parts or not _belongs(file, self._path):
            raise ValueError(f"its external data {location!r} is outside the model's folder")
        if not file.is_file():
            raise ValueError(f"its external data {location!r} is missing from the model's folder")
        return file
