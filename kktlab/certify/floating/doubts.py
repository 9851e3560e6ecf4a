"""Where "exact for data within rounding" may be far from true of the data as given.

These tests can only set evidence aside, widen a bound, or ask for exact arithmetic.
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING, UNDERFLOW
from kktlab.functions import Square
from kktlab.model.affine.products import pattern
from kktlab.model.numbers import EPS, TINY, Array, sum_by

# A slope of this share of the objective's gradient could be real, so rounding must not hide it.
LEAST_SLOPE = 1e-9
# One quantity is taken to be safely larger than another if it is this many times as large.
MARGIN = 1e3


def multipliers_cancel(bound: Lagrangian) -> bool:
    """Whether rounding in the gradient could hide a slope, because huge multipliers cancel.

    A column in large units has large terms, and a row in small units a large multiplier. Only
    both together are a sign of cancellation. A row in large units counts as scaled down until its
    least coefficient is 1.
    """
    form = bound.form
    least = LEAST_SLOPE * bound.objective_terms[form.is_nested | ~form.computed].max(initial=0)
    if not (is_large := ~(bound.leftover <= least) & ~form.computed).any():
        return False
    reciprocals = form.rows.linear(np.ones(form.width), lambda a: pattern(a) / (np.abs(a) + TINY))
    scaled = np.abs(bound.multipliers) / np.where(reciprocals > 0, reciprocals, 1).clip(max=1)
    multipliers = form.rows.adjoint(scaled, np.zeros(form.width), pattern)
    for term, weighted in zip(form.terms, bound.weighted_slopes, strict=True):
        if form.is_nested[term.out].any():
            term.argument.adjoint(np.abs(weighted).ravel(), multipliers, pattern)
    return bool((is_large & ~(EPS * multipliers <= least) & ~_is_held_by_bound(bound)).any())


def tangent_is_far(bound: Lagrangian) -> bool:
    """Whether a cost, or a curved function's whole slope, is lost in the gradient's rounding.

    `y - x - log(x)` over `y >= x` is unbounded, yet its tangent at `x = 1e16` is stationary to
    rounding. Such a bound counts only near a feasible point, where the rounding is charged for.
    """
    form = bound.form
    curved = zip(form.terms, bound.function_terms, strict=True)
    parts = [own for term, own in curved if not term.function.polyhedral]
    is_lost = np.zeros(form.width, dtype=bool)
    for part in [*parts, np.abs(form.cost)] if parts else ():
        is_lost |= (bound.leftover > LEAST_SLOPE * part) & (part > 0) & ~form.computed
    if not is_lost.any():
        return False
    curvature = np.zeros(form.width)  # through which the rounding costs `leftover^2 / 2 curvature`
    for term, weight in zip(form.terms, bound.weights, strict=True):
        if isinstance(term.function, Square):
            rows, columns, coefficients = term.argument.singletons
            curvature += sum_by(
                columns, 2 * weight[rows // term.shape[1]] * coefficients**2, form.width
            )
    is_lost &= ~(bound.leftover**2 <= 2 * curvature * bound.computed_value[1])
    return bool((is_lost & ~_is_held_by_bound(bound)).any())


def tangent_adds_rounding(bound: Lagrangian, near: Point) -> bool:
    """Whether the gradient passes as zero only by the rounding of a distant point of tangency.
    Far along a quadratic's null direction the slope is the same, and its terms are huge."""
    form, terms = bound.form, bound.terms
    parts = zip(form.terms, bound.dual.slopes, near.arguments, bound.weights, strict=True)
    for number, (term, at, u, weight) in enumerate(parts):
        if term.function.by_tangent and (np.abs(at) > MARGIN * np.abs(u)).any():
            own = (np.abs(weight[:, None]) * term.function.minorant(u).terms).ravel()
            terms = term.argument.adjoint(own, terms - bound.function_terms[number], np.abs)
    is_added = (bound.terms > MARGIN * terms) & (terms > 0) & (form.cost != 0)
    return bool(is_added.any() and (is_added & ~_is_held_by_bound(bound)).any())


def gradient_cancels(bound: Lagrangian) -> bool:
    """Whether a cost is small beside a quadratic's terms. Their rounding could then hide a slope
    along a direction in which it is flat, or it may only be ill-conditioned."""
    form = bound.form
    parts = zip(form.terms, bound.function_terms, strict=True)
    terms = sum(own for term, own in parts if term.function.by_tangent)
    is_small = (MARGIN * np.abs(form.cost) < terms) & (form.cost != 0) & ~form.computed
    return bool(is_small.any() and (is_small & ~_is_held_by_bound(bound)).any())


def _is_held_by_bound(bound: Lagrangian) -> Array:
    """The variables whose bounds' multipliers can take up the rounding without changing sign."""
    form, (rows, columns, coefficients) = bound.form, bound.form.rows.singletons
    net = sum_by(columns, bound.multipliers[rows] * coefficients, form.width)
    return np.asarray((np.abs(net) > bound.leftover) | (form.box[0] == form.box[1]))


def ray_is_weak(ray: Lagrangian, claimed: Point | None) -> bool:
    """Whether rounding could tip a Farkas ray, at points well beyond its own constants."""
    form = ray.form
    constants = np.abs(ray.multipliers) @ np.abs(ray.limits - form.rows.const)
    for term, weighted in zip(form.terms, ray.weighted_slopes, strict=True):
        constants += np.abs(weighted).ravel() @ np.abs(term.argument.const)
    reach = np.maximum(form.box[0], -form.box[1]).clip(0)
    reach = np.maximum(reach, constants / np.where(ray.terms > 0, ray.terms, np.inf))
    if claimed is not None:
        reach = np.maximum(reach, claimed.magnitude)
    return not ray.bound(MARGIN * reach) > UNDERFLOW


def constant_is_lost(point: Point) -> bool:
    """Whether a row misses its constant by a visible share, and passes only beside huge entries.
    A constant that is itself the rounding of a zero does not count."""
    constants = point.row_constants
    is_missed = MARGIN * point.violation > constants
    return bool((is_missed & (constants > ROUNDING * point.row_terms)).any())


def unpriced_gain(point: Point) -> float:
    """What a point may gain by violations within rounding, where no multipliers price them."""
    if (point.worst_violation <= 0).all():
        return 0.0
    form, costs = point.form, np.abs(point.form.cost)
    lengths = form.row_lengths
    distance = (point.worst_violation.clip(0) / np.where(lengths > 0, lengths, np.inf)).max()
    gain = point.backward_error * (costs @ point.magnitude) + distance * costs[~form.computed].sum()
    return MARGIN * float(gain)


def paid_by_violations(claimed: Point, violations: Array, bound: Lagrangian) -> float:
    """`min(price, f + price - bound) / MARGIN`, with `price = <|y|, violations>`. A slack of -1e-6
    with a penalty of 1e9 is an allowed violation, yet hides an error of 1e3 in the objective."""
    is_priced = bound.multipliers != 0
    price = np.abs(bound.multipliers[is_priced]) @ violations[is_priced].clip(0)
    return float(np.minimum(price, claimed.objective + price - bound.value)) / MARGIN
