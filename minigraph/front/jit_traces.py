"""What a jit function keeps from one call to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from minigraph.core import context, trees
from minigraph.core.cached import cached_property
from minigraph.core.dtypes import Array
from minigraph.core.tensor import PYTHON_NUMBER, eager
from minigraph.executor.executor import Executor
from minigraph.executor.runtime.native import NativeProgram
from minigraph.front.jit_calls import maybe_overlapping
from minigraph.front.tracing import Recording, Returned


class Trace:
    """The graph of one kind of call, and the programs that run it."""

    def __init__(self, recording: Recording, executor: Executor) -> None:
        self.recording, self._executor = recording, executor
        # Earlier traces of the same call, for other values of flags such as a module's `training`.
        self.variants: list[Trace] = []
        peeked = recording.graph._builder.peeked
        # Scalars whose value Python looked at. The trace holds for those values only.
        self.pinned = tuple(i for i, value in recording.inputs.items() if value in peeked)

    @cached_property
    def program(self) -> Any:
        builder = self.recording.graph._builder
        return self._executor._program(builder, list(builder.outputs.values()))

    @cached_property
    def in_place_program(self) -> Any:
        """Native code that writes to the arguments themselves, and undoes that if it fails."""
        (backend, threads), recording = self._executor._settings(), self.recording
        if backend != "native":
            return None
        builder = recording.graph._builder
        written = {output: recording.inputs[i] for i, output in recording.written.items()}
        return context.quietly(
            NativeProgram, builder.block(), threads, builder.live_state(), written
        )

    @cached_property
    def nan_checking_program(self) -> Any:
        builder = self.recording.graph._builder
        return self._executor._program(builder, list(builder.outputs.values()), checks_nans=True)


class Repeat:
    """A plain call that changes no container and no state, ready to be made again."""

    def __init__(self, trace: Trace, program: Any, arrays: Sequence[Array]) -> None:
        recording = trace.recording
        assert recording.tree
        self.bindings = recording.bindings
        self._run = program.for_arrays_like(
            dict(zip(recording.inputs.values(), arrays, strict=True))
        )
        self._tree, self._results = recording.tree.children[0], recording.results
        order = {position: i for i, position in enumerate(recording.inputs)}
        self.written = [order[position] for position in recording.written]
        self._targets = set(self.written)

    def may_write(self, arrays: Sequence[Array]) -> bool:
        return all(arrays[i].flags.writeable for i in self.written) and not any(
            i in self._targets or j in self._targets for i, j in maybe_overlapping(arrays)
        )

    def call(self, args: Sequence[Any], arrays: Sequence[Array], tensors: bool) -> Any:
        outputs, leaves = self._run(arrays), []
        for item in self._results:
            if type(item) is not Returned:
                leaves.append(item)
            elif item.argument is not None:
                leaves.append(item.of_argument(args))
            elif item.form == PYTHON_NUMBER:
                leaves.append(outputs[item.output].item())
            else:
                found = outputs[item.output]
                leaves.append(eager(found, item.form) if tensors else found)
        return leaves[0] if self._tree is None else trees.unflatten(self._tree, iter(leaves))
