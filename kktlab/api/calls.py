"""`solve`, `verify` and `residuals`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kktlab.api.certificate import Certificate
from kktlab.api.problem import Problem, as_problem
from kktlab.api.registry import registered_solvers
from kktlab.certify import Ledger, Residuals
from kktlab.certify.floating.dual import Lagrangian
from kktlab.errors import InputError
from kktlab.explain.assess import assess
from kktlab.explain.causes import diagnose
from kktlab.explain.conditions import pointwise
from kktlab.frontends import frontend_for
from kktlab.model import Form, Solution, to_claim, to_solution
from kktlab.report.display import DisplayedResiduals
from kktlab.report.progress import working
from kktlab.search.floating.context import Search
from kktlab.search.floating.hidden import complete
from kktlab.search.floating.local import recover_locally
from kktlab.search.plan import Plan
from kktlab.solvers import Answer, solve_accurately, solve_with

DEFAULT_TIME_LIMIT = 300.0  # seconds; a search that has got nowhere by then rarely will
UNASKED_PROOF = 10.0  # seconds for a proof that is tried only because floats could not decide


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
    _check_positive("time_limit", time_limit, optional=True)
    held = as_problem(problem)
    if isinstance(solver, str):
        solver = registered_solvers().get(solver.upper(), solver.upper())
    if callable(solver):
        return _as_solution(solver(problem, **options))
    if solver is None and held.statement.solver is not None:
        return _as_solution(held.statement.solver(time_limit=time_limit, **options))
    if not (solver is None or isinstance(solver, str)):
        raise InputError(f"solver must be a name or a function, but is {type(solver).__name__}.")
    form = held.form
    with np.errstate(all="ignore"):
        if solver is None:
            answer = solve_accurately(form, None, time_limit, **options)
        else:
            answer = solve_with(form, solver, time_limit, **options)
        return _from_answer(form, answer, solver or "")


@working("kktlab.verify")
def verify(
    problem: Any,
    solution: Solution | Mapping[Any, Any] | ArrayLike | None = None,
    tol: float = 1e-6,
    atol: float | None = None,
    prove: bool = False,
    time_limit: float | None = None,
) -> Certificate:
    """Judge a solution, a point alone, or a solved cvxpy problem as it stands.

    `tol` is relative, and `atol` is an absolute allowance on the objective. The search for
    evidence stops after `time_limit` seconds. With `prove`, the bounds or the ray are then
    established in exact arithmetic, for the data exactly as given: see `Certificate.proved`.
    """
    _check_positive("time_limit", time_limit, optional=True)
    deadline = time.monotonic() + (time_limit or DEFAULT_TIME_LIMIT)
    held, claimed = _with_claim(problem, solution)
    with np.errstate(all="ignore"):
        # A proof may succeed where the search in floats gets nowhere, so time is kept back for it.
        until = (time.monotonic() + deadline) / 2 if prove else deadline
        search = Search(_ledger(held, claimed, tol, atol, until), until)
        Plan(search, held.statement, claimed.slopes).run()
        findings = diagnose(search, held.statement.stale_parameters if solution is None else list)
        if not (prove or search.needs_exact_arithmetic):
            return Certificate(**vars(assess(search.ledger, findings, held.statement.title)))
        from kktlab.search import exact

        until = deadline if prove else min(deadline, time.monotonic() + UNASKED_PROOF)
        found = exact.prove(held, claimed, search.ledger, until, findings)
        shown = tuple(each for each in found.findings if prove or each.kind != "not_proved")
        return Certificate(**vars(replace(found, findings=shown)))


def residuals(
    problem: Any,
    solution: Solution | Mapping[Any, Any] | ArrayLike | None = None,
    tol: float = 1e-6,
    atol: float | None = None,
) -> Residuals:
    """The four pointwise conditions. Small residuals do not show optimality: `verify` does."""
    held, claimed = _with_claim(problem, solution)
    with np.errstate(all="ignore"):
        deadline = time.monotonic() + DEFAULT_TIME_LIMIT
        # The ledger takes its own copy of the multipliers before this returns.
        ledger = _ledger(held, claimed, tol, atol, deadline, copy=False)
        if ledger.claimed is None:
            raise InputError(f"The status is {claimed.status}, so there is no point. Use verify.")
        ledger.local = recover_locally(Search(ledger, deadline))
        return DisplayedResiduals(**pointwise(ledger))


def _ledger(
    problem: Problem,
    solution: Solution,
    tol: float,
    atol: float | None,
    deadline: float,
    copy: bool = True,
) -> Ledger:
    _check_positive("tol", tol, below=1)
    _check_positive("atol", None if isinstance(atol, Real) and not atol else atol, optional=True)
    form = problem.form
    claim = complete(form, to_claim(form, solution, copy=copy), tol, deadline)
    return Ledger(form, claim, float(tol), None if atol is None else float(atol))


def _check_positive(
    name: str, value: Any, *, optional: bool = False, below: float = math.inf
) -> None:
    if not ((optional and value is None) or (isinstance(value, Real) and 0 < float(value) < below)):
        limit = "finite" if below == math.inf else f"below {below}"
        raise InputError(f"{name} must be a number that is positive and {limit}, but is {value!r}.")


def _with_claim(problem: Any, solution: Any) -> tuple[Problem, Solution]:
    held = as_problem(problem)
    if held.statement.translate is not None:
        solution = held.statement.translate(solution)
    if isinstance(solution, list | tuple | Real) or hasattr(solution, "__array__"):
        names = [variable.name for variable in held.form.variables if not variable.hidden]
        solution = {names[0]: solution} if len(names) == 1 else solution
    if solution is not None:
        return held, _as_solution(solution)
    if (frontend := frontend_for(problem)) is None:
        raise InputError("There is no solution to check. Pass one, or kktlab.solve(problem).")
    return held, frontend.solution(problem)


def _as_solution(solution: Any) -> Solution:
    if isinstance(solution, Solution):
        return solution
    if isinstance(solution, Mapping):
        return Solution(solution)
    raise InputError(
        "A solution is a kktlab.Solution or a dict of values, as in {'x': [0.5, 0.5]}, "
        f"but this is {type(solution).__name__}."
    )


def _from_answer(form: Form, answer: Answer, solver: str) -> Solution:
    is_ray = answer.status in ("infeasible", "unbounded", "infeasible_or_unbounded")
    point = None if is_ray or answer.point is None else form.evaluate(answer.point)
    dual = answer.dual and Lagrangian(form, answer.dual, objective=not is_ray)
    value = None if point is None else form.in_users_sense(form.objective(point)[0])
    return to_solution(
        form,
        point,
        dual.dual.rows if dual else None,
        dual.forces if dual else (),
        status=answer.status + "_inaccurate" * answer.inaccurate,
        value=value,
        solver=solver,
        slopes=dual.dual.slopes if dual else (),
    )
