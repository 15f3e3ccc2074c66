"""Layers and losses, with PyTorch's names, weight layouts and initialisation."""

from minigraph.core.gradients.parameter import Parameter
from minigraph.nn import functional
from minigraph.nn.activations import GELU, LeakyReLU, LogSoftmax, ReLU, Sigmoid, SiLU, Softmax, Tanh
from minigraph.nn.containers import ModuleList, Sequential
from minigraph.nn.images import AvgPool2d, Conv2d, MaxPool2d
from minigraph.nn.layers import Dropout, Embedding, Flatten, LayerNorm, Linear
from minigraph.nn.losses import CrossEntropyLoss, MSELoss
from minigraph.nn.module import Module

__all__ = [
    "GELU", "AvgPool2d", "Conv2d", "CrossEntropyLoss", "Dropout", "Embedding", "Flatten",
    "LayerNorm", "LeakyReLU", "Linear", "LogSoftmax", "MSELoss", "MaxPool2d", "Module",
    "ModuleList", "Parameter", "ReLU", "Sequential", "SiLU", "Sigmoid", "Softmax", "Tanh",
    "functional",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__
