"""Points: whether one is feasible, and the upper bound that a feasible one gives."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from propcache import cached_property

from kktlab.certify.tolerances import OWN_SHARE, RAY_ROUNDING, ROUNDING, SIZE_BESIDE_CONSTANT, noise
from kktlab.model import Form
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, Array, is_moderate, private

Interval = tuple[Array, Array]


class Point:
    """A point, evaluated from the problem's data. A claim has some `leeway` to leave a pole."""

    def __init__(
        self, form: Form, point: Array, rounding: float = ROUNDING, leeway: Array | None = None
    ) -> None:
        self.form, self.rounding = form, rounding
        self.z = np.where(form.computed, 0.0, point) if form.terms else private(point)
        self.arguments, self._unprojected = [], []
        for term in form.terms:
            self._unprojected.append(term.argument(self.z))
            u = term.function.project(self._unprojected[-1].reshape(term.shape))
            if leeway is not None:
                u = term.function.off_pole(u, term.argument.linear(leeway, np.abs).reshape(u.shape))
            self.arguments.append(u)
            self.z[term.out] = term.function.value(u)
        self.rows = form.rows(self.z)

    @cached_property
    def magnitude(self) -> Array:
        return np.where(np.isfinite(self.z), np.abs(self.z), 0)

    @cached_property
    def objective(self) -> float:
        return float(self.form.objective(self.z)[0])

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

    # ------------------------------------------------- as evidence: to rounding

    @cached_property
    def _rounded(self) -> Interval:
        return self._enclose(self.magnitude, 0.0)

    @cached_property
    def objective_range(self) -> tuple[float, float]:
        """The objective, widened by the rounding error of computing it."""
        objective = self.form.objective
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

    @cached_property
    def unmet(self) -> Array:
        """The rows that keep this point from being a witness.

        A linear row may be off by rounding. A curved row must hold with a margin, or exactly:
        where there is no interior, missing it by 1e-12 can gain 1e-6 in the objective.
        """
        form = self.form
        met = _at_most(self.violation, self.rounding * self.row_terms)
        if form.terms and form.rows.size:
            margin = (self.worst_violation - self.violation) * (self.rounding / noise(form.width))
            met |= _at_most(self.violation, margin)
            met = np.where(form.curved_rows, self.worst_violation <= 0, met)
        # Among huge entries a whole constant looks like rounding. It is not, unless it is itself.
        constant = np.abs(self._broken_limit - form.rows.const)
        is_lost = (self.violation > OWN_SHARE * constant) & (
            constant > RAY_ROUNDING * self.row_terms
        )
        return np.asarray(~met | is_lost)

    @cached_property
    def is_witness(self) -> bool:
        finite = np.isfinite(self.z).all() and np.isfinite(self.row_terms).all()
        return bool(finite and not self.unmet.any() and np.isfinite(self.objective_range).all())

    @cached_property
    def breach(self) -> float:
        """The largest violation, as a share of its row's terms."""
        return self._share_of_terms(self.violation)

    @cached_property
    def reliance(self) -> float:
        """The relative change to the data that makes a witness exactly feasible."""
        unseen = EPS * bool(self.form.terms)  # a function's rounding error is only estimated
        return min(max(self._share_of_terms(self.worst_violation), unseen), self.rounding)

    def _share_of_terms(self, violation: Array) -> float:
        return float((violation / np.where(self.row_terms > 0, self.row_terms, 1)).max(initial=0))

    # ------------------------------------------------------ as a claim: to `tol`

    @cached_property
    def claimed_range(self) -> tuple[float, float]:
        """As `objective_range`; but beside a pole, rounding is part of projecting on the domain."""
        low, high = self.objective_range
        if high == np.inf and self.arguments_touch_pole:
            return min(low, self.objective), self.objective
        return low, high

    @property
    def arguments_touch_pole(self) -> bool:
        return bool((self.worst_violation[self.form.rows_from("domain")] >= 0).any())

    @property
    def poles(self) -> Array:
        """The function values that make the objective infinite, and not by overflow."""
        poles = ~np.isfinite(self.z) & (not math.isfinite(self.objective))
        for term in self.form.terms if poles.any() else ():
            poles[term.out] &= not term.function.is_finite_everywhere(term.shape[1])
        return np.asarray(poles)

    def plainly_within(self, tol: float) -> Array:
        """The rows that hold within `tol` of their own terms, with no need for sizes."""
        if (self.violation <= 0).all():
            return np.ones(len(self.rows), dtype=bool)
        return _at_most(self.violation, tol * self.row_terms)

    def within(self, tol: float, sizes: Array) -> Array:
        """The rows that would hold if everything in them moved by `tol` of its size."""
        form = self.form
        sizes = np.where(form.computed, self.magnitude, sizes)
        low, high = form.rows.enclose(*self._enclose(sizes, tol))
        has_constant = self._broken_limit != form.rows.const
        weight = np.where(has_constant, SIZE_BESIDE_CONSTANT, 1)
        sized = form.rows.linear(sizes, np.abs)
        is_real = (constant := np.abs(self._broken_limit - form.rows.const)) > RAY_ROUNDING * sized
        borrowed = np.minimum(tol * weight * sized, np.where(is_real, constant / 4, np.inf))
        slack = np.maximum(tol * self.row_terms, borrowed)
        # An enclosure that is infinite on the side that matters has overflowed, and shows nothing.
        nearest = np.where(self.rows < form.lower, high, low)
        reaches = _at_most(_beyond(form, high, low), slack) & np.isfinite(nearest)
        if (doubted := reaches & ~self.plainly_within(tol)).any() and form.terms:
            doubted &= (has_constant & form.rows.touches(form.computed)) | _limits_logarithm(form)
            if doubted.any():
                reaches &= ~doubted | self._nearly_meets(np.sqrt(tol), sizes)
        return np.asarray(self.plainly_within(tol) | reaches)

    def _nearly_meets(self, share: float, sizes: Array) -> Array:
        """Whatever the sizes say, a function's limit is not missed by much of its own terms;
        unless it is itself rounding, as that of `log x >= -100` is."""
        reach = self.magnitude + sizes * (RAY_ROUNDING / share)
        low, high = self.form.rows.enclose(*self._enclose(reach, share, self.arguments))
        return np.asarray(_beyond(self.form, high, low) <= share * self.row_terms)

    def _enclose(self, sizes: Array, share: float, around: Sequence[Array] = ()) -> Interval:
        """Bounds on `z` when each function's argument may move by `share` of its terms."""
        low, high = self.z.copy(), self.z.copy()
        for term, u in zip(
            self.form.terms, map(np.ravel, around or self._unprojected), strict=True
        ):
            is_nested = self.form.computed[term.argument.used].any()
            ends = term.argument.enclose(low, high) if is_nested else (u, u)
            least, most = _widened(term.argument, ends, sizes, share)
            least, most = term.function.enclose(least.reshape(term.shape), most.reshape(term.shape))
            error = noise(term.shape[1])
            least, most = least * (1 - error * np.sign(least)), most * (1 + error * np.sign(most))
            low[term.out] = np.where(np.isnan(least), -np.inf, least)
            high[term.out] = np.where(np.isnan(most), np.inf, most)
        return low, high


def _limits_logarithm(form: Form) -> Array:
    """The rows like `log x >= 0`, which is `x >= 1`."""
    is_logarithm = np.zeros(form.width, dtype=bool)
    for term in form.terms:
        is_logarithm[term.out] = term.function.logarithmic
    return np.asarray(form.rows.touches(is_logarithm) & ~form.rows.touches(~form.computed))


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
