import array
import math

import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.support import (
    assert_all_identical,
    assert_identical,
    edge_values,
    layouts,
    run_as_held,
    run_in,
    widened,
)


def saturated(value, limits):
    if math.isnan(value):
        return 0
    return int(min(max(value, limits.min), limits.max))  # Python compares these exactly


def expected_cast(x, name):
    with np.errstate(all="ignore"):
        if dt.within(x.dtype, dt.FLOAT) and name in dt.INTEGER:
            return np.array([saturated(v, np.iinfo(name)) for v in widened(x).tolist()], name)
        return widened(x).astype(dt.named(name))


@pytest.mark.parametrize("source", dt.ALL)
def test_casts_between_all_dtypes(mode, source):
    x = edge_values(source)
    if source in dt.FLOAT:
        limits = np.array([2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64)])
        near = [limits * (1 + step) for step in (0, 2**-52, -(2**-53), 2**-23, -(2**-24))]
        near = np.concatenate([*near, limits - 0.5, limits + 1])
        x = np.concatenate([x, expected_cast(np.concatenate([near, -near]), source)])
    targets = dt.BOOL + dt.COMPLEX if source in dt.COMPLEX else dt.ALL
    got = run_in(mode, lambda x: tuple(x.astype(name) for name in targets), x)
    assert_all_identical(got, [expected_cast(x, name) for name in targets])


@pytest.mark.parametrize("name", dt.HALF)
def test_every_half_widens_exactly(mode, name):
    x = np.arange(1 << 16, dtype=np.uint16).view(dt.named(name))
    got = run_in(mode, lambda x: (x.astype("float32"), x.astype("float64")), x)
    assert_all_identical(got, [expected_cast(x, "float32"), expected_cast(x, "float64")])


@pytest.mark.parametrize("name", dt.HALF)
@pytest.mark.parametrize("source", ["float32", "float64"])
def test_rounding_to_every_half_and_around_every_tie(mode, name, source):
    halves = expected_cast(np.arange(1 << 15, dtype=np.uint16).view(dt.named(name)), "float64")
    halves = halves[np.isfinite(halves)]
    ties = (halves + np.diff(halves, append=2 * halves[-1] - halves[-2]) / 2).astype(source)
    x = np.concatenate(
        [halves.astype(source), ties, *(np.nextafter(ties, to) for to in (0, np.inf))]
    )
    below = np.arange(len(halves), dtype=np.uint16)
    bits = np.concatenate([below, below + below % 2, below, below + 1])
    got = run_in(mode, lambda x: x.astype(name), np.concatenate([x, -x]))
    assert_identical(got, np.concatenate([bits, bits | 0x8000]).view(dt.named(name)))


def test_integers_and_python_floats_round_to_bfloat16_once(mode):
    above_a_tie = 2**30 + 2**22 + 1

    def results(n, one):
        return n.astype("bfloat16"), one * float(above_a_tie)

    for got in run_in(mode, results, np.int32([above_a_tie]), np.ones(1, mg.bfloat16)):
        assert widened(got).tolist() == [2**30 + 2**23]


def test_a_0d_float_saturates_too(mode):
    assert_identical(run_in(mode, lambda x: x.astype("int8"), np.array(1e9)), np.int8(127))


def test_a_cast_does_not_drop_an_imaginary_part(mode):
    with pytest.raises(mg.DTypeError, match="imaginary"):
        run_in(mode, lambda x: mg.astype(x, "float64"), np.array([1j]))
    with pytest.raises(mg.DTypeError, match="imaginary"):
        mg.asarray([1j], dtype=mg.int32)


@pytest.mark.parametrize("name", ["int16", "float32", "complex128"])
def test_an_array_gives_the_same_however_it_is_held(mode, name, tmp_path):
    def results(x):
        return x * 2 + x, x.sum(1), x.reshape(-1)[3:], x @ x.mT, mg.concat([x, x]), x.astype(bool)

    x = np.arange(114).reshape(2, 3, 19).astype(name)
    np.save(tmp_path / "x.npy", x)
    expected = run_in("eager", results, x)
    for held in (*layouts(x).values(), np.load(tmp_path / "x.npy", mmap_mode="r")):
        assert_all_identical(run_as_held(mode, results, held), expected)


@pytest.mark.parametrize(
    "data",
    [
        *(True, 3, 2.5, 1j, 2**63, [], [[]], [1, 2.5], [[True], [2]], (1, 2), range(3)),
        *(np.float32(2), [np.int8(1), np.uint8(2)], array.array("h", [1, 2]), bytearray(b"ab")),
        [np.ones(2, np.float32)] * 2,
        np.ones(2, np.longlong),
    ],
    ids=repr,
)
def test_asarray_reads_what_numpy_reads(mode, data):
    assert_identical(run_in(mode, lambda: mg.asarray(data)), np.asarray(data))


@pytest.mark.parametrize("name", ["bool", "uint64", "bfloat16", "float32", "complex64"])
def test_a_list_of_tensors_is_stacked(mode, name):
    x = edge_values(name)
    got = run_in(mode, lambda x: (mg.asarray([x[1], x[0]]), mg.asarray([x, x])), x)
    assert_all_identical(got, [x[[1, 0]], np.stack([x, x])])


def test_python_numbers_lose_no_digits_on_the_way_to_a_dtype():
    assert mg.asarray([2**64 - 1, 0.5], dtype=mg.uint64).tolist() == [2**64 - 1, 0]
    assert mg.asarray([2**70, 1], dtype=mg.float32).tolist() == [2.0**70, 1]
    assert mg.asarray([2**70, 1j], dtype=mg.complex128).tolist() == [2.0**70, 1j]


def test_arrays_in_a_list_are_cast_as_arrays_are():
    x = np.array([1e30, -300.0, np.nan])
    assert mg.asarray([x, mg.asarray(x)], dtype=mg.int8).tolist() == [[127, -128, 0]] * 2


def test_when_asarray_and_astype_copy():
    x = np.arange(3.0)
    tensor = mg.asarray(x)
    for shared in (tensor, mg.asarray(x, copy=False), mg.from_dlpack(x)):
        assert np.shares_memory(shared.numpy(), x)
    for copied in (mg.asarray(x, copy=True), tensor.astype(x.dtype), tensor.copy()):
        assert not np.shares_memory(copied.numpy(), x)
    assert mg.asarray(tensor) is tensor.astype(x.dtype, copy=False) is tensor


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: mg.asarray([[1], [2, 3]]), mg.ShapeError, "inhomogeneous"),
        (lambda: mg.asarray("12"), mg.DTypeError, "'12'"),
        (lambda: mg.asarray(["12"], dtype=mg.int8), mg.DTypeError, "'12'"),
        (lambda: mg.asarray(np.array([1], object)), mg.DTypeError, "object"),
        (lambda: mg.asarray(np.array([1], "M8[s]")), mg.DTypeError, "datetime64"),
        (lambda: mg.asarray(np.ma.array([1], mask=[True])), mg.DTypeError, "mask"),
        (lambda: mg.asarray(x for x in [1]), mg.DTypeError, "generator"),
        (lambda: mg.asarray(2**64), mg.DTypeError, "64 bits"),
        (lambda: mg.asarray([300], dtype=mg.uint8), mg.DTypeError, "300"),
        (lambda: mg.asarray([np.nan], dtype=mg.int8), ValueError, "NaN"),
        (lambda: mg.asarray([1], dtype="float8"), mg.DTypeError, "float8"),
        (lambda: mg.asarray([1], device="cuda"), mg.AttrError, "cuda"),
        (lambda: mg.asarray([1], copy=False), mg.AttrError, "needs a copy"),
        (lambda: mg.asarray(np.ones(1), dtype="int8", copy=False), mg.AttrError, "needs a copy"),
        (lambda: mg.astype(np.ones(1), None), mg.DTypeError, "None"),
        (lambda: mg.from_dlpack([1]), mg.DTypeError, "DLPack"),
    ],
)
def test_bad_input(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
