"""From formulas back to problems that can be solved."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp

from kktlab.api.problem import Problem
from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.variables import declared_signs
from kktlab.symbolic.conditions import primal_feasibility
from kktlab.symbolic.explicit import compared, explicit, written_out
from kktlab.symbolic.notation import Applied, Expr
from kktlab.symbolic.program import Program, base_of
from kktlab.symbolic.substitution import require_values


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
            rows += [sign * (left - right) for left, right in compared(found, program)]
        if rows:
            (h if group[0].rel_op == "==" else g)[name] = rows if len(rows) > 1 else rows[0]
    return Problem(explicit(objective, program), g, h, maximize)


def wolfe_dual(program: Program) -> Problem | None:
    """Maximise `L` where its gradient is zero: the dual of a smooth and convex program."""
    if program.lagrangian.has(sp.Abs, sp.Max, sp.Min, Applied):
        return None
    program = written_out(program)
    sense = -1 if program.maximize else 1
    signed = program.inequalities
    equations = [each.expr for each in program.restrictions if each.kind == "equality"]
    # Each on its own, since the primal may be convex only where its constraints hold.
    parts = [sense * program.objective, *(each.expr for each in signed), *equations]
    parts += [-each for each in equations]
    if not all(Problem(part).form.convex for part in parts if part.free_symbols):
        return None
    g = {f"sign of {each.name}": -each.multiplier for each in signed}
    h = {f"stationarity in {x}": program.lagrangian.diff(x) for x in program.unknowns}
    return Problem(sense * program.lagrangian, g, h, not program.maximize)
