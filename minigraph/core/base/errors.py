"""The exceptions that minigraph raises."""

import numpy as np


class Error(Exception):
    """The base of every minigraph error."""


class ShapeError(Error, ValueError):
    """Operand shapes do not fit the op or each other."""


class DTypeError(Error, TypeError):
    """An operand is no array, or has a dtype that the op refuses."""


class AttrError(Error, ValueError):
    """An attribute is unknown, or has a wrong type or value."""


class FeedError(Error, ValueError):
    """What was fed to a graph, or fetched from it, does not match the graph."""


class TraceError(Error, ValueError):
    """A program does something that a graph cannot record."""


class GraphFileError(Error):
    """A file cannot be written or read as a graph."""


# The rest are caught through their bases: each adds the built-in that NumPy or Python would raise.


class AxisError(AttrError, np.exceptions.AxisError):
    """An axis is out of range."""

    __str__ = ValueError.__str__  # NumPy's ignores `args`, which is where the context is added


class BoundsError(Error, IndexError):
    """An index is out of range, or is no index."""


class CallError(AttrError, TypeError):
    """A function got too many or too few operands, or an argument that it cannot take."""


class FeedShapeError(FeedError, ShapeError):
    """Fed sizes break a condition that could not be decided when the graph was built."""


class GradientError(TraceError, RuntimeError):
    """A gradient cannot be taken."""


class NaNError(Error, FloatingPointError):
    """An op made a NaN under `debug_nans`."""


class RangeError(DTypeError, OverflowError):
    """A Python number does not fit the dtype that it must take."""


class IntOverflowError(Error, OverflowError):
    """A Python int that a graph computes has outgrown 64 bits."""


class WriteError(Error, ValueError):
    """The target of a write is read-only."""
