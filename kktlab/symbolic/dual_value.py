"""The dual function's value: by its formula, or by the Lagrangian minimised and verified."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from kktlab.api.calls import solve, verify
from kktlab.api.problem import Problem
from kktlab.certify import Verdict
from kktlab.errors import InputError, SolverError, UnsupportedError
from kktlab.model import Builder, Constraint, Form, Solution, Statement, to_claim
from kktlab.model.affine import Affine
from kktlab.model.dual import split
from kktlab.model.numbers import EPS, Array
from kktlab.solvers import has_conic_form
from kktlab.symbolic.elimination import ClosedForm
from kktlab.symbolic.explicit import compared, entries, explicit
from kktlab.symbolic.notation import Definite, Expr
from kktlab.symbolic.program import Program
from kktlab.symbolic.relaxation import (
    constraint_function,
    domain_rows,
    dualised,
    hold_in_dual_cone,
    restate,
    transpose_order,
)

# A solver's multipliers meet their equations to about this share of the terms, and no better.
# Taken strictly, the dual function of a linear program would be minus infinity at all of them.
EQUATION_TOL = EPS**0.5
ZERO = 1e-12  # an interior-point method comes no nearer to zero than this share of the terms


def numbers(values: Sequence[Expr]) -> Array:
    """NaN for what is not a real number."""
    for missing in sp.Tuple(*values).free_symbols:
        raise InputError(f"There is no value for {missing}.")
    found = np.array([complex(value) if value.is_finite else np.nan for value in values])
    return np.where(found.imag == 0, found.real, np.nan)


def value_in_symbols(program: Program, closed: ClosedForm | str, form: Callable[[], Form]) -> float:
    """At the multipliers among the program's data: by the formula, wherever that applies."""
    for name, symbol in program.multipliers.items():
        if symbol.name not in program.data:
            raise InputError(f"The dual function needs a multiplier for {name}.")
    for each in (each for each in program.restrictions if each.kind == "inequality"):
        if (numbers(entries(each.multiplier, each.limits, program)) < 0).any():
            raise InputError(f"The multiplier of {each.name} must be at least zero.")
    if isinstance(closed, str) or not all(_holds(r, program, 0.0) for r in closed.provided):
        return _searched_value(program, form())
    if closed.value == -sp.oo or not all(_holds(r, program, EQUATION_TOL) for r in closed.domain):
        return -np.inf
    (value,) = numbers([explicit(closed.value, program)])
    return _searched_value(program, form()) if np.isnan(value) else float(value)


def _holds(found: Expr, program: Program, slack: float) -> bool:
    """To within `slack` of the terms that are summed in each entry."""
    if isinstance(found, Definite):
        matrix = explicit(found.args[0], program)
        values = np.linalg.eigvalsh(numbers(list(matrix)).reshape(matrix.shape))
        floor = (EQUATION_TOL if found.strictly else -EQUATION_TOL) * np.abs(values).max()
        return bool(values[0] > floor if found.strictly else values[0] >= floor)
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


def _searched_value(program: Program, form: Form) -> float:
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


def dual_value(form: Form, multipliers: Mapping[Any, Any]) -> float:
    """`inf L`, as a checked lower bound that is tight to `verify`'s default tolerance."""
    if not form.convex:
        raise UnsupportedError(
            "The problem is not known to be convex, so a numerical minimum of its Lagrangian "
            "would bound nothing."
        )
    given = to_claim(form, Solution(dual=multipliers, status="infeasible")).multipliers
    parts, weights, sizes = [form.objective], [np.ones(1)], [np.ones(1)]
    for constraint in (each for each in dualised(form) if each.size):
        if constraint.name not in given:
            raise InputError(f"The dual function needs a multiplier for {constraint.name}.")
        weight, part = given[constraint.name], constraint_function(form, constraint)
        _require_dual_feasible(form, constraint, weight)
        if constraint.cone is None:
            part = part - _active_limit(form, constraint, weight)
        parts.append(part)
        weights.append((weight + weight[transpose_order(constraint)]) / 2)
        # The entries of one cone's multiplier share their error, so a zero among them is noisy.
        groups = np.abs(weight).reshape(constraint.size, -1)
        sizes.append(np.repeat(groups.max(axis=1), groups.shape[1]))

    def build(builder: Builder) -> Form:
        held = domain_rows(form)
        rows, *moved = restate(form, builder, [form.rows.take(held), *parts])
        builder.between("domain", rows, form.lower[held], form.upper[held], source="domain")
        whole, weight = Affine.stack(moved), np.concatenate(weights)
        cost = whole.adjoint(weight, np.zeros(builder.width))
        terms = whole.adjoint(np.concatenate(sizes), np.zeros(builder.width), np.abs)
        kept = np.flatnonzero(np.abs(cost) > EQUATION_TOL * terms)
        return builder.finish((Affine.select(kept) * cost[kept]).sum() + weight @ whole.const)

    lagrangian = Problem.from_statement(Statement(build))
    atol = ZERO * _size_at_origin(lagrangian.form)
    cert = verify(lagrangian, solve(lagrangian), atol=atol)
    # At the edge of the dual domain the minimisers form a ray, along which a tight solve drifts
    # until rounding swamps the value. One at the usual tolerances stops early enough.
    if has_conic_form(form) and cert.upper - cert.lower > cert.tol * abs(cert.lower) + atol:
        other = verify(lagrangian, solve(lagrangian, "CLARABEL"), atol=atol)
        cert = other if other.upper - other.lower < cert.upper - cert.lower else cert
    if cert.verdict is Verdict.UNBOUNDED:
        return -np.inf
    if not cert.upper - cert.lower <= cert.allowance:
        raise SolverError(
            f"The dual function could only be placed between {cert.lower:.9g} and "
            f"{cert.upper:.9g}. These multipliers may be at the edge of its domain."
        )
    return cert.lower


def proves_infeasible(form: Form, multipliers: Mapping[Any, Any]) -> bool:
    """Whether `sum(lambda g) + sum(mu h)` is positive everywhere, by more than rounding."""
    least = dual_value(replace(form, objective=Affine.constant([0.0])), multipliers)
    given = to_claim(form, Solution(dual=multipliers, status="infeasible")).multipliers
    constants = np.abs(form.rows.const) + np.abs(form.finite_limits).max(axis=0)
    return bool(least > EQUATION_TOL * np.abs(split(form, given).rows) @ constants)


def _size_at_origin(form: Form) -> float:
    """Of the objective's terms. A dual function passes through zero, where no error is relative."""
    with np.errstate(all="ignore"):
        terms = np.append(form.cost * form.evaluate(np.zeros(form.width)), form.objective.const)
    return float(np.abs(terms[np.isfinite(terms)]).sum())


def _active_limit(form: Form, constraint: Constraint, weight: Array) -> Array:
    """The upper limit where the multiplier is positive, the lower where negative, or zero."""
    limit = np.where(weight > 0, form.upper[constraint.span], form.lower[constraint.span])
    return np.where(weight == 0, 0, limit)


def _require_dual_feasible(form: Form, constraint: Constraint, weight: Array) -> None:
    """With multipliers of the wrong sign the Lagrangian need not be convex, and bounds nothing."""
    if constraint.cone is None:
        is_feasible = not np.isinf(_active_limit(form, constraint, weight)).any()
    else:
        builder, kind, power = Builder(), constraint.kind, constraint.cone.power
        values = builder.variable("multiplier", weight.shape)
        hold_in_dual_cone(builder, "cone", kind, values, constraint.size, power)
        cone = builder.finish(Affine.constant(0.0))
        with np.errstate(all="ignore"):
            rows = cone.rows(cone.evaluate(np.resize(weight, cone.width)))
        is_feasible = bool((rows <= EQUATION_TOL * np.abs(weight).max()).all())
    if not is_feasible:
        raise InputError(
            f"The multiplier of {constraint.name} is not dual feasible. An inequality's must be "
            "at least zero (zero where it has no limit), and a cone's must lie in the dual cone."
        )
