"""minigraph: array ops that run eagerly, or as a graph of fused native kernels."""

import importlib as _importlib
import os as _os
import typing as _typing

# In a checkout, `ops` and `executor` lie beside this folder. A wheel has them inside it, and must
# not look beside itself, where another project's `ops` may be.
if not _os.path.isdir(_os.path.join(__path__[0], "ops")):
    __path__.append(_os.path.dirname(__path__[0]))

from minigraph import moved, random
from minigraph.core import __version__
from minigraph.core.base.errors import (
    AttrError,
    DTypeError,
    Error,
    FeedError,
    GraphFileError,
    ShapeError,
    TraceError,
)
from minigraph.core.gradients.parameter import Parameter
from minigraph.core.graph import registry as _registry
from minigraph.core.graph.dtypes import named as _dtype
from minigraph.core.graph.profiles import dtype_profile
from minigraph.core.graph.registry import get_op, list_ops
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.tensor import Tensor
from minigraph.front import methods as _methods
from minigraph.front import operators as _operators
from minigraph.ops.arithmetic import (
    abs,
    add,
    divide,
    maximum,
    minimum,
    multiply,
    negative,
    positive,
    sign,
    sqrt,
    square,
    subtract,
)
from minigraph.ops.arrangement import windows as _windows
from minigraph.ops.arrangement.data_types import can_cast, finfo, iinfo, isdtype, result_type
from minigraph.ops.arrangement.inspection import __array_namespace_info__
from minigraph.ops.arrangement.padding import pad
from minigraph.ops.arrangement.reordering import flip, roll, unstack
from minigraph.ops.arrangement.repeating import meshgrid, repeat, tile
from minigraph.ops.arrangement.triangles import tril, triu
from minigraph.ops.casts import asarray, astype, from_dlpack
from minigraph.ops.comparison import (
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    not_equal,
    where,
)
from minigraph.ops.complex_parts import conj, imag, real
from minigraph.ops.control import counted_loops as _counted_loops  # registers the op `loop`
from minigraph.ops.control.branches import cond
from minigraph.ops.control.callbacks import callback
from minigraph.ops.control.scans import scan
from minigraph.ops.control.while_loops import while_loop
from minigraph.ops.creation import (
    arange,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from minigraph.ops.custom import register_op
from minigraph.ops.division import floor_divide, remainder
from minigraph.ops.gradient_markers import debug_nans, no_grad, stop_gradient
from minigraph.ops.indexing import flat as _flat
from minigraph.ops.indexing.taking import nonzero, take, take_along_axis
from minigraph.ops.joining import concat, stack
from minigraph.ops.linalg.matmul import matmul
from minigraph.ops.linspace import linspace
from minigraph.ops.logic import (
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
)
from minigraph.ops.maths.clipping import clip
from minigraph.ops.maths.error_function import erf
from minigraph.ops.maths.exponential import exp, expm1, sigmoid
from minigraph.ops.maths.exponential_sums import log_softmax, logsumexp, softmax
from minigraph.ops.maths.floating_point import copysign, isfinite, isinf, isnan, nextafter, signbit
from minigraph.ops.maths.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from minigraph.ops.maths.inverse_trigonometry import acos, angle, asin, atan, atan2
from minigraph.ops.maths.log_of_sum import logaddexp
from minigraph.ops.maths.logarithm import log, log1p, log2, log10, log_
from minigraph.ops.maths.power import pow
from minigraph.ops.maths.quotients import reciprocal
from minigraph.ops.maths.roots import hypot
from minigraph.ops.maths.rounding import ceil, floor, round, trunc, trunc_
from minigraph.ops.maths.trigonometry import cos, sin, sinc, sinc_, tan
from minigraph.ops.reductions.cumulative import cumulative_prod, cumulative_sum, diff
from minigraph.ops.reductions.extremes import argmax, argmin
from minigraph.ops.reductions.products import all, any, count_nonzero, prod
from minigraph.ops.reductions.totals import max, mean, min, sum
from minigraph.ops.reductions.variance import std, var
from minigraph.ops.reshaping import expand_dims, reshape, squeeze
from minigraph.ops.sorting.searching import searchsorted, top_k
from minigraph.ops.sorting.sets import (
    isin,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from minigraph.ops.sorting.sorts import argsort, sort, sort_with_indices
from minigraph.ops.views import (
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    matrix_transpose,
    moveaxis,
    permute_dims,
)

# To keep the import quick, these are loaded on first use.
if _typing.TYPE_CHECKING:
    from minigraph import dask, fft, linalg
    from minigraph.executor.executor import Executor
    from minigraph.front.gradients import grad, gradients, value_and_grad, vjp
    from minigraph.front.graph import Graph, input, load, output
    from minigraph.front.jit import jit
    from minigraph.front.tracing import trace
    from minigraph.ops.linalg.einsum import einsum
    from minigraph.ops.linalg.products import tensordot, vecdot
_HOMES = {
    "Executor": "executor.executor",
    **dict.fromkeys(("grad", "gradients", "value_and_grad", "vjp"), "front.gradients"),
    **dict.fromkeys(("Graph", "input", "load", "output"), "front.graph"),
    **dict.fromkeys(("tensordot", "vecdot"), "ops.linalg.products"),
    "einsum": "ops.linalg.einsum",
    "jit": "front.jit",
    "trace": "front.tracing",
}

_SUBMODULES = ("fft", "linalg", "nn", "optim")
_registry.LATE_MODULES += ["minigraph.fft", "minigraph.linalg"]
_registry.LATE_MODULES += [
    f"minigraph.ops.{name}"
    for name in (
        *("histograms.histogram", "indexing.complex_views", "maths.c_library", "maths.ufuncs"),
        *("random.numpy_draws", "signals.filtering", "sorting.partitions"),
        *("convolution.convolutions", "convolution.pools", "linalg.triangular"),
    )
]

__array_api_version__ = "2025.12"

bool = _dtype("bool")
int8, int16, int32, int64 = map(_dtype, ("int8", "int16", "int32", "int64"))
uint8, uint16, uint32, uint64 = map(_dtype, ("uint8", "uint16", "uint32", "uint64"))
float16, float32, float64 = map(_dtype, ("float16", "float32", "float64"))
complex64, complex128 = map(_dtype, ("complex64", "complex128"))

e = 2.718281828459045
pi = 3.141592653589793
inf = float("inf")
nan = float("nan")
newaxis = None


def __getattr__(name: str) -> _typing.Any:
    if name in _HOMES:
        globals()[name] = getattr(_importlib.import_module(f"minigraph.{_HOMES[name]}"), name)
        return globals()[name]
    # A star import must not put these two over the packages that they are named after.
    if name in _SUBMODULES or name in ("dask", "onnx"):
        return _importlib.import_module(f"minigraph.{name}")
    if name == "bfloat16":  # ml_dtypes is slow to import
        return _dtype(name)
    hint = ""
    if name in ("array", "tensor"):
        hint = "; mg.asarray makes a tensor"
    elif not name.startswith("_") and _methods.takes_tensors(name):
        hint = f"; its names are the Array API's, but np.{name} takes tensors too"
    raise AttributeError(f"module 'minigraph' has no attribute {name!r}{hint}")


_INNER = ("capture", "compat", "core", "display", "executor", "front", "moved", "ops")
__all__ = [name for name in dir() if not name.startswith("_") and name not in _INNER]
__all__ += [*_HOMES, *_SUBMODULES, "bfloat16"]


def __dir__() -> list[str]:
    return [*__all__, "dask", "onnx", "__array_api_version__", "__version__"]
