"""`If`, `Loop` and `Scan`."""

from typing import Any

import numpy as np

import minigraph as mg
from minigraph.core.base.errors import GraphFileError
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import same_shape, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.graph.substitution import substitute
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.regions import RegionBuilder, append_with_regions
from minigraph.onnx.importing import folding, rules
from minigraph.onnx.importing.converting import Subgraph
from minigraph.onnx.importing.rules import cast, operator, per_axis, require, scalar
from minigraph.ops.checks.assertions import checked
from minigraph.ops.control.branches import COND
from minigraph.ops.control.calling_convention import shapes_differ, tensors_of

MOST_UNROLLED = 1024
_ORDINARY_SIZE = 100


def _tensors(results: list[Any]) -> bool:
    return all(isinstance(result, Tensor) for result in results)


def _truth(x: Any) -> Tensor:
    require(isinstance(x, Tensor) and x.dtype == dt.bool_, "a condition must be a bool tensor")
    return scalar(x)


def _known_bool(truth: Tensor) -> bool | None:
    return None if (data := folding.data(truth)) is None else bool(data)


def _convert_branch(subgraph: Subgraph, truth: Tensor) -> list[Any]:
    """A branch may be invalid for shapes that never take it, so ask for a constant condition."""
    try:
        return subgraph()
    except rules.NotConstantError:
        raise
    except GraphFileError as error:
        raise rules.not_constant(str(error), truth) from None


@operator("If")
def branch(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> Any:
    truth, builder = _truth(condition), folding.model_builder()
    if (decided := _known_bool(truth)) is not None:
        return tuple((then_branch if decided else else_branch)())
    regions, kinds = {}, []
    for name, subgraph in {"if_true": then_branch, "if_false": else_branch}.items():
        with RegionBuilder(builder).recording() as regions[name]:
            if _tensors(results := _convert_branch(subgraph, truth)):
                regions[name].results = list(map(folding.value_of, results))
                kinds.append([(x.ndim, x.dtype) for x in results])
    if len(kinds) == 2 and kinds[0] == kinds[1]:
        outputs = append_with_regions(builder, COND, regions, [], leading=[folding.value_of(truth)])
        return tuple(tensors_of(builder, outputs))
    problem = "its branches give sequences, or differ in rank or dtype"
    if (on_sizes := rules.partly_known(truth)[0]) is None:
        raise rules.not_constant(problem, truth)
    # This is how exporters squeeze an axis if it has size 1. A graph has one rank, so it takes the
    # branch for ordinary sizes, and checks that when it runs.
    taken = bool(substitute(on_sizes, dict.fromkeys(on_sizes.symbols, _ORDINARY_SIZE)))
    results = (then_branch if taken else else_branch)()
    require(_tensors(results), problem)
    problem = "these sizes take a branch of the model with another rank; use minigraph.onnx.Backend"
    return tuple(checked(result, truth == taken, problem) for result in results)


def _stackable(ys: list[Any], body: Subgraph) -> list[Tensor]:
    """The scan outputs, with what is declared in place of sizes that depend on the iteration."""
    builder, fixed = folding.model_builder(), []
    assert isinstance(builder, RegionBuilder)
    require(_tensors(ys), "a scan output must be a tensor")
    for y, name in zip(ys, body.graph.outputs[len(body.graph.outputs) - len(ys) :], strict=True):
        declared, shape = rules.declared_shape(body.graph.types[name]) or (), list(y.shape)
        for axis, size in enumerate(declared if len(declared) == y.ndim else ()):
            varies = not all(map(builder.outer.has_symbol, symbols_in([shape[axis]])))
            shape[axis] = size if varies and isinstance(size, int) else shape[axis]
        fixed.append(rules.with_shape(y, shape))
    return fixed


def _iteration(
    body: Subgraph, number: Tensor, carry: list[Any]
) -> tuple[Tensor, list[Any], list[Any]]:
    """The condition, the new carry, and the scan outputs."""
    results = body(number, cast(True, dt.bool_), *carry)
    require(len(results) > len(carry), f"its body must have at least {len(carry) + 1} outputs")
    return _truth(results[0]), results[1 : 1 + len(carry)], results[1 + len(carry) :]


def _probe(body: Subgraph, carry: list[Any], is_short: bool) -> tuple[bool, bool, bool]:
    """Whether the body fits a loop of ours, whether it never stops early, and whether it draws."""
    if not _tensors(carry):
        return False, False, False
    outer = folding.model_builder()
    with RegionBuilder(outer).recording() as region:
        specs = [spec_of((), dt.int64), *(spec_of(x.shape, x.dtype) for x in carry)]
        number, *before = tensors_of(region, map(region.parameter, specs))
        goes_on, after, ys = _iteration(body, number, before)
        never_stops = bool(_known_bool(goes_on))
        # Sizes that may or may not be equal are checked by a run, unless the loop can be unrolled.
        keeps = _tensors(after) and all(
            same_shape(a.shape, b.shape)
            or not ((is_short and never_stops) or shapes_differ(a.shape, b.shape))
            for a, b in zip(before, after, strict=True)
        )
        stacked = symbols_in(size for y in _stackable(ys, body) for size in y.shape)
        fits = keeps and all(map(outer.has_symbol, stacked))
        return fits, never_stops, bool(region.states)


def _unrolled(body: Subgraph, limit: Tensor, goes_on: Tensor, carry: list[Any]) -> Any:
    problem = "a loop whose values change shape, or are sequences, must have a known length"
    rows: list[list[Tensor]] = []
    while _known_bool(going := goes_on & (len(rows) < limit)) is not False:
        if _known_bool(going) is None:
            raise rules.not_constant(problem, going)
        require(len(rows) < MOST_UNROLLED, f"{problem} of at most {MOST_UNROLLED}")
        goes_on, carry, ys = _iteration(body, cast(len(rows), dt.int64), carry)
        require(_tensors(ys), "a scan output must be a tensor")
        rows.append(ys)
    if not rows:
        return *carry, *(y[None][:0] for y in _iteration(body, cast(0, dt.int64), carry)[2])
    return *carry, *(mg.stack(column) for column in zip(*rows, strict=True))


@operator("Loop")
def loop(limit: Any = None, condition: Any = None, *initial: Any, body: Subgraph) -> Any:
    carry, bounded = list(initial), limit is not None
    limit = scalar(limit) if bounded else cast(np.iinfo(np.int64).max, dt.int64)
    starts = cast(True, dt.bool_) if condition is None else _truth(condition)
    is_short = bool(_known_bool(starts & (limit <= MOST_UNROLLED)))
    fits, never_stops, draws = _probe(body, carry, is_short)
    if not fits:
        return _unrolled(body, limit, starts, carry)
    require(bounded or not never_stops, "the loop never ends")

    def advance(state: Any) -> Any:
        goes_on, new, _ = _iteration(body, state[0], state[2])
        return state[0] + 1, goes_on, new

    def step(old: list[Tensor], number: Tensor) -> Any:
        _, new, ys = _iteration(body, number, old)
        return new, _stackable(ys, body)

    if never_stops:
        count = mg.where(starts, mg.maximum(limit, 0), 0)
    else:
        first = cast(0, dt.int64), starts, carry
        count, _, last = mg.while_loop(lambda s: s[1] & (s[0] < limit), advance, first)
        if len(body.graph.outputs) == 1 + len(carry):
            return tuple(last)
        # Scan outputs need the length ahead, so the loop runs twice, and must be deterministic.
        require(not draws, "a loop with random draws and scan outputs must not stop early")
    last, ys = mg.scan(step, carry, mg.arange(rules.size_of(count)))
    return *last, *ys


@operator("Scan")
def scan(*inputs: Tensor, body: Subgraph, num_scan_inputs: int, **how: Any) -> Any:
    carried = len(inputs) - num_scan_inputs
    stacked = len(body.graph.outputs) - carried
    require(0 <= carried < len(inputs) and stacked >= 0, "num_scan_inputs does not fit the body")

    def layout(side: str, count: int) -> Any:
        axes, directions = f"scan_{side}_axes", f"scan_{side}_directions"
        return (
            per_axis(axes, how.get(axes), count, 0, -64),
            per_axis(directions, how.get(directions), count, 0, 0),
        )

    def step(old: list[Tensor], rows: list[Tensor]) -> Any:
        results = body(*old, *rows)
        require(_tensors(results), "its body must give tensors")
        return results[:carried], _stackable(results[carried:], body)

    scanned = zip(inputs[carried:], *layout("input", num_scan_inputs), strict=True)
    xs = [mg.moveaxis(mg.flip(x, axis=axis) if flip else x, axis, 0) for x, axis, flip in scanned]
    last, ys = mg.scan(step, list(inputs[:carried]), xs)
    return *last, *(
        mg.moveaxis(mg.flip(y, axis=0) if backwards else y, 0, axis)
        for y, axis, backwards in zip(ys, *layout("output", stacked), strict=True)
    )
