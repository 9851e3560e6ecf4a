"""The rows that are bounds on a variable, and their multipliers."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kktlab.model.form import Form
from kktlab.model.numbers import Array, sum_by


@dataclass(frozen=True, eq=False)
class Bounds:
    """The rows that hold one variable alone, as each variable's tightest two limits."""

    entries: tuple[Array, Array, Array]  # their rows, columns and coefficients
    is_bound: Array  # over the rows
    limits: Array  # (2, width): lower and upper
    rows: Array  # (2, width): the row that gives each limit, or -1
    coefficients: Array  # (2, width)

    @staticmethod
    def of(form: Form, is_held: Array | None = None) -> Bounds:
        """A row whose multiplier `is_held` does not count, so `with_net` leaves it alone."""
        rows, cols, vals = form.rows.singletons
        plain = ~form.computed[cols]
        if is_held is not None:
            plain &= ~is_held[rows]
            lower, upper = np.where(is_held, [[-np.inf], [np.inf]], [form.lower, form.upper])
            form = replace(form, lower=lower, upper=upper)
        rows, cols, vals = rows[plain], cols[plain], vals[plain]
        is_bound = np.zeros(form.rows.size, dtype=bool)
        is_bound[rows] = True
        limits = np.repeat([[-np.inf], [np.inf]], form.width, axis=1)
        source, coefficients = np.full((2, form.width), -1), np.ones((2, form.width))
        if not len(rows):
            return Bounds((rows, cols, vals), is_bound, limits, source, coefficients)
        ends, limits = form.bound_ends[:, plain], np.where(form.computed, limits, form.box)
        for side in (0, 1):
            tight = np.flatnonzero((ends[side] == limits[side, cols]) & np.isfinite(ends[side]))
            source[side, cols[tight]], coefficients[side, cols[tight]] = rows[tight], vals[tight]
        return Bounds((rows, cols, vals), is_bound, limits, source, coefficients)

    def net(self, form: Form, multipliers: Array) -> Array:
        """What the bounds' multipliers add to the gradient: negative at a lower limit."""
        rows, cols, vals = self.entries
        return sum_by(cols, multipliers[rows] * vals, form.width)

    def limit_for(self, net: Array) -> Array:
        return np.asarray(np.where(net > 0, self.limits[1], self.limits[0]))

    def with_net(self, multipliers: Array, net: Array) -> Array:
        """`multipliers`, with those of the bounds changed as little as will give `net`."""
        rows, cols, vals = self.entries
        if not len(rows):
            return multipliers
        parts = multipliers[rows] * vals
        before = [np.bincount(cols, np.maximum(sign * parts, 0), len(net)) for sign in (-1, 1)]
        opposed = np.minimum(*before)
        result = np.where(self.is_bound, 0, multipliers)
        for side, sign in enumerate((-1, 1)):
            after = sign * (opposed + np.maximum(sign * net, 0))
            own = sign * parts > 0
            share = sign * parts[own] / before[side][cols[own]]
            result[rows[own]] += share * after[cols[own]] / vals[own]
            fresh = np.flatnonzero((after != 0) & (before[side] == 0) & (self.rows[side] >= 0))
            result[self.rows[side, fresh]] += after[fresh] / self.coefficients[side, fresh]
        return result
