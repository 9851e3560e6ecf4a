"""A primal point as a place to look for dual points from: its scales, and a first guess."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.certify.floating.primal import Point
from kktlab.model import Dual
from kktlab.model.dual import Supplied
from kktlab.model.numbers import TINY, Array, finite_or_zero
from kktlab.search.floating.context import Search

BUDGET = 0.02  # the share of the tolerance that guessing which constraints are active may cost
INACTIVE = 1e-2  # a row with this share of its size to spare has no multiplier
NEGLIGIBLE = 1e-9  # a multiplier worth under this share of the objective is as good as zero


class BasePoint:
    """Without the `objective`, the dual points are Farkas rays. Scales are worked out on use."""

    def __init__(
        self, search: Search, point: Point, *, objective: bool = True, scale: float = 0.0
    ) -> None:
        self.search, self.form, self.point, self.objective = search, search.form, point, objective
        self.nearness = BUDGET * search.checker.tol  # a slack under this share of its size is none
        self._scale = scale

    @cached_property
    def sizes(self) -> Array:
        return self.search.sizes_at(self.point.z)

    @cached_property
    def row_scales(self) -> Array:
        """The size of each row."""
        row_scales = self.form.rows.terms(self.sizes)
        return np.where(row_scales > 0, row_scales, 1)

    @cached_property
    def usual_scale(self) -> float:
        """The size of the objective."""
        return self.search.objective_scale(self.point.z, self.sizes) if self.objective else 1.0

    @property
    def scale(self) -> float:
        """The size that gaps and residuals are measured against."""
        return self._scale or self.usual_scale

    @cached_property
    def share(self) -> float:
        """The objective's size, shared among all rows and arguments."""
        count = self.form.rows.size + sum(term.argument.size for term in self.form.terms)
        return self.scale / max(count, 1)

    @property
    def budget(self) -> float:
        """What each row and argument may add to the duality gap."""
        return self.nearness * self.share

    def check(self, dual: Dual) -> Lagrangian:
        checker = self.search.checker
        return checker.offer_dual(dual) if self.objective else checker.offer_farkas(dual)

    def smoothing(self, number: int, weight: Array) -> Array:
        """The Fenchel gap that each value of a term can afford, in the function's own units."""
        term = self.form.terms[number]
        if not term.function.kinked:
            return np.full((len(weight), 1), TINY)
        each = self.budget * (1 if term.function.separable else term.shape[1])
        return np.minimum(each / (np.abs(weight) + TINY), BUDGET * self.sizes[term.out])[:, None]

    def guess(self, supplied: Supplied | None = None) -> Dual:
        """The supplied multipliers, and for the rest what a barrier at the point would give."""
        form, point = self.form, self.point
        rows = np.zeros(form.rows.size) if supplied is None else supplied.rows
        is_open = (form.lower < form.upper) & (supplied is None or ~supplied.known_rows)
        if self.objective and is_open.any():
            above, below = (
                self.budget
                / (np.maximum(slack, 0) + self.nearness * self.row_scales)
                * (slack < INACTIVE * self.row_scales)
                for slack in (form.upper - point.rows, point.rows - form.lower)
            )
            rows = np.where(is_open & np.isfinite(above - below), above - below, rows)

        def slope_for(number: int, weight: Array) -> Array:
            term = form.terms[number]
            known = supplied is not None and supplied.known_values[term.out] & (weight > 0)
            if supplied is not None and np.all(known):
                return np.asarray(supplied.weighted_slopes[number] / weight[:, None])
            slope = term.function.dual_at(point.arguments[number], self.smoothing(number, weight))
            if supplied is None or not np.any(known):
                return slope
            return np.where(np.c_[known], supplied.weighted_slopes[number] / weight[:, None], slope)

        return self.with_slopes(rows, slope_for)

    def with_slopes(self, rows: Array, slope_for: Callable[[int, Array], Array]) -> Dual:
        """Asks for each term's slopes, outermost first, with the weights that follow so far."""
        form = self.form
        gradient = form.cost * self.objective
        if (form.is_nested & form.computed).any():
            form.rows.adjoint(admissible(form, rows), gradient)
        slopes = []
        for number, term in reversed(list(enumerate(form.terms))):
            weight = gradient[term.out]
            slopes.append(slope_for(number, weight))
            if form.computed[term.argument.used].any():
                weighted = weight[:, None] * term.function.minorant(slopes[-1]).slope
                term.argument.adjoint(finite_or_zero(weighted).ravel(), gradient)
        return Dual(rows, tuple(reversed(slopes)))

    def without_steep_slopes(self, dual: Dual) -> Dual:
        """At the edge of its domain, a function of almost no weight can still add to the gradient,
        by an enormous slope that no repair can move. This leaves that part to the domain's row."""

        def slope_for(number: int, weight: Array) -> Array:
            term, u = self.form.terms[number], self.point.arguments[number]
            if term.function.nonnegative(term.shape[1]) is None:
                return dual.slopes[number]
            is_weightless = weight * self.sizes[term.out] < NEGLIGIBLE * self.scale
            gentle = term.function.dual_at(u, self.smoothing(number, weight))
            return np.where(is_weightless[:, None], gentle, dual.slopes[number])

        return self.with_slopes(dual.rows, slope_for)
