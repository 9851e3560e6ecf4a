"""The composition rule: a convex function's value may be added only where the result is to be
convex, and subtracted only where it is to be concave."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import NO_INDEX, joined
from kktlab.model.form import Form
from kktlab.model.numbers import Array


def wrong_signs(rows: Affine, is_value: Any, may_add: Any, may_subtract: Any = False) -> Any:
    """The rows that add or subtract a convex function's value where they may not.

    The permissions repeat down the rows.
    """
    may_add = np.asarray(may_add).ravel()
    pieces = [piece for piece in rows.pieces if np.count_nonzero(is_value[piece.cols])]
    if np.count_nonzero(may_add) == len(may_add):
        pieces = [p for p in pieces if p.matrix is not None or np.count_nonzero(p.scale < 0)]
    if not pieces:
        return NO_INDEX
    (i, j, vals), may_subtract = joined(pieces), np.ravel(may_subtract)
    is_allowed = np.where(vals > 0, may_add[i % len(may_add)], may_subtract[i % len(may_subtract)])
    return i[~is_allowed & (vals != 0) & (is_value[j] != 0)]


def is_monotone(form: Form, *, exact: bool) -> bool:
    """Whether raising a function's value never helps the objective or a constraint.

    A lower bound needs only convex functions; an unbounded direction needs this as well.
    An `exact` form is judged by signs alone, which no rounding can change.
    """
    form = form.with_numbers(_signs) if exact else form

    def kept(least: Array, most: Array) -> tuple[Array, Array]:
        if not exact:
            return least, most
        return np.where(least >= 0, 0, -np.inf), np.where(most <= 0, 0, np.inf)

    def enclose(affine: Affine) -> tuple[Array, Array]:
        return kept(*affine.enclose(low, high))

    low, high = np.full(form.width, -np.inf), np.full(form.width, np.inf)
    for term in form.terms:
        least, most = (end.reshape(term.shape) for end in enclose(term.argument))
        rises, falls = term.function.monotonicity(least, most)
        if len(wrong_signs(term.argument, form.computed, rises, falls)):
            return False
        floor, ceiling = kept(*term.function.enclose(least, most))
        low[term.out] = np.where(np.isnan(floor), -np.inf, floor)
        high[term.out] = np.where(np.isnan(ceiling), np.inf, ceiling)
    least, most = enclose(form.rows)
    if len(wrong_signs(form.rows, form.computed, form.lower <= least, most <= form.upper)):
        return False
    if exact:  # signs do not add up, so each entry counts
        return not len(wrong_signs(form.objective, form.computed, True))
    return bool((form.cost[form.computed] >= 0).all())


def _signs(values: Array) -> Array:
    """Infinite limits stay."""
    return np.array([v if isinstance(v, float) else float((v > 0) - (v < 0)) for v in values])
