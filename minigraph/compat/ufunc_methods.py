"""The methods of ufuncs, and the hook through which NumPy hands any ufunc to us."""

import functools
from typing import Any

import numpy as np

from minigraph.compat.calls import call_numpy, call_on_data
from minigraph.compat.operands import as_target, converted, covered_dtype
from minigraph.compat.reduction_options import as_result, axes_of
from minigraph.compat.table import COVERED, NotCovered, covers
from minigraph.compat.ufunc_ops import is_numpys
from minigraph.compat.ufuncs import NUMPY_UFUNCS, call_ufunc
from minigraph.core.base.errors import AttrError, DTypeError, Error
from minigraph.core.base.explain import explain_call, name_caller
from minigraph.core.base.mode import quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.indexing.access import scatter
from minigraph.ops.maths.ufuncs import UFUNC_ACCUMULATE, UFUNC_REDUCE, UFUNC_REDUCEAT
from minigraph.ops.reshaping import expand_dims

_TOTALS = {"add": "sum", "multiply": "prod"}
_EXTREMES = {"maximum": "max", "minimum": "min"}
_TRUTHS = {"logical_and": "all", "logical_or": "any"}
_SCATTER_MODES = ("add", "subtract", "multiply", "maximum", "minimum")


def _in_loop_dtype(method: Any, x: Tensor, axis: Any, dtype: Any) -> Tensor:
    """`x` in the dtype of the result, which NumPy tells from a trial on one element."""
    dtype = None if dtype is None else covered_dtype(dtype)
    try:
        trial = quietly(method, np.ones((1,) * x.ndim, x.dtype), axis, dtype)
    except TypeError as error:
        raise DTypeError(str(error)) from None
    except ValueError as error:
        raise AttrError(str(error)) from None
    return converted(x, covered_dtype(trial.dtype))


def _reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    name, x = ufunc.__name__, as_tensor(array)
    if name in _TOTALS:
        return COVERED[_TOTALS[name]](x, axis, dtype, out, keepdims, initial, where)
    if name in _TRUTHS and dtype is None and initial is None:
        return COVERED[_TRUTHS[name]](x, axis, out, keepdims, where=where)
    axes = axes_of(x, axis)
    x = _in_loop_dtype(ufunc.reduce, x, axes, dtype)
    if name in _EXTREMES and not dt.within(x.dtype, dt.COMPLEX):
        return COVERED[_EXTREMES[name]](x, axis, out, keepdims, initial, where)
    if initial is not None or where is not True:
        raise NotCovered("initial= or where=")
    result = apply(UFUNC_REDUCE, x, ufunc=ufunc, axis=axes)
    return as_result(expand_dims(result, axes) if keepdims else result, out)


def _accumulate(
    ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    x = as_tensor(array)
    if not x.ndim:
        raise DTypeError("cannot accumulate a 0-d operand")
    if len(axes := axes_of(x, axis)) != 1:
        raise AttrError("expected a single axis")
    if total := _TOTALS.get(ufunc.__name__):
        return COVERED[f"cum{total}"](x, axes[0], dtype, out)
    x = _in_loop_dtype(ufunc.accumulate, x, axes[0], dtype)
    return as_result(apply(UFUNC_ACCUMULATE, x, ufunc=ufunc, axis=axes[0]), out)


def _reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    x = _in_loop_dtype(ufunc.reduce, as_tensor(array), axis, dtype)
    starts = converted(indices, dt.int64, "safe" if hasattr(indices, "dtype") else "unsafe")
    return as_result(apply(UFUNC_REDUCEAT, x, starts, ufunc=ufunc, axis=axis), out)


def _outer(ufunc: np.ufunc, a: Any, b: Any, /, *, out: Any = None, **options: Any) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    return call_ufunc(ufunc, a[(..., *[None] * b.ndim)], b, out=out, **options)


def _at(ufunc: np.ufunc, a: Any, indices: Any, b: Any, /) -> None:
    scatter(as_target(a), indices, b, mode=ufunc.__name__)


for _name, _ufunc in NUMPY_UFUNCS.items():
    if _ufunc.nin == 2 and not _ufunc.signature:
        covers(f"{_name}.outer")(functools.partial(_outer, _ufunc))
        if _ufunc.nout == 1:
            covers(f"{_name}.reduce")(functools.partial(_reduce, _ufunc))
            covers(f"{_name}.accumulate")(functools.partial(_accumulate, _ufunc))
            covers(f"{_name}.reduceat")(functools.partial(_reduceat, _ufunc))
    if _name in _SCATTER_MODES:
        covers(f"{_name}.at")(functools.partial(_at, _ufunc))


def _call_foreign(ufunc: np.ufunc, method: str, args: Any, kwargs: dict[str, Any]) -> Any:
    title = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    if method in ("__call__", "outer") and not ufunc.signature:
        try:
            return (_outer if method == "outer" else call_ufunc)(ufunc, *args, **kwargs)
        except NotCovered as gap:
            title += f" with {gap}"
        except Error as error:
            explain_call(error, title, args)
            name_caller(error, title)
            raise
    return call_on_data(title, getattr(ufunc, method), args, kwargs)


def _has_own_ufuncs(operand: Any) -> bool:
    handler = getattr(type(operand), "__array_ufunc__", np.ndarray.__array_ufunc__)
    return handler not in (np.ndarray.__array_ufunc__, vars(Tensor)["__array_ufunc__"], None)


def array_ufunc(ufunc: np.ufunc, method: str, args: Any, kwargs: dict[str, Any]) -> Any:
    outs = kwargs.pop("out", ())
    if any(map(_has_own_ufuncs, (*args, *outs))):
        return NotImplemented
    if method == "__call__":
        args += outs
    elif outs:
        kwargs["out"] = outs[0] if len(outs) == 1 else outs
    if not is_numpys(ufunc):
        return _call_foreign(ufunc, method, args, kwargs)
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    return call_numpy(name, getattr(ufunc, method), args, kwargs)
