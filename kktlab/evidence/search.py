"""The order of the search: cheapest first, stopping as soon as the ledger can decide."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from kktlab.certify import Finding, Verdict, decide
from kktlab.certify.dual import Lagrangian
from kktlab.certify.multipliers import closes_gap, is_kkt, is_near_supplied, repair_size
from kktlab.certify.primal import Point
from kktlab.errors import SolverError, UnsupportedError
from kktlab.evidence import rays
from kktlab.evidence.conflict import shrink_conflict
from kktlab.evidence.context import OutOfTime, Search, StepFailed
from kktlab.evidence.descent import descend, least_squares
from kktlab.evidence.duals import DualRepair
from kktlab.evidence.local import local_dual
from kktlab.evidence.points import repair_point
from kktlab.model import Dual, Statement, to_claim
from kktlab.model.dual import split
from kktlab.numbers import Array
from kktlab.solvers import Answer, accurate_answers, clarabel, has_conic_form
from kktlab.solvers.conic import ConicProgram


class Plan:
    def __init__(
        self, search: Search, statement: Statement, slopes: tuple[Array, ...] = ()
    ) -> None:
        self.search, self.statement, self.slopes = search, statement, slopes
        self.ledger, self.form = search.ledger, search.form
        self.last: Answer | None = None
        self._answers: Iterator[Answer] | None = None

    def run(self) -> None:
        steps: list[Callable[[], None]] = [self.from_claim, self.from_status]
        steps += [lambda: least_squares(self.search), self.from_instance, self.descend_if_cheaper]
        steps += [self.solve, self.without_rows, self.descend, self.solve_inside, self.solve]
        steps += [self.find_rays, self.solve, self.solve, self.solve_inside, self.descend]
        try:
            for step in steps:
                if not self.is_done():
                    self.attempt(step)
            self.attempt(self.vindicate_multipliers)
            if self.ledger.farkas is not None:
                self.attempt(lambda: shrink_conflict(self.search))
        except OutOfTime:
            self.search.findings.append(
                Finding("time_limit", "The search ran out of time.", "Raise time_limit.")
            )
        if self.ledger.claimed is not None:
            found = self.ledger.repaired or self.best_near_claim()
            self.ledger.local = local_dual(self.search, found)

    def attempt(self, step: Callable[[], object]) -> None:
        self.search.time_left()
        try:
            step()
        except (StepFailed, SolverError, UnsupportedError, np.linalg.LinAlgError) as error:
            self.search.findings.append(Finding("search_failed", f"A step gave up: {error}"))

    def is_done(self) -> bool:
        ledger = self.ledger
        if ledger.witness is None and ledger.farkas is None:
            return False
        verdict = decide(ledger)
        if ledger.claimed is None and ledger.claim.status == "unknown" and self.is_tight():
            return True
        if verdict is Verdict.WRONG_STATUS and ledger.farkas is None and not self.search.is_large:
            return self.is_tight() or ledger.direction is not None
        if verdict in (Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS):
            is_explained = ledger.farkas is not None or ledger.direction is not None
            return self.search.is_large or is_explained or self.is_tight()
        return verdict is not Verdict.UNDECIDED

    def is_tight(self) -> bool:
        return self.ledger.accepts(self.ledger.upper - self.ledger.lower, self.ledger.lower)

    def best_near_claim(self) -> Lagrangian | None:
        best = self.ledger.best_bound
        return (
            best
            if best is not None and decide(self.ledger) is Verdict.OPTIMAL
            else self.search.recovered
        )

    # ------------------------------------------------------- near the claim

    def from_claim(self) -> None:
        ledger, claimed = self.ledger, self.ledger.claimed
        if claimed is None:
            return
        self.attempt(lambda: repair_point(self.search, claimed))
        repair = DualRepair(self.search, claimed)
        guess = self.statement.guess and self.statement.guess(self.form, ledger.claim)
        guess = guess or repair.guess(ledger.supplied)
        if [slope.shape for slope in self.slopes] == [term.shape for term in self.form.terms]:
            known = ledger.supplied.known_values
            guess = Dual(
                guess.rows,
                tuple(
                    np.where(known[term.out, None], own, found)
                    for term, own, found in zip(
                        self.form.terms, guess.slopes, self.slopes, strict=True
                    )
                ),
            )
        for quick in (True, False) if repair.can_absorb else (False,):
            self.search.recovered = repair.repair(
                guess, quick=quick, newton=not ledger.claim.multipliers
            )
            self.consider_as_repair(self.search.recovered)
            if self.holds(self.search.recovered):
                return

    def holds(self, dual: Lagrangian) -> bool:
        return closes_gap(self.ledger, dual) if self.form.convex else is_kkt(self.ledger, dual)

    def consider_as_repair(self, dual: Lagrangian) -> None:
        """Keeps the best dual point that may stand for the supplied multipliers."""
        ledger, kept = self.ledger, self.ledger.repaired
        if not is_near_supplied(ledger, dual):
            return
        if kept is None or not ledger.lower_from(dual) < ledger.lower_from(kept):
            ledger.offer_repaired(dual.dual)

    def from_status(self) -> None:
        ledger = self.ledger
        if ledger.claim.status == "infeasible" and ledger.claim.multipliers:
            repair = DualRepair(
                self.search, Point(self.form, np.zeros(self.form.width)), objective=False
            )
            rays.repair_farkas(self.search, repair.guess(ledger.supplied, soft=False))

    # -------------------------------------------------------------- solving

    def from_instance(self) -> None:
        if self.statement.solver is None:
            return
        solution = self.statement.solver()
        claim = to_claim(self.form, solution)
        if claim.point is not None:
            point = Point(self.form, claim.point)
            repair = DualRepair(self.search, point)
            guess = self.statement.guess and self.statement.guess(self.form, claim)
            guess = guess or repair.guess(split(self.form, claim.multipliers))
            self.polish(
                Answer("optimal", claim.point, Dual(guess.rows, solution.slopes or guess.slopes))
            )

    def descend(self) -> None:
        descend(self.search, self.is_done)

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
        if answer := next(self._answers, None):
            self.polish(answer)

    def solve_inside(self) -> None:
        """With the curved rows tightened, so that the answer has a margin to spare."""
        last, form = self.last, self.form
        if last is None or last.point is None or last.dual is None or not has_conic_form(form):
            return
        point = Point(form, last.point)
        tightened = form.curved_rows | form.rows_from("domain")
        if not tightened.any() or self.ledger.upper - point.objective <= 0:
            return
        sizes = self.search.sizes_at(point.z)
        levers = form.rows.terms(sizes) * tightened
        price = float(np.abs(last.dual.rows) @ levers)
        affordable = 0.1 * self.ledger.tol * self.search.objective_scale(point.z, sizes)
        for share in (min(affordable / (price or 1), 1e-6), 1e-4):
            program = ConicProgram(form, sizes, margin=share * levers)
            answer = clarabel.solve(program, self.search.time_left(), **clarabel.ACCURATE)
            if answer.point is not None and answer.status != "unbounded":
                repair_point(self.search, Point(form, answer.point))
            if self.ledger.upper - point.objective <= 1e3 * affordable:
                return

    def polish(self, answer: Answer) -> None:
        self.last = answer
        if answer.status == "infeasible":
            if answer.dual is not None:
                rays.repair_farkas(self.search, answer.dual)
        elif answer.status == "unbounded":
            rays.find_direction(self.search, answer.point)
            if self.ledger.direction is not None and self.ledger.witness is None:
                rays.least_violation(self.search)
        elif answer.point is not None:
            point = Point(self.form, answer.point)
            self.attempt(lambda: repair_point(self.search, point))
            repair = DualRepair(self.search, point)
            dual = repair.guess() if answer.dual is None else repair.without_idle(answer.dual)
            for quick in (True, False) if repair.can_absorb else (False,):
                if not self.is_tight():
                    repair.repair(dual, quick=quick, newton=not answer.dual)

    def without_rows(self) -> None:
        """The flattest dual point. Where each function is at its own least, it is the exact one."""
        form = self.form
        flat = tuple(np.zeros(term.shape) for term in form.terms)
        near = self.ledger.witness or Point(form, np.zeros(form.width))
        DualRepair(self.search, near).repair(Dual(np.zeros(form.rows.size), flat), quick=True)

    def find_rays(self) -> None:
        if not has_conic_form(self.form):
            return
        if self.ledger.witness is None:
            rays.least_violation(self.search)
        if self.ledger.witness is not None and self.ledger.lower == -np.inf:
            rays.find_direction(self.search)

    # ------------------------------------------------ the supplied multipliers

    def vindicate_multipliers(self) -> None:
        """Looks for a dual point that closes the gap from near the supplied multipliers."""
        ledger, claimed = self.ledger, self.ledger.claimed
        if claimed is None or not ledger.claim.multipliers:
            return

        def is_settled() -> bool:
            return ledger.repaired is not None and self.holds(ledger.repaired)

        for bound in [] if is_settled() else list(ledger.bounds):
            self.consider_as_repair(bound)
        if not (is_settled() or self.form.convex):
            unaided = DualRepair(self.search, claimed)
            self.search.recovered = unaided.repair(unaided.guess(), newton=True)
        if is_settled() or (self.form.convex and not self.is_tight()):
            return
        supplied = ledger.supplied
        repair = DualRepair(self.search, ledger.witness or claimed)
        for mobility in (0.0, 0.99):
            held = np.where(supplied.known_rows, mobility, 1.0)
            self.consider_as_repair(repair.repair(repair.guess(supplied), mobility=held))
            if is_settled():
                return
        if has_conic_form(self.form) and not self.search.is_large and ledger.best_bound is not None:
            self.solve_near_supplied(repair)

    def solve_near_supplied(self, repair: DualRepair) -> None:
        """The best bound from multipliers within the permitted repair of the supplied ones."""
        ledger, supplied = self.ledger, self.ledger.supplied
        assert ledger.best_bound is not None
        _, allowed = repair_size(ledger, ledger.best_bound)
        shares = np.abs(supplied.rows) * repair.levers
        radius = 0.9 * allowed * (shares / max(shares.sum(), allowed) + 1 / len(shares)) / 2
        radius = np.where(supplied.known_rows, radius / repair.levers, np.inf)
        prices = supplied.rows - radius, supplied.rows + radius
        program = ConicProgram(self.form, repair.sizes, prices=prices)
        answer = clarabel.solve(program, self.search.time_left(), **clarabel.ACCURATE)
        if answer.dual is not None and answer.point is not None:
            there = DualRepair(self.search, Point(self.form, answer.point))
            self.consider_as_repair(there.repair(answer.dual))
