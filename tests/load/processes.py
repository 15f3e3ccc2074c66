"""Programs that run in a process of their own, since they fork, exit or get signals."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")

_ROOT = Path(__file__).parents[2]
_START = """
import os, signal, sys, threading, time
import numpy as np
import minigraph as mg
"""


def output_of(program, folder, *args):
    """The words that it prints. It must exit cleanly."""
    script = folder / "program.py"
    script.write_text(_START + textwrap.dedent(program))
    settings = {"MINIGRAPH_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(_ROOT)}
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", script, *args],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()
