"""Control flow, callbacks and random draws."""

from minigraph.ops.control.branches import cond
from minigraph.ops.control.callbacks import callback
from minigraph.ops.control.loops import while_loop
from minigraph.ops.control.scans import scan

__all__ = ["callback", "cond", "scan", "while_loop"]
