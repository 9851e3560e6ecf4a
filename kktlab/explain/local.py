"""What the second-order test and the constraint qualifications say, in words."""

from __future__ import annotations

import time
from collections.abc import Iterator

from kktlab.certify import Checker, Verdict
from kktlab.certify.nonconvex.qualifications import has_slater_point, qualifications, slater_rows
from kktlab.certify.verdict import local_minimum
from kktlab.model import Finding


def local_findings(checker: Checker, verdict: Verdict, *, is_kkt: bool) -> Iterator[Finding]:
    """A convex problem's qualifications are examined only where multipliers are missing."""
    form = checker.form
    if checker.claimed is None or verdict is Verdict.VIOLATES_CONSTRAINTS or len(form.integers):
        return
    if form.convex and (is_kkt or verdict not in (Verdict.OPTIMAL, Verdict.UNDECIDED)):
        return
    if not form.convex:
        yield from _curvature(checker, verdict)
    elif not slater_rows(form).any() or has_slater_point(checker):
        return
    if time.monotonic() > checker.deadline:
        return
    found = qualifications(checker)
    if found.all_fail and not is_kkt:
        remedy = "State the same feasible set with constraints whose gradients are independent."
        yield Finding("no_constraint_qualification", str(found), remedy, found.active)
    elif (
        found.active
        and found.mfcq is not None
        and not form.convex
        and verdict is not Verdict.SUBOPTIMAL
    ):
        yield Finding("constraint_qualification", str(found), names=found.active)


def _curvature(checker: Checker, verdict: Verdict) -> Iterator[Finding]:
    best, sign = ("maximum", "negative") if checker.form.maximize else ("minimum", "positive")
    is_minimum = local_minimum(checker)
    if verdict is Verdict.OPTIMAL:
        yield Finding(
            "convex_lagrangian",
            "The problem is not known to be convex, but multipliers were found at which its "
            f"Lagrangian is {'concave' if checker.form.maximize else 'convex'}. So weak duality "
            f"bounds the optimal value, and the point is a global {best}.",
        )
    elif is_minimum:
        yield Finding(
            "local_minimum",
            f"The point is a strict local {best}: in each feasible direction, the objective "
            f"worsens to first order or the Lagrangian's curvature is {sign}.",
        )
    elif is_minimum is False:
        yield Finding(
            "negative_curvature",
            f"The point is stationary, but no local {best}: the objective improves to second "
            "order along a direction in the critical cone.",
            "Start the solver again from cert.better." * (verdict is Verdict.SUBOPTIMAL),
        )
    elif checker.second_order is not None and checker.second_order.is_minimum is None:
        yield Finding(
            "second_order_undecided",
            f"The second-order test does not decide whether the point is a local {best}.",
        )


def lacks_qualification(checker: Checker) -> bool:
    return qualifications(checker).all_fail
