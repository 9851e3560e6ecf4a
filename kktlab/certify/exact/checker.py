"""The only way in for exact evidence, and the verdict that rests on it alone."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker, Evidence, Proof, Verdict, decide
from kktlab.certify.exact.bounds import Bound, ExactProblem
from kktlab.certify.exact.claim import ExactClaim
from kktlab.certify.exact.rationals import approximate, has_same_numbers, rounded_dual
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.multipliers import confirms, multipliers_ok
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.violations import Violations
from kktlab.certify.verdict import largest_error
from kktlab.errors import NotProved
from kktlab.model import Dual
from kktlab.model.numbers import Array


class ExactChecker:
    """`obstacles` says why an offer did not hold."""

    def __init__(self, problem: ExactProblem) -> None:
        self.problem, self.proof = problem, Proof(problem.form)
        self.objective: Any = None  # at `proof.point`, or a little more
        self.bound: Bound | None = None
        self.obstacles: dict[str, str] = {}
        self._restated: tuple[Checker, Checker, ExactClaim | None] | None = None
        self._rounded: dict[Dual, Dual] = {}
        self._proved: tuple[Checker, Proof, ProvedChecker] | None = None

    def restated(self, checker: Checker) -> tuple[Checker, ExactClaim | None]:
        """The claim, on the exact problem's own numbers. Assembly in floats may have lost them."""
        if self._restated is None or self._restated[0] is not checker:
            found, point = checker, checker.claim.point
            if not has_same_numbers(checker.form, self.problem.rounded):
                found = Checker(self.problem.rounded, checker.claim, checker.tolerance)
                known = checker.evidence()
                found.offer(Evidence(known.points, repaired=known.repaired, local=known.local))
            claim = None if point is None else ExactClaim(self.problem, point)
            self._restated = checker, found, claim
        return self._restated[1:]

    def beside(self, checker: Checker) -> ProvedChecker:
        """The checker's claim with the evidence so far."""
        if self._proved is None or self._proved[:2] != (checker, self.proof):
            self._proved = checker, self.proof, ProvedChecker(checker, self)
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
            if any(entry.denominator != 1 for entry in point[self.problem.form.integers]):
                raise NotProved("an integer variable is not a whole number")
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
            if not self.problem.recession_problem.upper_bound(direction) < 0:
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
    def is_exact(self) -> bool:
        return self.bound is not None and bool(self.bound.value == self.objective)

    @property
    def is_conclusive(self) -> bool:
        """Whether it has both ends of an enclosure, or a ray that says all there is to say."""
        proof = self.proof
        is_settled = proof.dual is not None or proof.direction is not None
        return proof.farkas is not None or (proof.point is not None and is_settled)


class ProvedChecker(Checker):
    """A claim, evaluated exactly, beside nothing but proved bounds and rays. The values of the
    objective are `Fraction`s."""

    def __init__(self, checker: Checker, exact: ExactChecker) -> None:
        self._floating, self._exact_claim = exact.restated(checker)
        vars(self).update(vars(self._floating))
        for name in ("violations", "claimed_range"):
            vars(self).pop(name, None)
        form, proof, self._exact = self.form, exact.proof, exact
        self.constant = as_fraction(exact.problem.objective.const[0])
        self._lower = -np.inf if exact.bound is None else self._less_constant(exact.bound.value)
        self._upper = np.inf if exact.objective is None else self._less_constant(exact.objective)
        self.incumbent, claimed, free = None, self.claimed, ~form.computed
        if proof.point is not None:
            z = approximate(proof.point)
            is_claimed = claimed is not None and np.array_equal(z[free], claimed.z[free])
            self.incumbent = claimed if is_claimed else Point(form, z)
        self.bounds = [Lagrangian(form, exact.rounded(proof.dual))] if proof.dual else []
        ray = proof.farkas and exact.rounded(proof.farkas)
        self.farkas = Lagrangian(form, ray, objective=False) if ray else None
        self.direction = None if proof.direction is None else approximate(proof.direction)

    def _less_constant(self, value: Any) -> Any:
        found = as_fraction(value) - self.constant
        return found if abs(found) < sys.float_info.max / 4 else np.inf if found > 0 else -np.inf

    @cached_property
    def violations(self) -> Violations:
        """At their least, which is what a refusal needs."""
        return self._violations(0)

    def _violations(self, end: int) -> Violations:
        assert self._exact_claim is not None
        exact = self._exact_claim.violations[end]
        if not end:  # a cone's row can overstate its distance
            in_floats = self._floating.violations
            is_nearer = in_floats.amounts < in_floats.point.violation
            exact = np.where(is_nearer, np.minimum(exact, in_floats.amounts), exact)
        return Violations(self.magnitudes, self.claim, self.tolerance, exact)

    @cached_property
    def claimed_range(self) -> tuple[Any, Any]:
        assert self._exact_claim is not None
        if (ends := self._exact_claim.objective) is None:
            return -np.inf, np.inf
        return self._less_constant(ends[0]), self._less_constant(ends[1])

    @cached_property
    def is_proved(self) -> bool:
        """Whether the exact facts alone decide."""
        verdict = decide(self)
        if verdict is Verdict.VIOLATES_CONSTRAINTS:  # it waits for bounds, if floats have some
            return self._exact.is_conclusive or decide(self._floating) is not verdict
        if verdict is Verdict.OPTIMAL:
            return self._violations(1).are_allowed
        return verdict not in (Verdict.UNDECIDED, Verdict.KKT_POINT)

    @property
    def excuses_last_digits(self) -> bool:
        """Whether it passes only by the allowance for rounding the data, which no proof makes."""
        if decide(self) is not Verdict.OPTIMAL:
            return False
        return self._relative(largest_error(self), self.lower, self.upper, surely=True) > self.tol

    def lower_from(self, bound: Lagrangian) -> Any:
        return self.lower if bound in self.bounds else self._floating.lower_from(bound)

    def withdraw_refuted(self, checker: Checker) -> None:
        """Takes from the checker in floats whatever evidence the proof contradicts."""
        margin = checker.allowance
        is_too_good = self.farkas is not None or checker.upper < self.lower - margin
        most = -np.inf if self.direction is not None and self.incumbent else self.upper + margin
        checker.bounds = [bound for bound in checker.bounds if checker.lower_from(bound) <= most]
        checker.incumbent = None if is_too_good else checker.incumbent
        checker.farkas = None if self.incumbent else checker.farkas
        checker.direction = None if self.bounds else checker.direction

    def confirm_multipliers(self) -> bool:
        """Lets the proof's multipliers stand for supplied ones that floats could not confirm."""
        if multipliers_ok(self) is not False or not self.bounds:
            return False
        if is_right := confirms(self, self.bounds[0], None):
            self.repaired, self.partner = self.bounds[0], None
        return is_right

    @property
    def _enclosure(self) -> tuple[Lagrangian | None, Any, Any]:
        return next(iter(self.bounds), None), self._lower, self._upper

    @property
    def backward_error(self) -> float:
        return 0.0


def as_fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))
