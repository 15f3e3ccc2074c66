"""`callback`: an opaque Python function as one node."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.errors import CallError, DTypeError, GradientError, ShapeError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.base.mode import current_mode, in_mode, is_tracing
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import as_array
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Size
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor, released
from minigraph.core.tensors.trace_queries import is_in_scope
from minigraph.ops.control.calling_convention import check_functions
from minigraph.ops.custom import guarded


def _checked(result: Any, shape: tuple[Any, ...], dtype: dt.DType) -> dt.Array:
    if result is None:
        raise DTypeError(f"fn returned None, but its spec says {spec_of(shape, dtype)}")
    array = as_array(result)
    # A Python number has no dtype of its own.
    if type(result) in dt.DEFAULTS and dt.common(type(result), dtype) == dtype:
        array = as_array(result, dtype)
    sizes = zip(shape, array.shape, strict=False)
    fits = array.ndim == len(shape) and all(size in (None, got) for size, got in sizes)
    if not fits or array.dtype != dtype:
        got, declared = spec_of(array.shape, array.dtype), spec_of(shape, dtype)
        raise (DTypeError if fits else ShapeError)(
            f"fn returned {got}, but its spec says {declared}"
        )
    return array


def _call(*arrays: dt.Array, fn: Callable[..., Any], shapes: Any, dtypes: Any) -> Any:
    def checked(*views: dt.Array) -> tuple[dt.Array, ...]:
        returned = fn(*views)
        several = isinstance(returned, tuple) or (isinstance(returned, list) and len(shapes) > 1)
        results = returned if several else (returned,)
        if len(results) != len(shapes):
            raise ShapeError(f"fn returned {len(results)} results, but its spec has {len(shapes)}")
        return tuple(map(_checked, results, shapes, dtypes))

    try:
        return guarded(checked)(*arrays)
    except TraceError as error:
        error.add_note("A callback cannot capture a traced tensor: pass it as one of args.")
        raise


def _no_gradient(*_: Any, **__: Any) -> None:
    raise GradientError(
        "it has no gradient, as fn is opaque. Make fn an op, with mg.register_op and a grad= rule; "
        "or keep gradients away with mg.stop_gradient"
    )


def _guarding_gradients(fn: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, made to fail if it captures a tensor that an eager `grad` is differentiating."""
    differentiating = current_mode().differentiating
    if differentiating is None or is_tracing() or not current_mode().gradients:
        return fn

    def guarding(*arrays: dt.Array) -> Any:
        with in_mode(differentiating=differentiating):
            returned = fn(*arrays)
            for result in returned if isinstance(returned, tuple | list) else [returned]:
                if isinstance(result, Tensor):
                    released(result, "a callback")
        return returned

    return guarding


CALLBACK = register(
    Op(
        name="callback",
        doc="Calls a Python function on NumPy arrays.",
        operands=("*args",),
        attrs={"fn": Attr(), "shapes": Attr(), "dtypes": Attr()},
        infer_shape=lambda *_, fn, shapes, dtypes: shapes,
        infer_dtype=lambda *_, fn, shapes, dtypes: dtypes,
        kernel=_call,
        grad=_no_gradient,
        uses_all_cores=True,  # so it stays on the caller's thread: it may not be safe on another
        folds=False,
        samples=[Sample((5,), fn=np.flatnonzero, shapes=((None,),), dtypes=(dt.int64,))],
    )
)


@public
def callback(fn: Callable[..., Any], spec: Spec | tuple[Spec, ...], /, *args: Any) -> Any:
    """`fn(*args)` as one step, where `fn` is any pure function of NumPy arrays.

    `spec` describes its result, or is a tuple for several. A size that is None, or a name that the
    graph does not have, is left to `fn`.
    """
    check_functions(fn=fn)
    specs = spec if isinstance(spec, tuple | list) else (spec,)
    if not specs or not all(isinstance(each, Spec) for each in specs):
        raise CallError(
            f"spec must be a Spec(shape, dtype), or a tuple of them, not {describe(spec)}"
        )
    shapes = tuple(tuple(map(_size_here, each.shape)) for each in specs)
    dtypes = tuple(each.dtype for each in specs)
    fn = _guarding_gradients(fn)
    results = dispatch(CALLBACK, args, {"fn": fn, "shapes": shapes, "dtypes": dtypes})
    return results[0] if isinstance(spec, Spec) else tuple(results)


def _size_here(size: Any) -> Any:
    return size if not isinstance(size, Size) or is_in_scope(size) else None
