"""What the transforms share: calling the user's function, and exporting the results."""

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from minigraph.capture.arguments import Arguments, is_array
from minigraph.capture.interception.interceptor import Interceptor, intercepting
from minigraph.capture.interception.wrappers import TRANSFORMS
from minigraph.core.base.errors import AttrError, CallError, DTypeError, Error
from minigraph.core.base.explain import describe, explain
from minigraph.core.base.locations import located
from minigraph.core.base.mode import current_mode
from minigraph.core.gradients.forward import Linearization
from minigraph.core.gradients.leaves import matching
from minigraph.core.graph import attrs, trees
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors import tape
from minigraph.core.tensors.dispatch import as_tensor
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
from minigraph.ops.casts import asarray


class UserFunction:
    """A function that a transform was given, and the interceptor, if any, that was active then."""

    def __init__(self, function: Any) -> None:
        self.function = function
        interceptor = current_mode().interceptor
        self._made_in = weakref.ref(interceptor) if interceptor else None

    def _intercepting(self) -> AbstractContextManager[tuple[Interceptor, Any]]:
        return intercepting(self.function, self._made_in() if self._made_in else None)

    def substitute(self) -> Any:
        """What the active interceptor runs in its place."""
        with self._intercepting() as (_, function):
            return function

    @contextmanager
    def intercepted(self, arguments: Arguments) -> Iterator[Callable[[Mapping[int, Tensor]], Any]]:
        """Yields a function that calls it, with tensors in place of some of the leaves."""
        is_outermost = current_mode().interceptor is None
        with self._intercepting() as (interceptor, function):

            def call(given: Mapping[int, Tensor]) -> Any:
                leaves = [
                    given[p] if p in given else _other(leaf, interceptor if is_outermost else None)
                    for p, leaf in enumerate(arguments.leaves)
                ]
                return interceptor.call(function, *trees.unflatten(arguments.tree, iter(leaves)))

            yield call


def _other(leaf: Any, interceptor: Interceptor | None) -> Any:
    """An argument that is not transformed. An array becomes a tensor, to take traced indices."""
    numeric = type(leaf) is np.ndarray and dt.within(leaf.dtype, dt.ALL)
    return asarray(leaf) if numeric else interceptor.substitute(leaf) if interceptor else leaf


def transformed(fn: Any, name: str, run: Callable[[UserFunction, Any, Any], Any]) -> Any:
    """A function like `fn`, which gives `run(the function, args, kwargs)`."""
    if not callable(fn):
        raise CallError(located(f"{name}: expected a function, not {describe(fn)}"))
    function = UserFunction(fn)

    @functools.wraps(fn, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return run(function, args, kwargs)
        except Error as error:
            if "\n  at " not in str(error):
                explain(error, name, [])
            raise

    vars(call)[TRANSFORMS] = function.substitute
    return call


def is_numeric(leaf: Any) -> bool:
    return is_array(leaf) or isinstance(leaf, int | float | complex | Size)


def gives_tensors(leaves: Sequence[Any]) -> bool:
    """Results are NumPy arrays only where all is NumPy, and nothing further out differentiates."""
    is_nested = current_builder() or current_mode().differentiating
    return bool(is_nested) or any(isinstance(leaf, Tensor) for leaf in leaves)


def chosen_by(argnums: Any, count: int) -> list[int]:
    chosen = [attrs.integer("argnums", each) for each in attrs.sequence(argnums)]
    if not all(-count <= each < count for each in chosen):
        raise AttrError(f"argnums is {argnums!r}, but {count} arguments were passed by position")
    if len({each % count for each in chosen}) < len(chosen):
        raise AttrError(f"argnums names an argument twice: {argnums!r}")
    return chosen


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


class Differentiation:
    """One call of a user's function, which can be differentiated for the `chosen` arguments."""

    def __init__(
        self,
        function: UserFunction,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        chosen: Sequence[int],
    ) -> None:
        self._function, self._arguments = function, Arguments.of(args, kwargs)
        leaves, names = self._arguments.leaves, self._arguments.names(function.function)
        self.gives_tensors = gives_tensors(leaves)
        positional, _ = trees.unflatten(self._arguments.tree, iter(range(len(leaves))))
        self._positions: list[int] = []
        self._chosen = trees.flatten(tuple(positional[i] for i in chosen), self._positions)
        self._present = [p for p in self._positions if leaves[p] is not None]
        self.names = [names[p] for p in self._present]
        self.primals = [_primal(leaves[p], names[p]) for p in self._present]
        self.linear = Linearization(self._call, self.primals)

    def _call(self, inputs: list[Tensor]) -> list[Tensor]:
        with self._function.intercepted(self._arguments) as call:
            self.results: list[Any] = []
            returned = call(dict(zip(self._present, inputs, strict=True)))
            self.tree = trees.flatten(returned, self.results)
        self.numeric = [i for i, x in enumerate(self.results) if is_numeric(x)]
        return [as_tensor(self.results[i]) for i in self.numeric]

    def described(self) -> str:
        return describe(trees.unflatten(self.tree, iter(self.results)))

    def exported(self, tensor: Tensor, seeds: Sequence[Any] = ()) -> Any:
        """A result as the user gets it. It keeps its history if the `seeds` of it have one."""
        if not is_eager(tensor) or any(map(tape.is_tracked, seeds)):
            return tensor
        if not self.gives_tensors:
            return np.array(array_of(tensor))
        if self.linear.is_inner and current_mode().gradients:
            return tensor
        return eager(array_of(tensor), form_of(tensor))

    def value(self, outputs: Sequence[Tensor] | None = None) -> Any:
        """What the function returned, or the same with `outputs` for its numbers."""
        results = list(self.results)
        for i, tensor in zip(self.numeric, outputs or self.linear.outputs, strict=True):
            results[i] = self.exported(tensor) if is_array(results[i]) or i == 0 else results[i]
        return trees.unflatten(self.tree, iter(results))

    def like_arguments(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """A value for each primal, in the containers of the chosen arguments."""
        found = dict(zip(self._present, values, strict=True))
        return trees.unflatten(self._chosen, map(found.get, self._positions))

    def pull(self, cotangents: Sequence[Any]) -> tuple[Any, ...]:
        """The gradient for each chosen argument, given a cotangent, or None, for each result."""
        seeds = [
            None
            if cotangents[i] is None or not dt.within(output.dtype, dt.INEXACT)
            else matching(cotangents[i], output, "a cotangent")
            for i, output in zip(self.numeric, self.linear.outputs, strict=True)
        ]
        return self.like_arguments([self.exported(g, cotangents) for g in self.linear(seeds)])
