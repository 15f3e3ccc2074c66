"""What the values of a loop or a branch are for, in the words that pictures use."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class RegionRoles(NamedTuple):
    """A role for each value, by position. Operands and inputs past those listed are `OUTER`."""

    operands: Sequence[str]
    results: Sequence[str]
    inputs: Sequence[str]  # of each of the regions
    outputs: Mapping[str, Sequence[str]]  # by the region's name


INDEX_ROLE = "index"  # the one input that comes from no operand
OUTER = "outer value"


def numbered(role: str, count: int) -> list[str]:
    """`count` roles, with numbers only if there are several."""
    return [role] if count == 1 else [f"{role} {i}" for i in range(count)]
