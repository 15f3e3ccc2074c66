"""Calling a ufunc on tensors: NumPy chooses the dtypes, and our ops compute the values."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigraph.compat.operands import as_target, converted, covered_dtype
from minigraph.compat.table import NotCovered, covers
from minigraph.compat.ufunc_ops import COMPARISONS, composed, published
from minigraph.core.base.errors import CallError, DTypeError, ShapeError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same
from minigraph.core.tensors.dispatch import Operand, as_operand, as_tensor, kind_of
from minigraph.core.tensors.tensor import ARRAY, Tensor, form_of
from minigraph.core.tensors.writes import assign
from minigraph.ops.comparison import where as choose

NUMPY_UFUNCS = {each.__name__: each for each in vars(np).values() if isinstance(each, np.ufunc)}


@functools.lru_cache(maxsize=4096, typed=True)  # np.dtype("float64") == float
def _loop_dtypes(
    ufunc: np.ufunc, dtype: dt.DType | None, casting: Any, *kinds: dt.Kind
) -> tuple[dt.DType, ...]:
    """The dtypes in which NumPy takes the operands, and then those of the results."""
    names = {dt.name_of(each) for each in (*kinds, dtype) if isinstance(each, np.dtype)}
    # NumPy does not know how bfloat16 promotes, so another float takes its place.
    substitute = dt.float32 if "float16" in names else dt.float16

    def known(kind: Any) -> Any:
        if isinstance(kind, np.dtype):
            return substitute if dt.name_of(kind) == "bfloat16" else kind
        return dt.bool_ if kind is bool else kind

    options: dict[str, Any] = {"casting": casting}
    if dtype is not None:
        options["signature"] = (*[None] * ufunc.nin, *[known(dtype)] * ufunc.nout)
    try:
        loop = ufunc.resolve_dtypes((*map(known, kinds), *[None] * ufunc.nout), **options)
    except TypeError as error:
        raise DTypeError(str(error)) from None
    if "bfloat16" in names and "float16" not in names:
        return tuple(dt.named("bfloat16") if each == dt.float16 else each for each in loop)
    return tuple(map(covered_dtype, loop))


def _operand(given: Any) -> Operand:
    if given is None:
        raise NotCovered("None as an operand")
    if isinstance(given, np.ndarray | np.generic) and not dt.within(given.dtype, dt.ALL):
        raise NotCovered(f"the dtype {given.dtype}")
    return as_operand(given)


def _results(
    ufunc: np.ufunc, operands: Sequence[Operand], dtype: Any, casting: str, **options: Any
) -> list[Tensor]:
    kinds = [kind_of(x) for x in operands]
    dtype = None if dtype is None else covered_dtype(dtype)
    compares = ufunc.__name__ in COMPARISONS and dtype is None
    if compares and (function := published(ufunc, dt.common(*kinds))):
        return [function(*operands)]  # exact, even for a Python int that fits no dtype
    loop = _loop_dtypes(ufunc, dtype, casting, *kinds)
    cast = [converted(x, each) for x, each in zip(operands, loop, strict=False)]
    function = published(ufunc, loop[0])
    results = function(*cast, **options) if function else composed(ufunc, cast)
    results = [results] if isinstance(results, Tensor) else results
    dtypes = loop[ufunc.nin :] if dtype is None else [dtype] * ufunc.nout
    return [converted(x, each) for x, each in zip(results, dtypes, strict=True)]


def _mask(where: Any) -> Tensor | None:
    """A `where` argument. None stands for everywhere."""
    if where is True:
        return None
    mask = as_tensor(where)
    return converted(mask, dt.bool_, "safe" if hasattr(where, "dtype") else "unsafe")


def _stored(result: Tensor, out: Any, casting: str, mask: Tensor | None) -> Tensor:
    """What `out` is to hold, given a result that broadcasts to it."""
    target = as_target(out)
    if form_of(target) != ARRAY:
        raise DTypeError("out must be an array, not a scalar")
    result = converted(result, target.dtype, casting)
    return result if mask is None else choose(mask, result, target)


def call_ufunc(
    ufunc: np.ufunc,
    /,
    *args: Any,
    out: Any = None,
    where: Any = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: Any = None,
    subok: bool = True,
    **options: Any,
) -> Any:
    if not ufunc.nin <= len(args) <= ufunc.nargs or (out is not None and len(args) > ufunc.nin):
        raise CallError(f"expected {ufunc.nin} operands and at most {ufunc.nout} outputs")
    if unknown := [name for name in options if (name, ufunc) != ("axis", np.vecdot)]:
        raise NotCovered(f"{unknown[0]}=")
    if order not in ("K", None):
        raise NotCovered(f"order={order!r}")
    given = args[ufunc.nin :] or (out if isinstance(out, tuple) else (out,))
    outs = [*given, *[None] * (ufunc.nout - len(given))]
    mask = _mask(where)
    if mask is not None and any(each is None for each in outs):
        raise NotCovered("where=, but no array for the other elements to come from")

    results = _results(ufunc, [_operand(x) for x in args[: ufunc.nin]], dtype, casting, **options)
    writes = [(o, x) for o, x in zip(outs, results, strict=True) if o is not None]
    # All are worked out before any is written, so that a bad one changes nothing.
    for target, value in [(o, _stored(x, o, casting, mask)) for o, x in writes]:
        if ufunc.signature:
            _require_whole(value, target)
        assign(as_target(target), value)
    returned = tuple(x if o is None else o for o, x in zip(outs, results, strict=True))
    return returned[0] if ufunc.nout == 1 else returned


def _require_whole(result: Tensor, out: Any) -> None:
    """Only an elementwise result is broadcast to `out`."""
    sizes = zip(result.shape, out.shape, strict=False)
    if result.ndim != out.ndim or any(same(a, 1) and not same(b, 1) for a, b in sizes):
        raise ShapeError(f"out has shape {out.shape}, but the result has shape {result.shape}")


for _name, _ufunc in NUMPY_UFUNCS.items():
    covers(_name)(functools.partial(call_ufunc, _ufunc))
