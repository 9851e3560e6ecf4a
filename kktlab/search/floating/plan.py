"""The steps of the search in floating point, and what is still needed of them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from kktlab.certify import Verdict, decide
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.multipliers import closes_gap, multipliers_ok
from kktlab.certify.floating.primal import Point
from kktlab.certify.nonconvex.kkt import is_kkt
from kktlab.errors import SolverError
from kktlab.model import Claim, Dual, Form, Statement, to_claim
from kktlab.model.dual import Supplied, split
from kktlab.model.numbers import Array
from kktlab.search import scheduler
from kktlab.search.first_order.plan import FirstOrderPlan
from kktlab.search.floating import rays
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.conflict import shrink_conflict
from kktlab.search.floating.context import Search
from kktlab.search.floating.descent import descend, least_squares
from kktlab.search.floating.duals import DualRepair, repairs
from kktlab.search.floating.local import (
    at_vertex,
    lacks_only_bounds,
    local_dual,
    needs_simplex,
    with_bounds,
)
from kktlab.search.floating.nonconvex import NonconvexPlan
from kktlab.search.floating.points import move_inward, repair_point
from kktlab.search.floating.supplied import SuppliedMultipliers
from kktlab.search.floating.whitening import can_whiten, solve_whitened
from kktlab.search.floating.zero_optimum import approach_zero
from kktlab.search.scheduler import Adds, Step, StepFailed
from kktlab.solvers import Answer, accurate_answers, clarabel, costs, has_conic_form, highs
from kktlab.solvers.conic import ConicProgram

PATIENCE = 3.0  # seconds after which a refusal does not wait for a second try at the optimum
CHEAP, CHEAP_ITERATIONS = 1.0, 100  # seconds, and iterations of a first-order method
# The steps that `solve` takes too.
POLISHING = "make the active constraints equations", "find a vertex", "take Newton steps"
REFUSALS = Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS, Verdict.WRONG_STATUS


class Plan:
    """`slopes` are those that came with the claimed solution."""

    def __init__(
        self, search: Search, statement: Statement | None = None, slopes: tuple[Array, ...] = ()
    ) -> None:
        self.search, self.slopes = search, slopes
        self.statement = statement or Statement(lambda _: search.form)
        self.checker, self.form = search.checker, search.form
        self.last: Answer | None = None
        self._started = time.monotonic()
        self._answers: Iterator[Answer] | None = None
        self._looked_inside: Answer | None = None
        self._descended_to: Point | None = None
        self._zeroed: Point | None = None
        self.supplied = SuppliedMultipliers(search)
        self.nonconvex = None if self.form.convex else NonconvexPlan(search, self.supplied)
        self.first_order = FirstOrderPlan(search, self.supplied, self._claimed_guess, self.is_done)

    def run(self) -> None:
        search, checker = self.search, self.checker
        search.findings += scheduler.run(self.steps(), self.needed, search.deadline, self.is_worth)
        if self.nonconvex is not None:
            self.nonconvex.run()
        if self.supplied.is_refuted:
            checker.repaired = None
        elif self.form.convex and self.supplied.is_supplied and decide(checker) not in REFUSALS:
            checker.repaired = checker.repaired or search.recovered or checker.best_bound
        if checker.claimed is not None:
            self.supplied.complete_as_given()
            found = checker.repaired if multipliers_ok(checker) else None
            if found is None:
                is_optimal = decide(checker) is Verdict.OPTIMAL
                found = checker.prices or checker.best_bound if is_optimal else search.recovered
            checker.local = Lagrangian(self.form, local_dual(search, found))

    def tighten(self) -> None:
        """Only the steps toward a better point, until there is a verdict."""
        scheduler.run(self.steps(), self._needs_point, self.search.deadline)

    def _needs_point(self) -> Adds:
        return Adds.NOTHING if self.is_done() else Adds.POINT

    def steps(self) -> list[Step]:
        search, checker, form, supplied = self.search, self.checker, self.form, self.supplied
        factorise, solve = costs.factorisation(form), search.solve_cost
        is_smooth = not form.rows.size and not any(term.function.kinked for term in form.terms)
        newton_is_cheaper = search.is_large or is_smooth or not has_conic_form(form)
        everything = Adds.ENCLOSURE | Adds.RAY
        return [
            *self.first_order.steps(),
            Step("repair the claim", everything | Adds.MULTIPLIERS, factorise, self.from_claim)
            if checker.claimed is not None
            else Step("confirm the status", everything, factorise, self.from_status),
            Step(
                "run the problem's own solver",
                Adds.ENCLOSURE,
                factorise.times(2),
                self.from_instance,
                lambda: self.statement.solver,
            ),
            Step(
                "repair the multipliers",
                Adds.MULTIPLIERS,
                factorise.times(2),
                supplied.repair_on_active_set,
                lambda: supplied.has_new_evidence,
                tries=4,
            ),
            Step(
                "solve a least-squares problem",
                Adds.ENCLOSURE,
                factorise.times(3),
                partial(least_squares, search),
            ),
            *([self.nonconvex.first_step] if self.nonconvex else []),
            Step("try zero multipliers", Adds.BOUND, factorise.times(4), self.from_nothing),
            Step(
                "take Newton steps",
                Adds.ENCLOSURE,
                factorise.times(10) if newton_is_cheaper else factorise.times(40),
                self.descend,
                lambda: checker.incumbent not in (None, self._descended_to),
                tries=3,
            ),
            Step(
                "make the active constraints equations",
                Adds.POINT,
                solve.times(1.05),
                lambda: list(supplied.on_active_set()),
                lambda: self.last and form.rows.size and checker.best_bound,
            ),
            Step("solve the problem", everything, solve, self.solve, tries=5),
            Step(
                "solve for optimal multipliers",
                Adds.MULTIPLIERS,
                solve.times(1.2),
                self.solve,
                lambda: self._needs_accurate_answer() and self.last is None,
            ),
            Step(
                "solve near the supplied multipliers",
                Adds.MULTIPLIERS,
                solve.times(1.3),
                supplied.solve_near_supplied,
                lambda: form.convex and supplied.is_supplied and supplied.is_optimum_known,
            ),
            Step(
                "find a vertex",
                Adds.ENCLOSURE | Adds.MULTIPLIERS,
                solve.times(1.1),
                self.find_vertex,
                lambda: not form.terms and (self._needs_accurate_answer() or not self.is_done()),
            ),
            Step(
                "make the objective zero",
                Adds.POINT,
                factorise.times(5),
                self.approach_zero,
                lambda: checker.incumbent is not self._zeroed and self._may_be_zero(),
                tries=3,
            ),
            Step(
                "find a strictly feasible point",
                Adds.POINT,
                solve.times(1.5),
                self.solve_inside,
                lambda: self.last is not self._looked_inside,
                tries=3,
            ),
            Step(
                "solve in an orthonormal basis",
                Adds.POINT,
                solve.times(1.6),
                partial(solve_whitened, search),
                partial(can_whiten, search),
            ),
            Step("find a ray", Adds.RAY | Adds.POINT, solve.times(3), self.find_rays),
            Step("narrow the conflict", Adds.CONFLICT, solve, partial(shrink_conflict, search)),
        ]

    def needed(self) -> Adds:
        needed = Adds.NOTHING if self.supplied.is_settled else Adds.MULTIPLIERS
        if not self.is_done():
            return needed | Adds.ENCLOSURE | Adds.RAY
        return needed if self.checker.farkas is None else Adds.CONFLICT

    def is_worth(self, step: Step) -> bool:
        """Once the claim is settled, the search goes on toward the optimum only while that is
        cheap. Where factorisations are not, a better point from a first-order method is enough."""
        cost, checker = step.cost, self.checker
        if self.search.is_small:
            return True
        verdict = decide(checker)
        if verdict not in REFUSALS and (
            verdict is not Verdict.OPTIMAL or self.supplied.is_supplied
        ):
            return True
        if self.first_order.has_run and checker.incumbent and self.first_order.is_costly:
            return step.is_first_order and verdict in REFUSALS
        cheap = max(CHEAP, CHEAP_ITERATIONS * costs.iteration(self.form).seconds)
        if cost.seconds > cheap:
            return False
        return (
            not cost.factorisations
            or cost.seconds + cost.factorisations * self.search.fill <= cheap
        )

    def _needs_accurate_answer(self) -> bool:
        return self.supplied.is_optimum_known and not self.supplied.optimal_pair

    def _may_be_zero(self) -> bool:
        checker = self.checker
        width = checker.upper - checker.lower
        if not (width < np.inf and width <= checker.tol * checker.magnitudes.of_objective):
            return False
        constants = {0, checker.constant}
        return any(checker.is_zero(c, surely=False) and not checker.is_zero(c) for c in constants)

    def is_done(self) -> bool:
        checker = self.checker
        verdict = decide(checker)
        if checker.claimed is None and checker.claim.status == "unknown" and checker.is_tight:
            return True
        if verdict in REFUSALS:
            has_ray = checker.farkas is not None or checker.direction is not None
            has_tried = self.last is not None and time.monotonic() > self._started + PATIENCE
            has_better = self.search.is_large and checker.incumbent is not None
            return has_better or has_ray or has_tried or checker.is_tight
        return verdict is not Verdict.UNDECIDED

    # ---------------------------------------------------------- near the claim

    def from_claim(self) -> None:
        search, checker, claimed = self.search, self.checker, self.checker.claimed
        assert claimed is not None
        with suppress(StepFailed):  # the multipliers may still give a bound
            repair_point(search, claimed)
        base = BasePoint(search, claimed)
        if not search.is_small and needs_simplex(base):
            with suppress(SolverError):
                search.recovered = at_vertex(base)
                self.supplied.consider(search.recovered, claimed)
            if self.is_done():
                return
        if self.supplied.is_supplied and not self.form.terms and lacks_only_bounds(checker):
            with suppress(StepFailed):  # as Pyomo's duals come, with no reduced costs
                self.supplied.consider(DualRepair(base, quick=True).run(with_bounds(checker), 1))
            if self.is_done():
                return
        guess = self._claimed_guess(base)
        for found in repairs(base, guess, newton=not checker.claim.multipliers):
            search.recovered = found
            if self.supplied.is_supplied:
                self.supplied.consider(found)
            if closes_gap(checker, found) if self.form.convex else is_kkt(checker, found):
                return

    def _claimed_guess(self, base: BasePoint) -> Dual:
        return self._guess(base, self.checker.claim, self.checker.supplied, self.slopes)

    def _guess(
        self, base: BasePoint, claim: Claim, known: Supplied, slopes: tuple[Array, ...]
    ) -> Dual:
        terms = self.form.terms
        guess = self.statement.guess and self.statement.guess(self.form, claim)
        guess = guess or base.guess(known)
        if [slope.shape for slope in slopes] != [term.shape for term in terms]:
            return guess
        merged = (
            np.where(known.known_values[term.out, None], own, found)
            for term, own, found in zip(terms, guess.slopes, slopes, strict=True)
        )
        return Dual(guess.rows, tuple(merged))

    def from_status(self) -> None:
        if self.checker.claim.status == "infeasible":
            base = BasePoint(self.search, self._origin(), objective=False)
            rays.repair_farkas(self.search, base.guess(self.checker.supplied))
            if self.checker.farkas is None:
                rays.least_violation(self.search)
        elif "unbounded" in self.checker.claim.status and self.form.convex:
            rays.find_direction(self.search)
            if self.checker.direction is not None:
                rays.least_violation(self.search)

    def _origin(self) -> Point:
        return Point(self.form, np.zeros(self.form.width))

    # ------------------------------------------------------------------ solving

    def from_instance(self) -> None:
        if self.statement.solver is None:
            return
        solution = self.statement.solver(time_limit=self.search.time_left())
        claim = to_claim(self.form, solution)
        if claim.point is not None:
            base = BasePoint(self.search, Point(self.form, claim.point))
            known = split(self.form, claim.multipliers)
            self._polish_at(base, self._guess(base, claim, known, solution.slopes))

    def descend(self) -> None:
        descend(self.search, self.is_done)
        self._descended_to = self.checker.incumbent

    def approach_zero(self) -> None:
        approach_zero(self.search)
        point = self._zeroed = self.checker.incumbent
        if point and self.checker.best_bound and self._may_be_zero():
            self.supplied.sharpen(point, self.checker.best_bound)

    def find_vertex(self) -> None:
        answer = highs.find_vertex(self.form, self.search.time_left())
        assert answer.point is not None
        base = BasePoint(self.search, Point(self.form, answer.point))
        self._polish_at(base, answer.dual)
        if not self.supplied.is_settled:
            self.supplied.repair_at(base.point)

    def solve(self) -> None:
        """Polishes the next accurate answer."""
        if self._answers is None:
            near = self.checker.incumbent or self.checker.claimed
            at = near.z if near is not None and np.isfinite(near.z).all() else None
            self._answers = accurate_answers(self.form, at, self.search.time_left())
        if (answer := next(self._answers, None)) is None:
            return
        self.last = answer
        if answer.status == "infeasible":
            if answer.dual is not None:
                rays.repair_farkas(self.search, answer.dual)
        elif answer.status == "unbounded":
            rays.find_direction(self.search, answer.point)
            if self.checker.direction is not None and self.checker.incumbent is None:
                rays.least_violation(self.search)
        elif answer.point is not None:
            base = BasePoint(self.search, Point(self.form, answer.point))
            self._polish_at(base, answer.dual and base.without_steep_slopes(answer.dual))

    def polish(self, answer: Answer) -> Answer:
        """A solver's last answer, whose point is the claim, with its violations removed and
        its multipliers made complementary. Unchanged as far as that fails."""
        checker, self.last = self.checker, answer
        assert checker.claimed is not None
        base = BasePoint(self.search, checker.claimed)
        cost = costs.factorisation(self.form)
        polish = partial(
            self._polish_at, base, answer.dual and base.without_steep_slopes(answer.dual)
        )
        cheap = [
            step for step in self.steps() if step.adds is Adds.MULTIPLIERS or step.name in POLISHING
        ]
        steps = [Step("polish the answer", Adds.ENCLOSURE, cost, polish), *cheap]
        scheduler.run(steps, self.needed, self.search.deadline)
        point, dual = self.supplied.optimal_pair or (checker.incumbent, checker.best_bound)
        is_improved = checker.is_tight or decide(checker) is Verdict.SUBOPTIMAL
        if point is None or dual is None or not is_improved:
            return answer
        return Answer("optimal", point.z, Dual(dual.multipliers, dual.dual.slopes))

    def _polish_at(self, base: BasePoint, dual: Dual | None) -> None:
        with suppress(StepFailed):
            repair_point(self.search, base.point)
        tries = repairs(base, dual or base.guess(), newton=dual is None)
        for found in tries:
            if closes_gap(self.checker, found):
                return

    def solve_inside(self) -> None:
        """Looks for a point with room to spare in the curved rows and the domains."""
        last, form = self.last, self.form
        self._looked_inside = last
        if last is None or last.point is None or last.dual is None or not has_conic_form(form):
            return
        base = BasePoint(self.search, Point(form, last.point))
        row_scales = base.row_scales * (form.curved_rows | form.rows_from("domain"))
        affordable = 0.1 * self.checker.tol * base.scale
        price = float(np.abs(last.dual.rows) @ row_scales)

        def needs_point() -> bool:
            return bool(row_scales.any()) and self.checker.upper - base.point.objective > affordable

        def solved(form: Form, margin: Array | float) -> Array | None:
            program = ConicProgram(form, base.sizes, margin=margin)
            answer = clarabel.solve(program, self.search.time_left(), **clarabel.ACCURATE)
            return None if answer.status == "unbounded" else answer.point

        # With no objective, an interior-point method ends near the centre of the feasible set.
        if needs_point() and (centre := solved(rays.without_objective(form), 0.0)) is not None:
            move_inward(self.search, base.point, centre)
        margin = min(affordable / (price or 1), 1e-6) * row_scales
        if needs_point() and (inside := solved(form, margin)) is not None:
            repair_point(self.search, Point(form, inside))

    def from_nothing(self) -> None:
        """The flattest dual point. Where each function is at its own least, it is the exact one."""
        flat = tuple(np.zeros(term.shape) for term in self.form.terms)
        base = BasePoint(self.search, self.checker.incumbent or self._origin())
        DualRepair(base, quick=True).run(Dual(np.zeros(self.form.rows.size), flat))

    def find_rays(self) -> None:
        if self.checker.incumbent is None:  # of a cone with no interior, often the only point
            self.checker.offer_point(np.zeros(self.form.width))
        incumbent = self.checker.incumbent
        if incumbent is None or (incumbent.relative_violation > 0 and not self.checker.is_tight):
            rays.least_violation(self.search)
        if self.form.convex and self.checker.incumbent is not None and not self.checker.is_tight:
            rays.find_direction(self.search)
