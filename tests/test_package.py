import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import minigraph as mg
from minigraph.cli.main import main

ROOT = Path(__file__).parents[1]


def test_import_loads_no_dependency_but_numpy():
    code = "import sys, minigraph; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "numpy" in loaded
    assert not {"networkx", "llvmlite", "ml_dtypes", "pygraphviz", "scipy"} & set(loaded)


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [
        ".".join(init.parent.relative_to(ROOT).parts)
        for folder in ("minigraph", "ops", "executor")
        for init in (ROOT / folder).rglob("__init__.py")
    ]
    assert sorted(listed) == sorted(
        n if n.startswith("minigraph") else f"minigraph.{n}" for n in found
    )


def test_demo_finds_the_tones_and_draws(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "plan.png")]) == 0
    printed = capsys.readouterr().out
    assert "native kernel" in printed and "NumPy agree" in printed
    assert [line.split()[0] for line in printed.splitlines() if " Hz, " in line] == [
        "440",
        "97",
        "623",
    ]
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


def test_demo_without_the_viz_extra_writes_dot(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert main(["demo", "-o", str(tmp_path / "plan.svg")]) == 0
    assert "pip install" in capsys.readouterr().out
    assert (tmp_path / "plan.dot").read_text("utf-8").startswith("digraph")


def test_a_bad_picture_name_is_one_line_on_stderr(capsys):
    assert main(["demo", "-o", "plan.bmp"]) == 1
    captured = capsys.readouterr()
    assert captured.out == "" and captured.err.count("\n") == 1 and ".svg" in captured.err


def test_ops_that_load_late_are_listed_and_cannot_be_replaced():
    code = """if True:
        import minigraph as mg
        try:
            mg.register_op("svd", infer_shape=id, infer_dtype=id, kernel=id)
        except mg.AttrError:
            print(*mg.list_ops())
    """
    listed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    importlib.import_module("minigraph.compat")
    assert listed == [name for name in mg.list_ops() if mg.get_op(name).built_in]
