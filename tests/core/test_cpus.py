"""CPU quotas, from control groups that are laid out in a temporary folder."""

import os

import pytest

from minigraph.core.runtime import cpus

V1 = "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n0::/\n"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


CASES = {
    "no control groups": (None, {}, 8),
    "v2, in a container": ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
    "v2, no limit": ("0::/a\n", {"a/cpu.max": "max 100000\n"}, 8),
    "v2, part of a CPU": ("0::/a:b\n", {"a:b/cpu.max": "5000 100000\n"}, 1),
    "v2, rounded up": ("0::/a\n", {"a/cpu.max": "125000 50000\n"}, 3),
    "v2, above the affinity": ("0::/\n", {"cpu.max": "6400000 100000\n"}, 8),
    "v2, a stricter parent": (
        "0::/a/b\n",
        {"a/cpu.max": "3000 1000", "a/b/cpu.max": "5000 1000"},
        3,
    ),
    "v2, another's limit": ("0::/a\n", {"b/cpu.max": "100000 100000\n"}, 8),
    "v1, on the host": (V1, v1("cpu", -1) | v1("cpu/docker/a", 400000) | v1("cpu/other", 1000), 4),
    "v1, in a container": (V1, v1("cpu", 150000), 2),
    "v1, no limit": (V1, v1("cpu", -1), 8),
}


@pytest.mark.parametrize("name", CASES)
def test_the_least_of_affinity_and_quotas(name, tmp_path, monkeypatch):
    own, files, expected = CASES[name]
    for path, text in (files | ({"own": own} if own else {})).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    monkeypatch.setattr(cpus, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(cpus, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(0, 16, 2)), raising=False)
    assert cpus.usable_cpus.__wrapped__() == expected
