"""Feasibility under nonlinear equations, which no point in floats meets exactly.

Krawczyk's test: for `F` from `R^m` to `R^m`, a box `X` around `x`, and any matrix `C`, if

    K = -C F(x) + (I - C F'(X)) (X - x)

lies inside `X - x`, then `F` has a zero in `X`. Here `F` is the rows that are at their limits, as
functions of as many variables; the other variables stay. That zero is feasible if the other rows
hold throughout `X`, and its objective is at most the largest over `X`.
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.certify.nonconvex.expansion import Expansion, is_small_enough, nearer_limits, unit_rows
from kktlab.functions.intervals import Interval
from kktlab.model.numbers import TINY, Array

# A point is tried only if no row is broken by more than this share of its terms or, where those
# vanish, of its variables' size. Certificates then show a point that is as good as feasible.
NEARLY_MET = 1e-12
INFLATION = 4.0  # the box is this many Newton steps wide, so that `K` has room inside it
INDEPENDENT = 1e-10  # a pivot of rows of length about 1 that is taken to be more than rounding


class Enclosed(Point):
    """A point that stands for a feasible one in the box of `over`."""

    def __init__(self, point: Point, over: Expansion, solved: Array) -> None:
        vars(self).update(vars(point))
        vars(self).update(
            unmet=np.zeros(len(solved), dtype=bool),
            objective_range=(float(over.objective.low), float(over.objective.high)),
            worst_violation=np.where(solved, 0, point.worst_violation),
            is_feasible=True,
        )


def enclosed(point: Point) -> Point:
    """The point as a feasible one if the test succeeds, and otherwise as it is."""
    form = point.form
    if not (point.unmet & form.curved_rows).any() or not np.isfinite(point.z).all():
        return point
    x = point.z[~form.computed]
    allowed = NEARLY_MET * np.maximum(point.row_terms, min(np.abs(x).max(initial=0), 1))
    if not ((point.violation <= allowed).all() and is_small_enough(form)):
        return point
    at = Expansion(form, Interval.of(x))
    is_movable = (form.box[0] < point.z) & (point.z < form.box[1])
    is_movable[form.integers] = False
    movable = np.flatnonzero(is_movable[~form.computed])
    jacobian = at.jacobian[:, movable]
    scaled = unit_rows(jacobian).middle
    is_tight = (point.violation >= -NEARLY_MET * point.row_terms) & scaled.any(axis=1)
    if not np.isfinite(scaled[is_tight]).all():
        return point
    # Linear rows that repeat others are left out, and must then hold to rounding, as always.
    linear, solved = np.flatnonzero(is_tight & ~form.curved_rows), is_tight & form.curved_rows
    solved[linear[_independent(scaled[linear].T)]] = True
    moved = _independent(scaled[solved])
    if not 0 < len(moved) == np.count_nonzero(solved):
        return point
    inverse = np.linalg.inv(jacobian.middle[solved][:, moved])
    step = (at.rows - nearer_limits(form, point.rows)[0])[solved].premultiply(inverse)
    radius, columns = np.zeros(len(x)), movable[moved]
    radius[columns] = INFLATION * step.magnitude + ROUNDING * step.magnitude.max() + TINY**0.5
    over = Expansion(form, Interval.around(x, radius))
    contraction = over.jacobian[solved][:, columns].premultiply(inverse) - np.eye(len(moved))
    image = step + contraction @ Interval(-radius[columns], radius[columns])
    beyond = np.maximum(over.rows.high - form.upper, form.lower - over.rows.low)
    # A linear row that has not moved is as it was at the point.
    is_moved = np.zeros(form.width, dtype=bool)
    is_moved[np.flatnonzero(~form.computed)[columns]] = True
    is_kept = ~form.rows.touches(is_moved | form.computed) & ~point.unmet
    holds = solved | is_kept | (beyond <= ROUNDING * point.row_terms * ~form.curved_rows)
    has_zero = (image.magnitude < radius[columns]).all()
    return Enclosed(point, over, solved) if has_zero and holds.all() and over.z.is_finite else point


def _independent(matrix: Array) -> Array:
    """A largest set of independent columns, the best conditioned first."""
    from scipy.linalg import qr

    if not matrix.size:
        return np.zeros(0, dtype=np.intp)
    R, order = qr(matrix, mode="r", pivoting=True)
    return np.asarray(order[: np.count_nonzero(np.abs(R.diagonal()) > INDEPENDENT)])
