"""Functions of a factorisation that do not depend on the signs and phases that LAPACK chose."""

import minigraph as mg


def _outer_products(left, right):
    """Each column of `left` times the row of `right` that belongs to it."""
    return left.mT[..., None] * right[..., None, :]


def _of_eigenvectors(outputs):
    values, *vectors = outputs
    return values, *(_outer_products(v, mg.conj(v).mT) for v in vectors)


def _of_svd(outputs):
    if len(outputs) == 1:
        return tuple(outputs)
    u, values, vh = outputs
    count = values.shape[-1]
    return values, _outer_products(u[..., :count], vh[..., :count, :])


def _of_qr(outputs):
    """The signs of Householder's method are constant nearby, so only the extra columns go."""
    *q, r = outputs
    return *(each[..., : r.shape[-1]] for each in q), r


INVARIANTS = {"eig": _of_eigenvectors, "eigh": _of_eigenvectors, "qr": _of_qr, "svd": _of_svd}
