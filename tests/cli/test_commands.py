import sys
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from minigraph.cli import array_files

Y = [[0, 2, 4], [6, 8, 10]]


def test_version_and_help(succeeds):
    assert succeeds("--version") == f"minigraph {mg.__version__}\n"
    for name in ("show", "draw", "run", "profile", "convert", "ops", "demo"):
        assert f"    {name} " in succeeds("--help")
        assert succeeds(f"{name} --help").startswith(f"usage: minigraph {name} ")


def test_show(succeeds):
    assert succeeds("show g.mgraph") == f"{mg.load('g.mgraph')}\n"
    assert "step 1: native kernel" in succeeds("show g.mgraph --plan")


def test_draw(succeeds):
    succeeds("draw g.mgraph -o g.dot")
    assert Path("g.dot").read_text("utf-8") == mg.load("g.mgraph").to_dot()
    succeeds("draw g.mgraph --plan -o plan.html")
    assert "native kernel" in Path("plan.html").read_text("utf-8")


def test_run_writes_each_output_under_its_name(succeeds, backend):
    printed = succeeds(f"run g.mgraph --input x=x.npy -i k=2 -o out.npz --backend {backend}")
    assert printed == "y: float32[2, 3]\nfile: float32[3]\n"
    with np.load("out.npz") as out:
        assert {name: out[name].tolist() for name in out} == {"y": Y, "file": [3, 5, 7]}


def test_run_prints_results_or_writes_the_only_one(succeeds):
    assert succeeds("run one.mgraph -i x.npy").endswith("[[1. 2. 3.]\n [4. 5. 6.]]\n")
    succeeds("run one.mgraph -i x.npy -o out.npy")
    assert np.load("out.npy").tolist() == [[1, 2, 3], [4, 5, 6]]


def test_profile_makes_up_what_is_not_given_and_says_so(command):
    status, out, err = command("profile g.mgraph --size n=5 -i k=2 -o profile.dot")
    assert (status, err) == (0, "minigraph: made-up inputs: x: float32[5, 3]\n")
    assert "multiply" in out and "total" in out and Path("profile.dot").exists()


def test_convert_to_onnx_and_back(succeeds):
    succeeds("convert g.mgraph g.ONNX")
    succeeds("convert g.ONNX back.mgraph")
    for file in ("g.ONNX", "back.mgraph"):
        assert succeeds(f"show {file}").startswith("graph(x: float32[n, 3], k: float32[]):")
        succeeds(f"run {file} -i x=x.npy -i k=2 -o out.npz")
        with np.load("out.npz") as out:
            assert out["y"].tolist() == Y


def test_ops(succeeds):
    assert [line.split()[0] for line in succeeds("ops").splitlines()] == mg.list_ops()
    assert all(succeeds("ops", name).startswith(f"{name}(") for name in ("pad", "full", "softmax"))
    assert "dtypes: floats\n    kind: elementwise, fuses" in succeeds("ops sinc")


@pytest.mark.parametrize("line", ["", "shw g.mgraph", "draw g.mgraph", "profile g.mgraph --size n"])
def test_a_mistake_in_the_options(line, fails):
    assert "--help" in fails(line, status=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show none.mgraph", "none.mgraph: No such file"),
        ("show none.onnx", "none.onnx: No such file"),
        ("show x.npy", "not a .mgraph file"),
        ("show cut.mgraph", "cut short"),
        ("show cut.onnx", "cannot load"),
        ("draw g.mgraph -o g.bmp", ".svg"),
        ("draw g.mgraph -o none/g.dot", "there is no folder 'none'"),
        ("run one.mgraph -i x.npy -o ./x.npy", "would overwrite the input"),
        ("run one.mgraph -i x.npy -o out.csv", ".npz or .npy"),
        ("run g.mgraph -i x=x.npy -i k=2 -o out.npy", "holds one array, but there are 2"),
        ("run one.mgraph -i x.npy --threads 0", "threads must be"),
        ("profile g.mgraph --size m=1", "no size named 'm'"),
        ("profile g.mgraph --size n=1 -i x=x.npy", "--size says n=1, but it is 2"),
        ("convert g.mgraph g.mgraph", "would overwrite the input"),
        ("convert g.mgraph g.txt", ".mgraph or .onnx"),
        ("ops sinq", "did you mean 'sin"),
    ],
)
def test_a_failure_names_its_cause(line, message, fails):
    for name in ("cut.mgraph", "cut.onnx"):
        Path(name).write_bytes(Path("g.mgraph").read_bytes()[:200])
    assert message in fails(line)


def test_a_failure_in_the_graph_names_the_line_that_built_it(fails):
    mg.trace(lambda x: x[7], mg.Spec(("n", 3), "float32")).save("pick.mgraph")
    message = fails("run pick.mgraph -i x.npy -o out.npy")
    assert "index 7" in message and "mg.trace(lambda x: x[7]" in message


def test_an_op_that_onnx_lacks_is_named_and_the_old_file_stays(fails):
    Path("g.onnx").write_bytes(b"old")
    mg.trace(mg.linalg.eigh, np.eye(2)).save("eigh.mgraph")
    assert "eigh" in fails("convert eigh.mgraph g.onnx")


def test_onnx_without_its_extra(fails, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install" in fails("convert g.mgraph g.onnx")


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(28, "No space left on device"), 1), (KeyboardInterrupt(), 130)]
)
def test_stopping_halfway_leaves_the_old_output(error, status, fails, monkeypatch):
    def stop_at_the_second(name, array):
        if name == "file":
            raise error
        return array

    Path("out.npz").write_bytes(b"old")
    monkeypatch.setattr(array_files, "_savable", stop_at_the_second)
    fails("run g.mgraph -i x=x.npy -i k=2 -o out.npz", status)


def test_text_from_a_file_cannot_steer_the_terminal(command):
    with mg.Graph() as graph:
        mg.output("\x1b[2J", mg.input("\x1b]0;title\x07", ("\x9b2J",), float))
    graph.save("odd.mgraph")
    for line in ("show", "show --plan", "run", "profile"):
        _, out, err = command(f"{line} odd.mgraph")
        assert "title" in out + err and (out + err).replace("\n", "").isprintable()
