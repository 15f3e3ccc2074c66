"""scikit-learn and SciPy take our tensors, return our tensors, and give their NumPy results."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).with_name("libraries.py")


def test_libraries_dispatch_to_us():
    # SciPy reads this variable once, when it is imported.
    environment = os.environ | {"SCIPY_ARRAY_API": "1", "PYTHONPATH": str(SCRIPT.parents[2])}
    done = subprocess.run([sys.executable, SCRIPT], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
