"""Writing a graph as an ONNX model. Importing a family of ops registers its rules."""

from minigraph.onnx.exporting.model import export

__all__ = ["export"]
