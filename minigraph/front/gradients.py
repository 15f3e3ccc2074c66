"""`grad`, `value_and_grad`, `vjp` and `gradients`."""

from collections.abc import Callable
from typing import Any

from minigraph.core.base.errors import DTypeError, GradientError
from minigraph.core.base.explain import describe
from minigraph.core.base.locations import located
from minigraph.core.gradients.histories import cotangents_of, key_of
from minigraph.core.gradients.leaves import leaf_of, seed_for
from minigraph.core.gradients.pullbacks import own_copy
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph import trees
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import Tensor
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.views import views_of
from minigraph.front.transforms import Differentiation, UserFunction, chosen_by, transformed


def _gradient(call: Differentiation, has_aux: bool) -> tuple[Any, ...]:
    pair = call.tree and len(call.tree.children) == 2 and call.tree.children[0] is None
    if (not pair if has_aux else call.tree is not None) or call.numeric[:1] != [0]:
        expected = "a pair of a scalar and anything" if has_aux else "a scalar"
        raise DTypeError(f"the function must return {expected}, but returned {call.described()}")
    return call.pull([seed_for(call.linear.outputs[0]), *[None] * (len(call.results) - 1)])


def _transformed(fn: Any, name: str, argnums: Any, has_aux: bool, pick: Callable[..., Any]) -> Any:
    def run(function: UserFunction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = Differentiation(function, args, kwargs, chosen_by(argnums, len(args)))
        gradient = _gradient(call, has_aux)
        return pick(call, gradient if isinstance(argnums, tuple | list | range) else gradient[0])

    return transformed(fn, name, run)


@public
def value_and_grad(
    fn: Callable[..., Any], argnums: Any = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives what `fn` does and its gradient. See `grad`."""
    return _transformed(fn, "value_and_grad", argnums, has_aux, lambda call, g: (call.value(), g))


@public
def grad(fn: Callable[..., Any], argnums: Any = 0, *, has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives the gradient of `fn`, a real scalar, for the arguments `argnums`.

    With `has_aux`, `fn` returns `(loss, anything)`, and the result is `(gradient, anything)`.
    """
    return _transformed(
        fn, "grad", argnums, has_aux, lambda call, g: (g, call.value()[1]) if has_aux else g
    )


@public
def vjp(fn: Callable[..., Any], /, *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`fn(*primals)`, and a function from a cotangent of that to one for each of `primals`."""
    call = Differentiation(UserFunction(fn), primals, {}, range(len(primals)))

    def pull(cotangent: Any) -> tuple[Any, ...]:
        leaves = [cotangent]
        if call.tree is not None and trees.flatten(cotangent, leaves := []) != call.tree:
            raise DTypeError(
                located("vjp: the cotangent must be in the same containers as the result")
            )
        return call.pull(leaves)

    return call.value(), pull


@public
def gradients(y: Any, xs: Any, /) -> Any:
    """The gradient of the scalar `y` for the tensors `xs`, in the containers that hold them."""
    xs = xs if isinstance(xs, Tensor) or trees.parts(xs) else list(xs)
    sources: list[Any] = []
    tree, seed = trees.flatten(xs, sources), seed_for(y)
    keys = [_keys_of(source) for source in sources]
    found = cotangents_of((key for each in keys for key in each), [(key_of(as_tensor(y)), seed)])
    reached = ([found[key] for key in each if key in found] for each in keys)
    totals = (sum(each[1:], each[0]) if each else None for each in reached)
    return trees.unflatten(tree, map(own_copy, totals, sources))


def _keys_of(source: Any) -> list[Any]:
    """The values in the history that a gradient for this tensor is taken at."""
    if not isinstance(source, Tensor) or not dt.within(source.dtype, dt.INEXACT):
        raise DTypeError(f"expected tensors of floats or complex numbers, not {describe(source)}")
    key, builder = key_of(source), current_builder()
    if builder and (leaf := leaf_of(source)) and leaf.wanted:
        return [value for value, each in builder.leaf_values.items() if each is leaf]
    if builder is None and (key is None or views_of(tape.alias_of(source))):
        raise GradientError(
            "an eager tensor must be a leaf, or be computed from one, and be no view"
        )
    if builder and key.constant is not None:  # type: ignore[attr-defined]
        raise GradientError("a constant has no gradient; make it an input or a Parameter")
    return [key]
