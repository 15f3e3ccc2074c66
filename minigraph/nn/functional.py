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
from minigraph.nn.attention import scaled_dot_product_attention
from minigraph.nn.batch_norm import batch_norm
from minigraph.nn.images import (
    adaptive_avg_pool2d,
    avg_pool2d,
    conv1d,
    conv2d,
    conv_transpose2d,
    max_pool2d,
)
from minigraph.nn.layers import dropout, embedding, layer_norm, linear
from minigraph.nn.losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss

__all__ = [
    "adaptive_avg_pool2d", "avg_pool2d", "batch_norm", "binary_cross_entropy_with_logits", "conv1d",
    "conv2d", "conv_transpose2d", "cross_entropy", "dropout", "embedding", "gelu", "layer_norm",
    "leaky_relu", "linear", "log_softmax", "max_pool2d", "mse_loss", "relu",
    "scaled_dot_product_attention", "sigmoid", "silu", "softmax", "tanh",
]  # fmt: skip
