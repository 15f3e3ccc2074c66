"""Random nodes, with the attributes and inputs that each opset gives their operator."""

import numpy as np
import onnx
from onnx import helper

OPSETS = (7, 8, 9, 10, 11, 12, 13, 16, 17, 18, 19, 20, 22)
MAKERS = {}


class Draws:
    def __init__(self, operator, seed):
        self.rng = np.random.default_rng([seed, *operator.encode()])
        self.operator = operator
        self.opset = self.pick(*(each for each in OPSETS if onnx.defs.has(operator, each)))
        self.schema = onnx.defs.get_schema(operator, self.opset)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, value):
        return self.pick(value, None)

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, rank=None):
        return tuple(self.number(1, 5) for _ in range(rank or self.number(1, 4)))

    def floats(self, shape=None):
        shape = self.shape() if shape is None else shape
        return np.asarray(self.rng.standard_normal(shape), np.float32)

    def ties(self, shape=None, dtypes=("float32", "int32", "int64")):
        shape = self.shape() if shape is None else shape
        return np.asarray(self.rng.integers(-3, 4, shape), self.pick(*dtypes))

    def axis(self, rank):
        return self.number(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank):
        chosen = self.rng.permutation(rank)[: self.number(1, rank)]
        return [int(axis) - rank * (self.opset >= 11 and self.pick(0, 1)) for axis in chosen]

    def model(self, *fed, outputs=1, **named):
        """Each of `named` is an attribute or a constant input, whichever this opset has, if any."""
        named = {name: value for name, value in named.items() if value is not None}
        feed = {f"x{i}": x for i, x in enumerate(fed)}
        later = [formal.name for formal in self.schema.inputs[len(fed) :]]
        inputs = [*feed, *(name if name in named else "" for name in later)]
        while inputs and not inputs[-1]:
            inputs.pop()
        attributes = {
            name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            for name, value in named.items()
            if name in self.schema.attributes
        }
        results = [f"y{i}" for i in range(outputs)]
        domain = self.schema.domain
        graph = helper.make_graph(
            [helper.make_node(self.operator, inputs, results, domain=domain, **attributes)],
            "generated",
            [self._declared(name, x) for name, x in feed.items()],
            list(map(helper.make_empty_tensor_value_info, results)),
            [onnx.numpy_helper.from_array(np.asarray(named[n]), n) for n in later if n in named],
        )
        opsets = [helper.make_opsetid(domain, self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed

    def _declared(self, name, x):
        shape = [size if size == 1 else self.pick(size, size, None) for size in x.shape]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape)


def makes(operators):
    def add(maker):
        MAKERS.update(dict.fromkeys(operators.split(), maker))
        return maker

    return add


@makes("Resize")
def _(d):
    x, mode = d.floats((1, 2, d.number(1, 9), d.number(1, 9))), d.pick("nearest", "linear")
    scales = np.float32([1, 1, *(d.pick(0.3, 0.5, 0.6, 0.75, 1, 1.1, 1.5, 2, 2.6) for _ in "hw")])
    if d.opset == 10:
        return d.model(x, scales=scales, mode=mode)
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    transforms += ["tf_crop_and_resize", *["half_pixel_symmetric"] * (d.opset >= 19)]
    sizes, empty = d.maybe([1, 2, d.number(1, 12), d.number(1, 12)]), np.float32([])
    mode, transform = d.pick(mode, mode, "cubic"), d.pick(*transforms)
    if transform == "tf_crop_and_resize":  # ONNX Runtime does not crop an axis that keeps its size
        sizes = [1, 2, *(size + d.pick(1, 4) for size in x.shape[2:])]
    return d.model(
        x,
        roi=np.float32([0, 0, 0.13, -0.21, 1, 1, 0.87, 1.09]),
        scales=empty if sizes else scales,
        sizes=sizes,
        mode=mode,
        coordinate_transformation_mode=transform,
        nearest_mode=d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        cubic_coeff_a=d.maybe(-0.5),
        exclude_outside=d.maybe(int(mode == "cubic")),
        extrapolation_value=d.maybe(7.0),
        antialias=d.maybe(int(mode != "nearest")),
    )


@makes("Upsample")
def _(d):
    d.opset = d.pick(7, 8, 9)
    d.schema = onnx.defs.get_schema(d.operator, d.opset)
    scales = np.float32([1, 1, *(d.pick(1, 1.1, 1.5, 2, 2.6, 3) for _ in "hw")])
    return d.model(d.floats(d.shape(4)), scales=scales, mode=d.pick("nearest", "linear"))


@makes("Range")
def _(d):
    dtype = d.pick(np.float32, np.float32, np.float64, np.int32, np.int64, np.int16)
    unit = d.pick(0.1, 0.3, 0.7) if np.dtype(dtype).kind == "f" else 1
    start, limit, delta = d.number(-3, 3), d.number(-9, 9), d.pick(1, 1, 2, -1, -3)
    numbers = [np.array(round(unit * each, 1), dtype) for each in (start, limit, delta)]
    if d.pick(True, False):
        return d.model(*numbers)
    return d.model(**dict(zip(("start", "limit", "delta"), numbers, strict=True)))


@makes("ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare")
@makes("ReduceLogSum ReduceLogSumExp")
def _(d):
    x = np.abs(d.floats()) if "Log" in d.operator else d.ties(d.shape(d.number(1, 2)))
    axes, noop = d.maybe(d.axes(x.ndim)), d.maybe(1)
    return d.model(x, axes=axes, keepdims=d.maybe(0), noop_with_empty_axes=noop)


@makes("ArgMax ArgMin Softmax LogSoftmax Hardmax Flatten LpNormalization")
def _(d):
    x = d.ties(d.shape(d.number(2, 4)), ["float32"])
    options = {"keepdims": d.maybe(0), "select_last_index": d.maybe(1), "p": d.maybe(1)}
    return d.model(x, axis=d.maybe(d.axis(x.ndim)), **options)


@makes("TopK")
def _(d):
    x = d.ties(dtypes=["float32"])
    k = d.number(1, x.shape[axis := d.axis(x.ndim)])
    return d.model(x, k=k, K=[k], axis=axis, largest=d.maybe(0), outputs=2)


@makes("CumSum")
def _(d):
    x = d.ties()
    return d.model(x, axis=d.axis(x.ndim), exclusive=d.maybe(1), reverse=d.maybe(1))


@makes("Slice")
def _(d):
    axes = d.axes((x := d.floats()).ndim)
    starts, ends = ([d.pick(d.number(-7, 7), 99, -99) for _ in axes] for _ in range(2))
    steps = [d.pick(1, 2, -1, -2) for _ in axes]
    return d.model(x, starts=starts, ends=ends, axes=d.maybe(axes), steps=d.maybe(steps))


@makes("Pad")
def _(d):
    x = d.floats([size + 3 for size in d.shape(d.number(1, 3))])
    axes = d.maybe(d.axes(x.ndim)) if d.opset >= 18 else None
    pads = [d.number(-1, 2) for _ in range(2 * len(axes or x.shape))]
    mode = d.pick("constant", "reflect", "edge", *["wrap"] * (d.opset >= 19))
    value = d.maybe(np.float32(1.5))
    return d.model(x, pads=pads, axes=axes, mode=mode, value=value, constant_value=value)


@makes("Split")
def _(d):
    x, count = d.floats([size + 3 for size in d.shape()]), d.number(1, 4)
    axis = d.axis(x.ndim)
    split = d.maybe(d.rng.multinomial(x.shape[axis], [1 / count] * count).tolist())
    return d.model(x, axis=axis, split=split, num_outputs=None if split else count, outputs=count)


@makes("Squeeze")
def _(d):
    shape = [d.pick(1, 1, 3) for _ in range(4)]
    return d.model(d.floats(shape), axes=[a for a in d.axes(4) if shape[a] == 1] or None)


@makes("Unsqueeze")
def _(d):
    axes = d.axes(4)[:3]
    return d.model(d.floats(d.shape(4 - len(axes))), axes=axes)


@makes("Reshape")
def _(d):
    a, b, c = shape = d.shape(3)
    return d.model(d.floats(shape), shape=d.pick([0, -1], [-1, 0], [0, 0, c, 1], [c, -1, a * b]))


@makes("Expand Tile")
def _(d):
    x = d.floats([d.pick(1, 3) for _ in range(3)])
    shape = [d.pick(1, 3) for _ in range(d.number(1, 4))]
    return d.model(x, shape=shape, repeats=[d.number(0, 2) for _ in range(3)])


@makes("Transpose Shape Trilu EyeLike")
def _(d):
    x = d.floats(d.shape(2 if d.operator == "EyeLike" else d.number(2, 4)))
    start, end, k = (d.maybe(d.number(-5, 5)) for _ in range(3))
    perm = d.maybe(d.rng.permutation(x.ndim))
    return d.model(x, perm=perm, start=start, end=end, k=k, upper=d.maybe(0))


@makes("DepthToSpace SpaceToDepth")
def _(d):
    return d.model(d.floats((2, 8, 4, 6)), blocksize=d.pick(1, 2), mode=d.maybe("CRD"))


@makes("Gather")
def _(d):
    axis = d.axis((x := d.floats()).ndim)
    indices = d.rng.integers(-x.shape[axis], x.shape[axis], d.pick((), (2,), (2, 3), (0,)))
    return (
        d.model(x, indices=indices, axis=axis) if d.pick(0, 1) else d.model(x, indices, axis=axis)
    )


@makes("GatherElements ScatterElements")
def _(d):
    axis, shape = d.axis((x := d.ties()).ndim), [d.number(1, size) for size in x.shape]
    indices = d.rng.integers(-x.shape[axis], x.shape[axis], shape)
    updates = [d.ties(shape, [x.dtype])] * (d.operator == "ScatterElements")
    reduction = d.pick("none", "add", "mul", *["max", "min"] * (d.opset >= 18))
    return d.model(x, indices, *updates, axis=axis, reduction=reduction)


@makes("GatherND")
def _(d):
    x, batch_dims = d.floats((2, 3, 3, 3)), d.number(0, 2) * (d.opset >= 12)
    indices = d.rng.integers(-2, 2, (*x.shape[:batch_dims], 4, d.number(1, 4 - batch_dims)))
    return d.model(x, indices=indices, batch_dims=batch_dims)


@makes("OneHot")
def _(d):
    x = d.ties(dtypes=["int64", "float32"])
    depth, values = np.array(d.number(1, 4), x.dtype), np.float32([2, 5])
    return d.model(x, depth=depth, values=values, axis=d.maybe(d.axis(x.ndim + 1)))


@makes("Compress")
def _(d):
    axis = d.maybe(d.axis((x := d.floats()).ndim))
    length = d.number(1, 2 + (x.size if axis is None else x.shape[axis]))
    return d.model(x, d.floats([length]) > 0, axis=axis)


@makes("Unique")
def _(d):
    x = d.ties(dtypes=["float32", "int64"]) // 3
    return d.model(x, axis=d.maybe(d.axis(x.ndim)), sorted=d.maybe(0), outputs=4)


@makes("ReverseSequence")
def _(d):
    x, time = d.floats(d.shape(3)), d.pick(0, 1)
    lengths = d.rng.integers(0, x.shape[time] + 1, x.shape[1 - time])
    return d.model(x, lengths, time_axis=time, batch_axis=1 - time)


@makes("Add Sub Mul Div Mod Pow Max Min Mean Sum PRelu Equal Less")
def _(d):
    takes_integers = d.opset >= 12 and d.operator not in ("Mean", "Sum")
    x = d.ties(dtypes=["float32", "int32", "int64"] if takes_integers else ["float32"])
    y = d.ties([d.pick(1, size) for size in x.shape[d.number(0, x.ndim) :]], [x.dtype])
    x, y = (np.where(each == 0, 2, each) for each in (x, y))
    return d.model(x, y, fmod=1 if x.dtype.kind == "f" else d.maybe(1))


@makes("Elu Selu Celu LeakyRelu HardSigmoid HardSwish ThresholdedRelu Shrink Softplus Softsign")
@makes("Mish Gelu Relu Sigmoid Round Sign Erf IsInf")
def _(d):
    x = np.float32([*d.floats([6]), 0, 0.5, -0.5, 1, 1.5, 2.5, 30, -30, 100, -100])
    names = "alpha", "beta", "gamma", "lambd", "bias"
    options = {name: d.maybe(d.pick(0.25, 1.5)) for name in names}
    return d.model(x, approximate=d.maybe("tanh"), **options)


@makes("Clip")
def _(d):
    low, high = (d.maybe(np.float32(d.number(-1, 1))) for _ in range(2))
    return d.model(np.float32([*d.floats([6]), np.inf, -np.inf]), min=low, max=high)


@makes("Cast")
def _(d):
    x = np.abs(d.floats() * 3).astype(d.pick("float32", "float64", "int32", "bool", "float16"))
    return d.model(x, to=d.pick(1, 2, 3, 6, 7, 9, 10, 11))


@makes("Dropout")
def _(d):
    return d.model(d.floats(), ratio=d.maybe(np.float32(0.3)), outputs=1 + (d.opset >= 12))


@makes("Gemm")
def _(d):
    (m, k, n), flips = d.shape(3), {"transA": d.pick(0, 1), "transB": d.pick(0, 1)}
    a, b = d.floats((k, m) if flips["transA"] else (m, k)), d.floats((k, n))
    c = d.floats(d.pick((), (1,), (n,), (m, 1), (m, n)))
    scales = {"alpha": d.maybe(0.5), "beta": d.pick(None, 0.0, 2.0)}
    return d.model(a, b.T.copy() if flips["transB"] else b, c, **flips, **scales)


@makes("MatMul")
def _(d):
    a, b = d.pick((4,), (3, 4), (2, 3, 4), (2, 1, 1, 4)), d.pick((4,), (4, 5), (2, 4, 1), (1, 4, 2))
    return d.model(d.floats(a), d.floats(b))


@makes("BatchNormalization InstanceNormalization")
def _(d):
    x = d.floats(d.shape(d.number(3, 4)))
    spatial = 1 if "spatial" not in d.schema.attributes else d.pick(0, 1)
    lines = [d.floats(x.shape[1 : 2 if spatial else None]) ** 2 for _ in d.schema.inputs[1:]]
    return d.model(x, *lines, epsilon=d.pick(0.01, 0.5), spatial=spatial)


@makes("LayerNormalization")
def _(d):
    scale = d.floats((x := d.floats()).shape[(axis := d.axis(x.ndim)) :])
    return d.model(x, scale, B=d.maybe(scale * 2), axis=axis, epsilon=0.01, outputs=d.pick(1, 3))


@makes("MeanVarianceNormalization LRN")
def _(d):
    x, axes = d.floats((2, d.number(2, 6), 3, 4)), d.pick(None, [2, 3], [1, 2, 3], [0, 1, 2, 3])
    return d.model(x, axes=axes, size=d.pick(1, 3, 5), alpha=d.maybe(0.3), bias=d.maybe(2.0))


@makes("GridSample")
def _(d):
    modes = ("linear", "cubic") if d.opset >= 20 else ("bilinear", "bicubic")
    return d.model(
        d.floats((1, 2, *d.shape(2))),
        d.floats((1, 3, 3, 2)),
        mode=d.pick("nearest", *modes),
        padding_mode=d.pick("zeros", "border", "reflection"),
        align_corners=d.maybe(1),
    )


@makes("QuantizeLinear DequantizeLinear")
def _(d):
    x, dtype = d.ties(d.shape(3), ["float32"]) * d.pick(1, 40), d.pick("uint8", "int8")
    x = x if d.operator == "QuantizeLinear" else np.abs(x).astype(dtype)
    shape = d.pick((), (x.shape[axis := d.axis(3)],)) if d.opset >= 13 else ()
    scale, zero = np.full(shape, d.pick(0.25, 2), np.float32), np.full(shape, 3, dtype)
    zero_point = dict.fromkeys(("x_zero_point", "y_zero_point"), d.maybe(zero))
    return d.model(x, x_scale=scale, y_scale=scale, axis=axis if shape else None, **zero_point)


@makes("RNN GRU LSTM")
def _(d):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.operator]
    direction = d.pick("forward", "reverse", "bidirectional")
    sides, (length, batch, size) = 1 + (direction == "bidirectional"), d.shape(3)
    names = [d.pick("Tanh", "Sigmoid", "Softsign") for _ in range(sides * functions)]
    return d.model(
        d.floats((length, batch, 3)),
        W=d.floats((sides, gates * size, 3)),
        R=d.floats((sides, gates * size, size)) / 2,
        B=d.maybe(d.floats((sides, 2 * gates * size))),
        sequence_lens=d.maybe(d.rng.integers(0, length + 1, batch, np.int32)),
        initial_h=d.maybe(d.floats((sides, batch, size))),
        initial_c=d.maybe(d.floats((sides, batch, size))),
        P=d.maybe(d.floats((sides, 3 * size))),
        activations=d.maybe(names),
        clip=d.maybe(0.8),
        direction=direction,
        hidden_size=size,
        input_forget=d.maybe(1),
        linear_before_reset=d.maybe(1),
        outputs=2 + (gates == 4),
    )
