"""A step that runs one op by a native routine, or by its NumPy kernel where that is quicker."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from minigraph.core.dtypes import Array
from minigraph.core.interpreter import Sizes, blame
from minigraph.core.ir import Node, Value
from minigraph.core.spec import spec_of
from minigraph.executor.routines import ROUTINES, Bound
from minigraph.executor.steps import NumpyStep

_MOST_LAYOUTS = 64


class RoutineStep(NumpyStep):
    """Where sizes are symbolic, each run decides."""

    def __init__(self, node: Node, used: Collection[Value], compile_block: Any) -> None:
        super().__init__(node, "", used, compile_block)
        assert node.op.routine
        self._routine = ROUTINES[node.op.routine]
        self._options = {"wanted": self.wanted, **node.attrs}
        self._bound: dict[Hashable, Bound | None] = {}
        self.reason = self._routine.refusal(*(v.spec for v in node.inputs), **self._options)
        if not self.reason:
            self.backend, self.shares_cores = "native", False

    def run(self, arrays: Sequence[Array], sizes: Sizes) -> Sequence[Any]:
        try:
            if not self.reason and (bound := self._bound_to(arrays)):
                return bound(*arrays)
        except (MemoryError, OverflowError, ValueError) as error:
            blame(error, self.nodes[0])
            raise
        return super().run(arrays, sizes)

    def _bound_to(self, arrays: Sequence[Array]) -> Bound | None:
        key = tuple([(array.shape, array.strides) for array in arrays])
        try:
            return self._bound[key]
        except KeyError:
            if len(self._bound) >= _MOST_LAYOUTS:
                self._bound.clear()
        assert all(a.dtype == v.dtype for a, v in zip(arrays, self.inputs, strict=True))
        refused = self._routine.refusal(
            *(spec_of(a.shape, a.dtype) for a in arrays), **self._options
        )
        bound = self._bound[key] = None if refused else self._routine.bind(*arrays, **self._options)
        return bound
