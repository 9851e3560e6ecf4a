"""Any solver that cvxpy has installed."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import partial
from importlib.metadata import requires
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.model.numbers import Array
from kktlab.solvers.answer import Answer
from kktlab.solvers.conic import Cone, ConicProgram
from kktlab.solvers.scs import INTERRUPTED
from kktlab.solvers.waiting import GRACE, wait_for

_TIME_OPTIONS = {"SCS": "time_limit_secs", "OSQP": "time_limit", "HIGHS": "time_limit"}
# Solvers that pip alone installs, but for which cvxpy declares no extra.
_PACKAGES = {"CPLEX": "cplex", "MPAX": "mpax", "SDPA": "sdpa-python"}


def installed() -> list[str]:
    return [name for name in cp.installed_solvers() if not name.endswith(("_BB", "_MI"))]


def solve(program: ConicProgram, name: str, time_limit: float | None, **options: Any) -> Answer:
    if name not in cp.installed_solvers():
        advice = _how_to_install(name) if name in cp.settings.SOLVERS else ""
        raise SolverError(
            f"The solver {name} is not installed. {advice}Installed: {', '.join(installed())}."
        )
    if time_limit is not None and name in _TIME_OPTIONS:
        options = {_TIME_OPTIONS[name]: time_limit, **options}
    v = cp.Variable(len(program.q))
    objective = program.q @ v
    if program.P.count_nonzero():
        objective += cp.quad_form(v, (program.P + program.P.T) / 4, assume_PSD=True)
    rows = sparse.csr_array(program.A)
    stated = [
        (cone, _constraints(cone, rows[span] @ v + program.b[span]))
        for cone, span in program.spans()
    ]
    constraints = [c for _, listed in stated for c in listed]
    if name == "OSQP":  # whatever its verbosity, it prints if no constraint is active
        constraints.append(0 * v[0] == 0)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    try:
        # Not `problem.solve`, which warns of inaccuracy: the status says that.
        data, chain, inverse = problem.get_problem_data(name, solver_opts=options)
        verbose = options.pop("verbose", False)
        work = partial(chain.solve_via_data, problem, data, False, verbose, options)
        raw = wait_for(work, time_limit and time_limit + GRACE, name)
        if name == "SCS" and raw["info"]["status_val"] == INTERRUPTED:
            raise KeyboardInterrupt
        found = chain.invert(raw, inverse)
    except (cp.SolverError, TypeError, ValueError) as error:
        raise SolverError(f"{name} could not solve the problem: {error}") from None
    status = found.status.removesuffix("_inaccurate")
    point = found.primal_vars.get(v.id) if found.primal_vars else None
    parts = [_multipliers(cone, listed, found.dual_vars or {}) for cone, listed in stated]
    known = [part for part in parts if part is not None]
    multipliers = np.concatenate([np.zeros(0), *known]) if len(known) == len(parts) else None
    answer = program.answer(status, None if point is None else np.ravel(point), multipliers)
    return replace(answer, inaccurate=status != found.status)


def _how_to_install(name: str) -> str:
    """cvxpy's own extras name each solver's package, and the versions that work with it."""
    marker = f'extra == "{name.lower().replace("_", "-")}"'
    listed = (line.lower().partition(";") for line in requires("cvxpy") or ())
    package = next((each for each, _, when in listed if marker in when), _PACKAGES.get(name))
    if package is None:
        return "See https://www.cvxpy.org/install/ for how to install it. "
    bare = re.split("[<>=~!]", package)[0]
    versions = package.removeprefix(bare)
    return f"Try: pip install {bare}{f' (cvxpy needs {versions})' if versions else ''}. "


def _triangle_to_square(width: int) -> Any:
    order = math.isqrt(2 * width)
    col, row = np.tril_indices(order)
    weight = np.where(row == col, 0.5, math.sqrt(0.5))
    places = (np.r_[row * order + col, col * order + row], np.tile(np.arange(width), 2))
    return sparse.csr_array((np.tile(weight, 2), places), shape=(order * order, width))


def _constraints(cone: Cone, rows: Any) -> list[Any]:
    if cone.kind in ("zero", "nonneg"):
        return [cp.Zero(-rows) if cone.kind == "zero" else cp.NonNeg(rows)]
    groups = cp.reshape(rows, (cone.count, cone.width), order="C")
    if cone.kind == "soc":
        return [cp.SOC(groups[:, 0], groups[:, 1:], axis=1)]
    if cone.kind == "psd":
        order, unfold = math.isqrt(2 * cone.width), _triangle_to_square(cone.width)
        return [cp.reshape(unfold @ groups[i], (order, order), "C") >> 0 for i in range(cone.count)]
    triple = (groups[:, 0], groups[:, 1], groups[:, 2])
    return [cp.ExpCone(*triple) if cone.kind == "exp" else cp.PowCone3D(*triple, cone.power)]


def _multipliers(cone: Cone, constraints: list[Any], found: dict[int, Any]) -> Array | None:
    if any(found.get(constraint.id) is None for constraint in constraints):
        return None
    for constraint in constraints:
        constraint.save_dual_value(found[constraint.id])
    if cone.kind == "psd":
        fold = _triangle_to_square(cone.width).T
        return np.concatenate([fold @ np.ravel(each.dual_value) for each in constraints])
    parts = [np.reshape(part.value, (cone.count, -1)) for part in constraints[0].dual_variables]
    return np.hstack(parts).ravel()
