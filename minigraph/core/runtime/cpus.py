"""How many CPUs this process can keep busy: its affinity, and its container's quota."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


@cache
def usable_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min([len(affinity(0)) if affinity else os.cpu_count() or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """In CPUs, rounded up. Every control group above the process's own limits it too."""
    for line in _text(_OWN_GROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            top, files = _GROUPS, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            top, files = _GROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may be told the host's path, and have its own group mounted at the top.
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            match " ".join(_text(top / group / name) for name in files).split():
                case [quota, period] if quota.isdecimal():  # no limit is "max" or -1
                    yield -(-int(quota) // int(period))


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=usable_cpus.cache_clear)
