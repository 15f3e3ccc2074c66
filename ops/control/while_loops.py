"""`while_loop`: a loop with a region for its test and one for its body."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.ir import Block, Value
from minigraph.core.graph.region_roles import RegionRoles, numbered
from minigraph.core.graph.registry import Op, Sample, register
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing import regions
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.regions import RegionBuilder, append_with_regions, region
from minigraph.core.tracing.replay import sizes_from
from minigraph.ops.control import batches, tangents
from minigraph.ops.control import calling_convention as convention
from minigraph.ops.control.carry import Carry
from minigraph.ops.control.loop_gradients import loop_gradient


def _shapes(*operands: Spec, test: Block, body: Block) -> list[Any]:
    """The results of `test` are the states that it may write to, and then the condition."""
    regions.sizes_for(body, operands)
    carry = body.inputs[: len(body.outputs)]
    regions.require_alike(body.outputs, carry, "the results of body")
    regions.require_alike(test.inputs, body.inputs, "the inputs of test")
    states, verdict = carry[: len(test.outputs[:-1])], Value(Spec((), dt.bool_))
    regions.require_alike(test.outputs, [*states, verdict], "the results of test")
    return [x.shape for x in operands[: len(carry)]]


def _repeat(*arrays: dt.Array, test: Any, body: Any) -> tuple[dt.Array, ...]:
    test, body, inputs = regions.runnable(test), regions.runnable(body), list(arrays)
    sizes, carried = sizes_from(body.block.inputs, arrays), len(body.block.outputs)
    while True:
        *states, goes_on = test.run(inputs, sizes)
        inputs[: len(states)] = states
        if not goes_on:
            break
        inputs[:carried] = body.run(inputs, sizes)
    pairs = zip(inputs[:carried], arrays, strict=False)
    return tuple(last.copy() if last is first else last for last, first in pairs)


def _roles(test: Block, body: Block) -> RegionRoles:
    carry = numbered("carry", len(body.outputs))
    following = [f"next {each}" for each in carry]
    return RegionRoles(
        operands=[f"first {each}" for each in carry],
        results=[f"last {each}" for each in carry],
        inputs=carry,
        outputs={"test": [*following[: len(test.outputs) - 1], "goes on"], "body": following},
    )


def _sample() -> Sample:
    a, b = inputs = Value(Spec((), "bool")), Value(Spec((), "bool"))
    test, swap = Block(inputs, (), (a,)), Block(inputs, (), (b, a))
    return Sample(np.array(True), np.array(False), test=test, body=swap)


WHILE_LOOP = register(
    Op(
        name="while_loop",
        doc="While the region `test` holds, replaces the first operands by the results of `body`.",
        operands=("*operands",),
        attrs={"test": Attr(region), "body": Attr(region)},
        infer_shape=_shapes,
        infer_dtype=lambda *xs, test, body: [x.dtype for x in xs[: len(body.outputs)]],
        kernel=_repeat,
        grad=loop_gradient,
        grad_takes_all=True,
        jvp=tangents.of_while_loop,
        batch=batches.of_while_loop,
        region_roles=_roles,
        uses_all_cores=True,
        folds=False,
        samples=[_sample()],
    )
)


@public
def while_loop(test: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Starting from `init`, do `carry = body(carry)` while `test(carry)` holds; return the carry.

    The carry keeps its containers, shapes and dtypes. `body` may write to it: it is a copy.
    """
    convention.check_functions(test=test, body=body)
    carry = Carry(init)

    def goes_on(tensors: list[Tensor]) -> Tensor:
        returned = test(carry.structure.pack(map(convention.read_only, tensors)))
        return convention.as_truth(returned, "the result of test")

    def trace_body(outer: Builder) -> RegionBuilder:
        with RegionBuilder(outer).recording() as inner:
            inner.results = carry.results(
                inner, body(carry.structure.pack(carry.parameters(inner)))
            )
        return inner

    if (builder := current_builder()) is None:
        carry.settle_eagerly(trace_body)
        tensors = carry.start()
        while goes_on(tensors):
            tensors = carry.advance(tensors, body(carry.structure.pack(tensors)))
        return carry.finish(tensors)

    traced_body = carry.settled(trace_body, builder)
    with RegionBuilder(builder).recording() as traced_test:
        truth = goes_on(carry.parameters(traced_test))
        traced_test.results = [convention.value_of(traced_test, truth)]
    start = [convention.value_of(builder, tensor) for tensor in carry.start()]
    parts = {"test": traced_test, "body": traced_body}
    outputs = append_with_regions(builder, WHILE_LOOP, parts, start)
    return carry.finish(convention.tensors_of(builder, outputs))
