"""`vmap`: a function of one example, applied to a batch of them."""

import operator
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from minigraph.capture.arguments import Arguments, is_array, parameter_names
from minigraph.capture.statements.attempts import Abandon, Attempt
from minigraph.core.base.errors import AttrError, CallError, DTypeError, ShapeError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import user_frame
from minigraph.core.base.mode import in_mode, is_tracing
from minigraph.core.batching.blocks import RaggedError, note_loop
from minigraph.core.batching.rules import Mapped
from minigraph.core.gradients.pullbacks import own_copy
from minigraph.core.graph import attrs, trees
from minigraph.core.graph.sizes import Dim
from minigraph.core.tensors.blocks import relabelled
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor, array_of
from minigraph.core.tracing.builder import Builder
from minigraph.core.tracing.regions import RegionBuilder
from minigraph.front.examples import HasEffects, PerExample, examples_of, in_a_trace
from minigraph.front.tracing import LONG_LOOP
from minigraph.front.transforms import UserFunction, gives_tensors, is_numeric, transformed
from minigraph.ops.control.calling_convention import read_only
from minigraph.ops.joining import stack
from minigraph.ops.views import moveaxis

_Results = tuple[trees.Tree | None, list[Mapped | None]]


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
    call = _Call(function, arguments, batches, size, [repr(names[p]) for p in batches])
    try:
        tree, outputs = call.at_once()
    except HasEffects as error:
        reason = str(error)
    else:
        reason = ""
    if reason:  # outside the handler, so that an error of the user's is not chained to ours
        tree, outputs = call.one_at_a_time(reason)
    places = _axes_for(out_axes, tree, "out_axes", "result")
    export = as_tensor if gives_tensors(arguments.leaves) else array_of
    results = [
        None if output is None else export(_stacked(output, size, place, label))
        for output, place, label in zip(outputs, places, trees.paths(tree, "result"), strict=True)
    ]
    return trees.unflatten(tree, iter(results))


class _Call(NamedTuple):
    function: UserFunction
    arguments: Arguments
    batches: Mapping[int, Tensor]  # by position among the leaves
    size: Dim
    names: list[str]  # of the batches

    def at_once(self) -> _Results:
        tensors = list(self.batches.values())

        def record(outer: Builder) -> tuple[PerExample, trees.Tree | None, list[Tensor | None]]:
            with (
                self.function.intercepted(self.arguments) as call,
                _without_effects(outer) as region,
            ):
                examples = dict(zip(self.batches, examples_of(region, tensors), strict=True))
                tree, results = _flattened(call(examples))
                return PerExample.of(region, [y for y in results if y is not None]), tree, results

        recorded, tree, results = in_a_trace(record)
        try:
            outputs = iter(recorded.on(tensors, self.size))
        except RaggedError as error:
            pairs = zip(trees.paths(tree, "result"), results, strict=True)
            label = [label for label, y in pairs if y is not None][error.output]
            causes = [self.names[i] for i in recorded.examples_behind(error.output)]
            raise ShapeError(
                f"the size of {label} depends on the data of "
                f"{' and '.join(causes) or 'an example'}, so it may differ across the batch. Give "
                "it a fixed size, as with np.where for a mask, or x[i + np.arange(n)] for a window"
            ) from None
        return tree, [None if y is None else next(outputs) for y in results]

    def one_at_a_time(self, reason: str) -> _Results:
        """Python's own loop, in which the function has its effects once for each example."""
        if not (count := operator.index(self.size)):
            raise ShapeError(f"an empty batch gives no shapes for the results, because {reason}")
        note_loop("the function", f"{reason}; the loop is unrolled")
        if count >= LONG_LOOP and not is_tracing():  # a trace warns of any long unrolled loop
            message = f"vmap calls the function {count} times, because {reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=user_frame()[1])
        found = []
        with self.function.intercepted(self.arguments) as call:
            for rows in zip(*self.batches.values(), strict=True):
                examples = dict(zip(self.batches, map(read_only, rows), strict=True))
                tree, ys = _flattened(call(examples))
                found.append((tree, [None if y is None else own_copy(y, y) for y in ys]))
        causes = " and ".join(self.names)
        if any(other != tree for other, _ in found):
            raise DTypeError(f"the result's containers differ across the batch of {causes}")
        outputs: list[Mapped | None] = []
        for label, *ys in zip(trees.paths(tree, "result"), *(ys for _, ys in found), strict=True):
            if len({None if y is None else y.shape for y in ys}) > 1:
                raise ShapeError(f"the size of {label} differs across the batch of {causes}")
            outputs.append(None if ys[0] is None else Mapped(stack(ys), True))
        return tree, outputs


def _flattened(returned: Any) -> tuple[trees.Tree | None, list[Tensor | None]]:
    results: list[Any] = []
    tree = trees.flatten(returned, results)
    for result in results:
        if result is not None and not is_numeric(result):
            raise DTypeError(f"the function returned {describe(result)}, which is no array")
    return tree, [None if result is None else as_tensor(result) for result in results]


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
        raise HasEffects(failure.reason) from None
    finally:
        attempt.region.finish()
    for key, (slot, old) in attempt.before.items():
        if attempt.after[key] is not old:
            raise HasEffects(f"it assigns to {slot.name}")


def _stacked(output: Mapped, size: Dim, axis: int | None, name: str) -> Tensor:
    if axis is None and output.is_batched:
        raise ShapeError(f"out_axes is None for {name}, which depends on a batched argument")
    with in_mode(profile=None):
        result = output.tensor
        if axis is not None:
            axis = attrs.axis_within(f"for {name}, out_axes", axis, output.ndim + 1)
            result = output.spread(size).tensor
            result = moveaxis(result, 0, axis) if axis else result
        return own_copy(result, result)
