"""A point at which every penalty in the objective vanishes.

Minimising leaves a residual near the root of the solver's tolerance, too large to pin the optimal
value to zero. That the residual is zero is a linear constraint, which can be met to rounding.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.model import Form
from kktlab.model.affine import Affine
from kktlab.search.floating.context import Search
from kktlab.search.floating.points import repair_point
from kktlab.search.floating.rays import without_objective
from kktlab.solvers import has_conic_form, solve_accurately


def fit_exactly(search: Search) -> None:
    checker, incumbent = search.checker, search.checker.incumbent
    assert incumbent is not None
    form = _without_residuals(search.form)
    if form.rows.size == search.form.rows.size:
        return
    there = search.about(form)
    checker.offer_point(repair_point(there, Point(form, incumbent.z)).z)
    if not checker.is_zero() and has_conic_form(form):
        answer = solve_accurately(form, incumbent.z, search.time_left())
        if answer.point is not None:
            checker.offer_point(repair_point(there, Point(form, answer.point)).z)


def _without_residuals(form: Form) -> Form:
    """Holds the innermost arguments at zero, on each side on which their function rises from it."""
    rows, lower, upper = [form.rows], [form.lower], [form.upper]
    is_costly = form.cost > 0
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
