"""Constraint qualifications at a point: what makes multipliers exist at a local minimum.

- LICQ: the gradients of the active constraints are independent.
- MFCQ: those of the equations are, and some direction keeps the equations and goes strictly inside
  every active inequality.
- Slater's condition, for a convex problem: some feasible point is strictly inside every nonlinear
  inequality. From a feasible point, that is to say that some feasible direction goes inside them.

By Motzkin's theorem such a direction exists unless the gradients have a combination that is zero,
with weights at least zero on the inequalities and summing to 1 on those to be left strictly.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.certify.floating.checker import Checker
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
from kktlab.model.numbers import Array

NAMED = 5


@dataclass(frozen=True)
class Qualifications:
    """Each is True if it holds within `sqrt(tol)` of the point, False if the gradients at the point
    are within `tol` of failing it, and otherwise None. `active` names the rows concerned."""

    licq: bool | None = None
    mfcq: bool | None = None
    slater: bool | None = None
    active: tuple[str, ...] = ()
    is_linear: bool = False  # whether all of those are, which is a qualification too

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
            "Multipliers then need not exist, even at an optimum, and any that do are unbounded."
        )


def has_slater_point(checker: Checker) -> bool:
    best = checker.incumbent
    return best is not None and bool((best.worst_violation[checker.form.curved_rows] < 0).all())


def qualifications(checker: Checker) -> Qualifications:
    form, point = checker.form, checker.claimed
    slater = True if form.convex and has_slater_point(checker) else None
    if point is None or not checker.violations.are_allowed:
        return Qualifications(slater=slater)
    free, magnitudes = ~form.computed, checker.magnitudes
    active = -point.violation <= checker.tolerance.absolute(magnitudes.row_sizes)
    names = tuple(map(form.row_name, np.flatnonzero(active).tolist()))
    is_linear = not form.rows.touches(form.computed)[active].any()
    if not active.any():
        return Qualifications(True, True, slater, names, is_linear)
    if not is_small_enough(form):
        return Qualifications(None, None, slater, names, is_linear)
    sides, is_curved = nearer_limits(form, point.rows)[1][active], form.curved_rows[active]
    sizes = np.maximum(point.magnitude, np.minimum(magnitudes.variables, 1))[free]
    wide, narrow = (
        Expansion(form, Interval.around(point.z[free], share * sizes)).jacobian[active]
        * np.outer(np.where(sides == 0, 1, sides), sizes)
        for share in (checker.tol**0.5, checker.tol)
    )
    holds, may_hold = (_tests(J, sides == 0, is_curved) for J in (wide, narrow))
    licq, mfcq, has_direction = (
        True if surely else False if maybe is False else None
        for surely, maybe in zip(holds, may_hold, strict=True)
    )
    slater = slater or (has_direction if form.convex else None)
    return Qualifications(licq, mfcq, slater, names, is_linear)


def _tests(J: Interval, is_equation: Array, is_curved: Array) -> tuple[bool | None, ...]:
    """Whether each holds for all gradients in the intervals."""
    if not J.is_finite:
        return None, None, None
    J = unit_rows(J)
    normals, blur = J.middle, norm_bound(J.radius) + DEPENDENT

    def are_independent(rows: Array) -> bool:
        return bool(np.linalg.matrix_rank(rows, blur) == len(rows)) if len(rows) else True

    def can_leave(is_strict: Array) -> bool | None:
        columns = np.c_[normals, is_strict]
        columns = np.r_[columns, -columns[is_equation]].T
        target = np.r_[np.zeros(normals.shape[1]), 1.0]
        missed = target - columns @ nonnegative_least_squares(columns, target)
        if np.linalg.norm(missed) <= blur:
            return not is_strict.any()
        # What the best combination misses is the direction, if that combination is the best.
        return True if (missed @ columns <= DEPENDENT).all() else None

    licq = are_independent(normals)
    mfcq = licq or (are_independent(normals[is_equation]) and can_leave(~is_equation))
    return licq, mfcq, mfcq or can_leave(is_curved & ~is_equation)
