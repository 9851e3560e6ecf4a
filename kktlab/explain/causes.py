"""Likely causes of a refusal. Each is reported only if a test of it comes out true."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import ROUND_UP, Context

import numpy as np

from kktlab.certify import Checker, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import STEP
from kktlab.certify.floating.multipliers import multipliers_ok
from kktlab.certify.verdict import (
    beats_bound,
    kkt_multipliers,
    largest_error,
    value_ok,
    violations_pay,
)
from kktlab.errors import SolverError, UnsupportedError
from kktlab.explain.assessment import LEAVE_OPEN, in_users_terms
from kktlab.explain.local import lacks_qualification
from kktlab.model import Finding
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array
from kktlab.search.floating.context import Search
from kktlab.search.scheduler import OutOfTime
from kktlab.solvers import clarabel, has_conic_form
from kktlab.solvers.conic import ConicProgram

ABSOLUTE_TOLERANCE = 1e-4  # the loosest that common solvers use by default
MODERATE = 1e5  # numbers beyond this, or below its reciprocal, strain those tolerances
SAME_FACTOR = 0.01  # how closely multipliers must be proportional to be called so
NO_INTERIOR = 1e-7  # a margin under this share of the constraints' size is none
NAMED = 5


def diagnose(search: Search, stale_parameters: Callable[[], list[str]]) -> list[Finding]:
    checker = search.checker
    verdict, good_multipliers, good_value = (
        decide(checker),
        multipliers_ok(checker),
        value_ok(checker),
    )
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
        findings += list(_large_units(checker)) or _units(search, verdict)
    if good_multipliers is False and verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT):
        is_cut_short = any(each.kind in LEAVE_OPEN for each in search.findings)
        findings += () if is_cut_short or checker.repaired else _multipliers(search)
    if good_value is False and checker.claimed is not None and not stale:
        actual = in_users_terms(checker, checker.claimed.objective)
        message = (
            f"The reported value is {checker.claim.value:.9g}, but the point's is {actual:.9g}."
        )
        findings.append(Finding("wrong_value", message, "Evaluate the objective at the point."))
    if verdict is Verdict.UNDECIDED or beats_bound(checker) or checker.incumbent is None:
        findings += _no_interior(search)
    findings += _missing(search, verdict)
    is_open = verdict is Verdict.UNDECIDED or good_multipliers is False
    steps = [f for f in dict.fromkeys(search.findings) if is_open or f.kind != "search_failed"]
    return findings + steps


def _row_sizes(search: Search) -> Array:
    return search.form.rows.terms(search.sizes)


def _large_units(checker: Checker) -> Iterator[Finding]:
    """An error that is too large in the user's units, and tiny beside the terms that it is in."""
    form, point, tol = checker.form, checker.claimed, checker.tol
    if point is None:
        return
    if (broken := checker.violations.broken).any():
        amounts = np.where(broken, checker.violations.amounts, 0)
        share = (amounts / point.row_terms)[broken].max()
        if share <= tol and checker.tolerance.feas_tol is None:
            name = form.row_name(int(amounts.argmax()))
            yield Finding(
                "large_units",
                f"{name} is broken by {amounts.max():.2g}, which is tiny beside its terms: no "
                f"violation is over {share:.1g} of them.",
                f"If that is negligible in your units, pass feas_tol={_round_up(amounts.max())}.",
                (name,),
            )
    elif checker.is_tight and (error := largest_error(checker)) > 0 and not form.logarithmic:
        terms = checker.magnitudes.objective_change(point.magnitude, STEP) / STEP
        if tol < error <= tol * terms:
            yield Finding(
                "large_units",
                f"The objective is off by {error:.2g}, only {error / terms:.1g} of its terms.",
                f"If that is negligible in your units, pass atol={_round_up(error)}.",
            )


def _round_up(value: float) -> str:
    return f"{float(Context(prec=1, rounding=ROUND_UP).create_decimal(float(value))):g}"


def _units(search: Search, verdict: Verdict) -> Iterator[Finding]:
    """Units in which the error slips under an absolute tolerance."""
    checker, form, point = search.checker, search.form, search.checker.claimed
    if point is not None and checker.violations.broken.any():
        row = int(np.argmax(point.violation * checker.violations.broken / _row_sizes(search)))
        written = max(_row_sizes(search)[row], form.rows.terms(np.ones(form.width))[row])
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
    if point is not None and np.isfinite(checker.upper):
        size, error = max(abs(point.objective), abs(checker.upper)), point.objective - checker.upper
        if 0 < size < 1e-2 and checker.allowance < abs(error) < ABSOLUTE_TOLERANCE:
            yield Finding(
                "objective_units",
                f"The whole objective is only {size:.2g}, so its error is under a solver's "
                "absolute tolerance.",
                f"Multiply the objective by about {10 ** -round(np.log10(size)):g}, or tighten "
                "the solver's absolute tolerance.",
            )
            return
    sizes = np.where(form.computed, 1, search.sizes)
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
    elif (
        verdict is not Verdict.WRONG_STATUS and point is not None and checker.incumbent is not None
    ):
        error = abs(point.objective - checker.upper)
        broken = (point.violation / _row_sizes(search))[checker.violations.broken].max(initial=0)
        if error < 1e-2 * abs(checker.upper) and broken < 1e-2:
            yield Finding(
                "loose_tolerance",
                "The point is near the optimum, as if the solver had stopped early.",
                "Tighten the solver's tolerance, or pass a larger tol if this is near enough.",
            )


def _multipliers(search: Search) -> Iterator[Finding]:
    """Supplied multipliers against right ones, constraint by constraint."""
    checker, form = search.checker, search.form
    right: Lagrangian | None = checker.best_bound or search.recovered
    right = kkt_multipliers(checker) or right
    if right is None:
        return
    row_scales = _row_sizes(search)
    given, found = checker.supplied.rows * row_scales, right.multipliers * row_scales
    floor = np.sqrt(checker.tol) * np.abs(found).max(initial=0)
    by_factor: dict[float | None, list[str]] = {}
    for constraint in form.constraints:
        a, b = given[constraint.span], found[constraint.span]
        if (
            constraint.name not in checker.claim.multipliers
            or np.abs(a - b).max(initial=0) <= floor
        ):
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
    form, checker = search.form, search.checker
    if checker.farkas or search.is_large or not (form.curved_rows.any() and has_conic_form(form)):
        return
    if checker.incumbent and (checker.incumbent.worst_violation[form.curved_rows] < 0).all():
        return
    margin = Affine.select(np.array([form.width]))
    row_scales = _row_sizes(search) * form.curved_rows
    widened = replace(
        form,
        width=form.width + 1,
        objective=-margin,
        rows=Affine.stack(
            [form.rows + margin.take(np.zeros(len(row_scales), int)) * row_scales, margin]
        ),
        lower=np.r_[form.lower, -np.inf],
        upper=np.r_[form.upper, 1.0],
    )
    try:
        program = ConicProgram(widened, np.r_[search.sizes, 1.0])
        answer = clarabel.solve(program, search.time_left(), **clarabel.ACCURATE)
    except (OutOfTime, SolverError, UnsupportedError):
        return
    if answer.status != "optimal" or answer.point is None or answer.dual is None:
        return
    if abs(answer.point[-1]) < NO_INTERIOR:
        tight = np.flatnonzero(answer.dual.rows[:-1] * row_scales > 1e-3)
        names = tuple(dict.fromkeys(map(form.row_name, tight[:NAMED].tolist())))
        yield Finding(
            "no_interior",
            f"No point satisfies {' and '.join(names) or 'the constraints'} strictly. Without "
            "one, multipliers need not exist, and nearly feasible can be far from optimal.",
            "State what those constraints force as equations, or loosen them a little.",
            names,
        )


def _missing(search: Search, verdict: Verdict) -> Iterator[Finding]:
    checker = search.checker
    is_open = verdict in (Verdict.KKT_POINT, Verdict.UNDECIDED)
    if is_open and not checker.form.convex and not lacks_qualification(checker):
        yield Finding(
            "not_convex",
            "The problem is not known to be convex, and no multipliers were found that close the "
            "duality gap.",
            "If it is convex, restate it so that the rules of composition show that.",
        )
    if verdict is not Verdict.UNDECIDED:
        return
    if checker.incumbent is None:
        yield Finding("no_feasible_point", "No point was found that is surely feasible.")
    if checker.lower == -np.inf and checker.form.convex:
        yield Finding("no_dual_bound", "No multipliers were found that bound the optimal value.")
    elif checker.is_tight and violations_pay(checker):
        yield Finding(
            "costly_violation",
            "The violations are allowed, but they are worth a good part of the objective, which "
            "the point wastes elsewhere.",
            "Pass a smaller feas_tol, or make large penalties smaller.",
        )
    elif checker.incumbent is not None and checker.form.convex:
        yield Finding(
            "wide_enclosure",
            "The optimal value is not enclosed tightly enough to decide at this tolerance.",
            "Pass a larger tol, or an atol in the objective's units.",
        )
