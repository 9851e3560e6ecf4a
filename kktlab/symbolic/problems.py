"""From formulas back to problems that can be solved."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import sympy as sp

from kktlab.api.problem import Problem
from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.variables import declared_signs
from kktlab.model import Builder, Form, Statement, add_cone
from kktlab.symbolic.conditions import primal_feasibility
from kktlab.symbolic.explicit import compared, explicit, written_out
from kktlab.symbolic.notation import Applied, Definite, Expr
from kktlab.symbolic.program import Program, base_of
from kktlab.symbolic.relaxation import restate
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
    cones = {
        name for name, group in relations.items() if any(isinstance(r, Definite) for r in group)
    }
    for name, group in relations.items():
        if name in cones:
            h[name] = list(explicit(group[0].args[0], program))
            continue
        rows = []
        for found in group:
            if getattr(found, "rel_op", "!=") == "!=":
                raise UnsupportedError(f"The condition {found} cannot be stated as a constraint.")
            sign = -1 if ">" in found.rel_op else 1
            rows += [sign * (left - right) for left, right in compared(found, program)]
        if rows:
            (h if group[0].rel_op == "==" else g)[name] = rows if len(rows) > 1 else rows[0]
    problem = Problem(explicit(objective, program), g, h, maximize)
    return _with_semidefinite(problem, cones) if cones else problem


def _with_semidefinite(problem: Problem, names: set[str]) -> Problem:
    """The equations of these names list a matrix's entries; that is made semidefinite instead."""

    def build(builder: Builder) -> Form:
        form = problem.assemble(exact=builder.exact)
        spans = [np.arange(form.rows.size)[each.span] for each in form.constraints]
        objective, *parts = restate(form, builder, [form.objective, *map(form.rows.take, spans)])
        for each, span, rows in zip(form.constraints, spans, parts, strict=True):
            if each.name in names:
                add_cone(builder, each.name, "psd", rows - form.lower[span])
            else:
                lower, upper = form.lower[span], form.upper[span]
                builder.between(each.name, rows, lower, upper, source=each.source)
        objective = -objective if form.maximize else objective
        return builder.finish(objective, maximize=form.maximize, convex=form.convex)

    return Problem.from_statement(Statement(build))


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
