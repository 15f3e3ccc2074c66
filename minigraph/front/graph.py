"""`Graph`: declaring its inputs and outputs, calling it, and inlining it into another."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from types import MappingProxyType
from typing import Any

import numpy as np

from minigraph import dask
from minigraph.core.base.errors import FeedError, TraceError
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode, in_mode
from minigraph.core.graph.arrays import is_lazy
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.spec import Spec
from minigraph.core.tensors.dispatch import as_tensor, place_in
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.state import LiveState
from minigraph.core.tensors.tensor import PYTHON_NUMBER, Tensor, data_of, form_of, is_eager, traced
from minigraph.core.tracing.builder import Builder, Recorded, current_builder
from minigraph.core.tracing.cells import Cell, store
from minigraph.core.tracing.replay import replay, sizes_from
from minigraph.display.drawable import Drawable
from minigraph.display.text import dump
from minigraph.executor.executor import Executor
from minigraph.executor.feeds import bind_feed
from minigraph.front.taped_runs import TapedRun
from minigraph.ops.casts import asarray

_EXECUTOR = Executor()


class Graph(Recorded, Drawable):
    """A computation, recorded inside `with Graph() as g:` and fixed from then on."""

    def __init__(self) -> None:
        super().__init__(Builder())
        self._recording: ExitStack | None = None

    def __enter__(self) -> Graph:
        if self._recording is not None:
            raise TraceError(located("a graph is built once and then fixed; make a new Graph"))
        self._recording = ExitStack()
        self._recording.enter_context(self._builder.recording())
        return self

    def __exit__(self, *_: object) -> None:
        assert self._recording
        self._recording.close()

    @property
    def inputs(self) -> Mapping[str, Tensor]:
        """The inputs by name, in the order in which they were declared."""
        return self._tensors(self._builder.inputs)

    @property
    def outputs(self) -> Mapping[str, Tensor]:
        """The outputs by name, in the order in which they were marked."""
        return self._tensors(self._builder.outputs)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes as recorded, each with `op`, `attrs`, `inputs`, `outputs` and `location`."""
        return tuple(self._builder.nodes)

    def _tensors(self, values: Mapping[str, Value]) -> Mapping[str, Tensor]:
        cells = {
            n: Cell(self._builder, v, read_only="it is part of a graph") for n, v in values.items()
        }
        return MappingProxyType({name: traced(cell) for name, cell in cells.items()})

    def __call__(self, /, *arrays: Any, **named: Any) -> Any:
        """Run the graph on its inputs, given in order or by name. One result, or a tuple.

        Results are Dask arrays, or else tensors, if any argument is one. Inside another graph, the
        nodes are added to it.
        """
        mode, inputs = current_mode(), self._builder.inputs
        if (
            mode.builder is mode.differentiating is None
            and len(arrays) == len(inputs)
            and not named
        ):
            plain = _EXECUTOR._run_plain(self, arrays)
            if plain is not None:
                return plain[0] if len(plain) == 1 else tuple(plain)
        names = list(inputs)
        feed = dict(zip(names, arrays, strict=False)) | named
        if len(feed) < len(arrays) + len(named):
            count = len(arrays) + len(named)
            raise FeedError(located(f"expected each of {names} once, but got {count} arguments"))
        results: Sequence[Any]
        if (builder := current_builder()) is not None:
            results = _inline(builder, self._builder, feed)
        elif any(map(is_lazy, feed.values())):
            results = dask.run(self, feed)
        elif not (
            current_mode().differentiating or any(isinstance(x, Tensor) for x in feed.values())
        ):
            results = _EXECUTOR.run(self, feed)
        else:
            results = self._run_taped(feed)
        return results[0] if len(results) == 1 else tuple(results)

    def _run_taped(self, feed: Mapping[str, Any]) -> list[Tensor]:
        data = {n: data_of(x, "a feed") if isinstance(x, Tensor) else x for n, x in feed.items()}
        inputs = self._builder.inputs
        arrays, _ = bind_feed(inputs, (), set(), data)
        run = TapedRun(self._builder, {inputs[name]: feed[name] for name in feed}, arrays)
        return run.record(_EXECUTOR.run(self, data))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.mgraph` file, which `mg.load` reads. A failure leaves an older file whole."""
        from minigraph.files.saving import save

        save(self._builder, path)

    def __reduce__(self) -> tuple[Any, ...]:
        from minigraph.files.pickles import packed

        return restore, packed(self._builder)

    def __copy__(self) -> Graph:
        return self

    @classmethod
    def _finished(cls, builder: Builder) -> Graph:
        graph = cls()
        graph._builder = builder
        with graph:
            return graph

    def _subject(self) -> tuple[Block, list[str]]:
        builder = self._builder
        return builder.block(), [*builder.outputs, *LiveState(builder).labels]

    def __str__(self) -> str:
        return dump(*self._subject())


def _inline(builder: Builder, callee: Builder, feed: Mapping[str, Any]) -> list[Tensor]:
    """Append the nodes of `callee` to `builder`, with its symbols set to the caller's sizes."""
    if feed.keys() != callee.inputs.keys():
        raise FeedError(located(f"expected the inputs {list(callee.inputs)}, but got {list(feed)}"))
    values = {v: _argument(builder, v, feed[name]) for name, v in callee.inputs.items()}
    sizes = sizes_from(list(values), list(values.values()))
    problem = located("an input of the called graph has size {} where it expects {}")
    problem = problem.replace("{", "{{").replace("}", "}}").replace("{{}}", "{}", 2)
    for declared, given in values.items():
        shape = with_sizes(declared.shape, sizes)
        values[declared] = builder.with_shape(given, shape, problem, FeedError)
    uses = list(callee.states.values())
    operands = [*values.values(), *(builder.cell_of(use.state).read() for use in uses)]

    def append(node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        with in_mode(gradients=current_mode().gradients and node.tracked):
            outputs = builder.emit(node.op, inputs, node.attrs)
        if builder.nodes and builder.nodes[-1].outputs is outputs:  # it was not folded
            builder.nodes[-1] = builder.nodes[-1]._replace(pinned=node.pinned)
        return outputs

    outputs, count = replay(callee.block(), operands, append, sizes), len(callee.outputs)
    for use, value in zip((use for use in uses if use.written), outputs[count:], strict=True):
        store(builder.cell_of(use.state), value)
    return [traced(Cell(builder, value)) for value in outputs[:count]]


def _argument(builder: Builder, declared: Value, given: Any) -> Value:
    typed = isinstance(given, np.ndarray | np.generic) or (
        isinstance(given, Tensor) and form_of(given) != PYTHON_NUMBER
    )
    value = place_in(builder, asarray(given, dtype=None if typed else declared.dtype)).read()
    if value.dtype != declared.dtype or len(value.shape) != len(declared.shape):
        problem = f"input {declared.name!r} is declared as {declared.spec}, but got {value.spec}"
        raise FeedError(located(problem))
    return value


def load(path: str | os.PathLike[str]) -> Graph:
    """Read a `.mgraph` file. This runs no code from the file, and checks every node again."""
    from minigraph.files import saving

    return Graph._finished(saving.load(path))


def restore(*parts: Any) -> Graph:
    from minigraph.files.pickles import unpacked

    return Graph._finished(unpacked(*parts))


def _top_builder() -> Builder:
    if (builder := current_builder()) is None:
        raise TraceError("no graph is being built; call it inside `with mg.Graph():`")
    if builder.depth:
        raise TraceError("call it outside the function given to cond, while_loop or scan")
    return builder


@public
def input(name: str, shape: Any, dtype: Any) -> Tensor:
    """Declare an input of the graph being built. A size may be a name, or None."""
    builder = _top_builder()
    return traced(Cell(builder, builder.add_input(name, Spec(shape, dtype))))


@public
def output(name: str, tensor: Any) -> Tensor:
    """Make the present value of `tensor` an output of the graph being built, and return it."""
    builder = _top_builder()
    place = place_in(builder, as_tensor(tensor))
    builder.add_output(name, place.read())
    return tensor if isinstance(tensor, Tensor) and not is_eager(tensor) else traced(place)
