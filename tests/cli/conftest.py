from typing import NamedTuple

import numpy as np
import pytest

import minigraph as mg
from minigraph.cli import terminal
from minigraph.cli.main import main


class Answer(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with a graph of two inputs and two outputs, and one of one of each."""
    monkeypatch.chdir(tmp_path)
    with mg.Graph() as graph:
        x, k = mg.input("x", ("n", 3), "float32"), mg.input("k", (), "float32")
        mg.output("y", x * k)
        mg.output("file", x.sum(0))  # which is also an argument of np.savez
    graph.save("g.mgraph")
    mg.trace(lambda x: x + 1, mg.Spec(("n", 3), "float32")).save("one.mgraph")
    np.save("x.npy", np.arange(6, dtype=np.float32).reshape(2, 3))
    return tmp_path


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs a line in this process."""
    monkeypatch.setattr(terminal, "_IN_LOG", (600, 600))  # a busy machine must add no line

    def run(line, *more):
        return Answer(main([*line.split(), *more]), *capsys.readouterr())

    return run


@pytest.fixture
def succeeds(command):
    def run(line, *more):
        answer = command(line, *more)
        assert answer.status == 0, answer.err
        return answer.out

    return run


@pytest.fixture
def fails(command, folder):
    """The message of a line that fails, in two lines at most, and leaves every file as it was."""

    def files():
        return {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}

    def run(line, status=1):
        before, answer = files(), command(line)
        assert (answer.status, answer.out, files()) == (status, "", before)
        assert answer.err.startswith("minigraph: ") and answer.err.count("\n") in (1, 2)
        return answer.err

    return run
