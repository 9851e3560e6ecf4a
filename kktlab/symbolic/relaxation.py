"""The Lagrangian relaxation of a numeric problem, from which its duals are made."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kktlab.model import Builder, Constraint, Form, add_cone
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array


def dualised(form: Form) -> list[Constraint]:
    """The constraints that have multipliers. A function's domain has none."""
    return [constraint for constraint in form.constraints if constraint.source != "domain"]


def domain_rows(form: Form) -> Array:
    """The rows that stay as constraints: domains, and what a rewritten function brought along."""
    kept = form.rows_from("domain")
    for constraint in dualised(form):
        if constraint.cone is not None:  # the cone's multiplier covers its function's domain
            kept[constraint.cone.domain_row[constraint.cone.domain_row >= 0]] = False
    return np.flatnonzero(kept)


def constraint_function(form: Form, constraint: Constraint) -> Affine:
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


def transpose_order(constraint: Constraint) -> Array:
    """For each entry of a multiplier, its place in the transpose; only a psd cone's moves."""
    places = np.arange(constraint.layout.size)
    if constraint.kind != "psd":
        return places
    order = math.isqrt(len(places) // constraint.size)
    return places.reshape(-1, order, order).transpose(0, 2, 1).ravel()


def needed(form: Form, maps: Sequence[Affine]) -> Array:
    """The entries of `z` that these maps depend on."""
    marked = np.zeros(form.width, dtype=bool)
    for each in maps:
        marked[each.used] = True
    for term in reversed(form.terms):
        groups = np.repeat(marked[term.out], term.shape[1])
        marked[term.argument.take(np.flatnonzero(groups)).used] = True
    return marked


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
            groups = np.repeat(is_needed[term.out], term.shape[1])
            argument = term.argument.take(np.flatnonzero(groups))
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
