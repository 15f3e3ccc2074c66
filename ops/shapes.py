"""Shape, dtype and attribute rules that many ops share."""

from collections.abc import Callable
from typing import Any

from minigraph.core.base.errors import AttrError, ShapeError
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.dtypes import DType, int64
from minigraph.core.graph.sizes import Dim, Shape, Size, same
from minigraph.core.graph.spec import Spec


def first_shape(x: Spec, *_: Spec, **attrs: Any) -> Shape:
    return x.shape


def first_dtype(x: Spec, *_: Spec, **attrs: Any) -> DType:
    return x.dtype


def given_shape(*_: Spec, shape: Shape, **attrs: Any) -> Shape:
    return shape


def given_dtype(*_: Spec, dtype: DType, **attrs: Any) -> DType:
    return dtype


def index_dtype(*_: Spec, **attrs: Any) -> DType:
    return int64


def _mismatch(axis: int, *sizes: Dim) -> str:
    rule = "a literal 1" if Size in map(type, sizes) else "1"
    return f"axis {axis} has sizes {{}} and {{}}; to broadcast, they must be equal or one be {rule}"


def broadcast(*shapes: Shape) -> Shape:
    """NumPy's broadcasting, in which a symbolic size never stands for 1."""
    result: list[Dim] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, -len(shape)):
            if same(result[axis], 1):
                result[axis] = size
            elif not same(size, 1) and not same(size, result[axis]):
                result[axis] = require_equal(
                    result[axis], size, _mismatch(axis, result[axis], size)
                )
    return tuple(result)


def broadcast_shape(*operands: Spec, **attrs: Any) -> Shape:
    return broadcast(*(operand.shape for operand in operands))


def broadcast_target(x: Spec, *_: Spec, shape: Shape, **attrs: Any) -> Shape:
    """`shape`, after checking that `x` broadcasts to it."""
    problem = f"cannot broadcast shape {x.shape} to {shape}"
    if x.ndim > len(shape):
        raise ShapeError(f"{problem}, which has fewer axes")
    for axis, size in enumerate(x.shape, -x.ndim):
        if not same(size, 1):
            require_equal(size, shape[axis], f"cannot broadcast axis {axis} from size {{}} to {{}}")
    return shape


def is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list | range) or getattr(value, "ndim", 0) > 0


def one_of(*choices: str) -> Callable[..., str]:
    """The check of an attribute that must be one of these strings."""

    def check(name: str, value: Any, *_: Spec) -> str:
        if not isinstance(value, str) or value not in choices:
            listed = ", ".join(map(repr, choices[:-1]))
            raise AttrError(f"{name} must be {listed} or {choices[-1]!r}, not {value!r}")
        return value

    return check
