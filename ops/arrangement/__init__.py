"""Functions that rearrange, repeat and pad elements, and those that describe dtypes."""

from minigraph.ops.arrangement.data_types import can_cast, finfo, iinfo, isdtype, result_type
from minigraph.ops.arrangement.inspection import __array_namespace_info__

__all__ = ["__array_namespace_info__", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]
