"""A file that an earlier release wrote opens for good. Mend the loader, never the file."""

import ml_dtypes
import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import exact_key
from minigraph.files.archive import VERSION
from tests.files.graphs import X
from tests.files.keeping import FOLDER, SETTINGS, own_op
from tests.support import assert_identical, widened

# LAPACK chooses the signs and order of these results, and NumPy's build the order of those.
OPEN_RESULTS = ("eig", "eigh", "qr", "svd", "partition", "argpartition")


@pytest.fixture
def first(forget):
    own_op(setting=None)
    return mg.load(FOLDER / "version_1.mgraph")


def test_each_version_has_its_file():
    kept = {path.name for path in FOLDER.glob("version_*.mgraph")}
    assert kept == {f"version_{number}.mgraph" for number in range(1, VERSION + 1)}


def test_version_1_has_every_op_of_its_time_and_every_kind_of_data(first):
    assert len({node.op.name for node in first.nodes if node.op.built_in}) == 161
    assert {dt.name_of(y.dtype) for y in first.outputs.values()} == set(dt.ALL)
    [own] = [node for node in first.nodes if node.op.name == "own"]
    assert exact_key(own.attrs["setting"]) == exact_key(SETTINGS)
    assert own.location.file == "tests/files/keeping.py" and "own(x" in own.location.quote()
    assert first.inputs["x"].shape == ("n", 3)


def test_version_2_has_loops_checks_and_positions(forget):
    own_op(setting=None)
    nodes = mg.load(FOLDER / "version_2.mgraph").nodes
    assert {node.op.name for node in nodes if node.pinned} == {"check", "loop", "while_loop"}
    assert all(node.outputs[0].symbol for node in nodes if node.op.name == "position")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_version_gives_the_results_that_it_gave(version, forget, reloaded):
    own_op(setting=None)
    graph = reloaded(mg.load(FOLDER / f"version_{version}.mgraph"))
    results = dict(zip(graph.outputs, mg.Executor("numpy").run(graph, {"x": X}), strict=True))
    assert_identical(results["expected own 0"], X)
    for name in (name for name in results if not name.startswith("expected ")):
        got, expected = results[name], results[f"expected {name}"]
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), name
        if name.split()[0] in OPEN_RESULTS:
            got, expected = (np.sort(abs(widened(x)), None) for x in (got, expected))
        if dt.within(got.dtype, dt.INEXACT):  # another machine's libraries round in other ways
            ulps = 4 if results[name].itemsize == 2 else 256
            error = ulps * float(ml_dtypes.finfo(dt.real_part(results[name].dtype)).eps)
            np.testing.assert_allclose(widened(got), widened(expected), error, error, err_msg=name)
        else:
            np.testing.assert_array_equal(got, expected, name)
