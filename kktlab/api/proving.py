"""The second half of `verify`, where a proof is wanted or floats could not decide."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from kktlab.api.problem import Problem
from kktlab.certify import Checker, Verdict
from kktlab.certify.exact import ExactChecker, ExactProblem
from kktlab.errors import NotProved, UnsupportedError
from kktlab.explain.assess import assess
from kktlab.explain.assessment import Assessment
from kktlab.explain.proofs import assess_exactly, not_proved
from kktlab.model import Finding, Solution
from kktlab.search.exact import closed_forms
from kktlab.search.exact.plan import OUT_OF_TIME, Plan


def prove(
    problem: Problem,
    claimed: Solution,
    checker: Checker,
    deadline: float,
    findings: Sequence[Finding],
) -> Assessment:
    """The certificate once the floating-point search is over, proved if it can be."""
    title = problem.statement.title
    try:
        if time.monotonic() > deadline:
            raise NotProved(OUT_OF_TIME)
        plan = Plan(checker, ExactChecker(ExactProblem(problem.assemble(exact=True))), deadline)
        plan.exact.restated(checker)
    except (NotProved, UnsupportedError, OverflowError) as error:
        return assess(checker, [*findings, not_proved(str(error).rstrip("."))], title)
    plan.run()
    found = assess_exactly(checker, plan.exact, findings, title)
    if (
        found.proved
        and not found.exact
        and found.verdict is Verdict.OPTIMAL
        and checker.form.convex
    ):
        return replace(found, exact=closed_forms.answer(problem.statement.origin, claimed))
    return found
