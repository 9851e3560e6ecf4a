"""Solving `[[H, E'], [E, -1/penalties]]` accurately, though its entries span 30 decades."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from kktlab.model.affine.pieces import Entries
from kktlab.model.numbers import Array, Matrix
from kktlab.search.floating.schur import Elimination, as_dense, dense_solver
from kktlab.search.floating.superlu import SparseLU
from kktlab.search.scheduler import StepFailed
from kktlab.solvers import costs
from kktlab.solvers.waiting import GRACE

# Added to the equilibrated diagonal, so that redundant equations and idle variables leave the
# matrix regular. Refinement removes its effect wherever the system has a solution.
REGULARISATION = 1e-14
REFINEMENTS = 3
SETTLED = 1e-9  # after a correction this small, the next would be under rounding
DENSE_ORDER = 150  # below this, or above this density, a dense factorisation is the faster
DENSE_SHARE = 0.1
DENSE_BYTES = 32.0  # for each entry: the matrix, its factors, and a product on the way
NEVER_FULL = 1000  # up to this order even full sparse factors take little time

Solve = Callable[[Array, Array], tuple[Array, Array]]


def factorise(H: Entries, E: Entries, penalties: Array, units: Array, time_limit: float) -> Solve:
    """`units` is a first guess at the columns' scale."""
    n, order = len(units), len(units) + len(penalties)
    if not order:
        return lambda top, bottom: (top, bottom)
    scale = _equilibrate(H, E, penalties, units)
    diagonal = np.arange(order)
    i, j = (
        np.concatenate([H[0], E[0] + n, E[1], diagonal[n:], diagonal]),
        np.concatenate([H[1], E[1], E[0] + n, diagonal[n:], diagonal]),
    )
    vals = np.concatenate([H[2], E[2], E[2], -1 / penalties, np.zeros(order)]) * scale[i] * scale[j]
    vals[-order:] = shift = np.where(diagonal < n, REGULARISATION, -REGULARISATION)
    if not np.isfinite(vals).all():
        raise StepFailed("a linear system overflowed")

    reduced = None
    if order >= DENSE_ORDER and 2 * len(penalties) > n:  # else too little could be eliminated
        in_h, in_e, rest = np.split(vals, np.cumsum([len(H[2]), len(E[2])]))
        own = np.r_[H[0], diagonal[:n]], np.r_[H[1], diagonal[:n]], np.r_[in_h, shift[:n]]
        reciprocals = REGULARISATION - rest[len(in_e) : -order]
        reduced = Elimination(own, (E[0], E[1], in_e), reciprocals, n)
    K, solve_once = _cheapest((i, j, vals), order, reduced, time_limit)

    def solve(top: Array, bottom: Array) -> tuple[Array, Array]:
        rhs = np.concatenate([top, bottom]) * scale
        found = solve_once(rhs)
        for _ in range(REFINEMENTS):
            found += (correction := solve_once(rhs - K @ found + shift * found))
            if correction @ correction <= SETTLED**2 * (found @ found):
                break
        found *= scale
        return found[:n], found[n:]

    return solve


def _cheapest(
    entries: Entries, order: int, reduced: Elimination | None, time_limit: float
) -> tuple[Matrix, Callable[[Array], Array]]:
    """The matrix and a solver: dense if it is small or full, or if its sparse factors would be."""
    (i, j, vals), least = entries, order if reduced is None else reduced.order
    dense = costs.Cost(costs.DENSE * least**3, DENSE_BYTES * least**2)
    is_possible = dense.seconds <= time_limit + GRACE and costs.fits_in_memory(dense.memory)
    if not (is_possible and (least < DENSE_ORDER or len(vals) > DENSE_SHARE * least**2)):
        K = sparse.csc_array((vals, (i, j)), (order, order))
        filled = costs.envelope(K) if order > NEVER_FULL else costs.Cost(0, 0)
        if not (is_possible and dense.seconds < filled.seconds):
            return K, SparseLU(K, time_limit, filled.memory).solve
    if reduced is not None:
        return sparse.coo_array((vals, (i, j)), (order, order)), reduced.solver()
    return (K := as_dense(entries, (order, order))), dense_solver(K)


def _equilibrate(H: Entries, E: Entries, penalties: Array, units: Array) -> Array:
    """Scales that give each row and column a length near 1."""
    n, m = len(units), len(penalties)
    on_diagonal = H[0] == H[1]
    own = np.abs(np.bincount(H[0][on_diagonal], H[2][on_diagonal], n))
    squares, reciprocals = E[2] ** 2, 1 / np.abs(penalties)
    columns = 1 / (units**-2 + own)
    for _ in range(2):
        rows = _reciprocal(np.bincount(E[0], squares * columns[E[1]], m) + reciprocals)
        columns = _reciprocal(np.bincount(E[1], squares * rows[E[0]], n) + own)
    rows = _reciprocal(np.bincount(E[0], squares * columns[E[1]], m) + reciprocals)
    return np.asarray(np.sqrt(np.concatenate([columns, rows])))


def _reciprocal(values: Array) -> Array:
    return np.asarray(1 / np.where(values > 0, values, 1))
