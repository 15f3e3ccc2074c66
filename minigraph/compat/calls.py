"""Dispatching a NumPy call on tensors: to our ops if covered, or else to NumPy on the data."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minigraph.compat.table import COVERED, NotCovered
from minigraph.core.base import errors
from minigraph.core.base.explain import explain_call, name_caller
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, is_tracing
from minigraph.core.base.spellings import keyword_hint
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import as_one_call
from minigraph.core.tensors.tensor import ARRAY, Tensor, as_plain, data_of, eager, form_of, released
from minigraph.core.tensors.trace_queries import new_constant
from minigraph.core.tensors.writes import assign, store_result

_PACKAGES = ("", "linalg.", "fft.", "lib.stride_tricks.")


def numpy_name(function: Any) -> str:
    """The name by which users reach one of NumPy's functions, without `numpy.`."""
    name = getattr(function, "__name__", "")
    for package in _PACKAGES:
        if getattr(sys.modules.get(f"numpy.{package}".rstrip(".")), name, None) is function:
            return package + name
    return f"{getattr(function, '__module__', '')}.{name}".removeprefix("numpy.")


def tensors_in(value: Any) -> Iterator[Any]:
    """The tensors and symbolic sizes in nested arguments."""
    if isinstance(value, Tensor | Size):
        yield value
    elif isinstance(value, slice):
        yield from tensors_in((value.start, value.stop, value.step))
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) not in dt.DEFAULTS:
                yield from tensors_in(item)


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Nested arguments or results, with `change` applied to all that is no container."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return tuple.__new__(type(value), [mapped(change, item) for item in value])
    if type(value) in (list, tuple):
        return type(value)([mapped(change, item) for item in value])
    if type(value) is dict:
        return {key: mapped(change, item) for key, item in value.items()}
    if isinstance(value, slice):
        return slice(*mapped(change, (value.start, value.stop, value.step)))
    return change(value)


def call_numpy(name: str, real: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """What `np.<name>(*args, **kwargs)` gives. `real` is NumPy's own function."""
    use = ""
    if function := COVERED.get(name):
        try:
            return as_one_call(_call_covered, name, function, args, kwargs)
        except NotCovered as gap:
            use = f" with {gap}"
        except errors.Error as error:
            explain_call(error, f"np.{name}", args)
            name_caller(error, f"np.{name}")
            raise
    return call_on_data(f"np.{name}{use}", real, args, kwargs)


def _call_covered(
    name: str, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
) -> Any:
    given = {key: value for key, value in kwargs.items() if value is not np._NoValue}
    out = None
    if "out" in given and "out" not in inspect.signature(function).parameters:
        out = given.pop("out")
    try:
        result = function(*args, **given)
    except TypeError:
        if not (refusal := _refusal(function, args, given)):
            raise
        if name.startswith("ndarray.") or _refusal(getattr(np, name, None), args, kwargs):
            raise errors.CallError(refusal + keyword_hint(kwargs)) from None
        raise NotCovered(f"these arguments ({refusal})") from None
    return result if out is None else write_out(out, result)


def _refusal(function: Any, args: Any, kwargs: dict[str, Any]) -> str:
    """Why a function's signature, if it has one, does not take these arguments."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return ""
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        return str(error)
    return ""


def write_out(out: Any, result: Tensor) -> Any:
    """NumPy's `out=`."""
    if not isinstance(out, Tensor | np.ndarray):
        raise errors.DTypeError(f"out must be an array, not {type(out).__name__}")
    if out.ndim != result.ndim:
        raise errors.ShapeError(
            f"out has shape {out.shape}, but the result has shape {result.shape}"
        )
    store_result(as_tensor(out), result)
    return out


def call_on_data(title: str, real: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Run a function on the data of its tensors, which a trace has only for constants."""
    tracing = is_tracing()
    given: list[tuple[Tensor, dt.Array]] = []

    def data(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        if tape.is_tracked(value) and current_mode().gradients:
            raise errors.GradientError(
                located(
                    f"{title} is not covered, so no gradient passes through it.\n  Write it with "
                    "functions that are, or call it on mg.stop_gradient(x)."
                )
            )
        try:
            array = released(value, title)
        except errors.TraceError:
            raise errors.TraceError(
                located(
                    f"{title} is not covered on traced tensors.\n  Write it with functions that "
                    "are, or run it as one step: mg.callback(function, mg.Spec(shape, dtype), x)."
                )
            ) from None
        if form_of(value) != ARRAY:
            return as_plain(array, form_of(value))
        given.append((value, array.copy("K") if tracing else array.view()))
        return given[-1][1]

    args, kwargs = mapped(data, (args, kwargs))
    result = real(*args, **kwargs)
    for tensor, array in given if tracing else ():
        if array.tobytes() != data_of(tensor, title).tobytes():
            assign(tensor, eager(array.copy()))

    originals = {id(array): tensor for tensor, array in given}
    operands = [array for _, array in given]
    return mapped(lambda x: originals[id(x)] if id(x) in originals else adopt(x, operands), result)


def adopt(result: Any, operands: Sequence[dt.Array] = ()) -> Any:
    """An array that NumPy made, as a tensor. Anything else stays as it is."""
    if type(result) is not np.ndarray or not result.dtype.isnative:
        return result
    if not dt.within(result.dtype, dt.ALL):
        return result
    if not is_tracing():
        return eager(result)
    aliases = any(np.may_share_memory(result, operand) for operand in operands)
    read_only = (
        "it is a view that a trace cannot follow" if aliases or not result.flags.writeable else ""
    )
    return new_constant(result, ordered=result.flags.c_contiguous, read_only=read_only)


def array_function(function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if not all(issubclass(each, Tensor | np.ndarray) for each in types):
        return NotImplemented
    real = getattr(function, "__wrapped__", function)  # which does not dispatch to us again
    return call_numpy(numpy_name(function), real, args, kwargs)
