"""Linear algebra: the Array API's `linalg` extension."""

from minigraph.ops.linalg.determinants import det, slogdet
from minigraph.ops.linalg.eigenvalues import eig, eigh, eigvals, eigvalsh
from minigraph.ops.linalg.inverses import matrix_power, matrix_rank, pinv
from minigraph.ops.linalg.lapack import cholesky, inv, qr, solve
from minigraph.ops.linalg.matmul import matmul
from minigraph.ops.linalg.norms import matrix_norm, vector_norm
from minigraph.ops.linalg.products import cross, diagonal, outer, tensordot, vecdot
from minigraph.ops.linalg.products import matrix_trace as trace
from minigraph.ops.linalg.singular_values import svd, svdvals
from minigraph.ops.views import matrix_transpose

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
