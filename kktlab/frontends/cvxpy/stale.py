"""Which parameters have changed since a solve. This names a cause; no verdict rests on it.

cvxpy keeps no old values, but its solvers keep their last data or answer for a warm start.
"""

from __future__ import annotations

import copy
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.frontends.cvxpy.constants import stored_value
from kktlab.frontends.cvxpy.graph import Node, leaves, roots_of
from kktlab.model.numbers import EPS, Array, dense, is_explicit

Places = dict[str, tuple[Array, ...]]  # by array of the solver's data: entries that have changed
RESIDUAL_MARGIN = 100  # solvers scale their residuals in their own ways; this covers them


def stale_parameters(problem: Any) -> list[str]:
    """The parameters that reach data which has changed, or an objective whose value has."""
    parameters = leaves(roots_of(problem), "Parameter") if problem.status else []
    if not parameters or any(stored_value(each) is None for each in parameters):
        return []
    changed = _in_changed_data(problem, parameters)
    if not changed and _objective_moved(problem):
        changed = leaves([problem.objective.expr], "Parameter")
    return [parameter.name() for parameter in changed]


def _objective_moved(problem: Any) -> bool:
    """Whether the objective, at the solver's own point, is no longer the stored value."""
    solved = problem.solution.primal_vars
    for variable in problem.variables():
        then, now = solved.get(variable.id), stored_value(variable)
        if then is None or now is None or not np.array_equal(dense(then).flat, dense(now).flat):
            return False
    with np.errstate(all="ignore"):
        return bool(abs(problem.objective.value - problem.value) > 16 * EPS * abs(problem.value))


def _in_changed_data(problem: Any, parameters: list[Node]) -> list[Node]:
    """A NaN in a parameter's place shows which entries of the solver's data it reaches."""
    program, chain = problem._cache.param_prog, problem._cache.solving_chain
    kept = problem._solver_cache.get(chain.solver.name()) if chain else None
    if program is None or kept is None:
        return []

    def data(blank: Node = None) -> dict[str, Any]:
        twin = copy.copy(program)
        twin.id_to_param = dict(program.id_to_param)
        if blank is not None:
            twin.id_to_param[blank.id] = SimpleNamespace(value=np.full(blank.shape, np.nan))
        return dict(chain.solver.apply(twin)[0])

    def reaches(parameter: Node) -> bool:
        marked = data(parameter)
        if "rows" in places:
            slack = _slack(marked, np.ones(marked["A"].shape[1]))
            return bool(np.isnan(slack[places["rows"]]).any())
        return any(np.isnan(_at(marked[key], where)).any() for key, where in places.items())

    if isinstance(kept, tuple) and isinstance(kept[1], dict):
        places = _differences(kept[1], data())
    elif problem.status == "optimal" and chain.solver.name() in ("CLARABEL", "SCS"):
        places = _rows_that_no_longer_fit(kept, data())
    else:
        return []
    return [p for p in parameters if places and p.id in program.id_to_param and reaches(p)]


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Places:
    places = {
        key: (old[key] != array).nonzero()
        for key, array in new.items()
        if is_explicit(array) and getattr(old.get(key), "shape", None) == array.shape
    }
    return {key: where for key, where in places.items() if where[0].size}


def _rows_that_no_longer_fit(kept: Any, data: dict[str, Any]) -> Places:
    """The rows where `A x + s = b` is off by far more than the solver said it was."""
    if isinstance(kept, dict):
        x, s, reported = kept["x"], kept["s"], kept["info"]["res_pri"]
    else:
        answer = kept.get_solution()
        x, s, reported = np.array(answer.x), np.array(answer.s), answer.r_prim
    if data["A"].shape != (len(s), len(x)):
        return {}
    # A row with an infinite limit has no slack to compare.
    error = np.where(np.isfinite(data["b"]), np.abs(_slack(data, x) - s), 0)
    size = 1 + np.linalg.norm(x) + np.abs(data["A"]) @ np.abs(x) + np.abs(s)
    where = np.nonzero(error > RESIDUAL_MARGIN * (reported + EPS) * size)
    return {"rows": where} if where[0].size else {}


def _slack(data: dict[str, Any], x: Array) -> Array:
    return np.asarray(data["b"] - data["A"] @ x)


def _at(data: Any, where: tuple[Array, ...]) -> Array:
    return np.asarray((data.tocsr() if sparse.issparse(data) else data)[where])
