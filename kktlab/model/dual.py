"""Dual points of a form, and their translation to and from the user's multipliers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kktlab.model.form import ConeLinks, Constraint, Form
from kktlab.numbers import Array


@dataclass(frozen=True, eq=False)
class Dual:
    """A multiplier for each row, and a slope (or point of tangency) for each function value.

    A function's own multiplier, its weight in the Lagrangian, follows from these.
    """

    rows: Array
    slopes: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class Supplied:
    """The part of a dual point that the user's multipliers fix."""

    rows: Array  # zero where not known
    known_rows: Array
    forces: tuple[Array, ...]  # for each term: weight times slope
    known_values: Array  # over z: the function values whose force is known
    in_cones: Array  # the domain rows whose multipliers are part of a known force


def split(form: Form, multipliers: Mapping[str, Array]) -> Supplied:
    """From flat multipliers, by constraint name."""
    rows, known_rows = np.zeros(form.rows.size), np.zeros(form.rows.size, dtype=bool)
    forces = tuple(np.zeros(term.shape) for term in form.terms)
    known_values = np.zeros(form.width, dtype=bool)
    in_cones = np.zeros(form.rows.size, dtype=bool)
    for constraint in form.constraints:
        if constraint.name not in multipliers:
            continue
        flat, cone = multipliers[constraint.name], constraint.cone
        known_rows[constraint.span] = True
        if cone is None:
            rows[constraint.span] = flat
            continue
        pulls = -flat.reshape(cone.value.shape) / cone.factor
        rows[constraint.span] = _cone_row_multiplier(constraint, cone, pulls)
        known_values[cone.value[cone.value >= 0]] = True
        in_cones[cone.domain_row[cone.domain_row >= 0]] = True
        for number, inside, place in _places(form, cone):
            forces[number][place] = pulls[inside]
    return Supplied(rows, known_rows, forces, known_values, in_cones)


def with_domains(form: Form, rows: Array, forces: Sequence[Array]) -> list[Array]:
    """Each term's forces, with the push of a cone's domain rows counted in, as its user sees it."""
    total = list(forces)
    for cone in (c.cone for c in form.constraints if c.cone and (c.cone.domain_row >= 0).any()):
        pushes = np.where(cone.domain_row >= 0, rows[cone.domain_row], 0)
        for number, inside, place in _places(form, cone):
            total[number] = (
                total[number].copy() if total[number] is forces[number] else total[number]
            )
            total[number][place] -= pushes[inside]
    return total


def gather(form: Form, rows: Array, forces: Sequence[Array]) -> dict[Constraint, Array]:
    """Flat multipliers for each constraint."""
    multipliers, forces = {}, with_domains(form, rows, forces)
    for constraint in form.constraints:
        own, cone = rows[constraint.span], constraint.cone
        if cone is None:
            multipliers[constraint] = own
            continue
        pulls = np.repeat(own[:, None], len(cone.factor), axis=1)
        for number, inside, place in _places(form, cone):
            pulls[inside] = forces[number][place]
        multipliers[constraint] = (-pulls * cone.factor).ravel()
    return multipliers


def _places(form: Form, cone: ConeLinks) -> list[tuple[int, Array, tuple[Array, Array]]]:
    """For each term that the cone uses: which of its entries, and where they stand in the term."""
    numbers = np.where(cone.value >= 0, form.owner[0, cone.value], -1)
    positions = np.broadcast_to(cone.position, numbers.shape)
    places = []
    for number in np.unique(numbers[numbers >= 0]):
        inside = numbers == number
        places.append((int(number), inside, (form.owner[1, cone.value[inside]], positions[inside])))
    return places


def _cone_row_multiplier(constraint: Constraint, cone: ConeLinks, pulls: Array) -> Array:
    if constraint.kind == "psd":
        return np.asarray(pulls[:, :: math.isqrt(pulls.shape[1]) + 1].sum(axis=1))
    if cone.power is not None:
        gauge = ((np.maximum(-pulls[:, :-1], 0) / cone.power) ** cone.power).prod(axis=1)
        return np.asarray(np.maximum(gauge, np.abs(pulls[:, -1])))
    return pulls[:, 0]
