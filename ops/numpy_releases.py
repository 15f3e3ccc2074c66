"""What the installed NumPy does, where its releases differ. Compiled code must do the same."""

from functools import cache

import numpy as np


@cache
def digitize_takes_nan_bins() -> bool:
    """True of 2.4, and false of 2.6."""
    try:
        np.digitize(0, [0, np.nan])
    except ValueError:
        return False
    return True


@cache
def reciprocal_of_complex_zero_is_infinite() -> bool:
    """False of 2.4, where both parts are NaN, and true of 2.6."""
    with np.errstate(all="ignore"):
        return bool(np.isinf(np.reciprocal(np.zeros(1, complex)))[0])


@cache
def at_narrows_python_numbers() -> bool:
    """Whether `ufunc.at` promotes them as a ufunc's call does: false of 2.4, and true of 2.6."""
    x = np.full(1, 0.1, np.float32)
    product = x * 0.1
    np.multiply.at(x, [0], 0.1)
    return bool(x[0] == product[0])
