"""Whether the supplied multipliers are right, by the third promise of `tolerance`.

The evidence is a dual point near them that closes the duality gap, and a point that it is
complementary to entry by entry. The gap alone would not do: beside an objective of 1e11, a price
that is wrong by half may cost less than `tol` of it. They are wrong if a point shows that none near
them close the gap. With neither kind of evidence they are unconfirmed.
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.certify.floating.slackness import is_complementary
from kktlab.certify.nonconvex.kkt import is_kkt
from kktlab.model.numbers import Array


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
    Its violations are charged at their prices, and so is a move of all the data by rounding."""
    point, best = Point(checker.allowed.penalised(), z), checker.best_bound
    if best is None or not point.is_feasible:
        return False
    prices = np.maximum(2 * np.abs(checker.supplied.rows), np.abs(best.multipliers))
    moves = point.worst_violation.clip(0) + ROUNDING * point.row_terms
    charge = prices @ moves[: len(prices)] + ROUNDING * np.abs(point.form.cost) @ point.magnitude
    return bool(point.objective_range[1] + charge < checker.lower)


def closes_gap(checker: Checker, bound: Lagrangian) -> bool:
    """Whether this dual point bounds the optimal value within the tolerance."""
    reference, claimed = checker.upper, checker.claimed
    # A claim that passes as optimal stands for the optimal value as well as the incumbent does.
    if claimed is not None and checker.accepts(reference - claimed.objective):
        reference = min(reference, checker.claimed_range[1])
    return checker.accepts(reference - checker.lower_from(bound))
