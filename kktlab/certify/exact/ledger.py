"""From exact evidence to a certificate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.certify import Assessment, Evidence, Finding, Ledger, Proof, Verdict, decide
from kktlab.certify.exact.answer import ExactAnswer
from kktlab.certify.exact.bounds import Bound, ExactProblem
from kktlab.certify.exact.rationals import (
    approximate,
    has_same_numbers,
    round_down,
    round_up,
    rounded_dual,
)
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.multipliers import certifies, is_near_supplied, multipliers_ok
from kktlab.certify.verdict import value_ok
from kktlab.errors import NotProved
from kktlab.explain.assess import assess
from kktlab.model import Dual
from kktlab.model.numbers import Array, rational

BLURRED = 0.01  # a rounding error of this share of the tolerance could sway a verdict
_APART_FROM_MULTIPLIERS = ("stale_parameter", "wrong_value", "convexity_unconfirmed")
# What the search in floats may have lacked.
_LACKS = ("no_feasible_point", "no_dual_bound", "wide_enclosure", "no_measure", "costly_violation")


class ExactLedger:
    """The only way in for exact evidence. `obstacles` says why an offer did not hold."""

    def __init__(self, problem: ExactProblem) -> None:
        self.problem, self.proof = problem, Proof(problem.form)
        self.objective: Any = None  # at `proof.point`, or a little more
        self.bound: Bound | None = None
        self.obstacles: dict[str, str] = {}
        self._restated: tuple[Ledger, Ledger] | None = None
        self._rounded: dict[Dual, Dual] = {}
        self._sharpened: dict[Point, Point] = {}
        self._proved: tuple[Ledger, Proof, ProvedLedger] | None = None

    def restated(self, ledger: Ledger) -> Ledger:
        """The claim, on the exact problem's own numbers. Assembly in floats may have lost them."""
        if self._restated is None or self._restated[0] is not ledger:
            found = ledger
            if not has_same_numbers(ledger.form, self.problem.rounded):
                found = Ledger(self.problem.rounded, ledger.claim, ledger.tol, ledger.atol)
                found.offer(Evidence(repaired=ledger.evidence().repaired, local=ledger.local))
            self._restated = ledger, found
        return self._restated[1]

    def sharpened(self, ledger: Ledger) -> Point | None:
        """The claimed point, with its exact objective if terms that cancel blur it in floats."""
        point = ledger.claimed
        if point is None or point in self._sharpened:
            return point and self._sharpened[point]
        found, (least, most) = point, point.claimed_range
        if not most - least <= BLURRED * ledger.relative_allowance(point.objective):
            with suppress(NotProved, OverflowError):
                z = self.problem.evaluate(rational(np.where(point.form.computed, 0, point.z)))
                value, found = self.problem.objective(z), copy(point)
                least, most = round_down(value.low[0]), round_up(value.high[0])
                vars(found).update(claimed_range=(least, most), objective=most)
        return self._sharpened.setdefault(point, found)

    def beside(self, ledger: Ledger) -> ProvedLedger:
        """The ledger's claim with the evidence so far."""
        if self._proved is None or self._proved[:2] != (ledger, self.proof):
            self._proved = ledger, self.proof, ProvedLedger(ledger, self)
        return self._proved[2]

    def rounded(self, dual: Dual) -> Dual:
        if dual not in self._rounded:
            self._rounded[dual] = rounded_dual(dual)
        return self._rounded[dual]

    @contextmanager
    def noting(self, kind: str) -> Iterator[None]:
        try:
            yield
        except NotProved as error:
            self.obstacles[kind] = str(error)
        except OverflowError:
            self.obstacles[kind] = "the numbers overflow"

    def offer_point(self, point: Array) -> bool:
        with self.noting("point"):
            approximate(point)  # a certificate must be able to show it
            value = self.problem.upper_bound(point)
            if self.objective is None or value < self.objective:
                self.objective, self.proof = value, replace(self.proof, point=point)
            return True
        return False

    def offer_dual(self, dual: Dual) -> bool:
        with self.noting("dual"):
            self.rounded(dual)
            bound = self.problem.lower_bound(dual)
            if self.bound is None or bound.value >= self.bound.value:
                self.bound, self.proof = bound, replace(self.proof, dual=dual)
            return True
        return False

    def offer_farkas(self, dual: Dual) -> bool:
        with self.noting("farkas"):
            self.rounded(dual)
            if not self.problem.lower_bound(dual, objective=False).value > 0:
                raise NotProved("the ray's bound is not positive")
            self.proof = replace(self.proof, farkas=dual)
            return True
        return False

    def offer_direction(self, direction: Array) -> bool:
        with self.noting("direction"):
            approximate(direction)
            if not self.problem.from_afar.upper_bound(direction) < 0:
                raise NotProved("the objective does not fall along the direction")
            self.proof = replace(self.proof, direction=direction)
            return True
        return False

    def take(self, proof: Proof) -> None:
        if proof.point is not None:
            self.offer_point(proof.point)
        if proof.dual is not None:
            self.offer_dual(proof.dual)
        if proof.farkas is not None:
            self.offer_farkas(proof.farkas)
        if proof.direction is not None:
            self.offer_direction(proof.direction)

    @property
    def lower(self) -> float:
        return -np.inf if self.bound is None else round_down(self.bound.value)

    @property
    def upper(self) -> float:
        return np.inf if self.objective is None else round_up(self.objective)

    @property
    def is_exact(self) -> bool:
        return self.bound is not None and bool(self.bound.value == self.objective)

    @property
    def is_conclusive(self) -> bool:
        """Whether it has both ends of an enclosure, or a ray that says all there is to say."""
        proof = self.proof
        is_settled = proof.dual is not None or proof.direction is not None
        return proof.farkas is not None or (proof.point is not None and is_settled)


class ProvedLedger(Ledger):
    """A claim and its tolerances, beside nothing but proved bounds and rays."""

    _is_not_zero: bool

    def __init__(self, ledger: Ledger, exact: ExactLedger) -> None:
        agrees = ledger.lower <= exact.upper and exact.lower <= ledger.upper
        is_not_zero = agrees and not ledger.may_be_zero
        ledger = exact.restated(ledger)
        vars(self).update(vars(ledger), _is_not_zero=is_not_zero, claimed=exact.sharpened(ledger))
        form, proof, self._ends = ledger.form, exact.proof, (exact.lower, exact.upper)
        self.witness, claimed, free = None, self.claimed, ~form.computed
        if proof.point is not None:
            z = approximate(proof.point)
            is_claimed = claimed is not None and np.array_equal(z[free], claimed.z[free])
            self.witness = claimed if is_claimed else Point(form, z)
        self.bounds = [Lagrangian(form, exact.rounded(proof.dual))] if proof.dual else []
        ray = proof.farkas and exact.rounded(proof.farkas)
        self.farkas = Lagrangian(form, ray, objective=False) if ray else None
        self.direction = None if proof.direction is None else approximate(proof.direction)

    @property
    def may_be_zero(self) -> bool:
        """A loose proof must not earn the wider allowance of an optimal value of zero."""
        return not self._is_not_zero and super().may_be_zero

    @property
    def is_priced(self) -> bool:
        return True

    def lower_from(self, bound: Lagrangian) -> float:
        return self.lower if bound in self.bounds else super().lower_from(bound)

    def vindicate(self) -> bool:
        """Lets the proof's multipliers stand for supplied ones that floats could not confirm."""
        if multipliers_ok(self) is not False or not self.bounds:
            return False
        bound = self.bounds[0]
        if is_right := certifies(self, bound) and is_near_supplied(self, bound):
            self.repaired = bound
        return is_right

    @property
    def lower(self) -> float:
        return self._ends[0]

    @property
    def upper(self) -> float:
        return self._ends[1]

    @property
    def reliance(self) -> float:
        return 0.0


def assess_proof(
    ledger: Ledger, proof: Proof, findings: Sequence[Finding], title: str
) -> Assessment:
    try:
        exact = ExactLedger(ExactProblem(proof.form))
    except NotProved as error:
        return assess(ledger, [*findings, not_proved(str(error))], title)
    exact.take(proof)
    return assess_exactly(ledger, exact, findings, title)


def supports_verdict(ledger: Ledger, exact: ExactLedger) -> bool:
    """Whether the proved facts alone decide. A broken constraint is found without them."""
    verdict = decide(exact.beside(ledger))
    if verdict is Verdict.VIOLATES_CONSTRAINTS:
        return exact.is_conclusive
    return verdict not in (Verdict.UNDECIDED, Verdict.KKT_POINT)


def assess_exactly(
    ledger: Ledger, exact: ExactLedger, findings: Sequence[Finding], title: str
) -> Assessment:
    """The proved certificate; or else the floating-point one, less what the proof refutes."""
    before = decide(ledger)
    _drop_refuted(ledger, exact)
    is_proved = supports_verdict(ledger, exact)
    final = exact.beside(ledger) if is_proved else ledger
    if final.repaired and not _stands(final.repaired, final, exact):
        final.repaired = None
    if isinstance(final, ProvedLedger) and final.vindicate():
        findings = [finding for finding in findings if finding.kind in _APART_FROM_MULTIPLIERS]
    if is_proved and before is Verdict.UNDECIDED:
        findings = [finding for finding in findings if finding.kind not in _LACKS]
    if value_ok(final):
        findings = [finding for finding in findings if finding.kind != "wrong_value"]
    remarks = [] if is_proved else [not_proved(_what_is_missing(exact))]
    if before not in (decide(final), Verdict.UNDECIDED):
        findings = [_overruled(before)]  # the others explained that verdict
    found = assess(final, [*findings, *remarks], title)
    if not is_proved:
        return found
    # A recheck needs the bounds in floats too, to tell whether the optimal value may be zero.
    floats, evidence = ledger.evidence(), found.record.evidence
    if exact.lower <= 0 <= exact.upper:
        evidence = replace(evidence, points=floats.points, duals=floats.duals)
    return replace(
        found,
        proved=True,
        exact=ExactAnswer(exact.proof, exact.bound) if exact.bound and exact.is_exact else {},
        record=replace(found.record, evidence=evidence, proof=exact.proof),
    )


def _stands(bound: Lagrangian, ledger: Ledger, exact: ExactLedger) -> bool:
    is_unbounded = exact.proof.direction is not None and exact.proof.point is not None
    return not (is_unbounded or ledger.lower_from(bound) > exact.upper + ledger.allowance)


def _drop_refuted(ledger: Ledger, exact: ExactLedger) -> None:
    proof, margin = exact.proof, ledger.allowance
    is_too_good = proof.farkas is not None or ledger.upper < exact.lower - margin
    ledger.bounds = [bound for bound in ledger.bounds if _stands(bound, ledger, exact)]
    ledger.witness = None if is_too_good else ledger.witness
    ledger.farkas = None if proof.point is not None else ledger.farkas
    ledger.direction = None if proof.dual is not None else ledger.direction


def _overruled(verdict: Verdict) -> Finding:
    return Finding(
        "overruled",
        f"In floating point the verdict is {verdict}, but that holds only for data within "
        "rounding of yours. Exact arithmetic shows otherwise.",
    )


def not_proved(reason: str) -> Finding:
    return Finding("not_proved", f"No proof was found: {reason}.")


_WANTED = {
    "point": "no exactly feasible point",
    "dual": "no exact lower bound",
    "farkas": "no exact ray of infeasibility",
    "direction": "no exact direction of descent",
}


def _what_is_missing(exact: ExactLedger) -> str:
    reasons = [
        f"{_WANTED[kind]} ({why})" if kind in _WANTED else why
        for kind, why in exact.obstacles.items()
        if getattr(exact.proof, kind, None) is None
    ]
    if np.isfinite([exact.lower, exact.upper]).any():
        form = exact.problem.form
        low, high = sorted(map(form.in_users_sense, (exact.lower, exact.upper)))
        reasons.append(f"the optimal value is proved to lie only in [{low!r}, {high!r}]")
    return "; ".join(reasons) or "there is no evidence to make exact"
