"""Whether units, or a solver's default tolerance, are behind its wrong answer. It is run again.

The cause lies with the solver only if it misses by as much again, and with the units only if a
rescaled copy mends that. Small numbers alone show nothing: a typing error can be among them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kktlab.certify import Checker, Verdict, decide
from kktlab.certify.verdict import accuracy
from kktlab.model import Claim, Finding, Form
from kktlab.model.claim import read_status
from kktlab.search.floating.context import Search
from kktlab.search.scheduler import FAILURES
from kktlab.solvers import Answer, clarabel, costs, has_conic_form
from kktlab.solvers.conic import ConicProgram

SOLVERS = ("CLARABEL", "SCS", "OSQP", "HIGHS", "ECOS")  # those that need no licence
QUICK = 0.5  # seconds: a solve that is expected to take longer is not repeated
PATIENCE = 2.0  # and one that takes this long is given up
ABSOLUTE_TOLERANCE = 1e-4  # the loosest that common solvers use by default
SMALL = 1e-2  # an objective or a constraint of this size makes that tolerance 1%
MODERATE = 1e5  # variables beyond this, or below its reciprocal, strain such tolerances
AS_WRONG = 10.0  # the factor within which a solver's error counts as the same again
MENDED = 100.0  # and that by which rescaling must shrink it
SAME_POINT = 0.1  # the distance between two answers, as a share of theirs from the optimum
_REFUSALS = (Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS)


def from_reruns(search: Search) -> Iterator[Finding]:
    checker, form = search.checker, search.form
    named = checker.claim.solver.upper()
    suspects = [*_small_constraint(search), *_small_objective(search)]
    # For a point with no solver's name, only Clarabel's returning that very point would tell.
    solver = named if named in SOLVERS else "CLARABEL" if suspects else None
    is_quick = has_conic_form(form) and costs.conic_solve(form).seconds < QUICK
    again = _solved(search, solver, form) if solver and is_quick and checker.is_tight else None
    if not (solver and again and _is_repeated(checker, again, is_named=solver == named)):
        yield from (replace(each, kind="small_units", remedy="") for each, _ in suspects[:1])
        return
    error = _error(checker, checker.claim)
    for finding, rescaled in (*suspects, *_extreme_variable(search)):
        answer = _solved(search, solver, rescaled or form, scaled=rescaled is None)
        if answer and _error(checker, _as_claim(answer)) <= max(checker.tol, error / MENDED):
            trial = f"Run again, {solver} misses as before, and rescaling mends that."
            yield replace(finding, message=f"{finding.message} {trial}")
            return
    if checker.claimed is not None and error < SMALL and not again.inaccurate:
        yield Finding(
            "loose_tolerance",
            f"{solver}'s default tolerance is too loose: run again, it stops as far from the "
            "optimum.",
            "Tighten the solver's tolerance, or pass a larger tol if this is near enough.",
        )


def _solved(search: Search, solver: str, form: Form, *, scaled: bool = False) -> Answer | None:
    """At the solver's own settings."""
    seconds = min(search.time_left(), PATIENCE)
    try:
        sizes = search.sizes if scaled else np.ones(form.width)
        program = ConicProgram(form, sizes, scaled=scaled)
        if solver == "CLARABEL":
            return clarabel.solve(program, seconds)
        from kktlab.solvers import cvxpy

        return cvxpy.solve(program, solver, seconds)
    except FAILURES:
        return None


def _as_claim(answer: Answer) -> Claim:
    status = read_status(answer.status)
    return Claim(status, answer.point if status == "optimal" else None)


def _error(checker: Checker, claim: Claim) -> float:
    """The `tol` at which the evidence in hand would pass the claim; 1 if there is none."""
    if claim is not checker.claim:
        evidence, checker = checker.evidence(), Checker(checker.form, claim, checker.tolerance)
        checker.offer(replace(evidence, repaired=None, local=None))
    return min(accuracy(checker), 1.0)


def _is_repeated(checker: Checker, again: Answer, *, is_named: bool) -> bool:
    claim, claimed, best = _as_claim(again), checker.claimed, checker.incumbent
    if decide(checker) not in _REFUSALS or claimed is None or best is None:
        return is_named and claim.status == checker.claim.status
    if claim.point is None or (error := _error(checker, claim)) <= checker.tol:
        return False
    if is_named:
        return error / AS_WRONG <= _error(checker, checker.claim) <= AS_WRONG * error
    apart, off = (
        np.abs(z - claimed.z)[~checker.form.computed].max() for z in (claim.point, best.z)
    )
    return bool(apart <= SAME_POINT * off)


def _small_constraint(search: Search) -> Iterator[tuple[Finding, Form]]:
    checker, form, point = search.checker, search.form, search.checker.claimed
    if point is None or not checker.violations.broken.any():
        return
    sizes = form.rows.terms(search.sizes)
    row = int(np.argmax(np.nan_to_num(point.violation * checker.violations.broken / sizes)))
    written = np.maximum(sizes, form.rows.terms(np.ones(form.width)))
    if point.violation[row] < ABSOLUTE_TOLERANCE and written[row] < SMALL:
        name, factors = form.row_name(row), np.where((written > 0) & (written < SMALL), written, 1)
        finding = Finding(
            "constraint_units",
            f"{name} is in such small units that its violation, {point.violation[row]:.2g}, is "
            "under a solver's absolute tolerance.",
            f"Multiply the constraint through by about {_reciprocal(written[row]):g}.",
            (name,),
        )
        lower, upper = form.lower / factors, form.upper / factors
        yield finding, replace(form, rows=form.rows * (1 / factors), lower=lower, upper=upper)


def _small_objective(search: Search) -> Iterator[tuple[Finding, Form]]:
    checker, form, point = search.checker, search.form, search.checker.claimed
    if point is None or not np.isfinite(checker.upper) or form.logarithmic:
        return
    size, error = max(abs(point.objective), abs(checker.upper)), point.objective - checker.upper
    if 0 < size < SMALL and checker.allowance < abs(error) < ABSOLUTE_TOLERANCE:
        finding = Finding(
            "objective_units",
            f"The whole objective is only {size:.2g}, so its error is under a solver's absolute "
            "tolerance.",
            f"Multiply the objective by about {_reciprocal(size):g}, and solve again.",
        )
        yield finding, replace(form, objective=form.objective * _reciprocal(size))


def _extreme_variable(search: Search) -> Iterator[tuple[Finding, None]]:
    sizes = np.where(search.form.computed, 1, search.sizes)
    column = int(np.argmax(np.abs(np.log(sizes))))
    if not 1 / MODERATE < sizes[column] < MODERATE:
        name = search.form.column_name(column)
        finding = Finding(
            "variable_units",
            f"The problem is badly scaled: {name} has a size of about {sizes[column]:.1g}.",
            "Use units that bring the variables near 1, or kktlab.solve, which rescales them.",
            (name,),
        )
        yield finding, None


def _reciprocal(size: float) -> float:
    """As a power of ten."""
    return float(10.0 ** -np.round(np.log10(size)))
