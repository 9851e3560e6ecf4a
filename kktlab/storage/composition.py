"""Whether functions are composed so that the whole is convex. A file's word is not enough.

A lower bound needs only convex functions. An unbounded direction needs this as well.
"""

from __future__ import annotations

import numpy as np

from kktlab.model import Form
from kktlab.model.affine import Affine
from kktlab.model.composition import wrong_signs
from kktlab.model.numbers import Array


def is_monotone(form: Form, *, exact: bool) -> bool:
    """Whether raising a function's value never helps the objective or a constraint.

    An `exact` form is judged by signs alone, which no rounding can change.
    """
    if exact:
        from kktlab.certify.exact.rationals import form_with

        form = form_with(form, _signs)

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
