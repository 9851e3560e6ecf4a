"""The dual function's value without a formula: the Lagrangian, minimised and verified."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.api.calls import solve, verify
from kktlab.api.problem import Problem
from kktlab.certify import Verdict
from kktlab.errors import InputError, SolverError, UnsupportedError
from kktlab.model import Builder, Constraint, Form, Solution, Statement, to_claim
from kktlab.model.affine import Affine
from kktlab.model.dual import split
from kktlab.model.numbers import EPS, Array
from kktlab.solvers import has_conic_form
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
