"""What a cvxpy problem holds after a solve, read as a claim."""

from __future__ import annotations

import copy
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError
from kktlab.frontends.cvxpy.constants import stored_value
from kktlab.frontends.cvxpy.graph import Node, kind_of, leaves
from kktlab.model import Solution
from kktlab.model.claim import read_status
from kktlab.numbers import EPS, Array


def solution_of(problem: Any) -> Solution:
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
    variables = problem.variables() if problem.status else leaves(_roots(problem), "Variable")
    primal = {variable: stored_value(variable) for variable in variables if variable.size}
    if all(value is None for value in primal.values()) and primal:
        raise InputError(
            "The cvxpy problem has no solution to check. Call its solve() first, "
            "set the variables' values, or pass a solution."
        )
    return Solution(primal, dual, status, _value(problem), solver)


def _roots(problem: Any) -> list[Node]:
    return [problem.objective.expr, *problem.constraints]


def _dual_parts(constraint: Node) -> list[Any]:
    value = constraint.dual_value
    return value if isinstance(value, list) else [value]


def _dual(constraint: Node) -> Any:
    kind, parts = kind_of(constraint.__class__), _dual_parts(constraint)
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


def stale_parameters(problem: Any) -> list[str]:
    """The parameters that may have changed since the solve, where there is a sign that one has."""
    parameters = leaves(_roots(problem), "Parameter") if problem.status else []
    if not parameters or any(stored_value(each) is None for each in parameters):
        return []
    changed = _changed_in_solver_data(problem, parameters)
    if changed is None:
        changed = leaves(_roots(problem)[:1], "Parameter") if _objective_moved(problem) else []
    return [parameter.name() for parameter in changed]


def _objective_moved(problem: Any) -> bool:
    """Whether the objective, at the solver's own point, is no longer the stored value."""
    solved = problem.solution.primal_vars
    for variable in problem.variables():
        then, now = solved.get(variable.id), stored_value(variable)
        if then is None or now is None or not np.array_equal(_flat(then), _flat(now)):
            return False
    with np.errstate(all="ignore"):
        return bool(abs(problem.objective.value - problem.value) > 16 * EPS * abs(problem.value))


def _flat(values: Any) -> Array:
    return np.ravel(values.toarray() if sparse.issparse(values) else values)


def _changed_in_solver_data(problem: Any, parameters: list[Node]) -> list[Node] | None:
    """Some solvers keep their last data for a warm start. A parameter is suspect if it reaches an
    entry that now differs, which a NaN in its place shows. None if the data cannot tell."""
    program, chain = problem._cache.param_prog, problem._cache.solving_chain
    kept = problem._solver_cache.get(chain.solver.name()) if chain else None
    if program is None or not (isinstance(kept, tuple) and isinstance(kept[1], dict)):
        return None
    if any(parameter.id not in program.id_to_param for parameter in parameters):
        return None

    def data_without(blank: Node) -> dict[str, Any]:
        twin = copy.copy(program)
        twin.id_to_param = dict(program.id_to_param)
        if blank is not None:
            twin.id_to_param[blank.id] = SimpleNamespace(value=np.full(blank.shape, np.nan))
        return dict(chain.solver.apply(twin)[0])

    now, differences = data_without(None), {}
    for key, new in now.items():
        old = kept[1].get(key)
        is_array = isinstance(new, np.ndarray) or sparse.issparse(new)
        if is_array and np.shape(old) == new.shape and (where := (old != new).nonzero())[0].size:
            differences[key] = where
    if not differences:
        return None  # a parameter may still be in the objective's constant, which solvers omit

    def reaches(parameter: Node) -> bool:
        marked = data_without(parameter)
        return any(np.isnan(_at(marked[key], where)).any() for key, where in differences.items())

    return list(filter(reaches, parameters))


def _at(data: Any, where: tuple[Array, ...]) -> Array:
    return np.asarray((data.tocsr() if sparse.issparse(data) else data)[where])
