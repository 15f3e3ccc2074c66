"""Making a new block out of a function of tensors, as a transform does for each region."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minigraph.core.base.errors import ShapeError
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code
from minigraph.core.graph.sizes import Shape, differ, same_shape, symbols_in
from minigraph.core.tensors.dispatch import place_in
from minigraph.core.tensors.tensor import Tensor, eager, traced
from minigraph.core.tracing.builder import Builder, current_builder
from minigraph.core.tracing.cells import Cell


def unused_prefix(values: Iterable[Value]) -> str:
    """A start for the names of new symbols, which no symbol of these values has."""
    names = list(map(str, symbols_in(size for value in values for size in value.sizes)))
    prefixes = (f"?t{number}." for number in itertools.count())
    return next(each for each in prefixes if not any(name.startswith(each) for name in names))


class _ClosedBuilder(Builder):
    """It sees nothing but its inputs, so it can record a region inside a trace or outside one."""

    def __init__(self, inputs: Sequence[Value]) -> None:
        super().__init__()
        self._prefix = unused_prefix(inputs)
        self.adopt_symbols(inputs)
        self.keeps_failures = True
        if (outer := current_builder()) is not None:
            self.keeps_failures, self.looped = outer.keeps_failures, outer.looped

    def _symbol_prefix(self) -> str:
        return self._prefix


def traced_block(
    inputs: Sequence[Value], function: Callable[[list[Tensor]], Iterable[Tensor]]
) -> Block:
    """What `function` does with these new values. It must use no other traced tensor."""
    with _ClosedBuilder(inputs).recording() as builder:
        results = function([tensor_of(builder, value) for value in inputs])
        outputs = tuple(place_in(builder, result).read() for result in results)
    return remove_dead_code(Block(tuple(inputs), tuple(builder.nodes), outputs))


def tensor_of(builder: Builder, value: Value) -> Tensor:
    return traced(Cell(builder, value)) if value.constant is None else eager(value.constant)


def replayed_tensors(given: Iterable[Any]) -> list[Tensor]:
    """What `replay` gives, with its constants as tensors too."""
    return [eager(x.constant) if type(x) is Value else x for x in given]  # type: ignore[arg-type]


def free_values(nodes: Sequence[Node], outputs: Iterable[Value] = ()) -> list[Value]:
    """The values that these nodes and outputs read, and that are made elsewhere."""
    made = {value for node in nodes for value in node.outputs}
    read = dict.fromkeys([*(value for node in nodes for value in node.inputs), *outputs])
    return [value for value in read if value not in made and value.constant is None]


def relabelled(x: Tensor, shape: Shape, problem: str = "a size is {} and not {}") -> Tensor:
    """`x` with other names for its sizes. If they turn out to differ, `problem` is raised."""
    if same_shape(x.shape, shape):
        return x
    if (builder := current_builder()) is None:
        pairs = zip(x.shape, shape, strict=True)
        raise ShapeError(problem.format(*next(pair for pair in pairs if differ(*pair))))
    value = builder.with_shape(place_in(builder, x).read(), shape, problem, ShapeError)
    return traced(Cell(builder, value))
