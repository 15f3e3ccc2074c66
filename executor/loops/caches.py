"""The size of the host's cache, by which tiles are cut. It affects speed, never a result."""

from functools import cache
from pathlib import Path

_SIZE_FILE = Path("/sys/devices/system/cpu/cpu0/cache/index2/size")
_USUAL_BYTES = 1 << 20


@cache
def second_level_bytes() -> int:
    """Linux gives it in KiB, as `1280K`. Where cores share a larger one, each counts on 2 MiB."""
    try:
        return min(max(int(_SIZE_FILE.read_text().rstrip("K\n")) << 10, 256 << 10), 2 << 20)
    except (OSError, ValueError):
        return _USUAL_BYTES
