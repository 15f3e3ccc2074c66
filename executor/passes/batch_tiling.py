"""Runs a chain from one product of stacks to another on one matrix at a time, as attention wants.

What lies between the products then stays in the cache, and needs memory for one matrix per thread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from minigraph.core.graph.attrs import Attr
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.registry import Op
from minigraph.core.graph.sizes import product, same, same_shape, symbols_in
from minigraph.core.tensors.dispatch import apply
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.loops import counting_over
from minigraph.core.tracing.replay import replay
from minigraph.executor.passes.chains import Followers, merge_chains
from minigraph.ops.creation import unfilled
from minigraph.ops.linalg.matmul import MATMUL

_FEWEST_BYTES = 2 << 20  # of the first product; less stays in the cache anyway
_FEWEST_MATRICES = 8  # to share among threads
_SMALLEST_MATRIX = 1 << 12  # elements
_MOST_NODES = 64


@dataclass(frozen=True, eq=False)
class _Chain:
    """Holds a block that is not to be taken for a region."""

    block: Block

    @property
    def result(self) -> Value:
        return self.block.outputs[0]


def tile_batches(block: Block) -> Block:
    return merge_chains(block, _is_large_stack, _up_to_a_product, _merged)


def _is_large_stack(node: Node) -> bool:
    if node.op is not MATMUL or not _is_by_matrix(node):
        return False
    [result] = node.outputs
    count, each = (int(product(axes)) for axes in (result.shape[:-2], result.shape[-2:]))
    is_large = count * each * result.dtype.itemsize >= _FEWEST_BYTES
    return is_large and count >= _FEWEST_MATRICES and each >= _SMALLEST_MATRIX


def _is_by_matrix(node: Node) -> bool:
    """Whether each matrix of the result needs only the matching matrix of each operand."""
    shapes = [value.shape for value in (*node.inputs, *node.outputs)]
    if symbols_in(size for shape in shapes for size in shape) or not node.op.lowering:
        return False
    if node.op.kind == "reduction":
        axes = node.attrs["axis"]
        return bool(node.attrs["keepdims"]) and all(axis >= len(shapes[0]) - 2 for axis in axes)
    if node.op is MATMUL:
        return min(map(len, shapes)) >= 2 and node.outputs[0].dtype.kind == "f"
    return node.op.kind == "elementwise"


def _up_to_a_product(first: Node, followers: Followers) -> int:
    stack = first.outputs[0].shape[:-2]
    for count, (node, is_alone) in enumerate(followers, 1):
        fits = _is_by_matrix(node) and same_shape(node.outputs[0].shape[:-2], stack)
        if not fits or count > _MOST_NODES:
            break
        if is_alone and node.op is MATMUL:
            return count
    return 0


def _merged(nodes: Sequence[Node]) -> Node:
    made, [result] = {node.outputs[0] for node in nodes}, nodes[-1].outputs
    inputs = tuple(dict.fromkeys(v for node in nodes for v in node.inputs if v not in made))
    chain = _Chain(Block(inputs, tuple(nodes), (result,)))
    return nodes[-1]._replace(op=_BY_MATRIX, inputs=inputs, attrs={"chain": chain})


def _in_a_loop(*operands: Tensor, chain: _Chain, **_: Any) -> Tensor:
    def place(node: Node, inputs: Sequence[Any]) -> list[Tensor]:
        return [apply(node.op, *inputs, **node.attrs)]

    result = unfilled(shape := chain.result.shape, chain.result.dtype)
    with counting_over(shape[:-2]) as at:

        def part(x: Tensor) -> Tensor:
            pairs = zip(at[len(shape) - x.ndim :], x.shape, strict=False)
            key = tuple(slice(None) if same(n, 1) else slice(i, i + 1) for i, n in pairs)
            return x[key] if key else x

        [part(result)[...]] = replay(chain.block, list(map(part, operands)), place, {})
    return result


_BY_MATRIX = Op(
    name="by_matrix",
    operands=("*operands",),
    attrs={"chain": Attr(lambda name, chain, *_: chain)},
    infer_shape=lambda *_, chain: chain.result.shape,
    infer_dtype=lambda *_, chain: chain.result.dtype,
    kernel=NotImplemented,
    native_form=_in_a_loop,
)
