"""Recurrent layers. Each direction of each layer is one product of its inputs, and one `scan`."""

import math
from typing import Any

import minigraph as mg
from minigraph.core.base.errors import DTypeError, ShapeError
from minigraph.core.base.explain import describe
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn import weights
from minigraph.nn.arguments import count, explained, floats, fraction, shaped
from minigraph.nn.layers import dropout, linear
from minigraph.nn.module import Module

State = tuple[Tensor, ...]


def _gates(x: Tensor, count: int) -> list[Tensor]:
    size = x.shape[-1] // count
    return [x[:, k * size : (k + 1) * size] for k in range(count)]


class _Recurrent(Module):
    _shown = (
        *("input_size", "hidden_size", "num_layers", "bias"),
        *("batch_first", "dropout", "bidirectional"),
    )
    _gate_count: int

    @explained
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: Any = None,
    ) -> None:
        self.input_size = count("input_size", input_size, 1)
        self.hidden_size = size = count("hidden_size", hidden_size, 1)
        self.num_layers, self.bias = count("num_layers", num_layers, 1), attrs.flag("bias", bias)
        self.batch_first = attrs.flag("batch_first", batch_first)
        self.dropout = fraction("dropout", dropout)
        self.bidirectional = attrs.flag("bidirectional", bidirectional)
        rows, bound = self._gate_count * size, 1 / math.sqrt(size)
        for layer in range(self.num_layers):
            inputs = size * len(self._directions()) if layer else self.input_size
            shapes: dict[str, Any] = {"weight_ih": (rows, inputs), "weight_hh": (rows, size)}
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)} if bias else {}
            for direction in self._directions():
                for name, shape in shapes.items():
                    parameter = weights.initial(mg.random.uniform, dtype, -bound, bound, shape)
                    setattr(self, f"{name}_l{layer}{direction}", parameter)

    def _directions(self) -> tuple[str, ...]:
        return ("", "_reverse") if self.bidirectional else ("",)

    @staticmethod
    def _cell(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
        """The next state, whose first part is the output."""
        raise NotImplementedError

    def _sweep(self, x: Tensor, state: State, suffix: str) -> tuple[State, Tensor]:
        w_ih, w_hh = (getattr(self, f"weight_{name}_{suffix}") for name in ("ih", "hh"))
        b_ih, b_hh = (
            getattr(self, f"bias_{n}_{suffix}") if self.bias else None for n in ("ih", "hh")
        )
        cell = self._cell

        def step(state: State, from_input: Tensor) -> tuple[State, Tensor]:
            state = cell(from_input, linear(state[0], w_hh, b_hh), state)
            return state, state[0]

        return mg.scan(step, state, linear(x, w_ih, b_ih), reverse=suffix.endswith("_reverse"))

    def _run(self, input: Any, given: dict[str, Any]) -> tuple[Tensor, State]:
        """`given` has each part of the first state, or None for zeros, by its name."""
        x, directions = floats("input", input), self._directions()
        if x.ndim not in (2, 3) or differ(x.shape[-1], self.input_size):
            axes = "[batch,] length" if self.batch_first else "length, [batch,]"
            raise ShapeError(f"input has shape {x.shape}; expected ({axes} {self.input_size})")
        is_batched = x.ndim == 3
        x = x[:, None] if not is_batched else mg.moveaxis(x, 0, 1) if self.batch_first else x
        shape = (self.num_layers * len(directions), *x.shape[1:2] * is_batched, self.hidden_size)
        parts = [None if v is None else shaped(n, floats(n, v), shape) for n, v in given.items()]
        dtype = dt.common(x.dtype, *(v.dtype for v in (*parts, self.weight_hh_l0) if v is not None))
        whole = (shape[0], x.shape[1], self.hidden_size)
        first = [
            mg.zeros(whole, dtype=dtype) if v is None else mg.reshape(mg.astype(v, dtype), whole)
            for v in parts
        ]
        last: list[State] = []
        for layer in range(self.num_layers):
            x, outputs = dropout(x, self.dropout, self.training and layer > 0), []
            for direction in directions:
                start = tuple(part[len(last)] for part in first)
                state, output = self._sweep(x, start, f"l{layer}{direction}")
                last.append(state)
                outputs.append(output)
            x = mg.concat(outputs, axis=-1) if self.bidirectional else outputs[0]
        x = x[:, 0] if not is_batched else mg.moveaxis(x, 0, 1) if self.batch_first else x
        return x, tuple(mg.reshape(mg.stack(part), shape) for part in zip(*last, strict=True))


class GRU(_Recurrent):
    """Gives the outputs of the last layer, and the last hidden state of each layer."""

    _gate_count = 3

    @staticmethod
    def _cell(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
        (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = (
            _gates(from_input, 3),
            _gates(from_hidden, 3),
        )
        new = mg.tanh(x_new + mg.sigmoid(x_reset + h_reset) * h_new)
        return (new + mg.sigmoid(x_keep + h_keep) * (state[0] - new),)

    @explained
    def forward(self, input: Any, hx: Any = None) -> tuple[Tensor, Tensor]:
        output, [hidden] = self._run(input, {"hx": hx})
        return output, hidden


class LSTM(_Recurrent):
    """Gives the outputs of the last layer, and the last pair (hidden, cell) of each layer."""

    _gate_count = 4

    @staticmethod
    def _cell(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
        write, keep, new, read = _gates(from_input + from_hidden, 4)
        cell = mg.sigmoid(keep) * state[1] + mg.sigmoid(write) * mg.tanh(new)
        return mg.sigmoid(read) * mg.tanh(cell), cell

    @explained
    def forward(self, input: Any, hx: Any = None) -> tuple[Tensor, State]:
        if hx is not None and not (isinstance(hx, tuple | list) and len(hx) == 2):
            raise DTypeError(f"hx must be a pair (h_0, c_0), not {describe(hx)}")
        hidden, cell = (None, None) if hx is None else hx
        return self._run(input, {"h_0": hidden, "c_0": cell})
