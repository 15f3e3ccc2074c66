"""NumPy's `.npy` and `.npz` files."""

import zipfile
from collections.abc import Callable, Mapping
from types import SimpleNamespace

import numpy as np

from minigraph.cli.terminal import note
from minigraph.core.base.atomic_files import replacing
from minigraph.core.base.errors import FeedError
from minigraph.core.graph import dtypes as dt


def read_arrays(
    path: str, name: str | None, choose: Callable[[list[str]], Mapping[str, str]]
) -> dict[str | None, dt.Array]:
    """A .npy file's array under `name`, or those of a .npz that `choose` maps new names to."""
    with open(path, "rb") as file:
        if not file.peek(6).startswith((b"\x93NUMPY", b"PK")):
            raise FeedError(
                f"{path!r} is not a .npy or .npz file; write it with np.save or np.savez"
            )
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {name: loaded}
            return {new: np.asarray(loaded[key]) for new, key in choose(loaded.files).items()}
        except (FeedError, MemoryError):
            raise
        except Exception as error:  # NumPy passes on whatever zipfile or its header's parser raise
            pickled = "allow_pickle" in str(error)
            cause = (
                "it holds pickled objects, and loading those could run code" if pickled else error
            )
            raise FeedError(f"cannot read {path!r}: {cause}") from None


def write_arrays(path: str, arrays: Mapping[str, dt.Array], *, named: bool) -> None:
    """Write a .npz or a .npy file. `np.savez` would take some names for its own options."""
    with replacing(path) as file:
        if not named:
            [(name, array)] = arrays.items()
            # Given a real file, NumPy writes through C's buffer, and loses the error of its flush.
            np.save(SimpleNamespace(write=file.write), _savable(name, array))
            return
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                member = zipfile.ZipInfo(f"{name}.npy")
                if member.filename != member.orig_filename:
                    raise FeedError(f"a .npz file cannot hold an array named {name!r}")
                with archive.open(member, "w", force_zip64=True) as stream:
                    np.save(stream, _savable(name, array))


def _savable(name: str, array: dt.Array) -> dt.Array:
    if dt.name_of(array.dtype) != "bfloat16":
        return array
    note(f"NumPy's files have no bfloat16, so {name!r} is written as float32, with the same values")
    return array.astype(np.float32)
