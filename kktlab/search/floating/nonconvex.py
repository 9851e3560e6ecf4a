"""The further steps of the search for a problem that is not known to be convex."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from kktlab.certify import Checker, Tolerance, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.multipliers import closes_gap
from kktlab.certify.floating.primal import Point
from kktlab.certify.nonconvex.expansion import Expansion, is_small_enough, nearer_limits
from kktlab.certify.nonconvex.stationary import Stationary, stationary_near
from kktlab.certify.verdict import is_beaten, local_minimum
from kktlab.functions.intervals import Interval
from kktlab.model import Claim, Dual, Form
from kktlab.model.numbers import EPS, Array
from kktlab.search import scheduler
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search
from kktlab.search.floating.duals import DualRepair
from kktlab.search.floating.points import repair_point
from kktlab.search.floating.quadratic_dual import QuadraticDual
from kktlab.search.floating.supplied import SuppliedMultipliers
from kktlab.search.scheduler import Adds, Step, StepFailed
from kktlab.solvers import Answer, costs, solve_accurately

PROJECTION_STEPS = 15
# Steps along a direction of negative curvature, as shares of the variables' size. A long one gains
# most, and a short one is surest to gain something.
LENGTHS = 4.0 ** np.array([-1, 0, -2, -3, 1, -4, -5, -6])
POLISH = 0.1  # the share of its size by which Newton's method may move a local solver's answer
STATUS_TOL = 1e-6  # that of `verify`, so that the two agree
RESTARTS = 4  # of `solve`, each from a better point than the last


class NonconvexPlan:
    def __init__(self, search: Search, supplied: SuppliedMultipliers) -> None:
        self.search, self.supplied = search, supplied
        self.checker, self.form = search.checker, search.form
        self.quadratic = QuadraticDual(search)
        self.best: Stationary | None = None  # the KKT point of least objective so far

    def run(self) -> None:
        checker, cost = self.checker, costs.factorisation(self.form)
        if not is_small_enough(self.form):
            return
        steps = [
            Step("find the KKT point", Adds.MULTIPLIERS, cost, self.from_claim),
            Step(
                "follow the curvature",
                Adds.POINT,
                cost.times(2),
                self.follow_curvature,
                lambda: self._direction is not None and not is_beaten(checker),
            ),
            Step(
                "solve locally",
                Adds.POINT,
                cost.times(3),
                lambda: self.descend(checker.incumbent or checker.claimed),
                lambda: not self.search.is_large and (self.best is None or is_beaten(checker)),
            ),
            Step(
                "solve the dual problem",
                Adds.ENCLOSURE,
                cost.times(4),
                self.solve_dual,
                lambda: self.quadratic.applies,
            ),
        ]
        self.search.findings += scheduler.run(steps, self.needed, self.search.deadline)

    def needed(self) -> Adds:
        is_done = self.checker.is_tight or decide(self.checker) is Verdict.OPTIMAL
        return Adds.MULTIPLIERS if is_done else Adds.MULTIPLIERS | Adds.ENCLOSURE

    @property
    def _direction(self) -> Array | None:
        return self.checker.second_order and self.checker.second_order.direction

    def from_claim(self) -> None:
        checker, test = self.checker, self.checker.second_order
        if test is not None:
            checker.prices = self.search.recovered = self.offer(test.stationary)
            self.supplied.consider(checker.prices)
        elif checker.claimed is not None and checker.incumbent is None:
            self.project(checker.claimed.z, np.zeros(self.form.rows.size, dtype=bool))

    def offer(self, found: Stationary) -> Lagrangian:
        """Offers the point and its multipliers, and gives the latter."""
        checker, point = self.checker, self.checker.offer_point(found.z)
        if not point.is_feasible:
            with suppress(StepFailed):
                repair_point(self.search, point)
        if self.best is None or found.over.objective.high < self.best.over.objective.low:
            self.best = found
        dual = checker.offer_dual(tangents_at(point, found.multipliers))
        if not closes_gap(checker, dual):
            with suppress(StepFailed):  # the gradient may be just above its rounding error
                DualRepair(BasePoint(self.search, point)).run(dual.dual)
        if not checker.is_tight:
            self.quadratic.make_definite(found, dual.dual)
        return dual

    def follow_curvature(self) -> None:
        """Binding constraints stay at their limits, since leaving one costs to second order too."""
        checker, free = self.checker, ~self.form.computed
        assert checker.second_order is not None and self._direction is not None
        start, d = checker.second_order.stationary, np.zeros(self.form.width)
        d[free] = (
            self._direction / np.abs(self._direction / checker.magnitudes.variables[free]).max()
        )
        for length in np.outer(LENGTHS, [1, -1]).flat:
            self.project(start.z + length * d, start.is_binding)
            if is_beaten(checker):
                return

    def project(self, z: Array, held: Array) -> None:
        """Gauss-Newton steps onto the limits of the `held` rows, and of any that become broken."""
        form, free = self.form, ~self.form.computed
        point = Point(form, np.where(free, np.clip(z, *form.box), 0))
        sizes, held = Magnitudes(point).variables[free], held | (form.lower == form.upper)
        for _ in range(PROJECTION_STEPS):
            self.search.time_left()
            held = (held | (point.violation > 0)) & ~self.search.bounds.is_bound
            if not held.any():
                break
            missed = (point.rows - nearer_limits(form, point.rows)[0])[held]
            if (np.abs(missed) <= 2 * EPS * point.row_terms[held]).all():
                break
            J = Expansion(form, Interval.of(point.z[free])).jacobian.middle[held] * sizes
            if not (np.isfinite(J).all() and np.isfinite(missed).all()):
                return
            z, lengths = point.z.copy(), np.abs(J).max(axis=1) + EPS * np.abs(missed) + 1e-300
            # A variable on a bound stays there, unless the others cannot make up for it.
            is_inside = ((form.box[0] < z) & (z < form.box[1]))[free]
            if np.linalg.matrix_rank(J * is_inside / lengths[:, None]) == len(J):
                J = J * is_inside
            z[free] -= sizes * np.linalg.lstsq(J / lengths[:, None], missed / lengths)[0]
            point = Point(form, np.where(free, np.clip(z, *form.box), 0))
        self.checker.offer_point(point.z)

    def descend(self, start: Point | None) -> None:
        is_usable = start is not None and np.isfinite(start.z).all()
        answer = solve_accurately(
            self.form, start.z if start and is_usable else None, self.search.time_left()
        )
        is_idle = answer.status == "stopped (diverging)" and is_beaten(self.checker)
        if answer.point is None or is_idle:
            return
        point = Point(self.form, answer.point)
        if (found := stationary_near(Magnitudes(point), POLISH)) is not None:
            self.offer(found)
        if found is None or not is_beaten(self.checker):
            self.project(point.z, np.zeros(self.form.rows.size, dtype=bool))

    def solve_dual(self) -> None:
        """Where there is no duality gap, the Lagrangian is least at the optimum."""
        multipliers, z = self.quadratic.solve()
        point = Point(self.form, z)
        self.checker.offer_dual(tangents_at(point, multipliers))
        if not self.checker.is_tight:
            self.descend(point)


def tangents_at(point: Point, multipliers: Array) -> Dual:
    parts = zip(point.form.terms, point.arguments, strict=True)
    slopes = (term.function.dual_at(u, np.full((len(u), 1), 1e-300)) for term, u in parts)
    return Dual(multipliers, tuple(slopes))


def with_status(form: Form, answer: Answer, deadline: float) -> Answer:
    """A local solver's answer, moved on from any saddle, under the status that can be checked:
    "optimal", "locally_optimal" or "kkt_point"."""
    for _ in range(RESTARTS):
        checker = Checker(form, Claim(point=answer.point), Tolerance(STATUS_TOL))
        search = Search(checker, deadline)
        assert checker.claimed is not None
        checker.offer_point(checker.claimed.z)
        if answer.dual is not None:
            checker.offer_dual(answer.dual)
        plan = NonconvexPlan(search, SuppliedMultipliers(search))
        plan.run()
        if not is_beaten(checker):
            break
        if plan.best is None or not checker.accepts(plan.best.over.objective.low - checker.upper):
            assert checker.incumbent is not None
            if local_minimum(checker):
                break
            return Answer("stopped (no convergence)", checker.incumbent.z)
        point = Point(form, plan.best.z)
        answer = Answer("optimal", point.z, tangents_at(point, plan.best.multipliers))
    else:
        return replace(answer, status="kkt_point")
    if decide(checker) is Verdict.OPTIMAL:
        return answer
    return replace(answer, status="locally_optimal" if local_minimum(checker) else "kkt_point")
