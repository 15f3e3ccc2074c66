"""`Executor`: runs a graph."""

import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, MappingView, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from minigraph.core.base.errors import AttrError, DTypeError, FeedError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located, user_frame
from minigraph.core.base.mode import current_mode, quietly
from minigraph.core.graph import trees
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Block, Value
from minigraph.core.runtime import thread_pool
from minigraph.core.tensors.state import LiveState
from minigraph.core.tensors.tensor import Tensor, place_of, released
from minigraph.core.tracing.builder import Builder, Recorded
from minigraph.executor.feeds import bind_feed
from minigraph.executor.llvm import compiler
from minigraph.executor.passes import PASSES
from minigraph.executor.plan import Plan
from minigraph.executor.profile import Profile, has_no_effects
from minigraph.executor.runtime.interpreted import InterpretedProgram
from minigraph.executor.runtime.nan_checks import NaNCheckingProgram
from minigraph.executor.runtime.native import NativeProgram
from minigraph.executor.runtime.program import Program

_MOST_PROGRAMS = 32  # for each graph
_MOST_LAYOUTS = 64
_ARRAY = np.ndarray
_Ready = Callable[[Sequence[Array]], Any]
_programs: weakref.WeakKeyDictionary[Builder, dict[Hashable, Program]] = weakref.WeakKeyDictionary()


@cache
def _native_or_numpy() -> str:
    if not (reason := compiler.why_unavailable()):
        return "native"
    message = f"{reason}, so graphs run on the slower numpy backend"
    warnings.warn(message, RuntimeWarning, stacklevel=user_frame()[1])
    return "numpy"


class Executor:
    """Runs graphs, as fused native code or, with `backend="numpy"`, one NumPy kernel at a time.

    `threads` defaults to MINIGRAPH_NUM_THREADS, or else to the CPUs that the process may use.
    """

    def __init__(self, backend: str = "native", threads: int | None = None) -> None:
        if not isinstance(backend, str) or backend not in PASSES:
            raise AttrError(located(f"backend must be 'native' or 'numpy', not {backend!r}"))
        if threads is not None:
            whole = hasattr(threads, "__index__") and not isinstance(threads, bool)
            if not whole or not 1 <= threads <= thread_pool.MAX_THREADS:
                expected = f"None or an integer from 1 to {thread_pool.MAX_THREADS}"
                raise AttrError(located(f"threads must be {expected}, not {threads!r}"))
        self.backend, self.threads = backend, threads

    def run(
        self, graph: Recorded, feed: Mapping[str, Any] | None = None, fetch: Any = None
    ) -> list[Array]:
        """Compute `fetch`: tensors of the graph, or names of its outputs, which are the default.

        Only what they need is run, and only the inputs that they need must be fed.
        """
        if fetch is None and type(feed) is dict and isinstance(graph, Recorded):
            inputs = graph._builder.inputs
            if len(feed) == len(inputs):
                results = self._run_plain(graph, [*map(feed.get, inputs)])
                if results is not None:
                    return results
        builder = _builder_of(graph)
        fetched = list(_fetched(builder, fetch).values())
        program = self._program(builder, fetched, current_mode().debugs_nans)
        if current_mode().differentiating:
            _release(feed, "run")
        return quietly(_run, program, builder, {} if feed is None else feed)

    def _run_plain(self, graph: Recorded, arrays: Sequence[Any]) -> list[Array] | None:
        """The outputs, from a plain array for each input; None leaves the call to `run`.

        All that depends only on the arrays' shapes, strides and dtypes is done once for them.
        """
        layout: Any = self.backend, self.threads, current_mode().debugs_nans
        for array in arrays:
            if type(array) is not _ARRAY:
                return None
            layout += array.shape, array.strides, array.dtype
        if (ready := graph._ready.get(layout)) is None:
            if (ready := self._made_ready(graph, arrays)) is None:
                return None
            if len(graph._ready) >= _MOST_LAYOUTS:
                graph._ready.clear()
            graph._ready[layout] = ready
        return ready(arrays)

    def _made_ready(self, graph: Recorded, arrays: Sequence[Array]) -> _Ready | None:
        builder = graph._builder
        pairs = zip(arrays, builder.inputs.values(), strict=True)
        if not builder.finished or any(array.dtype != value.dtype for array, value in pairs):
            return None
        fetched = list(_fetched(builder, None).values())
        program = self._program(builder, fetched, current_mode().debugs_nans)
        return quietly(_bound_to, program, builder, arrays)

    def plan(self, graph: Recorded, fetch: Any = None) -> Plan:
        """The steps that `run` would take. Print it, or draw it."""
        builder = _builder_of(graph)
        fetched = _fetched(builder, fetch)
        program = self._program(builder, list(fetched.values()))
        return quietly(Plan, program, [name for _, name in fetched], builder.remarks())

    def profile(
        self, graph: Recorded, feed: Mapping[str, Any] | None = None, fetch: Any = None
    ) -> Profile:
        """The time and memory that each step of `run` takes. Print it, or draw it.

        The graph runs several times, to keep compilation out of the times. State advances once.
        """
        builder = _builder_of(graph)
        plan = self._own_plan(builder, fetch)
        if current_mode().differentiating:
            _release(feed, "profile")
        program = plan._program
        needs = (builder.inputs, program.required, program.required_symbols)
        bound = quietly(bind_feed, *needs, {} if feed is None else feed)
        # Fetching from an iterator has used it up.
        repeatable = has_no_effects(builder) and not isinstance(fetch, Iterator)
        call = partial(self.run, graph, feed, fetch) if repeatable else None
        return quietly(Profile, plan, *bound, call=call)

    def _own_plan(self, builder: Builder, fetch: Any) -> Plan:
        """A plan that no run shares, since a profile changes its steps."""
        fetched = _fetched(builder, fetch)
        program = self._compiled(builder.block(list(fetched.values())), LiveState(builder))
        return quietly(Plan, program, [name for _, name in fetched], builder.remarks())

    def _settings(self) -> tuple[str, int]:
        backend = _native_or_numpy() if self.backend == "native" else self.backend
        return backend, int(self.threads or thread_pool.default_threads())

    def _compiled(self, block: Block, state: LiveState | None = None) -> Program:
        backend, threads = self._settings()
        kind = NativeProgram if backend == "native" else InterpretedProgram
        return quietly(kind, block, threads, state)

    def _program(
        self, builder: Builder, fetched: Sequence[Value], checks_nans: bool = False
    ) -> Program:
        backend, threads = self._settings()
        # A graph that is still being built may write to a state again.
        stores = [use.cell.value for use in builder.states.values()]
        key = (backend, threads, checks_nans, *fetched, None, *stores)
        programs = _programs.setdefault(builder, {})
        if (program := programs.get(key)) is None:
            if len(programs) >= _MOST_PROGRAMS:
                programs.clear()
            block, state = builder.block(fetched), LiveState(builder)
            if checks_nans:
                program = programs[key] = quietly(NaNCheckingProgram, block, threads, state)
            else:
                program = programs[key] = self._compiled(block, state)
        return program

    def __repr__(self) -> str:
        return f"Executor(backend={self.backend!r}, threads={self.threads})"


def _run(program: Program, builder: Builder, feed: Any) -> list[Array]:
    return program.run(*bind_feed(builder.inputs, program.required, program.required_symbols, feed))


def _bound_to(program: Program, builder: Builder, arrays: Sequence[Array]) -> _Ready:
    feed = dict(zip(builder.inputs, arrays, strict=True))
    example, sizes = bind_feed(builder.inputs, (), program.required_symbols, feed)
    program.check_feed(sizes)
    return program.for_arrays_like(example, sizes)


def _release(feed: Any, method: str) -> None:
    if isinstance(feed, Mapping):
        fed: list[Any] = []
        trees.flatten(list(feed.values()), fed)
        for tensor in (each for each in fed if isinstance(each, Tensor)):
            released(tensor, f"Executor.{method}, unlike calling the graph,")


def _builder_of(graph: Any) -> Builder:
    if not isinstance(graph, Recorded):
        raise DTypeError(located(f"expected a Graph, not {describe(graph)}"))
    return graph._builder


def _fetched(builder: Builder, fetch: Any) -> dict[tuple[int, str], Value]:
    """The values asked for, by their position and the name that they were asked for by."""
    if fetch is None:
        if not builder.outputs:
            raise FeedError(
                located("the graph has no outputs; mark one with mg.output, or pass fetch")
            )
        fetch = list(builder.outputs)
    fetched = {}
    several = isinstance(fetch, list | tuple | MappingView | Iterator)
    for position, item in enumerate(fetch if several else [fetch]):
        if isinstance(item, str) and item in builder.outputs:
            fetched[position, item] = builder.outputs[item]
        elif not isinstance(item, Tensor):
            expected = f"a tensor of the graph or one of its outputs, {list(builder.outputs)}"
            raise FeedError(located(f"cannot fetch {describe(item)}; expected {expected}"))
        elif (place := place_of(item)) is None or place.cell.builder is not builder:
            origin = "belongs to another graph" if place else "is eager, and in no graph"
            raise TraceError(located(f"cannot fetch a tensor ({describe(item)}) that {origin}"))
        else:
            fetched[position, ""] = place.read()
    return fetched
