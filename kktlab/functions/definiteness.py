"""Whether a symmetric matrix is positive semidefinite, whatever units its variables are in."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from kktlab.model.numbers import EPS, Array, Matrix

DENSE_ORDER = 500  # below this a dense factorisation beats a sparse one

Solve = Callable[[Array], Array]


def is_semidefinite(P: Matrix) -> bool:
    """True if `P` is positive semidefinite once each entry may move by its rounding error."""
    diagonal = P.diagonal()
    row_sums = np.asarray(abs(P).sum(axis=1)).ravel()
    if not (diagonal >= 0).all() or row_sums[diagonal == 0].any():
        return False
    return bool((2 * diagonal >= row_sums).all()) or shifted_solver(P, 1.0) is not None


def shifted_solver(P: Matrix, roundings: float) -> Solve | None:
    """Solves with `P` plus a multiple of its diagonal, or is None if that is not definite.

    After scaling to a unit diagonal, rounding changes an eigenvalue by at most a few `EPS` times
    the largest row sum. The multiple is so many times that. Rows of zeros are left out.
    """
    diagonal = P.diagonal()
    keep = np.flatnonzero(diagonal)
    scale = 1 / np.sqrt(diagonal[keep])
    if sparse.issparse(P) and len(keep) > DENSE_ORDER:
        sides, identity = sparse.diags_array(scale), sparse.eye_array(len(keep))
        scaled = sides @ sparse.csr_array(P)[keep][:, keep] @ sides
    else:
        P = sparse.csr_array(P)[keep][:, keep].toarray() if sparse.issparse(P) else P
        P = P if len(P) == len(keep) else P[np.ix_(keep, keep)]
        scaled, identity = scale[:, None] * P * scale, np.eye(len(keep))
    rounding = EPS * (8 + np.sqrt(len(keep))) * abs(scaled).sum(axis=1).max()
    try:
        solve_scaled = _cholesky(scaled + roundings * rounding * identity)
    except (np.linalg.LinAlgError, RuntimeError):  # a negative or a zero pivot
        return None

    def solve(right_side: Array) -> Array:
        found = np.zeros(len(diagonal))
        found[keep] = scale * solve_scaled(scale * right_side[keep])
        return found

    return solve


def scaled_eigenpairs(P: Array) -> tuple[Array, Array, Array]:
    """The eigenpairs above rounding of `P` scaled to a unit diagonal, and that scale."""
    scale = np.sqrt(np.where(np.diag(P) > 0, np.diag(P), 1))
    values, vectors = np.linalg.eigh(P / scale / scale[:, None])
    keep = values > len(P) * EPS * values[-1]
    return values[keep], vectors[:, keep], scale


def _cholesky(P: Matrix) -> Solve:
    if not sparse.issparse(P):
        return partial(_solve_with_factor, np.linalg.cholesky(P))
    from scipy.sparse.linalg import splu

    factors = splu(P.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    if not ((factors.perm_r == factors.perm_c).all() and (factors.U.diagonal() > 0).all()):
        raise np.linalg.LinAlgError
    return partial(factors.solve)


def _solve_with_factor(lower: Array, right_side: Array) -> Array:
    from scipy.linalg import cho_solve

    return np.asarray(cho_solve((lower.T, False), right_side, check_finite=False))
