"""The gradient of a random function under `jit`, against finite differences of the plain one."""

import numpy as np

from tests.fuzz.sources import generate


def in_double(seed):
    """Differences need float64 throughout."""
    program = generate(seed)
    arrays = [(dtype.replace("float32", "float64"), axes) for dtype, axes in program.arrays]
    return program._replace(source=program.source.replace("float32", "float64"), arrays=arrays)


def loss_of(program):
    """A weighted sum of the results and of what is written, and the point to differentiate at."""
    function, rng = program.function(), np.random.default_rng(program.seed)
    *arrays, number, count = program.arguments(0)
    chosen = [i for i, array in enumerate(arrays) if array.dtype.kind == "f"]

    def loss(inputs):
        given = [array.copy() for array in arrays]
        for i, array in zip(chosen, inputs[:-1], strict=True):
            given[i] = array.copy()
        total = 0.0
        for value in (*function(*given, inputs[-1], count), *given):
            weights = np.cos(np.arange(np.size(value))).reshape(np.shape(value))
            total = total + np.sum(weights * value)
        return total

    # Noise takes the point off the ties and zeros that the generator likes.
    point = [arrays[i] + rng.uniform(0.01, 0.02, arrays[i].shape) for i in chosen]
    return loss, [*point, number]


def slope_along(loss, point, direction):
    """None if differences cannot tell it: at a kink or a jump, or where the loss is not finite."""

    def at(step):
        return loss([x + step * d for x, d in zip(point, direction, strict=True)])

    middle = at(0.0)
    slopes = [(at(step) - middle) / step for step in (1e-6, -1e-6, 1e-7, -1e-7)]
    noise = 1e-8 * abs(middle)  # of rounding, at these steps
    scale = abs(slopes[0]) + 1
    if not np.isfinite(slopes).all() or np.ptp(slopes) > 1e-4 * scale or noise > 1e-4 * scale:
        return None
    return (slopes[0] + slopes[1]) / 2


def judge(seed):
    """A verdict and its detail."""
    import minigraph as mg

    loss, point = loss_of(in_double(seed))
    rng = np.random.default_rng(seed)
    direction = [rng.normal(size=x.shape) for x in point[:-1]] + [float(rng.normal())]
    with np.errstate(all="ignore"):
        try:
            expected = slope_along(loss, point, direction)
        except Exception:
            expected = None
        if expected is None:
            return "undecided", "the plain function fails, or has no slope there"
        try:
            gradient = mg.jit(mg.grad(loss))(point)
        except mg.TraceError as error:
            return "refused", str(error)
        found = sum(np.sum(g * d) for g, d in zip(gradient, direction, strict=True))
    if not np.isfinite(found):  # as behind a `where`, which docs/gradients.md explains
        return "not finite", f"the slope is {expected}"
    is_close = abs(found - expected) <= 1e-3 * (abs(expected) + 1)
    return ("agreed", "") if is_close else ("disagreed", f"the slope is {expected}, not {found}")
