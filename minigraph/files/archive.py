"""The zip around a document: `graph.json`, and its arrays back to back in `arrays.bin`."""

import json
import math
import sys
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, Any, BinaryIO

import numpy as np

from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.spec import MAX_RANK
from minigraph.files.fields import dtype_named, expect, fields, inside

VERSION = 2

LARGEST_DOCUMENT = 256 << 20
DEEPEST_NESTING = 128
# We do not compress, but other tools do. What they pack may grow by this factor, and then some.
MOST_EXPANSION, FREE_EXPANSION = 100, 64 << 20

_DOCUMENT, _DATA = "graph.json", "arrays.bin"
_CHUNK = 1 << 20


def to_text(document: dict[str, Any], arrays: Sequence[dt.Array]) -> bytes:
    """The document under its header, with a line for each entry, so that it can be compared."""
    encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
    lines = [f'{{"format":"mgraph","version":{VERSION}']
    for name, items in ({"arrays": list(map(_described, arrays))} | document).items():
        lines.append(f'"{name}":[' + ",".join(f"\n{encode(item)}" for item in items) + "]")
    text = (",\n".join(lines) + "}\n").encode()
    _check_length(len(text))
    return text


def write_archive(file: BinaryIO, text: bytes, arrays: Sequence[dt.Array]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(_DOCUMENT, len(text)), text)
        with archive.open(_member(_DATA, sum(array.nbytes for array in arrays)), "w") as data:
            for array in arrays:
                for chunk in _chunks(array.transpose(_order(array))):
                    data.write(_little_endian(chunk).view(np.uint8).data)


def _member(name: str, size: int) -> zipfile.ZipInfo:
    """With no clock or platform in it, so that the same graph gives the same bytes."""
    member = zipfile.ZipInfo(name, (1980, 1, 1, 0, 0, 0))
    member.file_size, member.create_system, member.external_attr = size, 3, 0o100644 << 16
    return member


def _order(array: dt.Array) -> list[int]:
    """The axes, outermost in memory first. BLAS rounds a transposed matrix in another way."""
    axes = range(array.ndim)
    if array.flags.c_contiguous:
        return list(axes)
    return sorted(axes, key=lambda axis: -abs(array.strides[axis]))


def _described(array: dt.Array) -> dict[str, Any]:
    item, order = {"dtype": dt.name_of(array.dtype), "shape": array.shape}, _order(array)
    return item if order == sorted(order) else item | {"order": order}


def _chunks(array: dt.Array) -> Iterator[dt.Array]:
    """The elements in C order: views if they lie so in memory, and else small copies."""
    flat: Any = array.reshape(-1) if array.flags.c_contiguous else array.flat
    step = _CHUNK // array.itemsize
    return (flat[start : start + step] for start in range(0, array.size, step))


def _little_endian(array: dt.Array) -> dt.Array:
    return array if sys.byteorder == "little" else array.byteswap()


def read_archive(file: BinaryIO) -> tuple[dict[str, Any], list[dt.Array]]:
    """The document with its version, and its arrays."""
    if not (start := file.read(24)).startswith(b"PK"):
        foreign = f"it is not a .mgraph file: it starts with {start!r}, and not as a zip does"
        raise GraphFileError(foreign if start else "it is empty")
    length = file.seek(0, 2)
    with inside("the zip is cut short or damaged"):
        archive = zipfile.ZipFile(file)
    with archive:
        members = _members(archive, length)
        with inside(f"{_DOCUMENT} is damaged"), archive.open(members[_DOCUMENT]) as stream:
            text = stream.read(members[_DOCUMENT].file_size)
        document, table = from_text(text)
        if _DATA not in members:
            raise GraphFileError(f"the zip has no {_DATA}")
        with inside("arrays"):
            layouts = list(map(_layout, expect(table, list, "the table")))
        needed = sum(math.prod(shape) * dtype.itemsize for dtype, shape, _ in layouts)
        if needed != (held := members[_DATA].file_size):
            raise GraphFileError(f"the arrays' shapes need {needed} bytes, but {_DATA} has {held}")
        with inside(f"{_DATA} is damaged"), archive.open(members[_DATA]) as stream:
            return document, [_read_array(stream, *layout) for layout in layouts]


def _members(archive: zipfile.ZipFile, length: int) -> dict[str, zipfile.ZipInfo]:
    """Ours, by name. Zipping an unpacked file again may add a folder, and files of the tool's."""
    named = [
        (each.filename.replace("\\", "/").rpartition("/")[2], each) for each in archive.filelist
    ]
    ours = [(name, each) for name, each in named if name in (_DOCUMENT, _DATA)]
    if _DOCUMENT not in (members := dict(ours)):
        packed = any(name.lower().endswith(".mgraph") for name, _ in named)
        advice = "; unpack the .mgraph file that is in it" if packed else ""
        raise GraphFileError(f"it is a zip without {_DOCUMENT}, so not a .mgraph file{advice}")
    if len(members) < len(ours):
        raise GraphFileError("the zip holds more than one graph")
    for name, member in ours:
        if not 0 <= member.header_offset < length:
            raise GraphFileError(f"the zip is cut short or damaged: {name} lies outside it")
        if member.flag_bits & 1:
            raise GraphFileError(f"{name} is encrypted")
        # zipfile cannot bound what the other methods make of a chunk.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            method = zipfile.compressor_names.get(member.compress_type, "an unknown method")  # type: ignore[attr-defined]
            raise GraphFileError(f"{name} is compressed with {method}; use deflate, or none")
    _check_length(members[_DOCUMENT].file_size)
    if (total := sum(m.file_size for _, m in ours)) > MOST_EXPANSION * length + FREE_EXPANSION:
        raise GraphFileError(
            f"its {length} bytes would expand to {total}, past the limit of {MOST_EXPANSION} times "
            f"its size and {FREE_EXPANSION >> 20} MiB more; zip it without compression"
        )
    return members


def _check_length(length: int) -> None:
    if length > LARGEST_DOCUMENT:
        limit = LARGEST_DOCUMENT >> 20
        raise GraphFileError(f"{_DOCUMENT} has {length} bytes, past the limit of {limit} MiB")


def _check_nesting(text: bytes) -> None:
    """Before parsing, which recurses."""
    codes = np.frombuffer(text.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside_strings = ~np.logical_xor.accumulate(codes == ord('"'))
    steps = np.zeros(256, np.int8)
    steps[list(b"[{")], steps[list(b"]}")] = 1, -1
    changes = steps[codes[outside_strings]]
    if np.cumsum(changes[changes != 0], dtype=np.int32).max(initial=0) > DEEPEST_NESTING:
        raise GraphFileError(f"{_DOCUMENT} nests past the limit of {DEEPEST_NESTING} levels")


def from_text(text: bytes) -> tuple[dict[str, Any], Any]:
    """The document with its version, and the table of its arrays."""
    _check_nesting(text)
    with inside(f"{_DOCUMENT} is not JSON in UTF-8"):
        document = json.loads(text.decode("utf-8-sig"))
    if type(document) is not dict or document.pop("format", None) != "mgraph":
        raise GraphFileError(f"its {_DOCUMENT} is another program's")
    version = expect(document.get("version"), int, "the version")
    if not 1 <= version <= VERSION:
        advice = "; upgrade minigraph, as a newer one wrote it" if version > VERSION else ""
        raise GraphFileError(f"its format has version {version}, not 1 to {VERSION}{advice}")
    return document, document.pop("arrays", None)


def _layout(item: Any) -> tuple[dt.DType, list[int], list[int]]:
    dtype, shape, order = fields(item, dtype=str, shape=list, order=(list, None))
    if len(shape) > MAX_RANK or not all(type(n) is int and 0 <= n < 2**63 for n in shape):
        raise GraphFileError(f"a shape must be at most {MAX_RANK} sizes of 0 or more")
    axes = list(range(len(shape)))
    if order is not None and sorted(expect(axis, int, "an axis") for axis in order) != axes:
        raise GraphFileError("an order must name each axis once")
    return dtype_named(dtype), shape, order or axes


def _read_array(stream: IO[bytes], dtype: dt.DType, shape: list[int], order: list[int]) -> dt.Array:
    array = np.empty([shape[axis] for axis in order], dtype)
    for chunk in _chunks(array):
        if len(data := stream.read(chunk.nbytes)) < chunk.nbytes:
            raise GraphFileError("it is cut short")
        # Native code counts on a bool being 0 or 1, which the cast from bytes sees to.
        chunk[:] = _little_endian(np.frombuffer(data, np.uint8 if dtype.kind == "b" else dtype))
    return array.transpose(sorted(range(len(order)), key=order.__getitem__))
