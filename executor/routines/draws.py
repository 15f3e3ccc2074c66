"""Draws from NumPy's generators, whose state advances in place."""

import ctypes
from functools import cache, partial
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import product
from minigraph.core.graph.spec import Spec
from minigraph.executor.binding.binder import Binder
from minigraph.executor.binding.nests import copied
from minigraph.executor.commands.memory import MemRef
from minigraph.executor.commands.tree import Launch, Time
from minigraph.executor.llvm.compiler import routine
from minigraph.executor.llvm.draws import BIT_GENERATORS, OWN_DRAWS, Draw, draw_text

_EACH = Time(8, 200)  # draw
_TYPES = {dt.float64: "double", dt.int64: "i64"}
_OF_GENERATOR = (
    *("standard_normal", "standard_exponential", "standard_gamma", "standard_cauchy"),
    *("beta", "binomial", "geometric", "lognormal", "poisson"),
)
# The functions of NumPy's C API for random numbers, by method and whether it is a `RandomState`'s.
_FUNCTIONS = {(method, False): f"random_{method}" for method in _OF_GENERATOR} | {
    ("integers", False): "random_bounded_uint64_fill",
    ("randint", True): "random_bounded_uint64_fill",
    ("poisson", True): "random_poisson",
}


@cache
def _address(name: str) -> int:
    """0 if this build of NumPy does not export it."""
    function: Any = getattr(ctypes.CDLL(np.random._generator.__file__), name, None)
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def refusal(
    _: Spec, *parameters: Spec, method: str, kind: str, legacy: bool, dtype: dt.DType, **attrs: Any
) -> str:
    if kind not in BIT_GENERATORS:
        return f"{kind} runs in NumPy"
    if any(x.ndim or x.dtype not in _TYPES for x in parameters):
        return "its parameters are arrays"
    key = method, legacy
    is_known = key in OWN_DRAWS or (key in _FUNCTIONS and _address(_FUNCTIONS[key]))
    is_native = is_known and dtype in _TYPES and not attrs["options"]
    return "" if is_native else f"{method} runs in NumPy"


def bind(
    w: Binder,
    node: Node,
    state: MemRef,
    *parameters: MemRef,
    method: str,
    kind: str,
    legacy: bool,
    **_: Any,
) -> list[MemRef]:
    if not (state.is_writable and state.slot.given is None and w.scope.is_dying(state.slot)):
        state = copied(w, state, is_result=node.outputs[0] in w.results)
    result = w.new_memory(node.outputs[1])
    types = tuple(_TYPES[x.dtype] for x in parameters)
    draw = Draw(kind, method, legacy, types, _TYPES[result.dtype])
    count = product(result.shape)
    words = count, 0 if (method, legacy) in OWN_DRAWS else _address(_FUNCTIONS[method, legacy])
    pointers = state, result, *parameters
    with w.unless_empty(result.shape):
        w.emit(Launch(partial(routine, draw_text, draw), words, pointers, w.time(count, _EACH)))
    return [state, result]
