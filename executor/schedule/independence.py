"""Dependence analysis: proves that a loop's rounds touch disjoint parts of the arrays it writes.

They may then run on any thread, in any order, and give the same result.
"""

from collections.abc import Hashable, Iterator, Sequence

from minigraph.core.graph import sizes
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.ops.control.structured import varying_axes
from minigraph.ops.indexing.slicing import SLICE, WRITE, Span, spans_of


def has_independent_rounds(loop: Node) -> bool:
    body: Block = loop.attrs["body"]
    if loop.attrs["stop"] is None or not (body.outputs[0].constant and loop.inputs[0].constant):
        return False
    if any(varying_axes(body)) or not loop.outputs:
        return False
    inner = set(_bound_in(body))
    for first, last in zip(body.inputs[1:], body.outputs[1:], strict=False):
        touched: list[Sequence[Span]] = []
        if last not in (_versions(body, {first}, touched) or ()) or not touched:
            return False
        index, step = body.inputs[0].symbol, loop.attrs["step"]
        if not any(_stay_apart(spans, index, step, inner) for spans in zip(*touched, strict=True)):
            return False
    return True


def _bound_in(block: Block) -> Iterator[Hashable]:
    for node in block.nodes:
        if node.binds:
            yield from (sizes.symbol_name(size) for value in node.outputs for size in value.sizes)
        for region in node.regions.values():
            yield from _bound_in(region)
        if body := node.regions.get("body"):
            own = body.inputs[: len(body.outputs)]
            yield from (sizes.symbol_name(size) for value in own for size in value.sizes)


def _versions(
    block: Block, versions: set[Value], touched: list[Sequence[Span]]
) -> set[Value] | None:
    """The values that are one array as it is written. None if anything but a slice uses it."""
    for node in block.nodes:
        if not (uses := [i for i, value in enumerate(node.inputs) if value in versions]):
            continue
        if node.op in (SLICE, WRITE) and uses == [0]:
            key = node.attrs["key"] if node.op is SLICE else node.attrs["keys"][0]
            touched.append(spans_of(node.inputs[0].spec, key))
            versions.update(node.outputs if node.op is WRITE else ())
            continue
        results = set()
        for name, region in node.regions.items():
            skipped = name != "body"  # a branch has no input for its predicate
            inner = _versions(region, {region.inputs[i - skipped] for i in uses}, touched)
            if inner is None:
                return None
            found = {i for i, value in enumerate(region.outputs, skipped) if value in inner}
            if not skipped and found != {i for i in uses if i < len(region.outputs)}:
                return None
            results.add(frozenset(found))
        if len(results) != 1:
            return None
        versions.update(node.outputs[i - 1] for i in results.pop())
    return versions


def _stay_apart(spans: Sequence[Span], index: Hashable, step: int, inner: set[Hashable]) -> bool:
    """Whether all that one round touches along an axis lies short of the next round's part."""
    ends = [end for x in spans for end in (x.start, x.start + x.step * (x.length - 1))]
    if not all(sizes.is_affine(end, index) for end in ends):
        return False
    rests, factors = zip(*(sizes.affine_parts(end, [index]) for end in ends), strict=True)
    factor = factors[0].get(index, 0)
    if not isinstance(factor, int) or not all(
        sizes.same(each.get(index, 0), factor) for each in factors
    ):
        return False
    common = 0 if sizes.symbols_in(rests[:1]) & inner else rests[0]
    lows, highs = zip(*(sizes.bounds(rest - common) for rest in rests), strict=True)
    return bool(max(highs) - min(lows) < abs(factor * step))
