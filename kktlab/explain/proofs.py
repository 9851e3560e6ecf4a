"""From exact evidence to the data of a certificate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kktlab.certify import Checker, Proof, Verdict, decide
from kktlab.certify.exact import ExactChecker, ExactProblem
from kktlab.certify.verdict import value_ok
from kktlab.errors import NotProved
from kktlab.explain.assess import assess
from kktlab.explain.assessment import Assessment, in_users_terms
from kktlab.explain.exact_answer import ExactAnswer
from kktlab.model import Finding

_APART_FROM_MULTIPLIERS = ("stale_parameter", "wrong_value", "convexity_unconfirmed")
# What the search in floats may have lacked.
_LACKS = ("no_feasible_point", "no_dual_bound", "wide_enclosure", "costly_violation")


def assess_proof(
    checker: Checker, proof: Proof, findings: Sequence[Finding], title: str
) -> Assessment:
    try:
        exact = ExactChecker(ExactProblem(proof.form))
        exact.take(proof)
        return assess_exactly(checker, exact, findings, title)
    except (NotProved, OverflowError) as error:
        return assess(checker, [*findings, not_proved(str(error))], title)


def assess_exactly(
    checker: Checker, exact: ExactChecker, findings: Sequence[Finding], title: str
) -> Assessment:
    """The proved certificate; or else the floating-point one, less what the proof refutes."""
    before, proved = decide(checker), exact.beside(checker)
    is_proved = proved.is_proved
    proved.withdraw_refuted(checker)
    final = proved if is_proved else checker
    if is_proved and proved.confirm_multipliers():
        findings = [finding for finding in findings if finding.kind in _APART_FROM_MULTIPLIERS]
    if is_proved and before is Verdict.UNDECIDED:
        findings = [finding for finding in findings if finding.kind not in _LACKS]
    if value_ok(final):
        findings = [finding for finding in findings if finding.kind != "wrong_value"]
    remarks = [] if is_proved else [not_proved(_what_is_missing(exact, proved))]
    if is_excused := is_proved and proved.excuses_last_digits:
        remarks = [not_proved("the objective is optimal only up to the last digits of the data")]
    if before not in (decide(final), Verdict.UNDECIDED):
        findings = [_overruled(before)]  # the others explained that verdict
    found = assess(final, [*findings, *remarks], title)
    if not is_proved:
        return found
    return replace(
        found,
        proved=not is_excused,
        exact=ExactAnswer(exact.proof, exact.bound) if exact.bound and exact.is_exact else {},
        record=replace(found.record, proof=exact.proof),
    )


def _overruled(verdict: Verdict) -> Finding:
    return Finding(
        "overruled",
        f"In floating point the verdict is {verdict}, but that holds only for data within "
        "rounding of yours. Exact arithmetic shows otherwise.",
    )


def not_proved(reason: str) -> Finding:
    return Finding("not_proved", f"No proof was found: {reason}.")


_WANTED = {
    "point": "no exactly feasible point",
    "dual": "no exact lower bound",
    "farkas": "no exact ray of infeasibility",
    "direction": "no exact direction of descent",
}


def _what_is_missing(exact: ExactChecker, proved: Checker) -> str:
    reasons = [
        f"{_WANTED[kind]} ({why})" if kind in _WANTED else why
        for kind, why in exact.obstacles.items()
        if getattr(exact.proof, kind, None) is None
    ]
    low, high = sorted(in_users_terms(proved, end) for end in (proved.lower, proved.upper))
    if proved.is_tight:
        reasons.append("the claimed point could not be judged in exact arithmetic")
    elif np.isfinite([low, high]).any():
        reasons.append(f"the optimal value is proved to lie only in [{low!r}, {high!r}]")
    return "; ".join(reasons) or "there is no evidence to make exact"
