"""Attributes in a document: JSON's own null, booleans, numbers and strings, or `{kind: data}`."""

import importlib
import math
import struct
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.base.errors import GraphFileError
from minigraph.core.base.explain import describe
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.graph.spec import Spec
from minigraph.files.fields import dtype_named, expect, fields, tagged
from minigraph.files.sizes import SizeDecoder, SizeEncoder

_COLLECTIONS = {"tuple": tuple, "list": list, "set": set, "frozenset": frozenset}
_SPANS = {"slice": slice, "range": range}
_PYTHON_TYPES = {"bool": bool, "int": int, "float": float, "complex": complex}
# A file can name a ufunc of these modules, and nothing else that can be called.
_UFUNC_MODULES = ("numpy", "scipy.special")
# What built-in ops hold. Their checks would unroll a range, or an array, of any length.
_PLAIN_KINDS = ("tuple", "list", "slice", "size", "dtype", "float", "complex", "scalar", "ufunc")


class UnsavableError(GraphFileError):
    """A value that has no form in a document."""


class AttributeEncoder:
    def __init__(self, sizes: SizeEncoder, add_array: Callable[[dt.Array], int]) -> None:
        self._sizes, self._add_array = sizes, add_array

    def write(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind in _COLLECTIONS.values():
            items = list(map(self.write, value))
            return {kind.__name__: items if kind in (tuple, list) else sorted(items, key=repr)}
        if kind in _SPANS.values():
            return {kind.__name__: [self.write(n) for n in (value.start, value.stop, value.step)]}
        if kind is dict:
            return {"dict": [[self.write(key), self.write(item)] for key, item in value.items()]}
        if kind is Size:
            return {"size": self._sizes.write(value)}
        if kind is Spec:
            shape = self.write(value.shape)
            return {"spec": {"dtype": dt.name_of(value.dtype), "shape": shape}}
        if kind is float:
            return {"float": struct.pack(">d", value).hex()}
        if kind is complex:
            return {"complex": [self.write(value.real), self.write(value.imag)]}
        if kind is bytes:
            return {"bytes": value.hex()}
        if value is Ellipsis:
            return {"ellipsis": None}
        if kind is type and value in _PYTHON_TYPES.values():
            return {"python_type": value.__name__}
        return self._write_numpy(value)

    def _write_numpy(self, value: Any) -> Any:
        if isinstance(value, np.dtype) and dt.within(value, dt.ALL) and value.isnative:
            return {"dtype": dt.name_of(value)}
        if isinstance(value, type) and issubclass(value, np.generic) and value.__name__ in dt.ALL:
            return {"scalar_type": value.__name__}
        if isinstance(value, np.generic) and dt.within(value.dtype, dt.ALL):
            return {"scalar": self._add_array(np.asarray(value))}
        if type(value) in (np.ndarray, np.memmap) and dt.within(value.dtype, dt.ALL):
            return {"array": self._add_array(np.asarray(value, dt.as_dtype(value.dtype)))}
        if isinstance(value, np.ufunc):
            name = value.__name__
            for module in _UFUNC_MODULES:
                if getattr(sys.modules.get(module), name, None) is value:
                    return {"ufunc": {"module": module, "name": name}}
        raise UnsavableError(f"a file cannot hold {describe(value)}, a {type(value).__name__}")


class AttributeDecoder:
    def __init__(
        self, sizes: SizeDecoder, take_array: Callable[[Any], dt.Array], *, plain: bool
    ) -> None:
        self._sizes, self._take_array, self._plain = sizes, take_array, plain

    def read(self, given: Any) -> Any:
        if type(given) not in (dict, list):
            return given
        kind, data = tagged(given)
        if self._plain and kind not in _PLAIN_KINDS:
            raise GraphFileError(f"no built-in op takes an attribute of the kind {kind!r}")
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self._items(data))
        if kind in _SPANS:
            return _SPANS[kind](*self._items(data, 3))
        match kind:
            case "dict":
                return dict(self._items(pair, 2) for pair in expect(data, list, kind))
            case "size":
                return self._sizes.read(data)
            case "spec":
                dtype, shape = fields(data, dtype=str, shape=dict)
                return Spec(self.read(shape), dtype_named(dtype))
            case "float":
                return struct.unpack(">d", bytes.fromhex(data))[0]
            case "complex":
                return complex(*self._items(data, 2))
            case "bytes":
                return bytes.fromhex(data)
            case "ellipsis":
                return Ellipsis
            case "python_type":
                return _PYTHON_TYPES[data]
            case "dtype":
                return dtype_named(data)
            case "scalar_type":
                return dtype_named(data).type
            case "scalar":
                return self._take_array(data).reshape(())[()]
            case "array":
                return self._take_array(data)
            case "ufunc":
                return _ufunc(*fields(data, module=str, name=str))
        raise GraphFileError(f"unknown kind of attribute {kind!r}")

    def _items(self, given: Any, count: int | None = None) -> list[Any]:
        if count not in (None, len(expect(given, list, "the data of an attribute"))):
            raise GraphFileError(f"expected {count} items, not {len(given)}")
        return list(map(self.read, given))


def _ufunc(module: str, name: str) -> np.ufunc:
    if module not in _UFUNC_MODULES:
        raise GraphFileError(f"a ufunc must be from {' or '.join(_UFUNC_MODULES)}, not {module!r}")
    try:
        found = vars(importlib.import_module(module)).get(name)
    except ImportError:
        raise GraphFileError(f"it needs {module}.{name}: pip install scipy") from None
    if not isinstance(found, np.ufunc):
        raise GraphFileError(f"{module} has no ufunc named {name!r}")
    return found
