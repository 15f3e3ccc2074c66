"""`Tensor`: one class for values that exist and for values that a graph will compute."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from minigraph.core.base.errors import CallError, DTypeError, GradientError, ShapeError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located
from minigraph.core.base.mode import EAGER, current_mode, is_tracing
from minigraph.core.base.spellings import SIZE_IS_CALLED, loads_a_method
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import Array, DType
from minigraph.core.graph.ir import Dependence, Value
from minigraph.core.graph.sizes import Dim, product, same
from minigraph.core.tensors import tape
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.cells import Leaf, Place

# What a tensor would be in plain NumPy. `+=` rebinds a scalar instead of writing to it, and a
# Python number also adopts the dtype of the arrays that it meets.
ARRAY, NUMPY_SCALAR, PYTHON_NUMBER = range(3)


class Tensor:
    """An array: eager, with its data, or traced, with only a shape and a dtype.

    Make one with `asarray`, `input` or any other function.
    """

    __slots__ = ("__weakref__", "_alias", "_array", "_form", "_leaf", "_lock", "_place")
    _array: Array | None
    _place: Place | None
    _form: int
    _alias: tape.Alias | None  # an eager tensor's memory, once a view or the tape has used it
    _leaf: Leaf | None
    _lock: Any  # only a tensor that graphs may write to by reference has one: see `State`

    __array_priority__ = 100  # so that `array + tensor` comes to us

    def __init__(self, *_: Any, **__: Any) -> None:
        raise CallError(located("a Tensor is made by mg.asarray(data), not by mg.Tensor(data)"))

    @property
    def _is_tracked(self) -> bool:
        return tape.is_tracked(self)

    @property
    def _live(self) -> bool:
        """Whether graphs capture it by reference. A snapshot would lose its gradient."""
        return self._lock is not None or tape.is_tracked(self)

    @property
    def shape(self) -> tuple[Any, ...]:
        return _described(self).shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        view = self.reshape(shape, copy=False)
        self._array, self._place, self._alias = view._array, view._place, view._alias

    @property
    def dtype(self) -> DType:
        return _described(self).dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        # Once a plain int is returned, nothing can say more than that it is not callable.
        if loads_a_method(sys._getframe(1)):
            raise CallError(located(SIZE_IS_CALLED))
        return product(self.shape)

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def name(self) -> str | None:
        """The name given by `input`, if any."""
        return self._place.value.name if self._place else None

    def numpy(self) -> Array:
        """The data as a NumPy array, which shares the tensor's memory."""
        return released(self, "x.numpy()").view()

    def tolist(self) -> Any:
        return released(self, "x.tolist()").tolist()

    def item(self, /, *index: Any) -> Any:
        """One element as a Python number: the only one, or that at a flat or a full index."""
        if not index:
            return _number(self, "x.item()", released)
        key = index[0] if len(index) == 1 else index
        return (self[key] if isinstance(key, tuple) else self.flat[key]).item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self._alias is None and self._array is not None and current_mode() is EAGER:
            return np.array(self._array.view(), dtype, copy=copy)
        if is_followed(self) and self.ndim and _is_sparse_product(sys._getframe().f_back):
            return np.array(None)  # no array to SciPy, which then leaves the product to us
        return np.array(released(self, "NumPy").view(), dtype, copy=copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: Any = None,
    ) -> Any:
        return released(self, "DLPack").__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)  # DLPack's code for the CPU, and its first device

    def __bool__(self) -> bool:
        return bool(_number(self, "an `if`, `while`, `and`, `or` or bool(x)"))

    def __int__(self) -> int:
        return int(_number(self, "int(x)"))

    def __float__(self) -> float:
        return float(_number(self, "float(x)", released))

    # Without these, `math` would ask for a float, which a tensor with a gradient refuses.
    def __floor__(self) -> int:
        return math.floor(_number(self, "math.floor(x)"))

    def __ceil__(self) -> int:
        return math.ceil(_number(self, "math.ceil(x)"))

    def __complex__(self) -> complex:
        return complex(_number(self, "complex(x)", released))

    def __index__(self) -> int:
        if self.ndim or not dt.within(self.dtype, dt.INTEGER):
            raise DTypeError(located(f"only a 0-d integer is an index, not {describe(self)}"))
        return int(_number(self, "an index or a size"))

    def __hash__(self) -> int:
        if self._form == ARRAY:
            raise DTypeError(located("a tensor cannot be hashed, as a NumPy array cannot"))
        return hash(_number(self, "a dict key"))

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError(located("a 0-d tensor has no length and cannot be iterated"))
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(data_of(self == value, "`in`").any())

    def __reduce__(self) -> tuple[Any, ...]:
        return eager, (released(self, "pickle"), self._form)

    def __copy__(self) -> Tensor:
        copied: Tensor = FUNCTIONS["astype"](self, self.dtype)
        copied._form = self._form
        return copied

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.__copy__()

    def __format__(self, format_spec: str) -> str:
        if show := _shows(self):
            return show(self, "", format_spec)
        return format(_number(self, "a format"), format_spec) if format_spec else str(self)

    def __str__(self) -> str:
        return show(self, "s", "") if (show := _shows(self)) else repr(self)

    def __repr__(self) -> str:
        if show := _shows(self):
            return show(self, "r", "")
        if self._array is None:
            name = f"{self.name!r}, " if self.name else ""
            return f"Tensor({name}traced, shape={self.shape}, dtype={self.dtype})"
        shown = self._array.astype(np.float32) if self.dtype.kind == "V" else self._array
        text = np.array2string(shown, separator=", ", prefix="Tensor(")
        shape = f"shape={self.shape}, " if "..." in text or not shown.size else ""
        tracked = ", requires_grad=True" if self._lock is None and tape.is_tracked(self) else ""
        return f"Tensor({text}, {shape}dtype={self.dtype}{tracked})"

    if TYPE_CHECKING:
        # The operators and the other methods call ops, so `members.add_members` adds them.
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
        def _unary(self) -> Tensor: ...
        def _binary(self, other: Any) -> Tensor: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...
        def __eq__(self, other: Any) -> Tensor: ...  # type: ignore[override]
        def __ne__(self, other: Any) -> Tensor: ...  # type: ignore[override]

        __neg__ = __pos__ = __abs__ = __invert__ = _unary
        __getitem__ = __lt__ = __le__ = __gt__ = __ge__ = _binary
        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _binary
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _binary
        __matmul__ = __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _binary
        __rpow__ = __rmatmul__ = __rand__ = __ror__ = __rxor__ = _binary


def eager(array: Array, form: int = ARRAY) -> Tensor:
    tensor = object.__new__(Tensor)
    tensor._array, tensor._place, tensor._form = array, None, form
    tensor._alias = tensor._leaf = tensor._lock = None
    return tensor


def traced(place: Place, form: int = ARRAY) -> Tensor:
    tensor = object.__new__(Tensor)
    tensor._array, tensor._place, tensor._form = None, place, form
    tensor._alias = tensor._leaf = tensor._lock = None
    return tensor


# Code outside the core reads a tensor's fields through the functions that follow.


def is_eager(tensor: Tensor) -> bool:
    return tensor._place is None


def is_live(tensor: Tensor) -> bool:
    """Whether graphs capture it by reference: a state, or a tensor with a gradient history."""
    return tensor._live


def is_updatable(tensor: Tensor) -> bool:
    """Whether a run of a graph may write to it by reference."""
    return tensor._lock is not None


# An eager tensor's own array, with none of the checks of `data_of`. None for a traced one.
array_of: Callable[[Tensor], Array] = operator.attrgetter("_array")
# What stands behind a traced tensor. None for an eager one.
place_of: Callable[[Tensor], Place | None] = operator.attrgetter("_place")


def traced_place(tensor: Tensor) -> Place:
    assert tensor._place
    return tensor._place


def unwrapped_array(value: Any) -> Any:
    """The array of an eager tensor. Anything else is returned as it is."""
    return value._array if isinstance(value, Tensor) else value


def form_of(value: Any) -> int:
    """`ARRAY`, `NUMPY_SCALAR` or `PYTHON_NUMBER`, for a tensor or for plain data."""
    if isinstance(value, Tensor):
        return value._form
    if isinstance(value, np.ndarray | np.generic):
        return NUMPY_SCALAR if isinstance(value, np.generic) else ARRAY
    return PYTHON_NUMBER


def kind_guard(tensor: Tensor) -> Callable[[Tensor], bool]:
    """A test for tensors that a trace would take as it takes this one, shape and dtype apart."""
    form, place, lock, tracked = tensor._form, tensor._place, tensor._lock, tensor._is_tracked
    return lambda x: (
        x._form == form
        and x._place is place
        and x._lock is lock
        and (x._alias is not None and tape.is_tracked(x)) == tracked
    )


def with_form(tensor: Tensor, form: int) -> Tensor:
    """Set the form of a tensor that was just made, and return it."""
    tensor._form = form
    return tensor


def as_plain(data: Any, form: int) -> Any:
    """`data` as plain NumPy would have it: an array, a NumPy scalar or a Python number."""
    return data if form == ARRAY else data.item() if form == PYTHON_NUMBER else data[()]


def _described(tensor: Tensor) -> Array | Value:
    return tensor._place.value if tensor._place else tensor._array  # type: ignore[return-value]


def _shows(tensor: Tensor) -> Callable[[Tensor, str, str], str] | None:
    """The function that formats this tensor after the run, if the current trace has one."""
    builder, place = current_builder(), tensor._place
    if builder is None or builder.show is None or current_mode().conditions is not None:
        return None
    return builder.show if (builder.reach(place) if place else tensor._live) else None


def _is_traced_state(tensor: Tensor) -> bool:
    return tensor._live and is_tracing()


def present_place(tensor: Tensor) -> Place | None:
    """A traced tensor's place as the region being recorded sees it, which may have written it."""
    place, builder = tensor._place, current_builder()
    if place and builder and builder.depth and tensor._form == ARRAY:
        return builder.reach(place) or place
    return place


def traced_data(tensor: Tensor, most: Dependence = Dependence.STORED) -> Array | None:
    """Evaluate a traced tensor that depends on no array argument, and specialise on it."""
    if (place := present_place(tensor)) is None:
        return None
    builder, value = place.cell.builder, place.read()
    data = builder.peek(value, most)
    return builder.compute_ahead(builder, value, most) if data is None else data


def constant_data(tensor: Tensor) -> Array | None:
    """The data of a tensor that is the same on every run, for reading."""
    if (place := present_place(tensor)) is None:
        return None if _is_traced_state(tensor) else tensor._array
    return place.cell.builder.peek(place.read(), Dependence.CONSTANTS)


def data_of(tensor: Tensor, use: str) -> Array:
    """The tensor's data. A traced tensor has some only if it depends on no array input."""
    if tensor._array is not None and not _is_traced_state(tensor):
        return tensor._array
    place = tensor._place
    if (data := traced_data(tensor)) is not None:
        data = data.view()
        data.flags.writeable = False
        return data
    if place and place.cell.builder.finished:
        way_out = "Its graph is finished: fetch it with Executor.run, or return it as a result."
    else:
        way_out = (
            "Keep it a tensor, and use mg.where or mg.cond in place of a branch; or run the code "
            "that needs it as one step, with mg.callback."
        )
    raise TraceError(
        located(
            f"{use} needs the value of a traced tensor, which is known only when the graph runs."
            f"\n  tensor: {describe(tensor)}\n  {way_out}"
        )
    )


def is_followed(tensor: Tensor) -> bool:
    """Whether a graph or the tape must see what is done with it."""
    return tensor._array is None or _is_traced_state(tensor) or tensor._is_tracked


def _is_sparse_product(frame: FrameType | None) -> bool:
    """SciPy's `matrix @ x` asks `x` for nothing but its data, so only the caller tells."""
    if frame is None or frame.f_code.co_name != "_matmul_dispatch":
        return False
    return str(frame.f_globals.get("__name__")).startswith("scipy.sparse")


def released(tensor: Tensor, use: str) -> Array:
    """The data, for code that gradients cannot follow. It raises if `grad` would lose one."""
    if (differentiating := current_mode().differentiating) and current_mode().gradients:
        if place := tensor._place:
            loses = place.read() in place.cell.builder.watched
        else:
            origin = tensor._alias and tensor._alias.memory.origin
            loses = bool(
                origin and not differentiating[0] and origin.step.time >= differentiating[1]
            )
        if loses:
            raise GradientError(
                located(
                    f"{use} would cut a tensor off from its gradient.\n  tensor: {describe(tensor)}"
                    "\n  Use mg or np functions on it; or, to look at it, mg.stop_gradient(x)."
                )
            )
    return data_of(tensor, use)


def _number(tensor: Tensor, use: str, read: Callable[[Tensor, str], Array] = data_of) -> Any:
    data = read(tensor, use)
    if not same(data.size, 1):
        raise ShapeError(located(f"{use} needs a single value, but got {describe(tensor)}"))
    return data.item()
