"""The layers and losses as functions, which take their weights as arguments."""

from minigraph.nn.activations import (
    gelu,
    leaky_relu,
    log_softmax,
    relu,
    sigmoid,
    silu,
    softmax,
    tanh,
)
from minigraph.nn.images import avg_pool2d, conv2d, max_pool2d
from minigraph.nn.layers import dropout, embedding, layer_norm, linear
from minigraph.nn.losses import cross_entropy, mse_loss

__all__ = [
    "avg_pool2d", "conv2d", "cross_entropy", "dropout", "embedding", "gelu", "layer_norm",
    "leaky_relu", "linear", "log_softmax", "max_pool2d", "mse_loss", "relu", "sigmoid", "silu",
    "softmax", "tanh",
]  # fmt: skip
