"""Turns each slice update into a `WRITE`, which fusion stores straight into the array."""

from minigraph.core.graph.attrs import exact_key
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.lowering import AsFormula
from minigraph.core.graph.sizes import bounds, same_shape, symbols_in
from minigraph.ops.indexing.slicing import SLICE, UPDATE_SLICE, WRITE, boxes
from minigraph.ops.views import BROADCAST_TO

_FEWEST_FRAMED = 1 << 16  # elements, from which sparing a pass in a loop is worth more kernels


def join_writes(block: Block, *, in_loop: bool = False, frames: bool = False) -> Block:
    """With `frames`, a write to a new array is left to its lowering, which makes both in one pass.

    A write through a view, as in `x[i][j] = v`, is recorded as a new row and then a write of that
    row. Here it becomes one write, so that it costs the element.
    """
    makers: dict[Value, Node] = {}
    kept: list[Node] = []
    replacements: dict[Value, Value] = {}

    def append(node: Node) -> Value:
        kept.append(node)
        makers.update(dict.fromkeys(node.outputs, node))
        return node.outputs[0]

    def is_slice(value: Value, of: Value, key: object) -> bool:
        maker = makers.get(value)
        is_view = maker is not None and maker.op is SLICE and maker.inputs[0] is of
        return is_view and exact_key(makers[value].attrs["key"]) == exact_key(key)

    for node in (each.reading(replacements) for each in block.nodes):
        if node.op is not UPDATE_SLICE:
            kept.append(node)
            makers.update(dict.fromkeys(node.outputs, node))
            continue
        (x, part), key = node.inputs, node.attrs["key"]
        inner, source = makers.get(part), makers.get(x)
        if is_slice(part, x, key):
            replacements[node.outputs[0]] = x
        elif inner and inner.op is WRITE and is_slice(inner.inputs[0], x, key):
            joined = node._replace(
                op=WRITE,
                inputs=(x, inner.inputs[1]),
                attrs={"keys": (key, *inner.attrs["keys"])},
                conditions=node.conditions + inner.conditions,
                sized_by=node.sized_by + inner.sized_by,
            )
            view = node._replace(op=SLICE, inputs=(append(joined),), outputs=(Value(part.spec),))
            replacements[part] = append(view)
        elif (
            frames
            and source
            and isinstance(source.op.lowering, AsFormula)
            and _is_large(x, in_loop)
        ):
            append(node)
        else:
            box = boxes(x.spec, [key])[-1]
            if not same_shape(part.shape, box.shape):
                spread = (part,), {"shape": box.shape}, (Value(box),), node.location
                sized_by = node.sized_by + ((x,) if symbols_in(box.shape) else ())
                part = append(Node(BROADCAST_TO, *spread, sized_by=sized_by))
            append(node._replace(op=WRITE, inputs=(x, part), attrs={"keys": (key,)}))
    return block.rewritten(kept, replacements)


def _is_large(x: Value, in_loop: bool) -> bool:
    return not in_loop or bounds(x.spec.size)[0] >= _FEWEST_FRAMED
