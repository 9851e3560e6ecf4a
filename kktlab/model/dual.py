"""Dual points of a form, and their translation to and from the user's multipliers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kktlab.functions.spectral import diagonals
from kktlab.model.form import ConeLinks, Constraint, Form
from kktlab.model.numbers import Array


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
    weighted_slopes: tuple[Array, ...]  # for each term: weight times slope
    known_values: Array  # over z: the function values whose slopes are known
    in_cones: Array  # the domain rows whose multipliers are part of known slopes

    @property
    def fixed_rows(self) -> Array:
        """The rows whose multipliers are not open."""
        return np.asarray(self.known_rows | self.in_cones)


def split(form: Form, multipliers: Mapping[str, Array]) -> Supplied:
    """From flat multipliers, by constraint name."""
    rows, known_rows = np.zeros(form.rows.size), np.zeros(form.rows.size, dtype=bool)
    weighted_slopes = tuple(np.zeros(term.shape) for term in form.terms)
    known_values = np.zeros(form.width, dtype=bool)
    in_cones = np.zeros(form.rows.size, dtype=bool)
    cones = form.cone_entries
    slopes = np.zeros(0 if cones is None else len(cones.row))
    for constraint in form.constraints:
        if constraint.name not in multipliers:
            continue
        flat, cone, span = multipliers[constraint.name], constraint.cone, constraint.span
        known_rows[span] = True
        if cone is None or cones is None:
            known_rows[span] = is_given = ~np.isnan(flat)
            rows[span] = np.where(is_given, flat, 0)
            continue
        own = -flat.reshape(cone.value.shape) / cone.factor
        rows[span] = _cone_row_multiplier(constraint, cone, own)
        slopes[cones.spans[constraint]] = own.ravel()
    if cones is not None:
        known_values[cones.values] = known_rows[cones.value_rows]
        in_cones[cones.domain_row[(cones.domain_row >= 0) & known_rows[cones.row]]] = True
        for number, entries, place in cones.places:
            weighted_slopes[number].ravel()[place] = slopes[entries]
    rows.flags.writeable = False
    return Supplied(rows, known_rows, weighted_slopes, known_values, in_cones)


def with_domains(form: Form, rows: Array, weighted_slopes: Sequence[Array]) -> list[Array]:
    """Each term's weighted slopes as a cone's user sees them: with its domain rows' multipliers."""
    total, cones = list(weighted_slopes), form.cone_entries
    if cones is not None and (cones.domain_row >= 0).any():
        on_domains = np.where(cones.domain_row >= 0, rows[cones.domain_row], 0)
        for number, entries, place in cones.places:
            total[number] = total[number].copy()
            total[number].ravel()[place] -= on_domains[entries]
    return total


def gather(form: Form, rows: Array, weighted_slopes: Sequence[Array]) -> dict[Constraint, Array]:
    """Flat multipliers for each constraint."""
    multipliers = {constraint: rows[constraint.span] for constraint in form.constraints}
    if (cones := form.cone_entries) is not None:
        slopes, weighted_slopes = rows[cones.row], with_domains(form, rows, weighted_slopes)
        for number, entries, place in cones.places:
            slopes[entries] = weighted_slopes[number].ravel()[place]
        flat = -slopes * cones.factor
        multipliers.update({constraint: flat[span] for constraint, span in cones.spans.items()})
    return multipliers


def _cone_row_multiplier(constraint: Constraint, cone: ConeLinks, slopes: Array) -> Array:
    if constraint.kind == "psd":
        return np.asarray(diagonals(slopes).sum(axis=1))
    if cone.power is not None:
        gauge = ((np.maximum(-slopes[:, :-1], 0) / cone.power) ** cone.power).prod(axis=1)
        return np.asarray(np.maximum(gauge, np.abs(slopes[:, -1])))
    return slopes[:, 0]
