"""minigraph's namespace, with every call traced and run on the native backend.

The Array API's public test suite exercises only eager code. Pointed at this module, it exercises
inference and the compiler too; docs/array-api.md has the command.
"""

import functools
import inspect
import types

import minigraph as mg
from minigraph.core.base.mode import is_tracing

# These answer questions about dtypes and shapes, or are about the memory of their operand.
_NOT_COMPUTATIONS = {
    *("can_cast", "finfo", "iinfo", "isdtype", "result_type", "broadcast_shapes"),
    *("asarray", "from_dlpack", "__array_namespace_info__"),
}
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OPERATORS = [
    *(prefix + name for name in _BINARY.split() for prefix in ("", "r", "i")),
    *("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "getitem", "setitem"),
]


def _traced(function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        if is_tracing():
            return function(*args, **kwargs)
        # The extra tensor makes the results tensors, even for a function such as `zeros`.
        compiled = mg.jit(lambda _, args, kwargs: function(*args, **kwargs))
        return compiled(mg.asarray(0), args, kwargs)

    return call


def _traced_operator(function):
    through_graph = _traced(function)

    @functools.wraps(function)
    def call(x, *args):
        # The suite reads every element of every result in this way, to check it.
        key = args[0] if function.__name__ == "getitem" else None
        element = {type(i) for i in (key if type(key) is tuple else (key,))} <= {int}
        return function(x, *args) if element else through_graph(x, *args)

    return call


def _members(module):
    for name in dir(module):
        member = getattr(module, name)
        if inspect.ismodule(member) and name in ("linalg", "fft"):
            yield name, types.SimpleNamespace(**dict(_members(member)))
        elif inspect.isfunction(member) and name not in _NOT_COMPUTATIONS:
            yield name, _traced(member)
        elif not name.startswith("_"):
            yield name, member


globals().update(_members(mg))  # which hides built-ins such as `all` from the functions above
__array_api_version__ = mg.__array_api_version__
__array_namespace_info__ = mg.__array_namespace_info__
for _name in _OPERATORS:
    setattr(mg.Tensor, f"__{_name}__", _traced_operator(getattr(mg.Tensor, f"__{_name}__")))
