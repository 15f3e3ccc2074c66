"""Writing a graph as an ONNX model. Importing a family of ops registers its rules."""

from minigraph.onnx.exporting import (  # noqa: F401
    arithmetic,
    casts,
    complex_functions,
    complex_numbers,
    convolution,
    creation,
    elimination,
    exponentials,
    indexing,
    logic,
    products,
    reductions,
    regions,
    searching,
    sorting,
    trigonometry,
    ufuncs,
    views,
)
from minigraph.onnx.exporting.model import export

__all__ = ["export"]
