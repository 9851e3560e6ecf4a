"""Where "exact for data within rounding" may be far from true of the data as given.

These tests can only set evidence aside, widen a bound, or ask for exact arithmetic.
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rays import recession_form
from kktlab.certify.floating.rounding import ROUNDING, UNDERFLOW
from kktlab.functions import Quadratic, Square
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


def slopes_lost(bound: Lagrangian) -> Array:
    """The variables whose cost, or a curved function's whole slope, is lost in the rounding.

    `y - x - log(x)` over `y >= x` is unbounded, yet its tangent at `x = 1e16` is stationary to
    rounding. Such a bound counts only near a feasible point, where the rounding is charged for.
    """
    form = bound.form
    curved = zip(form.terms, bound.function_terms, strict=True)
    parts = [own for term, own in curved if not term.function.polyhedral]
    is_lost = np.zeros(form.width, dtype=bool)
    for part in [*parts, np.abs(form.cost)]:
        is_lost |= (bound.leftover > LEAST_SLOPE * part) & (part > 0) & ~form.computed
    return _free_to_move(bound, is_lost)


def tangent_adds_rounding(bound: Lagrangian, near: Point) -> Array:
    """The variables whose gradient is zero only by the rounding of a distant point of tangency.

    Far along a direction in which a function is flat, its slope is the same and the slope's terms
    are huge. Their rounding would hide a cost that falls along that direction.
    """
    form, terms = bound.form, bound.terms
    has_cost = (form.cost != 0) & ~form.computed
    for number, term in enumerate(form.terms if has_cost.any() else ()):
        if (least := _least_terms(bound, number, near)) is not None:
            least = (np.abs(bound.weights[number][:, None]) * least).ravel()
            terms = term.argument.adjoint(least, terms - bound.function_terms[number], np.abs)
    return _free_to_move(bound, has_cost & ~(EPS * bound.terms <= ROUNDING * terms))


def _least_terms(bound: Lagrangian, number: int, near: Point) -> Array | None:
    """A slope's terms at a nearer point of tangency; None if that would make little difference."""
    function, minorant = bound.form.terms[number].function, bound.minorants[number]
    if isinstance(function, Quadratic):
        # No entry of `P u` exceeds `sqrt(P_ii u'P u)`, which takes no factorisation.
        most = np.sqrt(np.abs(np.outer(2 * minorant.conjugate, function.P.diagonal())))
        if (EPS * minorant.terms <= ROUNDING * most).all():
            return None
        nearest = function.nearest_tangent(minorant.slope)
        return np.asarray(
            np.maximum(most, 0 if nearest is None else function.minorant(nearest).terms)
        )
    at, u = bound.dual.slopes[number], near.arguments[number]
    is_far = function.by_tangent and (np.abs(at) > MARGIN * np.abs(u)).any()
    return function.minorant(u).terms if is_far else None


def _free_to_move(bound: Lagrangian, variables: Array) -> Array:
    """Those of the variables that neither a square nor a bound's multiplier keeps near."""
    if not variables.any():
        return variables
    form = bound.form
    curvature = np.zeros(form.width)  # through which the rounding costs `leftover^2 / 2 curvature`
    for term, weight in zip(form.terms, bound.weights, strict=True):
        if isinstance(term.function, Square):
            rows, columns, coefficients = term.argument.singletons
            curvature += sum_by(
                columns, 2 * weight[rows // term.shape[1]] * coefficients**2, form.width
            )
    is_curved = bound.leftover**2 <= 2 * curvature * bound.computed_value[1]
    return np.asarray(variables & ~is_curved & ~_is_held_by_bound(bound))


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


def direction_curves(direction: Array, claimed: Point) -> bool:
    """Whether the curvature that a ray takes for rounding undoes its descent at the claimed point,
    as it does at the minimiser of a quadratic with a condition number of 1e14."""
    form, rise = claimed.form, 0.0
    for term, u in zip(form.terms, claimed.arguments, strict=True):
        if isinstance(term.function, Quadratic):
            turn = term.function.minorant(term.argument.linear(direction).reshape(term.shape)).slope
            rise += form.cost[term.out] @ (turn * u).sum(axis=1)
    return bool(2 * rise > -Point(recession_form(form), direction).objective)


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
