"""The op registry: one record for each op, built in or a user's."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from minigraph.core.base.by_name import FUNCTIONS
from minigraph.core.base.errors import AttrError, Error
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr


class Sample:
    """One valid call of an op, from which the generic tests make operands in each accepted dtype.

    An operand is a shape, to be filled with values from `domain`; or an array, used as it is.
    """

    def __init__(self, *operands: Any, domain: tuple[float, float] = (-4, 4), **attrs: Any) -> None:
        self.operands, self.domain, self.attrs = operands, domain, attrs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Op:
    """All that minigraph knows about an op. Every callback gets the attributes by keyword."""

    name: str
    doc: str = ""
    kind: Literal["elementwise", "view", "reduction", "opaque"] = "opaque"
    # The operands' names. A last one that starts with "*" stands for any number.
    operands: tuple[str, ...] = ("x",)
    attrs: Mapping[str, Attr] = field(default_factory=dict)

    # (*kinds) -> the dtype that each operand is cast to first. By default, each keeps its own.
    promote: Callable[..., Sequence[dt.DType]] | None = None
    # The dtypes accepted after that; other families for particular operands; narrower families
    # under the named profiles.
    dtypes: dt.Family = dt.ALL
    operand_dtypes: Mapping[str, dt.Family] = field(default_factory=dict)
    profiles: Mapping[str, dt.Family] = field(default_factory=dict)

    # (*specs) -> a shape and a dtype, or a list of each for several outputs. A size of None is
    # one that only the kernel can tell.
    infer_shape: Callable[..., Any]
    infer_dtype: Callable[..., Any]

    # (*arrays) -> the result, or a tuple of them. Only a view may return its operand's memory.
    kernel: Callable[..., Any]
    # The kernel takes `wanted`, a flag for each output, and may return None for the others.
    skips_outputs: bool = False
    # A kernel that leaves its result in the first operand, for when nothing else needs that.
    overwriting_kernel: Callable[..., Any] | None = None
    # The kernel's nanoseconds per float32 element, which decide when threads pay. 0: never split.
    cost: float = 0.3
    # The kernel fills the cores by itself, as BLAS does, so no step should run beside it.
    uses_all_cores: bool = False
    # The kernel may be run ahead of time on constants. Not so one that may never end.
    folds: bool = True
    # (**attrs) -> whether the kernel can refuse its operands' values, as an index out of range.
    can_fail: Callable[..., bool] | None = None
    # The op does nothing if its first operand, a 0-d bool, is true. If not, its kernel raises.
    is_check: bool = False
    # (**attrs) -> a limit. The op's result is a 0-d integer below that, which binds a new symbol.
    size_limit: Callable[..., Any] | None = None

    # Elementwise: (*scalar expressions) -> an expression, or a sentence on why there is none.
    formula: Callable[..., Any] | None = None
    # The operand whose value the formula may look at, where it is a constant.
    specialises_on: int | None = None
    # Reduction over `axis`: (operand's dtype, result's dtype, few=whether it has at most 16
    # values) -> a `Reducer`. Neither dtype is complex.
    reducer: Callable[..., Any] | None = None
    # A result that is its operands side by side: (*specs) -> the index at which each starts.
    placements: Callable[..., Any] | None = None
    # Elementwise on elements of the first operand that the others name: (result index, *specs) ->
    # an index for each operand. In the first, None stands for the next of the other operands.
    picks: Callable[..., Any] | None = None
    # A write of the second operand into the first: (index in the second, first's spec) -> where.
    store_map: Callable[..., Any] | None = None
    # View: (result index, operand spec, unravel) -> the operand's index, or None if not affine.
    index_map: Callable[..., Any] | None = None
    # View: (operand, new value of the view) -> the new operand. None makes the view read-only.
    write_back: Callable[..., Any] | None = None
    # Any kind: (*tensors) -> the op written in other ops, which the native backend then fuses.
    # NotImplemented leaves these operands to the kernel.
    lower: Callable[..., Any] | None = None
    # As `lower`, but only for native code, so it may use loops, checks and sizes read from data.
    # It also gets `repeated`, which says whether the node is inside a loop.
    native_form: Callable[..., Any] | None = None
    # The name of a routine of the native backend that does the kernel's job.
    routine: str | None = None
    # (first result's spec, *specs) -> a `Split`: how the op runs on chunks. By default that follows
    # from `index_map`, an elementwise kind or `lower`, and any other op gets whole operands.
    split: Callable[..., Any] | None = None
    # (cotangent, output, *operands) -> for each operand: its cotangent, None for zero, or a
    # function that gives either and is called only if needed. Broadcasting and promotion are undone
    # for it. With several outputs, the first two are tuples, with None for an unused output.
    grad: Callable[..., Any] | None = None
    # The rule gets tuples even for one output, and `needed`, a flag for each operand.
    grad_takes_all: bool = False

    # The most that a real result is off, in units in the last place. 0 is exact; None depends on
    # the data, as `doc` then says.
    ulps: float | None = 0
    samples: Sequence[Sample] = ()
    built_in: bool = True

    def roles(self, count: int) -> Sequence[str]:
        """The names of `count` operands."""
        *fixed, last = self.operands or ("",)
        if not last.startswith("*"):
            return self.operands
        return [*fixed, *(f"{last[1:]}[{i}]" for i in range(count - len(fixed)))]

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A user's op travels whole, as the process that receives it may not know the name."""
        return (get_op, (self.name,)) if self.built_in else super().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> Op:
        return self

    def __dir__(self) -> list[str]:
        """The fields that users may rely on. The others change with the compiler."""
        return ["attrs", "doc", "dtypes", "kind", "name", "operands", "ulps"]

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<op {self.name}>"


class UnknownOpError(Error, LookupError):
    """No op has the name that was asked for."""


_OPS: dict[str, Op] = {}
# Modules of built-in ops that few programs use. They are imported when all ops are wanted.
LATE_MODULES: list[str] = []


def _all_ops() -> dict[str, Op]:
    for module in LATE_MODULES:
        importlib.import_module(module)
    return _OPS


def register(op: Op) -> Op:
    if not op.built_in:
        _all_ops()
    if op.name in _OPS and _OPS[op.name].built_in:
        raise AttrError(f"{op.name!r} is a built-in op and cannot be replaced; choose another name")
    _OPS[op.name] = op
    return op


def get_op(name: str) -> Op:
    """The record of a registered op."""
    if not isinstance(name, str) or (name not in _OPS and name not in _all_ops()):
        import difflib

        close = difflib.get_close_matches(str(name), _OPS, n=1)
        hint = f"did you mean {close[0]!r}?" if close else "mg.list_ops() names them all"
        if str(name) in FUNCTIONS:
            hint = "it is a function that is written in other ops"
        raise UnknownOpError(f"no op is named {name!r}; {hint}")
    return _OPS[name]


def list_ops() -> list[str]:
    """The names of all registered ops, in alphabetical order."""
    return sorted(_all_ops())
