"""Sizes within one constraint. `x <= t` with `t = 1` is as strict as `x <= 1`, however large a
budget elsewhere lets `x` be."""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.primal import Point
from kktlab.certify.sizes import implied, smaller, through_functions
from kktlab.certify.tolerances import SIZE_BESIDE_CONSTANT
from kktlab.model.affine.products import pattern
from kktlab.model.numbers import Array

SOLID = 0.1  # a value that is this share of its size is no solver's zero, and acts as a constant


def within_company(point: Point, rows: Array, tol: float, sizes: Array) -> Array:
    """Which of `rows` still hold once no size in them dwarfs the solid values beside it."""
    form = point.form
    is_solid, (bounds, bounded, _) = point.magnitude >= SOLID * sizes, form.rows.singletons
    is_fixed = form.lower[bounds] == form.upper[bounds]
    is_solid[bounded[is_fixed & (form.lower[bounds] != form.rows.const[bounds])]] = True
    solid = np.where(is_solid, point.magnitude, 0)
    for term in form.terms:
        if term.function.logarithmic:
            solid[term.out] = np.maximum(solid[term.out], 1)
    beside = form.rows.linear(solid, np.abs) * rows
    has_company = (beside > 0) | form.rows.touches(form.computed)
    if not (rows & has_company).any():
        return rows
    caps = implied(form, [(form.rows, beside)]) / SIZE_BESIDE_CONSTANT
    caps = smaller(caps, through_functions(form, caps))
    is_involved = form.rows.adjoint(1.0 * rows, np.zeros(form.width), pattern)
    for term in reversed(form.terms):
        if (used := is_involved[term.out, None] > 0).any():
            largest = term.argument.terms(solid).reshape(term.shape).max(axis=1, keepdims=True)
            beside_each = np.maximum(largest, term.function.logarithmic) * used
            measure = np.broadcast_to(beside_each / SIZE_BESIDE_CONSTANT, term.shape).ravel()
            caps = smaller(caps, implied(form, [(term.argument, measure)]))
            term.argument.adjoint(np.repeat(1.0 * used, term.shape[1]), is_involved, pattern)
    narrow = np.maximum(smaller(caps, sizes), point.magnitude)
    if not (narrow < sizes).any():
        return rows
    return np.asarray(rows & (~has_company | point.within(tol, narrow)))
