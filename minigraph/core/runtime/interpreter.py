"""The reference interpreter: one node at a time, on NumPy kernels."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

from minigraph.core.base.errors import Error, FeedShapeError, ShapeError
from minigraph.core.base.explain import explain
from minigraph.core.graph.attrs import with_sizes
from minigraph.core.graph.conditions import Condition
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Node
from minigraph.core.graph.sizes import Size, symbol_name
from minigraph.core.graph.spec import spec_of
from minigraph.core.graph.substitution import substitute
from minigraph.core.runtime.kernels import run_kernel

Sizes: TypeAlias = dict[Hashable, int]


def blame(error: Exception, node: Node) -> Exception:
    return explain(error, node.op.name, node.labelled_inputs(), node.location)


def check_conditions(
    conditions: Iterable[tuple[Node, Condition]], sizes: Sizes, *, fed: bool = False
) -> None:
    for node, condition in conditions:
        if failure := condition.failure(sizes):
            error: type[Error] = condition.error
            raise blame((FeedShapeError if fed and error is ShapeError else error)(failure), node)


def run_node(
    node: Node,
    arrays: Sequence[Array],
    sizes: Sizes,
    wanted: Sequence[bool] | None = None,
    *,
    overwrite: bool = False,
) -> list[Any]:
    """Run a node whose conditions hold, and add the symbols that it binds to `sizes`."""
    try:
        attrs = node.attrs
        if node.sized_by:
            attrs = {name: with_sizes(value, sizes) for name, value in attrs.items()}
        if overwrite and node.op.overwriting_kernel:
            node.op.overwriting_kernel(*arrays, **attrs)
            return [arrays[0]]
        specs = [value.spec for value in node.outputs]
        symbolic = any(Size in map(type, spec.shape) for spec in specs)
        if symbolic:
            specs = [spec_of(_known_sizes(spec.shape, sizes), spec.dtype) for spec in specs]
        results = run_kernel(node.op, arrays, attrs, specs, wanted)
    except Exception as error:
        blame(error, node)
        raise
    if node.op.size_limit:
        sizes[node.outputs[0].symbol] = int(results[0])
    elif symbolic:
        for value, spec, result in zip(node.outputs, specs, results, strict=True):
            for axis, size in enumerate(spec.shape):
                if size is None and result is not None:
                    sizes[symbol_name(value.shape[axis])] = result.shape[axis]
    return results


def _known_sizes(shape: tuple[Any, ...], sizes: Sizes) -> tuple[int | None, ...]:
    known = (substitute(size, sizes) for size in shape)
    return tuple(None if isinstance(size, Size) else size for size in known)


def evaluate(node: Node, arrays: Sequence[Array], sizes: Sizes) -> list[Any]:
    """Check a node's conditions and run it."""
    check_conditions(((node, condition) for condition in node.conditions), sizes)
    return run_node(node, arrays, sizes)


# A result may outgrow its operands by this many elements. A larger one, such as `zeros(10**9)`,
# is cheaper to fuse or to make again than to keep.
_MOST_GROWTH = 1 << 12


def foldable(node: Node) -> bool:
    """Whether a node is worth running ahead of time."""
    if not node.op.folds:
        return False
    if node.sized_by or node.binds or any(value.constant is None for value in node.inputs):
        return False
    room = sum(value.spec.size for value in node.inputs) + _MOST_GROWTH
    return all(value.spec.size <= room for value in node.outputs)
