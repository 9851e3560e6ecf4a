"""Narrowing an infeasible problem down to a few constraints that conflict."""

from __future__ import annotations

import time

import numpy as np
from scipy import sparse

from kktlab.model import Dual, Finding
from kktlab.model.numbers import TINY
from kktlab.search.floating.context import Search
from kktlab.search.floating.rays import least_violation, repair_farkas
from kktlab.solvers import has_conic_form

PATIENCE = 2.0  # seconds spent on dropping constraints one by one; the verdict is in hand by then


def shrink_conflict(search: Search) -> None:
    if not has_conic_form(search.form):
        return
    is_irreducible = (not search.form.terms and _to_vertex(search)) or _drop_in_turn(search)
    if is_irreducible:
        message = "Without any one of the conflicting constraints, the others can all hold."
        search.findings.append(Finding("irreducible_conflict", message))
    else:
        message = "Fewer of the conflicting constraints might already conflict."
        search.findings.append(Finding("conflict", message))


def _to_vertex(search: Search) -> bool:
    """The vertices of the set of Farkas rays are the irreducible conflicts (Gleeson and Ryan)."""
    from scipy.optimize import linprog

    checker, form, found = search.checker, search.form, search.checker.farkas
    assert found is not None
    rows = np.flatnonzero(found.multipliers)
    involved = form.rows.take(rows) - found.limits[rows]
    weights = np.sign(found.multipliers[rows]) / np.maximum(involved.terms(search.sizes), TINY)
    involved = involved * weights
    A = sparse.diags_array(search.sizes) @ involved.matrix(np.arange(form.width)).T
    vertex = linprog(
        -involved.const,
        A_eq=sparse.vstack([A, np.ones((1, len(rows)))]),
        b_eq=np.r_[np.zeros(form.width), len(rows)],
        method="highs-ds",
        options={"time_limit": search.time_left()},
    )
    if vertex.x is None:
        return False
    ray = np.zeros(form.rows.size)
    ray[rows] = vertex.x * weights
    repair_farkas(search, Dual(ray, ()))
    assert checker.farkas is not None
    return bool(np.count_nonzero(checker.farkas.multipliers) <= np.count_nonzero(ray))


def _drop_in_turn(search: Search) -> bool:
    """Drops each row that the others conflict without; whether it got through them all."""
    checker, stop = search.checker, time.monotonic() + PATIENCE
    row_scales = search.form.rows.terms(search.sizes)
    tried = search.form.rows_from("domain")  # a function holds its own domain, whatever is dropped
    while (found := checker.farkas) is not None and time.monotonic() < stop:
        involved = found.multipliers != 0
        untried = np.flatnonzero(involved & ~tried)
        if not len(untried) or involved.sum() == 1:
            return True
        row = untried[np.argmin((np.abs(found.multipliers) * row_scales)[untried])]
        involved[row], tried[row] = False, True
        least_violation(search, involved)
        if checker.farkas and np.count_nonzero(checker.farkas.multipliers) > involved.sum():
            checker.farkas = found
    return False
