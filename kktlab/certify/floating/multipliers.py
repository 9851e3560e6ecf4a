"""Whether the supplied multipliers are right, by the third promise of `tolerance`.

The evidence is a dual point near them that closes the duality gap, and a point that it is
complementary to entry by entry. The gap alone would not do: beside an objective of 1e11, a price
that is wrong by half may cost less than `tol` of it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.certify.floating.violations import Violations
from kktlab.certify.tolerance import scale_at_zero
from kktlab.model import Claim
from kktlab.model.numbers import EPS, Array

SLOPE_ERROR = 10.0  # times `tol` is the finest relative accuracy that is asked of a slope
NO_COST = 0.01  # of the objective's allowance
LEAST_MOVE = 10.0  # a change of slope is charged over at least this many `tol` of its argument


def multipliers_ok(checker: Checker) -> bool | None:
    if checker.claimed is None or not checker.claim.multipliers:
        return None
    repaired = checker.repaired
    return repaired is not None and confirms(checker, repaired, checker.partner)


def confirms(checker: Checker, dual: Lagrangian, partner: Point | None) -> bool:
    asked = type(checker), dual, partner, checker.incumbent, checker.farkas, *checker.bounds
    if checker.last_confirmation[0] != asked:
        checker.last_confirmation = asked, _confirms(checker, dual, partner)
    return checker.last_confirmation[1]


def _confirms(checker: Checker, dual: Lagrangian, partner: Point | None) -> bool:
    if not checker.form.convex:
        return checker.allowed.contains(dual) and is_kkt(checker, dual)
    points = dict.fromkeys(filter(None, (partner, checker.claimed, checker.incumbent)))
    return (
        closes_gap(checker, dual)
        and checker.allowed.contains(dual)
        and any(is_complementary(checker, dual, point) for point in points)
    )


def refutes(checker: Checker, z: Array) -> bool:
    """Whether this point of the penalised problem shows that the supplied multipliers are wrong.
    What rounding may hide of its violations is charged at their prices."""
    point, best = Point(checker.allowed.penalised(), z), checker.best_bound
    if best is None or not point.is_feasible:
        return False
    prices = np.maximum(2 * np.abs(checker.supplied.rows), np.abs(best.multipliers))
    charge = prices @ point.worst_violation[: len(prices)].clip(0)
    return bool(point.objective_range[1] + charge < checker.lower)


def closes_gap(checker: Checker, bound: Lagrangian) -> bool:
    """Whether this dual point bounds the optimal value within the tolerance."""
    reference, claimed = checker.upper, checker.claimed
    # A claim that passes as optimal stands for the optimal value as well as the incumbent does.
    if claimed is not None and checker.accepts(reference - claimed.objective):
        reference = min(reference, checker.claimed_range[1])
    return checker.accepts(reference - checker.lower_from(bound))


def is_complementary(checker: Checker, dual: Lagrangian, point: Point) -> bool:
    """Whether the point is nearly feasible, each row's slack or multiplier is negligible, and each
    slope is nearly a subgradient there."""
    tolerance, violations = checker.tolerance, checker.violations
    if point is not checker.claimed:
        violations = Violations(Magnitudes(point), Claim(), tolerance)
    if not (checker.counts_as_feasible(point) or violations.are_allowed):
        return False
    slack = np.where(dual.multipliers, np.sign(dual.multipliers) * (dual.limits - point.rows), 0)
    is_zero = slack <= np.maximum(tolerance.absolute(point.row_terms), ROUNDING * point.row_terms)
    if not is_zero.all():
        is_zero |= is_negligible(checker, np.abs(dual.multipliers), slack)
    if not is_zero.all():
        is_zero |= slack <= tolerance.negligible(checker.magnitudes.row_sizes)
    return bool(is_zero.all()) and all(_are_subgradients(checker, dual, point))


def is_negligible(checker: Checker, prices: Array, slack: Array) -> Array:
    """Which prices are no larger than a violation may be, and cost all but nothing."""
    return (prices <= checker.tolerance.most) & (prices * slack <= NO_COST * checker.allowance)


def _are_subgradients(checker: Checker, dual: Lagrangian, point: Point) -> Iterator[bool]:
    """For each term. A price can be the difference of large slopes. So where there are prices, a
    smooth function's slope may be off by `10 tol` of itself, or by what would move the smallest
    price by `sqrt(tol)`. Where there are none, it may be off by `sqrt(tol)` of itself."""
    prices, root = np.abs(dual.multipliers), math.sqrt(checker.tol)
    is_price = prices > checker.tolerance.most
    of_itself = min(SLOPE_ERROR * checker.tol, root) if is_price.any() else root
    for number, term in enumerate(checker.form.terms):
        holds = partial(_is_subgradient, checker, dual, point, number, of_itself)
        if holds(0.0):
            yield True
        elif is_price.any() and not term.function.kinked:
            magnitudes, slopes = checker.magnitudes, np.abs(dual.weighted_slopes[number]).ravel()
            total = slopes @ term.argument.linear(magnitudes.variables, np.abs)
            least = (prices * magnitudes.row_sizes)[is_price].min()
            yield holds(root * min(least / total, 1))
        else:
            yield False


def _is_subgradient(
    checker: Checker,
    dual: Lagrangian,
    point: Point,
    number: int,
    of_itself: float,
    of_largest: float,
) -> bool:
    """At a kink the Fenchel gap may be `tol <slope, u>`. Negligible errors are allowed too: in the
    slope, and at a kink in the argument."""
    term, u, minorant = checker.form.terms[number], point.arguments[number], dual.minorants[number]
    function, slope, weight = term.function, minorant.slope, np.abs(dual.weights[number])
    small = float(checker.tolerance.negligible(np.inf))
    if function.by_tangent:
        error = np.abs(slope - function.minorant(u).slope) - of_itself * np.abs(slope)
        error -= of_largest * np.abs(slope).max(axis=1, keepdims=True) + ROUNDING * minorant.terms
        return bool(((weight * error.max(axis=1) <= small) | (weight == 0)).all())
    value, conjugate = point.z[term.out], minorant.conjugate
    if function.separable:  # entry by entry
        u, slope, weight = u.reshape(-1, 1), slope.reshape(-1, 1), weight.repeat(u.shape[1])
        value, conjugate = function.value(u), function.conjugate(slope)
    gaps = weight * (value + conjugate - (slope * u).sum(axis=1))
    products = weight * np.abs(slope * u).sum(axis=1)
    allowed = ROUNDING * (products.sum() + weight * (np.abs(value) + np.abs(conjugate)))
    if function.kinked:
        allowed += checker.tol * products + small * (weight + np.abs(u).max(axis=1))
    else:
        allowed += of_itself**2 * products + of_largest**2 * products.max()
    return bool(((gaps <= allowed + small**2) | (weight == 0)).all())


def is_kkt(checker: Checker, dual: Lagrangian) -> bool:
    """Whether all that keeps the claimed point from stationarity and slackness costs `tol`.

    Without convexity a gap can vanish by chance, so a tangent taken away from the point is also
    charged for the change of slope on the way there.
    """
    form, point, sizes = checker.form, checker.claimed, checker.magnitudes.variables
    assert point is not None
    gaps = dual.row_gaps(point).clip(0)
    gaps[form.equations] = 0
    cost = float(gaps.sum() + np.abs(dual.function_gaps(point)).sum())
    # A better point shows how far the variables can go.
    reach = np.fmax(sizes, np.abs((checker.incumbent or point).z - point.z))
    cost += float((np.abs(dual.residual) + EPS * dual.terms) @ reach)
    for term, u, at, weight, minorant in zip(
        form.terms, point.arguments, dual.dual.slopes, dual.weights, dual.minorants, strict=True
    ):
        if term.function.by_tangent:
            turn = np.abs(minorant.slope - term.function.minorant(u).slope)
            # A steep outer function could make a tiny move turn the gradient any way at all.
            least = LEAST_MOVE * checker.tol * term.argument.terms(sizes).reshape(term.shape)
            move = np.maximum(np.abs(at - u), least)
            cost += float(np.abs(weight) @ (turn * move).sum(axis=1)) / 2
    return cost <= local_allowance(checker, cost)


def local_allowance(checker: Checker, cost: float) -> float:
    """The objective's allowance if the claimed point is a local minimum, where it may be zero."""
    point = checker.claimed
    assert point is not None
    values = [abs(point.objective + constant) for constant in (0, checker.constant)]
    allowance = max(checker.tol * min(values), checker.tolerance.atol or 0)
    if cost <= allowance or checker.form.logarithmic or (checker.bounds and checker.form.convex):
        return max(allowance, checker.allowance) if checker.form.convex else allowance
    at_zero = checker.tol * scale_at_zero(checker.magnitudes.of_objective)
    return max(allowance, min(at_zero if v <= at_zero else checker.tol * v for v in values))
