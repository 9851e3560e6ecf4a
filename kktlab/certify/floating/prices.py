"""The checks behind the price intervals of problems that are curved where it matters.

The optimal value is convex in each row's limit, and the optimal multipliers are its subgradients,
negated. So their interval is the pair of its one-sided derivatives.
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.functions import Function
from kktlab.model import Dual
from kktlab.model.numbers import TINY, Array

# A point whose objective is right to 1e-10 may be off by 1e-5. So a slack, a singular value or a
# distance from a kink counts as zero up to this share of its size.
NEAR = 1e-4
KINK = 1e-3  # a slope that turns by less than this share of itself has no kink that matters
# Two estimates of a derivative must agree to this share of it. Near zero, the share is of
# min(max(1, the row's multiplier / 100), the objective's size / the row's size).
AGREEMENT = 1e-3
NO_ROOM = 1e-6  # a price is infinite if a move by this share of the row leaves nothing feasible


def gradients(point: Point) -> tuple[Array, ...]:
    return tuple(
        term.function.dual_at(u, np.full((len(u), 1), TINY))
        for term, u in zip(point.form.terms, point.arguments, strict=True)
    )


def at_kinks(point: Point, sizes: Array) -> list[Array]:
    """For each term, the values whose slope turns between the two sides of the point, and not in
    proportion to the distance."""
    rng, found = np.random.default_rng(0), []
    for term, u in zip(point.form.terms, point.arguments, strict=True):
        is_kink = np.zeros(len(u), dtype=bool)
        if term.function.kinked:
            move = NEAR * term.argument.terms(sizes).reshape(u.shape) * rng.normal(size=u.shape)
            far, near = (_turn(term.function, u, move / shorter) for shorter in (1, 10))
            is_kink = ~((far <= KINK) | (np.abs(10 * near - far) <= far / 2))
        found.append(is_kink)
    return found


def _turn(function: Function, u: Array, move: Array) -> Array:
    a, b = (
        function.minorant(function.dual_at(function.project(at), np.full((len(u), 1), TINY))).slope
        for at in (u + move, u - move)
    )
    return np.asarray(np.abs(a - b).max(axis=1) / (np.abs(a).max(axis=1) + TINY))


def are_independent(point: Point, sides: Array, sizes: Array, row_sizes: Array) -> Array:
    """For each active row (`sides` is 1 at an upper limit and -1 at a lower one): whether its
    gradient is no combination of the others. Stationarity then leaves it one multiplier."""
    form, active, slopes = point.form, np.flatnonzero(sides), gradients(point)
    J = form.rows.take(active).matrix(np.arange(form.width), dense=True)
    for at in np.flatnonzero(J[:, form.computed].any(axis=1)):
        alone = np.where(np.arange(len(sides)) == active[at], sides, 0.0)
        J[at] = Lagrangian(form, Dual(alone, slopes), objective=False).residual
    J = J * sizes / row_sizes[active, None]
    squares, vectors = np.linalg.eigh(J @ J.T)
    return np.asarray(np.linalg.norm(vectors[:, squares < NEAR**2], axis=1) < NEAR**1.5)


def one_sided(
    base: Checker, moved: Checker, row: int, step: float, row_size: float, objective_size: float
) -> tuple[float, float]:
    """The multiplier that holds as the row's limits start to move by `step`, and its error; NaN
    if the evidence does not place it."""
    if (ray := moved.farkas) is not None:
        # The ray's value is linear in the move, and the problem is infeasible while it is positive.
        room = abs(step) - ray.value / max(abs(ray.multipliers[row]), TINY)
        return (-np.sign(step) * np.inf if room <= NO_ROOM * row_size else np.nan), 0.0
    if moved.best_bound is None:
        return np.nan, np.nan
    secant = (base.lower + base.upper - moved.lower - moved.upper) / (2 * step)
    tangent = moved.best_bound.multipliers[row]
    gaps = abs(base.upper - base.lower) + abs(moved.upper - moved.lower)
    error = float(abs(secant - tangent) + 2 * gaps / abs(step))
    own = abs(base.best_bound.multipliers[row]) if base.best_bound else 0.0
    floor = min(max(own / 100, 1), objective_size / row_size)
    if not error <= AGREEMENT * max(abs(tangent), floor):
        return np.nan, np.nan
    return float(2 * secant - tangent), error  # exact where the optimal value is quadratic
