"""Installed code under jit: called on each call where that is right, and otherwise refused."""

import datetime
import io
import itertools
import json
import os
import queue
import random
import time
import types

import numpy as np
import pytest

import minigraph as mg

X = np.array([1.0, 2.0, 3.0])
stats = pytest.importorskip("scipy.stats")
state = types.SimpleNamespace(last=None)


def store(value):
    state.last = value


UNFOLLOWED = {
    "an iterator": lambda it: next(it),
    "a clock": lambda it: time.time(),
    "a difference of clocks": lambda it: time.perf_counter() - time.perf_counter(),
    "a date": lambda it: datetime.datetime.now().second,
    "Python's generator": lambda it: random.random(),
    "a library's draw": lambda it: stats.norm.rvs(size=3),
}


@pytest.mark.parametrize("source", UNFOLLOWED.values(), ids=UNFOLLOWED)
@pytest.mark.parametrize(
    "use",
    [
        lambda x, v: x + v,
        lambda x, v: v,
        lambda x, v: x if v > 1 else -x,
        lambda x, v: store(v),
        lambda x, v: store(f"{v}"),
    ],
)
def test_what_cannot_be_followed_is_refused_where_it_matters(source, use):
    numbers, before = itertools.count(), np.random.get_state()[1:3]
    with pytest.raises(mg.TraceError, match=r"cannot be followed(?s:.*)pass it in"):
        mg.jit(lambda x: use(x * X, source(numbers)))(X.copy())
    assert next(numbers) == 0 and state.last is None
    np.testing.assert_equal(np.random.get_state()[1:3], before)


def test_a_loop_over_an_outside_iterator_is_refused():
    with pytest.raises(mg.TraceError, match="the iterator rows"):
        mg.jit(lambda rows: sum(row for row in rows))(iter([X, X]))


def test_clocks_and_iterators_may_be_shown(capsys):
    numbers = itertools.count()

    @mg.jit
    def f(x):
        start = time.perf_counter()
        y = x * 2
        time.sleep(0.01)
        print(next(numbers), f"{(time.perf_counter() - start) * 1000:.0f}")
        return y

    for _ in range(3):
        assert f(X).tolist() == [2, 4, 6]
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [n for n, _ in lines] == ["0", "1", "2"] and all(int(ms) >= 10 for _, ms in lines)


def test_a_call_for_its_effect_gets_plain_data_on_each_call(tmp_path):
    jobs, text = queue.Queue(), io.StringIO()

    @mg.jit
    def f(x, n):
        jobs.put(x * 2)
        text.write(f"{x[0]};")
        np.save(tmp_path / "x.npy", x + 1)
        with open(tmp_path / "log", "a") as file:
            file.write("x: ")
            file.write(f"{x[1]}\n")

    for n in range(3):
        f(X * n, n)
    assert [jobs.get_nowait().tolist() for _ in range(3)] == [[0, 0, 0], [2, 4, 6], [4, 8, 12]]
    assert jobs.empty() and text.getvalue() == "0.0;1.0;2.0;"
    assert np.load(tmp_path / "x.npy").tolist() == [3, 5, 7]
    assert (tmp_path / "log").read_text() == "x: 0.0\nx: 2.0\nx: 4.0\n"


def test_what_a_library_makes_of_traced_data_may_only_be_shown(capsys):
    show = mg.jit(lambda x: print(json.dumps({"first": float(x[0])}), stats.tmin(x)))
    show(X), show(X * 2)
    assert capsys.readouterr().out == '{"first": 1.0} 1.0\n{"first": 2.0} 2.0\n'
    with pytest.raises(mg.TraceError, match=r"mg\.callback"):
        mg.jit(lambda x: len(json.dumps(float(x[0]))) * x)(X)


def test_a_call_for_its_value_is_made_once_on_each_call(tmp_path, monkeypatch):
    jobs, path = queue.Queue(), tmp_path / "w.npy"

    @mg.jit
    def f(x):
        return x * jobs.get_nowait() + np.load(path) + int(os.environ["SHIFT"])

    for n in range(6):
        jobs.put(n), np.save(path, X * n), monkeypatch.setenv("SHIFT", str(n))
        assert f(X).tolist() == (2 * n * X + n).tolist()


def test_a_librarys_object_is_read_live():
    line, law = np.polynomial.Polynomial([0.0, 1.0]), stats.norm(1.0, 2.0)
    f = mg.jit(lambda x: x * line.coef[1] + line(2.0) + law.mean())
    assert f(X).tolist() == [4, 5, 6]
    line.coef[1], law.args = 3, (0.0, 1.0)
    assert f(X).tolist() == [9, 12, 15]


def test_an_object_cannot_be_read_after_a_call_that_changes_it():
    jobs = queue.Queue()
    with pytest.raises(mg.TraceError, match="qsize"):
        mg.jit(lambda x: put_and_count(jobs, x))(X)
    assert jobs.empty()


def put_and_count(jobs, x):
    jobs.put(x)
    return x * jobs.qsize()


def test_a_library_cannot_change_a_list_unseen():
    def f(x):
        order = list(range(30))
        random.shuffle(order)
        return x[order[0] % 3]

    with pytest.raises(mg.TraceError, match="changes its argument"):
        mg.jit(f)(X)


def test_effects_cannot_hide_in_a_scan():
    log = []
    with pytest.raises(mg.TraceError, match="Python's own loop"):
        mg.jit(lambda x: mg.scan(lambda c, v: (c + v, log.append(1)), x[0], x))(X)


def test_a_library_may_write_to_an_array_but_not_keep_it():
    names = {"__name__": "installed", "__file__": os.path.join("site-packages", "installed.py")}
    exec("kept = []\ndef clamp(x): x[0] = 0\ndef keep(x): kept.append(x)", names)
    clamp, keep, x = names["clamp"], names["keep"], X.copy()

    def apply(function, x):
        function(x)

    mg.jit(apply)(clamp, x)
    assert x.tolist() == [0, 2, 3]
    with pytest.raises(mg.TraceError, match="keeps or shows"):
        mg.jit(apply)(keep, x)
