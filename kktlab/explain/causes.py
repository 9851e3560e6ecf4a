"""Causes of a refusal. Each is reported only if a test of it comes out true."""

from __future__ import annotations

import copy
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kktlab.certify import Checker, Verdict, decide
from kktlab.certify.floating.magnitudes import STEP
from kktlab.certify.floating.multipliers import multipliers_ok
from kktlab.certify.tolerance import LARGEST_SIZE
from kktlab.certify.verdict import beats_bound, is_beaten, largest_error, value_ok, violations_pay
from kktlab.errors import SolverError, UnsupportedError
from kktlab.explain.assessment import LEAVE_OPEN, in_users_terms
from kktlab.explain.blame import rounded_up
from kktlab.explain.conventions import NAMED, wrong_multipliers
from kktlab.explain.local import lacks_qualification
from kktlab.explain.reruns import PATIENCE, from_reruns
from kktlab.model import Finding
from kktlab.model.affine import Affine
from kktlab.search.floating.context import Search
from kktlab.search.floating.simplest import move_optimum_toward_claim, narrow_direction
from kktlab.search.scheduler import FAILURES, OutOfTime
from kktlab.solvers import clarabel, costs, has_conic_form
from kktlab.solvers.conic import ConicProgram

NO_INTERIOR = 1e-7  # a margin under this share of the constraints' size is none


def diagnose(
    search: Search, stale_parameters: Callable[[], list[str]], status: str = ""
) -> list[Finding]:
    """`status` is the solver's own word. A test that runs out of time has shown nothing."""
    checker = search.checker
    verdict = decide(checker)
    good_multipliers, good_value = multipliers_ok(checker), value_ok(checker)
    if verdict is Verdict.OPTIMAL and False not in (good_multipliers, good_value):
        return []
    _simplify_evidence(search, verdict)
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
        with suppress(OutOfTime):
            findings += [*_stopped_early(status), *_large_units(checker)] or from_reruns(search)
    if good_multipliers is False and verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT):
        is_cut_short = any(each.kind in LEAVE_OPEN for each in search.findings)
        with suppress(OutOfTime):
            findings += () if is_cut_short else wrong_multipliers(search)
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


def _simplify_evidence(search: Search, verdict: Verdict) -> None:
    """Each step is one more solve, of an easier problem, and gets the time of an ordinary one."""
    if search.is_large:
        return
    checker, search = search.checker, copy.copy(search)
    seconds = max(PATIENCE, costs.conic_solve(search.form).seconds)
    search.deadline = min(search.deadline, time.monotonic() + seconds)
    with suppress(*FAILURES, OutOfTime):
        if verdict is Verdict.UNBOUNDED:
            narrow_direction(search)
        elif verdict in (Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS) and checker.is_tight:
            move_optimum_toward_claim(search)


def _large_units(checker: Checker) -> Iterator[Finding]:
    """An error that is too large in the user's units, and tiny beside the terms that it is in."""
    form, point, tol = checker.form, checker.claimed, checker.tol
    if point is None:
        return
    if (broken := checker.violations.broken).any():
        amounts = np.where(broken, checker.violations.amounts, 0)
        share = (amounts / point.row_terms)[broken].max()
        is_large = point.row_terms[broken].max() > LARGEST_SIZE
        if share <= tol and is_large and checker.tolerance.feas_tol is None:
            name, most = form.row_name(int(amounts.argmax())), amounts.max()
            yield Finding(
                "large_units",
                f"{name} is broken by {most:.2g}, which is tiny beside its terms: no "
                f"violation is over {share:.1g} of them.",
                f"If that is negligible in your units, pass feas_tol={rounded_up(most):g}.",
                (name,),
            )
    elif checker.is_tight and (error := largest_error(checker)) > 0 and not form.logarithmic:
        terms = checker.magnitudes.objective_change(point.magnitude, STEP) / STEP
        if tol < error <= tol * terms and terms > LARGEST_SIZE:
            yield Finding(
                "large_units",
                f"The objective is off by {error:.2g}, only {error / terms:.1g} of its terms.",
                f"If that is negligible in your units, pass atol={rounded_up(error):g}.",
            )


def _stopped_early(status: str) -> Iterator[Finding]:
    """The solver's own word that it did not finish."""
    if re.search("limit|inaccurate|interrupt|^stopped", status, re.IGNORECASE):
        yield Finding(
            "early_stop",
            f"The solver stopped early: its status is {status}.",
            "Allow it more iterations or time, or try another solver.",
        )


def _no_interior(search: Search) -> Iterator[Finding]:
    """Maximises the margin by which all curved constraints can hold together."""
    form, checker = search.form, search.checker
    if checker.farkas or search.is_large or not (form.curved_rows.any() and has_conic_form(form)):
        return
    if checker.incumbent and (checker.incumbent.worst_violation[form.curved_rows] < 0).all():
        return
    margin = Affine.select(np.array([form.width]))
    row_scales = form.rows.terms(search.sizes) * form.curved_rows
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
    if verdict is Verdict.KKT_POINT and is_beaten(checker):
        message = "A better point was found elsewhere, so this one is not the global optimum."
        yield Finding("not_global", message, "Start the solver again from cert.better.")
    elif is_open and not checker.form.convex and not lacks_qualification(checker):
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
