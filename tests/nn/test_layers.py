"""Each layer's value against plain NumPy, and its gradient against finite differences of that."""

import math

import numpy as np
import pytest

import minigraph as mg
from minigraph import nn
from minigraph.nn import functional as F
from tests.support import assert_identical, layouts, run_in

RNG = np.random.default_rng(0)
IMAGES, LOGITS = RNG.normal(size=(2, 4, 6, 7)), RNG.normal(size=(4, 3))
LABELS, CLASS_WEIGHTS = np.array([2, 0, -100, 2]), np.array([0.5, 1.0, 3.0])


def normal(*shape):
    return RNG.normal(size=shape)


def slide(reduce, x, kernel, stride, widths, dilation=(1, 1), fill=0.0):
    x = np.pad(x, [(0, 0), (0, 0), *widths], constant_values=fill)
    high, wide = ((k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True))
    grid = [
        [
            reduce(x[:, :, i : i + high : dilation[0], j : j + wide : dilation[1]])
            for j in range(0, x.shape[3] - wide + 1, stride[1])
        ]
        for i in range(0, x.shape[2] - high + 1, stride[0])
    ]
    return np.transpose(grid, (2, 3, 0, 1))


def convolved(x, w, stride, widths, dilation=(1, 1), groups=1):
    def reduce(patch):
        pairs = zip(np.split(patch, groups, 1), np.split(w, groups), strict=True)
        return np.hstack([np.einsum("nchw,ochw->no", *pair) for pair in pairs])

    return slide(reduce, x, w.shape[2:], stride, widths, dilation)


def log_softmax(x, axis=1):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def label_losses(x):
    return np.array([0 if y < 0 else -log_softmax(x)[i, y] for i, y in enumerate(LABELS)])


def smoothed(x):
    targets = (0.8 * np.eye(3)[[2, 0, 2]] + 0.2 / 3) * CLASS_WEIGHTS
    return -(targets * log_softmax(x)[[0, 1, 3]]).sum() / 6.5


def normalised(x, w, b):
    axes = {"axis": (2, 3), "keepdims": True}
    return (x - x.mean(**axes)) / np.sqrt(x.var(**axes) + 1e-5) * w + b


def spread_out(x, w, b):
    """A stride of 2 and a padding of 1, with one more row."""
    whole = np.zeros((2, 3, 13, 15))
    for i, j in np.ndindex(6, 7):
        whole[..., 2 * i : 2 * i + 3, 2 * j : 2 * j + 3] += np.tensordot(x[..., i, j], w, 1)
    return whole[..., 1:, 1:-1] + b[:, None, None]


def binned(x, rows, columns):
    grid = [[x[..., a:b, c:d].mean((2, 3)) for c, d in columns] for a, b in rows]
    return np.transpose(grid, (2, 3, 0, 1))


def batch_normed(x, w, b):
    axes = {"axis": (0, 2, 3), "keepdims": True}
    return (x - x.mean(**axes)) / np.sqrt(x.var(**axes) + 1e-5) * w[:, None, None] + b[
        :, None, None
    ]


def attended(allowed, scale=5**-0.5, added=0):
    def reference(q, k, v):
        k, v = (np.repeat(each, len(q) // len(each), 0) for each in (k, v))
        shares = np.exp(q @ k.mT * scale + added) * allowed
        return shares / np.maximum(shares.sum(-1, keepdims=True), 1e-300) @ v

    return reference


def binary_losses(x, y):
    chance = 1 / (1 + np.exp(-x))
    return -(CLASS_WEIGHTS * y * np.log(chance) + (1 - y) * np.log(1 - chance)) * [
        [1],
        [2],
        [0],
        [3],
    ]


ALLOWED = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]], bool)
HEADS, ADDED = (normal(4, 3, 5), normal(4, 4, 5), normal(4, 4, 2)), normal(3, 4)
PIXEL_LABELS = RNG.integers(4, size=(2, 6, 7)).astype(np.uint8)
CASES = {
    "linear": (F.linear, lambda x, w, b: x @ w.T + b, IMAGES, normal(3, 7), normal(3)),
    "conv": (
        lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 2), (1, 2), 2),
        lambda x, w, b: convolved(x, w, (2, 1), [(1, 1), (2, 2)], (1, 2), 2) + b[:, None, None],
        *(IMAGES, normal(6, 2, 3, 2), normal(6)),
    ),
    "conv same": (
        lambda x, w: F.conv2d(x, w, padding="same"),
        lambda x, w: convolved(x, w, (1, 1), [(0, 1), (1, 1)]),
        *(IMAGES, normal(2, 4, 2, 3)),
    ),
    "conv of one image": (
        lambda x, w: F.conv2d(x, w, stride=3, padding="valid"),
        lambda x, w: convolved(x[None], w, (3, 3), [(0, 0), (0, 0)])[0],
        *(IMAGES[0], normal(2, 4, 2, 2)),
    ),
    "max pool": (
        nn.MaxPool2d((3, 2), 2, 1, (1, 2)),
        lambda x: slide(lambda p: p.max((2, 3)), x, (3, 2), (2, 2), [(1, 1)] * 2, (1, 2), -np.inf),
        IMAGES,
    ),
    "average pool": (
        nn.AvgPool2d((2, 3), padding=1),
        lambda x: slide(lambda p: p.mean((2, 3)), x, (2, 3), (2, 3), [(1, 1)] * 2),
        IMAGES,
    ),
    "conv of a line": (
        lambda x, w: F.conv1d(x, w, stride=2, padding=1),
        lambda x, w: convolved(x[:, :, None], w[:, :, None], (1, 2), [(0, 0), (1, 1)])[:, :, 0],
        *(IMAGES[:, :, 0], normal(2, 4, 3)),
    ),
    "transposed conv": (
        lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, (1, 0)),
        *(spread_out, IMAGES, normal(4, 3, 3, 3), normal(3)),
    ),
    "pool with a partial window": (
        nn.AvgPool2d((6, 4), ceil_mode=True),
        *(lambda x: binned(x, [(0, 6)], [(0, 4), (4, 7)]), IMAGES),
    ),
    "adaptive pool": (
        nn.AdaptiveAvgPool2d((2, 3)),
        *(lambda x: binned(x, [(0, 3), (3, 6)], [(0, 3), (2, 5), (4, 7)]), IMAGES),
    ),
    "pool of columns": (
        nn.AdaptiveAvgPool2d((1, None)),
        lambda x: x.mean(2, keepdims=True),
        IMAGES,
    ),
    "batch norm": (
        lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
        *(batch_normed, IMAGES, normal(4), normal(4)),
    ),
    "causal attention of grouped heads": (
        lambda *each: F.scaled_dot_product_attention(*each, is_causal=True, enable_gqa=True),
        *(attended(np.tri(3, 4)), HEADS[0], HEADS[1][:2], HEADS[2][:2]),
    ),
    "masked attention": (
        lambda *each: F.scaled_dot_product_attention(*each, ALLOWED),
        *(attended(ALLOWED), *HEADS),
    ),
    "attention with added scores": (
        lambda *each: F.scaled_dot_product_attention(
            *each, np.where(ALLOWED, ADDED, -np.inf), scale=0.3
        ),
        *(attended(ALLOWED, 0.3, ADDED), *HEADS),
    ),
    "binary labels": (
        nn.BCEWithLogitsLoss([[1], [2], [0], [3]], reduction="none", pos_weight=CLASS_WEIGHTS),
        *(binary_losses, LOGITS, RNG.random((4, 3))),
    ),
    "flatten": (nn.Flatten(1, 2), lambda x: x.reshape(2, 24, 7), IMAGES),
    "embedding": (lambda w: F.embedding([[3, 0, 3]], w), lambda w: w[None, [3, 0, 3]], LOGITS),
    "layer norm": (
        lambda x, w, b: F.layer_norm(x, (6, 7), w, b),
        *(normalised, IMAGES, normal(6, 7), normal(6, 7)),
    ),
    "relu": (nn.ReLU(), lambda x: np.maximum(x, 0), LOGITS),
    "leaky relu": (nn.LeakyReLU(0.2), lambda x: np.maximum(x, 0.2 * x), LOGITS),
    "gelu": (nn.GELU(), np.vectorize(lambda x: x * math.erfc(-x / 2**0.5) / 2), LOGITS),
    "gelu by tanh": (
        nn.GELU("tanh"),
        lambda x: x / (1 + np.exp(-((8 / np.pi) ** 0.5) * (x + 0.044715 * x**3))),
        LOGITS,
    ),
    "silu": (nn.SiLU(), lambda x: x / (1 + np.exp(-x)), LOGITS),
    "tanh": (nn.Tanh(), np.tanh, LOGITS),
    "sigmoid": (nn.Sigmoid(), lambda x: 1 / (1 + np.exp(-x)), LOGITS),
    "softmax": (nn.Softmax(0), lambda x: np.exp(log_softmax(x, 0)), LOGITS),
    "log softmax": (nn.LogSoftmax(1), log_softmax, LOGITS),
    "squared error": (nn.MSELoss(), lambda x, y: np.mean((x - y) ** 2), LOGITS, normal(4, 3)),
    "labels": (lambda x: F.cross_entropy(x, LABELS), lambda x: label_losses(x).sum() / 3, LOGITS),
    "each label": (lambda x: F.cross_entropy(x, LABELS, reduction="none"), label_losses, LOGITS),
    "one label": (lambda x: F.cross_entropy(x, 1), lambda x: -log_softmax(x, 0)[1], LOGITS[0]),
    "weighted and smoothed labels": (
        lambda x: nn.CrossEntropyLoss(CLASS_WEIGHTS, label_smoothing=0.2)(x, LABELS),
        *(smoothed, LOGITS),
    ),
    "a label for each pixel": (
        lambda x: F.cross_entropy(x, PIXEL_LABELS, reduction="sum"),
        lambda x: -np.take_along_axis(log_softmax(x), PIXEL_LABELS[:, None], 1).sum(),
        IMAGES,
    ),
    "probabilities": (
        nn.CrossEntropyLoss(),
        lambda x, p: -(p * log_softmax(x)).sum() / 4,
        *(LOGITS, RNG.dirichlet([1, 1, 1], 4)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_value_and_gradient(case, mode):
    layer, reference, *arrays = CASES[case]
    rng, expected = np.random.default_rng(1), reference(*arrays)
    cotangent = rng.normal(size=np.shape(expected))

    def both(*tensors):
        value, pull = mg.vjp(lambda *each: layer(*each), *tensors)
        return value, *pull(cotangent)

    value, *gradients = run_in(mode, both, *arrays)
    np.testing.assert_allclose(value, expected, atol=1e-13, strict=True)
    for i, gradient in enumerate(gradients):
        nudge = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (
            reference(*arrays[:i], arrays[i] + h, *arrays[i + 1 :]) for h in (nudge, -nudge)
        )
        assert np.sum(gradient * nudge) == pytest.approx(
            np.sum((up - down) * cotangent) / 2, 1e-6, 0
        )


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_layers_keep_their_dtype(dtype):
    for layer, reference, *arrays in CASES.values():
        result = layer(*(mg.astype(x, dtype) for x in arrays))
        assert (result.dtype.name, result.shape) == (dtype, np.shape(reference(*arrays)))


def test_symbolic_batch_and_image_size(backend):
    w = normal(3, 4, 3, 3)
    with mg.Graph() as graph:
        x = mg.input("x", ("batch", 4, "height", "width"), float)
        y = F.conv2d(x, w, padding=1)
        y += 1
        y = mg.output("y", nn.Flatten()(F.max_pool2d(y, 2)))
        mg.output("dx", mg.gradients(y.sum(), x))
    for x in (IMAGES, IMAGES[:1, :, :3], IMAGES[:0]):
        y, dx = mg.Executor(backend).run(graph, {"x": x})
        expected = convolved(x, w, (1, 1), [(1, 1)] * 2) + 1
        expected = slide(lambda p: p.max((2, 3)), expected, (2, 2), (2, 2), [(0, 0)] * 2)
        np.testing.assert_allclose(y, expected.reshape(len(x), math.prod(expected.shape[1:])))
        eager = mg.grad(lambda x: F.max_pool2d(F.conv2d(x, w, padding=1), 2).sum())(x)
        np.testing.assert_allclose(dx, eager, atol=1e-13)


def test_any_layout_gives_the_same():
    model = nn.Sequential(nn.Conv2d(4, 2, 2, dtype=float), nn.MaxPool2d(2), nn.Flatten())
    for held in (*layouts(IMAGES).values(), IMAGES.tolist()):
        np.testing.assert_allclose(model(held).numpy(), model(IMAGES).numpy(), atol=1e-14)


def test_ties_kinks_and_nan(mode):
    def gradient(layer, x):
        return run_in(mode, mg.grad(lambda x: layer(x).sum()), np.array(x, float)).tolist()

    assert gradient(nn.MaxPool2d(2), [[[0, 5, 1, 1], [5, 5, 1, 1]]]) == [[[0, 1, 1, 0], [0] * 4]]
    assert gradient(F.relu, [-1, 0, 1]) == [0, 0, 1]
    assert gradient(lambda w: F.embedding([0, 1, 1, 2], w, -1), [[1], [1], [1]]) == [[1], [2], [0]]
    x = np.array([[[1, np.nan], [3, 2]]])
    assert np.isnan(run_in(mode, lambda x: F.max_pool2d(F.relu(x), 2), x))
    binary = nn.BCEWithLogitsLoss(reduction="sum")
    assert gradient(lambda x: binary(x, [1, 1, 0]), [0, -1e4, 1e4]) == [-0.5, -1, 1]
    masked = [[0, -np.inf, 0], [1e4, 0, 0]]
    assert gradient(lambda x: F.cross_entropy(x, [0, 1]), masked) == [
        [-0.25, 0, 0.25],
        [0.5, -0.5, 0],
    ]


def test_initial_values():
    mg.random.seed(0)
    with mg.Graph():  # which must not record the draws
        conv, table = nn.Conv2d(8, 200, 2, groups=2), nn.Embedding(100, 50, padding_idx=-1)
    assert (conv.weight.shape, conv.weight.dtype) == ((200, 4, 2, 2), np.float32)
    assert all(0.24 < np.abs(each.numpy()).max() <= 0.25 for each in conv.parameters())
    assert table.weight.numpy().std() == pytest.approx(1, 0.05) and not table.weight[99].any()
    assert [each.tolist() for each in nn.LayerNorm(2).parameters()] == [[1, 1], [0, 0]]
    assert nn.Linear(2, 3, dtype="bfloat16").bias.dtype == mg.bfloat16


def test_dropout_draws_anew_and_follows_the_mode():
    layer, x = nn.Dropout(0.75), np.ones(4000, np.float32)
    run = mg.jit(lambda x: layer(x))
    mg.random.seed(0)
    first, second = run(x), run(x)
    assert (
        set(first) == {0, 4} and first.mean() == pytest.approx(1, 0.1) and (first != second).any()
    )
    mg.random.seed(0)
    assert_identical(layer(x), first)
    layer.eval()
    assert_identical(run(x), x)
    layer.train().p = 1
    assert not run(x).any()


@pytest.mark.parametrize(("label", "words"), [(3, "3"), (-1, "negative")])
def test_labels_and_indices_out_of_range(mode, label, words):
    labels = np.array([0, 1, 2, label])
    for function in (
        lambda y: F.cross_entropy(LOGITS, y),
        lambda y: mg.grad(F.cross_entropy)(mg.asarray(LOGITS), y),
        lambda y: F.embedding(y, LOGITS.T),
    ):
        with pytest.raises(mg.Error, match=words):
            run_in(mode, function, labels)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.Linear(5, 2)(LOGITS), mg.ShapeError, r"linear: .*expected \(\.\.\., 5\)"),
        (lambda: nn.Linear(2.5, 2), mg.AttrError, "Linear: in_features must be an integer"),
        (lambda: nn.Linear(2, 2, dtype=int), mg.DTypeError, "int64"),
        (lambda: nn.Conv2d(3, 2, 1)(IMAGES), mg.ShapeError, "4 channels; expected 3"),
        (lambda: nn.Conv2d(4, 2, 7)(IMAGES), mg.ShapeError, "spans 7"),
        (lambda: nn.Conv2d(4, 3, 1, groups=2), mg.AttrError, "out_channels"),
        (lambda: nn.Conv2d(4, 2, 3, 2, "same"), mg.AttrError, "stride"),
        (lambda: nn.MaxPool2d(2, padding=2), mg.AttrError, "half"),
        (lambda: nn.AvgPool2d(2)(LOGITS), mg.ShapeError, "channels, height, width"),
        (lambda: nn.Conv1d(4, 2, (3, 3)), mg.AttrError, "Conv1d: kernel_size must be an integer"),
        (lambda: nn.ConvTranspose2d(4, 2, 3, 2, 0, 2), mg.AttrError, "output_padding"),
        (lambda: nn.BatchNorm1d(4)(IMAGES), mg.ShapeError, r"\(batch, 4\) or \(batch, 4, length\)"),
        (lambda: nn.BatchNorm2d(3)(IMAGES), mg.ShapeError, r"\(3,\); expected \(4,\)"),
        (lambda: F.batch_norm(IMAGES, None, None), mg.AttrError, "running_mean"),
        (lambda: nn.GRU(4, 2)(LOGITS), mg.ShapeError, r"expected \(length, \[batch,\] 4\)"),
        (lambda: nn.GRU(3, 2)(LOGITS, np.ones(2)), mg.ShapeError, r"hx .* expected \(1, 2\)"),
        (lambda: nn.LSTM(3, 2)(LOGITS, np.ones((2, 2))), mg.DTypeError, "pair"),
        (lambda: F.scaled_dot_product_attention(*HEADS[::-1]), mg.ShapeError, "L, E"),
        (lambda: F.scaled_dot_product_attention(*HEADS, ALLOWED * 1), mg.DTypeError, "bools"),
        (lambda: nn.BCEWithLogitsLoss()(LOGITS, LOGITS[0]), mg.ShapeError, "target"),
        (lambda: nn.BCEWithLogitsLoss(IMAGES)(LOGITS, LOGITS), mg.ShapeError, "broadcast"),
        (lambda: nn.LayerNorm(4)(LOGITS), mg.ShapeError, "end in"),
        (lambda: nn.Dropout(1.5), mg.AttrError, "from 0 to 1"),
        (lambda: nn.Embedding(3, 2)(LOGITS), mg.DTypeError, "integers"),
        (lambda: F.mse_loss(LOGITS[:, :1], LOGITS[:, 0]), mg.ShapeError, r"expected \(4, 1\)"),
        (lambda: F.cross_entropy(LOGITS, [1]), mg.ShapeError, "class indices"),
        (lambda: F.cross_entropy(LOGITS, LABELS * 1.0), mg.ShapeError, "probabilities"),
        (lambda: nn.MSELoss(reduction="avg"), mg.AttrError, "'mean'"),
        (lambda: nn.Sequential(nn.ReLU), mg.DTypeError, "call the class"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=rf"(?s){words}.*test_layers\.py"):
        call()
