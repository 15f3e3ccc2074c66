import itertools
import subprocess
import sys

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt

NUMPYS = [np.dtype(name) for name in dt.ALL if name != "bfloat16"]


@pytest.mark.filterwarnings("ignore:isdtype.. with a dtype instance:DeprecationWarning")
def test_promotion_and_kinds_match_numpy():
    for a, b in itertools.product(NUMPYS, repeat=2):
        assert mg.can_cast(a, b) is np.can_cast(a, b)
        assert mg.result_type(mg.zeros(1, dtype=a), b) == np.result_type(a, b)
    for dtype, number in itertools.product(NUMPYS, [True, 1, 1.0, 1j, np.float64(1), float]):
        assert mg.result_type(dtype, number) == np.result_type(dtype, number)
    kinds = ["bool", "integral", "numeric", "real floating", ("unsigned integer", mg.complex64)]
    for dtype, kind in itertools.product(NUMPYS, kinds):
        assert mg.isdtype(dtype, kind) is np.isdtype(dtype, kind)


def test_bfloat16_is_a_float():
    assert mg.isdtype(mg.bfloat16, "real floating")
    assert mg.result_type(mg.bfloat16, mg.float16) == mg.float32
    assert mg.can_cast(mg.int8, mg.bfloat16)
    assert not mg.can_cast(mg.bfloat16, mg.float16)
    info = mg.finfo(mg.bfloat16)
    assert (info.bits, info.eps, info.max) == (16, 2**-7, (2 - 2**-7) * 2.0**127)


def test_limits_are_python_numbers():
    info = mg.finfo(mg.zeros(1, dtype=mg.complex64))
    assert (info.dtype, info.eps, info.tiny) == (mg.float32, 2**-23, 2**-126)
    assert type(info.eps) is float
    assert (mg.iinfo(mg.uint64).max, mg.iinfo("int8").min) == (2**64 - 1, -128)


def test_other_dtypes_do_not_load_bfloat16():
    code = (
        "import sys, minigraph as mg; mg.finfo('float16'); mg.isdtype(mg.int8, 'numeric'); "
        "mg.__array_namespace_info__().dtypes(); assert 'ml_dtypes' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: mg.finfo(mg.int8), ValueError, "mg.iinfo"),
        (lambda: mg.iinfo(mg.float32), ValueError, "mg.finfo"),
        (lambda: mg.isdtype(mg.int8, "int"), ValueError, "kind must be"),
        (lambda: mg.can_cast(1, mg.int8), TypeError, "has no dtype"),
        (mg.result_type, ValueError, "at least one"),
    ],
)
def test_bad_calls_name_their_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
