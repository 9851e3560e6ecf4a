"""From derived formulas back to numbers and to problems that can be solved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from kktlab.errors import InputError, UnsupportedError
from kktlab.model import Form, Solution, to_claim
from kktlab.numbers import Array, real_array
from kktlab.problem import Problem
from kktlab.solvers import has_conic_form
from kktlab.symbolic.conditions import primal_feasibility
from kktlab.symbolic.dual_value import CANCELLED, dual_value
from kktlab.symbolic.elimination import Closed
from kktlab.symbolic.explicit import entries, explicit, written_out
from kktlab.symbolic.lifting import sides_of
from kktlab.symbolic.notation import Applied, Definite, Expr, is_matrix, limits_of
from kktlab.symbolic.program import Program, base_of, declared_signs
from kktlab.symbolic.relaxation import priced


def require_values(program: Program) -> None:
    if program.parameters:
        listed = ", ".join(map(str, program.parameters))
        raise InputError(
            f"These parameters have no value: {listed}. Give them with .subs({{...}})."
        )


def _sides(found: Expr, program: Program) -> list[tuple[Expr, Expr]]:
    each = (entries(side, limits_of(found), program) for side in (found.lhs, found.rhs))
    return list(zip(*each, strict=True))


def primal_problem(program: Program) -> Problem:
    # The variables still carry the signs that were declared on them.
    implied = {name for x in program.unknowns for name in declared_signs(base_of(x))}
    owners = {symbol: name for name, symbol in program.multipliers.items() if name not in implied}
    relations: dict[str, list[Expr]] = {name: [] for name in owners.values()}
    for each in program.restrictions:
        if base_of(each.multiplier) in owners:
            relations[owners[base_of(each.multiplier)]].append(primal_feasibility(each))
    return to_problem(program, program.objective, relations, program.maximize)


def to_problem(
    program: Program, objective: Expr, relations: Mapping[str, list[Expr]], maximize: bool
) -> Problem:
    require_values(program)
    g: dict[str, Expr] = {}
    h: dict[str, Expr] = {}
    for name, group in relations.items():
        rows = []
        for found in group:
            if getattr(found, "rel_op", "!=") == "!=":
                raise UnsupportedError(f"The condition {found} cannot be stated as a constraint.")
            sign = -1 if ">" in found.rel_op else 1
            rows += [sign * (left - right) for left, right in _sides(found, program)]
        if rows:
            (h if group[0].rel_op == "==" else g)[name] = rows if len(rows) > 1 else rows[0]
    return Problem(explicit(objective, program), g, h, maximize)


def wolfe_dual(program: Program) -> Problem | None:
    """Maximise `L` where its gradient is zero: the dual of a smooth and convex program."""
    if program.lagrangian.has(sp.Abs, sp.Max, sp.Min, Applied):
        return None
    program = written_out(program)
    sense = -1 if program.maximize else 1
    signed = [each for each in program.restrictions if each.kind == "inequality"]
    equations = [each.expr for each in program.restrictions if each.kind == "equality"]
    # Each on its own, since the primal may be convex only where its constraints hold.
    parts = [sense * program.objective, *(each.expr for each in signed), *equations]
    parts += [-each for each in equations]
    if not all(Problem(part).form.convex for part in parts if part.free_symbols):
        return None
    g = {f"sign of {each.name}": -each.multiplier for each in signed}
    h = {f"stationarity in {x}": program.lagrangian.diff(x) for x in program.unknowns}
    return Problem(sense * program.lagrangian, g, h, not program.maximize)


def with_multipliers(program: Program, multipliers: Mapping[Any, Any]) -> Program:
    """The program with these, given by constraint name or by symbol, among its data."""
    return _with_arrays(program, program.multipliers, multipliers)


def with_point(program: Program, point: Mapping[Any, Any]) -> Program:
    return _with_arrays(program, {base_of(x).name: base_of(x) for x in program.unknowns}, point)


def _with_arrays(
    program: Program, symbols: Mapping[str, Expr], given: Mapping[Any, Any]
) -> Program:
    known = {symbol.name: symbol for symbol in symbols.values()} | dict(symbols)
    data = dict(program.data)
    for key, value in given.items():
        if str(key) not in known:
            raise InputError(f"{key} is none of {', '.join(symbols)}.")
        symbol, array = known[str(key)], real_array(value, f"The value of {key}")
        shape = [last - first + 1 for first, last in program.ranges.get(symbol.name, ())]
        shape = list(map(int, symbol.shape if is_matrix(symbol) else shape))
        if not (isinstance(symbol, sp.IndexedBase) and not shape):
            if array.size != np.prod(shape):
                raise InputError(
                    f"The value of {key} has shape {array.shape}, but needs {tuple(shape)}."
                )
            array = array.reshape(shape)
        data[symbol.name] = array
    return replace(program, data=data)


def lifted_values(form: Form, program: Program, solution: Solution) -> tuple[Any, Any]:
    """A solution's point and multipliers, as the symbols of the lifted form have them."""
    claim = to_claim(form, replace(solution, status="optimal" if solution.primal else "infeasible"))
    point = {}
    if claim.point is not None:
        spans = (variable.span for variable in form.variables)
        point = {x: claim.point[span] for x, span in zip(program.unknowns, spans, strict=True)}
    multipliers = {}
    for constraint in (each for each in priced(form) if each.name in claim.multipliers):
        for name, kind, rows, sign in sides_of(form, constraint):
            values = sign * claim.multipliers[constraint.name][rows]
            is_shared = constraint.kind == "range" and kind == "inequality"
            multipliers[name] = np.maximum(values, 0) if is_shared else values
    return point, multipliers


def numbers(values: Sequence[Expr]) -> Array:
    """NaN for what is not a real number."""
    for missing in sp.Tuple(*values).free_symbols:
        raise InputError(f"There is no value for {missing}.")
    found = np.array([complex(value) if value.is_finite else np.nan for value in values])
    return np.where(found.imag == 0, found.real, np.nan)


def closed_value(program: Program, closed: Closed) -> float | None:
    """At the multipliers among the program's data; None where the formula does not apply."""
    if not all(_holds(found, program, 0.0) for found in closed.provided):
        return None
    if closed.value == -sp.oo or not all(_holds(r, program, CANCELLED) for r in closed.domain):
        return -np.inf
    (value,) = numbers([explicit(closed.value, program)])
    return None if np.isnan(value) else float(value)


def _holds(found: Expr, program: Program, slack: float) -> bool:
    """To within `slack` of the terms that are summed in each entry."""
    if isinstance(found, Definite):
        matrix = explicit(found.args[0], program)
        values = np.linalg.eigvalsh(numbers(list(matrix)).reshape(matrix.shape))
        floor = (CANCELLED if found.args[1] else -CANCELLED) * values[-1]
        return bool(values[0] >= floor and values[-1] > 0)
    multipliers = {symbol.name for symbol in program.multipliers.values()}
    unset = replace(program, data={k: v for k, v in program.data.items() if k not in multipliers})
    for left, right in _sides(found, unset):
        summands = sp.Add.make_args(sp.expand_mul(left - right))
        terms = numbers([explicit(term, program) for term in summands])
        excess = terms.sum() * (-1 if ">" in found.rel_op else 1)
        allowed = slack * np.abs(terms).sum()
        tests = {"==": abs(excess) <= allowed, "!=": excess != 0, "<": excess < 0, ">": excess < 0}
        if not tests.get(found.rel_op, excess <= allowed):
            return False
    return True


def searched_value(program: Program, form: Form) -> float:
    """The dual function without a formula, at the multipliers among the program's data."""
    # The form may be convex only where the constraints hold, and the infimum looks everywhere.
    whole = Problem(explicit(program.lagrangian, program)).form
    if not (whole.convex and has_conic_form(form)):
        zeros = {each.name: np.zeros(each.layout.shapes[0]) for each in priced(whole)}
        return dual_value(whole, zeros)
    given = {}
    for each in priced(form):
        symbol = program.multipliers.get(each.name)
        if symbol is not None:
            given[each.name] = program.data[symbol.name].reshape(each.layout.shapes[0])
    return dual_value(form, given)


def require_multipliers(program: Program) -> None:
    for name, symbol in program.multipliers.items():
        if symbol.name not in program.data:
            raise InputError(f"The dual function needs a multiplier for {name}.")
    for each in (each for each in program.restrictions if each.kind == "inequality"):
        if (numbers(entries(each.multiplier, each.limits, program)) < 0).any():
            raise InputError(f"The multiplier of {each.name} must be at least zero.")
