"""Constraint qualifications at a point: what makes multipliers exist at a local minimum.

- LICQ: the gradients of the active constraints are independent.
- MFCQ: those of the equations are, and some direction keeps the equations and goes strictly inside
  every active inequality.
- Slater's condition, for a convex problem: some feasible point is strictly inside every nonlinear
  inequality and every function's domain. From a feasible point, that is to say that some feasible
  direction goes inside them.

By Motzkin's theorem such a direction exists unless the gradients have a combination that is zero,
with weights at least zero on the inequalities and summing to 1 on those to be left strictly.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.certify.nonconvex.expansion import (
    Expansion,
    is_small_enough,
    nearer_limits,
    norm_bound,
    unit_rows,
)
from kktlab.certify.nonconvex.least_squares import nonnegative_least_squares
from kktlab.certify.nonconvex.second_order import DEPENDENT
from kktlab.functions.intervals import Interval
from kktlab.model import Form
from kktlab.model.numbers import TINY, Array

NAMED = 5  # constraints in a message
NEWTON_STEPS = 4.0  # toward a zero of order `k`, one step goes only `1 / k` of the way
UNCERTAIN = 1e3  # a column is scaled as if its error were this many times larger, so it adds little
EQUILIBRATIONS = 3


@dataclass(frozen=True)
class Qualifications:
    """Each is False if a move by `tol` could make it fail, True if it holds over a move by
    `sqrt(tol)`, and otherwise None. `active` names the rows concerned."""

    licq: bool | None = None
    mfcq: bool | None = None
    slater: bool | None = None
    active: tuple[str, ...] = ()
    is_linear: bool = False  # whether all of those are, and the objective's slope is finite
    lacks_multipliers: bool = False  # whether it is shown that the point has none

    @property
    def all_fail(self) -> bool:
        return self.mfcq is False and not (self.slater or self.is_linear)

    def __str__(self) -> str:
        """Which qualifications hold at the point, and what follows for the multipliers."""
        names = ", ".join(self.active[:NAMED]) + ", ..." * (len(self.active) > NAMED)
        if self.licq:
            why = {0: "no constraint is active", 1: f"the gradient of {names} is not zero"}.get(
                len(self.active), f"the gradients of {names} are independent"
            )
            return f"LICQ holds: {why}. At a local optimum, multipliers then exist and are unique."
        if self.mfcq:
            return (
                f"MFCQ holds{', and LICQ fails' * (self.licq is False)} for {names}. At a local "
                "optimum, multipliers then exist and are bounded, but need not be unique."
            )
        if self.slater or self.is_linear:
            holds = "Slater's condition holds" if self.slater else "All that is active is linear"
            return f"{holds}. At an optimum, multipliers then exist, but need not be bounded."
        if self.mfcq is None:
            return "No constraint qualification could be confirmed or refuted at the point."
        failing = "LICQ, MFCQ and Slater's condition" if self.slater is False else "LICQ and MFCQ"
        return (
            f"{failing} fail at the point: a combination of the gradients of {names} is zero. "
            "Multipliers then need not exist, even at an optimum, and "
            + ("none exist here." if self.lacks_multipliers else "any that do are unbounded.")
        )


def slater_rows(form: Form) -> Array:
    """Those that must hold strictly. At the edge of its domain, `sqrt(x)` has no supergradient."""
    return form.curved_rows | (form.rows_from("domain") & (form.lower < form.upper))


def has_slater_point(checker: Checker) -> bool:
    best = checker.incumbent
    return best is not None and bool((best.worst_violation[slater_rows(checker.form)] < 0).all())


def qualifications(checker: Checker) -> Qualifications:
    form, point = checker.form, checker.claimed
    slater = True if form.convex and has_slater_point(checker) else None
    if point is None or not checker.violations.are_allowed:
        return Qualifications(slater=slater)
    allowed = checker.tolerance.absolute(checker.magnitudes.row_sizes)
    active, free = -point.violation <= allowed, ~form.computed
    is_linear = ~form.rows.touches(form.computed)
    if not (active.any() and is_small_enough(form)):
        holds = None if active.any() else True
        return Qualifications(
            holds, holds, slater, _names(form, active), is_linear[active].all().item()
        )
    limits, sides = nearer_limits(form, point.rows)
    signs, x = np.where(sides == 0, 1, sides)[:, None], point.z[free]
    at = Expansion(form, Interval.of(x))
    J, missed = at.jacobian.middle, point.rows - limits
    is_on_edge = (active & form.rows_from("domain") & (sides != 0)).any()
    is_repeat, is_strict = _repeated_domains(form, J * signs, active & is_linear)
    active &= ~is_repeat
    names, are_linear = _names(form, active), bool(is_linear[active].all())
    if not np.isfinite(J[active]).all():
        return Qualifications(None, None, slater, names, are_linear)
    # No variable moves so far that it alone changes a row by more than the violation allowed.
    sizes = np.maximum(np.abs(x), np.minimum(checker.magnitudes.variables[free], 1))
    steepest = (np.abs(J[active]) / (allowed[active, None] + TINY)).max(axis=0)
    near = np.maximum(1 / np.maximum(1 / (checker.tol * sizes), steepest), ROUNDING * np.abs(x))
    # A qualification must also hold where the active rows are exactly at their limits.
    step = _least_step(J[active] * sizes, missed[active])[0] * sizes
    far = np.maximum(near / checker.tol**0.5, NEWTON_STEPS * np.abs(step))
    boxes = [Expansion(form, Interval.around(x, radius)) for radius in (far, near)]
    *moved, normals = ((box.jacobian * (signs * sizes))[active] for box in (*boxes, at))
    is_equation = sides[active] == 0
    holds_far, holds_near = (_tests(J, is_equation, is_strict[active]) for J in moved)
    # Linear rows that cannot all be at their limits, as in `0 <= x <= 1e-9`, are not all active.
    rows = active & is_linear
    left = _least_step(J[rows] * sizes, missed[rows])[1]
    can_meet = (np.abs(left) <= ROUNDING * checker.magnitudes.row_sizes[rows]).all()
    licq, mfcq, has_direction = (
        True if surely else False if maybe is False and can_meet else None
        for surely, maybe in zip(holds_far, holds_near, strict=True)
    )
    # The direction must start at a feasible point: this one, or one that it cannot be told from.
    best = checker.incumbent
    is_feasible = point.is_feasible or (best and (np.abs(best.z[free] - x) <= near).all())
    if form.convex and not slater and (is_feasible or not has_direction):
        slater = has_direction
    if is_on_edge and not boxes[1].gradient.is_finite:  # no multipliers offset an infinite slope
        licq, mfcq, are_linear = licq and None, mfcq and None, False
    lacks = mfcq is False and _can_descend(boxes[1].gradient * sizes, normals, is_equation)
    return Qualifications(licq, mfcq, slater, names, are_linear, lacks)


def _can_descend(gradient: Interval, J: Interval, is_equation: Array) -> bool:
    """Whether a direction lowers the objective and breaks no row, to first order. By Farkas's
    lemma, there are then no multipliers."""
    both = Interval(np.vstack([J.low, gradient.low]), np.vstack([J.high, gradient.high]))
    is_objective = np.arange(len(is_equation) + 1) == len(is_equation)
    return bool(_tests(both, np.r_[is_equation, False], is_objective)[2])


def _names(form: Form, rows: Array) -> tuple[str, ...]:
    return tuple(map(form.row_name, np.flatnonzero(rows).tolist()))


def _repeated_domains(form: Form, gradients: Array, rows: Array) -> tuple[Array, Array]:
    """Among linear `rows`, the domains that repeat another, as that of `sqrt(x)` does `x >= 0`;
    and the rows that Slater's condition needs strict, with those that stand in for a domain."""
    is_domain, is_repeat = form.rows_from("domain"), np.zeros(len(rows), dtype=bool)
    normals, is_strict = unit_rows(Interval.of(gradients)).middle, slater_rows(form)
    for row in np.flatnonzero(rows & is_domain):
        is_same = rows & ~is_repeat & (np.abs(normals - normals[row]).max(axis=1) <= ROUNDING)
        is_repeat[row] = np.count_nonzero(is_same) > 1
        is_strict |= is_same & is_strict[row]
    return is_repeat, is_strict


def _least_step(J: Array, missed: Array) -> tuple[Array, Array]:
    """The shortest `d` that best solves `J d = missed`, and what it leaves of each equation."""
    lengths = np.abs(J).max(axis=1, initial=TINY)
    step = np.linalg.lstsq(J / lengths[:, None], missed / lengths * J.any(axis=1))[0]
    return step, missed - J @ step


def _tests(J: Interval, is_equation: Array, is_slater: Array) -> tuple[bool | None, ...]:
    """Whether each holds for all gradients in the intervals. That does not depend on the units of
    the variables, so it may be shown in the given ones, or with the columns equilibrated."""
    if not J.is_finite:
        return None, None, None
    given = _in_these_units(J, is_equation, is_slater)
    if given[0]:
        return given
    for _ in range(EQUILIBRATIONS):
        J = unit_rows(J)
        largest = (np.abs(J.middle) + UNCERTAIN * J.radius).max(axis=0)
        J = J * (1 / np.where(largest > 0, largest, 1))
    scaled = _in_these_units(J, is_equation, is_slater)
    return tuple(second or first for first, second in zip(given, scaled, strict=True))


def _in_these_units(J: Interval, is_equation: Array, is_slater: Array) -> tuple[bool | None, ...]:
    J = unit_rows(J)
    normals, error = J.middle, norm_bound(J.radius) + DEPENDENT

    def are_independent(rows: Array) -> bool:
        return bool(np.linalg.matrix_rank(rows, error) == len(rows)) if len(rows) else True

    def can_leave(is_strict: Array) -> bool | None:
        columns = np.c_[normals, is_strict]
        columns = np.r_[columns, -columns[is_equation]].T
        target = np.r_[np.zeros(normals.shape[1]), 1.0]
        missed = target - columns @ nonnegative_least_squares(columns, target)
        if np.linalg.norm(missed) <= error:
            return not is_strict.any()
        # What the best combination misses is the direction, if that combination is the best.
        return True if (missed @ columns <= DEPENDENT).all() else None

    licq = are_independent(normals)
    mfcq = licq or (are_independent(normals[is_equation]) and can_leave(~is_equation))
    return licq, mfcq, mfcq or can_leave(is_slater & ~is_equation)
