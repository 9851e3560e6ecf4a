"""The arguments and results of `scipy.optimize.linprog`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import matrices
from kktlab.model import Solution, Statement
from kktlab.model.numbers import Array, real_array

_STATUSES = {0: "optimal", 2: "infeasible", 3: "unbounded"}
_MARGINALS = {
    "A_ub": ("ineqlin", -1),
    "A_eq": ("eqlin", -1),
    "lb": ("lower", 1),
    "ub": ("upper", -1),
}


def from_linprog(result: Mapping[str, Any], call: Mapping[str, Any]) -> tuple[Statement, Solution]:
    if np.any(call.get("integrality")):
        raise UnsupportedError(
            "integrality makes some variables integers, and the KKT conditions are for continuous "
            "ones. Leave it out of both calls to check the relaxation."
        )
    c = real_array(call["c"], "c").squeeze()
    bounds = call.get("bounds")
    is_default = bounds is None or (
        not isinstance(bounds, optimize.Bounds) and not np.array(bounds, dtype=object).size
    )
    low, high = limits_of((0, None) if is_default else bounds, c.size)
    systems = {key: call.get(key) for key in ("A_ub", "b_ub", "A_eq", "b_eq")}
    statement = matrices.statement(None, c, **systems, lb=low, ub=high)
    status = _STATUSES.get(result.get("status", 0), "unknown")
    if result.get("x") is None and status in ("optimal", "unknown"):
        if "unbounded or infeasible" not in str(result.get("message")):
            raise InputError(f"The result has no point to check: {result.get('message')}")
        status = "infeasible_or_unbounded"
    if status not in ("optimal", "unknown"):
        return statement, Solution(status=status, solver="linprog")
    marginals = {
        name: (result.get(key, {}).get("marginals"), sign)
        for name, (key, sign) in _MARGINALS.items()
    }
    dual = {name: sign * m for name, (m, sign) in marginals.items() if m is not None and np.size(m)}
    return statement, Solution({"x": result["x"]}, dual, status, result.get("fun"), "linprog")


def limits_of(bounds: Any, n: int) -> tuple[Array, Array]:
    """From `Bounds`, one pair for all variables, or a pair for each. None is no limit."""
    if isinstance(bounds, optimize.Bounds):
        bounds = np.stack(np.broadcast_arrays(bounds.lb, bounds.ub), axis=-1)
    try:
        pairs = np.array(bounds if isinstance(bounds, np.ndarray) else list(bounds), dtype=float)
        pairs = np.broadcast_to(pairs.ravel() if pairs.size == 2 else pairs, (n, 2))
    except (TypeError, ValueError):
        raise InputError(f"bounds must be a Bounds, or {n} pairs (lower, upper).") from None
    low, high = np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T
    return low, high
