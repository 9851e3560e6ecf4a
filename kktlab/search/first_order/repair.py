"""Both sides together, and better points by proximal gradient steps."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.model import Dual
from kktlab.model.numbers import TINY, Array
from kktlab.search.first_order.dual import DualBound
from kktlab.search.first_order.primal import FeasiblePoint
from kktlab.search.floating.context import Search

CHECK_EVERY = 10  # steps between two bounds, each of which costs a few steps


class FirstOrder:
    """`iterations` limits each run of LSQR."""

    def __init__(self, search: Search, iterations: int, *, may_factorise: bool = False) -> None:
        self.search, self.form = search, search.form
        self.primal = FeasiblePoint(search, iterations)
        self.dual = DualBound(search, iterations, may_factorise=may_factorise)
        self._all_rows = np.ones(self.form.rows.size, dtype=bool)

    def gradients_at(self, point: Point) -> Dual:
        slopes = (
            term.function.dual_at(u, np.full((len(u), 1), TINY))
            for term, u in zip(self.form.terms, point.arguments, strict=True)
        )
        return Dual(np.zeros(self.form.rows.size), tuple(slopes))

    def bound_at(self, point: Point) -> Lagrangian:
        return self.dual.offer(point, self.gradients_at(point), self._all_rows)

    @property
    def has_proximal_steps(self) -> bool:
        """Whether it is a smooth function plus simple terms, over a box."""
        form, is_domain = self.form, self.form.rows_from("domain")
        simple = (form.cost == 0) & ~form.in_functions  # only rows see these values
        is_taken = (self.search.bounds.rows >= 0).any(axis=0)
        for part in self.dual.kinks:  # the step is exact only if a norm has its variables to itself
            simple[part.out] = part.function.separable or not (is_taken & part.columns).any()
            is_taken = is_taken | part.columns
        is_smooth = all(simple[term.out].all() for term in form.terms if term.function.kinked)
        return is_smooth and bool((self.search.bounds.is_bound | is_domain).all())

    def descend(self, steps: int, is_done: Callable[[], bool]) -> None:
        """Nesterov's accelerated steps, with a restart whenever the objective rises."""
        form, checker = self.form, self.search.checker
        assert checker.incumbent is not None
        best = ahead = checker.incumbent
        curvature, run = self._first_curvature(best), 0
        for count in range(1, steps + 1):
            self.search.time_left()
            move = self.dual.proximal_step(ahead, self.gradients_at(ahead), curvature)
            moved = Point(form, ahead.z + move)
            if moved.objective < best.objective:
                momentum, run = run / (run + 3) * (moved.z - best.z), run + 1
                best, curvature = moved, 0.9 * curvature
                ahead = Point(form, np.clip(moved.z + momentum, *self.search.bounds.limits))
            if moved is not best or not ahead.objective < np.inf:
                ahead, curvature, run = best, (2 if run else 4) * curvature, 0
            if count % CHECK_EVERY == 0:
                gained = checker.upper - best.objective
                self.bound_at(checker.offer_point(best.z))
                if is_done() or (count > CHECK_EVERY and not gained > 0):
                    return

    def _first_curvature(self, point: Point) -> float:
        """Of a parabola that has the objective's size over the point's length."""
        variables: Array = point.z[~self.form.computed]
        return float(
            (np.abs(self.form.cost) @ point.magnitude + TINY) / (variables @ variables or 1)
        )
