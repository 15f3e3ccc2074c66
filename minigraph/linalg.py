"""Linear algebra: the Array API's `linalg` extension."""

from minigraph.ops.algebra.inverses import inv, matrix_power, matrix_rank, pinv
from minigraph.ops.algebra.lapack import cholesky, det, qr, slogdet, solve
from minigraph.ops.algebra.norms import matrix_norm, vector_norm
from minigraph.ops.algebra.products import cross, diagonal, outer, tensordot, vecdot
from minigraph.ops.algebra.products import matrix_trace as trace  # mg.trace has the plain name
from minigraph.ops.algebra.spectral import eig, eigh, eigvals, eigvalsh, svd, svdvals
from minigraph.ops.matmul import matmul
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
