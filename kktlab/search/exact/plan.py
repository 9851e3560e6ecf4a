"""The order of the exact search."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from kktlab.api.problem import Problem
from kktlab.certify import Assessment, Finding, Ledger, Verdict, decide
from kktlab.certify.exact import ExactLedger, ExactProblem, NotProved, assess_exactly
from kktlab.certify.exact.ledger import ProvedLedger, not_proved, supports_verdict
from kktlab.certify.exact.rationals import rounded_dual
from kktlab.certify.multipliers import multipliers_ok
from kktlab.errors import SolverError, UnsupportedError
from kktlab.explain.assess import assess
from kktlab.model import Dual, Form, Solution
from kktlab.model.numbers import Array, rational
from kktlab.search.exact import answers, closed_forms, duals, linear, points
from kktlab.search.exact.context import Context
from kktlab.search.exact.simplex import NoOptimum
from kktlab.search.floating.context import OutOfTime
from kktlab.solvers import has_conic_form, solve_accurately
from kktlab.solvers.builtin import interior

SMALL = 150  # entries of z, rows and arguments in all, up to which the exact optimum is sought
COARSEST, FINEST = 1.0, 1e-4  # the gaps of the interior points that are tried, in tolerances
OUT_OF_TIME = "the time limit was reached"


def prove(
    problem: Problem,
    claimed: Solution,
    ledger: Ledger,
    deadline: float,
    findings: Sequence[Finding],
) -> Assessment:
    """The certificate for a ledger whose floating-point search is over, proved if it can be."""
    title = problem.statement.title
    try:
        if time.monotonic() > deadline:
            raise NotProved(OUT_OF_TIME)
        exact = ExactLedger(ExactProblem(problem.assemble(exact=True)))
        plan = Plan(ledger, exact, deadline)
    except (NotProved, UnsupportedError, OverflowError) as error:
        return assess(ledger, [*findings, not_proved(str(error).rstrip("."))], title)
    try:
        plan.run()
    except OutOfTime:
        exact.obstacles = {"time": OUT_OF_TIME}
    found = assess_exactly(ledger, plan.exact, findings, title)
    if found.proved and not found.exact and found.verdict is Verdict.OPTIMAL and ledger.form.convex:
        return replace(found, exact=closed_forms.answer(problem.statement.origin, claimed))
    return found


def _outline(form: Form) -> object:
    return form.width, form.rows.size, [term.shape for term in form.terms]


class Plan:
    def __init__(self, ledger: Ledger, exact: ExactLedger, deadline: float) -> None:
        if _outline(ledger.form) != _outline(exact.problem.form):
            raise NotProved("rounding changes the structure of the problem")
        self.ledger, self.exact, self.evidence = ledger, exact, ledger.evidence()
        near = ledger.witness or ledger.claimed
        self.context = Context(exact.problem, near.z if near else None, ledger.tol, deadline)
        if exact.restated(ledger) is ledger and decide(ledger) is Verdict.OPTIMAL:
            self.context.sizes = ledger.sizes  # which the certificate may need as well
        form = self.form = self.context.form
        self.is_small = (
            form.width + form.rows.size + sum(t.argument.size for t in form.terms) <= SMALL
        )

    @contextmanager
    def attempt(self, kind: str) -> Iterator[None]:
        self.context.time_left()
        with self.exact.noting(kind):
            try:
                yield
            except (SolverError, UnsupportedError, np.linalg.LinAlgError) as error:
                raise NotProved(str(error).rstrip(".")) from None

    def is_done(self) -> bool:
        return self.exact.is_conclusive and supports_verdict(self.ledger, self.exact)

    def run(self) -> None:
        evidence, form = self.evidence, self.form
        if not form.terms:
            self.solve_linear()
        if evidence.farkas is not None and not self.is_done():
            self.settle_dual(evidence.farkas, objective=False)
        if evidence.farkas is not None and form.terms and not self.is_done():
            with self.attempt("farkas"):
                linear.least_violation(self.context, self.exact)
        point, dual = next(iter(evidence.points), None), next(iter(evidence.duals), None)
        if self.is_small and not self.exact.is_conclusive:
            self.seek_exact_optimum(point, dual)
        if interior.applies(form) and not (evidence.farkas or evidence.direction is not None):
            self.follow_central_path()
        self.settle_both(point, dual)
        if evidence.direction is not None and not self.is_done():
            self.settle_direction(evidence.direction)
        if not self.is_done() and has_conic_form(form) and self.is_worth_solving():
            with self.attempt("solver"):
                answer = solve_accurately(form, self.context.point.z, self.context.time_left())
                if answer.status not in ("infeasible", "unbounded"):
                    self.settle_both(answer.point, answer.dual)
        if form.terms and point is not None and self.exact.proof.point is None:
            with suppress(NotProved, OverflowError):  # the point may be feasible only to rounding
                linear.least_violation(self.context, self.exact)
        self.try_supplied()

    def try_supplied(self) -> None:
        """Multipliers that floats could not confirm may be right in exact arithmetic."""
        exact, ledger, found = self.exact, self.ledger, self.exact.proof.dual
        if found is None or multipliers_ok(exact.beside(ledger)) is not False:
            return
        if self._vindicates(exact):
            return
        supplied = ledger.supplied
        start = Dual(
            np.where(supplied.known_rows, rational(supplied.rows), found.rows), found.slopes
        )
        trial = ExactLedger(exact.problem)
        trial.take(replace(exact.proof, dual=start))
        if not self._vindicates(trial):
            with suppress(NotProved, OverflowError):
                space = duals.DualSpace(self.context, objective=True)
                trial.offer_dual(space.exact_dual(rounded_dual(start)))
        if self._vindicates(trial) and supports_verdict(ledger, trial):
            self.exact = trial

    def _vindicates(self, exact: ExactLedger) -> bool:
        return ProvedLedger(self.ledger, exact).vindicate()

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
            with self.attempt("direction"):
                linear.steepest_ray(context, exact)

    def seek_exact_optimum(self, point: Array | None, dual: Dual | None) -> None:
        """Failing here costs no proof, so it leaves no obstacle behind."""
        context, exact = self.context, ExactLedger(self.exact.problem)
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
        """Tries the iterates once their gap is small: later ones are tighter but less inside."""
        context, exact = self.context, self.exact
        with self.attempt("dual"):
            space = duals.DualSpace(context, objective=True)
            for gap, point, dual in interior.InteriorPoints(self.form).iterates(context.time_left):
                allowed = self.ledger.relative_allowance(float(self.form.objective(point)[0]))
                if not self.is_open() or gap < FINEST * allowed:
                    return
                if gap < COARSEST * allowed:
                    with self.attempt("point"):
                        exact.offer_point(points.exact_point(context, point))
                    with self.attempt("dual"):
                        exact.offer_dual(space.exact_dual(dual))

    def is_open(self) -> bool:
        """Whether better bounds could still tell the user something."""
        exact, proved = self.exact, self.exact.beside(self.ledger)
        if exact.proof.farkas is not None or exact.is_exact:
            return False
        return not (self.is_done() and proved.accepts(proved.upper - proved.lower, proved.lower))

    def settle_both(self, point: Array | None, dual: Dual | None) -> None:
        if point is not None and self.is_open():
            self.settle_point(self.context, point, dual, "point", self.exact.offer_point)
        if dual is not None and self.is_open():
            self.settle_dual(dual, objective=True)

    def settle_point(
        self,
        context: Context,
        start: Array,
        dual: Dual | None,
        kind: str,
        offer: Callable[[Array], bool],
    ) -> None:
        with self.attempt(kind):
            for near in points.with_margins(context, start, dual):
                with self.attempt(kind):
                    if offer(points.exact_point(context, near)):
                        return

    def settle_dual(self, start: Dual, *, objective: bool) -> None:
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

    def settle_direction(self, start: Array) -> None:
        with self.attempt("direction"):
            far = Context(
                self.exact.problem.from_afar, start, self.ledger.tol, self.context.deadline
            )
            self.settle_point(far, start, None, "direction", self.exact.offer_direction)
