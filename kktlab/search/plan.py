"""The order of the search: cheapest first, stopping as soon as the ledger can decide."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

import numpy as np

from kktlab.certify import Finding, Verdict, decide
from kktlab.certify.floating.primal import Point
from kktlab.certify.multipliers import certifies
from kktlab.certify.tolerances import TILT
from kktlab.errors import SolverError, UnsupportedError
from kktlab.functions.scalar import Scalar
from kktlab.model import Claim, Dual, Form, Statement, to_claim
from kktlab.model.dual import Supplied, split
from kktlab.model.numbers import Array
from kktlab.search.floating import rays, supplied
from kktlab.search.floating.conflict import shrink_conflict
from kktlab.search.floating.context import OutOfTime, Search, StepFailed
from kktlab.search.floating.descent import descend, least_squares
from kktlab.search.floating.duals import DualRepair, repairs
from kktlab.search.floating.exact_fit import fit_exactly
from kktlab.search.floating.local import local_dual
from kktlab.search.floating.points import lean_inward, repair_point
from kktlab.search.floating.site import Site
from kktlab.search.floating.whitening import solve_whitened
from kktlab.solvers import Answer, accurate_answers, clarabel, has_conic_form
from kktlab.solvers.conic import ConicProgram

PATIENCE = 3.0  # seconds after which a refusal does not wait for a second try at the optimum


class Plan:
    """`slopes` are those that came with the claimed solution."""

    def __init__(
        self, search: Search, statement: Statement | None = None, slopes: tuple[Array, ...] = ()
    ) -> None:
        self.search, self.slopes = search, slopes
        self.statement = statement or Statement(lambda _: search.form)
        self.ledger, self.form = search.ledger, search.form
        self.last: Answer | None = None
        self._started = time.monotonic()
        self._answers: Iterator[Answer] | None = None

    def run(self) -> None:
        search, ledger = self.search, self.ledger
        steps: list[Callable[[], None]] = [
            self.from_status if ledger.claimed is None else self.from_claim,
            self.from_instance,
            lambda: least_squares(search),
            self.descend_if_cheaper,
            self.solve,
            self.from_nothing,
            lambda: fit_exactly(search),
            self.descend,
            self.solve_inside,
            self.solve,
            self.find_rays,
            self.solve,
            self.solve,
            self.solve,
            self.solve_inside,
            self.descend,
        ]
        try:
            for step in steps:
                self.attempt(step)
                if self.is_done():
                    break
            self.attempt(self.doubt_zero)
            self.attempt(self.doubt_bound)
            self.attempt(lambda: solve_whitened(search))
            self.attempt(lambda: supplied.vindicate(search))
            if ledger.farkas is not None:
                self.attempt(lambda: shrink_conflict(search))
        except OutOfTime:
            message = "The search ran out of time."
            search.findings.append(Finding("time_limit", message, "Raise time_limit."))
        if ledger.claimed is not None:
            found = ledger.repaired if ledger.claim.multipliers else None
            if found is None or not certifies(ledger, found):
                is_optimal = decide(ledger) is Verdict.OPTIMAL
                found = ledger.best_bound if is_optimal else search.recovered
            ledger.local = local_dual(search, found)

    def attempt(self, step: Callable[[], object]) -> None:
        self.search.time_left()
        try:
            step()
        except (StepFailed, SolverError, UnsupportedError, np.linalg.LinAlgError) as error:
            self.search.findings.append(Finding("search_failed", f"A step gave up: {error}"))

    def is_done(self) -> bool:
        ledger = self.ledger
        verdict = decide(ledger)
        if ledger.claimed is None and ledger.claim.status == "unknown" and ledger.is_tight:
            return True
        if verdict in (Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS, Verdict.WRONG_STATUS):
            has_ray = ledger.farkas is not None or ledger.direction is not None
            has_tried = self.last is not None and time.monotonic() > self._started + PATIENCE
            return self.search.is_large or has_ray or has_tried or ledger.is_tight
        return verdict is not Verdict.UNDECIDED

    # ---------------------------------------------------------- near the claim

    def from_claim(self) -> None:
        search, ledger, claimed = self.search, self.ledger, self.ledger.claimed
        assert claimed is not None
        self.attempt(lambda: repair_point(search, claimed))
        site = Site(search, claimed)
        guess = self._guess(site, ledger.claim, ledger.supplied, self.slopes)
        for found in repairs(site, guess, newton=not ledger.claim.multipliers):
            search.recovered = found
            supplied.consider(ledger, found)
            if certifies(ledger, found):
                return

    def _guess(self, site: Site, claim: Claim, known: Supplied, slopes: tuple[Array, ...]) -> Dual:
        terms = self.form.terms
        guess = self.statement.guess and self.statement.guess(self.form, claim)
        guess = guess or site.guess(known)
        if [slope.shape for slope in slopes] != [term.shape for term in terms]:
            return guess
        merged = (
            np.where(known.known_values[term.out, None], own, found)
            for term, own, found in zip(terms, guess.slopes, slopes, strict=True)
        )
        return Dual(guess.rows, tuple(merged))

    def from_status(self) -> None:
        if self.ledger.claim.status == "infeasible":
            site = Site(self.search, self._origin(), objective=False)
            rays.repair_farkas(self.search, site.guess(self.ledger.supplied))
            if self.ledger.farkas is None:
                rays.least_violation(self.search)
        elif "unbounded" in self.ledger.claim.status and self.form.convex:
            rays.find_direction(self.search)
            if self.ledger.direction is not None:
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
            site = Site(self.search, Point(self.form, claim.point))
            known = split(self.form, claim.multipliers)
            self._polish_at(site, self._guess(site, claim, known, solution.slopes))

    def descend(self) -> None:
        descend(self.search, self.is_done)

    def doubt_zero(self) -> None:
        """A function such as `exp` only tends to zero, so its least value may be tiny, not zero."""
        ledger, functions = self.ledger, (term.function for term in self.form.terms)
        if (
            any(isinstance(f, Scalar) and np.isinf(f.minimiser()) for f in functions)
            and ledger.is_zero
        ):
            descend(self.search, lambda: not ledger.is_zero and self.is_done())

    def doubt_bound(self) -> None:
        """Large multipliers that cancel can hide a slight tilt, along which there may be a ray."""
        best = self.ledger.best_bound
        if best is not None and self.ledger.witness is not None and best.hides_cost(TILT):
            rays.find_direction(self.search)

    def descend_if_cheaper(self) -> None:
        is_smooth = not self.form.rows.size and not any(t.function.kinked for t in self.form.terms)
        if self.search.is_large or is_smooth or not has_conic_form(self.form):
            self.descend()

    def solve(self) -> None:
        """Polishes the next accurate answer."""
        if self._answers is None:
            near = self.ledger.witness or self.ledger.claimed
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
            if self.ledger.direction is not None and self.ledger.witness is None:
                rays.least_violation(self.search)
        elif answer.point is not None:
            site = Site(self.search, Point(self.form, answer.point))
            self._polish_at(site, answer.dual and site.without_idle(answer.dual))

    def _polish_at(self, site: Site, dual: Dual | None) -> None:
        self.attempt(lambda: repair_point(self.search, site.point))
        tries = repairs(site, dual or site.guess(), newton=dual is None)
        while not self.ledger.is_tight and next(tries, None):
            pass

    def solve_inside(self) -> None:
        """Looks for a point with room to spare in the curved rows and the domains."""
        last, form = self.last, self.form
        if last is None or last.point is None or last.dual is None or not has_conic_form(form):
            return
        site = Site(self.search, Point(form, last.point))
        levers = site.levers * (form.curved_rows | form.rows_from("domain"))
        affordable = 0.1 * self.ledger.tol * site.scale
        price = float(np.abs(last.dual.rows) @ levers)

        def needs_point() -> bool:
            return bool(levers.any()) and self.ledger.upper - site.point.objective > affordable

        def solved(form: Form, margin: Array | float) -> Array | None:
            program = ConicProgram(form, site.sizes, margin=margin)
            answer = clarabel.solve(program, self.search.time_left(), **clarabel.ACCURATE)
            return None if answer.status == "unbounded" else answer.point

        # With no objective, an interior-point method ends near the centre of the feasible set.
        if needs_point() and (centre := solved(rays.without_objective(form), 0.0)) is not None:
            lean_inward(self.search, site.point, centre)
        margin = min(affordable / (price or 1), 1e-6) * levers
        if needs_point() and (inside := solved(form, margin)) is not None:
            repair_point(self.search, Point(form, inside))

    def from_nothing(self) -> None:
        """The flattest dual point. Where each function is at its own least, it is the exact one."""
        flat = tuple(np.zeros(term.shape) for term in self.form.terms)
        site = Site(self.search, self.ledger.witness or self._origin())
        DualRepair(site, quick=True).run(Dual(np.zeros(self.form.rows.size), flat))

    def find_rays(self) -> None:
        if self.ledger.witness is None:  # of a cone with no interior, often the only point
            self.ledger.offer_point(np.zeros(self.form.width))
        witness = self.ledger.witness
        if witness is None or (witness.breach > 0 and not self.ledger.is_tight):
            rays.least_violation(self.search)
        if self.form.convex and self.ledger.witness is not None and not self.ledger.is_tight:
            rays.find_direction(self.search)
