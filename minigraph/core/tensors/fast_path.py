"""Runs an eager op without checking it again, if an earlier call had the same shapes and dtypes.

This applies only in a plain mode, and to operands that are not on the tape.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.mode import EAGER, current_mode, quiet_context
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import cast, number_as_array
from minigraph.core.graph.inference import infer
from minigraph.core.graph.registry import Op
from minigraph.core.runtime.kernels import bound_kernel
from minigraph.core.tensors import tape
from minigraph.core.tensors.tensor import ARRAY, NUMPY_SCALAR, PYTHON_NUMBER, Tensor, eager

_MOST_BOUND = 4096
_EXACT = {type(None), type(...), bool, int, str}  # `==` tells apart all values of each


class _Bound(NamedTuple):
    run: Callable[..., dt.Array]  # from the operands' arrays and numbers, as they are given
    form: int
    view_attrs: Mapping[str, Any] | None


_bound: dict[Hashable, _Bound | None] = {}


def fast_call(op: Op, operands: Sequence[Any], attrs: Mapping[str, Any] | None) -> Tensor | None:
    """The op's result, or None if the call needs `dispatch`, as every call that fails does."""
    if (mode := current_mode()) is not EAGER and not mode.is_plain:
        return None
    key: list[Any] = [op]
    given = []
    for x in operands:
        if isinstance(x, Tensor):
            array, alias = x._array, x._alias
            if array is None or x._form == PYTHON_NUMBER:
                return None
            if alias is not None and alias.origin is not None and mode.gradients:
                return None
            key.append(array.shape)
            key.append(array.dtype)
            given.append(array)
        elif type(x) in dt.DEFAULTS:
            key.append(type(x))
            given.append(x)
        else:
            return None
    try:
        if attrs:
            key += attrs
            key += map(_attr_key, attrs.values())
        try:
            bound = _bound[tuple(key)]
        except KeyError:
            if len(_bound) >= _MOST_BOUND:
                _bound.clear()
            bound = _bound[tuple(key)] = _bind(op, given, attrs or {})
        if bound is None:
            return None
        run, form, view_attrs = bound
        result = eager(quiet_context().run(run, *given), form)
    except Exception:  # kernels are pure, so `dispatch` meets the same error, and explains it
        return None
    if view_attrs is not None:
        note_view(op, operands[0], view_attrs, result)
    return result


def fast_pair_call(op: Op, x: Tensor, y: Tensor) -> Tensor | None:
    """`fast_call` without its loops, for the commonest call: an operator between two arrays."""
    a, b = x._array, y._array
    if (
        a is None
        or b is None
        or not x._form == y._form == ARRAY
        or not x._alias is y._alias is None
        or ((mode := current_mode()) is not EAGER and not mode.is_plain)
        or (bound := _bound.get((op, a.shape, a.dtype, b.shape, b.dtype))) is None
    ):
        return fast_call(op, (x, y), None)
    try:
        return eager(quiet_context().run(bound.run, a, b), bound.form)
    except Exception:
        return None


def note_view(op: Op, operand: Any, attrs: Mapping[str, Any], result: Any) -> bool:
    """Tell the tape that a result is its operand's memory, if it is: a reshape may copy."""
    shares = isinstance(operand, Tensor) and np.may_share_memory(operand._array, result._array)
    if shares:
        tape.note_view(result, operand, op, attrs)
    return shares


def result_form(op: Op, shape: tuple[Any, ...]) -> int:
    return ARRAY if shape or op.kind == "view" else NUMPY_SCALAR


def _attr_key(value: Any) -> Hashable:
    """As `exact_key`, but only for values that cannot change and that hold nothing alive."""
    kind: Any = type(value)
    if kind in _EXACT or isinstance(value, np.dtype):
        return kind, value
    if kind is tuple:
        return kind, *map(_attr_key, value)
    if kind is slice:
        return kind, _attr_key(value.start), _attr_key(value.stop), _attr_key(value.step)
    if kind is float:
        return kind, value.hex()
    raise TypeError(f"a {kind.__name__} is not remembered")


def _bind(op: Op, given: Sequence[Any], attrs: Mapping[str, Any]) -> _Bound | None:
    if not op.built_in or op.skips_outputs:
        return None
    kinds = [x.dtype if isinstance(x, np.ndarray) else type(x) for x in given]
    call = infer(op, [getattr(x, "shape", ()) for x in given], kinds, attrs)
    if len(call.results) != 1:
        return None
    run = kernel = bound_kernel(op, call.dtypes, call.attrs, call.results[0])
    conversions = [
        (position, number_as_array if isinstance(kind, type) else cast, dtype)
        for position, (kind, dtype) in enumerate(zip(kinds, call.dtypes, strict=True))
        if isinstance(kind, type) or kind != dtype
    ]
    if conversions:

        def run(*operands: Any) -> dt.Array:
            arrays = list(operands)
            for position, convert, dtype in conversions:
                arrays[position] = convert(arrays[position], dtype)
            return kernel(*arrays)

    form = result_form(op, call.results[0].shape)
    return _Bound(run, form, call.attrs if op.kind == "view" else None)
