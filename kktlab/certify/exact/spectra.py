"""Proofs about symmetric rational matrices: semidefiniteness, and where the eigenvalues lie.

LAPACK's factors are untrusted guesses. What is trusted is that a computed product of inner length
`n` is off by at most `_share(n)` of the product of the absolute values, and by `UNDERFLOW`.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq_mat
from scipy import sparse

from kktlab.certify.exact.enclosure import Enclosure
from kktlab.certify.exact.rationals import ZERO, binary_order, nearest, nonzero, power_of_two, zeros
from kktlab.errors import NotProved
from kktlab.model.affine.pieces import Entries
from kktlab.model.numbers import EPS, Array, rational

UNDERFLOW = 1e-250  # far more than all that underflow can lose, in matrices scaled to size 1
MAX_ORDER = 5000  # of a matrix that is factorised; beyond it that takes minutes
MAX_WORK = 1e11  # of an exact Schur complement, in the units of `_schur_complement`; about 20 s
SAFE_PIVOT = 1e-7  # pivots above this are taken first; they leave a proof in floats ample room


def _share(n: int) -> float:
    """Twice the textbook's bound, for the product, its subtraction and the rounding of the data."""
    return (n + 4) * EPS


def _distance(M: Array, left: Array, right: Array) -> float:
    """A bound on the spectral norm of `A - left @ right`, if that is symmetric, where `M` and
    `left` are `A` and the true left factor after two roundings at most."""
    terms = np.abs(M).sum(axis=1) + np.abs(left) @ np.abs(right).sum(axis=1)
    rows = np.abs(M - left @ right).sum(axis=1) + _share(len(M)) * terms
    # The last factor covers the rounding of these sums of positive numbers.
    return float((rows.max() + UNDERFLOW) * (1 + 4 * _share(len(M))))


def eigenvalues(matrix: Array) -> Enclosure:
    """In rising order. If `|A - V D V'| <= r` and `|V'V - I| <= a < 1`, the theorems of Weyl and
    Ostrowski put each within `r + a |d|` of its `d`."""
    present = matrix[nonzero(matrix)]
    if not len(present):
        return Enclosure(zeros(len(matrix)))
    unit = power_of_two(max(map(binary_order, present)))
    M = nearest(matrix / unit)
    values, vectors = np.linalg.eigh(M)
    skew = _distance(np.eye(len(M)), vectors.T, vectors)
    apart = _distance(M, vectors * values, vectors.T)
    if not (skew < 1 and apart < np.inf):
        raise NotProved("an eigendecomposition failed")
    centres = rational(np.sort(values))
    radii = np.abs(centres) * rational(skew) + rational(apart)
    return Enclosure((centres - radii) * unit, (centres + radii) * unit)


def dense_entries(matrix: Array) -> Entries:
    rows, cols = np.nonzero(nonzero(matrix))
    return rows, cols, matrix[rows, cols]


def is_semidefinite(entries: Entries) -> bool:
    """True only if the symmetric matrix is PSD. It lists no entry twice, and no zero."""
    from scipy.sparse.csgraph import connected_components

    rows, cols, vals = entries
    n = int(rows.max(initial=-1)) + 1
    dominance = zeros(n)
    np.add.at(dominance, rows, np.where(rows == cols, vals, -np.abs(vals)))
    doubtful = dominance < ZERO
    if not doubtful.any():
        return True
    _, labels = connected_components(sparse.coo_array((np.ones(len(rows)), (rows, cols)), (n, n)))
    order = np.argsort(labels[rows], kind="stable")
    starts = np.searchsorted(labels[rows][order], np.arange(labels.max() + 2))
    parts = (order[starts[label] : starts[label + 1]] for label in np.unique(labels[doubtful]))
    return all(_is_connected_semidefinite((rows[p], cols[p], vals[p])) for p in parts)


def _is_connected_semidefinite(entries: Entries) -> bool:
    """A definite principal part is shown in floats. What it leaves is PSD exactly if the whole is,
    and is worked out in rationals; so a singular matrix gets its proof too."""
    from scipy.linalg.lapack import dpstrf

    index, rows = np.unique(entries[0], return_inverse=True)
    cols, vals, n = np.searchsorted(index, entries[1]), entries[2], len(index)
    diagonal = zeros(n)
    diagonal[rows[rows == cols]] = vals[rows == cols]
    if n > MAX_ORDER or not (diagonal > ZERO).all():
        return False
    scale = np.array([power_of_two(-binary_order(d) // 2) for d in diagonal], dtype=object)
    M = np.zeros((n, n))
    try:
        M[rows, cols] = nearest(vals * scale[rows] * scale[cols])
    except OverflowError:
        return False
    if _is_definite(M):
        return True
    if _cholesky(M + n * _share(n) * np.eye(n)) is None:
        return False  # indefinite by more than rounding, so exact arithmetic would not help
    _, pivots, count, _ = dpstrf(M, tol=SAFE_PIVOT)
    first = pivots[: min(count, n - 1)] - 1
    while len(first) > 1 and not _is_definite(M[np.ix_(first, first)]):
        first = first[: len(first) * 3 // 4]
    rest = _schur_complement((rows, cols, vals), n, first)
    return rest is not None and is_semidefinite(dense_entries(rest))


def _cholesky(M: Array) -> Array | None:
    try:
        return np.linalg.cholesky(M)
    except np.linalg.LinAlgError:
        return None


def _is_definite(M: Array) -> bool:
    """If `|A - s I - L L'| < s` then `A` is positive definite."""
    root = _cholesky(M)
    if root is None:
        return False
    shift = 1.5 * _distance(M, root, root.T)
    shifted = M - shift * np.eye(len(M))
    root = _cholesky(shifted) if shift < M.diagonal().min() / 2 else None
    return root is not None and _distance(shifted, root, root.T) < shift


def _schur_complement(entries: Entries, n: int, first: Array) -> Array | None:
    rows, cols, vals = entries
    rest, k = np.setdiff1d(np.arange(n), first), len(first)
    bits = k * max(value.height_bits() for value in vals)  # about the length of the results
    if not k or bits * k * len(rest) * n * (1 + bits / 1e5) > MAX_WORK:
        return None
    whole = zeros((n, n))
    whole[rows, cols] = vals

    def part(down: Array, across: Array) -> fmpq_mat:
        return fmpq_mat(len(down), len(across), whole[np.ix_(down, across)].ravel().tolist())

    found = part(rest, rest) - part(rest, first) * part(first, first).solve(part(first, rest))
    return np.array(found.entries(), dtype=object).reshape(len(rest), len(rest))
