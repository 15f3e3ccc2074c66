"""Matrix products."""

import minigraph as mg
from minigraph.core.tensors.tensor import Tensor
from minigraph.onnx.importing.arguments import aligned, cast, common_shape, fitted, require
from minigraph.onnx.importing.table import OPERATORS, operator

OPERATORS.update(
    Einsum=lambda *operands, equation: cast(mg.einsum(equation, *operands), operands[0].dtype),
    Det=lambda x: cast(mg.linalg.det(x), x.dtype),
)


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.ndim > 2 and b.ndim > 2:
        stack = common_shape(a.shape[:-2], b.shape[:-2])
        mg.broadcast_shapes(a.shape[:-2], b.shape[:-2])  # refuses numbers that differ
        a, b = (fitted(x, (*stack, *x.shape[-2:])) for x in (a, b))
    return a @ b


@operator("Gemm")
def general_product(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, alpha: float, beta: float, **transposed: int
) -> Tensor:
    require(a.ndim > 0 and b.ndim == 2, "A must have an axis, and B must be a matrix")
    left = a.mT if transposed["transA"] and a.ndim > 1 else a
    result = left @ (b.T if transposed["transB"] else b)
    result = result if alpha == 1 else result * alpha
    if c is not None and beta:
        result = mg.add(*aligned(result, c if beta == 1 else c * beta))
    return cast(result, a.dtype)
