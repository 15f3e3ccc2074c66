"""Saving a builder's graph to a `.mgraph` file, and loading one."""

import os
from contextlib import AbstractContextManager

from minigraph.core.base.atomic_files import replacing
from minigraph.core.base.errors import CallError, GraphFileError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located
from minigraph.core.base.mode import quietly
from minigraph.core.tensors.state import LiveState
from minigraph.core.tracing.builder import Builder
from minigraph.files.archive import from_text, read_archive, to_text, write_archive
from minigraph.files.decoding import Decoder
from minigraph.files.encoding import Encoder
from minigraph.files.fields import inside


def save(builder: Builder, path: str | os.PathLike[str]) -> None:
    with _about("save", path), LiveState(builder).held():
        encoder = Encoder()
        text = to_text(quietly(encoder.document, builder), encoder.arrays)
        # A file that would not load must not replace one that does.
        quietly(Decoder([array.view() for array in encoder.arrays]).graph, from_text(text)[0])
        with replacing(path) as file:
            write_archive(file, text, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Builder:
    with _about("load", path), open(path, "rb") as file:
        if os.fsdecode(path).lower().endswith(".onnx") and file.peek(2)[:2] != b"PK":
            raise GraphFileError("it is not a .mgraph file; minigraph.onnx.load reads ONNX")
        document, arrays = read_archive(file)
        return quietly(Decoder(arrays).graph, document)


def _about(verb: str, path: object) -> AbstractContextManager[None]:
    if not isinstance(path, str | os.PathLike):
        raise CallError(located(f"{verb}: expected a path, not {describe(path)}"))
    return inside(f"cannot {verb} {os.fspath(path)!r}")
