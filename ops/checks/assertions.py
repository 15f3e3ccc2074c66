"""Run-time assertions: ops that do nothing while a condition holds, and otherwise raise."""

import builtins
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, Error, IntOverflowError, ShapeError, TraceError
from minigraph.core.base.mode import in_mode
from minigraph.core.batching import rules as batching
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import splits
from minigraph.core.graph.attrs import Attr, flag
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import same_shape
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import apply, as_tensor
from minigraph.core.tensors.tensor import Tensor, constant_data
from minigraph.ops.reductions import products
from minigraph.ops.shapes import first_dtype, first_shape

# The only errors that a saved graph can name.
ERRORS: dict[str, type[Exception]] = {
    name: kind
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, Exception)
} | {kind.__name__: kind for kind in (IntOverflowError, TraceError, np.linalg.LinAlgError)}

CONVERSIONS: dict[str, Callable[[Any], Any]] = {"": lambda x: x, "s": str, "r": repr, "a": ascii}


def _error(name: str, value: Any, *_: Spec) -> Any:
    if not isinstance(value, Exception) and not (isinstance(value, str) and value in ERRORS):
        raise AttrError(f"{name} must be an exception or the name of a built-in one, not {value!r}")
    return value


def _check_shape(holds: Spec, *_: Spec, **attrs: Any) -> tuple[()]:
    if holds.ndim:
        raise ShapeError(f"holds must be 0-d, but has shape {holds.shape}")
    return ()


def _shown(piece: Any, operands: Iterator[dt.Array]) -> Any:
    """A piece of a message. A list (is a Python number, format) stands for the next operand."""
    if not isinstance(piece, list):
        return piece
    (is_number, *how), array = piece, next(operands)
    value = array.item() if is_number else array.copy()[()]
    return format(CONVERSIONS[how[0]](value), how[1]) if how else value


def _check(holds: dt.Array, *shown: dt.Array, error: Any, args: tuple[Any, ...], own: bool) -> Any:
    if holds:
        return np.array(True)
    operands = iter(shown)
    parts = [[_shown(piece, operands) for piece in pieces] for pieces in args]
    filled = tuple(each[0] if len(each) == 1 else "".join(each) for each in parts)
    if isinstance(error, str):
        raised = ERRORS[error](*filled)
    else:  # a copy for each failure, without a second call of the user's __init__
        kind: type[Exception] = type(error)
        raised = kind.__new__(kind)
        raised.args = filled
        vars(raised).update(vars(error))
    vars(raised)["_verbatim"] = not own
    raise raised


def _batch_check(call: batching.BatchedCall) -> batching.Outcome:
    holds, *shown = call.operands
    if not call.batches_only(0):
        return "its message shows the data of one example"
    [done] = call.run(_all(holds.tensor), *(x.tensor for x in shown))
    return [batching.Mapped(done, False)]


CHECK = register(
    Op(
        name="check",
        doc=(
            "Raises `error` unless `holds`, even if nothing uses its result. Each of `args` is the "
            "pieces of one of the error's arguments, in which a list stands for the next of "
            "`shown`. A check is minigraph's `own` unless it is an `assert` or a `raise`."
        ),
        operands=("holds", "*shown"),
        attrs={"error": Attr(_error), "args": Attr(default=()), "own": Attr(default=True)},
        operand_dtypes={"holds": dt.BOOL},
        infer_shape=_check_shape,
        infer_dtype=lambda *_, **__: dt.bool_,
        kernel=_check,
        batch=_batch_check,
        is_check=True,
        folds=False,
        samples=[Sample(np.array(True), error="ValueError", args=(("never",),))],
    )
)


def check(holds: Any, error: type[Exception], message: str) -> None:
    """Add a node that raises `error` at run time, unless all of `holds` is true."""
    if holds is True:
        return
    with in_mode(profile=None):
        truth = _all(holds)
        if not constant_data(truth):
            apply(CHECK, truth, error=error.__name__, args=((message,),))


def _all(holds: Any) -> Tensor:
    truth = as_tensor(holds)
    return products.all(truth) if truth.ndim else truth


def _explain(holds: dt.Array, *arrays: dt.Array, refuse: Any, options: Any) -> dt.Array:
    if not holds:
        refuse(*arrays, **dict(options))
        raise AssertionError("native code refused operands that their kernel takes")
    return np.array(True)


# Only native forms use it, so it is not registered. It takes the name of the op that it is for.
GUARD = Op(
    name="guard",
    operands=("holds", "*operands"),
    attrs={"refuse": Attr(), "options": Attr()},
    infer_shape=_check_shape,
    infer_dtype=lambda *_, **__: dt.bool_,
    kernel=_explain,
    is_check=True,
    folds=False,
)


def guard(holds: Any, refuse: Callable[..., Any], /, *operands: Tensor, **options: Any) -> None:
    """For native forms: unless all of `holds` is true, `refuse` gets the arrays, and raises."""
    apply(GUARD, _all(holds), *operands, refuse=refuse, options=tuple(options.items()))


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
        batch=lambda call: call.run(*(x.spread(call.size).tensor for x in call.operands)),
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
