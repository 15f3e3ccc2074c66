from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_identical, layouts

X = np.arange(6, dtype=np.float32).reshape(2, 3)
K = np.float32(2)


@pytest.fixture
def first_result(succeeds):
    def run(line, *more):
        succeeds(f"run --backend numpy -o out.npz {line}", *more)
        with np.load("out.npz") as out:
            return out[out.files[0]]

    return run


def save_identity(name, shape, dtype):
    with mg.Graph() as graph:
        mg.output("y", mg.input(name, shape, dtype))
    graph.save("same.mgraph")


@pytest.mark.parametrize("layout", ["fortran", "swapped"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_form_of_npy(layout, version, first_result):
    with open("data", "wb") as file:
        np.lib.format.write_array(file, layouts(X)[layout], version)
    assert_identical(first_result("one.mgraph -i x=data"), X + 1)


@pytest.mark.parametrize(
    ("save", "options"),
    [
        (lambda path: np.savez(path, k=K, x=X), "-i in.npz"),
        (lambda path: np.savez_compressed(path, x=X, k=K), "-i in.npz"),
        (lambda path: np.savez(path, X, K), "-i in.npz"),
        (lambda path: np.savez(path, x=X, k=K, notes={"pickled": 1}), "-i in.npz"),
        (lambda path: np.savez(path, x=X), "-i in.npz -i k=2"),
        (lambda path: np.savez(path, images=X), "-i x=in.npz -i k=2.0"),
        (lambda path: np.savez(path, x=X, k=-K), "-i x=in.npz -i k=2e0"),
    ],
)
def test_each_form_of_npz(save, options, first_result):
    save("in.npz")
    assert_identical(first_result(f"g.mgraph {options}"), X * 2)


def test_names_and_paths_may_hold_equals_signs_and_spaces(first_result, folder, monkeypatch):
    save_identity("a=b c", X.shape, X.dtype)
    np.save("lr=0.1 é.npy", X)
    monkeypatch.setenv("HOME", str(folder))
    for text in ("a=b c=lr=0.1 é.npy", "lr=0.1 é.npy", "a=b c=~/x.npy"):
        assert_identical(first_result("same.mgraph -i", text), X)


@pytest.mark.parametrize(
    ("text", "dtype", "value"),
    [
        ("-9007199254740993", "int64", -(2**53) - 1),
        ("True", "bool", True),
        ("-0.0", "float16", -0.0),
        ("-inf", "float64", -np.inf),
        ("1-2j", "complex64", 1 - 2j),
    ],
)
def test_numbers_take_the_declared_dtype(text, dtype, value, first_result):
    save_identity("k", (), dtype)
    assert_identical(first_result(f"same.mgraph -i k={text}"), np.array(value, dtype))


def test_bfloat16_goes_in_as_numpy_saves_it_and_comes_out_as_float32(first_result):
    save_identity("x", X.shape, mg.bfloat16)
    np.save("half.npy", X.astype(mg.bfloat16))
    assert_identical(first_result("same.mgraph -i half.npy"), X)
    assert_identical(first_result("same.mgraph -i x.npy"), X)


@pytest.mark.parametrize(
    ("given", "dtype", "expected"),
    [
        (np.array([0.1, 1e-60, -np.inf, np.nan]), "float32", [0.1, 0, -np.inf, np.nan]),
        (np.array(0.1, ">f8"), "float32", 0.1),
        (np.zeros((0, 2)), "float16", np.zeros((0, 2))),
        (np.float32([0.5]), "float64", [0.5]),
        (np.array([1 + 2**-8 + 2**-40]), "bfloat16", [1 + 2**-7]),
        (np.uint8([255]), "float32", [255]),
        (np.array([0.1j]), "complex64", [0.1j]),
        (np.array([0, 255]), "uint8", [0, 255]),
        (np.array([True]), "int32", [1]),
    ],
)
def test_another_dtype_is_cast_with_a_note(given, dtype, expected, command):
    save_identity("x", given.shape, dtype)
    np.save("given.npy", given)
    status, _, err = command("run same.mgraph --backend numpy -i given.npy -o out.npy")
    assert status == 0
    assert err.startswith(f"minigraph: cast the input 'x' from {given.dtype.name} to {dtype}\n")
    assert_identical(np.load("out.npy"), np.array(expected, dtype.replace("bfloat16", "float32")))


def test_another_byte_order_is_no_cast(command):
    np.save("swapped.npy", layouts(X)["swapped"])
    assert command("run one.mgraph --backend numpy -i swapped.npy").err == ""


@pytest.mark.parametrize(
    ("given", "dtype", "message"),
    [
        (1e300, "float32", "'x' is float32, which cannot hold 1e+300"),
        (70_000, "float16", "cannot hold 70000"),
        (2**31, "int32", "cannot hold 2147483648"),
        (-1, "uint64", "cannot hold -1"),
        (0.5, "int32", "was fed dtype float64"),
        (1j, "float32", "was fed dtype complex128"),
        (2, "bool", "was fed dtype int64"),
    ],
)
def test_a_cast_that_would_do_more_than_round_is_refused(given, dtype, message, fails):
    save_identity("x", (2,), dtype)
    np.save("given.npy", [0, given])
    assert message in fails("run same.mgraph -i given.npy")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "the feed is missing 'x'"),
        ("-i z=x.npy", "no input named 'z'; its inputs are ['x', 'k']"),
        ("-i x.npy", "say which of ['x', 'k']"),
        ("-i x=x.npy -i x=x.npy", "given twice"),
        ("-i x=none.npy", "none.npy: No such file"),
        ("-i x=flat.npy", "was fed shape (6,)"),
        ("-i x=words.npy", "input 'x' is declared as"),
        ("-i x=objects.npy", "pickled objects"),
        ("-i x=x.csv", "not a .npy or .npz file"),
        ("-i x=cut.npy", "cannot read 'cut.npy'"),
        ("-i x=cut.npz", "cannot read 'cut.npz'"),
        ("-i others.npz", "holds the arrays ['a', 'b'], but none of ['x', 'k']"),
    ],
)
def test_a_bad_input_is_named(options, message, fails):
    arrays = {"flat": X.ravel(), "words": X.astype(str), "objects": {}}
    for name, array in arrays.items():
        np.save(name, array)
    np.savetxt("x.csv", X)
    np.savez("others.npz", a=X, b=X)
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-4])
    Path("cut.npz").write_bytes(Path("others.npz").read_bytes()[:-40])
    assert message in fails(f"run g.mgraph -i k=2 -o out.npz {options}")
