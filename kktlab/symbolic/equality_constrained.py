"""The solution at symbolic sizes, for equations alone: maximise the dual, and substitute back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from kktlab.symbolic import indices, matrices
from kktlab.symbolic.cases import Case
from kktlab.symbolic.dual_check import checked_closed_form
from kktlab.symbolic.elimination import ClosedForm
from kktlab.symbolic.notation import ENTRIES, Expr, Inner, is_matrix, mentions
from kktlab.symbolic.program import Program, base_of


def solve_through_dual(program: Program, closed: ClosedForm | str) -> Case | None:
    """None unless `L` has a formula for its minimiser, and the dual function for its maximiser."""
    multipliers = tuple(program.multipliers.values())
    if program.inequalities or isinstance(closed, str) or not _is_attained(program, closed):
        return None
    dual = Program(closed.value, True, multipliers, ranges=program.ranges)
    dual = replace(dual, data=program.data, symmetric=program.symmetric)
    best = checked_closed_form(dual) if multipliers else ClosedForm(-closed.value)
    if isinstance(best, str) or not _is_attained(dual, best):
        return None
    if any(mentions(r, multiplier) for r in closed.provided for multiplier in multipliers):
        return None
    # Each equation is written in the unknowns of those that follow it.
    values: dict[Expr, Expr] = {}
    for equation in reversed([*closed.minimiser.values(), *best.minimiser.values()]):
        values = {equation.lhs: substituted(program, equation.rhs, values)} | values
    objective = best.value if program.maximize else -best.value
    if requires := tuple(dict.fromkeys((*closed.provided, *best.provided))):
        return Case((), "conditional", "kept where", values, objective, requires)
    return Case((), "kept", "every condition holds", values, objective)


def _is_attained(program: Program, closed: ClosedForm) -> bool:
    return not (closed.domain or closed.inexact) and len(closed.minimiser) == len(program.unknowns)


def substituted(program: Program, expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """With values for scalars, matrices and entries with free indices, and multiplied out."""
    by_name = {base_of(unknown).name: unknown for unknown in values}

    def entry(node: Expr) -> Expr:
        unknown, place = by_name[base_of(node).name], indices.subscripts(node)
        if not is_matrix(unknown):
            own = indices.subscripts(unknown)
            return indices.fresh(values[unknown]).xreplace(dict(zip(own, place, strict=True)))
        if isinstance(node, sp.Indexed):
            return MatrixElement(values[unknown], place[0] - program.ranges[unknown.name][0][0], 0)
        return MatrixElement(values[unknown], *node.args[1:])

    entries = {node: entry(node) for node in expr.atoms(*ENTRIES) if str(base_of(node)) in by_name}
    expr = expr.xreplace({**values, **entries})
    expr = expr.replace(Inner, lambda matrix: matrices.trace(matrix, program.symmetric))
    if is_matrix(expr):
        return matrices.assemble(matrices.polynomial(expr, program.symmetric), expr.shape)
    return program.letters.name_sums(expr)
