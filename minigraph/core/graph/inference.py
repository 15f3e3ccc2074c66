"""Checking a call and inferring its results, before anything runs."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from minigraph.core.base.errors import CallError, DTypeError, ShapeError
from minigraph.core.base.mode import in_mode, reset_mode, set_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import REQUIRED
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.registry import Op
from minigraph.core.graph.spec import Spec, spec_of


class InferredCall(NamedTuple):
    """A valid call: what each operand is cast to, the attributes in full, and what comes out."""

    dtypes: Sequence[dt.DType]
    attrs: Mapping[str, Any]
    results: Sequence[Spec]
    conditions: tuple[Condition, ...]


def infer(
    op: Op,
    shapes: Sequence[tuple[Any, ...]],
    kinds: Sequence[dt.Kind],
    attrs: Mapping[str, Any],
) -> InferredCall:
    roles = op.roles(len(kinds))
    if len(roles) != len(kinds):
        raise CallError(f"expected the operands ({', '.join(op.operands)}), but got {len(kinds)}")
    if op.promote:
        dtypes = op.promote(*kinds)
    else:
        dtypes = [dt.DEFAULTS[kind] if isinstance(kind, type) else kind for kind in kinds]
    for role, dtype in zip(roles, dtypes, strict=True):
        _check_dtype(role, dtype, op.operand_dtypes.get(role.partition("[")[0], op.dtypes))

    specs = [spec_of(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    conditions: list[Condition] = []
    token = set_mode(conditions=conditions)  # as `checking` does, at a fraction of its cost
    try:
        attrs = _checked_attrs(op, attrs, specs)
        result_dtypes: Any = op.infer_dtype(*specs, **attrs)
        result_shapes: Any = op.infer_shape(*specs, **attrs)
    finally:
        reset_mode(token)
    if not isinstance(result_dtypes, tuple | list):
        result_shapes, result_dtypes = [result_shapes], [result_dtypes]
    elif not isinstance(result_shapes, tuple | list) or len(result_shapes) != len(result_dtypes):
        raise ShapeError(f"shape inference must return {len(result_dtypes)} shapes, one per dtype")
    results = [Spec(*parts) for parts in zip(result_shapes, result_dtypes, strict=True)]
    return InferredCall(dtypes, attrs, results, tuple(conditions))


def checking() -> AbstractContextManager[None]:
    """Lets a function use shape rules outside an op. Conditions that stay open are dropped."""
    return in_mode(conditions=[])


def check_profile(
    op: Op, kinds: Sequence[dt.Kind], call: InferredCall, narrowed: dt.Family
) -> None:
    """A profile judges operands as the user passed them, and Python numbers as they promote."""
    for role, kind, promoted in zip(op.roles(len(kinds)), kinds, call.dtypes, strict=True):
        if role not in op.operand_dtypes:
            accepted = tuple(name for name in op.dtypes if name in narrowed)
            given = kind if isinstance(kind, np.dtype) else promoted
            _check_dtype(role, given, accepted, " under the current dtype profile")


def _check_dtype(role: str, dtype: dt.DType, accepted: dt.Family, scope: str = "") -> None:
    if dt.within(dtype, accepted):
        return
    message = f"{role} has dtype {dtype}, but{scope} expected one of {', '.join(accepted)}"
    floats = [name for name in ("float32", "float64") if name in accepted]
    if floats and dt.within(dtype, dt.BOOL + dt.INTEGER):
        message += f"; cast it first, as in mg.astype({role}, mg.{floats[0]})"
    raise DTypeError(message)


def _checked_attrs(op: Op, given: Mapping[str, Any], specs: Sequence[Spec]) -> dict[str, Any]:
    for name in given:
        if name not in op.attrs:
            known = f"one of {', '.join(op.attrs)}" if op.attrs else "none"
            raise CallError(f"unknown attribute {name!r}; expected {known}")
    attrs = {}
    for name, attr in op.attrs.items():
        value = given.get(name, attr.default)
        if value is REQUIRED:
            raise CallError(f"the attribute {name!r} is missing")
        attrs[name] = attr.check(name, value, *specs)
    return attrs
