"""One certificate from the two judgements of a problem with integers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kktlab.certify import Verdict
from kktlab.certify.integers import combined
from kktlab.explain.assessment import Assessment, Condition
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
    own = fixed.findings if verdict is not Verdict.INFEASIBLE else stated.findings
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
        gap_sources=fixed.gap_sources,
        constraints=fixed.constraints,
        record=replace(fixed.record, stated=stated.record),
    )


def _findings(stated: Assessment, fixed: Assessment, verdict: Verdict) -> Iterator[Finding]:
    form, claim = stated.record.form, stated.record.claim
    if verdict is Verdict.KKT_POINT:
        bound = stated.upper if form.maximize else stated.lower
        yield Finding(
            "integers_fixed",
            "The point is optimal for these integer values. Other values may do better, "
            f"though none better than the relaxation's bound, {bound:.9g}.",
            "Compare the gap with the one that your solver reports. kktlab does not branch.",
        )
    elif verdict is Verdict.SUBOPTIMAL and fixed.verdict is Verdict.OPTIMAL:
        message = "Other values of the integers do better, as those in cert.better show."
        yield Finding("better_integers", message, "Tighten the solver's gap, or give it more time.")
    elif verdict is Verdict.VIOLATES_CONSTRAINTS and claim.fractions is not None:
        assert claim.point is not None
        if claim.fractions.any():
            column = int(claim.fractions.argmax())
            name = form.column_name(column)
            yield Finding(
                "integers_rounded",
                f"The point was judged with its integers rounded. {name} moved the most: by "
                f"{claim.fractions[column]:.2g}, to {claim.point[column]:.0f}.",
                "Fix the integers at whole values, and solve for the rest again.",
                (name,),
            )
    if verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT):
        yield Finding("note", "The multipliers and prices are those with the integers fixed.")
