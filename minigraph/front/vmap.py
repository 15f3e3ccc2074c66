"""`vmap`: a function of one example, applied to a batch of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from minigraph.capture.arguments import Arguments, is_array, parameter_names
from minigraph.capture.statements.attempts import Abandon, Attempt
from minigraph.core.base.errors import AttrError, CallError, DTypeError, ShapeError, TraceError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import user_location
from minigraph.core.base.mode import in_mode
from minigraph.core.batching.blocks import RaggedError
from minigraph.core.batching.rules import Mapped
from minigraph.core.gradients.pullbacks import own_copy
from minigraph.core.graph import attrs, trees
from minigraph.core.graph.sizes import Dim, differ
from minigraph.core.tensors.blocks import relabelled
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor, array_of
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.front.examples import PerExample, examples_of, in_a_trace
from minigraph.front.transforms import UserFunction, gives_tensors, is_numeric, transformed
from minigraph.ops.views import moveaxis


@public
def vmap(fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """A function that gives what `fn` does for each example of a batch, stacked.

    `in_axes` says along which axis of each argument the examples lie, with None for an argument
    that they share. `out_axes` says the same of the results. One axis stands for all that a
    container holds. Arguments that are passed by keyword are batched along axis 0.
    """
    return transformed(fn, "vmap", partial(_map, in_axes, out_axes))


def _map(
    in_axes: Any, out_axes: Any, function: UserFunction, args: tuple[Any, ...], kwargs: Any
) -> Any:
    arguments = Arguments.of(args, kwargs)
    names, axes = arguments.names(function.function), _input_axes(in_axes, function, arguments)
    size, batches = _batches(arguments.leaves, names, axes)
    tensors = list(batches.values())

    def record(outer: Builder) -> tuple[PerExample, trees.Tree | None, list[Any]]:
        with function.intercepted(arguments) as call, _without_effects(outer) as region:
            results: list[Any] = []
            examples = dict(zip(batches, examples_of(region, tensors), strict=True))
            tree = trees.flatten(call(examples), results)
            for result in results:
                if result is not None and not is_numeric(result):
                    raise DTypeError(f"the function returned {describe(result)}, which is no array")
            outputs = [as_tensor(result) for result in results if result is not None]
            return PerExample.of(region, outputs), tree, results

    recorded, tree, results = in_a_trace(record)
    labels = list(trees.paths(tree, "result"))
    places = _axes_for(out_axes, tree, "out_axes", "result")
    present = [i for i, result in enumerate(results) if result is not None]
    try:
        outputs = recorded.on(tensors, size)
    except RaggedError as error:
        causes = [repr(names[list(batches)[i]]) for i in recorded.examples_behind(error.output)]
        raise ShapeError(
            f"the size of {labels[present[error.output]]} depends on the data of "
            f"{' and '.join(causes) or 'an example'}, so it may differ across the batch. Give it "
            "a fixed size, as with np.where in place of a mask"
        ) from None
    for i, output in zip(present, outputs, strict=True):
        stacked = _stacked(output, size, places[i], labels[i])
        results[i] = stacked if gives_tensors(arguments.leaves) else array_of(stacked)
    return trees.unflatten(tree, iter(results))


def _input_axes(in_axes: Any, function: UserFunction, arguments: Arguments) -> list[int | None]:
    positional, named = arguments.tree.children
    assert positional
    count = len(positional.children)
    if not isinstance(in_axes, tuple | list):
        if trees.parts(in_axes):
            raise CallError("in_axes must be an axis, None, or a tuple with one for each argument")
        in_axes = [in_axes] * count
    if len(in_axes) != count:
        raise AttrError(f"in_axes is for {len(in_axes)} arguments, but {count} came by position")
    parts = zip(
        in_axes, positional.children, parameter_names(function.function, count), strict=True
    )
    axes = [axis for each, tree, name in parts for axis in _axes_for(each, tree, "in_axes", name)]
    return axes + _axes_for(0, named, "in_axes", "")


def _axes_for(axes: Any, tree: trees.Tree | None, role: str, name: str) -> list[int | None]:
    """An axis for each leaf of `tree`, from `axes`, which has its outer containers."""
    if (found := trees.parts(axes)) is None:
        axis = None if axes is None else attrs.integer(f"{role} for {name!r}", axes)
        return [axis for _ in trees.paths(tree, "")]
    keys, items = found[0], list(found[1])
    given = dict(zip(keys or range(len(items)), items, strict=True))
    if tree is not None and keys is None and issubclass(tree.kind, tuple):
        given = dict(zip(tree.keys or (), items, strict=False)) if tree.keys else given
    expected = tree.keys or range(len(tree.children)) if tree else ()
    if tree is None or len(items) != len(expected) or given.keys() != set(expected):
        raise AttrError(f"{role} has {axes!r} for {name!r}, which is {trees.outline(tree)}")
    return [
        axis
        for key, child in zip(expected, tree.children, strict=True)
        for axis in _axes_for(given[key], child, role, f"{name}.{key}")
    ]


def _batches(
    leaves: Sequence[Any], names: Sequence[str], axes: Sequence[int | None]
) -> tuple[Dim, Mapping[int, Tensor]]:
    """The number of examples, and each batched leaf, by position, with its batch axis first."""
    batches: dict[int, Tensor] = {}
    for position, (leaf, name, axis) in enumerate(zip(leaves, names, axes, strict=True)):
        if axis is None or leaf is None:
            continue
        if not is_array(leaf) or not -(x := as_tensor(leaf)).ndim <= axis < x.ndim:
            raise ShapeError(
                f"{name!r} has no axis {axis} to batch along: it is {describe(leaf)}. For an "
                "argument that all examples share, put None in in_axes"
            )
        batches[position] = moveaxis(x, axis, 0) if axis else x
    if not batches:
        raise AttrError("no argument is batched: in_axes must give an axis for at least one array")
    first = next(iter(batches))
    size = batches[first].shape[0]
    for position, x in batches.items():
        ours, theirs = (
            f"{names[p]!r}".replace("{", "{{").replace("}", "}}") for p in (first, position)
        )
        problem = (
            f"the batch axes disagree: {theirs} has {{}} examples along axis {axes[position]}, "
            f"but {ours} has {{}} along axis {axes[first]}"
        )
        batches[position] = relabelled(x, (size, *x.shape[1:]), problem)
    return size, batches


@contextmanager
def _without_effects(outer: Builder) -> Iterator[RegionBuilder]:
    """Record a region. Python runs once for the whole batch, so it must leave nothing behind."""
    attempt = Attempt(outer, ())
    try:
        with attempt.running():
            yield attempt.region
    except Abandon as failure:
        reason, location = failure.reason, failure.location
    else:
        slots = attempt.before.items()
        changed = [slot.name for key, (slot, old) in slots if attempt.after[key] is not old]
        if not changed:
            return
        reason, location = f"it assigns to {changed[0]}", user_location()
    finally:
        attempt.region.finish()
    raise TraceError(
        f"vmap: the function runs once for the whole batch, which it cannot do, because {reason}."
        f"\n  Move that out of the function, or write a loop.\n  at {location.quote()}"
    )


def _stacked(output: Mapped, size: Dim, axis: int | None, name: str) -> Tensor:
    if axis is None and output.is_batched:
        raise ShapeError(f"out_axes is None for {name}, which depends on a batched argument")
    with in_mode(profile=None):
        result = output.tensor
        if axis is not None:
            axis = attrs.axis_within(f"for {name}, out_axes", axis, output.ndim + 1)
            result = moveaxis(output.spread(size).tensor, 0, axis)
        return own_copy(result, result)
