"""`gather` and `scatter`: reading and writing the elements that integer arrays name.

The index arrays broadcast together, and stand for consecutive axes from `axis` on.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, BoundsError, DTypeError, ShapeError
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import check_cast
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.inference import checking
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Shape, differ, product, same
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting_over
from minigraph.ops.arithmetic import add, maximum, minimum, multiply, subtract
from minigraph.ops.casts import astype
from minigraph.ops.checks.assertions import guard
from minigraph.ops.checks.positions import symbolic_position
from minigraph.ops.comparison import where
from minigraph.ops.complex_parts import conjugate
from minigraph.ops.creation import arange, full, zeros
from minigraph.ops.indexing.gather_batches import batch_gather, batch_scatter
from minigraph.ops.indexing.gather_splits import gather_split, scatter_split
from minigraph.ops.indexing.indirect_loads import check_indices, indirect_load, is_small
from minigraph.ops.reductions.cumulative import products_of_others
from minigraph.ops.reductions.totals import attains, widened
from minigraph.ops.reshaping import reshape
from minigraph.ops.shapes import broadcast, broadcast_target, first_dtype
from minigraph.ops.views import broadcast_shapes, broadcast_to

_COMBINE = {each.__name__: each for each in (add, subtract, multiply, maximum, minimum)}

# For each index array, the size of the mask's axis that it came from, or None.
MaskSizes = tuple[Any, ...]


def _check_mask_sizes(shape: Shape, axis: int, mask_sizes: MaskSizes) -> None:
    for size, given in zip(shape[axis:], mask_sizes, strict=False):
        # NumPy lets an empty mask stand for an axis of any size.
        if given is not None and differ(size, given) and not same(given, 0):
            raise BoundsError(f"a mask of size {given} does not match an axis of size {size}")


def _index_shape(indices: Sequence[Spec]) -> Shape:
    """The shape that the indices broadcast to. As in NumPy, a mismatch is an IndexError."""
    conditions: list[Condition] = []
    try:
        with in_mode(conditions=conditions):
            shape = broadcast(*(index.shape for index in indices))
    except ShapeError as error:
        raise BoundsError(f"the index arrays do not fit each other: {error}") from None
    if (pending := current_mode().conditions) is not None:
        pending += [condition._replace(error=BoundsError) for condition in conditions]
    return shape


def _gathered_shape(x: Spec, *indices: Spec, axis: int, mask_sizes: MaskSizes) -> Shape:
    if not 0 < len(indices) <= x.ndim - axis:
        raise BoundsError(f"expected 1 to {x.ndim - axis} index arrays, but got {len(indices)}")
    _check_mask_sizes(x.shape, axis, mask_sizes)
    return (*x.shape[:axis], *_index_shape(indices), *x.shape[axis + len(indices) :])


def _key(axis: int, indices: Sequence[dt.Array]) -> Any:
    return (*[slice(None)] * axis, *indices)


def _gather(x: dt.Array, *indices: dt.Array, axis: int, mask_sizes: MaskSizes) -> Any:
    _check_mask_sizes(x.shape, axis, mask_sizes)
    try:
        # `take` is faster, but would first copy all of an array that has another layout.
        if len(indices) == 1 and x.size and x.flags.c_contiguous and x.flags.aligned:
            return x.take(indices[0], axis)
        return x[_key(axis, indices)]
    except IndexError as error:
        raise BoundsError(str(error)) from None


def _check_natively(x: Tensor, indices: Sequence[Tensor], axis: int, mask_sizes: MaskSizes) -> None:
    """Positions that a mask of the right size gave need no check."""
    sizes = x.shape[axis : axis + len(indices)]
    for size, given in zip(sizes, mask_sizes, strict=False):
        if given is not None and not same(size, given):
            fits = (as_tensor(given) == as_tensor(size)) | (as_tensor(given) == 0)
            guard(fits, _check_mask_sizes, shape=x.shape, axis=axis, mask_sizes=mask_sizes)
    if _has_integers(mask_sizes=mask_sizes):
        check_indices(indices, axis, sizes)


def _has_integers(*, mask_sizes: MaskSizes, **_: Any) -> bool:
    return not mask_sizes or any(size is None for size in mask_sizes)


def _element_key(x: Tensor, indices: Sequence[Tensor], axis: int) -> tuple[Any, ...]:
    places = map(symbolic_position, indices, x.shape[axis:])
    return (*[slice(None)] * axis, *places)


def _gather_natively(x: Tensor, *indices: Tensor, repeated: bool, **place: Any) -> Any:
    axis = place["axis"]
    if not any(index.ndim for index in indices):
        return astype(x[_element_key(x, indices, axis)], x.dtype)
    with checking():
        shape = _gathered_shape(*(Spec(each.shape, each.dtype) for each in (x, *indices)), **place)
    if not repeated and not _has_integers(**place):
        return NotImplemented
    _check_natively(x, indices, **place)
    return indirect_load(x, indices, axis, shape)


def _own_dtypes(*kinds: dt.Kind) -> list[dt.DType]:
    return [dt.common(kind) for kind in kinds]


def _index_dtypes(*kinds: dt.Kind) -> list[dt.DType]:
    return [dt.int64 if dt.within(each, dt.INTEGER) else each for each in _own_dtypes(*kinds)]


def scatter_add(shape: Shape, values: Tensor, *indices: Tensor, **place: Any) -> Tensor:
    """For gradient rules: zeros, to which `values` are added where `gather` would read them."""
    values = widened(values)
    return apply(SCATTER, zeros(shape, dtype=values.dtype), values, *indices, mode="add", **place)


_ATTRS = {"axis": Attr(attrs.axis, 0), "mask_sizes": Attr(default=())}
_ROWS, _COLUMNS = np.array([[2], [-3]]), np.array([1, -1, 1, 0], np.int8)

GATHER: Op = register(
    Op(
        name="gather",
        doc="A copy of `x[..., *indices, ...]`, where the first index array stands for `axis`.",
        operands=("x", "*indices"),
        attrs=_ATTRS,
        promote=lambda x, *indices: _own_dtypes(x) + _index_dtypes(*indices),
        operand_dtypes={"indices": dt.INTEGER},
        infer_shape=_gathered_shape,
        infer_dtype=first_dtype,
        kernel=_gather,
        native_form=_gather_natively,
        can_fail=_has_integers,
        split=lambda *specs, **place: gather_split(GATHER, *specs, **place),
        grad=lambda g, y, x, *indices, **place: (
            scatter_add(x.shape, g, *indices, **place),
            *[None] * len(indices),
        ),
        linear=True,
        batch=batch_gather,
        cost=2,
        samples=[
            Sample((3, 5), _COLUMNS, axis=1),
            Sample((3, 5, 2), _ROWS, _COLUMNS),
            Sample((3, 5), np.array(-1)),
            Sample((0, 3), np.zeros(0, np.int64)),
        ],
    )
)


def _mode(name: str, value: Any, *_: Spec) -> str:
    if value not in (modes := ("set", *_COMBINE)):
        raise AttrError(f"{name} must be one of {', '.join(modes)}, not {value!r}")
    return str(value)


def _scattered_shape(x: Spec, value: Spec, *indices: Spec, mode: str, **place: Any) -> Shape:
    broadcast_target(value, shape=_gathered_shape(x, *indices, **place))
    return x.shape


def _scattered_dtype(x: Spec, value: Spec, *_: Spec, mode: str, **place: Any) -> dt.DType:
    check_cast(value.dtype, x.dtype)
    if mode == "subtract" and x.dtype == value.dtype == dt.bool_:
        raise DTypeError("bool cannot be subtracted from bool; cast the target first")
    return x.dtype


def scatter_into(
    x: dt.Array, *operands: dt.Array, axis: int, mask_sizes: MaskSizes, mode: str
) -> dt.Array:
    """NumPy checks every index before it writes, so a failure leaves `x` as it was."""
    _check_mask_sizes(x.shape, axis, mask_sizes)
    # NumPy walks the operands in the order of their memory, which decides the last write.
    value, *indices = (
        np.array(each, order="C", copy=np.may_share_memory(each, x) or None) for each in operands
    )
    key = _key(axis, indices)
    try:
        if mode == "set":
            x[key] = value
        else:
            # `at` misreads some values that it has to broadcast itself.
            index_shape = np.broadcast_shapes(*(index.shape for index in indices))
            shape = (*x.shape[:axis], *index_shape, *x.shape[axis + len(indices) :])
            getattr(np, mode).at(x, key, np.broadcast_to(value, shape))
    except IndexError as error:
        raise BoundsError(str(error)) from None
    return x


def _scatter_natively(
    x: Tensor, value: Tensor, *indices: Tensor, mode: str, repeated: bool, **place: Any
) -> Any:
    """One write after another, so that it is in place and costs what is written."""
    axis, specs = place["axis"], [Spec(each.shape, each.dtype) for each in (x, *indices)]
    with checking():
        shape, index_shape = _gathered_shape(*specs, **place), _index_shape(specs[1:])
    # NumPy's `at` orders complex numbers, and rounds their products, in its own way.
    is_complex = "c" in (x.dtype.kind, value.dtype.kind)
    if is_complex and mode in ("multiply", "maximum", "minimum"):
        return NotImplemented
    if not repeated and index_shape and is_small(x.shape):
        return NotImplemented
    if index_shape:
        _check_natively(x, indices, **place)
    result, values = astype(x, x.dtype, copy=False), broadcast_to(value, shape)
    spread = [broadcast_to(index, index_shape) for index in indices]
    with counting_over(index_shape) as at:
        key = _element_key(x, [index[at] for index in spread], axis)
        new = values[(*key[:axis], *at, ...)]
        result[key] = new if mode == "set" else _COMBINE[mode](result[key], new)
    return result


def _last_writes(x: Tensor, indices: Sequence[Tensor], axis: int) -> tuple[Tensor, Tensor]:
    """A number for each write, and the number of the last write to the same element."""
    shape = broadcast_shapes(*(index.shape for index in indices))
    numbers = reshape(arange(product(shape)), shape)
    table = zeros(x.shape[axis : axis + len(indices)], dtype=dt.int64)
    return numbers, apply(GATHER, apply(SCATTER, table, numbers, *indices), *indices)


def _other_factors(value: Tensor, last: Tensor, axis: int) -> Tensor:
    """For each write, the product of the other values that go to the same element."""
    lined_up = reshape(value, (*value.shape[:axis], last.size, *value.shape[axis + last.ndim :]))
    runs, order = reshape(last, last.size).sort_with_indices()  # a method: sorts import this file
    others = products_of_others(apply(GATHER, lined_up, order, axis=axis), axis, runs)
    return reshape(apply(GATHER, others, order.sort_with_indices()[1], axis=axis), value.shape)


def _scatter_grad(
    g: Tensor, y: Tensor, x: Tensor, value: Tensor, *indices: Tensor, mode: str, **place: Any
) -> Any:
    axis, rest = place["axis"], [None] * len(indices)

    def read(source: Tensor) -> Tensor:
        return apply(GATHER, source, *indices, **place)

    def write(target: Tensor, new: Any, mode: str) -> Tensor:
        return apply(SCATTER, target, new, *indices, mode=mode, **place)

    def of_kept_values() -> Tensor:
        masked = sum(size is not None for size in place["mask_sizes"])
        if masked == len(indices) or not any(index.ndim for index in indices):
            return read(g)  # no element is named twice
        numbers, last = _last_writes(x, indices, axis)
        return where((numbers == last)[(..., *[None] * (x.ndim - axis - len(indices)))], read(g), 0)

    def of_factors() -> Tensor:
        scaled = read(g * conjugate(x))
        factors = full(scaled.shape, value, dtype=dt.common(value.dtype, x.dtype))
        last = _last_writes(x, indices, axis)[1]
        return scaled * conjugate(_other_factors(factors, last, axis))

    if mode == "set":
        return lambda: write(g, 0, mode), of_kept_values, *rest
    if mode in ("add", "subtract"):
        return g, lambda: read(g) if mode == "add" else -read(g), *rest
    if mode == "multiply":
        return lambda: write(g, conjugate(value), mode), of_factors, *rest
    # The old value and the new ones share equally where they tie.
    kept, taken = attains(x, y), attains(astype(value, y.dtype, copy=False), read(y))
    counting = dt.widened(dt.real_part(g.dtype))
    share = g / write(astype(kept, counting), astype(taken, counting), "add")
    return lambda: where(kept, share, 0), lambda: where(taken, read(share), 0), *rest


SCATTER: Op = register(
    Op(
        name="scatter",
        doc=(
            "What `x` holds after `value` is written to the elements that `gather` would read. Of "
            'several writes to one element the last stays, unless `mode` is "add", "subtract", '
            '"multiply", "maximum" or "minimum": then each is combined with it in turn.'
        ),
        operands=("x", "value", "*indices"),
        attrs=_ATTRS | {"mode": Attr(_mode, "set")},
        promote=lambda x, value, *indices: _own_dtypes(x, value) + _index_dtypes(*indices),
        operand_dtypes={"indices": dt.INTEGER},
        infer_shape=_scattered_shape,
        infer_dtype=_scattered_dtype,
        kernel=lambda x, *operands, **how: scatter_into(x.copy(), *operands, **how),
        overwriting_kernel=scatter_into,
        native_form=_scatter_natively,
        can_fail=_has_integers,
        split=lambda *specs, **how: scatter_split(SCATTER, *specs, **how),
        grad=_scatter_grad,
        linear=lambda mode, **_: mode in ("set", "add", "subtract"),
        batch=batch_scatter,
        cost=2,
        samples=[
            Sample((3, 5), (3, 4), _COLUMNS, axis=1),
            Sample((3, 5, 2), (2,), _ROWS, _COLUMNS, mode="add"),
            Sample((3,), (), np.array(-1), mode="multiply"),
            Sample((3, 5), (3, 4), _COLUMNS, axis=1, mode="multiply"),
        ],
    )
)
