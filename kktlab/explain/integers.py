"""One certificate from the two judgements of a problem with integers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.certify import Checker, Verdict
from kktlab.certify.integers import combined
from kktlab.explain.assessment import Assessment, Condition, Entry
from kktlab.model import Finding

RELAXATION_IS_FEASIBLE = Finding(
    "no_branching",
    "Only a search over the integer values could settle this, and kktlab does not branch.",
)


def with_integers(stated: Assessment, fixed: Assessment | None) -> Assessment:
    """The bounds are those of the problem as stated. The conditions, multipliers and prices are
    those with the integers fixed."""
    if fixed is None:
        is_open = stated.verdict is Verdict.UNDECIDED
        return replace(stated, findings=(*stated.findings, *[RELAXATION_IS_FEASIBLE] * is_open))
    verdict = combined(stated.verdict, fixed.verdict)
    holds = verdict is Verdict.OPTIMAL
    about_proof = [each for each in stated.findings if each.kind in ("not_proved", "overruled")]
    own = _of_fixed(fixed, verdict) if verdict is not Verdict.INFEASIBLE else stated.findings
    end = "lower" if stated.record.form.maximize else "upper"
    is_better = fixed.better is not None and not stated.proved
    if is_better and (getattr(fixed, end) > getattr(stated, end)) == (end == "lower"):
        bound: dict[str, Any] = {end: getattr(fixed, end)}
        stated = replace(stated, better=fixed.better, blame=fixed.blame, **bound)
    return replace(
        stated,
        verdict=verdict,
        ok=holds and False not in (fixed.multipliers_ok, stated.value_ok),
        proved=stated.proved and verdict is stated.verdict,
        conditions=replace(
            fixed.conditions,
            duality_gap=Condition(holds and fixed.multipliers_ok is not False, stated.gap),
        ),
        multipliers_ok=fixed.multipliers_ok,
        solution=replace(fixed.solution, status=verdict.value),
        findings=tuple(dict.fromkeys((*_findings(stated, fixed, verdict), *own, *about_proof))),
        gap_sources=_gap_sources(stated, fixed),
        constraints=fixed.constraints,
        record=replace(fixed.record, stated=stated.record),
    )


def _of_fixed(fixed: Assessment, verdict: Verdict) -> Iterator[Finding]:
    """Those findings of the problem with its integers fixed that are true of the stated one."""
    left_out = ["conflict", "irreducible_conflict"]
    if verdict is not Verdict.OPTIMAL:
        left_out.append("zero_optimum")
    if verdict is Verdict.VIOLATES_CONSTRAINTS:  # the solver's value is from before the rounding
        left_out.append("wrong_value")
    yield from (each for each in fixed.findings if each.kind not in left_out)
    if fixed.conflict:
        yield Finding("note", "With the integers at these values, no point is feasible.")


def _gap_sources(stated: Assessment, fixed: Assessment) -> tuple[Entry, ...]:
    """The gap is that with the integers fixed, plus what the relaxation gains by freeing them."""
    relaxing = stated.gap - fixed.gap
    if fixed.verdict is Verdict.OPTIMAL or not stated.allowance < relaxing < math.inf:
        return fixed.gap_sources
    entries = (*fixed.gap_sources, Entry("relaxing the integers", relaxing))
    return tuple(sorted(entries, key=lambda entry: -abs(entry.value)))


def _findings(stated: Assessment, fixed: Assessment, verdict: Verdict) -> Iterator[Finding]:
    if verdict is Verdict.KKT_POINT:
        yield Finding(
            "integers_fixed",
            _room_for_better(stated),
            "Compare that gap with the one that your solver reports. kktlab does not branch.",
        )
    elif verdict is Verdict.SUBOPTIMAL and fixed.verdict is Verdict.OPTIMAL:
        message = "Other values of the integers do better, as those in cert.better show."
        yield Finding("better_integers", message, "Tighten the solver's gap, or give it more time.")
    elif verdict is Verdict.VIOLATES_CONSTRAINTS:
        yield from _rounding(stated.constraints.checker)
    if verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT):
        yield from _hidden_by_rounding(stated.constraints.checker)
        yield Finding("note", "The multipliers and prices are those with the integers fixed.")


def _hidden_by_rounding(checker: Checker) -> Iterator[Finding]:
    if checker.claim.fractions is None or not checker.form.rows.size:
        return
    moved = checker.form.rows.linear(checker.claim.fractions, np.abs)
    if moved[row := int(moved.argmax())] > checker.tolerance.absolute(np.inf):
        name = checker.form.row_name(row)
        message = f"The verdict is on the rounded point. Rounding moved {name} by {moved[row]:.2g}."
        yield Finding("note", message, "Round the integers before you use the point.", (name,))


def _room_for_better(stated: Assessment) -> str:
    bound = stated.upper if stated.record.form.maximize else stated.lower
    if not math.isfinite(bound):
        return (
            "The relaxation gives no bound, so the point is only optimal for these integer values."
        )
    gap = abs(stated.objective - bound)
    share = f", or {100 * gap / abs(stated.objective):.2g}%" if gap < abs(stated.objective) else ""
    return (
        f"The relaxation's bound, {bound:.9g}, leaves a gap of {gap:.3g}{share}, so the point is "
        "only shown to be optimal for these integer values."
    )


def _rounding(checker: Checker) -> Iterator[Finding]:
    """A cause if an integer is too far from whole, or if rounding moved a broken row by about as
    much as it is broken. Solvers leave harmless fractions of 1e-9 beside any other fault."""
    form, claim, violations = checker.form, checker.claim, checker.violations
    if claim.fractions is None or claim.point is None:
        return
    moved = form.rows.linear(claim.fractions, np.abs)
    is_explained = violations.broken & (violations.amounts <= 2 * moved)
    if is_explained.any():
        effects = form.rows.adjoint(1.0 * is_explained, np.zeros(form.width), np.abs)
    elif any(name.startswith("integrality of") for name in violations.broken_structures):
        effects = np.ones(form.width)
    else:
        return
    column = int((effects * claim.fractions).argmax())
    name = form.column_name(column)
    yield Finding(
        "integers_rounded",
        f"{name} is {claim.fractions[column]:.2g} from a whole number, and the point was judged "
        f"with it rounded to {claim.point[column]:.0f}.",
        "Tighten the solver's integrality tolerance or any big-M; or fix the integers at whole "
        "values, and solve for the rest again.",
        (name,),
    )
