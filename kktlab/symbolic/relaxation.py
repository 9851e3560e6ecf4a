"""A numeric problem with its constraints set loose, from which its duals are made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.affine import Affine
from kktlab.api import solve, verify
from kktlab.certify import Verdict
from kktlab.errors import InputError, SolverError, UnsupportedError
from kktlab.model import Builder, Constraint, Form, Solution, Statement, add_cone, to_claim
from kktlab.numbers import EPS, Array
from kktlab.problem import Problem
from kktlab.solvers import has_conic_form

# A solver's multipliers meet their equations to about this share of the terms, and no better.
# Taken strictly, the dual function of a linear program would be minus infinity at all of them.
CANCELLED = EPS**0.5


def priced(form: Form) -> list[Constraint]:
    """The constraints that have multipliers. A function's domain has none."""
    return [constraint for constraint in form.constraints if constraint.source != "domain"]


def unpriced(form: Form) -> Array:
    """The rows that stay as constraints: domains, and what a rewritten function brought along."""
    kept = form.rows_from("domain")
    for constraint in priced(form):
        if constraint.cone is not None:  # the cone's multiplier covers its function's domain
            kept[constraint.cone.domain_row[constraint.cone.domain_row >= 0]] = False
    return np.flatnonzero(kept)


def paired(form: Form, constraint: Constraint) -> Affine:
    """What the Lagrangian multiplies by the constraint's multiplier, before any limits."""
    rows = form.rows.take(np.arange(constraint.start, constraint.start + constraint.size))
    cone = constraint.cone
    if cone is None:
        return rows
    value = cone.value.ravel()
    position, factor = (np.tile(each, constraint.size) for each in (cone.position, cone.factor))
    pieces = []
    for number in np.unique(form.owner[0, value[value >= 0]]):
        term = form.terms[number]
        places = np.flatnonzero((value >= 0) & (form.owner[0, value] == number))
        source = form.owner[1, value[places]] * term.shape[1] + position[places]
        pieces.append(term.argument.take(source).sum_into(places, len(value)))
    if (value < 0).any():  # that argument is the cone's row, less the row's one function
        direct = (rows - Affine.select(cone.value.max(axis=1))) if (value >= 0).any() else rows
        pieces.append(direct.merge().sum_into(np.flatnonzero(value < 0), len(value)))
    return -Affine.total(pieces) * np.asarray(1 / factor)


def needed(form: Form, maps: Sequence[Affine]) -> Array:
    """The entries of `z` that these maps depend on."""
    marked = np.zeros(form.width, dtype=bool)
    for each in maps:
        marked[each.used] = True
    for term in reversed(form.terms):
        groups = np.repeat(marked[term.out], term.shape[1])
        marked[_rows(term.argument, groups).used] = True
    return marked


def _rows(affine: Affine, marked: Array) -> Affine:
    return affine.take(np.flatnonzero(marked))


def restate(form: Form, builder: Builder, maps: Sequence[Affine]) -> list[Affine]:
    """The same maps in a new problem, which gets the variables and the functions they need."""
    column = np.full(form.width, -1)

    def moved(affine: Affine) -> Affine:
        blocks = tuple(replace(block, cols=column[block.cols]) for block in affine.blocks)
        return Affine(affine.const, affine.rows, column[affine.cols], affine.vals, blocks)

    for variable in form.variables:
        column[variable.span] = builder.variable(variable.name, (variable.layout.size,)).cols
    is_needed = needed(form, maps)
    for term in form.terms:
        out = term.out[is_needed[term.out]]
        if len(out):
            argument = _rows(term.argument, np.repeat(is_needed[term.out], term.shape[1]))
            column[out] = builder.apply(term.function, moved(argument), len(out)).cols
    return list(map(moved, maps))


def hold_in_dual_cone(
    builder: Builder, name: str, kind: str, values: Affine, count: int, power: Array | None
) -> None:
    if kind == "exp":
        order = np.arange(values.size).reshape(count, 3)[:, [1, 0, 2]]
        values = values.take(order.ravel()) * np.tile([-1.0, -1.0, np.e], count)
    elif power is not None:
        values = values * (1 / np.c_[power, np.ones(count)]).ravel()
    add_cone(builder, name, kind, values, count, power=power)


def dual_value(form: Form, multipliers: Mapping[Any, Any]) -> float:
    """`inf L`, as a checked lower bound that is tight to `verify`'s default tolerance."""
    if not form.convex:
        raise UnsupportedError(
            "The problem is not known to be convex, so a numerical minimum of its Lagrangian "
            "would bound nothing."
        )
    given = to_claim(form, Solution(dual=multipliers, status="infeasible")).multipliers
    constraints = priced(form)
    for constraint in constraints:
        if constraint.name not in given and constraint.size:
            raise InputError(f"The dual function needs a multiplier for {constraint.name}.")
    parts, weights, sizes, held = [form.objective], [np.ones(1)], [np.ones(1)], unpriced(form)
    for constraint in (constraint for constraint in constraints if constraint.size):
        weight, part = given[constraint.name], paired(form, constraint)
        _require_admissible(form, constraint, weight)
        if constraint.cone is None:
            limit = np.where(weight > 0, form.upper[constraint.span], form.lower[constraint.span])
            part = part - np.where(weight == 0, 0, limit)
        parts.append(part)
        weights.append(_symmetrised(constraint, weight))
        # The entries of one cone's multiplier share their error, so a zero among them is noisy.
        groups = np.abs(weight).reshape(constraint.size, -1)
        sizes.append(np.repeat(groups.max(axis=1), groups.shape[1]))

    def build(builder: Builder) -> Form:
        rows, *moved = restate(form, builder, [form.rows.take(held), *parts])
        builder.between("domain", rows, form.lower[held], form.upper[held], source="domain")
        whole, weight = Affine.stack(moved), np.concatenate(weights)
        cost = whole.adjoint(weight, np.zeros(builder.width))
        terms = whole.adjoint(np.concatenate(sizes), np.zeros(builder.width), np.abs)
        kept = np.flatnonzero(np.abs(cost) > CANCELLED * terms)
        return builder.finish((Affine.select(kept) * cost[kept]).sum() + weight @ whole.const)

    lagrangian = Problem.from_statement(Statement(build))
    cert = verify(lagrangian, solve(lagrangian))
    # At the edge of the dual domain the minimisers form a ray, along which a tight solve drifts
    # until rounding swamps the value. One at the usual tolerances stops early enough.
    if has_conic_form(form) and cert.upper - cert.lower > cert.tol * abs(cert.lower):
        other = verify(lagrangian, solve(lagrangian, "CLARABEL"))
        cert = other if other.upper - other.lower < cert.upper - cert.lower else cert
    if cert.verdict is Verdict.UNBOUNDED:
        return -np.inf
    if not cert.upper - cert.lower <= cert.allowance:
        raise SolverError(
            f"The dual function could only be placed between {cert.lower:.9g} and "
            f"{cert.upper:.9g}. These multipliers may be at the edge of its domain."
        )
    return cert.lower


def _symmetrised(constraint: Constraint, weight: Array) -> Array:
    if constraint.kind != "psd":
        return weight
    order = round((len(weight) / constraint.size) ** 0.5)
    matrices = weight.reshape(-1, order, order)
    return np.asarray((matrices + matrices.transpose(0, 2, 1)).ravel() / 2)


def _require_admissible(form: Form, constraint: Constraint, weight: Array) -> None:
    """With multipliers of the wrong sign the Lagrangian need not be convex, and bounds nothing."""
    if constraint.cone is None:
        limit = np.where(weight > 0, form.upper[constraint.span], form.lower[constraint.span])
        is_admissible = not np.isinf(limit[weight != 0]).any()
    else:
        builder, kind, power = Builder(), constraint.kind, constraint.cone.power
        values = builder.variable("multiplier", weight.shape)
        hold_in_dual_cone(builder, "cone", kind, values, constraint.size, power)
        cone = builder.finish(Affine.constant(0.0))
        with np.errstate(all="ignore"):
            rows = cone.rows(cone.evaluate(np.resize(weight, cone.width)))
        is_admissible = bool((rows <= CANCELLED * np.abs(weight).max()).all())
    if not is_admissible:
        raise InputError(
            f"The multiplier of {constraint.name} is not dual feasible. An inequality's must be "
            "at least zero (zero where it has no limit), and a cone's must lie in the dual cone."
        )
