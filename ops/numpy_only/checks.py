"""A demand on values, which only a run can check."""

from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, Error
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import splits
from minigraph.core.graph.attrs import Attr, flag
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import same_shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.ops.control.checks import guard
from minigraph.ops.shapes import first_dtype, first_shape


class ZeroDivisorError(Error, ZeroDivisionError):
    """A divisor is zero where NumPy refuses that."""


def _checked(x: dt.Array, valid: dt.Array, *, problem: str, divides: bool) -> dt.Array:
    if not valid.all():
        raise (ZeroDivisorError if divides else AttrError)(problem)
    return x.copy()


def _checked_natively(x: Tensor, valid: Tensor, *, repeated: bool, **how: Any) -> Tensor:
    guard(valid, partial(_checked, np.empty(0)), valid, **how)
    return x


def _checked_split(y: Spec, x: Spec, valid: Spec, **_: Any) -> splits.Split:
    alike = same_shape(x.shape, valid.shape)
    return (splits.broadcasting if alike else splits.looking_up(0))(y, x, valid)


CHECKED = register(
    Op(
        name="checked",
        doc=(
            "A copy of `x`, if all of `valid` is true. If not, a ValueError that says `problem`, "
            "or with `divides`, a ZeroDivisionError."
        ),
        operands=("x", "valid"),
        attrs={"problem": Attr(), "divides": Attr(flag, False)},
        operand_dtypes={"valid": dt.BOOL},
        infer_shape=first_shape,
        infer_dtype=first_dtype,
        kernel=_checked,
        native_form=_checked_natively,
        split=_checked_split,
        grad=lambda g, y, x, valid, problem, divides: (
            checked(g, valid, problem, divides=divides),
            None,
        ),
        samples=[Sample((2, 3), np.ones(4, bool), problem="none")],
    )
)


def checked(x: Any, valid: Any, problem: str, *, divides: bool = False) -> Tensor:
    """`x`, on condition that all of `valid` is true. The check runs only if the result is used."""
    return apply(CHECKED, x, valid, problem=problem, divides=divides)
