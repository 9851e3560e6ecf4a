"""Making a point feasible with no linear system, where its broken rows have slack variables."""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.model.affine.products import pattern
from kktlab.model.numbers import Array
from kktlab.search.floating.context import Search

ONE_SIDED = 1e-12  # of a column's entries, a share this small against the rest is their rounding


def absorb_in_slacks(search: Search, start: Point) -> Array | None:
    """The point within its bounds, with each violation taken up by variables whose move that way
    loosens every row they are in. None if a broken row has no such variable."""
    form, is_bound = search.form, search.bounds.is_bound
    if (start.unmet & ~is_bound)[form.equations].any():
        return None
    z = np.clip(start.z, *search.bounds.limits)
    point = start if np.array_equal(z, start.z) else Point(form, z)
    excess = point.violation
    if form.curved_rows.any():  # these must hold with a margin
        excess = excess + form.curved_rows * 4 * (point.worst_violation - excess)
    is_broken = (excess > 0) & ~is_bound
    is_broken[form.equations] = False
    if not is_broken.any():
        return z
    has_upper, has_lower = 1.0 * (form.upper < np.inf), 1.0 * (form.lower > -np.inf)
    signed_sums = form.rows.adjoint(has_upper - has_lower, np.zeros(form.width))
    total = form.rows.adjoint(has_upper + has_lower, np.zeros(form.width), np.abs)
    is_slack = (np.abs(signed_sums) > (1 - ONE_SIDED) * total) & ~form.computed
    # The slacks of one row share its excess so that each adds as much to the objective.
    direction = -np.sign(signed_sums) * is_slack / np.where(form.cost, np.abs(form.cost), 1)
    rates = np.abs(form.rows.linear(direction))
    if not rates[is_broken].all():
        return None
    needed = np.where(is_broken, excess / rates, 0)
    return np.asarray(z + direction * form.rows.adjoint(needed, np.zeros(form.width), pattern))
