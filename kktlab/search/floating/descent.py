"""Better points, by Newton's method from the best one so far."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.functions import Square
from kktlab.model import Dual
from kktlab.model.numbers import EPS, Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.duals import DualRepair
from kktlab.search.floating.points import repair_point, snap

MAX_ROUNDS = 25
SLOW = 0.02  # a round that closes less of the gap than this is not worth repeating
HALVINGS = 12
MAX_ENTRIES = 50_000_000  # of a least-squares problem held densely


def descend(search: Search, is_done: Callable[[], bool]) -> None:
    """Alternates a dual repair, whose first move is Newton's step, with a search along it."""
    checker = search.checker
    if checker.incumbent is not None and search.form.rows.size:
        snap(search, checker.incumbent)
    for _ in range(MAX_ROUNDS):
        point = checker.incumbent
        if point is None or is_done():
            return
        # Near a zero optimum the objective itself says how small a slack must be to matter.
        base = BasePoint(search, point, scale=abs(point.objective) * (checker.lower > -np.inf))
        repair = DualRepair(base, newton=True)
        repair.run(base.guess())
        if is_done() or repair.first_move is None or not _improve(search, point, repair.first_move):
            return
        gained, left = point.objective - checker.upper, checker.upper - checker.lower
        if gained < SLOW * min(left, abs(point.objective)) and left < np.inf:
            return


def _improve(search: Search, point: Point, move: Array) -> bool:
    for halving in range(HALVINGS):
        search.time_left()
        trial = Point(search.form, point.z + move * 0.5**halving)
        if trial.objective < point.objective:
            repair_point(search, trial)
            if search.checker.incumbent is not point:
                if not halving:
                    _extend(search, point, move)
                return True
            if halving >= 3:
                break
    return False


def _extend(search: Search, point: Point, move: Array) -> None:
    """Where the objective flattens out, as `1 / x` does, Newton's step is far too short."""
    for doubling in range(1, HALVINGS):
        best = search.checker.incumbent
        if (
            search.checker.offer_point(point.z + move * 2.0**doubling)
            is not search.checker.incumbent
        ):
            return
        if best is not None and best.objective - search.checker.upper < SLOW * abs(best.objective):
            return


def least_squares(search: Search) -> None:
    """Solves a sum of squares by orthogonal factorisation, which sees what normal equations cannot:
    the small directions that a solver's rank cut-off dropped."""
    form, checker = search.form, search.checker
    columns = np.flatnonzero(~form.computed)
    height = sum(term.argument.size for term in form.terms)
    is_plain = form.convex and not form.rows.size and not form.in_functions[form.computed].any()
    if not (is_plain and 0 < height * len(columns) <= MAX_ENTRIES) or form.cost[columns].any():
        return
    if not all(isinstance(term.function, Square) for term in form.terms):
        return
    roots = np.concatenate([np.repeat(form.cost[t.out] ** 0.5, t.shape[1]) for t in form.terms])
    A = np.vstack([term.argument.matrix(columns, dense=True) for term in form.terms])
    A *= roots[:, None]
    lengths = np.linalg.norm(A, axis=0)
    lengths[lengths == 0] = 1
    left, values, right = np.linalg.svd(A / lengths, full_matrices=False)
    # A singular value near rounding may be signal or noise, so try it both ways.
    for rank in {int((values > cut * EPS * values[0]).sum()) for cut in (2, 1e3)}:
        z = np.zeros(form.width) if checker.claimed is None else checker.claimed.z.copy()
        basis = left[:, :rank]
        for _ in range(3):
            residual = roots * np.concatenate([term.argument(z) for term in form.terms])
            z[columns] -= right[:rank].T @ (basis.T @ residual / values[:rank]) / lengths
            checker.offer_point(z)
        for _ in range(2):
            residual = residual - basis @ (basis.T @ residual)
        slopes = np.split(
            2 * residual / np.where(roots, roots, 1),
            np.cumsum([term.argument.size for term in form.terms])[:-1],
        )
        shaped = tuple(s.reshape(term.shape) for s, term in zip(slopes, form.terms, strict=True))
        DualRepair(BasePoint(search, Point(form, z))).run(Dual(np.zeros(0), shaped))
