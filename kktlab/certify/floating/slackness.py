"""Complementary slackness, entry by entry: of each row, and of each function's slope."""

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
from kktlab.model import Claim
from kktlab.model.numbers import TINY, Array, finite_or_zero

SLOPE_ERROR = 10.0  # times `tol` is the finest relative accuracy that is asked of a slope
NO_COST = 0.01  # of the objective's allowance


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
        is_zero |= np.abs(dual.multipliers) <= tolerance.negligible(
            checker.magnitudes.of_multipliers
        )
    holds = is_zero.all() and all(_are_subgradients(checker, dual, point))
    return bool(holds and _slopes_keep_prices(checker, dual, point))


def is_negligible(checker: Checker, prices: Array, slack: Array) -> Array:
    """Which prices are too small to tell from zero, and cost all but nothing."""
    is_small = prices <= checker.tolerance.negligible(np.inf)
    return np.asarray(is_small & (prices * slack <= NO_COST * checker.allowance))


def _slopes_keep_prices(checker: Checker, dual: Lagrangian, point: Point) -> bool:
    """A price can be the small difference of large slopes. So in each variable, the error in the
    smooth functions' gradient must be no more than the prices there may be off by."""
    form, prices, most = checker.form, np.abs(dual.multipliers), checker.tolerance.most
    smooth = [k for k, term in enumerate(form.terms) if not term.function.kinked]
    if not smooth:
        return True
    allowed = np.where(prices > most, np.maximum(math.sqrt(checker.tol) * prices, most), 0)
    allowed = form.rows.adjoint(allowed, np.zeros(form.width), np.abs) * ~form.computed
    if not allowed.any():
        return True
    error = np.zeros(form.width)
    for k in smooth:
        function, u = form.terms[k].function, point.arguments[k]
        own = function.minorant(function.dual_at(u, np.full((len(u), 1), TINY))).slope
        change = dual.weighted_slopes[k] - dual.weights[k][:, None] * own
        form.terms[k].argument.adjoint(finite_or_zero(change).ravel(), error)
    return bool((np.abs(error) <= allowed + ROUNDING * dual.terms)[allowed > 0].all())


def _are_subgradients(checker: Checker, dual: Lagrangian, point: Point) -> Iterator[bool]:
    """For each term. Where there are prices, a smooth function's slope may be off by `10 tol` of
    itself, or by the share of the largest slope that would move the smallest price by `sqrt(tol)`.
    Where there are none, it may be off by `sqrt(tol)` of itself."""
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
        size = np.abs(u).max(axis=1)
        # The gap of a norm grows as the square of the angle between its slope and its argument.
        if_curved = small**2 * (weight / (size + TINY) + size / (weight + TINY))
        allowed += checker.tol * products
        allowed += small * (weight + size) if function.polyhedral else if_curved
    else:
        allowed += of_itself**2 * products + of_largest**2 * products.max()
    return bool(((gaps <= allowed + small**2) | (weight == 0)).all())
