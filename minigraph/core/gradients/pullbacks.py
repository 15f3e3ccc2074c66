"""Differentiating a function of tensors, or a block, eagerly or into the graph being built."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, in_mode, is_tracing
from minigraph.core.gradients.backward import Entry, walk
from minigraph.core.gradients.histories import history, key_of, now, steps_behind
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Node, remove_dead_code
from minigraph.core.graph.registry import get_op
from minigraph.core.graph.sizes import same_shape
from minigraph.core.tensors import tape
from minigraph.core.tensors.blocks import replayed_tensors
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.functions import FUNCTIONS
from minigraph.core.tensors.tensor import Tensor, with_form
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.replay import replay


class Pullback:
    """Calls `function` on copies of `primals`. Calling it then takes cotangents back to them."""

    def __init__(
        self, function: Callable[[list[Tensor]], Sequence[Tensor]], primals: Sequence[Tensor]
    ) -> None:
        self._builder, self._since, self._primals = current_builder(), now(), primals
        outer = current_mode().differentiating
        with in_mode(gradients=True):
            inputs = [self._start(primal) for primal in primals]
            self._inputs = [key_of(each) for each in inputs]
            watched = (
                self._builder,
                outer[1] if outer and outer[0] is self._builder else self._since,
            )
            with in_mode(differentiating=watched):
                self.outputs = list(function(inputs))
            self._outputs = [key_of(each) for each in self.outputs]
        # Eagerly, the walk is taped too only if something further out could want its gradient.
        self.is_inner = self._builder is not None or any(
            step.time < self._since or step.leaf
            for step in steps_behind(self._outputs, self._since)
        )

    def _start(self, primal: Tensor) -> Tensor:
        """A value that nothing else uses, so that only this function's uses of it count."""
        [copy] = dispatch(get_op("identity"), [primal], {})
        if self._builder is not None:
            self._builder.watch(key_of(copy))  # type: ignore[arg-type]
        elif not tape.is_tracked(copy):
            tape.restart(copy, tape.Origin(tape.Step()))
        return with_form(copy, primal._form)

    def __call__(self, cotangents: Sequence[Tensor | None]) -> list[Tensor]:
        seeds = [(k, g) for k, g in zip(self._outputs, cotangents, strict=True) if g is not None]
        with self._walking([g for _, g in seeds]):
            entries, active = self._history([key for key, _ in seeds])
            found = walk(entries, seeds, set(self._inputs), active)
            return [
                own_copy(found.get(k), x) for k, x in zip(self._inputs, self._primals, strict=True)
            ]

    def _walking(self, seeds: Sequence[Tensor]) -> AbstractContextManager[None]:
        """The mode of a walk over the history, which may be in a region, as under `vmap`."""
        builder = current_builder()
        while builder is not None and builder is not self._builder:
            builder = getattr(builder, "outer", None)
        if builder is not self._builder:
            raise TraceError(located("a vjp must be called in the trace that made it"))
        taped = self.is_inner or is_tracing() or any(map(tape.is_tracked, seeds))
        return in_mode(gradients=current_mode().gradients and taped)

    def _history(self, results: Sequence[Hashable]) -> tuple[list[Entry], set[Hashable]]:
        entries, active = history(self._builder, set(self._inputs), results, self._since)
        if is_tracing() and not self.is_inner:  # so that what the tape kept becomes constants
            entries = [each._replace(tensors=partial(_untaped, each)) for each in entries]
        return entries, active


def _untaped(entry: Entry) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    with in_mode(gradients=False):
        return entry.tensors()


def own_copy(cotangent: Tensor | None, like: Tensor) -> Tensor:
    """A gradient as users get it: zeros if nothing reached it, and sharing memory with nothing."""
    with in_mode(profile=None):
        if cotangent is None:
            return FUNCTIONS["zeros_like"](like)
        return dispatch(get_op("identity"), [cotangent], {})[0]


def call_block(
    block: Block, operands: Sequence[Tensor], sizes: dict[Hashable, Any] | None = None
) -> list[Tensor]:
    """Call each op of a block again on these operands, in the current mode."""
    tracking = current_mode().gradients

    def call(node: Node, inputs: Sequence[Any]) -> list[Tensor]:
        with in_mode(gradients=tracking and node.tracked):
            return dispatch(node.op, replayed_tensors(inputs), node.attrs)

    return replayed_tensors(replay(remove_dead_code(block), operands, call, sizes))


def pull_back_block(
    block: Block,
    operands: Sequence[Tensor],
    cotangents: Sequence[Tensor | None],
    needed: Sequence[bool],
) -> list[Tensor | None]:
    """The cotangents of a block's `needed` inputs. The block is computed again for them."""
    return pull_back_function(partial(call_block, block), operands, cotangents, needed)


def pull_back_function(
    function: Callable[[list[Tensor]], Sequence[Tensor]],
    operands: Sequence[Tensor],
    cotangents: Sequence[Tensor | None],
    needed: Sequence[bool],
) -> list[Tensor | None]:
    chosen = [i for i, x in enumerate(operands) if needed[i] and dt.within(x.dtype, dt.INEXACT)]

    def run(inputs: list[Tensor]) -> Sequence[Tensor]:
        given = dict(zip(chosen, inputs, strict=True))
        return function([given.get(i, operand) for i, operand in enumerate(operands)])

    pullback = Pullback(run, [operands[i] for i in chosen])
    # A size that depends on the data has a new symbol each time it is computed.
    seeds = [
        g if g is None or same_shape(g.shape, y.shape) else FUNCTIONS["reshape"](g, y.shape)
        for g, y in zip(cotangents, pullback.outputs, strict=True)
    ]
    found = dict(zip(chosen, pullback(seeds), strict=True))
    return [found.get(i) for i in range(len(operands))]
