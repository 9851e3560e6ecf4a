"""Points: whether one is feasible, and the upper bound that a feasible one gives."""

from __future__ import annotations

import math

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.rounding import ROUNDING, noise
from kktlab.model import Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, Array, is_moderate, private

Interval = tuple[Array, Array]


class Point:
    """A point, evaluated from the problem's data. Its objective leaves out the constant term.

    Each argument is projected on its function's domain, which is a constraint like any other. A
    claimed point may also move by `radius` off a pole, where a function is infinite.
    """

    def __init__(self, form: Form, point: Array, radius: Array | None = None) -> None:
        self.form = form
        self.z = np.where(form.computed, 0.0, point) if form.terms else private(point)
        self.arguments, self._unprojected = [], []
        for term in form.terms:
            self._unprojected.append(term.argument(self.z))
            u = term.function.project(self._unprojected[-1].reshape(term.shape))
            if radius is not None:
                u = term.function.off_pole(u, term.argument.linear(radius, np.abs).reshape(u.shape))
            self.arguments.append(u)
            self.z[term.out] = term.function.value(u)
        self.rows = form.rows(self.z)

    @cached_property
    def magnitude(self) -> Array:
        return np.where(np.isfinite(self.z), np.abs(self.z), 0)

    @cached_property
    def objective(self) -> float:
        return float(self.form.variable_objective(self.z)[0])

    @cached_property
    def violation(self) -> Array:
        """By how much each row is beyond its limits; negative for its slack."""
        return _beyond(self.form, self.rows, self.rows)

    @cached_property
    def _broken_limit(self) -> Array:
        """The limit that each row is beyond; some finite number where it is beyond none."""
        lower, upper = self.form.finite_limits
        return upper if lower is upper else np.where(self.rows > upper, upper, lower)

    @cached_property
    def row_terms(self) -> Array:
        """How large the terms that each row compares are."""
        broken = np.abs(self._broken_limit) * (self.violation > 0)
        return np.asarray(self.form.rows.terms(self.magnitude) + broken)

    @cached_property
    def row_constants(self) -> Array:
        """The size of the constant in each row, on the side that it is beyond."""
        return np.asarray(np.abs(self._broken_limit - self.form.rows.const))

    @cached_property
    def _rounded(self) -> Interval:
        return self.enclose(self.magnitude, 0.0)

    @cached_property
    def objective_range(self) -> tuple[float, float]:
        """The objective, widened by the rounding error of computing it."""
        objective = self.form.variable_objective
        low, high = _widened(objective, objective.enclose(*self._rounded), self.magnitude, 0.0)
        return float(low[0]), float(high[0])

    @cached_property
    def worst_violation(self) -> Array:
        """The violation of each row if rounding has hidden as much as it can."""
        form = self.form
        if not (form.is_nested & form.computed).any():
            return np.asarray(self.violation + _noise_of(form.rows) * self.row_terms)
        low, high = _widened(form.rows, form.rows.enclose(*self._rounded), self.magnitude, 0.0)
        return _beyond(form, low, high)

    @property
    def row_rounding(self) -> Array:
        return np.asarray(self.worst_violation - self.violation)

    @cached_property
    def unmet(self) -> Array:
        """The rows that keep this point from counting as feasible.

        A linear row may be off by rounding. A curved row must hold with a margin, or exactly:
        where there is no interior, missing it by 1e-12 can gain 1e-6 in the objective.
        """
        form = self.form
        met = _at_most(self.violation, max(ROUNDING, _noise_of(form.rows)) * self.row_terms)
        if form.terms and form.rows.size:
            share = max(ROUNDING / _noise_of(form.rows), 1)
            met |= _at_most(self.violation, share * self.row_rounding)
            met = np.where(form.curved_rows, self.worst_violation <= 0, met)
        return ~met

    @cached_property
    def is_feasible(self) -> bool:
        """If so, the top of `objective_range` bounds the optimal value from above."""
        finite = np.isfinite(self.z).all() and np.isfinite(self.row_terms).all()
        return bool(finite and not self.unmet.any() and np.isfinite(self.objective_range).all())

    @cached_property
    def relative_violation(self) -> float:
        """The largest violation, as a share of its row's terms."""
        return self._share_of_terms(self.violation)

    @cached_property
    def backward_error(self) -> float:
        """The relative change to the data that makes a feasible point exactly so."""
        unseen = EPS * bool(self.form.terms)  # a function's rounding error is only estimated
        return min(max(self._share_of_terms(self.worst_violation), unseen), ROUNDING)

    def _share_of_terms(self, violation: Array) -> float:
        return float((violation / np.where(self.row_terms > 0, self.row_terms, 1)).max(initial=0))

    @property
    def poles(self) -> Array:
        """The function values that make the objective infinite, and not by overflow."""
        poles = ~np.isfinite(self.z) & (not math.isfinite(self.objective))
        for term in self.form.terms if poles.any() else ():
            poles[term.out] &= not term.function.is_finite_everywhere(term.shape[1])
        return np.asarray(poles)

    def enclose(self, sizes: Array, share: float) -> Interval:
        """Bounds on `z` when each argument moves by rounding, and by `share` of its terms with
        the variables as large as `sizes`."""
        low, high = self.z.copy(), self.z.copy()
        for term, u in zip(self.form.terms, self._unprojected, strict=True):
            is_nested = self.form.computed[term.argument.used].any()
            ends = term.argument.enclose(low, high) if is_nested else (u, u)
            least, most = _widened(term.argument, ends, sizes, share)
            least, most = term.function.enclose(least.reshape(term.shape), most.reshape(term.shape))
            error = noise(term.shape[1])
            least, most = least * (1 - error * np.sign(least)), most * (1 + error * np.sign(most))
            low[term.out] = np.where(np.isnan(least), -np.inf, least)
            high[term.out] = np.where(np.isnan(most), np.inf, most)
        return low, high


def _at_most(violation: Array, allowed: Array) -> Array:
    return np.asarray((violation <= 0) | ((violation <= allowed) & (allowed < np.inf)))


def _noise_of(rows: Affine) -> float:
    return noise(min(rows.stored, rows.width))


def _widened(rows: Affine, ends: Interval, sizes: Array, share: float) -> Interval:
    (low, high), spread = ends, (share + _noise_of(rows)) * rows.terms(sizes)
    return low - spread, high + spread


def _beyond(form: Form, low: Array, high: Array) -> Array:
    """`max(high - upper, lower - low)`, where an infinite limit is none and NaN is a violation."""
    if is_moderate(high) and (low is high or is_moderate(low)):
        above = high if form.is_standard else high - form.upper
        return np.asarray(above if form.is_one_sided else np.maximum(above, form.lower - low))
    above = np.where(form.upper < np.inf, high - form.upper, -np.inf)
    beyond = np.maximum(above, np.where(form.lower > -np.inf, form.lower - low, -np.inf))
    return np.where(np.isnan(beyond), np.inf, beyond)
