"""The second half of `verify`, where a proof is wanted or floats could not decide."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from kktlab.api.problem import Problem
from kktlab.certify import Checker, Proof, Verdict
from kktlab.certify.exact import ExactChecker, ExactProblem
from kktlab.errors import NotProved, UnsupportedError
from kktlab.explain.assess import assess
from kktlab.explain.assessment import Assessment
from kktlab.explain.proofs import assess_exactly, not_proved
from kktlab.model import Claim, Finding, Solution
from kktlab.search.exact import closed_forms
from kktlab.search.exact.plan import OUT_OF_TIME, Plan


def prove(
    problem: Problem,
    claimed: Solution,
    checker: Checker,
    fixed: Checker | None,
    deadline: float,
    findings: Sequence[Finding],
) -> Assessment:
    """The certificate once the floating-point search is over, proved if it can be. `fixed` has
    the same claim with its integers fixed."""
    title = problem.statement.title
    try:
        if time.monotonic() > deadline:
            raise NotProved(OUT_OF_TIME)
        form = problem.assemble(exact=True)
        plan = Plan(checker, ExactChecker(ExactProblem(form)), deadline)
        plan.exact.restated(checker)
        if fixed is not None and (near := checker.incumbent or fixed.claimed) is not None:
            # Making a point exactly feasible must not move its integers.
            held = ExactProblem(form.with_integers_at(near.z, exact=True))
            inner = Checker(held.rounded, Claim(point=near.z), fixed.tolerance)
            inner.offer(fixed.evidence())
            (first := Plan(inner, ExactChecker(held), deadline)).run()
            plan.exact.take(Proof(form, first.exact.proof.point))
    except (NotProved, UnsupportedError, OverflowError) as error:
        return assess(checker, [*findings, not_proved(str(error).rstrip("."))], title)
    plan.run()
    found = assess_exactly(checker, plan.exact, findings, title)
    is_proved_optimal = found.proved and found.verdict is Verdict.OPTIMAL
    if is_proved_optimal and checker.form.convex and not found.exact:
        return replace(found, exact=closed_forms.answer(problem.statement.origin, claimed))
    return found
