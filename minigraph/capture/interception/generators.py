"""NumPy's random generators in a `jit` trace. Their state is an input that draws write to."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from minigraph.capture.interception.inputs import LiveInputs
from minigraph.capture.interception.journal import ALL, ReadOrigin
from minigraph.capture.stand_ins import StandIn, real_of, stand_in_for
from minigraph.capture.statements.raising import is_traced, plain
from minigraph.core.base.errors import TraceError
from minigraph.core.base.locations import located
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.ir import Dependence
from minigraph.core.graph.sizes import Size
from minigraph.core.tensors.dispatch import dispatch
from minigraph.core.tensors.tensor import ARRAY, NUMPY_SCALAR, PYTHON_NUMBER, Tensor
from minigraph.core.tensors.writes import assign
from minigraph.ops.casts import asarray, astype
from minigraph.ops.checks.assertions import check
from minigraph.ops.control.calling_convention import owned
from minigraph.ops.indexing.taking import take
from minigraph.ops.random import numpy_draws
from minigraph.ops.views import broadcast_shapes, broadcast_to

if TYPE_CHECKING:
    from minigraph.capture.interception.interceptor import Interceptor

_np: Any = stand_in_for(np)

# The parameters of the distributions that NumPy is left to draw from, with their defaults.
_PARAMETERS = {
    "beta": "a b",
    "binomial": "n p",
    "chisquare": "df",
    "dirichlet": "alpha",
    "f": "dfnum dfden",
    "geometric": "p",
    "gumbel": "loc=0 scale=1",
    "hypergeometric": "ngood nbad nsample",
    "laplace": "loc=0 scale=1",
    "logistic": "loc=0 scale=1",
    "lognormal": "mean=0 sigma=1",
    "logseries": "p",
    "multinomial": "n pvals",
    "multivariate_normal": "mean cov",
    "negative_binomial": "n p",
    "noncentral_chisquare": "df nonc",
    "noncentral_f": "dfnum dfden nonc",
    "pareto": "a",
    "poisson": "lam=1",
    "power": "a",
    "random": "",
    "rayleigh": "scale=1",
    "standard_cauchy": "",
    "standard_exponential": "",
    "standard_gamma": "shape",
    "standard_normal": "",
    "standard_t": "df",
    "triangular": "left mode right",
    "vonmises": "mu kappa",
    "wald": "mean scale",
    "weibull": "a",
    "zipf": "a",
}
_DISCRETE = (
    *("binomial", "geometric", "hypergeometric", "logseries", "multinomial"),
    *("negative_binomial", "poisson", "zipf"),
)
_COUNTS = {"binomial": 1, "hypergeometric": 3, "multinomial": 1}  # how many parameters are whole
_LARGEST_RATE = 9.223372006484771e18
# What NumPy checks in Python, before the C functions that native code calls.
_CONSTRAINTS: dict[str, tuple[Callable[..., Any], str]] = {
    "beta": (lambda a, b: ~((a <= 0) | (b <= 0)), "a <= 0 or b <= 0"),
    "binomial": (lambda n, p: (n >= 0) & (p >= 0) & (p <= 1), "n < 0, p < 0, p > 1 or p is NaN"),
    "geometric": (lambda p: (p > 0) & (p <= 1), "p <= 0, p > 1 or p contains NaNs"),
    "lognormal": (lambda _, sigma: ~(sigma < 0), "sigma < 0"),
    "poisson": (lambda lam: (lam >= 0) & (lam <= _LARGEST_RATE), "lam < 0, is NaN or is too large"),
    "standard_gamma": (lambda shape: ~(shape < 0), "shape < 0"),
}
_OTHER_NAMES = {"random_sample": "random", "ranf": "random", "sample": "random"}


def _signature(method: str) -> Signature:
    def parameter(name: str, _: str, default: str) -> Parameter:
        given = float(default) if default else Parameter.empty
        return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=given)

    own = (parameter(*each.partition("=")) for each in _PARAMETERS[method].split())
    last = (Parameter(n, Parameter.POSITIONAL_OR_KEYWORD, default=None) for n in ("size", "dtype"))
    return Signature([*own, *last, Parameter("options", Parameter.VAR_KEYWORD)])


def _reals(*parameters: Any) -> list[Tensor]:
    return [astype(asarray(each), dt.float64, copy=False) for each in parameters]


def _shape(size: Any, *parameters: Tensor) -> tuple[Any, ...]:
    if size is None:
        return tuple(broadcast_shapes((), *(each.shape for each in parameters)))
    shape = _np.empty(size, bool).shape
    for each in parameters:
        broadcast_to(each, shape)
    return tuple(shape)


def _finished(drawn: Tensor, size: Any, form: int = PYTHON_NUMBER) -> Tensor:
    return owned(drawn, form if size is None and not drawn.ndim else ARRAY)


def _refuse(what: str) -> NoReturn:
    raise TraceError(located(f"{what} cannot be compiled.\n  Call it outside the function."))


class TracedGenerator(StandIn):
    """A `Generator` or a `RandomState`, with NumPy's signatures and exactly its numbers."""

    def __init__(self, real: Any, state: Tensor, kind: str) -> None:
        super().__init__(real)
        self._state, self._kind = state, kind
        self._legacy = isinstance(real, np.random.RandomState)

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_"):
            getattr(self._real, name)  # each of the two has methods that the other lacks
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._real, name)
        if (method := _OTHER_NAMES.get(name, name)) in _PARAMETERS:
            return partial(self._distribution, method)
        return found if name.startswith("_") else _refuse(f"a generator's {name}")

    def _draw(self, method: str, operands: Any, shape: Any, result: Any, **options: Any) -> Tensor:
        how = {"method": method, "kind": self._kind, "legacy": self._legacy, "size": shape}
        how |= {"dtype": result, "options": tuple(options.items())}
        state, drawn = dispatch(numpy_draws.NUMPY_DRAW, [self._state, *operands], how)
        assign(self._state, state)
        return drawn

    def _distribution(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        bound = _signature(method).bind(*args, **kwargs)
        bound.apply_defaults()
        *given, size, dtype, options = bound.arguments.values()
        whole = _COUNTS.get(method, 0)
        counts = [astype(asarray(each), dt.int64, copy=False) for each in given[:whole]]
        operands = [*counts, *_reals(*given[whole:])]
        if (out := options.pop("out", None)) is not None and size is None:
            size = out.shape
        if method in numpy_draws.VECTOR_VALUED:
            vector = operands[method == "multinomial"]
            shape = (*_shape(size, *counts), vector.shape[-1])
        else:
            shape = _shape(size, *operands)
        if method in _CONSTRAINTS:
            holds, problem = _CONSTRAINTS[method]
            check(holds(*operands), ValueError, problem)
        result = dt.int64 if method in _DISCRETE else dt.as_dtype(real_of(dtype) or dt.float64)
        options |= {"dtype": result} if result not in (dt.int64, dt.float64) else {}
        drawn = self._draw(method, operands, shape, result, **options)
        if out is None:
            return _finished(drawn, size)
        out[...] = drawn
        return out

    def _scaled(self, method: str, scale: Tensor, size: Any, *others: Tensor) -> Tensor:
        """NumPy too scales a standard draw, so this gives its numbers, and gradients as well."""
        check(~(scale < 0), ValueError, "scale < 0")
        own = others if method == "standard_gamma" else ()
        return scale * self._distribution(method, *own, size=_shape(size, scale, *others))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Tensor:
        loc, scale = _reals(loc, scale)
        return _finished(loc + self._scaled("standard_normal", scale, size, loc), size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Tensor:
        return _finished(self._scaled("standard_exponential", _reals(scale)[0], size), size)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Tensor:
        shape, scale = _reals(shape, scale)
        return _finished(self._scaled("standard_gamma", scale, size, shape), size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Tensor:
        low, high = _reals(low, high)
        check(abs(span := high - low) < math.inf, OverflowError, "high - low is not finite")
        check(self._legacy or span >= 0, ValueError, "high - low < 0")
        return _finished(low + span * self._distribution("random", _shape(size, span)), size)

    def rand(self, *shape: Any) -> Any:
        return self._distribution("random", shape or None)

    def randn(self, *shape: Any) -> Any:
        return self._distribution("standard_normal", shape or None)

    def _whole(self, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool = False) -> Tensor:
        bounds = [asarray(each) for each in ((0, low) if high is None else (low, high))]
        method, shape = "randint" if self._legacy else "integers", _shape(size, *bounds)
        dtype = dt.as_dtype(real_of(dtype))
        options: dict[str, Any] = {"dtype": dtype} | ({"endpoint": True} if endpoint else {})
        if dtype == dt.int64 and all(np.can_cast(each.dtype, dtype) for each in bounds):
            bounds = [astype(each, dtype, copy=False) for each in bounds]
            if not endpoint:
                is_empty = math.prod(shape) == 0
                check((bounds[0] < bounds[1]) | is_empty, ValueError, "low >= high")
                options = {}
        return self._draw(method, bounds, shape, dtype, **options)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Tensor:
        form = PYTHON_NUMBER if dtype is int or dtype is bool else NUMPY_SCALAR
        return _finished(self._whole(low, high, size, dtype, endpoint), size, form)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Tensor:
        return TracedGenerator.integers(self, low, high, size, dtype)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        pool: Any = a if isinstance(a, int | Size) else _np.asarray(a)
        if type(pool) is np.ndarray:
            _refuse("a choice among things that are no numbers")
        is_array = getattr(pool, "ndim", 0)
        count, shape = pool.shape[axis] if is_array else pool, _shape(size)
        weights = [] if p is None else _reals(p)
        if not replace:
            options = {"replace": False} | ({} if shuffle else {"shuffle": False})
            picks = self._draw("choice", [asarray(count), *weights], shape, dt.int64, **options)
        elif weights:
            picks = self._weighted(count, weights[0], asarray(p).dtype, shape)
        else:
            picks = self._whole(count, None, shape, dt.int64)
        picks = _finished(picks, size)
        return pool[(*[slice(None)] * (axis % pool.ndim), picks)] if is_array else picks

    def _weighted(self, count: Any, p: Tensor, given_as: dt.DType, shape: Any) -> Tensor:
        check(p.ndim == 1 and p.shape[0] == count, ValueError, "a and p must have the same size")
        check(p >= 0, ValueError, "probabilities are not non-negative")
        precision = np.finfo(given_as if given_as.kind == "f" else dt.float64).eps
        check(abs(p.sum() - 1) <= math.sqrt(precision), ValueError, "probabilities do not sum to 1")
        totals = p.cumsum()
        return _np.searchsorted(totals / totals[-1], self._distribution("random", shape), "right")

    def permutation(self, x: Any, axis: int = 0) -> Tensor:
        if isinstance(x, int | Size) or not (array := asarray(x)).ndim:
            return self._draw("permutation", [], _shape(x), dt.int64)
        order = self.permutation(array.shape[attrs.axis_within("axis", axis, array.ndim)])
        shuffled: Tensor = take(array, order, axis=axis)
        return shuffled

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if not isinstance(x, Tensor):
            _refuse(f"shuffling a {x.__class__.__name__}, as opposed to an array,")
        x[...] = self.permutation(x, axis)

    def seed(self, seed: Any = None) -> None:
        if seed is None:
            _refuse("seeding from the system's entropy")
        seeded = np.random.RandomState(int(seed) if is_traced(seed) else plain(seed))
        assign(self._state, asarray(numpy_draws.packed(seeded)))


def traced_generator(interceptor: Interceptor, origin: ReadOrigin) -> TracedGenerator:
    """Generators with one bit generator share its state."""
    journal, inputs, states = interceptor.journal, interceptor.inputs, interceptor.generators
    assert isinstance(inputs, LiveInputs)
    journal.require(origin.register)
    generator = journal.values[origin.register]
    register = journal.read(lambda x: getattr(x, "bit_generator", x), origin.register)
    journal.require(register)
    if isinstance(source := journal.values[register], np.random.RandomState):
        interceptor.observe(origin, lambda x: type(x._bit_generator), origin.path)
    if (kind := numpy_draws.kind_of(source)) not in numpy_draws.BIT_GENERATORS:
        _refuse(f"a draw from the bit generator {kind}, which is not NumPy's,")
    for other, state in states.items():
        if journal.values[other.register] is source:
            journal.require_alias(register, other.register)
            return TracedGenerator(generator, state, kind)
    if others := [each.register for each in states]:
        is_new = journal.read(
            lambda found: all(found[register] is not found[i] for i in others), ALL
        )
        journal.require_value(is_new)
    origin = origin._replace(register=register)
    states[origin] = inputs.add(origin, numpy_draws.packed, ARRAY, Dependence.RUN_TIME)
    return TracedGenerator(generator, states[origin], kind)
