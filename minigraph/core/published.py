"""The functions that ops publish, by name. This is how the core calls ops without importing any."""

from collections.abc import Callable
from typing import Any

FUNCTIONS: dict[str, Callable[..., Any]] = {}
