"""Calling an op: check, infer, and then run the kernel or append a node, as the mode says."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import TraceError
from minigraph.core.base.explain import explain
from minigraph.core.base.mode import current_mode, in_mode, quietly
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.arrays import as_array, cast, number_as_array
from minigraph.core.graph.inference import InferredCall, check_profile, infer
from minigraph.core.graph.ir import Value
from minigraph.core.graph.registry import Op, get_op
from minigraph.core.graph.sizes import Size
from minigraph.core.runtime import nans
from minigraph.core.runtime.kernels import run_kernel
from minigraph.core.tensors import tape
from minigraph.core.tensors.fast_path import fast_call, note_view, result_form
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, constant_data, eager, traced
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import Cell, Place, View
from minigraph.core.tracing.nan_checks import with_checked_regions

# A tensor, or a Python number that is still to get its dtype.
Operand = Tensor | bool | int | float | complex

_MOST_REMEMBERED = 4096
_remembered: dict[Hashable, InferredCall] = {}

_CAPTURED = "it was made outside the trace; write to a copy, or pass it to a jit function"


def apply(op: Op, /, *operands: Any, **attrs: Any) -> Tensor:
    """Call an op that has one output."""
    result = fast_call(op, operands, attrs)
    return dispatch(op, operands, attrs)[0] if result is None else result


def dispatch(
    op: Op, operands: Sequence[Any], attrs: Mapping[str, Any], wanted: Sequence[bool] | None = None
) -> list[Tensor]:
    """Call an op. Outputs that are not `wanted` may not be computed, and must be ignored."""
    try:
        operands, mode = (
            [x if type(x) is Tensor else as_operand(x) for x in operands],
            current_mode(),
        )
        call = _infer_call(op, operands, attrs)
        if mode.profile and op.name in mode.profile:
            check_profile(op, list(map(kind_of, operands)), call, mode.profile[op.name])
        if mode.builder is not None:
            return _record(mode.builder, op, operands, call)
        if mode.gradients and any(map(tape.is_tracked, operands)):
            return _run_taped(op, operands, call)
        results, _ = (_run_checked if mode.debugs_nans else _run_quietly)(
            op, operands, call, wanted
        )
        if op.kind == "view":
            note_view(op, operands[0], call.attrs, results[0])
        return results
    except Exception as error:
        explain(error, op.name, zip(op.roles(len(operands)), operands, strict=False))
        raise


def as_operand(given: Any) -> Operand:
    if isinstance(given, Tensor) or type(given) in dt.DEFAULTS:
        return given
    if isinstance(given, np.ndarray | np.generic):
        return eager(as_array(given))
    if isinstance(given, Size):
        return given.as_tensor()
    return FUNCTIONS["asarray"].__wrapped__(given)  # type: ignore[attr-defined]


def as_tensor(given: Any) -> Tensor:
    """An operand as a tensor, for a function that must look at its shape or dtype."""
    operand = as_operand(given)
    return operand if isinstance(operand, Tensor) else FUNCTIONS["asarray"](operand)


def kind_of(operand: Operand) -> dt.Kind:
    if not isinstance(operand, Tensor):
        return type(operand)
    return dt.python_type(operand.dtype) if operand._form == PYTHON_NUMBER else operand.dtype


def _infer_call(op: Op, operands: Sequence[Operand], attrs: Mapping[str, Any]) -> InferredCall:
    shapes = [x.shape if isinstance(x, Tensor) else () for x in operands]
    kinds = [kind_of(x) for x in operands]
    if attrs or not op.built_in:
        return infer(op, shapes, kinds, attrs)
    # np.dtype("float64") == float, so a key must tell the two apart by other means.
    key = (op, *shapes, *kinds, *map(type, kinds))
    if (call := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        call = _remembered[key] = infer(op, shapes, kinds, attrs)
    return call


def _run_taped(op: Op, operands: Sequence[Any], call: InferredCall) -> list[Tensor]:
    with in_mode(profile=None):
        operands = [
            apply(get_op("astype"), x, dtype=dtype)
            if tape.is_tracked(x) and x.dtype != dtype
            else x
            for x, dtype in zip(operands, call.dtypes, strict=True)
        ]
    # The rule may need an output that the caller does not.
    run = _run_checked if current_mode().debugs_nans else _run_quietly
    results, arrays = run(op, operands, call, None)
    if op.kind == "view" and note_view(op, operands[0], call.attrs, results[0]):
        return results
    if any(dt.within(spec.dtype, dt.INEXACT) for spec in call.results):
        tape.record(op, call.attrs, operands, arrays, results)
    return results


def _run_checked(
    op: Op, operands: Sequence[Any], call: InferredCall, wanted: Sequence[bool] | None
) -> tuple[list[Tensor], list[dt.Array]]:
    checked = call._replace(attrs=with_checked_regions(call.attrs))
    results, arrays = _run_quietly(op, operands, checked, wanted)
    computed = (result._array for result in results if result._array is not None)
    if fault := nans.fault_of(op, arrays, call.attrs, computed):
        nans.report(explain(fault, op.name, zip(op.roles(len(operands)), operands, strict=False)))
    return results, arrays


def _run(
    op: Op, operands: Sequence[Operand], call: InferredCall, wanted: Sequence[bool] | None
) -> tuple[list[Tensor], list[dt.Array]]:
    arrays = []
    for operand, dtype in zip(operands, call.dtypes, strict=True):
        if not isinstance(operand, Tensor):
            arrays.append(number_as_array(operand, dtype))
        elif (array := operand._array) is None and (array := left_over_data(operand)) is None:
            raise _out_of_scope(operand)
        else:
            arrays.append(array if array.dtype == dtype else cast(array, dtype))
    results = run_kernel(op, arrays, call.attrs, call.results, wanted)
    return [
        eager(result, result_form(op, spec.shape))
        for result, spec in zip(results, call.results, strict=True)
    ], arrays


def _record(
    builder: Builder, op: Op, operands: Sequence[Operand], call: InferredCall
) -> list[Tensor]:
    inputs, places = [], []
    for operand, dtype in zip(operands, call.dtypes, strict=True):
        if isinstance(operand, Tensor):
            places.append(place := place_in(builder, operand))
            value = place.read()
            if value.dtype != dtype:
                [value] = builder.emit(cast_op(operand, dtype), [value], {"dtype": dtype})
            inputs.append(value)
        else:
            inputs.append(builder.constant(quietly(number_as_array, operand, dtype)))
    outputs = builder.append(op, inputs, call)
    if op.kind == "view" and places:
        return [traced(View(places[0], op, call.attrs, outputs[0]))]
    # NumPy lays a result out as its operands are laid out.
    ordered = all(place.ordered for place in places)
    return [
        traced(
            Cell(builder, value, ordered=ordered or len(value.shape) < 2),
            result_form(op, value.shape),
        )
        for value in outputs
    ]


def cast_op(tensor: Tensor, dtype: dt.DType) -> Op:
    """An array wraps round in a narrower dtype, but a Python int must fit it."""
    narrows = kind_of(tensor) is int and dtype.kind in "iu" and dtype != dt.int64
    return get_op("narrow" if narrows else "astype")


def place_in(builder: Builder, tensor: Tensor) -> Place:
    """A tensor's place in the graph being built. An eager one becomes a constant."""
    if (place := tensor._place) and (reached := builder.reach(place)):
        return reached
    if tensor._live:
        return builder.cell_of(tensor)
    if (array := left_over_data(tensor) if place else tensor._array) is None:
        raise _out_of_scope(tensor)
    value = builder.constant(array)
    builder.snapshots[id(tensor)] = tensor
    return Cell(builder, value, ordered=array.flags.c_contiguous, read_only=_CAPTURED)


def call_rule(
    builder: Builder, rule: Callable[..., Any], values: Iterable[Value], read_only: str = ""
) -> list[Value] | None:
    """Record what `rule`, a function of tensors, does with these values. None if it declines."""
    with in_mode(builder=builder):
        given = rule(*(traced(Cell(builder, value, read_only=read_only)) for value in values))
        if given is NotImplemented:
            return None
        return [place_in(builder, result).read() for result in as_tensors(given)]


def as_tensors(given: Any) -> list[Tensor]:
    """What a rule returned, which is one result or a tuple or list of them."""
    return list(map(as_tensor, given if isinstance(given, tuple | list) else [given]))


def left_over_data(tensor: Tensor) -> dt.Array | None:
    """A constant is usable beyond its trace: in a cache, or in a trace inside that one."""
    assert tensor._place
    builder = tensor._place.cell.builder
    return constant_data(tensor) if builder.finished or builder.folds else None


def _out_of_scope(tensor: Tensor) -> TraceError:
    assert tensor._place
    if tensor._place.cell.builder.finished and tensor._place.cell.builder.depth:
        return TraceError(
            "a traced tensor was used outside the function given to cond, while_loop or scan that "
            "made it; return it from that function"
        )
    if tensor._place.cell.builder.finished:
        return TraceError(
            "a traced tensor was used after its graph was finished; another graph or an eager "
            "call can take its data only from Executor.run or from the jit function's result"
        )
    return TraceError(
        "a traced tensor belongs to another graph than the one being built here, in this thread; "
        "pass it in as an input"
    )


_run_quietly = partial(quietly, _run)
