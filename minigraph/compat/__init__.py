"""Plain NumPy on tensors: NumPy's functions, ufuncs and methods, written in our ops.

Importing a module enters its functions in the table. The package is loaded on first use.
"""

# ruff: noqa: F401
from minigraph.compat import (
    calls,
    covariance,
    cumulative,
    elementwise,
    fft,
    histograms,
    indexing,
    joining,
    linalg,
    making,
    methods,
    nan_reductions,
    placing,
    polynomials,
    products,
    quantiles,
    queries,
    ranges,
    reductions,
    shapes,
    signals,
    sorting,
    table,
    ufunc_methods,
    ufuncs,
)
