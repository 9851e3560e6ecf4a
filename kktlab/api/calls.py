"""`solve`, `verify` and `residuals`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kktlab.api.certificate import Certificate
from kktlab.api.claims import as_solution, with_claim
from kktlab.api.options import (
    DEFAULT_TIME_LIMIT,
    FeasTol,
    check_positive,
    deadline_after,
    tolerance_for,
)
from kktlab.api.problem import Problem, as_problem
from kktlab.api.registry import registered_solvers
from kktlab.certify import Checker, Tolerance, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.integers import checkers
from kktlab.errors import InputError
from kktlab.explain.assess import assess
from kktlab.explain.assessment import Residuals
from kktlab.explain.causes import diagnose
from kktlab.explain.conditions import pointwise
from kktlab.explain.integers import with_integers
from kktlab.model import Claim, Finding, Form, Solution, Statement, to_claim, to_solution
from kktlab.report.display import DisplayedResiduals
from kktlab.report.progress import working
from kktlab.search.floating.context import Search
from kktlab.search.floating.hidden import complete
from kktlab.search.floating.local import recover_locally
from kktlab.search.floating.nonconvex import with_status
from kktlab.search.floating.plan import Plan
from kktlab.search.integers import from_relaxation
from kktlab.solvers import Answer, solve_accurately, solve_with
from kktlab.solvers.highs import solve_with_integers

SOLVE_TOL = 1e-7  # what `solve` polishes to, so that the default `tol` has room to spare
UNASKED_PROOF = 10.0  # seconds for a proof that is tried only because floats could not decide
_RAYS = ("infeasible", "unbounded", "infeasible_or_unbounded")


@working("kktlab.solve")
def solve(
    problem: Any,
    solver: str | Callable[..., Any] | None = None,
    *,
    time_limit: float | None = None,
    **options: Any,
) -> Solution:
    """Primal and dual variables by name, in the textbook's signs. `options` go to the solver.

    By default that is the problem's own solver, or else Clarabel (scipy, for smooth problems with
    no conic form) on a well-scaled copy. A solver's name gives that solver's own answer at its own
    settings. A function is called as `solver(problem, **options)`.
    """
    check_positive("time_limit", time_limit, optional=True)
    held = as_problem(problem)
    if isinstance(solver, str):
        solver = registered_solvers().get(solver.upper(), solver.upper())
    if callable(solver):
        return as_solution(solver(problem, **options))
    if solver is None and held.statement.solver is not None:
        return as_solution(held.statement.solver(time_limit=time_limit, **options))
    if not (solver is None or isinstance(solver, str)):
        raise InputError(f"solver must be a name or a function, but is {type(solver).__name__}.")
    form, deadline = held.form, time.monotonic() + (time_limit or math.inf)
    with np.errstate(all="ignore"):
        if len(form.integers):
            answer = solve_with_integers(form, solver, time_limit, **options)
        elif solver is None:
            answer = solve_accurately(form, None, time_limit, **options)
            has_point = answer.point is not None and answer.status not in _RAYS
            if has_point and form.convex and not options:
                checker = Checker(form, Claim(point=answer.point), Tolerance(SOLVE_TOL))
                answer = Plan(Search(checker, deadline)).polish(answer)
        else:
            answer = solve_with(form, solver, time_limit, **options)
        if answer.status == "optimal" and not (form.convex or len(form.integers)):
            answer = with_status(form, answer, deadline)
        return _from_answer(form, answer, solver or "")


@working("kktlab.verify")
def verify(
    problem: Any,
    solution: Solution | Mapping[Any, Any] | ArrayLike | None = None,
    tol: float = 1e-6,
    atol: float | None = None,
    prove: bool = False,
    time_limit: float | None = None,
    *,
    feas_tol: FeasTol = None,
) -> Certificate:
    """Judge a solution, a point alone, or a solved cvxpy problem as it stands.

    `tol` is relative. In your own units, `atol` is an allowance on the objective, and `feas_tol`
    the violation allowed: a number, or a dict by constraint name. The search for evidence stops
    after `time_limit` seconds. With `prove`, the verdict is then established in exact arithmetic,
    for the data exactly as given: see `Certificate.proved`.
    """
    deadline = deadline_after(time_limit)
    held, claimed = with_claim(problem, solution)
    with np.errstate(all="ignore"):
        # A proof may succeed where the search in floats gets nowhere, so time is kept back for it.
        until = (time.monotonic() + deadline) / 2 if prove else deadline
        stated, fixed = _checkers(held, claimed, tol, atol, feas_tol, until)
        checker, title, findings = fixed or stated, held.statement.title, []
        if not len(checker.form.integers):
            search = Search(checker, until)
            Plan(search, held.statement, claimed.slopes).run()
            stale = held.statement.stale_parameters if solution is None else list
            findings = diagnose(search, stale, str(claimed.status))
        findings += [Finding("note", note) for note in claimed.notes]
        if decide(checker) in (Verdict.SUBOPTIMAL, Verdict.UNBOUNDED):
            findings += _wrong_sense(held, claimed, tol, until - time.monotonic())
        if has_integers := len(stated.form.integers):
            findings += from_relaxation(stated, fixed, until)
        if prove or (not has_integers and search.needs_exact_arithmetic):
            from kktlab.api import proving

            until = deadline if prove else min(deadline, time.monotonic() + UNASKED_PROOF)
            found = proving.prove(held, claimed, stated, fixed, until, findings)
            shown = tuple(each for each in found.findings if prove or each.kind != "not_proved")
            found = replace(found, findings=shown)
        else:
            found = assess(stated, findings, title)
        if has_integers:
            found = with_integers(found, assess(fixed, findings, title) if fixed else None)
        return Certificate(**vars(replace(found, spare_time=deadline - time.monotonic())))


def residuals(
    problem: Any,
    solution: Solution | Mapping[Any, Any] | ArrayLike | None = None,
    tol: float = 1e-6,
    atol: float | None = None,
    *,
    feas_tol: FeasTol = None,
) -> Residuals:
    """The four pointwise conditions. Small residuals do not show optimality: `verify` does."""
    held, claimed = with_claim(problem, solution)
    with np.errstate(all="ignore"):
        deadline = time.monotonic() + DEFAULT_TIME_LIMIT
        # The checker takes its own copy of the multipliers before this returns.
        stated, fixed = _checkers(held, claimed, tol, atol, feas_tol, deadline, copy=False)
        checker = fixed or stated
        if checker.claimed is None:
            raise InputError(f"The status is {claimed.status}, so there is no point. Use verify.")
        checker.local = recover_locally(Search(checker, deadline))
        return DisplayedResiduals(**pointwise(checker))


def _checkers(
    problem: Problem,
    solution: Solution,
    tol: float,
    atol: float | None,
    feas_tol: FeasTol,
    deadline: float,
    copy: bool = True,
) -> tuple[Checker, Checker | None]:
    form = problem.form
    tolerance = tolerance_for(form, tol, atol, feas_tol)
    claim = complete(form, to_claim(form, solution, copy=copy), tol, deadline)
    return checkers(form, claim, tolerance)


def _wrong_sense(problem: Problem, claimed: Solution, tol: float, seconds: float) -> list[Finding]:
    """A point that is refused as a minimum may be the maximum of a file that lost its sense."""
    build = problem.statement.maximised
    if build is None or problem.form.maximize or not claimed.primal or seconds <= 0:
        return []
    opposite = Problem.from_statement(Statement(build))
    if not (opposite.form.convex and verify(opposite, claimed.primal, tol, time_limit=seconds)):
        return []
    message = "The point is the maximum. Some writers drop the sense from an MPS file."
    return [Finding("wrong_sense", message, "Pass --maximize, or maximize=True to kktlab.read.")]


def _from_answer(form: Form, answer: Answer, solver: str) -> Solution:
    is_ray = answer.status in _RAYS
    point = None if is_ray or answer.point is None else form.evaluate(answer.point)
    dual = answer.dual and Lagrangian(form, answer.dual, objective=not is_ray)
    value = None if point is None else form.in_users_sense(form.objective(point)[0])
    return to_solution(
        form,
        point,
        dual.dual.rows if dual else None,
        dual.weighted_slopes if dual else (),
        status=answer.status + "_inaccurate" * answer.inaccurate,
        value=value,
        solver=solver,
        slopes=dual.dual.slopes if dual else (),
    )
