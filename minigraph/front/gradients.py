"""`grad`, `value_and_grad`, `vjp` and `gradients`."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigraph.capture.arguments import Arguments, is_array
from minigraph.capture.interception.interceptor import Interceptor, intercepting
from minigraph.core.base.errors import AttrError, CallError, DTypeError, Error, GradientError
from minigraph.core.base.explain import describe, explain
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode
from minigraph.core.gradients.histories import cotangents_of, key_of
from minigraph.core.gradients.leaves import leaf_of, matching, seed_for
from minigraph.core.gradients.pullbacks import Pullback, own_copy
from minigraph.core.graph import attrs, trees
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.functions import public
from minigraph.core.tensors.tensor import (
    NUMPY_SCALAR,
    PYTHON_NUMBER,
    Tensor,
    array_of,
    eager,
    form_of,
    is_eager,
    with_form,
)
from minigraph.core.tracing.builder import current_builder
from minigraph.core.tracing.views import views_of
from minigraph.ops.casts import asarray


def _primal(leaf: Any, name: str) -> Tensor:
    if not (is_array(leaf) or isinstance(leaf, int | float | complex)):
        raise DTypeError(
            f"cannot differentiate with respect to {name!r}, which is {describe(leaf)}"
        )
    tensor = leaf if isinstance(leaf, Tensor) else asarray(leaf)
    if not dt.within(tensor.dtype, dt.INEXACT):
        raise DTypeError(
            f"cannot differentiate with respect to {name!r}, which has dtype {tensor.dtype}; "
            "pass floats, such as 2.0 for 2"
        )
    if isinstance(leaf, np.generic | float | complex):
        return with_form(tensor, NUMPY_SCALAR if isinstance(leaf, np.generic) else PYTHON_NUMBER)
    return tensor


class _Differentiation:
    """One call of a user's function, from which cotangents can be taken back to some arguments."""

    def __init__(
        self,
        function: Any,
        made_in: Interceptor | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        chosen: Sequence[int],
    ) -> None:
        self._made_in = made_in
        self._function, self._arguments = function, Arguments.of(args, kwargs)
        # Results are NumPy arrays only where all is NumPy, and nothing further out differentiates.
        self._tensors = bool(current_builder() or current_mode().differentiating) or any(
            isinstance(leaf, Tensor) for leaf in self._arguments.leaves
        )
        self._shapes = [trees.flatten(args[i], []) for i in chosen]
        positional, _ = trees.unflatten(
            self._arguments.tree, iter(range(len(self._arguments.leaves)))
        )
        self._positions: list[int] = []
        trees.flatten([positional[i] for i in chosen], self._positions)
        leaves, names = self._arguments.leaves, self._arguments.names(function)
        self._absent = {p for p in self._positions if leaves[p] is None}
        self._present = [p for p in self._positions if p not in self._absent]
        self.pullback = Pullback(self._call, [_primal(leaves[p], names[p]) for p in self._present])

    def _call(self, inputs: list[Tensor]) -> list[Tensor]:
        given = dict(zip(self._present, inputs, strict=True))
        is_outermost = current_mode().interceptor is None
        with intercepting(self._function, self._made_in) as (interceptor, function):
            leaves = [
                given[p] if p in given else _other(leaf, interceptor if is_outermost else None)
                for p, leaf in enumerate(self._arguments.leaves)
            ]
            returned = interceptor.call(
                function, *trees.unflatten(self._arguments.tree, iter(leaves))
            )
            self._results: list[Any] = []
            self.tree = trees.flatten(returned, self._results)
        self._numeric = [
            i
            for i, x in enumerate(self._results)
            if is_array(x) or isinstance(x, int | float | complex)
        ]
        return [as_tensor(self._results[i]) for i in self._numeric]

    def _exported(self, tensor: Tensor) -> Any:
        if not self._tensors:
            return np.array(array_of(tensor))
        if not is_eager(tensor) or (self.pullback.is_inner and current_mode().gradients):
            return tensor
        return eager(array_of(tensor), form_of(tensor))

    def value(self) -> Any:
        results = list(self._results)
        for i, tensor in zip(self._numeric, self.pullback.outputs, strict=True):
            results[i] = self._exported(tensor) if is_array(results[i]) or i == 0 else results[i]
        return trees.unflatten(self.tree, iter(results))

    def pull(self, cotangents: Sequence[Any]) -> tuple[Any, ...]:
        """The gradient for each chosen argument, given a cotangent, or None, for each result."""
        seeds = [
            None
            if cotangents[i] is None or not dt.within(output.dtype, dt.INEXACT)
            else matching(cotangents[i], output, "a cotangent")
            for i, output in zip(self._numeric, self.pullback.outputs, strict=True)
        ]
        found = dict(zip(self._present, self.pullback(seeds), strict=True))
        taped = any(map(tape.is_tracked, cotangents))
        leaves = (
            None if p not in found else found[p] if taped else self._exported(found[p])
            for p in self._positions
        )
        return tuple(trees.unflatten(shape, leaves) for shape in self._shapes)

    def gradient(self, has_aux: bool) -> tuple[Any, ...]:
        pair = self.tree and len(self.tree.children) == 2 and self.tree.children[0] is None
        if (not pair if has_aux else self.tree is not None) or self._numeric[:1] != [0]:
            expected = "a pair of a scalar and anything" if has_aux else "a scalar"
            got = describe(trees.unflatten(self.tree, iter(self._results)))
            raise DTypeError(f"the function must return {expected}, but returned {got}")
        return self.pull([seed_for(self.pullback.outputs[0]), *[None] * (len(self._results) - 1)])


def _other(leaf: Any, interceptor: Interceptor | None) -> Any:
    """An argument that is not differentiated. An array becomes a tensor, to take traced indices."""
    numeric = type(leaf) is np.ndarray and dt.within(leaf.dtype, dt.ALL)
    return asarray(leaf) if numeric else interceptor.substitute(leaf) if interceptor else leaf


def _chosen(argnums: Any, count: int) -> list[int]:
    chosen = [attrs.integer("argnums", each) for each in attrs.sequence(argnums)]
    if not all(-count <= each < count for each in chosen):
        raise AttrError(f"argnums is {argnums!r}, but {count} arguments were passed by position")
    if len({each % count for each in chosen}) < len(chosen):
        raise AttrError(f"argnums names an argument twice: {argnums!r}")
    return chosen


def _transformed(fn: Any, name: str, argnums: Any, has_aux: bool, pick: Callable[..., Any]) -> Any:
    if not callable(fn):
        raise CallError(located(f"{name}: expected a function, not {describe(fn)}"))

    interceptor = current_mode().interceptor
    made_in = weakref.ref(interceptor) if interceptor else None

    @functools.wraps(fn, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        try:
            call = _Differentiation(
                fn, made_in() if made_in else None, args, kwargs, _chosen(argnums, len(args))
            )
            gradient = call.gradient(has_aux)
        except Error as error:
            if "\n  at " not in str(error):
                explain(error, name, [])
            raise
        return pick(call, gradient if isinstance(argnums, tuple | list | range) else gradient[0])

    return transformed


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
    call = _Differentiation(fn, current_mode().interceptor, primals, {}, range(len(primals)))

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
