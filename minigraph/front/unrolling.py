"""Noticing that a trace has unrolled a long Python loop."""

import warnings
from collections import Counter
from collections.abc import Sequence

from minigraph.core.base.locations import SavedLocation, user_location
from minigraph.core.graph.ir import Node

LONG_LOOP = 1000


def warn_if_unrolled(nodes: Sequence[Node]) -> bool:
    """Warn of a loop of `LONG_LOOP` rounds or more, and return whether there is one."""
    if len(nodes) < LONG_LOOP:
        return False
    counts = Counter((node.location, node.op) for node in nodes)
    most = max(counts.values())
    # A round may run some lines, or one line's op, several times. The rarest tells the rounds.
    (where, _), rounds = min(
        ((k, n) for k, n in counts.items() if n * 32 >= most), key=lambda kn: kn[1]
    )
    if rounds < LONG_LOOP:
        return False
    message = (
        f"a Python loop of about {rounds} rounds was unrolled into a graph of {len(nodes)} nodes, "
        "which is slow to trace and to compile. The function's plan says why it is no region."
    )
    if isinstance(where, SavedLocation):  # showing a warning opens the file that it names
        where = user_location()
    warnings.warn_explicit(message, RuntimeWarning, where.file, where.line)
    return True
