"""Python's operators on tensors."""

import operator as python_operators
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.by_name import scipy_compat
from minigraph.core.base.errors import Error, ShapeError
from minigraph.core.base.explain import explain
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import refuse_own_meaning
from minigraph.core.graph.sizes import Size, same
from minigraph.core.tensors.fast_path import fast_call, fast_pair_call
from minigraph.core.tensors.members import add_members
from minigraph.core.tensors.tensor import ARRAY, PYTHON_NUMBER, Tensor, form_of, is_followed
from minigraph.core.tensors.writes import store_result
from minigraph.ops import arithmetic, comparison, division, logic
from minigraph.ops.casts import astype
from minigraph.ops.creation import full
from minigraph.ops.elementwise import BARE_OPS
from minigraph.ops.indexing import access
from minigraph.ops.linalg import matmul
from minigraph.ops.maths import power
from minigraph.ops.python_numbers.operators import on_python_numbers

_OPERANDS = (Tensor, int, float, complex, np.ndarray, np.generic, list, tuple, range, Size)

_ARITHMETIC = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.divide,
    "floordiv": division.floor_divide,
    "mod": division.remainder,
    "pow": power.pow,
    "matmul": matmul.matmul,
    "lshift": logic.bitwise_left_shift,
    "rshift": logic.bitwise_right_shift,
    "and": logic.bitwise_and,
    "or": logic.bitwise_or,
    "xor": logic.bitwise_xor,
}
_COMPARISONS = {
    "eq": comparison.equal,
    "ne": comparison.not_equal,
    "lt": comparison.less,
    "le": comparison.less_equal,
    "gt": comparison.greater,
    "ge": comparison.greater_equal,
}
_UNARY = {
    "neg": arithmetic.negative,
    "pos": arithmetic.positive,
    "abs": arithmetic.abs,
    "invert": logic.bitwise_invert,
}


def _is_python_number(x: Any) -> bool:
    return form_of(x) == PYTHON_NUMBER if isinstance(x, Tensor) else type(x) in (*dt.DEFAULTS, Size)


def _is_mask(x: Tensor) -> bool:
    return form_of(x) == ARRAY and x.dtype == dt.bool_


def _outranks_numpy(x: Any) -> bool:
    """Whether an array leaves the operator to `x`, as it does to a sparse matrix."""
    return not hasattr(type(x), "__array_ufunc__") and getattr(x, "__array_priority__", 0) > 0


def _is_sparse_product(name: str, x: Tensor, other: Any) -> bool:
    is_ours = is_followed(x) and other.__class__.__module__.startswith("scipy.sparse")
    return is_ours and scipy_compat().sparse.is_product(name, other, x)


def _binary(name: str, function: Callable[..., Tensor], *, reflected: bool = False) -> Any:
    op = BARE_OPS.get(function)

    def operator(x: Tensor, other: Any) -> Any:
        operands = (other, x) if reflected else (x, other)
        if op is not None:
            plain = type(other) is Tensor and not reflected
            result = fast_pair_call(op, x, other) if plain else fast_call(op, operands, None)
            if result is not None:
                return result
        if not isinstance(other, _OPERANDS):
            if name in ("eq", "ne") and (other is None or isinstance(other, str)) and x.ndim:
                return full(x.shape, name == "ne")
            if _is_sparse_product(name, x, other):
                return scipy_compat().sparse.product(other, x, on_left=reflected)
            if _outranks_numpy(other) and not reflected:
                return getattr(python_operators, f"__{name}__")(x.numpy(), other)
            if name in ("eq", "ne") or getattr(other, "__array_ufunc__", True) is None:
                return NotImplemented
        elif isinstance(other, np.ndarray) and type(other) is not np.ndarray:
            refuse_own_meaning(other)
        elif name == "pow" and type(other) is int and other == 2 and _is_mask(x) and not reflected:
            return astype(x, dt.named("int8"))  # NumPy takes this for `square`
        if form_of(x) == PYTHON_NUMBER and _is_python_number(other):
            return on_python_numbers(name, function, *operands)
        return function(*operands)

    return operator


def _is_smaller(result: Tensor, target: Tensor) -> bool:
    sizes = zip(result.shape[::-1], target.shape[::-1], strict=False)
    return result.ndim < target.ndim or any(same(a, 1) and not same(b, 1) for a, b in sizes)


def _augmented(name: str, function: Callable[..., Tensor]) -> Any:
    def operator(x: Tensor, other: Any) -> Any:
        if form_of(x) != ARRAY:
            return NotImplemented  # a scalar is immutable, so Python rebinds the name instead
        try:
            if type(other) is not Tensor:
                refuse_own_meaning(other)
            result = function(x, other)
            # A write would broadcast a matrix product that is smaller than its target.
            if _is_smaller(result, x):
                raise ShapeError(f"the result has shape {result.shape}, which is not the target's")
            store_result(x, result)
        except Error as error:
            explain(error, f"{function.__name__} in place", [("target", x), ("x2", other)])
            raise
        return x

    return operator


def _unary(name: str, function: Callable[..., Tensor]) -> Any:
    return lambda x: (
        on_python_numbers(name, function, x) if form_of(x) == PYTHON_NUMBER else function(x)
    )


add_members(
    **{f"__{name}__": _binary(name, f) for name, f in (_ARITHMETIC | _COMPARISONS).items()},
    **{f"__r{name}__": _binary(name, f, reflected=True) for name, f in _ARITHMETIC.items()},
    **{f"__i{name}__": _augmented(name, f) for name, f in _ARITHMETIC.items()},
    **{f"__{name}__": _unary(name, f) for name, f in _UNARY.items()},
    __divmod__=lambda x, other: (x // other, x % other),
    __rdivmod__=lambda x, other: (other // x, other % x),
    __getitem__=access.getitem,
    __setitem__=access.setitem,
)
