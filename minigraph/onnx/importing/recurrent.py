"""`RNN`, `GRU` and `LSTM`, as a `scan` over time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import choice
from minigraph.onnx.importing import elementwise  # noqa: F401  it adds the activations to the table
from minigraph.onnx.importing.rules import OPERATORS, cast, operator, require, wide, with_shape
from minigraph.onnx.importing.shapes import concat, pieces

# From the state, one time's inputs and the activations, the next state.
_Cell = Callable[[list[Tensor], Tensor, Sequence[Callable[..., Tensor]]], list[Tensor]]

# Each with the defaults of the parameters that it takes, alpha and then beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "relu": (OPERATORS["Relu"], ()),
    "tanh": (mg.tanh, ()),
    "sigmoid": (mg.sigmoid, ()),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "leakyrelu": (OPERATORS["LeakyRelu"], (0.01,)),
    "thresholdedrelu": (lambda x, alpha: mg.where(x > alpha, x, 0), (1.0,)),
    "scaledtanh": (lambda x, alpha, beta: alpha * mg.tanh(beta * x), (1.0, 1.0)),
    "hardsigmoid": (OPERATORS["HardSigmoid"], (0.2, 0.5)),
    "elu": (OPERATORS["Elu"], (1.0,)),
    "softsign": (lambda x: x / (1 + mg.abs(x)), ()),
    "softplus": (OPERATORS["Softplus"], ()),
}


def _activations(names: Sequence[str], options: dict[str, Any]) -> list[Callable[..., Tensor]]:
    given = {each: iter(options.get(f"activation_{each}", ())) for each in ("alpha", "beta")}
    functions: list[Callable[..., Tensor]] = []
    for name in names:
        function, defaults = _ACTIVATIONS[choice("an activation", name.lower(), (*_ACTIVATIONS,))]
        values = {each: next(given[each], d) for each, d in zip(given, defaults, strict=False)}
        functions.append(partial(function, **values))
    return functions


def _gates(x: Tensor, count: int) -> list[Tensor]:
    return pieces(x, x.ndim - 1, [x.shape[-1] // count] * count)


def _clipped(x: Tensor, options: dict[str, Any]) -> Tensor:
    return mg.clip(x, -options["clip"], options["clip"]) if "clip" in options else x


def _recur(
    make_cell: Callable[[Tensor, Tensor, Tensor, int], tuple[_Cell, Tensor]],
    usual: Sequence[str],
    operands: Sequence[Any],
    initial: Sequence[Any],
    options: dict[str, Any],
) -> Any:
    """`make_cell(weight, input_bias, state_bias, direction)` gives a cell and a bias.

    That bias and the inputs' product are computed for all times at once, ahead of the loop.
    """
    x, w, r, b, lengths = operands
    direction = choice("direction", options["direction"], ("forward", "reverse", "bidirectional"))
    backwards = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    require(x.ndim == w.ndim == r.ndim == 3, "X, W and R must have 3 axes")
    names = options.get("activations") or [*usual] * len(backwards)
    require(len(names) >= len(usual) * len(backwards), "there are too few activations")
    functions = _activations(names, options)

    def by_time(each: Tensor) -> Tensor:
        return each.transpose(1, 0, 2) if options.get("layout") else each

    dtype, x = x.dtype, wide(by_time(x))
    shape = (len(backwards), x.shape[1], r.shape[2])
    starts = [
        with_shape(cast(0, x.dtype) if s is None else wide(by_time(s)), shape) for s in initial
    ]
    b = mg.zeros((len(backwards), 2 * w.shape[1]), dtype=x.dtype) if b is None else wide(b)

    def run(side: int) -> Any:
        input_bias, state_bias = _gates(b[side], 2)
        cell, bias = make_cell(wide(r[side]).T, input_bias, state_bias, side)
        own = functions[side * len(usual) :][: len(usual)]

        def step(state: list[Tensor], row: Any) -> Any:
            new = cell(state, row[0], own)
            if lengths is None:
                return new, new[0]
            active = (row[1] < lengths)[:, None]
            kept = [mg.where(active, a, b) for a, b in zip(new, state, strict=True)]
            return kept, mg.where(active, new[0], 0)

        times = None if lengths is None else mg.arange(x.shape[0], dtype=dt.int32)
        rows = x @ wide(w[side]).T + bias, times
        last, y = mg.scan(step, [start[side] for start in starts], rows, reverse=backwards[side])
        if lengths is not None:  # ONNX Runtime's choice for an empty sequence
            last = [mg.where((lengths > 0)[:, None], each, 0) for each in last]
        return last, y

    lasts, ys = zip(*map(run, range(len(backwards))), strict=True)
    y = concat([each[:, None] for each in ys], 1)
    y = y.transpose(2, 0, 1, 3) if options.get("layout") else y
    return cast(y, dtype), *(cast(by_time(mg.stack(s)), dtype) for s in zip(*lasts, strict=True))


@operator("RNN")
def simple(
    x: Any, w: Any, r: Any, b: Any = None, lengths: Any = None, h: Any = None, **options: Any
) -> Any:
    def make_cell(weight: Tensor, input_bias: Tensor, state_bias: Tensor, side: int) -> Any:
        def cell(state: Any, given: Tensor, f: Any) -> Any:
            return [f[0](_clipped(given + state[0] @ weight, options))]

        return cell, input_bias + state_bias

    return _recur(make_cell, ["Tanh"], (x, w, r, b, lengths), [h], options)


@operator("GRU")
def gated(
    x: Any, w: Any, r: Any, b: Any = None, lengths: Any = None, h: Any = None, **options: Any
) -> Any:
    def make_cell(weight: Tensor, input_bias: Tensor, state_bias: Tensor, side: int) -> Any:
        gates = slice(2 * weight.shape[0])
        rest = slice(gates.stop, None)

        def one_product(state: Any, given: Tensor, f: Any) -> Any:
            recalled = state[0] @ weight + state_bias
            update, reset = _gates(f[0](_clipped(given[:, gates] + recalled[:, gates], options)), 2)
            return blended(state[0], update, given[:, rest] + reset * recalled[:, rest], f[1])

        def two_products(state: Any, given: Tensor, f: Any) -> Any:
            recalled = state[0] @ weight[:, gates]
            update, reset = _gates(f[0](_clipped(given[:, gates] + recalled, options)), 2)
            recalled = (reset * state[0]) @ weight[:, rest]
            return blended(state[0], update, given[:, rest] + recalled, f[1])

        if options["linear_before_reset"]:
            return one_product, input_bias
        return two_products, input_bias + state_bias

    def blended(old: Tensor, update: Tensor, candidate: Tensor, activation: Any) -> list[Tensor]:
        return [(1 - update) * activation(_clipped(candidate, options)) + update * old]

    return _recur(make_cell, ["Sigmoid", "Tanh"], (x, w, r, b, lengths), [h], options)


@operator("LSTM")
def long_short_term(*inputs: Any, **options: Any) -> Any:
    *operands, h, c, peepholes = [*inputs] + [None] * (8 - len(inputs))

    def make_cell(weight: Tensor, input_bias: Tensor, state_bias: Tensor, side: int) -> Any:
        return partial(cell, weight, side), input_bias + state_bias

    def cell(weight: Tensor, side: int, state: Any, given: Tensor, f: Any) -> Any:
        hidden, memory = state
        *gates, candidate = _gates(given + hidden @ weight, 4)

        def gate(number: int, seen: Tensor) -> Tensor:
            """The input, output or forget gate."""
            value = gates[number]
            if peepholes is not None:
                value = value + _gates(wide(peepholes[side]), 3)[number] * seen
            return f[0](_clipped(value, options))

        admit = gate(0, memory)
        keep = 1 - admit if options["input_forget"] else gate(2, memory)
        memory = keep * memory + admit * f[1](_clipped(candidate, options))
        return [gate(1, memory) * f[2](memory), memory]

    return _recur(make_cell, ["Sigmoid", "Tanh", "Tanh"], operands, [h, c], options)
