"""The command as a shell sees it."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import minigraph as mg
from minigraph.cli import terminal

ENVIRONMENT = {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTHONUNBUFFERED": ""}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def start(line, environment=(), **options):
    return subprocess.Popen(
        [sys.executable, "-m", "minigraph", *line.split()],
        env=os.environ | ENVIRONMENT | dict(environment),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=60)
    finally:
        process.kill()
    return process.returncode, out, err


def test_an_error_is_one_line_on_stderr():
    Path("empty.mgraph").touch()
    message = b"minigraph: cannot load 'empty.mgraph': it is empty\n"
    assert finish(start("show empty.mgraph")) == (1, b"", message)


def test_an_output_that_cannot_encode_the_text_gets_escapes():
    status, out, err = finish(start("ops sinc", {"PYTHONIOENCODING": "ascii"}))
    assert (status, err) == (0, b"") and rb"sin(\u03c0x)" in out


@posix_only
@pytest.mark.parametrize("line", ["--help", "ops"], ids=["at the last flush", "while printing"])
def test_a_closed_pipe_ends_it_in_silence(line):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert finish(start(line, stdout=pipe)) == (141, None, b"")


@posix_only
def test_an_endless_run_shows_progress_on_a_terminal_and_stops_at_ctrl_c(folder):
    spin = mg.trace(lambda k: mg.while_loop(lambda x: x > 0, mg.sqrt, k), mg.Spec((), float))
    spin.save("spin.mgraph")
    Path("out.npy").write_bytes(b"old")
    before, (screen, tty), shown = set(folder.iterdir()), os.openpty(), b""
    process = start("run spin.mgraph -i k=2 -o out.npy", stderr=tty)
    os.close(tty)
    with open(screen, "rb", buffering=0) as reader:
        try:
            while shown.count(b"running... ") < 2:
                shown += reader.read(4096)
        finally:
            process.send_signal(signal.SIGINT)
            assert finish(process) == (130, b"", None)
        shown += reader.read(4096)
    assert re.search(rb" s\r +\rminigraph: interrupted\r\n$", shown)
    assert set(folder.iterdir()) == before and Path("out.npy").read_bytes() == b"old"


def test_progress_in_a_log_is_whole_lines_and_only_for_long_work(capsys, monkeypatch):
    with terminal.progress("quick"):
        pass
    monkeypatch.setattr(terminal, "_IN_LOG", (0.01, 600))
    with terminal.progress("slow"):
        for _ in range(1000):
            if logged := capsys.readouterr().err:
                break
            time.sleep(0.01)
    assert re.fullmatch(r"slow\.\.\. \d+ s\n", logged + capsys.readouterr().err)


def test_with_stderr_closed_no_message_reaches_stdout(command, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert command("show none.mgraph")[:2] == (1, "")
    assert command("show g.mgraph").status == 0
