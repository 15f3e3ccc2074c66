"""`scan`: a loop over the rows of arrays that stacks its results, and its gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigraph.core.base.errors import CallError, DTypeError, ShapeError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.conditions import require_equal
from minigraph.core.graph.inference import checking
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.region_roles import RegionRoles, numbered
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.sizes import Dim, symbols_in
from minigraph.core.graph.spec import Spec, spec_of
from minigraph.core.graph.substitution import concrete
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor, eager, traced
from minigraph.core.tracing import regions
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell
from minigraph.core.tracing.loops import TRUE
from minigraph.core.tracing.regions import RegionBuilder, append_with_regions, keeps_a_check, region
from minigraph.core.tracing.replay import sizes_from
from minigraph.ops.control import batches, tangents
from minigraph.ops.control import calling_convention as convention
from minigraph.ops.control.calling_convention import default_form
from minigraph.ops.control.carry import Carry
from minigraph.ops.control.loop_gradients import loop_gradient
from minigraph.ops.control.rows import Stack, row, rows_of

_LENGTHS = "the arrays in xs must have one length, but have {} and {}"


def _in_one_step(operands: Sequence[Any], scanned: slice) -> list[Any]:
    given = list(operands)
    given[scanned] = [spec_of(x.shape[1:], x.dtype) for x in given[scanned]]
    return given


def _shapes(*operands: Spec, step: Block, xs: int, ys: int, length: Dim, reverse: bool) -> Any:
    carried = len(step.outputs) - ys
    scanned = slice(carried, carried + xs)
    if min(xs, ys, carried) < 0 or carried + xs > len(operands):
        raise ShapeError(f"xs={xs} and ys={ys} do not fit the operands and the results of step")
    for x in operands[scanned]:
        if not x.ndim:
            raise ShapeError("an array in xs is 0-d, so it has no rows")
        require_equal(length, x.shape[0], _LENGTHS)
    sizes = regions.sizes_for(step, _in_one_step(operands, scanned))
    regions.require_alike(step.outputs[:carried], step.inputs[:carried], "the carry after a step")
    known = symbols_in(size for value in step.inputs for size in value.sizes)
    if not symbols_in(size for y in step.outputs for size in y.shape) <= known:
        raise ShapeError("the shape of a result of step depends on the data")
    stacked = [(length, *regions.outer_shape(y, sizes)) for y in step.outputs[carried:]]
    return [*(x.shape for x in operands[:carried]), *stacked]


def _scan(*arrays: dt.Array, step: Any, xs: int, ys: int, length: int, reverse: bool) -> Any:
    (block, run), inputs = regions.runnable(step), list(arrays)
    carried = len(block.outputs) - ys
    scanned = slice(carried, carried + xs)
    sizes = sizes_from(block.inputs, _in_one_step(arrays, scanned))
    stacks = [
        np.empty((length, *concrete(y.shape, sizes)), y.dtype) for y in block.outputs[carried:]
    ]
    for i in range(length)[:: -1 if reverse else 1]:
        inputs[scanned] = [x[i, ...] for x in arrays[scanned]]
        results = run(inputs, sizes)
        inputs[:carried] = results[:carried]
        for stack, y in zip(stacks, results[carried:], strict=True):
            stack[i] = y
    return *(last if length else last.copy() for last in inputs[:carried]), *stacks


def _roles(step: Block, xs: int, ys: int, **_: Any) -> RegionRoles:
    carry = numbered("carry", len(step.outputs) - ys)
    scanned, stacked = numbered("xs", xs), numbered("ys", ys)
    return RegionRoles(
        operands=[*(f"first {each}" for each in carry), *scanned],
        results=[*(f"last {each}" for each in carry), *stacked],
        inputs=[*carry, *(f"row of {each}" for each in scanned)],
        outputs={"step": [*(f"next {c}" for c in carry), *(f"row of {y}" for y in stacked)]},
    )


def _sample(length: int, reverse: bool) -> Sample:
    carry, x = inputs = Value(Spec("n", "int8")), Value(Spec("n", "int8"))
    operands = np.ones(2, "int8"), np.arange(2 * length, dtype="int8").reshape(length, 2)
    delay = Block(inputs, (), (x, carry))
    return Sample(*operands, step=delay, xs=1, ys=1, length=length, reverse=reverse)


SCAN = register(
    Op(
        name="scan",
        doc=(
            "Runs the region `step` `length` times. The operands are the carry, `xs` arrays to "
            "take rows of, and what stays the same. The last `ys` results are stacked."
        ),
        operands=("*operands",),
        attrs={
            "step": Attr(region),
            "xs": Attr(attrs.integer),
            "ys": Attr(attrs.integer),
            "length": Attr(lambda name, value, *_: attrs.shape(name, [value])[0]),
            "reverse": Attr(attrs.flag, False),
        },
        infer_shape=_shapes,
        infer_dtype=lambda *_, step, **__: [value.dtype for value in step.outputs],
        kernel=_scan,
        grad=loop_gradient,
        grad_takes_all=True,
        jvp=tangents.of_scan,
        batch=batches.of_scan,
        region_roles=_roles,
        uses_all_cores=True,
        folds=False,
        samples=[_sample(3, False), _sample(3, True), _sample(0, False)],
    )
)


@public
def scan(
    step: Callable[[Any, Any], Any],
    init: Any,
    xs: Any = None,
    *,
    length: Any = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Do `carry, y = step(carry, x)` for each row `x` of `xs`; return the carry and the stacked ys.

    The carry starts as a copy of `init`, and keeps its containers, shapes and dtypes. Without `xs`,
    there are `length` steps. `reverse` goes from the last row to the first.
    """
    convention.check_functions(step=step)
    loop = _Scan(step, init, xs, length, attrs.flag("reverse", reverse))
    if (builder := current_builder()) is not None:
        return loop.record(builder)
    return loop.run() if loop.length else loop.run_no_steps()


class _Scan:
    def __init__(self, step: Any, init: Any, xs: Any, length: Any, reverse: bool) -> None:
        self.step, self.carry, self.reverse = step, Carry(init), reverse
        self.x_structure, self.xs = convention.flatten(xs, "xs")
        for name, x in zip(self.x_structure.names, self.xs, strict=True):
            if not x.ndim:
                raise ShapeError(
                    f"{name} is 0-d, so it has no rows; to go through a list, pass mg.asarray(xs)"
                )
        if length is None and not self.xs:
            raise CallError("xs holds no array, so length must be given")
        with checking():
            self.length: Any = (
                self.xs[0].shape[0] if length is None else attrs.shape("length", [length])[0]
            )
            for x in self.xs:
                require_equal(self.length, x.shape[0], _LENGTHS)

    def _call(self, carry: list[Tensor], rows: list[Tensor]) -> Any:
        returned = self.step(
            self.carry.structure.pack(carry), self.x_structure.pack(map(convention.read_only, rows))
        )
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise DTypeError(
                f"step must return a pair (carry, y), where y may be None, not {describe(returned)}"
            )
        return returned

    def _trace(self, outer: Builder) -> tuple[RegionBuilder, convention.Structure]:
        with RegionBuilder(outer).recording() as inner:
            carry = self.carry.parameters(inner)
            values = [inner.parameter(spec_of(x.shape[1:], x.dtype)) for x in self.xs]
            rows = [traced(Cell(inner, v, ordered=False), default_form(v.shape)) for v in values]
            new, y = self._call(carry, rows)
            structure, ys = convention.flatten(y, "y")
            stacked = [convention.value_of(inner, each) for each in ys]
            inner.results = [*self.carry.results(inner, new), *stacked]
        known = symbols_in(
            size for value in (*inner.parameters, *inner.sources) for size in value.sizes
        )
        for name, value in zip(structure.names, stacked, strict=True):
            if not symbols_in(value.shape) <= known:
                raise TraceError(
                    f"the shape of {name} depends on the data, so it cannot be stacked; give it a "
                    "fixed shape, as with mg.where in place of a mask"
                )
        return inner, structure

    def record(self, builder: Builder) -> tuple[Any, Any]:
        inner, structure = self.carry.settled(self._trace, builder)
        start = self.carry.start()
        count = len(inner.results)
        if not count and keeps_a_check(inner):
            inner.results = [TRUE]
        outputs = append_with_regions(
            builder,
            SCAN,
            {"step": inner},
            [convention.value_of(builder, tensor) for tensor in (*start, *self.xs)],
            xs=len(self.xs),
            ys=len(inner.results) - len(start),
            length=self.length,
            reverse=self.reverse,
        )
        results = convention.tensors_of(builder, outputs[:count])
        return self.carry.finish(results[: len(start)]), structure.pack(results[len(start) :])

    def run_no_steps(self) -> tuple[Any, Any]:
        """With no steps to run, the shapes and dtypes of the ys come from a trace."""
        inner, structure = self.carry.settled(self._trace, Builder())
        start = self.carry.start()
        ys = [eager(np.empty((0, *y.shape), y.dtype)) for y in inner.results[len(start) :]]
        return self.carry.finish(start), structure.pack(ys)

    def run(self) -> tuple[Any, Any]:
        self.carry.settle_eagerly(self._trace)
        carry = self.carry.start()
        xs = list(map(rows_of, self.xs))
        structure: Any = None
        stacks: list[Stack] = []
        for i in range(self.length)[:: -1 if self.reverse else 1]:
            new, y = self._call(carry, [row(x, i) for x in xs])
            if structure is None:
                structure, ys = convention.flatten(y, "y")
                stacks = [
                    Stack(*pair, self.length) for pair in zip(structure.names, ys, strict=True)
                ]
            ys = structure.unpack(y, "y has different structures in two steps")
            for stack, each in zip(stacks, ys, strict=True):
                stack.put(i, each)
            carry = self.carry.advance(carry, new)
        return self.carry.finish(carry), structure.pack(stack.finish() for stack in stacks)
