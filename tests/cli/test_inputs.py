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


def test_bfloat16_goes_in_as_numpy_saves_it_and_comes_out_as_float32(first_result, fails):
    save_identity("x", X.shape, mg.bfloat16)
    np.save("half.npy", X.astype(mg.bfloat16))
    assert_identical(first_result("same.mgraph -i half.npy"), X)
    assert_identical(first_result("same.mgraph -i x.npy"), X)
    np.save("finer.npy", X + 0.001)
    assert "was fed dtype float32" in fails("run same.mgraph -i finer.npy")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "the feed is missing 'x'"),
        ("-i z=x.npy", "no input named 'z'; its inputs are ['x', 'k']"),
        ("-i x.npy", "say which of ['x', 'k']"),
        ("-i x=x.npy -i x=x.npy", "given twice"),
        ("-i x=none.npy", "none.npy: No such file"),
        ("-i x=double.npy", "was fed dtype float64; convert it"),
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
    arrays = {"double": X.astype(float), "flat": X.ravel(), "words": X.astype(str), "objects": {}}
    for name, array in arrays.items():
        np.save(name, array)
    np.savetxt("x.csv", X)
    np.savez("others.npz", a=X, b=X)
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-4])
    Path("cut.npz").write_bytes(Path("others.npz").read_bytes()[:-40])
    assert message in fails(f"run g.mgraph -i k=2 -o out.npz {options}")
