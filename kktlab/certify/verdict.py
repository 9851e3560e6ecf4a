"""The verdict: the first of these that the checked evidence supports."""

from __future__ import annotations

import math

import numpy as np

from kktlab.certify.assessment import Verdict
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.ledger import Ledger
from kktlab.certify.multipliers import is_kkt
from kktlab.functions import LambdaMax


def decide(ledger: Ledger) -> Verdict:
    verdict = _first_that_applies(ledger)
    is_refusal = verdict in (Verdict.VIOLATES_CONSTRAINTS, Verdict.SUBOPTIMAL)
    return Verdict.UNDECIDED if is_refusal and not ledger.claim.is_settled else verdict


def _first_that_applies(ledger: Ledger) -> Verdict:
    status, claimed = ledger.claim.status, ledger.claimed
    lower, upper = ledger.lower, ledger.upper
    is_unbounded = ledger.witness is not None and ledger.direction is not None
    if claimed is not None and not ledger.is_feasible:
        return Verdict.VIOLATES_CONSTRAINTS
    if is_contradictory(ledger):
        return Verdict.UNDECIDED
    if claimed is None:
        is_feasible, is_bounded = ledger.witness is not None, lower > -np.inf
        is_wrong = {
            "infeasible": is_feasible,
            "unbounded": is_bounded and ledger.farkas is None,
            "infeasible_or_unbounded": is_feasible and is_bounded,
        }
        if is_wrong.get(status):
            return Verdict.WRONG_STATUS
    elif beats_bound(ledger):
        return Verdict.VIOLATES_CONSTRAINTS
    if ledger.farkas is not None:
        return Verdict.INFEASIBLE
    if is_unbounded:
        return Verdict.UNBOUNDED
    if claimed is None:
        return Verdict.UNDECIDED
    least, most = claimed.claimed_range
    if ledger.accepts(most - lower, lower) and ledger.accepts(upper - least, upper):
        return Verdict.UNDECIDED if lives_on_violations(ledger) else Verdict.OPTIMAL
    if not ledger.form.convex and any(is_kkt(ledger, dual) for dual in _local_duals(ledger)):
        return Verdict.KKT_POINT
    if ledger.refuses(least, least - upper, upper):
        return Verdict.SUBOPTIMAL
    return Verdict.UNDECIDED


def beats_bound(ledger: Ledger) -> bool:
    """Whether the claimed objective is better than any feasible point's, by more than `tol`."""
    if ledger.claimed is None:
        return False
    most, lower = ledger.claimed.claimed_range[1], ledger.lower
    return ledger.refuses(most, lower - most, lower)


def lives_on_violations(ledger: Ledger) -> bool:
    """Whether the claimed point wastes much of its objective, and wins that back by violations
    that are small only beside their terms. Other multipliers might price them lower."""
    claimed, best = ledger.claimed, ledger.best_bound
    if claimed is None or best is None:
        return False
    much = ledger.allowance / math.sqrt(ledger.tol)
    if np.abs(best.multipliers) @ claimed.violation.clip(0) <= much:
        return False
    gaps = best.function_gaps(claimed)
    for term in ledger.form.terms:
        if isinstance(term.function, LambdaMax):  # in one row's units, and priced in another's
            gaps[term.out] = 0
    is_slack = -claimed.violation > ledger.tol * claimed.row_terms
    return not best.row_gaps(claimed)[is_slack].sum() + gaps.sum() <= much


def is_contradictory(ledger: Ledger) -> bool:
    """Whether two pieces of evidence, each exact for data within rounding, cannot both be right."""
    if ledger.witness is None:
        return False
    return ledger.farkas is not None or ledger.lower - ledger.upper > ledger.allowance


def _local_duals(ledger: Ledger) -> list[Lagrangian]:
    return [dual for dual in (ledger.repaired, ledger.at_claim) if dual is not None]


def status_holds(ledger: Ledger, verdict: Verdict) -> bool:
    confirming = {
        "infeasible": [Verdict.INFEASIBLE],
        "unbounded": [Verdict.UNBOUNDED],
        "infeasible_or_unbounded": [Verdict.INFEASIBLE, Verdict.UNBOUNDED],
    }
    return verdict in confirming.get(ledger.claim.status, [Verdict.OPTIMAL])


def value_ok(ledger: Ledger) -> bool | None:
    """Whether the reported value is the point's objective, or as near the optimal value."""
    form, value, claimed = ledger.form, ledger.claim.value, ledger.claimed
    if value is None or claimed is None:
        return None
    value = float(np.log(value)) if form.logarithmic else value
    value = -value if form.maximize else value
    lower, upper = ledger.lower, ledger.upper
    if ledger.accepts(abs(value - claimed.objective), claimed.objective):
        return True
    return ledger.accepts(value - lower, lower) and ledger.accepts(upper - value, upper)
