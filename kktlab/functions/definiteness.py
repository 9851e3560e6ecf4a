"""Whether a symmetric matrix is positive semidefinite, whatever units its variables are in."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from kktlab.model.numbers import EPS, Array, Matrix

DENSE_ORDER = 500  # below this a dense factorisation beats a sparse one


def is_semidefinite(P: Matrix) -> bool:
    """True if `P` is positive semidefinite once each entry may move by its rounding error.

    After scaling to a unit diagonal, those moves change an eigenvalue by at most a few `EPS`
    times the largest row sum; `P` plus that much must have a Cholesky factorisation.
    """
    diagonal = P.diagonal()
    row_sums = np.asarray(abs(P).sum(axis=1)).ravel()
    if not (diagonal >= 0).all() or row_sums[diagonal == 0].any():
        return False
    if (2 * diagonal >= row_sums).all():
        return True
    keep = np.flatnonzero(diagonal)
    scale = 1 / np.sqrt(diagonal[keep])
    if sparse.issparse(P) and len(keep) > DENSE_ORDER:
        sides, identity = sparse.diags_array(scale), sparse.eye_array(len(keep))
        scaled = sides @ sparse.csr_array(P)[keep][:, keep] @ sides
    else:
        P = sparse.csr_array(P)[keep][:, keep].toarray() if sparse.issparse(P) else P
        P = P if len(P) == len(keep) else P[np.ix_(keep, keep)]
        scaled, identity = scale[:, None] * P * scale, np.eye(len(keep))
    shifted = scaled + EPS * (8 + np.sqrt(len(keep))) * abs(scaled).sum(axis=1).max() * identity
    try:
        if sparse.issparse(shifted):
            return _has_positive_pivots(shifted)
        np.linalg.cholesky(shifted)
    except (np.linalg.LinAlgError, RuntimeError):  # a negative or a zero pivot
        return False
    return True


def scaled_eigenpairs(P: Array) -> tuple[Array, Array, Array]:
    """The eigenpairs above rounding of `P` scaled to a unit diagonal, and that scale."""
    scale = np.sqrt(np.where(np.diag(P) > 0, np.diag(P), 1))
    values, vectors = np.linalg.eigh(P / scale / scale[:, None])
    keep = values > len(P) * EPS * values[-1]
    return values[keep], vectors[:, keep], scale


def _has_positive_pivots(P: Matrix) -> bool:
    from scipy.sparse.linalg import splu

    factors = splu(P.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    return bool((factors.perm_r == factors.perm_c).all() and (factors.U.diagonal() > 0).all())
