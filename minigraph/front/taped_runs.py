"""A run of a whole graph as one step of the eager tape, so that gradients pass through it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minigraph.core.base.errors import GradientError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode
from minigraph.core.gradients.forward import push_forward_block
from minigraph.core.gradients.leaves import BEYOND_THE_GRAPH
from minigraph.core.gradients.pullbacks import pull_back_block
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value
from minigraph.core.tensors import tape
from minigraph.core.tensors.state import State
from minigraph.core.tensors.taping import unlisted_op
from minigraph.core.tensors.tensor import Tensor, array_of, eager, is_updatable
from minigraph.core.tracing.builder import Builder


def _rule(given: Any, outputs: Any, *operands: Tensor, block: Block, needed: Any) -> Any:
    return pull_back_block(block, operands, given, needed)


def _forward_rule(op: Any, operands: Any, given: Any, wanted: Any, *, block: Block) -> Any:
    return push_forward_block(block, operands, given, wanted)


_RUN = replace(unlisted_op("a graph", _rule), jvp=_forward_rule)


class TapedRun:
    """Make it before the run, which may change the states, and `record` the results after."""

    def __init__(
        self, builder: Builder, arguments: Mapping[Value, Any], arrays: Mapping[Value, Array]
    ) -> None:
        self._builder, uses = builder, builder.states.values()
        tracked = [value for value, given in arguments.items() if tape.is_tracked(given)]
        for value in tracked:
            if value in builder.behind_backward:
                raise GradientError(located(BEYOND_THE_GRAPH.format(f"its input {value.name!r}")))
        live = [use for use in uses if tape.is_tracked(use.state)]
        # A run that updates Parameters is a training step. Taping it would copy them all, so that
        # is done only if something besides Parameters has a gradient.
        self.wanted = current_mode().gradients and bool(
            tracked
            or any(not is_updatable(use.state) for use in live)
            or (live and not any(use.written for use in live))
        )
        if self.wanted:
            states = [_before_run(use.state) if use.written else use.state for use in uses]
            self._inputs = (*arguments, *(use.initial for use in uses))
            self._operands = [*arguments.values(), *states]
            self._arrays: Any = [*map(arrays.get, arguments), *map(array_of, states)]

    def record(self, outputs: Sequence[Array]) -> list[Tensor]:
        results = [eager(output) for output in outputs]
        if self.wanted:
            whole = self._builder.block()
            block = Block(self._inputs, whole.nodes, whole.outputs[: len(results)])
            tape.record(_RUN, {"block": block}, self._operands, self._arrays, results)
        return results


def _before_run(state: State) -> Tensor:
    copy = eager(array_of(state).copy())
    tape.restart(copy, tape.origin_of(state))
    return copy
