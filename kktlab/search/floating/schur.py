"""Eliminating penalised rows in closed form, where that leaves a small dense Schur complement.

A fit to many samples has a row or two for each, often with a slack variable that is in no other
row. A sparse factorisation spends far longer finding that out than the arithmetic takes.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from kktlab.model.affine.pieces import Entries
from kktlab.model.numbers import Array, Matrix, sum_by
from kktlab.search.floating.superlu import PIVOT_THRESHOLD


def dense_solver(K: Array) -> Callable[[Array], Array]:
    if not len(K):
        return lambda rhs: rhs
    lu, pivots, _ = lapack.dgetrf(K)
    return lambda rhs: lapack.dgetrs(lu, pivots, rhs)[0]


def as_dense(entries: Entries, shape: tuple[int, int]) -> Array:
    i, j, vals = entries
    return sum_by(i * shape[1] + j, vals, shape[0] * shape[1]).reshape(shape)


class Elimination:
    """For the equilibrated `[[H, E'], [E, -r]]` with `n` variables, where `r` are the penalties'
    reciprocals. A row's pivot is `[[own, a], [a, -r]]` with a variable that it has to itself, and
    else `-r`."""

    def __init__(self, H: Entries, E: Entries, reciprocals: Array, n: int) -> None:
        self.H, self.E, self.reciprocals, self.n = H, E, reciprocals, n
        is_lone = np.bincount(E[1], minlength=n) == 1
        is_lone[H[0][H[0] != H[1]]] = False
        lone = np.flatnonzero(is_lone[E[1]])
        self.partner, self.a = np.full(len(reciprocals), -1), np.zeros(len(reciprocals))
        self.partner[E[0][lone]], self.a[E[0][lone]] = E[1][lone], E[2][lone]
        self.own = np.append(sum_by(H[0], H[2], n), 1)[self.partner]
        determinant = self.own * reciprocals + self.a**2
        largest = np.maximum(np.maximum(np.abs(self.own), np.abs(self.a)), np.abs(reciprocals))
        is_stable = np.abs(determinant) > PIVOT_THRESHOLD * largest
        self.inverse = np.where(is_stable, 1 / determinant, 0)
        self.paired = np.flatnonzero(is_stable & (self.partner >= 0))
        self.is_kept = np.ones(n, dtype=bool)
        self.is_kept[self.partner[self.paired]] = False
        self.unstable = np.flatnonzero(~is_stable)
        self.order = n - len(self.paired) + len(self.unstable)  # of the system that is left

    def solver(self) -> Callable[[Array], Array]:
        n, unstable, inverse, own, a = self.n, self.unstable, self.inverse, self.own, self.a
        width, place = self.order - len(unstable), np.cumsum(self.is_kept) - 1
        keep = self.is_kept[self.E[1]]
        i, j, vals = self.E[0][keep], place[self.E[1][keep]], self.E[2][keep]
        E: Matrix
        if len(own) * width <= 8 * len(vals):
            E = as_dense((i, j, vals), (len(own), width))
            gram, border = (E.T * (own * inverse)) @ E, E[unstable]
        else:
            E = sparse.csr_array((vals, (i, j)), shape=(len(own), width))
            gram, border = ((E.T * (own * inverse)) @ E).toarray(), E[unstable].toarray()
        keep = self.is_kept[self.H[0]]
        H = place[self.H[0][keep]], place[self.H[1][keep]], self.H[2][keep]
        K = np.diag(np.append(np.zeros(width), -self.reciprocals[unstable]))
        K[:width, :width] = as_dense(H, (width, width)) + gram
        K[width:, :width], K[:width, width:] = border, border.T
        solve_rest = dense_solver(K)

        def solve(rhs: Array) -> Array:
            top, bottom, lone = rhs[:n], rhs[n:], rhs[self.partner]
            reduced = top[self.is_kept] - E.T @ ((a * lone - own * bottom) * inverse)
            rest = solve_rest(np.concatenate([reduced, bottom[unstable]]))
            change = E @ rest[:width] - bottom
            move, multipliers = np.empty(n), (own * change + a * lone) * inverse
            move[self.is_kept], multipliers[unstable] = rest[:width], rest[width:]
            alone = (self.reciprocals * lone - a * change) * inverse
            move[self.partner[self.paired]] = alone[self.paired]
            return np.concatenate([move, multipliers])

        return solve
