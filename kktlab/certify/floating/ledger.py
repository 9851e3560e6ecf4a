"""The ledger: the only way in for evidence. It checks each piece, and keeps what holds."""

from __future__ import annotations

import math

import numpy as np
from propcache import cached_property

from kktlab.certify.assessment import Evidence
from kktlab.certify.company import within_company
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rays import improves_forever
from kktlab.certify.sizes import least_magnitudes, variable_sizes
from kktlab.certify.tolerances import (
    FARKAS_REACH,
    ILL_CONDITIONED,
    NEARLY_TIGHT,
    OWN_SHARE,
    POLISHED,
    RAY_ROUNDING,
    ROUNDING,
    TILT,
    UNDERFLOW,
    UNPRICED,
    ZERO_AT_MOST,
    ZERO_BLUR,
    ZERO_EXCEEDED,
)
from kktlab.certify.zero import Zero
from kktlab.model import Claim, Dual, Form
from kktlab.model.dual import Supplied, split
from kktlab.model.numbers import Array


class Ledger:
    """All values are in the form's sense, which is minimisation."""

    def __init__(self, form: Form, claim: Claim, tol: float, atol: float | None = None) -> None:
        self.form, self.claim, self.tol, self.atol = form, claim, tol, atol
        self.claimed = None if claim.point is None else Point(form, claim.point)
        if self.claimed is not None and not np.isfinite(self.claimed.z).all():
            self.claimed = Point(form, self.claimed.z, leeway=tol * self.sizes * ~form.computed)
        self.witness: Point | None = None
        self.bounds: list[Lagrangian] = []
        self.repaired: Lagrangian | None = None
        self.local: Dual | None = None
        self._at_claim: Lagrangian | None = None
        self.farkas: Lagrangian | None = None
        self.direction: Array | None = None
        self._best_for: tuple[tuple[object, ...], tuple[Lagrangian | None, float, float]]
        self._best_for = (None,), (None, -np.inf, np.inf)

    @cached_property
    def supplied(self) -> Supplied:
        return split(self.form, self.claim.multipliers)

    @cached_property
    def sizes(self) -> Array:
        at = np.zeros(self.form.width) if self.claimed is None else self.claimed.z
        return variable_sizes(self.form, at)

    # ------------------------------------------------------------------ offers

    def offer_point(self, point: Array, rounding: float = ROUNDING) -> Point:
        """Evaluates a point, and keeps it if it is the best feasible one so far."""
        if self.claimed is not None and point is self.claimed.z:
            checked = self.claimed
        else:
            checked = Point(self.form, point, min(rounding, ROUNDING))
        is_feasible = checked.is_witness and not self._is_ruled_out(checked)
        if is_feasible and self._upper_from(checked, self.best_bound, self.lower) < self.upper:
            self.witness = checked
        return checked

    def offer_dual(self, dual: Dual) -> Lagrangian:
        """Evaluates a dual point, and keeps it if it bounds the optimal value."""
        checked = Lagrangian(self.form, dual)
        if checked.value > -np.inf and self.direction is None:
            self.bounds.append(checked)
        return checked

    def offer_repaired(self, dual: Dual) -> None:
        """A dual point to stand for the supplied multipliers. The verdict checks how near it is."""
        known = (bound for bound in self.bounds if bound.dual is dual)
        self.repaired = next(known, None) or self.offer_dual(dual)

    def offer_farkas(self, dual: Dual) -> Lagrangian:
        """Keeps a dual point that bounds the objective zero from below by a positive number."""
        checked = Lagrangian(self.form, dual, objective=False)
        if checked.bound(self._farkas_reach) > UNDERFLOW:
            self.farkas = checked
            if self.witness is not None and self._is_ruled_out(self.witness):
                self.witness = None
        return checked

    @cached_property
    def _farkas_reach(self) -> Array:
        return FARKAS_REACH * np.maximum(self.sizes, least_magnitudes(self.form))

    def _is_ruled_out(self, witness: Point) -> bool:
        """Whether the Farkas ray shows a witness's own violations, small only beside its huge
        entries, to be what lets it pass."""
        ray = self.farkas
        return (
            ray is not None and 2 * np.abs(ray.multipliers) @ witness.violation.clip(0) > ray.value
        )

    def offer_direction(self, direction: Array) -> None:
        if improves_forever(self.form, direction):
            self.direction = direction
            # Far along an exact null direction any tilt passes as rounding. Singular data are far
            # commoner than data within RAY_ROUNDING of singular, so the ray prevails.
            self.bounds, self.repaired = [], None

    def offer(self, evidence: Evidence) -> None:
        for dual in evidence.duals:
            self.offer_dual(dual)
        for point in evidence.points:
            self.offer_point(point)
        if evidence.repaired is not None:
            self.offer_repaired(evidence.repaired)
        if evidence.farkas is not None:
            self.offer_farkas(evidence.farkas)
        if evidence.direction is not None:
            self.offer_direction(evidence.direction)
        self.local = evidence.local

    def evidence(self) -> Evidence:
        best = self.best_bound
        return Evidence(
            points=() if self.witness is None else (self.witness.z,),
            duals=() if best is None else (best.dual,),
            repaired=None if self.repaired is None else self.repaired.dual,
            local=self.local,
            farkas=None if self.farkas is None else self.farkas.dual,
            direction=self.direction,
        )

    @property
    def at_claim(self) -> Lagrangian | None:
        """The local dual point, evaluated."""
        if self.local is not None and (
            self._at_claim is None or self._at_claim.dual is not self.local
        ):
            self._at_claim = Lagrangian(self.form, self.local)
        return self._at_claim

    # --------------------------------------------------------------- enclosure

    def lower_from(self, bound: Lagrangian) -> float:
        near = self.witness or self.claimed
        if near is None:
            lower = bound.bound(self.sizes)
            return -np.inf if self._may_hide_tilt(bound, self.sizes) else lower
        reach = near.magnitude
        if bound.is_borrowed.any():
            reach = np.maximum(reach, self.sizes * bound.is_borrowed)
        lower = bound.bound(reach)
        gap = abs(near.objective - lower) / NEARLY_TIGHT
        if gap <= self.relative_allowance(lower) or not self._may_hide_tilt(bound, near.magnitude):
            return lower
        return lower if gap <= self.zero.allowance else -np.inf

    def _upper_from(self, witness: Point, best: Lagrangian | None, lower: float) -> float:
        upper, largest = _priced(witness, best, lower), witness.magnitude.max(initial=0)
        if self.claimed is not None and largest * OWN_SHARE <= self.claimed.magnitude.max(
            initial=0
        ):
            return upper
        # Far out, entries that cancel can swallow all the other terms of a row.
        levers = self.form.rows.terms(np.maximum(self.zero.sizes, least_magnitudes(self.form)))
        lost = (witness.worst_violation.clip(0) / np.where(levers > 0, levers, np.inf)).max(
            initial=0
        )
        terms = np.abs(self.form.cost) @ witness.magnitude
        return float(upper + lost * terms) if lost > OWN_SHARE else upper

    def _may_hide_tilt(self, bound: Lagrangian, magnitude: Array) -> bool:
        cost, reach = np.abs(self.form.cost), np.maximum(magnitude, self.sizes)
        if (bound.leftover * reach > TILT * (cost @ magnitude or cost @ reach)).any():
            return True
        # Far out, costs that cancel make any slope look slight.
        hidden = (bound.leftover * magnitude).max(initial=0) / TILT
        return bool(hidden > abs(bound.value) and hidden > cost @ self.zero.sizes)

    @property
    def _best(self) -> tuple[Lagrangian | None, float, float]:
        """The best bound and the enclosure, worked out again whenever the evidence changes."""
        evidence = (self.witness, *self.bounds)
        if evidence != self._best_for[0]:
            lowers = [self.lower_from(bound) for bound in self.bounds]
            lower = max(lowers, default=-np.inf)
            best = self.bounds[lowers.index(lower)] if lower > -np.inf else None
            upper = np.inf if self.witness is None else self._upper_from(self.witness, best, lower)
            self._best_for = evidence, (best, lower, upper)
        return self._best_for[1]

    @property
    def best_bound(self) -> Lagrangian | None:
        return self._best[0]

    @property
    def lower(self) -> float:
        return self._best[1]

    @property
    def upper(self) -> float:
        return self._best[2]

    @property
    def is_tight(self) -> bool:
        return self.accepts(self.upper - self.lower, self.lower)

    @property
    def is_priced(self) -> bool:
        """Only nearly optimal multipliers say what the witness's rounding has gained it."""
        is_inside = self.witness is None or (self.witness.worst_violation <= 0).all()
        return bool(is_inside or self.is_tight)

    @property
    def reliance(self) -> float:
        """The largest relative change to the data that the evidence needs in order to be exact."""
        used = (self.witness, self.farkas or self.best_bound)
        shares = [piece.reliance for piece in used if piece is not None]
        return max([*shares, RAY_ROUNDING * (self.direction is not None)])

    # -------------------------------------------------------------- tolerances

    @cached_property
    def broken_rows(self) -> Array:
        """The rows that the claimed point breaks by more than `tol`."""
        assert self.claimed is not None
        if self.form.logarithmic:  # each violation is a share already, and the terms are units
            moves = 1 + self.form.rows.linear(np.ones(self.form.width), np.abs)
            return np.asarray(~(self.claimed.violation <= self.tol * moves))
        within = self.claimed.plainly_within(self.tol)
        if within.all():
            return ~within
        by_sizes = self.claimed.within(self.tol, self.sizes) & ~within
        return np.asarray(~(within | within_company(self.claimed, by_sizes, self.tol, self.sizes)))

    @cached_property
    def is_feasible(self) -> bool:
        """Whether the claimed point is within `tol` of every constraint, structure and domain."""
        assert self.claimed is not None
        fits = all(share <= self.tol for share in self.claim.misfits.values())
        return fits and not self.claimed.poles.any() and not self.broken_rows.any()

    def relative_allowance(self, value: float) -> float:
        """How far an objective may be from an optimal value of `value`."""
        if not math.isfinite(value):
            return 0.0
        if self.form.logarithmic:
            users = self.form.in_users_sense(value)
            return float(np.log1p(max(self.tol, (self.atol or 0) / users if users else 0)))
        return max(self.tol * abs(value), self.atol or 0)

    @cached_property
    def zero(self) -> Zero:
        return Zero(self.form, self.tol)

    @property
    def _blur(self) -> float:
        """A few times the rounding error of the objective at the witness."""
        if self.witness is None:
            return np.inf
        # In floats, even where `upper` is proved.
        top = self._upper_from(self.witness, self.best_bound, self.lower)
        return ZERO_BLUR * (top - self.witness.objective_range[0])

    @property
    def may_be_zero(self) -> bool:
        """Whether the enclosure leaves room for an optimal value of zero."""
        lower, upper = self.lower, self.upper
        if self.form.logarithmic or max(lower, -upper) > self._blur:
            return False
        return lower <= self.zero.exceeded and upper >= -ZERO_EXCEEDED * self.zero.size

    @property
    def is_zero(self) -> bool:
        """Whether the evidence pins the optimal value to zero, to rounding."""
        if not (math.isfinite(self.upper - self.lower) and self.may_be_zero):
            return False
        # The terms of `w'Pw` cancel at its zero, and leave more than moving `w` would.
        cancelled = min(self._blur, ZERO_EXCEEDED * self.zero.size)
        return self.lower >= self.zero.lowest and self.upper <= max(self.zero.highest, cancelled)

    def accepts(self, excess: float, value: float) -> bool:
        """Whether an objective `excess` away from the optimal value `value` is within tolerance."""
        if excess <= self.relative_allowance(value):
            return True
        return self.is_zero and excess <= self.zero.allowance

    def refuses(self, objective: float, excess: float, value: float) -> bool:
        """Whether an objective `excess` beyond the bound `value` is surely out of tolerance."""
        # In logarithms `atol` is worth most at the smaller of the two values.
        ends = (value, objective) if self.form.logarithmic else (value,)
        if not excess > max(map(self.relative_allowance, ends)):
            return False
        if (witness := self.witness) is not None and not self.is_priced:
            terms = np.abs(self.form.cost) @ witness.magnitude
            if excess <= ZERO_AT_MOST * terms:
                return False
        return not (self.may_be_zero and abs(objective) <= self.zero.beyond_doubt)

    @property
    def allowance(self) -> float:
        """The tolerance on the objective, as well as the evidence can place the optimal value."""
        near = self.witness or self.claimed
        value = self.lower if near is None else near.objective
        allowance = self.relative_allowance(value)
        return max(allowance, self.zero.allowance) if self.is_zero else allowance


def _priced(witness: Point, best: Lagrangian | None, lower: float) -> float:
    """Its objective, plus the price of whatever rounding-level violation it has.

    Multipliers give that price only if they are nearly optimal; the true ones may be far larger.
    """
    upper, terms = witness.objective_range[1], np.abs(witness.form.cost) @ witness.magnitude
    if best is not None and best.multipliers.any():
        upper += np.abs(best.multipliers) @ witness.worst_violation.clip(0)
    else:
        upper += UNPRICED * witness.breach * terms
    doubt = ILL_CONDITIONED * max(witness.breach - POLISHED, 0) * terms
    return float(upper + min(doubt, max(upper - lower, 0)))
