"""The steps of the search in exact arithmetic, and what is still needed of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from kktlab.certify import Checker
from kktlab.certify.exact import ExactChecker
from kktlab.certify.exact.checker import ProvedChecker
from kktlab.certify.exact.rationals import rounded_dual
from kktlab.certify.floating.multipliers import multipliers_ok
from kktlab.errors import NotProved, SolverError, UnsupportedError
from kktlab.model import Dual, Form
from kktlab.model.numbers import Array, rational
from kktlab.search import scheduler
from kktlab.search.exact import answers, duals, linear, points
from kktlab.search.exact.context import Context
from kktlab.search.exact.simplex import NoOptimum
from kktlab.search.scheduler import Adds, Step
from kktlab.solvers import costs, has_conic_form, solve_accurately
from kktlab.solvers.builtin import interior

SMALL = 150  # entries of z, rows and arguments in all, up to which the exact optimum is sought
COARSEST, FINEST = 1.0, 1e-4  # the gaps of the interior points that are tried, in tolerances
OUT_OF_TIME = "the time limit was reached"
IN_RATIONALS = 100  # how many times as long a factorisation takes as in floats


def _outline(form: Form) -> object:
    return form.width, form.rows.size, [term.shape for term in form.terms]


class Plan:
    def __init__(self, checker: Checker, exact: ExactChecker, deadline: float) -> None:
        if _outline(checker.form) != _outline(exact.problem.form):
            raise NotProved("rounding changes the structure of the problem")
        self.checker, self.exact, self.evidence = checker, exact, checker.evidence()
        near = checker.incumbent or checker.claimed
        self.context = Context(exact.problem, near.z if near else None, checker.tol, deadline)
        form = self.form = self.context.form
        self.is_small = form.width + sum(each.size for each in form.maps) <= SMALL

    @contextmanager
    def attempt(self, kind: str) -> Iterator[None]:
        self.context.time_left()
        with self.exact.noting(kind):
            try:
                yield
            except (SolverError, UnsupportedError, np.linalg.LinAlgError) as error:
                raise NotProved(str(error).rstrip(".")) from None

    def is_done(self) -> bool:
        return self.exact.is_conclusive and self.exact.beside(self.checker).is_proved

    def run(self) -> None:
        for finding in scheduler.run(self.steps(), self.needed, self.context.deadline):
            if finding.kind == "time_limit":
                self.exact.obstacles = {"time": OUT_OF_TIME}
            else:
                self.exact.obstacles["step"] = finding.message

    def steps(self) -> list[Step]:
        evidence, form, exact = self.evidence, self.form, self.exact
        point, dual = next(iter(evidence.points), None), next(iter(evidence.duals), None)
        general, solve = costs.factorisation(form), costs.conic_solve(form)
        # A semidefinite program's solver has a cheaper system than the general one.
        seconds = min(general.seconds, solve.seconds / costs.ITERATIONS)
        cost = general._replace(seconds=seconds).times(IN_RATIONALS)
        has_ray = evidence.farkas is not None or evidence.direction is not None
        has_start = point is not None or evidence.farkas is not None
        everything = Adds.ENCLOSURE | Adds.RAY
        return [
            Step("pivot exactly", everything, cost, self.solve_linear, lambda: not form.terms),
            Step("make the ray exact", Adds.RAY, cost, self.correct_ray, lambda: evidence.farkas),
            Step(
                "find the exact optimum",
                Adds.ENCLOSURE,
                cost,
                lambda: self.seek_exact_optimum(point, dual),
                lambda: self.is_small and not exact.is_conclusive,
            ),
            Step(
                "follow the central path",
                Adds.ENCLOSURE,
                cost,
                self.follow_central_path,
                lambda: not has_ray and interior.applies(form),
            ),
            Step(
                "make the bounds exact",
                Adds.ENCLOSURE,
                cost.times(2),
                lambda: self.correct_both(point, dual),
            ),
            Step(
                "make the direction exact",
                Adds.RAY,
                cost.times(2),
                self.correct_direction,
                lambda: evidence.direction is not None,
            ),
            Step(
                "solve again",
                Adds.ENCLOSURE,
                costs.Cost(2 * cost.seconds + solve.seconds, solve.memory),
                self.solve_again,
                lambda: not self.is_done() and has_conic_form(form) and self.is_worth_solving(),
            ),
            Step(
                "find a direction exactly",
                Adds.RAY,
                cost.times(10),
                self.find_direction,
                lambda: form.terms and exact.proof.point is not None and not exact.is_conclusive,
            ),
            Step(
                "minimise the violation exactly",
                Adds.RAY | Adds.POINT,
                cost.times(10),
                self.least_violation,
                lambda: form.terms and has_start and exact.proof.point is None,
            ),
            Step(
                "make the supplied multipliers exact",
                Adds.MULTIPLIERS,
                cost.times(20),
                self.try_supplied,
            ),
        ]

    def needed(self) -> Adds:
        needed = Adds.MULTIPLIERS if self.checker.claim.multipliers else Adds.NOTHING
        needed |= Adds.ENCLOSURE if self.is_open() else Adds.NOTHING
        return needed if self.is_done() else needed | Adds.RAY

    def correct_ray(self) -> None:
        assert self.evidence.farkas is not None
        self.correct_dual(self.evidence.farkas, objective=False)

    def least_violation(self) -> None:
        """A point that is feasible only to rounding may be so because none is."""
        with self.attempt("farkas") if self.evidence.farkas else suppress(NotProved, OverflowError):
            linear.least_violation(self.context, self.exact)

    def solve_again(self) -> None:
        with self.attempt("solver"):
            answer = solve_accurately(self.form, self.context.point.z, self.context.time_left())
            if answer.status not in ("infeasible", "unbounded"):
                self.correct_both(answer.point, answer.dual)

    def try_supplied(self) -> None:
        """Multipliers that floats could not confirm may be right in exact arithmetic."""
        exact, checker, found = self.exact, self.checker, self.exact.proof.dual
        if found is None or multipliers_ok(exact.beside(checker)) is not False:
            return
        if self._confirms(exact):
            return
        supplied = checker.supplied
        rows = np.where(supplied.known_rows, rational(supplied.rows), found.rows)
        start, trial = Dual(rows, found.slopes), ExactChecker(exact.problem)
        trial.take(replace(exact.proof, dual=start))
        if not self._confirms(trial):
            with suppress(NotProved, OverflowError):
                space = duals.DualSpace(self.context, objective=True)
                trial.offer_dual(space.exact_dual(rounded_dual(start)))
        if self._confirms(trial) and trial.beside(checker).is_proved:
            self.exact = trial

    def _confirms(self, exact: ExactChecker) -> bool:
        return ProvedChecker(self.checker, exact).confirm_multipliers()

    def is_worth_solving(self) -> bool:
        """Curved rows have had their second solve, with margins, if there was a place to start."""
        had_start = self.evidence.points and self.evidence.duals
        return not (had_start and self.form.curved_rows.any())

    def solve_linear(self) -> None:
        context, exact = self.context, self.exact
        with self.attempt("simplex"):
            if self.evidence.farkas is not None:
                linear.least_violation(context, exact)
            if not exact.is_conclusive:
                try:
                    linear.solve_exactly(context, exact)
                except NoOptimum:
                    linear.least_violation(context, exact)
        if exact.proof.point is not None and not exact.is_conclusive:
            self.find_direction()

    def find_direction(self) -> None:
        with (
            self.attempt("direction") if not self.form.terms else suppress(NotProved, OverflowError)
        ):
            linear.steepest_ray(self.context, self.exact)

    def seek_exact_optimum(self, point: Array | None, dual: Dual | None) -> None:
        """Failing here costs no proof, so it leaves no obstacle behind."""
        context, exact = self.context, ExactChecker(self.exact.problem)
        answers.simple_fractions(exact, point, dual)
        if not exact.is_exact and has_conic_form(self.form):
            with suppress(NotProved, SolverError, OverflowError):
                answer = solve_accurately(self.form, point, context.time_left())
                if answer.status == "optimal" and answer.point is not None and answer.dual:
                    answers.simple_fractions(exact, answer.point, answer.dual)
                    if not exact.is_exact and answers.is_piecewise_quadratic(context):
                        answers.active_set(context, exact, answer.point, answer.dual)
        self.exact.take(exact.proof)

    def follow_central_path(self) -> None:
        """Tries the iterates once their gap is small: later ones are nearer the boundary."""
        context, exact = self.context, self.exact
        with self.attempt("dual"):
            space = duals.DualSpace(context, objective=True)
            for gap, point, dual in interior.InteriorPoints(self.form).iterates():
                context.time_left()
                allowed = self.checker.tol * abs(float(self.form.objective(point)[0]))
                if not self.is_open() or gap < FINEST * allowed:
                    return
                if gap < COARSEST * allowed:
                    with self.attempt("point"):
                        exact.offer_point(points.exact_point(context, point))
                    with self.attempt("dual"):
                        exact.offer_dual(space.exact_dual(dual))

    def is_open(self) -> bool:
        """Whether better bounds could still tell the user something."""
        exact, proved = self.exact, self.exact.beside(self.checker)
        if exact.proof.farkas is not None or exact.is_exact:
            return False
        return not (self.is_done() and proved.is_tight)

    def correct_both(self, point: Array | None, dual: Dual | None) -> None:
        if point is not None and self.is_open():
            self.correct_point(self.context, point, dual, "point")
        if dual is not None and self.is_open():
            self.correct_dual(dual, objective=True)

    def correct_point(self, context: Context, start: Array, dual: Dual | None, kind: str) -> None:
        offer = self.exact.offer_point if kind == "point" else self.exact.offer_direction
        with self.attempt(kind):
            for near in points.with_margins(context, start, dual):
                with self.attempt(kind):
                    if offer(points.exact_point(context, near)):
                        return

    def correct_dual(self, start: Dual, *, objective: bool) -> None:
        kind = "dual" if objective else "farkas"
        offer = self.exact.offer_dual if objective else self.exact.offer_farkas
        with self.attempt(kind):
            if objective:
                duals.require_convexity(self.exact.problem)
            space = duals.DualSpace(self.context, objective=objective)
            for near in duals.with_margins(self.context, start, objective=objective):
                with self.attempt(kind):
                    if offer(space.exact_dual(near)):
                        return

    def correct_direction(self) -> None:
        start = self.evidence.direction
        assert start is not None
        with self.attempt("direction"):
            cone, deadline = self.exact.problem.recession_problem, self.context.deadline
            recession = Context(cone, start, self.checker.tol, deadline)
            self.correct_point(recession, start, None, "direction")
