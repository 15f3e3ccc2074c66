"""Control flow, callbacks and random draws."""

from minigraph.ops.control.branches import cond
from minigraph.ops.control.callbacks import callback
from minigraph.ops.control.debugging import debug_nans
from minigraph.ops.control.loops import while_loop
from minigraph.ops.control.scans import scan
from minigraph.ops.control.stopping import no_grad, stop_gradient

__all__ = ["callback", "cond", "debug_nans", "no_grad", "scan", "stop_gradient", "while_loop"]
