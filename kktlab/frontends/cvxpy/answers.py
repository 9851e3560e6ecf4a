"""What a cvxpy problem holds after a solve, read as a claim."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.cvxpy.constants import stored_value
from kktlab.frontends.cvxpy.graph import Node, leaves, roots_of
from kktlab.model import Solution
from kktlab.model.claim import read_status


def solution(problem: Any) -> Solution:
    """cvxpy's dual values already have the textbook's signs, in both senses."""
    status = problem.status or "optimal"
    meaning = read_status(status)
    solver = problem.solver_stats.solver_name if problem.solver_stats else ""
    if meaning in ("unbounded", "infeasible_or_unbounded"):
        return Solution(status=status, solver=solver)  # any dual values are leftovers
    dual = {each: parts for each in problem.constraints if (parts := _dual(each)) is not None}
    if meaning == "infeasible":
        # The ray is only a hint: the status is judged by a ray that kktlab has checked.
        is_ray = all(np.isfinite(part).all() for each in dual for part in _dual_parts(each))
        return Solution(dual=dual if is_ray else {}, status=status, solver=solver)
    # A solve has listed the variables already; cvxpy's own listing is recursive.
    variables = problem.variables() if problem.status else leaves(roots_of(problem), "Variable")
    primal = {variable: stored_value(variable) for variable in variables if variable.size}
    if all(value is None for value in primal.values()) and primal:
        raise InputError(
            "The cvxpy problem has no solution to check. Call its solve() first, "
            "set the variables' values, or pass a solution."
        )
    return Solution(primal, dual, status, _value(problem), solver)


def _dual_parts(constraint: Node) -> list[Any]:
    value = constraint.dual_value
    return value if isinstance(value, list) else [value]


def _dual(constraint: Node) -> Any:
    kind, parts = type(constraint).__name__, _dual_parts(constraint)
    # What cvxpy stores for an approximated power cone belongs to one of the cones that replace it.
    if kind == "PowCone3DApprox" or any(part is None or not np.size(part) for part in parts):
        return None
    return parts[0] if len(parts) == 1 else parts


def _value(problem: Any) -> float | None:
    """cvxpy's value is infinite or NaN where an atom is the least bit outside its domain. The
    solver's own is then the claim; the domain is checked apart."""
    for value in (problem.value, problem.solution and problem.solution.opt_val):
        if value is not None and np.isfinite(value):
            return float(np.real(value))
    return None
