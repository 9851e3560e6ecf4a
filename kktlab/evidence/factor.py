"""Solving `[[H, E'], [E, -1/stiffness]]` accurately, though its entries span 30 decades."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from kktlab.evidence.context import StepFailed
from kktlab.numbers import Array
from kktlab.solvers.waiting import wait_for

# Added to the equilibrated diagonal, so that redundant equations and idle variables leave the
# matrix regular. Refinement removes its effect wherever the system has a solution.
REGULARISATION = 1e-14
# Without pivoting such a matrix stalls refinement near 1e-9; a low threshold keeps the fill small.
PIVOT_THRESHOLD = 1e-3
REFINEMENTS = 3
SETTLED = 1e-9  # after a correction this small, the next would be under rounding
DENSE_ORDER = 250  # below this, or above this density, a dense factorisation is the faster
DENSE_SHARE = 0.1
QUICK_ORDER = 4000  # up to this a factorisation takes seconds at most, so it needs no watching

Solve = Callable[[Array, Array], tuple[Array, Array]]


def factorise(
    H: tuple[Array, ...], E: tuple[Array, ...], stiffness: Array, units: Array, time_limit: float
) -> Solve:
    """`H` and `E` are (rows, columns, values). `units` is a first guess at the columns' scale."""
    n, order = len(units), len(units) + len(stiffness)
    if not order:
        return lambda top, bottom: (top, bottom)
    scale = _equilibrate(H, E, stiffness, units)
    diagonal = np.arange(order)
    i, j = (
        np.concatenate([H[0], E[0] + n, E[1], diagonal[n:]]),
        np.concatenate([H[1], E[1], E[0] + n, diagonal[n:]]),
    )
    vals = np.concatenate([H[2], E[2], E[2], -1 / stiffness]) * scale[i] * scale[j]
    if not np.isfinite(vals).all():
        raise StepFailed("a linear system overflowed")
    shift = np.where(diagonal < n, REGULARISATION, -REGULARISATION)
    i, j, vals = (
        np.concatenate([i, diagonal]),
        np.concatenate([j, diagonal]),
        np.concatenate([vals, shift]),
    )
    solve_once: Callable[[Array], Array]
    if order < DENSE_ORDER or len(vals) > DENSE_SHARE * order**2:
        K = np.bincount(i * order + j, vals, order * order).reshape(order, order)
        lu, pivots, _ = lapack.dgetrf(K)
        solve_once = lambda rhs: lapack.dgetrs(lu, pivots, rhs)[0]  # noqa: E731
    else:
        K = sparse.csc_array((vals, (i, j)), shape=(order, order))
        try:
            work = partial(splu, K, "COLAMD", PIVOT_THRESHOLD, relax=1, panel_size=1)
            is_quick = order < QUICK_ORDER
            factors = work() if is_quick else wait_for(work, time_limit, "A sparse factorisation")
            solve_once = factors.solve
        except (RuntimeError, MemoryError) as error:
            raise StepFailed(f"a linear system could not be factorised ({error})") from None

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


def _equilibrate(
    H: tuple[Array, ...], E: tuple[Array, ...], stiffness: Array, units: Array
) -> Array:
    """Scales that give each row and column a length near 1."""
    n, m = len(units), len(stiffness)
    on_diagonal = H[0] == H[1]
    own = np.abs(np.bincount(H[0][on_diagonal], H[2][on_diagonal], n))
    squares, softness = E[2] ** 2, 1 / np.abs(stiffness)
    columns = 1 / (units**-2 + own)
    for _ in range(2):
        rows = _reciprocal(np.bincount(E[0], squares * columns[E[1]], m) + softness)
        columns = _reciprocal(np.bincount(E[1], squares * rows[E[0]], n) + own)
    rows = _reciprocal(np.bincount(E[0], squares * columns[E[1]], m) + softness)
    return np.asarray(np.sqrt(np.concatenate([columns, rows])))


def _reciprocal(values: Array) -> Array:
    return np.asarray(1 / np.where(values > 0, values, 1))
