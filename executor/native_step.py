"""A step that runs as native code: one kernel, or several as stages."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np

from minigraph.core.buffers import allocate as _allocate
from minigraph.core.dtypes import Array
from minigraph.core.interpreter import Sizes, blame
from minigraph.core.ir import Value
from minigraph.core.sizes import symbols_in
from minigraph.core.substitution import substitute
from minigraph.executor import crew
from minigraph.executor.launch import Launch
from minigraph.executor.loops.stages import Run
from minigraph.executor.steps import Step

_MOST_LAUNCHES = 64


class NativeStep(Step):
    backend = "native"

    def __init__(self, run: Run, wanted: Collection[Value]) -> None:
        """`wanted` are the values that anything outside the step needs."""
        self.stages, self.rows = run.stages, run.rows
        self.nests = nests = [stage.nest for stage in run.stages]
        loads = [load for nest in nests for load in nest.loads]
        inputs = dict.fromkeys(load.value for load in loads if load.value not in run.made)
        stored = dict.fromkeys(store.value for nest in nests for store in nest.stores)
        nodes = {id(node): node for stage in run.stages for node in stage.group.nodes()}
        outputs = [value for value in stored if value in wanted]
        super().__init__(list(nodes.values()), list(inputs), outputs, run.stages[-1].group.reason)
        self.needs = [value for value in self.needs if value not in run.made]
        sizes = [size for nest in nests for size in nest.extents.values()]
        sizes += [i for nest in nests for access in nest.accesses for i in access.at]
        sizes += [size for value in stored for size in value.shape]
        self._symbols = [name for name in symbols_in(sizes) if not isinstance(name, int)]
        self._launches: dict[Hashable, tuple[Launch, list[int | None]]] = {}

    def take_over(self, dead: Collection[Value]) -> None:
        """An element may be written once it is read, if nothing else in the step reads it."""
        reads = Counter(load.value for nest in self.nests for load in nest.loads)
        writes = Counter(store.value for nest in self.nests for store in nest.stores)
        inputs = {value: i for i, value in enumerate(self.inputs)}
        outputs = {value: i for i, value in enumerate(self.outputs)}
        for nest in self.nests:
            free = [
                load
                for load in nest.loads
                if load.value in dead and reads[load.value] == 1 and not load.picks
            ]
            for store in nest.stores:
                if store.value in outputs and writes[store.value] == 1 and not store.reduction:
                    alike = (
                        f for f in free if (f.at, f.value.spec) == (store.at, store.value.spec)
                    )
                    if donor := next(alike, None):
                        free.remove(donor)
                        self.reuses[outputs[store.value]] = inputs[donor.value]

    def launch_for(self, arrays: Sequence[Array], sizes: Sizes) -> tuple[Launch, list[int | None]]:
        """How to run on arrays like these, and the input that each output is written over."""
        key = (*[(a.shape, a.strides) for a in arrays], *[sizes[name] for name in self._symbols])
        if (prepared := self._launches.get(key)) is None:
            if len(self._launches) >= _MOST_LAUNCHES:
                self._launches.clear()
            prepared = self._launches[key] = self._prepare(arrays, sizes)
        return prepared

    def run(self, arrays: Sequence[Array], sizes: Sizes) -> Sequence[Array]:
        launch, reuses = self.launch_for(arrays, sizes)
        try:
            results = [
                _allocate(each.shape, each.dtype, each.strides) if donor is None else arrays[donor]
                for each, donor in zip(launch.outputs, reuses, strict=True)
            ]
            if launch.repacked:
                arrays = [_repacked(a, launch.repacked.get(i)) for i, a in enumerate(arrays)]
            operands, own = (*arrays, *results), launch.scratch_bytes
            if launch.shares_scratch:
                operands, own = (*operands, crew.scratch(own)), 0  # type: ignore[arg-type]
            for kernel, parameters, nanoseconds, then in launch.calls:
                if kernel is not None:
                    threads = crew.threads_for(nanoseconds)
                    crew.run(kernel, parameters, operands, threads, own, nanoseconds)
                if then:
                    then(operands)
        except (MemoryError, OverflowError, ValueError) as error:
            blame(error, self.nodes[-1])
            raise
        return results

    def _prepare(self, arrays: Sequence[Array], sizes: Sizes) -> tuple[Launch, list[int | None]]:
        rows = None if self.rows is None else substitute(self.rows, sizes)
        inputs = dict(zip(self.inputs, arrays, strict=True))
        launch = Launch(self.nests, inputs, self.outputs, sizes, rows)
        reuses = [
            donor
            if (donor := self.reuses.get(i)) is not None
            and (arrays[donor].shape, arrays[donor].strides) == (output.shape, output.strides)
            else None
            for i, output in enumerate(launch.outputs)
        ]
        return launch, reuses


def _repacked(array: Array, axis: int | None) -> Array:
    return array if axis is None else np.moveaxis(array, axis, -1).copy()
