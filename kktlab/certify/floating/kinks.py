"""Which slopes of a function with kinks are subgradients at a kink near the point.

With the Fenchel gap `g`, some argument within `d` has a subgradient within `g / d` of the slope,
for any `d` (Brøndsted and Rockafellar).
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING, noise
from kktlab.model.numbers import TINY, Array

# Where active rows are nearly dependent, their multipliers change by more than the gradient does.
CONDITIONING = 100.0


def slopes_at_kinks(
    checker: Checker, dual: Lagrangian, point: Point, number: int, room: float
) -> tuple[Array, float]:
    """For this term: the slopes that need no replacing, and how far off their kinks are, as a share
    of the arguments' sizes. `room` is what a multiplier may change, times its row's size."""
    term, u, minorant = checker.form.terms[number], point.arguments[number], dual.minorants[number]
    function, weight, slope = term.function, np.abs(dual.weights[number])[:, None], minorant.slope
    if function.by_tangent or not function.kinked:
        return weight == 0, 0.0
    sizes = term.argument.terms(checker.magnitudes.variables).reshape(u.shape) + TINY
    length = longest = np.abs(u).max(axis=1, keepdims=True)
    product, terms = slope * u, np.abs(slope * u)
    if function.separable:
        value = function.value(u.reshape(-1, 1)).reshape(u.shape)
        conjugate = function.conjugate(slope.reshape(-1, 1)).reshape(u.shape)
        length = np.abs(u)
    else:
        value, conjugate = point.z[term.out, None], minorant.conjugate[:, None]
        product, terms = product.sum(axis=1, keepdims=True), terms.sum(axis=1, keepdims=True)
        sizes = sizes.max(axis=1, keepdims=True)
    gap, terms = value + conjugate - product, terms + np.abs(value) + np.abs(conjugate)
    error = room / (CONDITIONING * sizes * weight)  # that the slope may have

    if function.homogeneous:  # every slope is a subgradient at zero
        distance = length
    else:  # where a function is infinitely steep at zero, a steep slope belongs to a point nearby
        nearby = CONDITIONING * gap / (np.abs(slope) + TINY)
        distance = np.where(length <= ROUNDING * sizes, nearby, np.inf)
    if function.polyhedral:
        distance = np.minimum(distance, (gap - ROUNDING * terms) / error)
    elif (nearest := function.nearest_slope(slope + u / (longest + TINY))) is not None:
        # It is a subgradient at `u + longest * (slope - nearest)`. The gap is the square of that
        # difference, and so loses in rounding what this still shows.
        turn = np.linalg.norm(nearest - slope, axis=1, keepdims=True)
        distance = np.where(
            turn <= error / gap.size, np.minimum(distance, turn * longest), distance
        )
    distance = (distance - ROUNDING * sizes).clip(0)
    is_kept = distance <= checker.tolerance.negligible(sizes)
    share = float((distance / sizes)[is_kept].max(initial=0))
    if not function.polyhedral:  # moving by `d` turns the slope by `d / longest` of itself
        steepest = np.abs(slope).max(axis=1, keepdims=True).clip(1)
        # These errors add up, so each has its part of the whole.
        is_kept |= (gap + noise(1) * terms) * steepest <= (error / gap.size) ** 2 * longest
    return is_kept | (weight == 0), share
