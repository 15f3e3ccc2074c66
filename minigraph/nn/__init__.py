"""Layers and losses, with PyTorch's names, weight layouts and initialisation."""

from minigraph.core.gradients.parameter import Parameter
from minigraph.nn import functional, utils
from minigraph.nn.activations import GELU, LeakyReLU, LogSoftmax, ReLU, Sigmoid, SiLU, Softmax, Tanh
from minigraph.nn.batch_norm import BatchNorm1d, BatchNorm2d
from minigraph.nn.containers import ModuleList, Sequential
from minigraph.nn.images import (
    AdaptiveAvgPool2d,
    AvgPool2d,
    Conv1d,
    Conv2d,
    ConvTranspose2d,
    MaxPool2d,
)
from minigraph.nn.layers import Dropout, Embedding, Flatten, LayerNorm, Linear
from minigraph.nn.losses import BCEWithLogitsLoss, CrossEntropyLoss, MSELoss
from minigraph.nn.module import Module
from minigraph.nn.recurrent import GRU, LSTM

__all__ = [
    "GELU", "GRU", "LSTM", "AdaptiveAvgPool2d", "AvgPool2d", "BCEWithLogitsLoss", "BatchNorm1d",
    "BatchNorm2d", "Conv1d", "Conv2d", "ConvTranspose2d", "CrossEntropyLoss", "Dropout",
    "Embedding", "Flatten", "LayerNorm", "LeakyReLU", "Linear", "LogSoftmax", "MSELoss",
    "MaxPool2d", "Module", "ModuleList", "Parameter", "ReLU", "Sequential", "SiLU", "Sigmoid",
    "Softmax", "Tanh", "functional", "utils",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__
