"""The KKT point beside a given point, by Newton's method on the constraints that are active.

How it is reached does not matter. `Stationary` is returned only if the KKT conditions can hold in
a box that is a few Newton steps wide, which at convergence is the size of rounding.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.nonconvex.expansion import Expansion, is_small_enough, nearer_limits
from kktlab.certify.nonconvex.least_squares import nonnegative_least_squares
from kktlab.functions.intervals import Interval
from kktlab.model.numbers import EPS, Array

NEAR = 1e-2  # a row with more than this share of its size to spare starts with no multiplier
FEWEST_STEPS, MOST_STEPS = 5, 40  # at a singular Hessian, a step gains only a constant factor
WORK = 4000  # the number of steps times the number of variables, between those
SINGULAR = 1e-11  # eigenvalues of the scaled KKT matrix below this share of the largest are zero
INFLATION = 8.0  # where the derivative has a double zero, Newton's step goes half the way to it
WIDEST = 1e-5  # a box wider than this share of the variables' size means no convergence
EQUILIBRATIONS = 8


@dataclass(frozen=True, eq=False)
class Stationary:
    """Variables are `x`, the entries of `z` that are not computed."""

    x: Array
    multipliers: Array
    over: Expansion  # the box around `x`
    multiplier_range: Interval
    sides: Array  # of each row: 1 at its upper limit, -1 at its lower, 0 for an equation
    is_active: Array
    scale: Array  # units for `x` in which the KKT matrix is well scaled
    start: Expansion  # the given point

    @property
    def is_binding(self) -> Array:
        """Equations, and rows whose multiplier is surely not zero."""
        return np.asarray((self.sides == 0) | ~self.multiplier_range.contains(0.0))

    @property
    def z(self) -> Array:
        z = np.zeros(self.over.form.width)
        z[~self.over.form.computed] = self.x
        return z


def stationary_near(magnitudes: Magnitudes, reach: float, deadline: float) -> Stationary | None:
    """From the point of `magnitudes`, moving no variable by more than `reach` of its size."""
    form, free = magnitudes.form, ~magnitudes.form.computed
    if len(form.integers) or not (is_small_enough(form) and np.isfinite(magnitudes.point.z).all()):
        return None
    x = origin = magnitudes.point.z[free]
    n, sizes, (low, high) = len(x), magnitudes.variables[free], form.box[:, free]
    start = at = Expansion(form, Interval.of(x), second=True)
    if not (at.gradient.is_finite and at.jacobian.is_finite and at.rows.is_finite):
        return None
    y, held = _first_multipliers(at, magnitudes, deadline)
    is_settled = False
    for left in reversed(range(min(max(WORK // n, FEWEST_STEPS), MOST_STEPS))):
        if time.monotonic() > deadline:
            return None
        limits, sides = nearer_limits(form, at.rows.middle)
        is_broken = (at.rows.low > form.upper) | (at.rows.high < form.lower)
        is_settled &= not (is_broken & ~held).any()
        held |= is_broken
        H, J = at.hessian(Interval.of(y)).middle, at.jacobian.middle[held]
        residual = _residual(at, Interval.of(y), held, limits)
        if not (residual.is_finite and np.isfinite(H).all()):
            return None
        inverse, scale = _inverse(np.block([[H, J.T], [J, np.zeros((len(J), len(J)))]]), sizes)
        step, error = -inverse @ residual.middle, np.abs(inverse) @ residual.radius
        error[:n] += EPS * sizes
        if is_settled or not left:
            break
        target = y.copy()
        target[held] += step[n:]
        wrong = np.zeros(len(y))
        wrong[held] = (-(sides * target)[held] - INFLATION * error[n:]) / scale[n:]
        if (wrong * ~is_broken).max(initial=0) > 0:  # that row is not active after all
            row = (wrong * ~is_broken).argmax()
            held[row], y[row] = False, 0
            continue
        is_settled = bool((np.abs(step[:n]) <= np.maximum(error[:n], EPS**0.75 * sizes)).all())
        x, y = x + step[:n], target
        x = np.where(x < low + 4 * EPS * sizes, low, np.where(x > high - 4 * EPS * sizes, high, x))
        if not (np.abs(x - origin) <= reach * sizes).all():
            return None
        at = Expansion(form, Interval.of(x), second=True)
    radius, spread = INFLATION * (np.abs(inverse) @ residual.magnitude), np.zeros(len(y))
    if len(radius) != n + np.count_nonzero(held) or (radius[:n] > WIDEST * sizes).any():
        return None
    spread[held] = radius[n:]
    over = Expansion(form, Interval.around(x, radius[:n] + INFLATION * EPS * sizes), second=True)
    y_range = Interval.around(y, spread)
    is_feasible = (over.rows.low <= form.upper) & (over.rows.high >= form.lower)
    has_signs = (y_range * sides).high >= 0
    is_kkt = _residual(over, y_range, held, limits).contains(0.0).all()
    if not (is_kkt and is_feasible.all() and has_signs.all()):
        return None
    y = np.where(y * sides < 0, 0, y)
    return Stationary(x, y, over, y_range, sides, over.rows.contains(limits), scale[:n], start)


def _first_multipliers(
    at: Expansion, magnitudes: Magnitudes, deadline: float
) -> tuple[Array, Array]:
    """Those of the right signs that best meet stationarity and slackness, and the active rows."""
    form, y = at.form, np.zeros(at.form.rows.size)
    sizes, row_sizes = magnitudes.variables[~form.computed], magnitudes.row_sizes
    row_sizes = np.where(row_sizes > 0, row_sizes, 1)
    sides = nearer_limits(form, at.rows.middle)[1]
    slack = (-magnitudes.point.violation / row_sizes).clip(0)
    near = np.flatnonzero(slack <= NEAR)
    rows, signs = np.r_[near, form.equations], np.r_[sides[near], -np.ones(len(form.equations))]
    signs[signs == 0] = 1
    gradient = at.gradient.middle * sizes
    if len(rows):
        normals = (at.jacobian.middle[rows] * sizes).T * (signs / row_sizes[rows])
        costs = np.diag(np.sqrt(slack[rows]))[slack[rows] > 0]
        target = np.r_[-gradient, np.zeros(len(costs))]
        shares = nonnegative_least_squares(np.r_[normals, costs], target, deadline)
        np.add.at(y, rows, signs * shares / row_sizes[rows])
    # A row is active if its slack is less than its multiplier, with both free of units.
    objective_size = min(magnitudes.of_objective, np.abs(gradient).sum()) or 1
    held = (sides == 0) | (slack < np.abs(y) * row_sizes / objective_size)
    return y * held, held


def _residual(at: Expansion, y: Interval, held: Array, limits: Array) -> Interval:
    """The Lagrangian's gradient, and then how far each held row is from its limit."""
    gradient = at.gradient + at.jacobian[held].transpose() @ y[held]
    missed = at.rows[held] - limits[held]
    return Interval(np.r_[gradient.low, missed.low], np.r_[gradient.high, missed.high])


def _inverse(K: Array, sizes: Array) -> tuple[Array, Array]:
    """A pseudo-inverse that does not depend on units, and Ruiz's scaling, which makes it so."""
    n, scale = len(sizes), np.ones(len(K))
    scale[:n] = sizes / np.sqrt(np.abs(K[:n, :n] * np.outer(sizes, sizes)).max() or 1)
    lengths = np.abs(K[n:, :n] * scale[:n]).max(axis=1)
    scale[n:] = 1 / np.where(lengths > 0, lengths, 1)
    for _ in range(EQUILIBRATIONS):
        largest = np.abs(K * scale).max(axis=1) * scale
        scale /= np.sqrt(np.where(largest > 0, largest, 1))
    both = np.outer(scale, scale)
    return np.linalg.pinv(K * both, SINGULAR, hermitian=True) * both, scale
