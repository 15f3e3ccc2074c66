"""A run of a whole graph as one step of the eager tape, so that gradients pass through it."""

from collections.abc import Sequence
from typing import Any

from minigraph.core import context, tape
from minigraph.core.autodiff.pullbacks import pull_back_block
from minigraph.core.autodiff.taping import unlisted_op
from minigraph.core.builder import Builder
from minigraph.core.dtypes import Array
from minigraph.core.ir import Block
from minigraph.core.tensor import Tensor, eager


def _rule(given: Any, outputs: Any, *operands: Tensor, block: Block, needed: Any) -> Any:
    return pull_back_block(block, operands, given, needed)


_RUN = unlisted_op("a graph", _rule)


class TapedRun:
    """Make it before the run, which may change the states, and `record` the results after."""

    def __init__(self, builder: Builder, arguments: Sequence[Any], arrays: Sequence[Array]) -> None:
        uses = builder.states.values()
        self._builder, self._operands = builder, [*arguments, *(use.state for use in uses)]
        # A run that updates its parameters is a training step, which nobody differentiates.
        self.wanted = (
            context.gradients.get()
            and any(map(tape.is_tracked, self._operands))
            and not any(use.written and tape.is_tracked(use.state) for use in uses)
        )
        if self.wanted:
            states = [u.state._array.copy() if u.written else u.state._array for u in uses]
            self._arrays = [*arrays, *states]

    def record(self, outputs: Sequence[Array]) -> list[Tensor]:
        results = [eager(output) for output in outputs]
        if self.wanted:
            block = self._builder.block()
            block = block._replace(outputs=block.outputs[: len(results)])
            tape.record(_RUN, {"block": block}, self._operands, self._arrays, results)
        return results
