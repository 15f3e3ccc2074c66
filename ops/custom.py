"""`register_op`: ops that users define."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, CallError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.profiles import dtype_family
from minigraph.core.graph.registry import Op, register
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor


def guarded(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A user's kernel that gets read-only operands, and whose results are copied."""
    return partial(_run_guarded, kernel)  # unlike a closure, it can be pickled


def _run_guarded(kernel: Callable[..., Any], /, *arrays: dt.Array, **attrs: Any) -> Any:
    views = [array.view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    results = kernel(*views, **attrs)
    return tuple(map(_own, results)) if isinstance(results, tuple) else _own(results)


def _own(result: Any) -> Any:
    if result is None:
        return None
    array = np.asarray(result)
    return array.astype(array.dtype.newbyteorder("=") if not array.dtype.isnative else array.dtype)


def _operand_names(kernel: Callable[..., Any], infer: Callable[..., Any], attrs: Any) -> Any:
    """The operands that the callbacks can take, so that a wrong count fails at the call."""
    if isinstance(kernel, np.ufunc):
        return ("x",) if kernel.nin == 1 else tuple(f"x{i + 1}" for i in range(kernel.nin))
    for callback in (kernel, infer):
        if inspect.isfunction(callback):
            given = [
                p for p in inspect.signature(callback).parameters.values() if p.name not in attrs
            ]
            positional = [p for p in given if p.kind <= p.VAR_POSITIONAL]
            if all(p.kind < p.VAR_POSITIONAL and p.default is p.empty for p in positional):
                return tuple(p.name for p in positional)
    return ("*operands",)


@public
def register_op(
    name: str,
    *,
    infer_shape: Callable[..., Any],
    infer_dtype: Callable[..., Any],
    kernel: Callable[..., Any],
    dtypes: Any = None,
    attrs: Mapping[str, Any] | None = None,
    grad: Callable[..., Any] | None = None,
    lower: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Register an op of your own, and return its function.

    `infer_shape` and `infer_dtype` take a `Spec` for each operand, and `kernel` takes NumPy arrays.
    `attrs` maps names to defaults; every callback gets the attributes by keyword. `lower` is the op
    written in other ops, which lets it fuse. Registering a name again replaces the op.
    """
    if not isinstance(name, str) or not name:
        raise AttrError(f"an op's name must be a string that is not empty, not {name!r}")
    required = {"infer_shape": infer_shape, "infer_dtype": infer_dtype, "kernel": kernel}
    for role, callback in (required | {"grad": grad, "lower": lower}).items():
        if not callable(callback) and (role in required or callback is not None):
            raise CallError(f"{role} must be a function, not {callback!r}")
    attrs = {} if attrs is None else attrs
    if not isinstance(attrs, Mapping) or not all(isinstance(key, str) for key in attrs):
        raise CallError(f"attrs must map names to defaults, but is {attrs!r}")

    op = register(
        Op(
            name=name,
            doc=getattr(kernel, "__doc__", None) or "",
            operands=_operand_names(kernel, infer_shape, attrs),
            attrs={key: Attr(_snapshot, default) for key, default in attrs.items()},
            dtypes=dt.ALL if dtypes is None else dtype_family(dtypes),
            infer_shape=infer_shape,
            infer_dtype=infer_dtype,
            kernel=guarded(kernel),
            grad=grad,
            lower=lower,
            ulps=None,
            built_in=False,
        )
    )

    def function(*operands: Any, **given: Any) -> Any:
        results = dispatch(op, operands, given)
        return results[0] if len(results) == 1 else tuple(results)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = op.doc
    return function


def _snapshot(name: str, value: Any, *_: Any) -> Any:
    """An attribute as it is now: a graph must not change when the caller's list or array does."""
    if isinstance(value, Tensor):
        return value.item() if value.ndim == 0 else value.numpy().copy()
    if value.__class__ in (list, tuple):  # unlike `type`, this sees through a trace's proxies
        return value.__class__(_snapshot(name, item) for item in value)
    if value.__class__ is dict:
        return {key: _snapshot(name, item) for key, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value
