"""A better point along a direction in which the columns of free variables nearly cancel.

The columns 1, `t` and `t^2` of timestamps do. Solvers miss such a direction, and its slope keeps
their multipliers from being stationary. In an orthonormal basis it is as plain as any other.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.model import Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array
from kktlab.search.floating.context import Search
from kktlab.search.floating.points import repair_point
from kktlab.solvers import has_conic_form, solve_accurately

MAX_FREE = 100
MAX_ENTRIES = 50_000_000  # of their columns, held densely
# Columns this nearly dependent differ by more than their own rounding, but not by much.
DEPENDENT, NEARLY_DEPENDENT = 1e-15, 1e-10


def _free_variables(form: Form) -> Array:
    return np.flatnonzero(np.isinf(form.box).all(axis=0) & ~form.in_functions & ~form.computed)


def can_whiten(search: Search) -> bool:
    form = search.form
    if search.checker.incumbent is None or not (form.rows.size and has_conic_form(form)):
        return False
    return 1 < len(_free_variables(form)) <= min(MAX_FREE, MAX_ENTRIES / form.rows.size)


def solve_whitened(search: Search) -> None:
    form, incumbent, free = search.form, search.checker.incumbent, _free_variables(search.form)
    assert incumbent is not None
    columns = form.rows.matrix(free, dense=True)
    binds = (incumbent.row_terms > 0) & (incumbent.violation > -np.inf)
    scaled = columns / np.where(binds, incumbent.row_terms, np.inf)[:, None]
    lengths = np.abs(scaled).max(axis=0) + TINY
    _, values, right = np.linalg.svd(scaled / lengths, full_matrices=False)
    kept = values > DEPENDENT * values[0]
    if not (values[kept] < NEARLY_DEPENDENT * values[0]).any():
        return
    basis = right.T * (kept / np.where(kept, values, 1)) / lengths[:, None]
    objective, rows = (_substituted(each, free, basis) for each in (form.objective, form.rows))
    whitened = replace(form, objective=objective, rows=rows)
    if (z := solve_accurately(whitened, None, search.time_left()).point) is not None:
        z[free] = basis @ z[free[: basis.shape[1]]]
        repair_point(search, Point(form, z))


def _substituted(rows: Affine, free: Array, basis: Array) -> Affine:
    """With `basis @ v` for the free variables, and `v` in the first of their places."""
    own = rows.matrix(free, dense=True)
    rest = (rows - Affine.select(free).premultiply(own)).merge()
    return rest + Affine.select(free[: basis.shape[1]]).premultiply(own @ basis)
