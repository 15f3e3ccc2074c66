import numpy as np
import pytest

import minigraph as mg
from minigraph.compat.calls import numpy_name
from minigraph.compat.table import COVERED

# NumPy answers these from a dtype, from memory or from a file, and never asks a tensor.
NOT_DISPATCHED = {"finfo", "iinfo", "isdtype", "from_dlpack", "load"}


@pytest.mark.parametrize(("ours", "theirs"), [(mg, np), (mg.linalg, np.linalg), (mg.fft, np.fft)])
def test_numpys_spelling_of_each_of_our_functions_is_covered(ours, theirs):
    shared = set(dir(ours)) & set(theirs.__all__) - NOT_DISPATCHED
    functions = [getattr(theirs, name) for name in shared]
    names = {numpy_name(f) for f in functions if callable(f) and not isinstance(f, type)}
    assert len(names) >= 14
    assert names - set(COVERED) == set()
