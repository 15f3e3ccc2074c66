"""Functions that rearrange, repeat and pad elements, and those that describe dtypes."""

from minigraph.ops.arrangement.data_types import can_cast, finfo, iinfo, isdtype, result_type
from minigraph.ops.arrangement.inspection import __array_namespace_info__
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.arrangement.reordering import flip, roll, unstack
from minigraph.ops.arrangement.repeating import meshgrid, repeat, tile
from minigraph.ops.arrangement.triangles import tril, triu
from minigraph.ops.arrangement.windows import diagonal as diagonal
from minigraph.ops.arrangement.windows import sliding_window as sliding_window

__all__ = [
    "__array_namespace_info__",
    "can_cast",
    "finfo",
    "flip",
    "iinfo",
    "isdtype",
    "meshgrid",
    "pad",
    "repeat",
    "result_type",
    "roll",
    "tile",
    "tril",
    "triu",
    "unstack",
]
