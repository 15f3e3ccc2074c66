"""SciPy's functions, written in our ops. Nothing here imports SciPy.

Importing a module enters its functions in the table. The package is loaded on first use.
"""

# ruff: noqa: F401
from minigraph.compat.scipy import (
    densities,
    distances,
    linalg,
    multivariate_normal,
    sparse,
    special,
    table,
)
