"""The least loosening of the constraints that makes an infeasible problem feasible.

    minimise  sum(s) + sum(t)   subject to   lower - s <= rows <= upper + t,   s >= 0,  t >= 0

The amounts are in the user's units, and neither a function's domain nor a binary's is loosened.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_UP, Context

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.model import Dual, Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, Array
from kktlab.search.floating.context import Search
from kktlab.search.floating.points import repair_point
from kktlab.search.floating.rays import repair_farkas, without_objective
from kktlab.search.scheduler import OutOfTime, StepFailed
from kktlab.solvers import highs, solve_accurately

DIGITS = 7  # to which each amount is rounded up, so that it can be printed and typed as it is
ACCURACY = 1e-7  # of the least total; a solver leaves amounts under this share of it for zero
TIE_BREAK = 2e-8  # a weight that decides between equal totals, and is too small to do more


def least_loosening(form: Form, conflict: Array, deadline: float) -> tuple[Array, float] | None:
    """The change to each row's limit, negative for a lower one, with which a checked point is
    feasible; and a checked lower bound on the total of any changes that do that."""
    movable, form = _movable(form), form.relaxed()
    search, elastic = Search.unclaimed(form, ACCURACY, deadline), _elastic(form, movable, conflict)
    if form.terms:
        answer = solve_accurately(elastic, None, search.time_left())
    else:  # a vertex loosens few rows, where an interior point would share ties out
        answer = highs.find_vertex(elastic, search.time_left())
    if answer.point is None or answer.dual is None:
        return None
    point = Point(form, answer.point[: form.width])
    ray = Dual(answer.dual.rows[: form.rows.size], answer.dual.slopes)
    amounts = np.where(point.unmet & movable, point.worst_violation.clip(0), 0)
    sides = np.where(point.rows - form.upper >= form.lower - point.rows, 1, -1)
    large = np.where(amounts > ACCURACY * amounts.sum(), point.violation.clip(0), 0)
    # The plainest numbers first: 2 for a solver's 2.000000001, and then 2.000001.
    # An equation can be overshot too, so in the end it gets all its digits.
    plain = [_rounded_up(large * (1 + share)) for share in (-ACCURACY / 10, ACCURACY)]
    is_equation, ample = equations(form), _rounded_up(amounts * (1 + ACCURACY))
    for tried in (*plain, np.where(is_equation & (amounts > 0), point.violation, ample)):
        changes, last_digit = sides * tried, EPS * tried * is_equation
        lower = form.lower + changes * (is_equation | (changes < 0)) - last_digit
        upper = form.upper + changes * (is_equation | (changes > 0)) + last_digit
        there = search.about(replace(without_objective(form), lower=lower, upper=upper))
        with suppress(StepFailed):
            repair_point(there, Point(there.form, point.z))
        if there.checker.incumbent is not None and changes.any():
            return changes, _lower_bound(search, movable, ray, point)
    return None


def equations(form: Form) -> Array:
    """The rows whose limits move together. A fixed variable's bounds move apart."""
    return np.asarray((form.lower == form.upper) & form.rows_from("user"))


def _movable(form: Form) -> Array:
    """All rows but domains, and those of one binary that hold at both 0 and 1."""
    movable, (rows, columns, values) = ~form.rows_from("domain"), form.rows.singletons
    is_binary = np.isin(columns, form.integers)
    is_binary &= (form.box[0][columns] >= 0) & (form.box[1][columns] <= 1)
    ends = form.rows.const[rows] + np.outer([0, 1], values)
    holds = ((form.lower[rows] <= ends) & (ends <= form.upper[rows])).all(axis=0)
    movable[rows[is_binary & holds]] = False
    return np.asarray(movable)


def _lower_bound(search: Search, movable: Array, ray: Dual, near: Point) -> float:
    """Changes `s` leave a Farkas ray `y` a contradiction unless `|y|'|s|` reaches its value. So
    their total is at least that value over `max |y|`."""
    search.checker.offer_farkas(ray)
    if search.checker.farkas is None:
        with suppress(StepFailed, OutOfTime):
            repair_farkas(search, ray, near.z)
    if (found := search.checker.farkas) is None:
        return 0.0
    return float(found.value / np.abs(found.multipliers[movable]).max())


def _elastic(form: Form, movable: Array, conflict: Array) -> Form:
    """Ties go to the rows of the `conflict`, and to those with a constant: `x >= 0` is seldom the
    constraint that its author would give up. Nor is a variable's own bound."""
    below, above = (np.flatnonzero(np.isfinite(end) & movable) for end in (form.lower, form.upper))
    index, signs = np.r_[below, above], np.repeat([1.0, -1.0], [len(below), len(above)])
    has_no_constant = np.r_[form.lower[below], form.upper[above]] == form.rows.const[index]
    is_bound = form.rows_from("attribute")[index]
    weights = 1 + TIE_BREAK * (1.0 * (has_no_constant | is_bound) + ~conflict[index])
    excess = Affine.select(form.width + np.arange(len(index)))
    return replace(
        form,
        width=form.width + len(index),
        objective=(excess * weights).sum(),
        rows=Affine.stack([form.rows + (excess * signs).sum_into(index, form.rows.size), excess]),
        lower=np.r_[form.lower, np.zeros(len(index))],
        upper=np.r_[form.upper, np.full(len(index), np.inf)],
        logarithmic=False,
    )


def _rounded_up(amounts: Array) -> Array:
    context, rounded = Context(prec=DIGITS, rounding=ROUND_UP), np.zeros(len(amounts))
    rounded[amounts > 0] = [float(context.create_decimal(a)) for a in amounts[amounts > 0].tolist()]
    return rounded
