"""The second half of `verify`, where a proof is wanted or floats could not decide."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kktlab.api.problem import Problem
from kktlab.certify import Checker, Proof, Verdict, decide
from kktlab.certify.exact import ExactChecker, ExactProblem
from kktlab.certify.exact.rationals import approximate
from kktlab.errors import NotProved, UnsupportedError
from kktlab.explain.assess import assess
from kktlab.explain.assessment import Assessment
from kktlab.explain.proofs import assess_exactly, not_proved
from kktlab.model import Claim, Finding, Solution
from kktlab.search.exact import closed_forms
from kktlab.search.exact.plan import OUT_OF_TIME, Plan

# Costs that were computed, as by subtracting their mean, can be off by this share of themselves.
LEAST_DESCENT = 1e-12


def has_ray(problem: Problem, checker: Checker, deadline: float) -> bool:
    """Whether the objective falls along an exact ray, by more than errors in the costs could."""
    try:
        plan = Plan(checker, ExactChecker(ExactProblem(problem.assemble(exact=True))), deadline)
        plan.find_direction()
    except (NotProved, UnsupportedError, OverflowError):
        return False
    ray = plan.exact.proof.direction
    terms = 0 if ray is None else checker.form.cost * approximate(ray)
    return bool(np.sum(terms) < -LEAST_DESCENT * np.abs(terms).sum())


def prove(
    problem: Problem,
    claimed: Solution,
    checker: Checker,
    fixed: Checker | None,
    deadline: float,
    findings: Sequence[Finding],
    may_overrule: bool,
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
    if not may_overrule and decide(plan.exact.beside(checker)) is not decide(checker):
        return assess(checker, findings, title)
    found = assess_exactly(checker, plan.exact, findings, title)
    is_proved_optimal = found.proved and found.verdict is Verdict.OPTIMAL
    if is_proved_optimal and checker.form.convex and not found.exact:
        return replace(found, exact=closed_forms.answer(problem.statement.origin, claimed))
    return found
