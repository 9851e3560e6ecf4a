"""From a checker to the data of a certificate."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from kktlab.certify import Checker, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.multipliers import closes_gap, multipliers_ok
from kktlab.certify.floating.primal import Point
from kktlab.certify.verdict import (
    beats_bound,
    is_contradictory,
    kkt_multipliers,
    local_minimum,
    status_holds,
    value_ok,
)
from kktlab.explain.assessment import (
    UNCONFIRMED_MULTIPLIERS,
    Assessment,
    Condition,
    Conditions,
    Entry,
    Measures,
    Record,
    in_users_terms,
)
from kktlab.explain.blame import LISTED, Blame, families
from kktlab.explain.conditions import SHOWN, pointwise, worst
from kktlab.explain.constraints import States
from kktlab.explain.local import local_findings
from kktlab.model import Finding, Solution, to_solution

NOT_A_KKT_POINT = Finding(
    "not_a_kkt_point",
    "The point is optimal, and not a KKT point: no multipliers were found that meet the "
    "conditions at it. None need exist where no point is strictly feasible, and a point within "
    "the tolerance of the optimal value need not be that near a stationary one.",
)


def assess(checker: Checker, findings: Sequence[Finding] = (), title: str = "") -> Assessment:
    form, claimed = checker.form, checker.claimed
    verdict = decide(checker)
    good_multipliers, good_value = multipliers_ok(checker), value_ok(checker)
    ok = status_holds(checker, verdict) and False not in (good_multipliers, good_value)
    lower, upper = enclosure(checker)
    best = checker.prices if checker.prices in checker.bounds else checker.best_bound
    optimal = best if form.convex else checker.best_bound
    if not form.convex:  # multipliers that give a loose bound say nothing about the point
        best = kkt_multipliers(checker) or (optimal if verdict is Verdict.OPTIMAL else None)
    if good_multipliers or best is None:
        best = checker.repaired or checker.local
    certifying = checker.farkas or best
    objective = np.nan if claimed is None else in_users_terms(checker, _objective(checker))
    ends = outward(checker, lower, -np.inf), outward(checker, upper, np.inf)
    gap = np.nan if claimed is None else _gap(checker, lower)
    sources = () if claimed is None or best is None else _gap_sources(best, claimed)
    is_improved = checker.incumbent is not None and verdict is not Verdict.OPTIMAL
    if claimed is not None and verdict is not Verdict.VIOLATES_CONSTRAINTS:
        is_improved = is_improved and upper < claimed.objective and checker.incumbent is not claimed
    conditions = _conditions(checker, verdict, ok, good_multipliers, gap, sources)
    return Assessment(
        verdict=verdict,
        ok=ok,
        objective=objective,
        lower=ends[form.maximize],
        upper=ends[not form.maximize],
        gap=gap,
        conditions=conditions,
        multipliers_ok=good_multipliers,
        value_ok=good_value,
        solution=_solution(checker, claimed, certifying, verdict.value),
        better=_better(checker, optimal) if is_improved else None,
        findings=(*findings, *_remarks(checker, verdict, good_multipliers, conditions)),
        tol=checker.tol,
        atol=checker.tolerance.atol,
        measures=Measures(checker),
        allowance=checker.allowance * (abs(objective) if form.logarithmic and claimed else 1),
        rounding=checker.backward_error,
        gap_sources=sources,
        constraints=States(checker, None if checker.farkas else best),
        conflict=_conflict(checker),
        blame=Blame(checker, is_refused=is_improved and verdict is not Verdict.UNBOUNDED),
        record=Record(form, checker.claim, checker.tolerance, checker.evidence()),
        title=title,
        local_minimum=local_minimum(checker),
    )


def _objective(checker: Checker) -> Any:
    assert checker.claimed is not None
    most = checker.claimed_range[1]
    return most if isinstance(most, Fraction) else checker.claimed.objective


def outward(checker: Checker, end: Any, side: float) -> float:
    """An end of the enclosure in the user's terms, rounded toward `side` so that it is a bound."""
    if abs(end) < np.inf and (checker.constant or isinstance(end, Fraction)):
        exact: Any = Fraction(end) + Fraction(checker.constant)
        end = float(min(max(exact, -sys.float_info.max), sys.float_info.max))
        end = end if end == exact or (end > exact) == (side > 0) else math.nextafter(end, side)
    return checker.form.in_users_sense(end)


def _gap(checker: Checker, lower: Any) -> float:
    objective = _objective(checker)
    if not checker.form.logarithmic:
        return float(objective - lower)
    gap = in_users_terms(checker, objective) - in_users_terms(checker, lower)
    return -gap if checker.form.maximize else gap


def enclosure(checker: Checker) -> tuple[Any, Any]:
    if is_contradictory(checker):
        return -np.inf, np.inf
    if checker.farkas is not None:
        return np.inf, np.inf
    if checker.incumbent is not None and checker.direction is not None:
        return -np.inf, -np.inf
    return min(checker.lower, checker.upper), max(checker.lower, checker.upper)


def _conditions(
    checker: Checker,
    verdict: Verdict,
    ok: bool,
    good_multipliers: bool | None,
    gap: float,
    sources: tuple[Entry, ...],
) -> Conditions:
    """A condition holds if its residual is small and costs little. Each estimates that cost for
    itself, and is overruled where the evidence knows better."""
    measured = pointwise(checker)
    if checker.claimed is None:  # a ray is the evidence, and no condition is at stake
        found = {name: condition.judged(ok) for name, condition in measured.items()}
        return Conditions(**found, duality_gap=Condition(ok, gap))
    holds = verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT)
    # Then they cost less than the tolerance together, and so each does.
    settled = holds and good_multipliers is not False
    overruled = {name: each.is_small() for name, each in measured.items()} if settled else {}
    if beats_bound(checker):
        overruled["primal_feasibility"] = False
    is_refuted = verdict in (Verdict.SUBOPTIMAL, Verdict.UNBOUNDED) or (holds and not settled)
    is_saddle = not checker.form.convex and verdict is Verdict.SUBOPTIMAL
    if is_refuted and not is_saddle and all(condition.ok for condition in measured.values()):
        # The four together imply optimality, and only stationarity's cost was an estimate.
        overruled["stationarity"] = False
    found = {name: condition.judged(overruled.get(name)) for name, condition in measured.items()}
    if good_multipliers is False and checker.form.convex:
        repaired = checker.repaired
        is_loose = repaired is not None and not closes_gap(checker, repaired)
        gap = abs(_gap(checker, checker.lower_from(repaired) if repaired and is_loose else -np.inf))
    closed = settled and verdict is Verdict.OPTIMAL
    return Conditions(**found, duality_gap=Condition(closed, gap, sources))


def _gap_sources(dual: Lagrangian, point: Point) -> tuple[Entry, ...]:
    form = dual.form
    by_name: dict[str, float] = {}
    gaps = dual.function_gaps(point)
    for term in form.terms:
        totals = np.add.reduceat(gaps[term.out], term.starts)
        for entry in worst(totals, term.names.__getitem__):
            by_name[entry.name] = by_name.get(entry.name, 0) + entry.value
    for entry in worst(dual.row_gaps(point), form.row_name):
        by_name[entry.name] = by_name.get(entry.name, 0) + entry.value
    entries = map(Entry, by_name, by_name.values())
    return tuple(sorted(entries, key=lambda entry: -abs(entry.value))[: 2 * SHOWN])


def _solution(
    checker: Checker, point: Point | None, dual: Lagrangian | None, status: str
) -> Solution:
    form = checker.form
    return to_solution(
        form,
        None if point is None else point.z,
        None if dual is None else dual.multipliers,
        () if dual is None else dual.weighted_slopes,
        status=status,
        value=None if point is None else in_users_terms(checker, point.objective),
        solver=checker.claim.solver,
        slopes=() if dual is None else dual.dual.slopes,
    )


def _better(checker: Checker, best: Lagrangian | None) -> Solution:
    """The best feasible point found: optimal, with multipliers, if the enclosure is tight."""
    is_tight = checker.is_tight and not is_contradictory(checker)
    dual = best if is_tight else None
    found = _solution(checker, checker.incumbent, dual, "optimal" if is_tight else "feasible")
    return replace(found, solver="")


def _conflict(checker: Checker) -> tuple[str, ...]:
    """A few in the problem's order. Of many, the rare families come first, and within a family
    the rows whose loosening does most for each unit."""
    if checker.farkas is None:
        return ()
    weights = np.abs(checker.farkas.multipliers)
    rows = np.flatnonzero(weights)
    if len(rows) <= LISTED:
        return tuple(dict.fromkeys(map(checker.form.row_name, rows.tolist())))
    rows = rows[np.argsort(-weights[rows].astype(np.float32), kind="stable")]  # ties to rounding
    grouped = families(dict.fromkeys(map(checker.form.row_name, rows.tolist())))
    return tuple(name for members in grouped.values() for name in members)


def _remarks(
    checker: Checker, verdict: Verdict, good_multipliers: bool | None, conditions: Conditions
) -> Iterator[Finding]:
    """What the verdict rests on, besides the evidence."""
    for note in checker.form.notes:
        yield Finding("note", note)
    if verdict is Verdict.OPTIMAL and good_multipliers is False:
        yield from [UNCONFIRMED_MULTIPLIERS] if checker.repaired else []
    elif verdict is Verdict.OPTIMAL and not all(each.ok for each in conditions.values()):
        yield NOT_A_KKT_POINT
    yield from local_findings(checker, verdict, is_kkt=conditions.stationarity.ok)
    if is_contradictory(checker):
        yield Finding(
            "rounding_decides",
            "The answer changes when the data move by a rounding error.",
            "Pass prove=True to decide for the data exactly as given.",
        )
    elif checker.claimed is not None and checker.form.cost.any() and checker.is_zero():
        yield Finding(
            "zero_optimum",
            "The optimal value is zero to rounding, so the objective's error is not relative: "
            f"{checker.allowance:.2g} is allowed.",
        )
