"""Finding `relu` among selections. Runtimes fuse a `Relu` into a convolution, but not a `Where`."""

from dataclasses import replace

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Block, Node, Value, remove_dead_code
from minigraph.core.tensors.taping import unlisted_op
from minigraph.onnx.exporting.rules import direct, exports

_RELU = replace(unlisted_op("relu", None), folds=False)
exports("relu")(direct("Relu"))


def _is_zero(value: Value) -> bool:
    known = value.constant
    return known is not None and known.ndim == 0 and not any(known.tobytes())


def with_rectifiers(block: Block) -> Block:
    """Each `where(x <= 0, 0, x)` of floats up to float32 becomes one node."""
    tests = {
        node.outputs[0]: node.inputs[0]
        for node in block.nodes
        if node.op.name == "less_equal" and _is_zero(node.inputs[1])
    }

    def rewritten(node: Node) -> Node:
        if node.op.name != "where":
            return node
        test, zero, x = node.inputs
        is_relu = tests.get(test) is x and _is_zero(zero) and dt.widened(x.dtype) == dt.float32
        return node._replace(op=_RELU, inputs=(x,)) if is_relu else node

    return remove_dead_code(block.rewritten(map(rewritten, block.nodes), {}))
