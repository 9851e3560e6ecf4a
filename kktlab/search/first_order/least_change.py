"""The least change that meets some linear equations, with no large factorisation."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from kktlab.model.numbers import TINY, Array, Matrix, dense

FEW = 32  # equations, whose normal matrix is then solved as it is
ACCURACY = 1e-15  # for equations, which must hold to rounding
ROUGH = 1e-6  # for a projection, after which a step inward follows anyway


def least_change(A: Matrix, weights: Array, target: Array, iterations: int) -> Array:
    """Minimises `sum(d^2 / weights)` over `A d = target`, or comes as near as LSQR does."""
    if A.shape[0] == 1:
        row = dense(A)[0]
        return np.asarray(weights * row * (target[0] / (row**2 @ weights + TINY)))
    from scipy.sparse.linalg import lsqr

    roots = np.sqrt(weights)
    scaled = sparse.csr_array(A * roots) if sparse.issparse(A) else A * roots
    lengths = np.sqrt((scaled * scaled).sum(axis=1))
    lengths[lengths == 0] = np.inf
    scaled, target = sparse.diags_array(1 / lengths) @ scaled, target / lengths
    if A.shape[0] <= FEW:
        found = scaled.T @ np.linalg.lstsq(dense(scaled @ scaled.T), target)[0]
    else:
        found = lsqr(scaled, target, atol=ACCURACY, btol=ACCURACY, iter_lim=iterations)[0]
    return np.asarray(roots * found)


def least_squares(A: Matrix, target: Array, iterations: int) -> Array:
    from scipy.sparse.linalg import lsqr

    lengths = np.sqrt((A * A).sum(axis=0))
    scale = 1 / np.where(lengths > 0, lengths, np.inf)
    scaled = A @ sparse.diags_array(scale)
    return np.asarray(scale * lsqr(scaled, target, atol=ROUGH, btol=ROUGH, iter_lim=iterations)[0])
