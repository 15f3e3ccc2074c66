"""The core: values, the op registry, dispatch and the graph. It imports no op and no backend."""

__version__ = "0.1.0"
