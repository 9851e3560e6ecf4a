"""The size of a row or of the objective: its terms, with each variable as large as the largest.

`x >= 0` has no constant to compare a violation with, and its one term is the violation itself.
An infinite change, at a pole or by overflow, says nothing about units and counts as zero.
"""

from __future__ import annotations

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.primal import Point
from kktlab.model.numbers import Array, finite_or_zero

STEP = 1e-6  # a move by this share of the sizes shows a function's slope
# The objective's size is its change over a move by this share, which takes no constant to zero.
WHOLE = 0.9


class Magnitudes:
    def __init__(self, point: Point) -> None:
        self.point, self.form = point, point.form

    @cached_property
    def variables(self) -> Array:
        """Over `z`: the largest entry among the variables that each is connected to.

        The origin has no largest entry. So a size is at least the distance at which a constant
        starts to matter, or 1 if that is less.
        """
        form, magnitude = self.form, self.point.magnitude
        of_entry, of_row = form.components
        count, ones = 1 + max(of_entry.max(initial=0), of_row.max(initial=0)), np.ones(form.width)
        sizes, lengths = np.ones(count), form.row_lengths
        for limit in (form.lower, form.upper):
            constants = np.abs(limit - form.rows.const)
            np.fmin.at(sizes, of_row, np.where(constants > 0, constants / lengths, 1))
        for term in form.terms:
            if constant := np.abs(term.argument.const).sum():
                distance = constant / term.argument.linear(ones, np.abs).sum()
                np.fmin.at(sizes, of_entry[term.out], distance)
        np.maximum.at(sizes, of_entry, magnitude * ~form.computed)
        return np.where(form.computed, magnitude, sizes[of_entry])

    @cached_property
    def at_least(self) -> Array:
        """No more than `variables`, and quicker: the objective connects all that are in it."""
        magnitude, is_costly = self.point.magnitude, self.form.in_objective & ~self.form.computed
        return np.where(is_costly, magnitude[is_costly].max(initial=0), magnitude)

    def of_rows(self, variables: Array) -> Array:
        """A function counts with its value, and with its slope times its argument's size."""
        form, point = self.form, self.point
        sizes = form.rows.linear(variables, np.abs) + point.row_constants
        if not form.rows.uses(form.computed):
            return np.asarray(sizes)
        low, high = form.rows.enclose(*point.enclose(variables, STEP))
        change = np.where(point.rows < form.lower, high - point.rows, point.rows - low)
        return np.asarray(sizes + finite_or_zero(change) / STEP)

    @cached_property
    def row_sizes(self) -> Array:
        return self.of_rows(self.variables)

    @cached_property
    def of_objective(self) -> float:
        """A constant objective has no units to tighten anything by."""
        return self.objective_change(self.variables, WHOLE) if self.form.cost.any() else np.inf

    @cached_property
    def of_multipliers(self) -> Array:
        """The objective's size for each unit of a row's size."""
        return np.asarray(self.of_objective / np.where(self.row_sizes > 0, self.row_sizes, 1))

    def objective_change(self, variables: Array, share: float) -> float:
        """How far the objective can move when its variables and constants move by `share`."""
        form, z = self.form, self.point.z
        low, high = self.point.enclose(variables, share)
        change = np.maximum(finite_or_zero(high - z), finite_or_zero(z - low))
        return float(np.abs(form.cost) @ np.where(form.computed, change, share * variables))
