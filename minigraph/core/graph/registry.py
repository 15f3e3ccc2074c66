"""The op registry: one record for each op, built in or a user's."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import NotImplementedType
from typing import TYPE_CHECKING, Any, Concatenate, Literal, Protocol, TypeAlias

from minigraph.core.base.by_name import FUNCTIONS
from minigraph.core.base.errors import AttrError, Error
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.lowering import AsIndexMap, AsSliceStore, Lowering
from minigraph.core.graph.region_roles import RegionRoles
from minigraph.core.graph.sizes import Dim
from minigraph.core.graph.spec import Spec
from minigraph.core.graph.splits import Split

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Sample:
    """One valid call of an op, from which the generic tests make operands in each accepted dtype.

    An operand is a shape, to be filled with values from `domain`; or an array, used as it is.
    """

    def __init__(self, *operands: Any, domain: tuple[float, float] = (-4, 4), **attrs: Any) -> None:
        self.operands, self.domain, self.attrs = operands, domain, attrs


# `Tensor` is defined above this layer. What a rule returns for it may also be a number or an array.
Traced: TypeAlias = Any
# An operand's cotangent, None for zero, or a function that gives either and is called if needed.
Cotangent: TypeAlias = Traced | Callable[[], Traced] | None
# One result, a tuple of them, or NotImplemented, which leaves these operands to the kernel.
Rewritten: TypeAlias = Traced | tuple[Traced, ...] | NotImplementedType
Inferred: TypeAlias = "Sequence[Dim | None]"  # None is a size that only the kernel can tell


class GradientRule(Protocol):
    """Gives a `Cotangent` for each operand. Broadcasting and promotion are undone for it.

    With several outputs, the first two arguments are tuples, with None for an unused output.
    """

    def __call__(
        self, cotangent: Traced, output: Traced, /, *operands: Any, **attrs: Any
    ) -> Cotangent | Sequence[Cotangent]: ...


class WriteBack(Protocol):
    """Gives what the operand of a view holds after the view is given a new value."""

    def __call__(self, operand: Traced, new: Traced, /, *args: Any, **attrs: Any) -> Traced: ...


class OnnxRule(Protocol):
    """Gives the result from real operands. `node("Sin", x)` makes an elementwise ONNX node."""

    def __call__(self, node: Callable[..., Traced], /, *operands: Any, **attrs: Any) -> Traced: ...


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
    # The dtypes that may be passed, and that promotion may give; other families for particular
    # operands; narrower families under the named profiles.
    dtypes: dt.Family = dt.ALL
    operand_dtypes: Mapping[str, dt.Family] = field(default_factory=dict)
    profiles: Mapping[str, dt.Family] = field(default_factory=dict)

    # From a `Spec` for each operand. With several outputs, both return a list.
    infer_shape: Callable[..., Inferred | Sequence[Inferred]]
    infer_dtype: Callable[..., dt.DType | Sequence[dt.DType]]
    # Binds a new symbol: the result is a 0-d integer below this limit.
    size_limit: Callable[..., Dim] | None = None
    # Whether the kernel can refuse its operands' values, as it does an index out of range.
    can_fail: Callable[..., bool] | None = None
    # The op does nothing if its first operand, a 0-d bool, is true. If not, its kernel raises.
    is_check: bool = False

    # From NumPy arrays. Only a view may return its operand's memory.
    kernel: Callable[..., ArrayLike | tuple[ArrayLike | None, ...]]
    # The kernel takes `wanted`, a flag for each output, and may return None for the others.
    skips_outputs: bool = False
    # A kernel that leaves its result in the first operand, for when nothing else needs that.
    overwriting_kernel: Callable[Concatenate[dt.Array, ...], dt.Array] | None = None
    # The kernel's nanoseconds per float32 element, which decide when threads pay. 0: never split.
    cost: float = 0.3
    # The kernel fills the cores by itself, as BLAS does, so no step should run beside it.
    uses_all_cores: bool = False
    # The kernel may be run ahead of time on constants. Not so one that may never end.
    folds: bool = True

    # How it becomes native code. Without one, and unless it is rewritten, its kernel is called.
    lowering: Lowering | None = None
    # The op written in other ops, from tensors. The native backend, Dask and ONNX export use it.
    lower: Callable[..., Rewritten] | None = None
    # As `lower`, but only for native code, so it may use loops, checks and sizes read from data.
    # It also gets `repeated`, which says whether the node is inside a loop.
    native_form: Callable[..., Rewritten] | None = None
    write_back: WriteBack | None = None  # a view without one is read-only
    # How it runs on Dask's chunks, from the specs of its first result and its operands. By default
    # that follows from an index map, an elementwise kind or `lower`; other ops get whole operands.
    split: Callable[Concatenate[Spec, ...], Split] | None = None

    grad: GradientRule | None = None
    # The rule gets tuples even for one output, and `needed`, a flag for each operand.
    grad_takes_all: bool = False
    # Forward mode is derived from `grad`. Three kinds of op can do better. One is linear in its
    # operands, indices aside, so it is applied to their tangents; this may depend on attributes.
    linear: bool | Callable[..., bool] = False
    bilinear: bool = False  # a product, which is linear in each of its two operands
    # The third has regions: (op, operands, tangents, a flag for each output whose tangent is
    # wanted) -> the outputs and their tangents, computed together. None is a tangent of zero.
    jvp: Callable[..., tuple[list[Traced], list[Traced | None]]] | None = None
    # How `vmap` calls it, where its kind and its `split` do not tell: see `core/batching/rules.py`.
    batch: Callable[[Any], Any] | None = None
    # For an op with regions, from its attributes: which value is a carry, an index, and so on.
    region_roles: Callable[..., RegionRoles] | None = None

    # The names under `numpy` that call it when they are given a tensor, and what they call if that
    # is not the op's own function.
    numpy: tuple[str, ...] = ()
    numpy_function: Callable[..., Traced] | None = None
    onnx: OnnxRule | None = None

    # The most that a real result is off, in units in the last place. 0 is exact; None depends on
    # the data, as `doc` then says.
    ulps: float | None = 0
    samples: Sequence[Sample] = ()
    built_in: bool = True

    @property
    def is_index_map(self) -> bool:
        return type(self.lowering) is AsIndexMap

    @property
    def is_slice_store(self) -> bool:
        return type(self.lowering) is AsSliceStore

    def is_linear(self, attrs: Mapping[str, Any]) -> bool:
        return self.linear(**attrs) if callable(self.linear) else self.linear or self.kind == "view"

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
BY_NUMPY_NAME: dict[str, Op] = {}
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
    assert BY_NUMPY_NAME.keys().isdisjoint(op.numpy), f"another op has a name among {op.numpy}"
    BY_NUMPY_NAME.update(dict.fromkeys(op.numpy, op))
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


def numpy_function_of(op: Op) -> Callable[..., Any]:
    """What the op's names under `numpy` call."""
    return op.numpy_function or FUNCTIONS[op.name]
