"""Opens regions: normalises control flow for the native backend.

Afterwards every loop is a `loop`, and all blocks share one set of symbols, each with its range. Ops
that have a native form are written in it. A condition on sizes is dropped where the ranges prove
it, and is otherwise a check of its own, which stays where the program had it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import Error
from minigraph.core.base.locations import Location
from minigraph.core.base.mode import in_mode
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import sizes_in, with_sizes
from minigraph.core.graph.conditions import Condition, require_equal
from minigraph.core.graph.inference import InferredCall, infer
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code
from minigraph.core.graph.lowering import AsIndexMap, AsRoutine
from minigraph.core.graph.registry import Op, get_op
from minigraph.core.graph.sizes import (
    Dim,
    Shape,
    never_negative,
    same,
    same_shape,
    symbol,
    symbols_in,
)
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.graph.substitution import substitute
from minigraph.core.runtime.interpreter import blame, evaluate, foldable
from minigraph.core.tensors.dispatch import call_rule
from minigraph.core.tracing.loops import INDEX, TRUE, Counter
from minigraph.core.tracing.replay import replay, sizes_from
from minigraph.executor.passes.masks import fuse_masks
from minigraph.executor.passes.ranges import Ranges
from minigraph.executor.passes.scopes import ENCLOSING, OpenBuilder, symbols_of
from minigraph.ops.casts import SIZE
from minigraph.ops.checks.assertions import CHECK, GUARD
from minigraph.ops.checks.positions import LARGEST_COUNT, POSITION
from minigraph.ops.control.counted_loops import LOOP
from minigraph.ops.control.structured import varying_axes
from minigraph.ops.creation import UNFILLED
from minigraph.ops.reshaping import RESHAPE
from minigraph.ops.shapes import first_dtype, given_shape
from minigraph.ops.views import BROADCAST_TO, FULL

Sizes = dict[Hashable, Any]
Round = Callable[[Dim, Sequence[Value]], Sequence[Value]]  # (index, carry) -> goes on, and carry

# The same elements, under other names for sizes that a check has found equal.
_RELABEL = Op(
    name="reshape",
    kind="view",
    attrs=BROADCAST_TO.attrs,
    infer_shape=given_shape,
    infer_dtype=first_dtype,
    kernel=lambda x, shape: x,
    lowering=AsIndexMap(lambda index, x, unravel, shape: index),
    write_back=lambda x, new, shape: new,
)


@dataclass(frozen=True, eq=False, repr=False)
class Blamed:
    """The node whose conditions a check stands for."""

    node: Node

    def __repr__(self) -> str:
        return self.node.op.name


# A node that is nothing but its conditions.
REQUIRE = Op(
    name="require",
    operands=(),
    infer_shape=lambda **_: (),
    infer_dtype=lambda **_: dt.bool_,
    kernel=lambda **_: np.array(True),
    lowering=AsRoutine("nothing"),
    folds=False,
)


def open_regions(block: Block) -> Block:
    if not any(
        node.binds or node.op.native_form or node.pinned or node.regions for node in block.nodes
    ):
        return block
    opener = _Opener(block)
    outputs = opener.inline(block, block.inputs)
    return Block(block.inputs, tuple(opener.nodes), outputs)


@cache
def _named(op: Op, name: str) -> Op:
    return replace(op, name=name)


@dataclass
class _Scope:
    """A block that is being written, and the symbols of its own that its regions have used."""

    nodes: list[Node] = field(default_factory=list)
    wanted: dict[Value, None] = field(default_factory=dict)
    checked: set[tuple[Dim, Dim, bool]] = field(default_factory=set)
    repeats: bool = False


class _Opener(OpenBuilder):
    def __init__(self, block: Block) -> None:
        super().__init__()
        self.adopt_symbols(block.inputs)
        self._fed = frozenset(self.binders)
        self._scopes, self._ranges = [_Scope(self.nodes)], Ranges()
        self._level: dict[Hashable, int] = dict.fromkeys(self._fed, 0)

    def _symbol_prefix(self) -> str:
        return "?#"

    def _fresh_symbol(self, limit: float = math.inf) -> str:
        self._level[name := super()._fresh_symbol(limit)] = len(self._scopes) - 1
        return name

    def _binder(self, name: Hashable) -> Value:
        if name in self._fed:
            return ENCLOSING
        if (level := self._level[name]) == len(self._scopes) - 1:
            return self.binders[name]
        self._scopes[level].wanted[self.binders[name]] = None
        return ENCLOSING

    def inline(self, block: Block, operands: Sequence[Value]) -> tuple[Value, ...]:
        """Write the block's nodes here."""
        block = remove_dead_code(fuse_masks(block))
        sizes = self._sizes(block, operands)

        def place(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            conditions = tuple(
                each._replace(
                    left=substitute(each.left, sizes), right=substitute(each.right, sizes)
                )
                for each in node.conditions
            )
            node = node._replace(inputs=inputs, conditions=conditions)
            try:
                return self._node(node)
            except Error as error:
                if len(self._scopes) == 1:
                    raise
                return self._failing(node, blame(error, node), sizes)

        return replay(block, operands, place, sizes)

    def _sizes(self, block: Block, operands: Sequence[Value]) -> Sizes:
        sizes = sizes_from(block.inputs, operands)
        for value, operand in zip(block.inputs, operands, strict=True):
            if value.symbol is not None and value.symbol not in sizes:
                if (node := self.producer_of(operand)) and node.op is SIZE:
                    sizes[value.symbol] = node.attrs["size"]
                else:
                    [bound] = self.emit(POSITION, [operand], {"size": LARGEST_COUNT, "step": 1})
                    [sizes[value.symbol]] = bound.sizes
        return sizes

    def _failing(self, node: Node, error: Exception, sizes: Sizes) -> list[Value]:
        """Turn a compile-time error in a region into a run-time one: the region may never run."""
        attrs = {"error": error, "args": ((str(error),),)}
        self.emit(CHECK, [Value.holding(np.array(False))], attrs)
        for name in symbols_in(size for value in node.outputs for size in value.sizes):
            sizes.setdefault(name, 0)
        full = partial(self.emit, FULL)
        return [
            full([Value.holding(np.zeros((), v.dtype))], {"shape": with_sizes(v.shape, sizes)})[0]
            for v in node.outputs
        ]

    def _node(self, node: Node) -> Sequence[Value]:
        if node.op.built_in and (rewrite := getattr(self, f"_as_{node.op.name}", None)):
            self._require(node)
            return rewrite(node, **node.attrs)
        if node.op.is_index_map and node.outputs and not node.conditions and foldable(node):
            # A native form may then see that its operand is a constant, as `w.T` is.
            constant: Any = node.inputs[0].constant
            return [Value.holding(evaluate(node, [constant], {})[0].view())]
        shapes, dtypes = [v.shape for v in node.inputs], [v.dtype for v in node.inputs]
        call = infer(node.op, shapes, dtypes, node.attrs)
        if node.op is RESHAPE and _only_relabels(node):
            self._require(node)
            return [self._relabelled(node.inputs[0], node.attrs["shape"])]
        known = {each[:3] for each in node.conditions}
        more = (each for each in call.conditions if each[:3] not in known)
        fed = self._require(node._replace(conditions=(*node.conditions, *more)))
        if node.op.native_form and (outputs := self._native_form(node, call)) is not None:
            return outputs
        outputs = self.append(node.op, node.inputs, call._replace(conditions=fed))
        if node.pinned and node.op.can_fail and node.op.can_fail(**node.attrs):
            self.nodes[-1] = self.nodes[-1]._replace(pinned=True)
        if node.op.size_limit:
            self._ranges.add(outputs[0].symbol, 0, node.op.size_limit(**node.attrs) - 1)
        return outputs

    def _require(self, node: Node) -> tuple[Condition, ...]:
        """Check a node's conditions here, apart from those that a feed is checked for first."""
        at_top, checks, fed = len(self._scopes) == 1, [], []
        for each in node.conditions:
            if self._ranges.proves(each) or any(each[:3] in s.checked for s in self._scopes):
                continue
            if at_top and each.symbols <= self._fed:
                fed.append(each)
            else:
                self._scopes[-1].checked.add(each[:3])
                checks.append(each)
        if checks:
            binders = self._binders_of(side for each in checks for side in each[:2])
            done, attrs = Value(spec_of((), dt.bool_)), {"of": Blamed(node)}
            made = Node(REQUIRE, (), attrs, (done,), node.location, tuple(checks), binders)
            self.nodes.append(made._replace(pinned=True))
        return tuple(fed)

    def _relabelled(self, value: Value, shape: Shape) -> Value:
        if same_shape(value.shape, shape):
            return value
        return self.emit(_RELABEL, [value], {"shape": tuple(shape)})[0]

    def _fitted(self, value: Value, shape: Sequence[Any], node: Node) -> Value:
        """`value` with the sizes that `shape` gives, once they are checked. None is any size."""
        shape = [
            own if size is None else size for own, size in zip(value.shape, shape, strict=True)
        ]
        pending: list[Condition] = []
        with in_mode(conditions=pending):
            for actual, expected in zip(value.shape, shape, strict=True):
                require_equal(actual, expected, "a result has size {} where {} is expected")
        self._require(node._replace(conditions=tuple(pending)))
        return self._relabelled(value, tuple(shape))

    def _native_form(self, node: Node, call: InferredCall) -> Sequence[Value] | None:
        assert node.op.native_form
        form = OpenBuilder()
        form.keeps_failures = node.pinned
        names = sorted(symbols_of(node._replace(outputs=(), conditions=())), key=str)
        binders = [Value(INDEX) for _ in names]
        for value, name in zip(binders, names, strict=True):
            value.symbol = name
        inputs = [v if v.constant is not None else Value(v.spec) for v in node.inputs]
        form.adopt_symbols(binders)
        repeated = any(scope.repeats for scope in self._scopes)
        rule = partial(node.op.native_form, repeated=repeated, **node.attrs)
        if (results := call_rule(form, rule, inputs)) is None:
            return None
        nodes = [
            each._replace(op=_named(GUARD, node.op.name)) if each.op is GUARD else each
            for each in form.nodes
        ]
        sizes = [self.emit(SIZE, [], {"size": symbol(name)})[0] for name in names]
        block = Block((*binders, *inputs), tuple(nodes), tuple(results))
        outputs = self.inline(block, [*sizes, *node.inputs])
        return list(map(self._with_inferred_sizes, outputs, call.results))

    def _with_inferred_sizes(self, value: Value, inferred: Spec) -> Value:
        pairs = zip(value.shape, inferred.shape, strict=True)
        return self._relabelled(value, tuple(own if n is None else n for own, n in pairs))

    @contextmanager
    def _region(self, *, repeats: bool) -> Iterator[list[Node]]:
        self._scopes.append(_Scope(repeats=repeats))
        self.nodes = self._scopes[-1].nodes
        try:
            yield self.nodes
        finally:
            self._scopes.pop()
            self.nodes = self._scopes[-1].nodes

    def _append_regions(
        self,
        op: Op,
        operands: Sequence[Value],
        blocks: dict[str, Block],
        specs: Sequence[Any],
        location: Location,
        **attrs: Any,
    ) -> tuple[Value, ...]:
        """The blocks still read outer values directly. Those become their last inputs."""
        captured: dict[Value, None] = {}
        for block in blocks.values():
            own = {*block.inputs, *(value for node in block.nodes for value in node.outputs)}
            read = (*(value for node in block.nodes for value in node.inputs), *block.outputs)
            captured |= {v: None for v in read if v not in own and v.constant is None}
        closed = {name: b._replace(inputs=(*b.inputs, *captured)) for name, b in blocks.items()}
        wanted = self._scopes[-1].wanted
        sized_by = (*self._binders_of(sizes_in(tuple(attrs.values()))), *wanted)
        wanted.clear()
        outputs = tuple(map(self._new_value, specs))
        binds = any(value.spec is not spec for value, spec in zip(outputs, specs, strict=True))
        pinned = any(node.pinned for block in blocks.values() for node in block.nodes)
        node = Node(op, (*operands, *captured), closed | attrs, outputs, location, (), sized_by)
        self.nodes.append(node._replace(binds=binds, pinned=pinned))
        return outputs

    def _as_cond(self, node: Node, **branches: Block) -> Sequence[Value]:
        pred, *operands = node.inputs
        if pred.constant is not None:
            return self.inline(branches["if_true" if pred.constant else "if_false"], operands)
        blocks = {}
        for name, branch in branches.items():
            with self._region(repeats=False) as nodes:
                outputs = self.inline(branch, operands)
            blocks[name] = Block((), tuple(nodes), outputs)
        specs = [
            spec_of(tuple(map(self._shared_size, a.shape, b.shape)), a.dtype)
            for a, b in zip(*(block.outputs for block in blocks.values()), strict=True)
        ]
        return self._append_regions(node.op, [pred], blocks, specs, node.location)

    def _shared_size(self, a: Dim, b: Dim) -> Dim | None:
        outer = all(self._level[name] < len(self._scopes) for name in symbols_in([a]))
        return a if outer and same(a, b) else None

    def _repeat(
        self,
        node: Node,
        counter: Counter,
        operands: Sequence[Value],
        one_round: Round,
        varying: Sequence[Sequence[int]] = (),
    ) -> tuple[Value, ...]:
        """`operands` are whether to begin, and the carry."""
        start, stop, step = (counter.attrs[name] for name in ("start", "stop", "step"))
        if stop is not None and never_negative((start - stop) * step):
            return tuple(operands[1:])
        specs = [value.spec for value in operands[1:]]
        for i, axes in enumerate(varying):
            shape = tuple(None if axis in axes else n for axis, n in enumerate(specs[i].shape))
            specs[i] = spec_of(shape, specs[i].dtype)
        with self._region(repeats=True) as nodes:
            value, index = counter.bind(self)
            self._ranges.add_index(value.symbol, **counter.attrs)
            carry = list(map(self._new_value, specs))
            goes_on, *results = one_round(index, carry)
            results = [self._fitted(v, s.shape, node) for v, s in zip(results, specs, strict=True)]
        body = {"body": Block((value, *carry), tuple(nodes), (goes_on, *results))}
        op = _named(LOOP, node.op.name)
        return self._append_regions(op, operands, body, specs, node.location, **counter.attrs)

    def _as_loop(
        self, node: Node, body: Block, start: Dim, stop: Any, step: int
    ) -> Sequence[Value]:
        operands, fixed = node.inputs[: len(body.outputs)], node.inputs[len(body.outputs) :]

        def one_round(index: Dim, carry: Sequence[Value]) -> Sequence[Value]:
            return self.inline(body, [*self.emit(SIZE, [], {"size": index}), *carry, *fixed])

        counter = Counter(start, stop, step)
        return self._repeat(node, counter, operands, one_round, varying_axes(body))

    def _as_while_loop(self, node: Node, test: Block, body: Block) -> Sequence[Value]:
        fixed = node.inputs[len(body.outputs) :]

        def tested(carry: Sequence[Value]) -> Sequence[Value]:
            *written, goes_on = self.inline(test, [*carry, *fixed])
            return [goes_on, *written, *carry[len(written) :]]

        def one_round(_: Dim, carry: Sequence[Value]) -> Sequence[Value]:
            return tested(self.inline(body, [*carry, *fixed]))

        first = tested(node.inputs[: len(body.outputs)])
        return self._repeat(node, Counter(0, None), first, one_round)

    def _as_scan(
        self, node: Node, step: Block, xs: int, ys: int, length: Dim, reverse: bool
    ) -> Sequence[Value]:
        carried = len(step.outputs) - ys
        scanned, fixed = node.inputs[carried : carried + xs], node.inputs[carried + xs :]
        like_rows = [Value(spec_of(x.shape[1:], x.dtype)) for x in scanned]
        sizes = self._sizes(step, [*node.inputs[:carried], *like_rows, *fixed])
        stacks: list[Value] = []
        for y in step.outputs[carried:]:
            shape = (length, *with_sizes(y.shape, sizes))
            stacks += self.emit(UNFILLED, [], {"shape": shape, "dtype": y.dtype})

        def at(op: str, index: Dim, *operands: Value) -> Value:
            part = Node(get_op(op), operands, {"key": index}, (), node.location)
            return self._node(part)[0]

        def one_round(index: Dim, carry: Sequence[Value]) -> Sequence[Value]:
            rows = [at("slice", index, x) for x in scanned]
            results = self.inline(step, [*carry[:carried], *rows, *fixed])
            pairs = zip(carry[carried:], results[carried:], strict=True)
            return [TRUE, *results[:carried], *(at("update_slice", index, *pair) for pair in pairs)]

        counter = Counter(length - 1, -1, -1) if reverse else Counter(0, length)
        return self._repeat(node, counter, [TRUE, *node.inputs[:carried], *stacks], one_round)


def _only_relabels(node: Node) -> bool:
    """Whether a reshape demands of each axis that it keep its size."""
    old, new = node.inputs[0].shape, node.attrs["shape"]
    equal = {each[:2] for each in node.conditions if each.equal}
    return len(old) == len(new) and all(
        same(a, b) or (a, b) in equal for a, b in zip(old, new, strict=True)
    )
