"""The further steps of the search for a problem that is not known to be convex."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from kktlab.certify import Checker, Tolerance, Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.multipliers import closes_gap
from kktlab.certify.floating.prices import gradients
from kktlab.certify.floating.primal import Point
from kktlab.certify.nonconvex.expansion import Expansion, is_small_enough, nearer_limits
from kktlab.certify.nonconvex.stationary import Stationary, stationary_near
from kktlab.certify.verdict import is_beaten, kkt_multipliers, local_minimum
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
LENGTHS = 4.0 ** np.r_[-1, 0, 1, -2:-25:-1]
SHORT = 1e-3  # from here on, they stop once the objective no longer changes by much
MARGINS = 10.0 ** np.array([-12, -9, -7, -6, -5, -3, -1])  # from the bounds, in the same units
POLISH = 0.1  # the share of its size by which Newton's method may move a local solver's answer
STATUS_TOL = 1e-6  # that of `verify`, so that the two agree
RESTARTS = 4  # of `solve`, each from a better point than the last


class NonconvexPlan:
    def __init__(self, search: Search, supplied: SuppliedMultipliers) -> None:
        self.search, self.supplied = search, supplied
        self.checker, self.form = search.checker, search.form
        self.checker.deadline = search.deadline
        self.quadratic = QuadraticDual(search)
        self.best: Stationary | None = None  # the KKT point of least objective so far

    @property
    def first_step(self) -> Step:
        """It comes early among the other steps too, since it often makes them needless."""
        adds, cost = Adds.MULTIPLIERS | Adds.ENCLOSURE, costs.factorisation(self.form).times(1.5)
        return Step("find the KKT point", adds, cost, self.from_claim, lambda: self.best is None)

    def run(self) -> None:
        checker, cost = self.checker, costs.factorisation(self.form)
        checker.prices = checker.prices or self.search.recovered
        if not is_small_enough(self.form):
            return
        steps = [
            self.first_step,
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
                self.solve_locally,
                lambda: (
                    not self.search.is_large and (is_beaten(checker) or not local_minimum(checker))
                ),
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
        test = self.checker.second_order
        return None if test is None else test.direction

    def from_claim(self) -> None:
        checker, test = self.checker, self.checker.second_order
        if test is not None:
            checker.prices = self.search.recovered = self.offer(test.stationary)
            self.supplied.consider(checker.prices)
        elif checker.claimed and checker.incumbent is None and is_small_enough(self.form):
            self.project(checker.claimed.z)

    def offer(self, found: Stationary) -> Lagrangian:
        """Offers the point and its multipliers, and gives the latter."""
        checker, point = self.checker, self.checker.offer_point(found.z)
        if not point.is_feasible:
            self.back_off(point)
        if self.best is None or found.over.objective.high < self.best.over.objective.low:
            self.best = found
        dual = checker.offer_dual(tangents_at(point, found.multipliers))
        if not closes_gap(checker, dual):
            with suppress(StepFailed):  # the gradient may be just above its rounding error
                DualRepair(BasePoint(self.search, point)).run(dual.dual)
        if not checker.is_tight:
            self.quadratic.make_definite(found, dual.dual)
        return dual

    def back_off(self, point: Point) -> None:
        """At a degenerate corner, as of a quarter circle in its square, only points a little
        inside the bounds can be shown to be feasible."""
        (low, high), z = self.form.box, point.z
        room = np.minimum(Magnitudes(point).variables, high - low) * ~self.form.computed
        for share in MARGINS:
            inside = np.clip(z, low + share * room, high - share * room)
            if (inside != z).any() and self.project(inside).is_feasible:
                return
        with suppress(StepFailed):
            repair_point(self.search, point)

    def follow_curvature(self) -> None:
        """Binding constraints stay at their limits, since leaving one costs to second order too."""
        checker, free = self.checker, ~self.form.computed
        assert checker.second_order is not None and self._direction is not None
        start, d = checker.second_order.stationary, np.zeros(self.form.width)
        d[free] = (
            self._direction / np.abs(self._direction / checker.magnitudes.variables[free]).max()
        )
        least = checker.allowance or checker.tol**2
        for length in LENGTHS:
            tried = [self.project(start.z + t * d, start.is_binding) for t in (length, -length)]
            changes = [abs(point.objective - float(start.over.objective.middle)) for point in tried]
            if is_beaten(checker) or max(changes) < least * (length < SHORT):
                return

    def project(self, z: Array, held: Array | bool = False) -> Point:
        """Gauss-Newton steps onto the limits of the `held` rows, and of any that become broken."""
        form, free = self.form, ~self.form.computed
        point = Point(form, np.where(free, np.clip(z, *form.box), 0))
        sizes, rows = Magnitudes(point).variables[free], held | (form.lower == form.upper)
        for _ in range(PROJECTION_STEPS):
            self.search.time_left()
            rows = (rows | (point.violation > 0)) & ~self.search.bounds.is_bound
            if not rows.any():
                break
            missed = (point.rows - nearer_limits(form, point.rows)[0])[rows]
            if (np.abs(missed) <= 2 * EPS * point.row_terms[rows]).all():
                break
            J = Expansion(form, Interval.of(point.z[free])).jacobian.middle[rows] * sizes
            if not (np.isfinite(J).all() and np.isfinite(missed).all()):
                break
            z, lengths = point.z.copy(), np.abs(J).max(axis=1) + EPS * np.abs(missed) + 1e-300
            # A variable on a bound stays there, unless the others cannot make up for it.
            is_inside = ((form.box[0] < z) & (z < form.box[1]))[free]
            if np.linalg.matrix_rank(J * is_inside / lengths[:, None]) == len(J):
                J = J * is_inside
            z[free] -= sizes * np.linalg.lstsq(J / lengths[:, None], missed / lengths)[0]
            point = Point(form, np.where(free, np.clip(z, *form.box), 0))
        return self.checker.offer_point(point.z)

    def solve_locally(self) -> None:
        """Where the curvature does not decide, from a little way off in no special direction."""
        checker, start = self.checker, self.checker.incumbent or self.checker.claimed
        is_untested = checker.second_order is None and kkt_multipliers(checker)  # as at a kink
        if start and (self._direction is not None or is_untested) and not is_beaten(checker):
            shares = np.random.default_rng(0).uniform(-POLISH, POLISH, self.form.width)
            z = np.clip(start.z + shares * checker.magnitudes.variables, *self.form.box)
            start = Point(self.form, z)
        self.descend(start)

    def descend(self, start: Point | None) -> None:
        is_usable = start is not None and np.isfinite(start.z).all()
        answer = solve_accurately(
            self.form, start.z if start and is_usable else None, self.search.time_left()
        )
        is_needless = answer.status == "stopped (diverging)" and is_beaten(self.checker)
        if answer.point is None or is_needless:
            return
        point = Point(self.form, answer.point)
        if (found := stationary_near(Magnitudes(point), POLISH, self.search.deadline)) is not None:
            self.offer(found)
        elif not (point := self.project(point.z)).is_feasible:
            self.back_off(point)

    def solve_dual(self) -> None:
        """Where there is no duality gap, the Lagrangian is least at the optimum."""
        multipliers, z = self.quadratic.solve()
        point = Point(self.form, z)
        self.checker.offer_dual(tangents_at(point, multipliers))
        if not self.checker.is_tight:
            self.descend(point)


def tangents_at(point: Point, multipliers: Array) -> Dual:
    return Dual(multipliers, gradients(point))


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
