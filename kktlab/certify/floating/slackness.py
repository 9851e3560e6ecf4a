"""Complementary slackness, entry by entry: whether multipliers are all but exactly optimal.

A price can be the small difference of large slopes, so closing the gap is not enough. Multipliers
on slack rows are dropped, and each slope is replaced by a subgradient at the point. The optimal
multipliers then differ by what it takes to cancel the gradient that is left. Along a chain of rows
its entries add up, so their sum must be so little that any one multiplier could cancel it alone,
and stay within its allowance.
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.kinks import CONDITIONING, slopes_at_kinks
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.certify.floating.violations import Violations
from kktlab.functions import Function
from kktlab.model import Claim, Dual
from kktlab.model.numbers import TINY, Array

# Closing a slack may take a longer move than its share of the row's size, constant included.
MOVE = 4.0


def is_complementary(checker: Checker, dual: Lagrangian, point: Point) -> bool:
    if not _is_nearly_feasible(checker, point):
        return False
    form, prices = checker.form, np.abs(dual.multipliers)
    slack = np.where(prices, np.abs(dual.limits - point.rows), point.violation.clip(0))
    slack = np.where(slack <= ROUNDING * point.row_terms, 0, slack)
    if not (form.terms or slack.any()) or (room := _room(checker, dual)) == np.inf:
        return True

    sizes, row_sizes = checker.magnitudes.variables, checker.magnitudes.row_sizes
    may_drop = (point.violation <= 0) & (CONDITIONING * prices * row_sizes <= room)
    is_active = (slack > 0) & ~may_drop
    if not (slack <= checker.tolerance.negligible(row_sizes))[is_active].all():
        return False
    kinks = [slopes_at_kinks(checker, dual, point, k, room) for k in range(len(form.terms))]
    kept = [is_kept for is_kept, _ in kinks]
    # The optimum is taken to be as far off as the active rows and the kinks are.
    shares = slack / (row_sizes + TINY)
    share = max([shares[is_active].max(initial=0), *(off for _, off in kinks)])
    rows = dual.multipliers * (shares <= share)

    def gradient(arguments: list[Array]) -> Array:
        parts = zip(form.terms, arguments, kept, dual.dual.slopes, strict=True)
        slopes = (np.where(is_kept, s, _subgradient(t.function, u)) for t, u, is_kept, s in parts)
        return Lagrangian(form, Dual(rows, tuple(slopes))).residual

    def total(residual: Array, rounding: Array | float = 0.0) -> float:
        return float((np.abs(residual) - ROUNDING * dual.terms - rounding).clip(0) @ sizes)

    here, most = gradient(point.arguments), room / CONDITIONING
    if not (total(here) <= most or total(here, _rounding(dual, point, kept)) <= most):
        return False
    return (
        not share or MOVE * total(gradient(_moved_arguments(point, share * sizes)) - here) <= room
    )


def _is_nearly_feasible(checker: Checker, point: Point) -> bool:
    if checker.counts_as_feasible(point):
        return True
    if point is checker.claimed:
        return checker.violations.are_allowed
    return Violations(Magnitudes(point), Claim(), checker.tolerance).are_allowed


def _room(checker: Checker, dual: Lagrangian) -> float:
    """The least that any multiplier may still change, times the size of its row."""
    tolerance, allowed, magnitudes = checker.tolerance, checker.allowed, checker.magnitudes
    least = tolerance.negligible(magnitudes.of_multipliers)
    if checker.claim.multipliers:
        spare = np.maximum(allowed.radius, least[allowed.rows])
        spare = spare - allowed.errors(dual) if allowed.contains(dual) else spare
        rows, spare = allowed.rows[allowed.is_given], spare[allowed.is_given]
    else:
        rows = np.flatnonzero(~checker.form.rows_from("domain"))
        spare = np.maximum(tolerance.for_multiplier(dual.multipliers[rows], 0.0, rows), least[rows])
    worth = spare * magnitudes.row_sizes[rows]
    return float(worth[checker.form.row_lengths[rows] > 0].min(initial=np.inf))


def _moved_arguments(point: Point, distance: Array) -> list[Array]:
    """Each term's arguments; a curved function's after a move of this length in every variable."""
    terms, moved = point.form.terms, point
    if not all(term.function.polyhedral for term in terms):
        signs = np.random.default_rng(0).choice([-1, 1], len(distance))
        moved = Point(point.form, point.z + signs * distance)
    return [(point if t.function.polyhedral else moved).arguments[k] for k, t in enumerate(terms)]


def _subgradient(function: Function, u: Array) -> Array:
    return function.dual_at(u, np.full((len(u), 1), TINY))


def _rounding(dual: Lagrangian, point: Point, kept: list[Array]) -> Array:
    """The gradient's error from rounding the arguments, which may be differences of large terms."""
    total = np.zeros(point.form.width)
    for term, u, weight, is_kept in zip(
        point.form.terms, point.arguments, dual.weights, kept, strict=True
    ):
        if not (function := term.function).polyhedral:
            error = ROUNDING * term.argument.terms(point.magnitude).reshape(u.shape)
            here, near = (function.minorant(_subgradient(function, at)) for at in (u, u + error))
            change = np.where(is_kept, 0, np.abs(weight[:, None] * (here.slope - near.slope)))
            term.argument.adjoint(change.ravel(), total, np.abs)
    return total
