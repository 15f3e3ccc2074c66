"""Where each round of a loop multiplies its own row by one matrix, one product does it ahead.

Row by row, the matrix is read from memory once for each round. All at once, it stays in registers.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.attrs import sizes_in
from minigraph.core.graph.ir import Block, Node, Value
from minigraph.core.graph.sizes import Dim, is_affine, symbols_in
from minigraph.core.graph.spec import spec_of
from minigraph.core.graph.substitution import substitute
from minigraph.ops.control.counted_loops import LOOP
from minigraph.ops.indexing.slicing import SLICE
from minigraph.ops.linalg.matmul import MATMUL
from minigraph.ops.views import PERMUTE_DIMS

_FEWEST_ROUNDS = 16
_SMALLEST_MATRIX = 1 << 12  # elements; a smaller one stays in the first-level cache
_ALWAYS_AFFORDABLE = 1 << 20  # elements of the product, even if its operands have fewer
_MOST_WASTE = 4  # times as many products as the loop would have computed
_ALL = slice(None)


class _Matrix(NamedTuple):
    """A matrix from outside the loop, and the part of it that a round takes."""

    whole: Value
    is_transposed: bool = False
    key: tuple[Any, ...] = (_ALL, _ALL)

    def transposed(self) -> "_Matrix":
        return _Matrix(self.whole, not self.is_transposed, self.key[::-1])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.whole.shape[::-1] if self.is_transposed else self.whole.shape


def hoist_row_products(block: Block) -> Block:
    nodes: list[Node] = []
    for node in block.nodes:
        if inner := {name: hoist_row_products(each) for name, each in node.regions.items()}:
            node = node._replace(attrs={**node.attrs, **inner})
        nodes += _Loop(node).rewritten() if _takes_every_round(node) else [node]
    return block.rewritten(nodes, {})


def _takes_every_round(node: Node) -> bool:
    if node.op is not LOOP or not all(type(node.attrs[end]) is int for end in ("start", "stop")):
        return False
    return bool(node.inputs[0].constant and node.attrs["body"].outputs[0].constant)


class _Loop:
    def __init__(self, node: Node) -> None:
        self.node, self.body = node, node.attrs["body"]
        self.rounds = range(*(node.attrs[name] for name in ("start", "stop", "step")))
        carried = len(self.body.outputs)
        self.outside = dict(zip(self.body.inputs[carried:], node.inputs[carried:], strict=True))
        self.makers = {value: each for each in self.body.nodes for value in each.outputs}
        self.index = self.body.inputs[0].symbol

    def rewritten(self) -> Iterator[Node]:
        """The products that run ahead, and then the loop, which takes their rows."""
        nodes, given, inputs = list(self.body.nodes), [], []
        for position, node in enumerate(nodes):
            if (factors := self._factors(node)) and self._pays(node, *factors):
                *ahead, last = _product(node, *factors)
                yield from (*ahead, last)
                given.append(last.outputs[0])
                inputs.append(given[-1].twin())
                key = factors[0].key[0], factors[1].key[1]
                nodes[position] = node._replace(op=SLICE, inputs=(inputs[-1],), attrs={"key": key})
        body = Block((*self.body.inputs, *inputs), tuple(nodes), self.body.outputs)
        attrs = {**self.node.attrs, "body": body}
        yield self.node._replace(inputs=(*self.node.inputs, *given), attrs=attrs)

    def _matrix(self, value: Value) -> _Matrix | None:
        """A matrix of fixed shape, perhaps transposed, and then perhaps sliced."""
        if (node := self.makers.get(value)) is None:
            whole = value if value.constant is not None else self.outside.get(value)
            is_fixed = whole and whole.spec.ndim == 2 and not symbols_in(whole.shape)
            return _Matrix(whole) if whole and is_fixed else None
        if node.op not in (SLICE, PERMUTE_DIMS) or not (inner := self._matrix(node.inputs[0])):
            return None
        if node.op is SLICE:
            key = node.attrs["key"]
            is_first = inner.key == (_ALL, _ALL) and not any(item is None for item in key)
            return inner._replace(key=key) if is_first else None
        return inner.transposed() if tuple(node.attrs["axes"]) == (1, 0) else inner

    def _factors(self, node: Node) -> tuple[_Matrix, _Matrix] | None:
        """For `rows[index] @ matrix[:, some]`, however it is transposed, those two."""
        if node.op is not MATMUL or node.conditions or node.outputs[0].spec.ndim != 1:
            return None
        left, right = map(self._matrix, node.inputs)
        if not left or not right:
            return None
        rows, matrix = (
            (left, right) if node.inputs[0].spec.ndim == 1 else (right, left.transposed())
        )
        rows = rows.transposed() if isinstance(rows.key[0], slice) else rows
        is_own_row = symbols_in(rows.key[:1]) == {self.index} and is_affine(rows.key[0], self.index)
        return (rows, matrix) if is_own_row and rows.key[1] == matrix.key[0] == _ALL else None

    def _at(self, size: Dim, index: int) -> int:
        return int(substitute(size, {self.index: index}))

    def _pays(self, node: Node, rows: _Matrix, matrix: _Matrix) -> bool:
        (height, depth), width, rounds = rows.shape, matrix.shape[1], self.rounds
        if node.outputs[0].dtype not in (dt.float32, dt.float64) or len(rounds) < _FEWEST_ROUNDS:
            return False
        ends = (self._at(rows.key[0], i) for i in (rounds[0], rounds[-1]))
        if not all(-height <= end < height for end in ends):
            return False
        [length] = node.outputs[0].shape
        if symbols_in(sizes_in(matrix.key)) - {self.index} or depth * width < _SMALLEST_MATRIX:
            return False
        samples = rounds[:: len(rounds) // _FEWEST_ROUNDS]
        usual = sum(self._at(length, i) for i in samples) / len(samples)
        most = max(_ALWAYS_AFFORDABLE, (height + width) * depth)
        return height * width <= min(most, _MOST_WASTE * len(rounds) * usual)


def _product(node: Node, *factors: _Matrix) -> Iterator[Node]:
    operands = []
    for factor in factors:
        operands.append(operand := factor.whole)
        if factor.is_transposed:
            operands[-1] = Value(spec_of(factor.shape, operand.dtype))
            yield Node(PERMUTE_DIMS, (operand,), {"axes": (1, 0)}, (operands[-1],), node.location)
    result = Value(spec_of((factors[0].shape[0], factors[1].shape[1]), operand.dtype))
    yield Node(MATMUL, tuple(operands), {}, (result,), node.location)
