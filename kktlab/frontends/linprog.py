"""The arguments and results of `scipy.optimize.linprog` and `milp`, which both call HiGHS."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import optimize

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import matrices
from kktlab.frontends.program import INFINITY
from kktlab.model import Solution, Statement
from kktlab.model.numbers import Array, real_array

_STATUSES = {0: "optimal", 2: "infeasible", 3: "unbounded"}
_MARGINALS = {"A_ub": "ineqlin", "A_eq": "eqlin", "lb": "lower", "ub": "upper"}
_UNSUPPORTED_KINDS = {2: "semi-continuous", 3: "semi-integer"}


def from_linprog(result: Mapping[str, Any], call: Mapping[str, Any]) -> tuple[Statement, Solution]:
    bounds = call.get("bounds")
    is_default = bounds is None or (
        not isinstance(bounds, optimize.Bounds) and not np.array(bounds, dtype=object).size
    )
    statement = _statement(call, (0, None) if is_default else bounds, {})
    # With integers HiGHS finds no multipliers, and scipy reports zeros in their place.
    dual = {
        name: marginals if name == "lb" else -marginals
        for name, key in ({} if np.any(call.get("integrality")) else _MARGINALS).items()
        if (marginals := result.get(key, {}).get("marginals")) is not None and np.size(marginals)
    }
    return statement, _solution(result, dual, "linprog")


def from_milp(result: Mapping[str, Any], call: Mapping[str, Any]) -> tuple[Statement, Solution]:
    given = call.get("bounds")
    bounds = (0, None) if given is None else _as_instance(optimize.Bounds, given, "bounds")
    ranges = {}
    for number, each in enumerate(_listed(call.get("constraints") or ())):
        name = f"constraints[{number}]"
        constraint = _as_instance(optimize.LinearConstraint, each, name)
        ranges[name] = constraint.A, constraint.lb, constraint.ub
    return _statement(call, bounds, ranges), _solution(result, {}, "milp")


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


def _as_instance(kind: type, given: Any, name: str) -> Any:
    """`milp` takes the tuple of an object's arguments in place of the object."""
    try:
        return given if isinstance(given, kind) else kind(*given)
    except (TypeError, ValueError) as error:
        message = f"{name} must be a {kind.__name__} or a tuple of its arguments: {error}"
        raise InputError(message) from None


def _listed(constraints: Any) -> list[Any]:
    """As in `milp`, three items are one constraint `(A, lb, ub)` if they can be."""
    if not isinstance(constraints, list | tuple):
        return [constraints]
    if len(constraints) == 3:
        with suppress(TypeError, ValueError):
            return [optimize.LinearConstraint(*constraints)]
    return list(constraints)


def _statement(call: Mapping[str, Any], bounds: Any, ranges: matrices.Ranges) -> Statement:
    c = real_array(call["c"], "c").squeeze()
    low, high = limits_of(bounds, c.size)
    integer = _integers(call.get("integrality"), c.size)
    return matrices.statement({**call, "q": c, "lb": low, "ub": high}, ranges, INFINITY, integer)


def _integers(integrality: Any, n: int) -> Array | None:
    if integrality is None or not np.size(integrality):
        return None
    kinds = matrices.real_vector(np.squeeze(integrality), "integrality", n)
    for index in np.flatnonzero((kinds != 0) & (kinds != 1))[:1]:
        if kinds[index] not in _UNSUPPORTED_KINDS:
            raise InputError(f"integrality must hold 0, 1, 2 or 3, but holds {kinds[index]:g}.")
        raise UnsupportedError(
            f"integrality makes x[{index}] {_UNSUPPORTED_KINDS[kinds[index]]}, which kktlab cannot "
            "check. State it with a binary variable z, as lb * z <= x <= ub * z."
        )
    return np.asarray(kinds == 1) if kinds.any() else None


def _solution(result: Mapping[str, Any], dual: dict[str, Array], solver: str) -> Solution:
    status = _STATUSES.get(result.get("status", 0), "unknown")
    if result.get("x") is None and status in ("optimal", "unknown"):
        if "unbounded or infeasible" not in str(result.get("message")):
            raise InputError(f"The result has no point to check: {result.get('message')}")
        status = "infeasible_or_unbounded"
    if status not in ("optimal", "unknown"):
        return Solution(status=status, solver=solver)
    return Solution({"x": result["x"]}, dual, status, result.get("fun"), solver)
