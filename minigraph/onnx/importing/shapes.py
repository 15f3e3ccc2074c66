"""Operators that make tensors, or give them another shape."""

import itertools
from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import sizes
from minigraph.core.graph.sizes import Dim, Size, never_negative, product, same
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.onnx.importing import folding, rules
from minigraph.onnx.importing.rules import along, axis_of, cast, flat, operator, require, scalar
from minigraph.onnx.importing.tensors import dtype_of
from minigraph.ops.checks.assertions import check

rules.OPERATORS.update(
    Shape=lambda x, start=0, end=None: rules.vector(x.shape[start:end]),
    Size=lambda x: scalar(rules.vector([x.size])),
    Transpose=lambda x, perm=None: x.transpose(perm),
    Unsqueeze=lambda x, axes: mg.expand_dims(x, rules.integers(axes, "axes")),
    Concat=lambda *parts, axis: concat(list(parts), axis),
)


@operator("Constant")
def constant(**given: Any) -> Tensor:
    require(len(given) == 1, f"it must have one value, not {len(given)}")
    [(name, value)] = given.items()
    require("string" not in name, "the element type string is not supported")
    dtype = np.float32 if "float" in name else np.int64 if "int" in name else None
    return folding.constant(np.asarray(value, dtype))


@operator("ConstantOfShape")
def filled(shape: Tensor, *, value: Any = None) -> Tensor:
    return mg.full(rules.sizes(shape), np.float32(0) if value is None else value.reshape(()))


@operator("EyeLike")
def eye(x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    require(x.ndim == 2, "the input must be a matrix")
    return mg.eye(*x.shape, k=k, dtype=x.dtype if dtype is None else dtype_of(dtype))


@operator("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def draw(like: Any = None, *, shape: Any = None, dtype: int | None = None, **how: float) -> Tensor:
    """Draws from `minigraph.random`, whatever `seed` says."""
    size = shape if like is None else like.shape
    chosen = like.dtype if dtype is None else dtype_of(dtype)
    if "mean" in how:
        return mg.random.normal(how["mean"], how["scale"], size, dtype=chosen)
    return mg.random.uniform(how["low"], how["high"], size, dtype=chosen)


@operator("Range")
def steps(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    dtype, step = start.dtype, folding.data(delta)
    require(step is None or step.all(), "delta must not be 0")
    start, limit, delta = map(scalar, (start, limit, delta))
    if dt.within(dtype, dt.FLOAT):
        start, limit, delta = map(rules.wide, (start, limit, delta))
        # ONNX Runtime counts in float64, so a quotient just over a whole number adds a value.
        count = cast(mg.ceil((cast(limit, dt.float64) - start) / delta), dt.int64)
    else:
        first, last = rules.partly_known(start)[0], rules.partly_known(limit)[0]
        if step is not None and first is not None and last is not None:
            return mg.arange(first, last, step.item(), dtype=dtype)
        count = -((cast(start, dt.int64) - limit) // delta)
    return cast(
        start + cast(mg.arange(rules.size_of(mg.maximum(count, 0))), start.dtype) * delta, dtype
    )


@operator("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    target = rules.partly_known(shape)
    for axis, size in enumerate(target):
        if same(size, 0) and not allowzero:
            require(axis < x.ndim, f"the 0 at position {axis} of the shape has no size to copy")
            target[axis] = x.shape[axis]
    if unknown := [axis for axis, size in enumerate(target) if size is None]:
        # Any of these may turn out to be 0 or -1.
        fed = flat(shape)
        if not allowzero:
            fed = mg.where(
                fed == 0, rules.vector([*x.shape, *[0] * len(target)][: len(target)]), fed
            )
        fed = mg.where(fed == -1, cast(x.size, dt.int64) // -mg.prod(fed), fed)
        for axis in unknown:
            target[axis] = rules.size_of(fed[axis])
    others = product(size for size in target if not same(size, -1))
    if sum(same(size, -1) for size in target) == 1 and isinstance(others, Size):
        # Where the sizes cancel, the -1 has a meaning even for an empty batch.
        rest = x.size // others
        target = [
            rest if same(size, -1) and same(rest * others, x.size) else size for size in target
        ]
    return mg.reshape(x, target)


@operator("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    axis = axis if axis == x.ndim else axis_of(x, axis)
    return mg.reshape(x, (product(x.shape[:axis]), product(x.shape[axis:])))


@operator("Squeeze")
def squeeze(x: Tensor, axes: Any = None) -> Tensor:
    named = [] if axes is None else rules.integers(axes, "axes")
    ones = [axis for axis, size in enumerate(x.shape) if rules.at_most_one(size)]
    for axis, size in enumerate(() if named else x.shape):
        if axis not in ones and not sizes.differ(size, 1):
            problem = (
                f"Squeeze has no axes, and axis {axis} of its input has size 1 in this run, which "
                "would change the result's rank; give it axes, or use minigraph.onnx.Backend"
            )
            check(cast(size, dt.int64) != 1, ValueError, problem)
    return mg.squeeze(x, sorted({axis_of(x, axis) for axis in named}) or ones)


@operator("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    wanted = rules.partly_known(shape)
    for axis, size in enumerate(wanted, -len(wanted)):
        if size is None:
            own, fed = x.shape[axis] if -axis <= x.ndim else 1, flat(shape)[axis]
            wanted[axis] = rules.size_of(fed if same(own, 1) else mg.where(fed == 1, own, fed))
    mg.broadcast_shapes(x.shape, wanted)  # refuses numbers that differ
    target = rules.common_shape(x.shape, wanted)
    return rules.with_shape(rules.fitted(x, target), target)


@operator("Tile")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = rules.sizes(repeats)
    require(len(counts) == x.ndim, f"repeats must have {x.ndim} numbers, not {len(counts)}")
    return mg.tile(x, counts)


def concat(parts: list[Tensor], axis: int) -> Tensor:
    require(parts, "there is nothing to join")
    # Exporters join an empty tensor of any shape, as PyTorch allows.
    kept = [x for x in parts if not same(x.shape[axis] if x.ndim > 1 else x.size, 0)] or parts
    axis = axis_of(kept[0], axis)
    return kept[0] if len(kept) == 1 else mg.concat(kept, axis=axis)


def pieces(x: Tensor, axis: int, lengths: list[Dim]) -> list[Tensor]:
    require(not any(never_negative(-n - 1) for n in lengths), f"cannot split into sizes {lengths}")
    ends = list(itertools.accumulate(lengths, initial=0))
    require(
        not sizes.differ(x.shape[axis], ends[-1]), f"cannot split {x.shape[axis]} into {lengths}"
    )
    x = rules.with_shape(x, [ends[-1] if each == axis else n for each, n in enumerate(x.shape)])
    return [along(x, axis, slice(start, end)) for start, end in itertools.pairwise(ends)]


@operator("Split")
def split(
    x: Tensor, split: Any = None, *, axis: int, outputs: int, num_outputs: int | None = None
) -> Any:
    axis = axis_of(x, axis)
    size, lengths = x.shape[axis], [] if split is None else rules.sizes(split)
    if not lengths and num_outputs is None:
        lengths = [size // outputs] * outputs
    elif not lengths:
        each = (size + outputs - 1) // outputs
        lengths = [*[each] * (outputs - 1), size - each * (outputs - 1)]
    require(len(lengths) == outputs, f"it has {outputs} outputs, but {len(lengths)} sizes")
    require(num_outputs in (None, outputs), f"it has {outputs} outputs, not {num_outputs}")
    return tuple(pieces(x, axis, lengths))


def _cropped(x: Tensor, widths: dict[int, tuple[Any, Any]]) -> Tensor:
    for axis, (before, after) in widths.items():
        if not (never_negative(before) and never_negative(after)):
            stop = sizes.maximum(x.shape[axis] + sizes.minimum(after, 0), 0)
            x = along(x, axis, slice(sizes.maximum(-before, 0), stop))
    return x


def padded(x: Tensor, widths: dict[int, tuple[Any, Any]], **how: Any) -> Tensor:
    """`x` with elements added before and after some axes. A negative width takes them away."""
    # The other modes repeat what is left; a constant may itself be taken away from the far side.
    crops_first = "mode" in how
    x = _cropped(x, widths) if crops_first else x
    added = {axis: (sizes.maximum(a, 0), sizes.maximum(b, 0)) for axis, (a, b) in widths.items()}
    x = x if all(same(a + b, 0) for a, b in added.values()) else mg.pad(x, added, **how)
    return x if crops_first else _cropped(x, widths)


@operator("Pad")
def pad(x: Tensor, pads: Any, value: Any = None, axes: Any = None, *, mode: str) -> Tensor:
    chosen = (
        range(x.ndim) if axes is None else [axis_of(x, a) for a in rules.integers(axes, "axes")]
    )
    given = rules.sizes(pads, signed=True)
    require(len(given) == 2 * len(chosen), f"pads must have {2 * len(chosen)} numbers")
    widths = {axis: (given[i], given[i + len(chosen)]) for i, axis in enumerate(chosen)}
    if choice("mode", mode, ("constant", "reflect", "edge", "wrap")) != "constant":
        return padded(x, widths, mode=mode)
    if value is None or same(getattr(value, "size", 1), 0):
        value = 0
    return padded(x, widths, constant_values=scalar(cast(value, x.dtype)))


@operator("Trilu")
def triangle(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    require(x.ndim >= 2, "the input must have at least 2 axes")
    return (mg.triu if upper else mg.tril)(x, k=0 if k is None else scalar(k))


@operator("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    require(x.ndim == 4 and blocksize > 0, "expected 4 axes, and a blocksize of 1 or more")
    (batch, channels, rows, columns), block = x.shape, (blocksize, blocksize)
    depth = channels // blocksize**2
    if choice("mode", mode, ("DCR", "CRD")) == "DCR":
        x = mg.reshape(x, (batch, *block, depth, rows, columns)).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = mg.reshape(x, (batch, depth, *block, rows, columns)).transpose(0, 1, 4, 2, 5, 3)
    return mg.reshape(x, (batch, depth, rows * blocksize, columns * blocksize))


@operator("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    require(x.ndim == 4 and blocksize > 0, "expected 4 axes, and a blocksize of 1 or more")
    batch, channels, rows, columns = *x.shape[:2], *(size // blocksize for size in x.shape[2:])
    x = mg.reshape(x, (batch, channels, rows, blocksize, columns, blocksize))
    order = (3, 5, 1) if choice("mode", mode, ("DCR", "CRD")) == "DCR" else (1, 3, 5)
    return mg.reshape(x.transpose(0, *order, 2, 4), (batch, channels * blocksize**2, rows, columns))
