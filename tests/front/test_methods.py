"""NumPy's functions are loaded on first use, whatever that use is."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import sys
import numpy as np
import minigraph as mg

x, ops = mg.asarray([1.0, 2.0]), mg.list_ops()
assert np.asarray(mg.sum(x * x)) == 5
assert not {{"minigraph.compat", "minigraph.executor"}} & set(sys.modules)
assert {use}
assert mg.list_ops() == ops
"""


@pytest.mark.parametrize(
    "use", ["np.ptp(x) == 1", "np.fmax(x, 3)[0] == 3", "x.var() == 0.25", "mg.jit(np.ptp)(x) == 1"]
)
def test_first_use(use):
    command = [sys.executable, "-c", SCRIPT.format(use=use)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
