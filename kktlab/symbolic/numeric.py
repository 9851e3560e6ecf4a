"""From derived formulas back to numbers: above all, the dual function's value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from kktlab.api.problem import Problem
from kktlab.errors import InputError
from kktlab.model import Form
from kktlab.model.numbers import Array
from kktlab.solvers import has_conic_form
from kktlab.symbolic.dual_value import EQUATION_TOL, dual_value
from kktlab.symbolic.elimination import ClosedForm
from kktlab.symbolic.explicit import compared, entries, explicit
from kktlab.symbolic.notation import Definite, Expr
from kktlab.symbolic.program import Program
from kktlab.symbolic.relaxation import dualised


def numbers(values: Sequence[Expr]) -> Array:
    """NaN for what is not a real number."""
    for missing in sp.Tuple(*values).free_symbols:
        raise InputError(f"There is no value for {missing}.")
    found = np.array([complex(value) if value.is_finite else np.nan for value in values])
    return np.where(found.imag == 0, found.real, np.nan)


def closed_value(program: Program, closed: ClosedForm) -> float | None:
    """At the multipliers among the program's data; None where the formula does not apply."""
    if not all(_holds(found, program, 0.0) for found in closed.provided):
        return None
    if closed.value == -sp.oo or not all(_holds(r, program, EQUATION_TOL) for r in closed.domain):
        return -np.inf
    (value,) = numbers([explicit(closed.value, program)])
    return None if np.isnan(value) else float(value)


def _holds(found: Expr, program: Program, slack: float) -> bool:
    """To within `slack` of the terms that are summed in each entry."""
    if isinstance(found, Definite):
        matrix = explicit(found.args[0], program)
        values = np.linalg.eigvalsh(numbers(list(matrix)).reshape(matrix.shape))
        floor = (EQUATION_TOL if found.args[1] else -EQUATION_TOL) * np.abs(values).max()
        return bool(values[0] > floor if found.args[1] else values[0] >= floor)
    multipliers = {symbol.name for symbol in program.multipliers.values()}
    unset = replace(program, data={k: v for k, v in program.data.items() if k not in multipliers})
    for left, right in compared(found, unset):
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
        zeros = {each.name: np.zeros(each.layout.shapes[0]) for each in dualised(whole)}
        return dual_value(whole, zeros)
    given = {}
    for each in dualised(form):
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
