"""From a document to a graph. Native code runs on its shapes, so every node is inferred again.

Run a decoder with `quietly`.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import GraphFileError
from minigraph.core.base.locations import Location, SavedLocation
from minigraph.core.base.mode import set_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.inference import InferredCall, infer
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.registry import Op, get_op, list_ops
from minigraph.core.graph.sizes import Size, differ, limit_of, symbol_name, symbols_in
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.state import State
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.cells import store
from minigraph.core.tracing.loops import INDEX, index_range
from minigraph.files.archive import VERSION
from minigraph.files.attributes import AttributeDecoder
from minigraph.files.conditions import read_condition
from minigraph.files.fields import dtype_named, entry, expect, fields, inside
from minigraph.files.sizes import SizeDecoder
from minigraph.files.states import read_states
from minigraph.ops.checks.assertions import CHECK
from minigraph.ops.checks.positions import POSITION
from minigraph.ops.control.counted_loops import LOOP

LARGEST_SIZE = 2**63 - 1

_SECTIONS = ("user_ops", "sizes", "sources", "inputs", "states", "nodes", "outputs", "writes")
_NODE = {
    "op": object,
    "inputs": list,
    "outputs": list,
    "source": int,
    "attrs": (dict, {}),
    "conditions": (list, []),
    "regions": (dict, {}),
    "no_grad": (bool, False),
    "pinned": (bool, False),
}


class _ScopeBuilder(Builder):
    """The graph or one of its regions, whose new symbols have the names that the file gives."""

    def __init__(self) -> None:
        super().__init__()
        self.values: list[Value] = []
        self.names: Iterator[Hashable] = iter(())
        self._named: set[Hashable] = set()

    def _fresh_symbol(self, limit: float = math.inf) -> Any:
        if (name := next(self.names, None)) is None or name in self._named:
            raise GraphFileError("a size that depends on the data must be a new symbol")
        _require_room(name, limit)
        self._named.add(name)
        return name

    def require_bound(self, sizes: Iterable[Any]) -> None:
        if unbound := [name for name in symbols_in(sizes) if name not in self.binders]:
            raise GraphFileError(f"nothing gives the size {min(map(str, unbound))}")


class Decoder:
    def __init__(self, arrays: Sequence[dt.Array]) -> None:
        self._arrays = arrays
        self._taken: set[int] = set()
        self._constants: dict[int, Value] = {}

    def graph(self, document: Any) -> Builder:
        self._version, user_ops, sizes, sources, inputs, states, nodes, outputs, writes = fields(
            document, version=(int, VERSION), **dict.fromkeys(_SECTIONS, list)
        )
        self._user_ops = _registered(user_ops)
        self._sizes = SizeDecoder(sizes)
        self._attributes = {
            built_in: AttributeDecoder(self._sizes, self._take_array, plain=built_in)
            for built_in in (False, True)
        }
        with inside("sources"):
            self._sources = list(map(_source, sources))
        scope = _ScopeBuilder()
        for number, item in enumerate(inputs):
            with inside(f"input {number}"):
                self._input(scope, item)
        cells = list(map(scope.cell_of, read_states(states, scope.labels, self._state_data)))
        scope.values += [cell.value for cell in cells]
        self._nodes(scope, nodes)
        with inside("outputs"):
            for name, value in (fields(item, name=str, value=object) for item in outputs):
                scope.add_output(name, self._value(scope, value))
        with inside("writes"):
            for number, value in (fields(item, state=int, value=object) for item in writes):
                cell, new = entry(cells, number, "state"), self._value(scope, value)
                if new.spec != cell.value.spec:
                    raise GraphFileError(f"state {number} is {cell.value.spec}, not {new.spec}")
                store(cell, new)
        return scope

    def _take_array(self, index: Any) -> dt.Array:
        """An array has one owner, or a write to a state could change a constant."""
        array = entry(self._arrays, index, "array")
        if index in self._taken:
            raise GraphFileError(f"array {index} is used for two things")
        self._taken.add(index)
        return array

    def _state_data(self, given: Any) -> dt.Array | State:
        return self._take_array(*fields(given, array=int))

    def _spec(self, dtype: str, shape: list[Any]) -> Spec:
        spec = Spec(list(map(self._sizes.read, shape)), dtype_named(dtype))
        if any(type(size) is int and size > LARGEST_SIZE for size in spec.shape):
            raise GraphFileError(f"a size is above the limit of {LARGEST_SIZE}")
        return spec

    def _declared(self, item: Any) -> Value:
        dtype, shape, name = fields(item, dtype=str, shape=list, symbol=(str, None))
        value = Value(self._spec(dtype, shape))
        if name is not None:
            if value.spec != INDEX:
                raise GraphFileError(f"only a 0-d int64 binds a symbol, not {value.spec}")
            value.symbol = symbol_name(self._sizes.read(name))
        return value

    def _input(self, scope: _ScopeBuilder, item: Any) -> None:
        name, dtype, shape, behind_backward = fields(
            item, name=str, dtype=str, shape=list, behind_backward=(bool, False)
        )
        spec = self._spec(dtype, shape)
        for each in symbols_in(spec.shape):
            _require_room(each, math.inf)
        scope.values.append(value := scope.add_input(name, spec))
        if behind_backward:
            scope.behind_backward.add(value)

    def _value(self, scope: _ScopeBuilder, given: Any) -> Value:
        if type(given) is dict:
            index, name = fields(given, array=int, name=(str, None))
            if index not in self._constants:
                self._constants[index] = Value.holding(self._take_array(index), name)
            return self._constants[index]
        if type(given) is int and given >= len(scope.values):
            raise GraphFileError(
                f"value {given} is not made before it is used: there is a cycle, or a node is "
                "missing or out of order"
            )
        return entry(scope.values, given, "value")

    def _nodes(self, scope: _ScopeBuilder, items: list[Any]) -> None:
        for number, item in enumerate(items):
            name = item.get("op") if type(item) is dict else None
            with inside(f"node {number} ({name!r:.60})" if type(name) is str else f"node {number}"):
                self._node(scope, *fields(item, **_NODE))

    def _node(self, scope: _ScopeBuilder, name: Any, *parts: Any) -> None:
        operands, outputs, source, attrs, conditions, regions, no_grad, pinned = parts
        op, inputs = self._op(name), [self._value(scope, each) for each in operands]
        attrs = {key: self._attribute(op, value) for key, value in attrs.items()}
        for key, region in regions.items():
            with inside(f"region {key!r}"):
                attrs[key] = self._region(*fields(region, inputs=list, nodes=list, outputs=list))
        call = infer(op, [v.shape for v in inputs], [v.dtype for v in inputs], attrs)
        if list(call.dtypes) != [value.dtype for value in inputs]:
            got = ", ".join(dt.name_of(value.dtype) for value in inputs)
            raise GraphFileError(f"its operands are {got}, which would have to be cast first")
        declared = list(map(self._declared, outputs))
        if old_position := self._version == 1 and op is POSITION:
            declared = list(map(_as_position, declared))
        scope.names = iter(_new_symbols(call, declared))
        saved = [read_condition(each, self._sizes) for each in conditions]
        scope.require_bound(size for each in saved for size in (each.left, each.right))
        set_mode(gradients=not no_grad)
        location = entry(self._sources, source, "source")
        results = scope.append(op, inputs, _demanding(call, saved), location)
        if regions.keys() != scope.nodes[-1].regions.keys() or (regions and not op.built_in):
            raise GraphFileError("it cannot have these regions")
        if [value.symbol for value in declared] != [value.symbol for value in results]:
            raise GraphFileError("its results do not bind the symbols that the file says")
        scope.require_bound(size for value in (*declared, *results) for size in value.shape)
        _require_sound(scope.nodes[-1])
        if pinned:
            scope.nodes[-1] = scope.nodes[-1]._replace(pinned=True)
        if old_position:
            filler, shape = Value.holding(np.array(False)), (*results[0].sizes, 0)
            results = scope.emit(get_op("full"), [filler], {"shape": shape}, location)
        scope.values += results

    def _op(self, name: Any) -> Op:
        if expect(name, str, "op") == "callback":
            raise GraphFileError("a file cannot hold a callback")
        try:
            op = get_op(name)
        except LookupError:
            raise GraphFileError("unknown op; a newer minigraph may have written it") from None
        if op.built_in == (name in self._user_ops):
            saved, here = ("a user's", "built in") if op.built_in else ("built in", "a user's")
            raise GraphFileError(f"the op was {saved} when it was saved, but is {here} here")
        return op

    def _attribute(self, op: Op, given: Any) -> Any:
        return self._attributes[op.built_in].read(given)

    def _region(self, inputs: list[Any], nodes: list[Any], outputs: list[Any]) -> Block:
        scope = _ScopeBuilder()
        scope.values += (parameters := tuple(map(self._declared, inputs)))
        scope.adopt_symbols(parameters)
        scope.require_bound(size for value in parameters for size in value.shape)
        self._nodes(scope, nodes)
        return Block(parameters, tuple(scope.nodes), tuple(self._value(scope, v) for v in outputs))


def _registered(names: list[Any]) -> set[str]:
    wanted = {expect(name, str, "the name of a user's op") for name in names}
    if missing := wanted and wanted.difference(list_ops()):
        raise GraphFileError(
            f"a user's op must be registered with mg.register_op before its file loads, and these "
            f"are not: {', '.join(map(repr, sorted(missing)))}"
        )
    return wanted


def _source(item: Any) -> Location:
    file, line, text, op = fields(item, file=str, line=int, text=str, gradient_of=(str, ""))
    return SavedLocation.of(Location(file, line, op), text)


def _require_room(name: Hashable, limit: float) -> None:
    """Sizes are simplified by the limit in a symbol's name, so that must be true."""
    if limit_of(name) < limit:
        raise GraphFileError(f"nothing keeps the size {name!r} below the limit in its name")


def _require_sound(node: Node) -> None:
    """Check what inference takes on trust from a trace."""
    if node.op is CHECK:
        _require_message(node.attrs, len(node.inputs) - 1)
    elif node.op is LOOP:
        body, start, stop, step = (node.attrs[n] for n in ("body", "start", "stop", "step"))
        index, *others = body.inputs
        if not symbols_in((start, stop)):
            _require_room(index.symbol, index_range(start, stop, step)[1] + 1)
        if index.symbol in symbols_in(size for value in others for size in value.sizes):
            raise GraphFileError("the index must bind a symbol of its own")


def _require_message(attrs: Mapping[str, Any], shown: int) -> None:
    """Validate the message of a `check`, which inference ignores and only a failure formats."""
    args = attrs["args"]
    if type(args) not in (tuple, list) or any(type(each) not in (tuple, list) for each in args):
        raise GraphFileError("args must hold the pieces of each of the error's arguments")
    slots = [piece for pieces in args for piece in pieces if type(piece) is list]
    if len(slots) > shown or not all(map(_is_slot, slots)):
        raise GraphFileError("a piece of args shows no operand, or shows it in an unknown way")
    if type(attrs["own"]) is not bool:
        raise GraphFileError("own must be a boolean")


def _is_slot(piece: list[Any]) -> bool:
    match piece:
        case [_] | [_, "" | "s" | "r" | "a", str()]:
            return True
    return False


def _as_position(old: Value) -> Value:
    """In version 1, `position` gave an empty array whose length was the symbol."""
    if old.dtype != dt.bool_ or old.spec.ndim != 2 or differ(old.shape[1], 0):
        raise GraphFileError(f"the file says that it gives ({old.spec}), not an empty array")
    value = Value(INDEX)
    value.symbol = symbol_name(old.shape[0])
    return value


def _new_symbols(call: InferredCall, values: Sequence[Value]) -> list[Hashable]:
    """What the file calls the sizes that inference leaves open. The others must agree with it."""
    declared = [value.spec for value in values]
    is_complete = declared and len(declared) == len(call.results)
    if not is_complete or any(map(_clash, call.results, declared)):
        said, found = (", ".join(map(str, specs)) for specs in (declared, call.results))
        raise GraphFileError(f"the file says that it gives ({said}), but it gives ({found})")
    return [
        symbol_name(name)
        for result, spec in zip(call.results, declared, strict=True)
        for size, name in zip(result.shape, spec.shape, strict=True)
        if size is None
    ] + [value.symbol for value in values if value.symbol is not None]


def _clash(inferred: Spec, declared: Spec) -> bool:
    """Two forms of a symbolic size may be equal, and another release may prefer the other."""
    if (inferred.dtype, inferred.ndim) != (declared.dtype, declared.ndim):
        return True
    return inferred != declared and any(
        isinstance(a, Size) != isinstance(b, Size) or differ(a, b)
        for a, b in zip(inferred.shape, declared.shape, strict=True)
        if a is not None
    )


def _demanding(call: InferredCall, saved: list[Condition]) -> InferredCall:
    """The file can add conditions, or word them, but take none away."""
    if not saved:
        return call
    known = {each[:3] for each in saved}
    return call._replace(conditions=(*saved, *(c for c in call.conditions if c[:3] not in known)))
