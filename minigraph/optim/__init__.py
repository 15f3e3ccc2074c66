"""Optimisers, with PyTorch's names and arithmetic.

All that changes between steps, the settings too, is live state. So a step that was traced once
stays right on every later run.
"""

from minigraph.optim import lr_scheduler
from minigraph.optim.optimizer import Optimizer
from minigraph.optim.rules import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "lr_scheduler"]


def __dir__() -> list[str]:
    return __all__
