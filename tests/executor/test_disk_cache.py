import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.llvm import compiler, disk_cache

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
KEY, OTHER = disk_cache.key_of("one"), disk_cache.key_of("other")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINIGRAPH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "kernels"


@pytest.fixture
def compilations(monkeypatch):
    """A function that runs a program as a new process would, and counts what is compiled.

    That is one kernel, and the program that calls it.
    """
    texts, assemble = [], compiler._Host.assemble
    monkeypatch.setattr(
        compiler._Host, "assemble", lambda *how: texts.append(how[1]) or assemble(*how)
    )

    def run():
        texts.clear()
        compiler.compiled.cache_clear()
        compiler.compiled_program.cache_clear()
        x = np.arange(100.0)
        np.testing.assert_array_equal(mg.jit(lambda x: x * x + 3)(x), x * x + 3)
        return len(texts)

    return run


def test_a_kernel_is_compiled_once(folder, compilations):
    assert [compilations(), compilations()] == [2, 0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("minigraph.core.__version__", "0"),
        ("llvmlite.__version__", "0"),
        ("llvmlite.binding.get_host_cpu_name", lambda: "generic"),
        ("llvmlite.binding.targets.FeatureMap.flatten", lambda self: ""),
    ],
)
def test_another_version_or_cpu_does_not_share_kernels(
    folder, compilations, monkeypatch, name, value
):
    compilations()
    monkeypatch.setattr(name, value)
    host = compiler._Host()
    monkeypatch.setattr(compiler, "_host", lambda: host)
    assert compilations() == 2
    compiler.compiled.cache_clear()


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:20], lambda b: b[:-99], lambda b: b[:-1] + b"!", lambda b: b + b],
)
def test_a_damaged_entry_is_replaced(folder, compilations, damage):
    compilations()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [compilations(), compilations()] == [2, 0]


def test_an_entry_does_not_pass_for_another(folder):
    disk_cache.store(KEY, b"code")
    (folder / f"{KEY}.kernel").rename(folder / f"{OTHER}.kernel")
    assert disk_cache.load(OTHER) is None


@pytest.mark.parametrize("make", ["mkdir", pytest.param("mkfifo", marks=posix)])
def test_an_entry_that_is_no_file_is_a_miss(folder, make):
    disk_cache.store(OTHER, b"code")
    getattr(os, make)(folder / f"{KEY}.kernel")
    assert disk_cache.load(KEY) is None


def test_a_file_in_place_of_the_folder_is_left_alone(folder, compilations):
    folder.parent.write_text("notes")
    assert [compilations(), compilations()] == [2, 2]
    assert folder.parent.read_text() == "notes"


def failing(number):
    def fail(*args, **kwargs):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_full_disk_leaves_no_draft(folder, compilations, monkeypatch):
    monkeypatch.setattr(Path, "replace", failing(errno.ENOSPC))
    assert [compilations(), compilations()] == [2, 2]
    assert not list(folder.glob("*.kernel*"))


def test_a_read_only_cache_is_still_read(folder, compilations, monkeypatch):
    compilations()
    for name in ("utime", "mkdir", "replace"):
        monkeypatch.setattr(os, name, failing(errno.EROFS))
    disk_cache.store(KEY, b"code")
    assert compilations() == 0 and disk_cache.load(KEY) is None


@posix
def test_the_cache_is_private_whatever_the_umask(folder):
    before = os.umask(0)
    try:
        disk_cache.store(KEY, b"code")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())} == {0o700, 0o600}


@posix
@pytest.mark.parametrize("mode", [0o770, 0o707])
@pytest.mark.parametrize("name", ["", f"{KEY}.kernel"], ids=["folder", "entry"])
def test_what_others_can_write_to_is_not_loaded(folder, name, mode):
    disk_cache.store(KEY, b"code")
    assert disk_cache.load(KEY) == b"code"
    (folder / name).chmod(mode)
    assert disk_cache.load(KEY) is None


@posix
def test_another_users_file_is_not_trusted():
    def owned_by(user):
        return os.stat_result((0o100600, 0, 0, 1, user, 0, 0, 0, 0, 0))

    assert disk_cache._is_private(owned_by(os.geteuid()))
    assert not disk_cache._is_private(owned_by(os.geteuid() + 1))


def test_the_least_recently_used_go_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 64 * 4096)
    scans, evict = [], disk_cache._evict
    monkeypatch.setattr(disk_cache, "_evict", lambda *how: scans.append(evict(*how)))
    disk_cache.store(KEY, b"in use")
    others = [folder / name for name in ("notes.txt", "my.kernel", OTHER)]
    draft = folder / f"{OTHER}.kernel.{'0' * 16}.draft"
    for path in (*others, draft):
        path.write_text("old")
        os.utime(path, (0, 0))
    keys = [disk_cache.key_of(str(i)) for i in range(160)]
    for age, key in enumerate(keys, 1):
        os.utime(folder / f"{KEY}.kernel", (0, 0))
        assert disk_cache.load(KEY) == b"in use"
        disk_cache.store(key, b"code")
        os.utime(folder / f"{key}.kernel", (age, age))
        assert len(list(folder.glob("?" * 64 + ".kernel"))) <= 64
    kept = [key for key in keys if disk_cache.load(key)]
    assert len(kept) >= 55 and kept == keys[-len(kept) :]
    assert len(scans) <= 21 and all(path.exists() for path in others) and not draft.exists()


def test_a_reader_never_sees_half_an_entry(folder):
    code = bytes(range(256)) * 400

    def write_and_read(_):
        disk_cache.store(KEY, code)
        return disk_cache.load(KEY)

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(write_and_read, range(60))) == {code}


def test_the_default_is_the_platforms_user_cache(tmp_path, monkeypatch, request):
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name, **_: str(tmp_path / name))
    monkeypatch.delenv("MINIGRAPH_CACHE_DIR")
    request.addfinalizer(disk_cache._folder_in.cache_clear)
    disk_cache.store(KEY, b"code")
    assert (tmp_path / "minigraph" / "kernels" / f"{KEY}.kernel").exists()


def test_a_new_process_loads_the_kernel_and_little_else(folder, compilations):
    compilations()
    script = (
        "import sys, numpy as np, minigraph as mg\n"
        "from minigraph.executor.llvm import compiler\n"
        "assert mg.jit(lambda x: x * x + 3)(np.arange(100.0))[9] == 84\n"
        "assert not compiler._host()._machines\n"
        "assert not {'networkx', 'ml_dtypes', 'platformdirs'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
