"""Likely causes of a refusal. Each is reported only if a test of it comes out true."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from kktlab.certify import Finding, Verdict, decide
from kktlab.certify.assessment import LEAVE_OPEN
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.multipliers import are_unconfirmed, multipliers_ok, row_levers
from kktlab.certify.verdict import beats_bound, lives_on_violations, value_ok
from kktlab.errors import SolverError, UnsupportedError
from kktlab.model.affine import Affine
from kktlab.search.floating.context import OutOfTime, Search
from kktlab.solvers import clarabel, has_conic_form
from kktlab.solvers.conic import ConicProgram

ABSOLUTE_TOLERANCE = 1e-4  # the loosest that common solvers use by default
MODERATE = 1e5  # numbers beyond this, or below its reciprocal, strain those tolerances
SAME_FACTOR = 0.01  # how closely multipliers must be proportional to be called so
NO_INTERIOR = 1e-7  # a margin under this share of the constraints' size is none
NAMED = 5


def diagnose(search: Search, stale_parameters: Callable[[], list[str]]) -> list[Finding]:
    ledger = search.ledger
    verdict, good_multipliers, good_value = decide(ledger), multipliers_ok(ledger), value_ok(ledger)
    if verdict is Verdict.OPTIMAL and False not in (good_multipliers, good_value):
        return []
    findings = []
    if stale := stale_parameters():
        findings.append(
            Finding(
                "stale_parameter",
                f"The Parameter {', '.join(stale[:NAMED])} has changed since the solve.",
                "Solve it again.",
                tuple(stale),
            )
        )
    elif verdict in (Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS, Verdict.WRONG_STATUS):
        findings += _units(search, verdict)
    if good_multipliers is False and verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT):
        is_cut_short = any(each.kind in LEAVE_OPEN for each in search.findings)
        findings += () if is_cut_short or are_unconfirmed(ledger) else _multipliers(search)
    if good_value is False and ledger.claimed is not None and not stale:
        actual = ledger.form.in_users_sense(ledger.claimed.objective)
        message = (
            f"The reported value is {ledger.claim.value:.9g}, but the point's is {actual:.9g}."
        )
        findings.append(Finding("wrong_value", message, "Evaluate the objective at the point."))
    if verdict is Verdict.UNDECIDED or beats_bound(ledger) or ledger.witness is None:
        findings += _no_interior(search)
    findings += _missing(search, verdict)
    is_open = verdict is Verdict.UNDECIDED or good_multipliers is False
    steps = [f for f in dict.fromkeys(search.findings) if is_open or f.kind != "search_failed"]
    return findings + steps


def _units(search: Search, verdict: Verdict) -> Iterator[Finding]:
    """Units in which the error slips under an absolute tolerance."""
    ledger, form, point = search.ledger, search.form, search.ledger.claimed
    if point is not None and ledger.broken_rows.any():
        row = int(np.argmax(point.violation * ledger.broken_rows / row_levers(ledger)))
        written = max(row_levers(ledger)[row], form.rows.terms(np.ones(form.width))[row])
        if point.violation[row] < ABSOLUTE_TOLERANCE and written < 1e-2:
            name = form.row_name(row)
            yield Finding(
                "constraint_units",
                f"{name} is in such small units that its violation, {point.violation[row]:.2g}, "
                "is under a solver's absolute tolerance.",
                "Multiply the constraint through, so that its terms are near 1.",
                (name,),
            )
            return
    if point is not None and np.isfinite(ledger.upper):
        size, error = max(abs(point.objective), abs(ledger.upper)), point.objective - ledger.upper
        if 0 < size < 1e-2 and ledger.allowance < abs(error) < ABSOLUTE_TOLERANCE:
            yield Finding(
                "objective_units",
                f"The whole objective is only {size:.2g}, so its error is under a solver's "
                "absolute tolerance.",
                f"Multiply the objective by about {10 ** -round(np.log10(size)):g}, or tighten "
                "the solver's absolute tolerance.",
            )
            return
    sizes = np.where(form.computed, 1, ledger.sizes)
    column = int(np.argmax(np.abs(np.log(sizes))))
    if not 1 / MODERATE < sizes[column] < MODERATE:
        name = form.column_name(column)
        yield Finding(
            "variable_units",
            f"{name} has a size of about {sizes[column]:.1g}, and solvers' tolerances suit "
            "numbers near 1.",
            "Measure the variables in other units, or use kktlab.solve, which rescales them.",
            (name,),
        )
    elif verdict is not Verdict.WRONG_STATUS and point is not None and ledger.witness is not None:
        error = abs(point.objective - ledger.upper)
        broken = (point.violation / row_levers(ledger))[ledger.broken_rows].max(initial=0)
        if error < 1e-2 * abs(ledger.upper) and broken < 1e-2:
            yield Finding(
                "loose_tolerance",
                "The point is near the optimum, as if the solver had stopped early.",
                "Tighten the solver's tolerance, or pass a larger tol if this is near enough.",
            )


def _multipliers(search: Search) -> Iterator[Finding]:
    """Supplied multipliers against right ones, constraint by constraint."""
    ledger, form = search.ledger, search.form
    right: Lagrangian | None = ledger.best_bound or search.recovered
    if right is None:
        return
    levers = row_levers(ledger)
    given, found = ledger.supplied.rows * levers, right.multipliers * levers
    floor = np.sqrt(ledger.tol) * np.abs(found).max(initial=0)
    by_factor: dict[float | None, list[str]] = {}
    for constraint in form.constraints:
        a, b = given[constraint.span], found[constraint.span]
        if constraint.name not in ledger.claim.multipliers or np.abs(a - b).max(initial=0) <= floor:
            continue
        factor = float(a @ b / (b @ b)) if np.abs(b).max() > floor else 0.0
        is_multiple = factor and np.linalg.norm(a - factor * b) <= SAME_FACTOR * np.linalg.norm(a)
        key = float(f"{factor:.3g}") if is_multiple else None
        by_factor.setdefault(key, []).append(constraint.name)
    for key, names in list(by_factor.items())[:NAMED]:
        subject = f"The multipliers of {', '.join(names[:NAMED])}"
        if key == -1:
            remedy = "kktlab's signs are those of L = f + sum(lambda g) + sum(mu h), with g <= 0."
            kind, message = "multiplier_sign", f"{subject} have the opposite sign."
        elif key is not None:
            remedy = "Check for a factor, such as 1/2 or 1/n, that the solver's objective has."
            kind, message = "multiplier_factor", f"{subject} are {key:g} times the right ones."
        else:
            remedy = "Use those in cert.solution.dual."
            kind, message = "wrong_multipliers", f"{subject} do not bound the optimal value."
        yield Finding(kind, message, remedy, tuple(names))


def _no_interior(search: Search) -> Iterator[Finding]:
    """Maximises the margin by which all curved constraints can hold together."""
    form, ledger = search.form, search.ledger
    if ledger.farkas or search.is_large or not (form.curved_rows.any() and has_conic_form(form)):
        return
    if ledger.witness and (ledger.witness.worst_violation[form.curved_rows] < 0).all():
        return
    margin = Affine.select(np.array([form.width]))
    levers = row_levers(ledger) * form.curved_rows
    widened = replace(
        form,
        width=form.width + 1,
        objective=-margin,
        rows=Affine.stack([form.rows + margin.take(np.zeros(len(levers), int)) * levers, margin]),
        lower=np.r_[form.lower, -np.inf],
        upper=np.r_[form.upper, 1.0],
    )
    try:
        program = ConicProgram(widened, np.r_[ledger.sizes, 1.0])
        answer = clarabel.solve(program, search.time_left(), **clarabel.ACCURATE)
    except (OutOfTime, SolverError, UnsupportedError):
        return
    if answer.status != "optimal" or answer.point is None or answer.dual is None:
        return
    if abs(answer.point[-1]) < NO_INTERIOR:
        tight = np.flatnonzero(answer.dual.rows[:-1] * levers > 1e-3)
        names = tuple(dict.fromkeys(map(form.row_name, tight[:NAMED].tolist())))
        yield Finding(
            "no_interior",
            f"No point satisfies {' and '.join(names) or 'the constraints'} strictly. Without "
            "one, multipliers need not exist, and nearly feasible can be far from optimal.",
            "State what those constraints force as equations, or loosen them a little.",
            names,
        )


def _missing(search: Search, verdict: Verdict) -> Iterator[Finding]:
    ledger = search.ledger
    if not ledger.form.convex and verdict in (Verdict.KKT_POINT, Verdict.UNDECIDED):
        yield Finding(
            "not_convex",
            "The problem is not known to be convex, so nothing bounds its optimal value.",
            "If it is convex, restate it so that the rules of composition show that.",
        )
    if verdict is not Verdict.UNDECIDED:
        return
    if ledger.witness is None:
        yield Finding("no_feasible_point", "No point was found that is surely feasible.")
    if ledger.lower == -np.inf and ledger.form.convex:
        yield Finding("no_dual_bound", "No multipliers were found that bound the optimal value.")
    elif ledger.is_tight and lives_on_violations(ledger):
        yield Finding(
            "costly_violation",
            "The constraints are broken by less than tol of their terms, but that may be worth a "
            "good part of the objective, which the point wastes elsewhere.",
            "Pass a smaller tol, or remove large offsets from the data.",
        )
    elif ledger.is_zero:
        yield Finding(
            "no_measure",
            "The optimal value is zero, and the problem's constants differ too much in size to say "
            "whether this objective is near it.",
            "Pass an atol in the objective's units.",
        )
    elif ledger.witness is not None and ledger.form.convex:
        yield Finding(
            "wide_enclosure",
            "The optimal value is not enclosed tightly enough to decide at this tolerance.",
            "Pass a larger tol, or an atol in the objective's units.",
        )
