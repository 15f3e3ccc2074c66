"""Every writer, with a limit on the size of files in place of a full disk."""

import io
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from minigraph.cli.main import main
from minigraph.executor.llvm import disk_cache
from minigraph.onnx.exporting import storing

resource = pytest.importorskip("resource")


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def too_little_for(size):
    """A buffer can hide a failure near the end, so that is tried too."""
    return 0, size // 2, size - 16


@pytest.fixture(autouse=True)
def large(folder):
    mg.trace(lambda x: x + np.arange(1000.0), mg.Spec(1000, float)).save("large.mgraph")
    np.save("large.npy", np.ones(1000))


@pytest.mark.parametrize(
    "line",
    [
        *(f"run large.mgraph --backend numpy -i large.npy -o out.{x}" for x in ("npy", "npz")),
        *(f"convert large.mgraph out.{x}" for x in ("mgraph", "onnx")),
        *(f"draw large.mgraph -o out.{x}" for x in ("html", "dot", "svg", "png", "pdf")),
    ],
)
def test_a_command_fails_and_keeps_the_old_file(line, succeeds, fails):
    succeeds(line)
    size = (path := Path(line.split()[-1])).stat().st_size
    path.write_bytes(b"old")
    for room in too_little_for(size):
        with room_for(room):
            message = fails(line)
        assert "File too large" in message


def test_onnx_keeps_both_of_its_files(succeeds, fails, monkeypatch):
    monkeypatch.setattr(storing, "LARGEST_MESSAGE", 5000)
    succeeds(line := "convert large.mgraph out.onnx")
    size = Path("out.onnx.data").stat().st_size
    for name in ("out.onnx", "out.onnx.data"):
        Path(name).write_bytes(b"old")
    for room in too_little_for(size):
        with room_for(room):
            message = fails(line)
        assert "File too large" in message


def test_weights_raise_and_keep_the_old_file(folder):
    (layer := mg.nn.Linear(30, 30)).save(path := Path("w.safetensors"))
    size, before = path.stat().st_size, set(folder.iterdir())
    path.write_bytes(b"old")
    for room in too_little_for(size):
        with pytest.raises(OSError, match="File too large"), room_for(room):
            layer.save(path)
        assert path.read_bytes() == b"old" and set(folder.iterdir()) == before


def test_the_kernel_cache_keeps_its_old_entry(folder, monkeypatch):
    monkeypatch.setenv("MINIGRAPH_CACHE_DIR", str(folder))
    disk_cache.store(key := "0" * 64, b"old")
    before = set((folder / "kernels").iterdir())
    for room in too_little_for(5000):
        with room_for(room):
            disk_cache.store(key, bytes(5000))
        assert disk_cache.load(key) == b"old" and set((folder / "kernels").iterdir()) == before


@pytest.mark.parametrize("buffering", [0, -1], ids=["unbuffered", "buffered"])
@pytest.mark.parametrize("line", ["--help", "show large.mgraph"])
def test_a_full_stdout_is_an_error(line, buffering, succeeds, capsys, monkeypatch):
    for room in too_little_for(len(succeeds(line))):
        with (
            open("out.txt", "wb", buffering) as file,
            io.TextIOWrapper(file, "utf-8", write_through=not buffering) as stdout,
            monkeypatch.context() as patch,
            room_for(room),
        ):
            patch.setattr(sys, "stdout", stdout)
            status = main(line.split())
        assert (status, capsys.readouterr().err) == (1, "minigraph: File too large\n")
