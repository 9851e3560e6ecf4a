"""A point whose objective is zero to rounding, since only that shows the optimal value to be zero.

Minimising leaves residuals and slacks near the solver's tolerance. That a residual is zero is a
linear constraint, which can be met to rounding. What is then left of the slacks can be dropped.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify import Checker
from kktlab.certify.floating.primal import Point
from kktlab.model import Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array
from kktlab.search.floating.context import Search
from kktlab.search.floating.points import repair_point
from kktlab.search.floating.rays import without_objective
from kktlab.solvers import has_conic_form, solve_accurately

BISECTIONS = 12  # of a share between 2^-200 and 1, which find it to a few per cent


def approach_zero(search: Search) -> None:
    checker, bound = search.checker, search.checker.best_bound
    assert checker.incumbent is not None and bound is not None
    form, start = _without_residuals(search.form, bound.multipliers), checker.incumbent.z
    _drop_negligible(checker, checker.incumbent)
    if form.rows.size == search.form.rows.size:
        return
    there = search.about(form)
    if not checker.is_zero():
        _drop_negligible(checker, repair_point(there, Point(form, start)))
    if not checker.is_zero() and has_conic_form(form):
        answer = solve_accurately(form, start, search.time_left())
        if answer.point is not None:
            _drop_negligible(checker, repair_point(there, Point(form, answer.point)))


def _drop_negligible(checker: Checker, point: Point) -> None:
    """Shrinks the entries that are all but zero, as far as the point stays feasible."""
    is_negligible = point.magnitude <= checker.tol * checker.magnitudes.variables

    def is_feasible(share: float) -> bool:
        return checker.offer_point(point.z * np.where(is_negligible, share, 1)).is_feasible

    if is_feasible(1) and not is_feasible(0):
        outside, inside = -200.0, 0.0
        for _ in range(BISECTIONS):
            middle = (outside + inside) / 2
            outside, inside = (outside, middle) if is_feasible(2**middle) else (middle, inside)


def _without_residuals(form: Form, multipliers: Array) -> Form:
    """Holds the innermost arguments at zero, on each side on which their function rises from it."""
    rows, lower, upper = [form.rows], [form.lower], [form.upper]
    is_costly = form.rows.adjoint(multipliers, form.cost.copy()) > 0
    for term in reversed(form.terms):
        is_held = np.repeat(is_costly[term.out], term.shape[1])
        (argument := term.argument.take(np.flatnonzero(is_held))).mark(is_costly)
        probes = np.outer([-1.0, 0.0, 1.0], np.ones(term.shape[1]))
        left, middle, right = term.function.value(term.function.project(probes))
        if middle == 0 and not argument.uses(form.computed):
            rows.append(argument)
            lower.append(np.full(argument.size, 0 if left > 0 else -np.inf))
            upper.append(np.full(argument.size, 0 if right > 0 else np.inf))
    free = without_objective(form)
    return replace(free, rows=Affine.stack(rows), lower=np.hstack(lower), upper=np.hstack(upper))
