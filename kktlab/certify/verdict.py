"""The verdict: the first of these that the checked evidence supports."""

from __future__ import annotations

import math
from enum import StrEnum

import numpy as np

from kktlab.certify.floating import doubts
from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.rounding import noise
from kktlab.certify.nonconvex.kinks import falls_toward_incumbent, is_on_concave_kink
from kktlab.certify.nonconvex.kkt import is_kkt, local_allowance


class Verdict(StrEnum):
    VIOLATES_CONSTRAINTS = "violates_constraints"
    WRONG_STATUS = "wrong_status"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    OPTIMAL = "optimal"
    KKT_POINT = "kkt_point"
    SUBOPTIMAL = "suboptimal"
    UNDECIDED = "undecided"


def decide(checker: Checker) -> Verdict:
    verdict = _first_that_applies(checker)
    is_refusal = verdict in (Verdict.VIOLATES_CONSTRAINTS, Verdict.SUBOPTIMAL)
    return Verdict.UNDECIDED if is_refusal and not checker.claim.is_settled else verdict


def _first_that_applies(checker: Checker) -> Verdict:
    claimed, is_feasible = checker.claimed, checker.incumbent is not None
    if claimed is not None and not checker.violations.are_allowed:
        return Verdict.VIOLATES_CONSTRAINTS
    if is_contradictory(checker):
        return Verdict.UNDECIDED
    if claimed is None:
        is_bounded = checker.lower > -np.inf
        is_wrong = {
            "infeasible": is_feasible,
            "unbounded": is_bounded and checker.farkas is None,
            "infeasible_or_unbounded": is_feasible and is_bounded,
        }
        if is_wrong.get(checker.claim.status):
            return Verdict.WRONG_STATUS
    elif beats_bound(checker):
        return Verdict.VIOLATES_CONSTRAINTS
    if checker.farkas is not None:
        return Verdict.INFEASIBLE
    if is_feasible and checker.direction is not None:
        return Verdict.UNBOUNDED
    if claimed is None:
        return Verdict.UNDECIDED
    if checker.accepts(largest_error(checker)):
        return Verdict.UNDECIDED if violations_pay(checker) else Verdict.OPTIMAL
    # At a checked local minimum, what rounding leaves of the gradient costs nothing.
    is_stationary = kkt_multipliers(checker) or (checker.prices and local_minimum(checker))
    if not is_beaten(checker):
        return Verdict.KKT_POINT if is_stationary else Verdict.UNDECIDED
    # A better point elsewhere refuses a KKT point only if the curvature there may not be positive.
    return Verdict.KKT_POINT if is_stationary and not _may_fall(checker) else Verdict.SUBOPTIMAL


def _may_fall(checker: Checker) -> bool:
    if checker.second_order is not None:
        return checker.second_order.may_fall
    dual = kkt_multipliers(checker)
    return falls_toward_incumbent(checker) or bool(dual and is_on_concave_kink(checker, dual))


def is_beaten(checker: Checker) -> bool:
    """Whether a feasible point is better than the claimed one, by more than `tol`."""
    if checker.claimed is None:
        return False
    return checker.refuses(checker.claimed_range[0] - checker.upper, checker.upper)


def kkt_multipliers(checker: Checker) -> Lagrangian | None:
    """Without convexity, any that make the claimed point a KKT point."""
    if checker.form.convex or checker.claimed is None:
        return None
    known = filter(None, (checker.repaired, checker.local, checker.prices))
    return next((dual for dual in known if is_kkt(checker, dual)), None)


def local_minimum(checker: Checker) -> bool | None:
    """The second-order test. It speaks of a KKT point whose objective is within the tolerance."""
    test, claimed = checker.second_order, checker.claimed
    if test is None or claimed is None or not checker.violations.are_allowed:
        return None
    least, (low, high) = test.stationary.over.objective, claimed.objective_range
    error = float(max(low - least.high, least.low - high))
    return None if error > local_allowance(checker, error) else test.is_minimum


def largest_error(checker: Checker) -> float:
    """The most by which the claimed objective can differ from the optimal value."""
    least, most = checker.claimed_range
    errors = float(most - checker.lower), float(checker.upper - least)
    return math.inf if any(map(math.isnan, errors)) else max(errors)


def accuracy(checker: Checker) -> float:
    """The smallest `tol` at which this evidence would pass the claimed point; or infinity."""
    if checker.claimed is None or checker.farkas is not None or is_contradictory(checker):
        return math.inf
    least = max(checker.least_tol(largest_error(checker)), checker.violations.least_tol)
    if least < 1 and checker.best_bound is not None:
        waste = doubts.paid_by_violations(
            checker.claimed, checker.violations.amounts, checker.best_bound
        )
        least = max(least, checker.least_tol(waste))
    return least if least < 1 else math.inf


def beats_bound(checker: Checker) -> bool:
    """Whether the claimed objective is better than any feasible point's, by more than `tol`."""
    if checker.claimed is None:
        return False
    return checker.refuses(checker.lower - checker.claimed_range[1], checker.lower)


def violations_pay(checker: Checker) -> bool:
    claimed, best = checker.claimed, checker.best_bound
    if claimed is None or best is None:
        return False
    return not checker.accepts(doubts.paid_by_violations(claimed, checker.violations.amounts, best))


def is_contradictory(checker: Checker) -> bool:
    """Whether two pieces of evidence, each exact for data within rounding, cannot both be right."""
    if checker.direction is not None and checker.lower > -np.inf:
        return True
    if checker.incumbent is None:
        return False
    crossing = checker.lower - checker.upper
    return checker.farkas is not None or (crossing > 0 and crossing > checker.allowance)


def status_holds(checker: Checker, verdict: Verdict) -> bool:
    confirming = {
        "infeasible": [Verdict.INFEASIBLE],
        "unbounded": [Verdict.UNBOUNDED],
        "infeasible_or_unbounded": [Verdict.INFEASIBLE, Verdict.UNBOUNDED],
    }
    return verdict in confirming.get(checker.claim.status, [Verdict.OPTIMAL])


def value_ok(checker: Checker) -> bool | None:
    """Whether the reported value is the point's objective, or as near the optimal value."""
    form, value = checker.form, checker.claim.value
    if value is None or checker.claimed is None:
        return None
    value = float(np.log(value)) if form.logarithmic else value
    value = (-value if form.maximize else value) - checker.constant
    least, most = checker.claimed.objective_range
    error = max(value - most, least - value) - noise(1) * abs(checker.constant)
    if most - least < math.inf and error <= checker.allowance:
        return True
    if abs(value - checker.claimed.objective) <= checker.allowance:
        return True
    return checker.accepts(max(value - checker.lower, checker.upper - value))
