"""Dtype profiles: narrower lists of accepted dtypes, as a target device would have."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from minigraph.core.base.errors import AttrError
from minigraph.core.base.mode import in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.registry import UnknownOpError, get_op, list_ops


def dtype_family(dtypes: Any) -> dt.Family:
    """The names of one dtype or several, in the usual order."""
    several = isinstance(dtypes, Iterable) and not isinstance(dtypes, str | type)
    names = {
        each if isinstance(each, str) and each in dt.ALL else dt.name_of(dt.as_dtype(each))
        for each in (dtypes if several else [dtypes])
    }
    return tuple(name for name in dt.ALL if name in names)


def dtype_profile(profile: str | Mapping[str, Any]) -> AbstractContextManager[None]:
    """Within the `with` block, narrow the dtypes that your own calls to ops accept.

    `profile` is "strict", "default", or a mapping from op name to dtypes. The innermost one holds.
    """
    if isinstance(profile, Mapping):
        try:
            narrowed = {get_op(name).name: dtype_family(each) for name, each in profile.items()}
        except UnknownOpError as error:
            raise AttrError(f"dtype_profile: {error}") from None
    else:
        ops = [get_op(name) for name in list_ops()]
        known = sorted({"default"}.union(*(op.profiles for op in ops)))
        if profile not in known:
            raise AttrError(
                f"dtype_profile: expected one of {known} or a mapping from op name to dtypes, "
                f"not {profile!r}"
            )
        narrowed = {op.name: op.profiles[profile] for op in ops if profile in op.profiles}
    return in_mode(profile=narrowed or None)
