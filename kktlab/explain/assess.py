"""From a ledger to the data of a certificate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from propcache import cached_property

from kktlab.certify.assessment import (
    UNCONFIRMED_MULTIPLIERS,
    Assessment,
    Condition,
    Conditions,
    ConstraintState,
    Entry,
    Finding,
    Record,
    Verdict,
)
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.ledger import Ledger
from kktlab.certify.floating.primal import Point
from kktlab.certify.multipliers import are_unconfirmed, closes_gap, multipliers_ok, row_levers
from kktlab.certify.verdict import beats_bound, decide, is_contradictory, status_holds, value_ok
from kktlab.explain.conditions import SHOWN, pointwise, worst
from kktlab.model import Constraint, Solution, to_solution
from kktlab.model.numbers import Array


def assess(ledger: Ledger, findings: Sequence[Finding] = (), title: str = "") -> Assessment:
    form, claimed = ledger.form, ledger.claimed
    verdict = decide(ledger)
    good_multipliers, good_value = multipliers_ok(ledger), value_ok(ledger)
    ok = status_holds(ledger, verdict) and False not in (good_multipliers, good_value)
    lower, upper = _enclosure(ledger)
    best = ledger.best_bound
    if good_multipliers or best is None:
        best = ledger.repaired or ledger.at_claim
    certifying = ledger.farkas or best
    objective = np.nan if claimed is None else form.in_users_sense(claimed.objective)
    ends = form.in_users_sense(lower), form.in_users_sense(upper)
    gap = (ends[0] - objective if form.maximize else objective - ends[0]) if claimed else np.nan
    sources = () if claimed is None or best is None else _gap_sources(best, claimed)
    is_improved = ledger.witness is not None and verdict is not Verdict.OPTIMAL
    if claimed is not None and verdict is not Verdict.VIOLATES_CONSTRAINTS:
        is_improved = is_improved and upper < claimed.objective and ledger.witness is not claimed
    return Assessment(
        verdict=verdict,
        ok=ok,
        objective=objective,
        lower=ends[form.maximize],
        upper=ends[not form.maximize],
        gap=gap,
        conditions=_conditions(ledger, verdict, ok, good_multipliers, gap, sources),
        multipliers_ok=good_multipliers,
        value_ok=good_value,
        solution=_solution(ledger, claimed, certifying, verdict.value),
        better=_better(ledger) if is_improved else None,
        findings=(*findings, *_remarks(ledger, verdict)),
        tol=ledger.tol,
        atol=ledger.atol,
        allowance=ledger.allowance * (abs(objective) if form.logarithmic and claimed else 1),
        rounding=ledger.reliance,
        gap_sources=sources,
        constraints=_States(ledger, best),
        conflict=_conflict(ledger),
        record=Record(form, ledger.claim, ledger.evidence()),
        title=title,
    )


def _enclosure(ledger: Ledger) -> tuple[float, float]:
    if is_contradictory(ledger):
        return -np.inf, np.inf
    if ledger.farkas is not None:
        return np.inf, np.inf
    if ledger.witness is not None and ledger.direction is not None:
        return -np.inf, -np.inf
    return min(ledger.lower, ledger.upper), max(ledger.lower, ledger.upper)


def _conditions(
    ledger: Ledger,
    verdict: Verdict,
    ok: bool,
    good_multipliers: bool | None,
    gap: float,
    sources: tuple[Entry, ...],
) -> Conditions:
    """Each condition's own estimate of its cost, overruled where the evidence knows better."""
    measured = pointwise(ledger)
    if ledger.claimed is None:  # a ray is the evidence, and no condition is at stake
        found = {name: condition.judged(ok) for name, condition in measured.items()}
        return Conditions(**found, duality_gap=Condition(ok, gap))
    holds = verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT)
    # Then they cost less than the tolerance together, and so each does.
    settled = holds and good_multipliers is not False
    overruled: dict[str, bool] = dict.fromkeys(measured, True) if settled else {}
    if beats_bound(ledger):
        overruled["primal_feasibility"] = False
    is_refuted = verdict in (Verdict.SUBOPTIMAL, Verdict.UNBOUNDED) or (holds and not settled)
    if is_refuted and all(condition.ok for condition in measured.values()):
        # The four together imply optimality, and only stationarity's cost was an estimate.
        overruled["stationarity"] = False
    found = {name: condition.judged(overruled.get(name)) for name, condition in measured.items()}
    if good_multipliers is False and ledger.form.convex:
        repaired = ledger.repaired
        is_loose = repaired is not None and not closes_gap(ledger, repaired)
        lower = ledger.lower_from(repaired) if repaired and is_loose else -np.inf
        gap = abs(
            ledger.form.in_users_sense(ledger.claimed.objective) - ledger.form.in_users_sense(lower)
        )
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
    ledger: Ledger, point: Point | None, dual: Lagrangian | None, status: str
) -> Solution:
    form = ledger.form
    return to_solution(
        form,
        None if point is None else point.z,
        None if dual is None else dual.multipliers,
        () if dual is None else dual.forces,
        status=status,
        value=None if point is None else form.in_users_sense(point.objective),
        solver=ledger.claim.solver,
        slopes=() if dual is None else dual.dual.slopes,
    )


def _better(ledger: Ledger) -> Solution:
    """The best feasible point found: optimal, with multipliers, if the enclosure is tight."""
    is_tight = ledger.is_tight and not is_contradictory(ledger)
    dual = ledger.best_bound if is_tight else None
    found = _solution(ledger, ledger.witness, dual, "optimal" if is_tight else "feasible")
    return replace(found, solver="")


def _conflict(ledger: Ledger) -> tuple[str, ...]:
    rows = [] if ledger.farkas is None else np.flatnonzero(ledger.farkas.multipliers).tolist()
    return tuple(dict.fromkeys(map(ledger.form.row_name, rows)))


def _remarks(ledger: Ledger, verdict: Verdict) -> Iterator[Finding]:
    """What the verdict rests on, besides the evidence."""
    for note in ledger.form.notes:
        yield Finding("note", note)
    if verdict is Verdict.OPTIMAL and are_unconfirmed(ledger):
        yield UNCONFIRMED_MULTIPLIERS
    if is_contradictory(ledger):
        yield Finding(
            "rounding_decides",
            "The answer changes when the data move by a rounding error.",
            "Pass prove=True to decide for the data exactly as given.",
        )
    elif ledger.claimed is not None and ledger.is_zero and ledger.form.cost.any():
        yield Finding(
            "zero_optimum",
            "The optimal value is zero to rounding, so the objective is measured against the "
            f"size that the problem's constants give it: {ledger.zero.size:.3g}.",
        )


class _States(Mapping[str, ConstraintState]):
    """Each constraint's slack, activity and shadow price, worked out when asked for."""

    def __init__(self, ledger: Ledger, dual: Lagrangian | None) -> None:
        self._ledger, self._dual = ledger, dual

    @cached_property
    def _constraints(self) -> dict[str, Constraint]:
        listed = () if self._ledger.claimed is None else self._ledger.form.constraints
        return {c.name: c for c in listed if c.source != "domain"}

    @cached_property
    def _columns(self) -> tuple[Array, ...]:
        ledger, form, point = self._ledger, self._ledger.form, self._ledger.claimed
        assert point is not None
        multipliers = self._dual.multipliers if self._dual else np.full(form.rows.size, np.nan)
        with np.errstate(all="ignore"):
            levers = row_levers(ledger)
            closeness = -point.violation / levers
            pressure = np.abs(multipliers) * levers * ledger.tol / ledger.allowance
        # An interior-point answer has neither quite zero: the smaller share is the one that is.
        active = ~(closeness > ledger.tol) | (
            (closeness < pressure) & (closeness < ledger.tol**0.5)
        )
        price = multipliers * (1 if form.maximize else -1) + 0.0
        columns = -point.violation + 0.0, ledger.broken_rows.copy(), active, price
        for column in columns:
            column.flags.writeable = False
        return columns

    def __getitem__(self, name: str) -> ConstraintState:
        span = self._constraints[name].span
        slack, violated, active, price = self._columns
        return ConstraintState(name, slack[span], violated[span], active[span], price[span])

    def __iter__(self) -> Iterator[str]:
        return iter(self._constraints)

    def __len__(self) -> int:
        return len(self._constraints)
