"""`jvp`, `jacobian` and `hessian`."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from minigraph.capture.arguments import is_array, parameter_names
from minigraph.core.base.errors import CallError, DTypeError
from minigraph.core.base.explain import describe
from minigraph.core.base.mode import in_mode
from minigraph.core.gradients.forward import Linearization
from minigraph.core.gradients.leaves import matching
from minigraph.core.gradients.pullbacks import own_copy
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import trees
from minigraph.core.graph.sizes import Dim, same, sum_of, symbols_in
from minigraph.core.graph.substitution import substitute
from minigraph.core.tensors.blocks import relabelled
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.front.examples import map_rows
from minigraph.front.transforms import (
    Differentiation,
    UserFunction,
    chosen_by,
    is_numeric,
    transformed,
)
from minigraph.ops.casts import asarray, astype
from minigraph.ops.creation import eye, zeros
from minigraph.ops.reshaping import reshape
from minigraph.ops.views import moveaxis

_TYPICAL_SIZE = 1000  # what a symbolic size counts as when a direction is chosen

Blocks = list[list[Tensor]]  # of a Jacobian: for each output, one for each primal


@public
def jvp(fn: Callable[..., Any], primals: Any, tangents: Any, *, has_aux: bool = False) -> Any:
    """`fn(*primals)`, and its derivative in the direction of `tangents`.

    With `has_aux`, `fn` returns `(result, anything)`, and that comes third.
    """
    if not callable(fn):
        raise CallError(f"expected a function, not {describe(fn)}")
    for role, given in (("primals", primals), ("tangents", tangents)):
        if not isinstance(given, tuple | list):
            raise CallError(f"{role} must be a tuple with one item for each argument, such as (x,)")
    if len(primals) != len(tangents):
        raise CallError(f"there are {len(primals)} primals, but {len(tangents)} tangents")
    call = Differentiation(UserFunction(fn), tuple(primals), {}, range(len(primals)))
    seeds = _seeds(call, parameter_names(fn, len(primals)), primals, tangents)
    tree, count = _differentiated_part(call, has_aux)
    outputs, found = call.linear.push(seeds, [i < count for i in call.numeric])
    call.gives_tensors |= any(isinstance(leaf, Tensor) for leaf in _leaves(tangents))
    exported = dict(zip(call.numeric, (call.exported(t, seeds) for t in found), strict=False))
    value, tangent = call.value(outputs), trees.unflatten(tree, map(exported.get, range(count)))
    return (value[0], tangent, value[1]) if has_aux else (value, tangent)


def _leaves(value: Any) -> list[Any]:
    trees.flatten(value, leaves := [])  # type: ignore[var-annotated]
    return leaves


def _seeds(call: Differentiation, names: list[str], primals: Any, tangents: Any) -> list[Tensor]:
    """A tangent for each of the call's primals, in its shape and dtype."""
    given = []
    for name, primal, tangent in zip(names, primals, tangents, strict=True):
        tree = trees.flatten(primal, [])
        if tree is None and type(tangent) is list and is_array(primal):
            tangent = asarray(tangent)
        if (leaves := trees.leaves_as_in(tree, tangent)) is None:
            raise DTypeError(
                f"the tangent of {name!r} must be in the same containers as it is: "
                f"{trees.outline(tree)}, not {trees.outline(trees.flatten(tangent, []))}"
            )
        given += [t for t, x in zip(leaves, _leaves(primal), strict=True) if x is not None]
    seeds = []
    for name, primal, tangent in zip(call.names, call.primals, given, strict=True):
        role = f"the tangent of {name!r}"
        if not is_numeric(tangent) or not dt.same_kind(as_tensor(tangent).dtype, primal.dtype):
            raise DTypeError(f"{role} is {describe(tangent)}; expected dtype {primal.dtype}")
        seeds.append(relabelled(matching(tangent, primal, role), primal.shape))
    return seeds


def _differentiated_part(call: Differentiation, has_aux: bool) -> tuple[trees.Tree | None, int]:
    """The containers of the result without any auxiliary part, and the number of leaves in them."""
    tree = call.tree
    if has_aux:
        if tree is None or len(tree.children) != 2 or not issubclass(tree.kind, tuple | list):
            raise DTypeError(f"the function must return a pair, but returned {call.described()}")
        tree = tree.children[0]
    names = list(trees.paths(tree, "result"))
    for name, result in zip(names, call.results, strict=False):
        if result is not None and not is_numeric(result):
            raise DTypeError(f"{name} is {describe(result)}, which is no array; see has_aux")
    return tree, len(names)


@public
def jacobian(
    fn: Callable[..., Any], argnums: Any = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the derivative of each result of `fn` for the arguments `argnums`.

    Each has the result's axes, and then the argument's. Forward mode is used unless the results
    have fewer elements than the arguments. `has_aux` is as in `grad`.
    """
    return transformed(fn, "jacobian", partial(_jacobian, argnums, has_aux))


@public
def hessian(
    fn: Callable[..., Any], argnums: Any = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the second derivatives of `fn`: the Jacobian of its Jacobian."""
    first = transformed(fn, "hessian", partial(_jacobian, argnums, has_aux))
    return transformed(first, "hessian", partial(_jacobian, argnums, has_aux))


def _jacobian(
    argnums: Any, has_aux: bool, function: UserFunction, args: tuple[Any, ...], kwargs: Any
) -> Any:
    call = Differentiation(function, args, kwargs, chosen_by(argnums, len(args)))
    for name, primal in zip(call.names, call.primals, strict=True):
        if primal.dtype.kind == "c":
            raise DTypeError(
                f"{name!r} is complex, so one matrix may not hold the derivative; pass its real "
                "and imaginary parts, or use jvp or vjp"
            )
    tree, count = _differentiated_part(call, has_aux)
    with in_mode(profile=None):
        blocks = _blocks(call.linear, call.primals, sum(i < count for i in call.numeric))
    rows = (call.like_arguments(list(map(call.exported, row))) for row in blocks)
    several = isinstance(argnums, tuple | list | range)
    found = {i: row if several else row[0] for i, row in zip(call.numeric, rows, strict=False)}
    result = trees.unflatten(tree, map(found.get, range(count)))
    return (result, call.value()[1]) if has_aux else result


def _blocks(linear: Linearization, primals: Sequence[Tensor], count: int) -> Blocks:
    """The Jacobian of the first `count` outputs."""
    outputs = linear.outputs[:count]
    varying = [i for i, y in enumerate(outputs) if dt.within(y.dtype, dt.INEXACT)]
    found: dict[int, list[Tensor]] = {}
    if varying and primals:
        ys = [outputs[i] for i in varying]
        is_wide = _elements(ys) < _elements(primals) and all(y.dtype.kind != "c" for y in ys)
        blocks = (_by_rows if is_wide else _by_columns)(linear, primals, varying)
        found = dict(zip(varying, blocks, strict=True))
    return [
        [_shaped(found[i][j] if i in found else None, y, x) for j, x in enumerate(primals)]
        for i, y in enumerate(outputs)
    ]


def _elements(tensors: Sequence[Tensor]) -> int:
    total = sum_of(x.size for x in tensors)
    return substitute(total, dict.fromkeys(symbols_in([total]), _TYPICAL_SIZE))


def _by_columns(linear: Linearization, primals: Sequence[Tensor], varying: list[int]) -> Blocks:
    wanted = [i in varying for i in range(len(linear.outputs))]
    stacks = _on_basis(lambda tangents: linear.push(tangents, wanted)[1], primals)
    return [[moveaxis(part, 0, -1) for part in _parts(stack, primals)] for stack in stacks]


def _by_rows(linear: Linearization, primals: Sequence[Tensor], varying: list[int]) -> Blocks:
    def pull(cotangents: list[Tensor]) -> list[Tensor]:
        seeds = dict(zip(varying, cotangents, strict=True))
        return linear([seeds.get(i) for i in range(len(linear.outputs))])

    outputs = [linear.outputs[i] for i in varying]
    columns = [_parts(stack, outputs) for stack in _on_basis(pull, outputs)]
    return [list(row) for row in zip(*columns, strict=True)]


def _on_basis(
    function: Callable[[list[Tensor]], Sequence[Tensor]], like: Sequence[Tensor]
) -> list[Tensor]:
    """A linear function's results, stacked, for a 1 in each element of the arrays in turn."""
    total = sum_of(x.size for x in like)
    basis = [
        reshape(eye(total, x.size, k=-start, dtype=x.dtype), (total, *x.shape))
        for x, start in zip(like, _starts(like), strict=False)
    ]
    if same(total, 1):
        return [y[None] for y in function([x[0] for x in basis])]
    return map_rows(function, basis)


def _starts(tensors: Sequence[Tensor]) -> list[Any]:
    return list(itertools.accumulate((x.size for x in tensors), initial=0))


def _parts(stack: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """The rows of what `_on_basis` gave that belong to each array."""
    return [stack[start:stop] for start, stop in itertools.pairwise(_starts(like))]


def _shaped(block: Tensor | None, output: Tensor, primal: Tensor) -> Tensor:
    shape: tuple[Dim, ...] = (*output.shape, *primal.shape)
    if block is None:
        return zeros(shape, dtype=primal.dtype)
    block = astype(block, dt.common(output.dtype, primal.dtype), copy=False)
    return own_copy(reshape(block, shape), block)
