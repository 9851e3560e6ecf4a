"""The only way in for evidence. It checks each piece, and keeps the best bounds that hold."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify.evidence import Evidence
from kktlab.certify.floating import doubts
from kktlab.certify.floating.allowed import AllowedMultipliers
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rays import improves_forever
from kktlab.certify.floating.rounding import ROUNDING, noise
from kktlab.certify.floating.violations import Violations
from kktlab.certify.nonconvex.duality import NonconvexLagrangian
from kktlab.certify.nonconvex.equations import enclosed
from kktlab.certify.nonconvex.second_order import SecondOrder, second_order_test
from kktlab.certify.tolerance import Tolerance, scale_at_zero
from kktlab.model import Claim, Dual, Form
from kktlab.model.dual import Supplied, split
from kktlab.model.numbers import Array

FEW = 4.0  # a value within this many of its own rounding errors is zero "to rounding"


class Checker:
    """`lower <= p* - constant <= upper`, in the form's sense, which is minimisation.

    The incumbent is the best feasible point so far.
    """

    def __init__(self, form: Form, claim: Claim, tolerance: Tolerance) -> None:
        self.form, self.claim, self.tolerance, self.tol = form, claim, tolerance, tolerance.tol
        self.constant: Any = float(form.objective.const[0])
        self.claimed = None if claim.point is None else Point(form, claim.point)
        if self.claimed is not None and not np.isfinite(self.claimed.z).all():
            radius = tolerance.absolute(Magnitudes(self.claimed).variables) * ~form.computed
            self.claimed = Point(form, self.claimed.z, radius)
        self.deadline = math.inf  # after which the second-order test gives no answer
        self.incumbent: Point | None = None
        self.bounds: list[Lagrangian] = []
        self.farkas: Lagrangian | None = None
        self.direction: Array | None = None
        # Meant to be optimal multipliers near the supplied ones, and complementary to `partner`.
        self.repaired: Lagrangian | None = None
        self.partner: Point | None = None
        self.prices: Lagrangian | None = None  # meant to be optimal; shown, and never relied on
        self.local: Lagrangian | None = None  # meant to be stationary at the claimed point
        self._enclosure_for: tuple[tuple[object, ...], tuple[Lagrangian | None, float, float]]
        self._enclosure_for = (None,), (None, -np.inf, np.inf)
        self.last_confirmation: tuple[tuple[object, ...], bool] = (), False  # of multipliers

    @cached_property
    def supplied(self) -> Supplied:
        return split(self.form, self.claim.multipliers)

    @cached_property
    def magnitudes(self) -> Magnitudes:
        return Magnitudes(self.claimed or Point(self.form, np.zeros(self.form.width)))

    @cached_property
    def violations(self) -> Violations:
        return Violations(self.magnitudes, self.claim, self.tolerance)

    @cached_property
    def allowed(self) -> AllowedMultipliers:
        return AllowedMultipliers(self.magnitudes, self.claim, self.supplied, self.tolerance)

    @cached_property
    def second_order(self) -> SecondOrder | None:
        if self.form.convex or self.claimed is None:
            return None
        return second_order_test(self.magnitudes, self.tol, self.deadline)

    @cached_property
    def claimed_range(self) -> tuple[Any, Any]:
        """The claimed objective, widened by rounding. At the edge of a function's domain rounding
        could reach a pole, but there it is a violation, and is judged as one."""
        point = self.claimed
        assert point is not None
        least, most = point.objective_range
        if most == np.inf and (point.worst_violation[self.form.rows_from("domain")] >= 0).any():
            return min(least, point.objective), point.objective
        return least, most

    # ------------------------------------------------------------------ offers

    def offer_point(self, point: Array) -> Point:
        """Evaluates a point, and keeps it if it is the best feasible one so far."""
        is_claimed = self.claimed is not None and point is self.claimed.z
        checked = self.claimed if self.claimed and is_claimed else Point(self.form, point)
        checked = checked if self.form.convex else enclosed(checked)
        if self.counts_as_feasible(checked):
            upper = self._upper_from(checked, self.best_bound, self.lower)
            self.incumbent = checked if upper < self.upper else self.incumbent
        return checked

    def counts_as_feasible(self, point: Point) -> bool:
        """It does not if the Farkas ray shows that only its violations let it pass."""
        is_whole = not (len(self.form.integers) and (point.z[self.form.integers] % 1).any())
        if not (point.is_feasible and is_whole) or doubts.constant_is_lost(point):
            return False
        ray = self.farkas
        return ray is None or 2 * np.abs(ray.multipliers) @ point.violation.clip(0) <= ray.value

    def offer_dual(self, dual: Dual) -> Lagrangian:
        """Evaluates a dual point, and keeps it if it bounds the optimal value."""
        checked = next((known for known in self.bounds if known.dual is dual), None)
        if checked is None:
            checked = (Lagrangian if self.form.convex else NonconvexLagrangian)(self.form, dual)
            is_bound = checked.value > -np.inf and self.direction is None
            if is_bound and not doubts.multipliers_cancel(checked):
                self.bounds.append(checked)
        return checked

    def offer_farkas(self, dual: Dual) -> Lagrangian:
        """Keeps a dual point that bounds the objective zero from below by a positive number."""
        checked = Lagrangian(self.form, dual, objective=False)
        if checked.value > 0 and not doubts.ray_is_weak(checked, self.claimed):
            self.farkas = checked
            if self.incumbent is not None and not self.counts_as_feasible(self.incumbent):
                self.incumbent = None
        return checked

    def offer_direction(self, direction: Array) -> None:
        if improves_forever(self.form, direction):
            # Far along an exact null direction any slope passes as rounding. Singular data are far
            # commoner than data within rounding of singular, so the ray prevails.
            self.direction, self.bounds = direction, []

    def offer(self, evidence: Evidence) -> None:
        for dual in evidence.duals:
            self.prices = self.offer_dual(dual)
        for point in evidence.points:
            self.partner = self.offer_point(point)
        if evidence.repaired is not None:
            self.repaired = self.offer_dual(evidence.repaired)
        if evidence.farkas is not None:
            self.offer_farkas(evidence.farkas)
        if evidence.direction is not None:
            self.offer_direction(evidence.direction)
        self.local = Lagrangian(self.form, evidence.local) if evidence.local else None

    def keep_only_best_bound(self) -> None:
        enclosure = self._enclosure
        self.bounds = [enclosure[0]] if enclosure[0] else []
        self._enclosure_for = (self.incumbent, *self.bounds), enclosure

    def evidence(self) -> Evidence:
        return Evidence(
            points=tuple(p.z for p in dict.fromkeys((self.incumbent, self.partner)) if p),
            duals=tuple(d.dual for d in dict.fromkeys((self.best_bound, self.prices)) if d),
            repaired=self.repaired.dual if self.repaired else None,
            local=self.local.dual if self.local else None,
            farkas=self.farkas.dual if self.farkas else None,
            direction=self.direction,
        )

    # --------------------------------------------------------------- enclosure

    def lower_from(self, bound: Lagrangian) -> float:
        """What rounding leaves of the gradient is charged at the best point known."""
        if bound not in self.bounds:
            return -np.inf
        near = self.incumbent or self.magnitudes.point
        lower = bound.bound(near.magnitude)
        is_near = abs(near.objective - lower) <= max(
            abs(lower) / doubts.MARGIN, self.tolerance.atol or 0
        )
        is_doubted = not is_near and doubts.tangent_is_far(bound)
        return -np.inf if is_doubted or doubts.tangent_adds_rounding(bound, near) else lower

    @staticmethod
    def _upper_from(point: Point, best: Lagrangian | None, lower: float) -> float:
        """Its objective, plus the price of its violations. Multipliers give that price only as
        far as they are optimal."""
        upper = point.objective_range[1]
        if best is not None and best.multipliers.any():
            upper += np.abs(best.multipliers) @ point.worst_violation.clip(0)
        return float(upper + min(doubts.unpriced_gain(point), max(upper - lower, 0)))

    @property
    def _enclosure(self) -> tuple[Lagrangian | None, float, float]:
        evidence = (self.incumbent, *self.bounds)
        if evidence != self._enclosure_for[0]:
            lowers = [self.lower_from(bound) for bound in self.bounds]
            lower, point = max(lowers, default=-np.inf), self.incumbent
            best = self.bounds[lowers.index(lower)] if lower > -np.inf else None
            upper = np.inf if point is None else self._upper_from(point, best, lower)
            self._enclosure_for = evidence, (best, lower, upper)
        return self._enclosure_for[1]

    @property
    def best_bound(self) -> Lagrangian | None:
        return self._enclosure[0]

    @property
    def lower(self) -> Any:
        return self._enclosure[1]

    @property
    def upper(self) -> Any:
        return self._enclosure[2]

    @property
    def backward_error(self) -> float:
        """The largest relative change to the data that the evidence needs in order to be exact."""
        used = (self.incumbent, self.farkas or self.best_bound)
        shares = [piece.backward_error for piece in used if piece is not None]
        return max([*shares, ROUNDING * (self.direction is not None)])

    # ----------------------------------------- the second promise of `tolerance`

    def least_tol(self, error: Any) -> float:
        """The least `tol` that allows this error, wherever in the enclosure the optimum is."""
        if not error < math.inf:
            return math.inf
        least = self._relative(error, self.lower, self.upper, surely=True)
        return 0.0 if least > self.tol and error <= self._last_digits else least

    def accepts(self, error: Any) -> bool:
        return self.least_tol(error) <= self.tol

    def refuses(self, error: Any, bound: Any) -> bool:
        """Whether an objective `error` beyond one end of the enclosure is surely not allowed."""
        if not (error > 0 and abs(bound) < math.inf):
            return False
        least = self._relative(error, bound, bound, surely=False)
        return least > self.tol and not error <= self._last_digits

    def _relative(self, error: Any, low: Any, high: Any, *, surely: bool) -> float:
        if self.form.logarithmic:
            # The claim may lie on either side of the optimum, and is farther off above it.
            values = [self.form.in_users_sense(end + self.constant) for end in (low, high)]
            relative = float(np.expm1(error))
            is_above = self.claimed is None or (self.claimed.objective > low) != self.form.maximize
            absolute = (relative if is_above else -float(np.expm1(-error))) * max(values)
            return 0.0 if error <= 0 or absolute <= (self.tolerance.atol or -1) else relative
        if error <= (self.tolerance.atol or 0):
            return 0.0
        scale = self._scale(low, high, surely=surely)
        return float(error / scale) if scale > 0 else math.inf

    def _scale(self, low: Any, high: Any, *, surely: bool) -> float:
        """The least `|p*|` between `low` and `high`, with or without the constant term."""
        scales = []
        for constant in {0, self.constant}:
            scale = float(max(low + constant, -high - constant, 0))
            if scale < 1 and self.is_zero(constant, surely=surely):
                scale = max(scale, scale_at_zero(self.magnitudes.of_objective))
            scales.append(scale)
        return min(scales)

    def is_zero(self, constant: Any = 0, *, surely: bool = True) -> bool:
        """Whether all of the enclosure, or else any of it, is zero to rounding with `constant`
        added. Better evidence can therefore never undo a zero, or bring one back."""
        low, high, best = self.lower + constant, self.upper + constant, self.best_bound
        point = self.incumbent or self.claimed
        if self.form.logarithmic or point is None:
            return False
        rounding = float(np.ptp(point.objective_range))
        if best is not None and point is self.incumbent:  # the rows' rounding, at their prices
            rounding += np.abs(best.multipliers) @ np.where(best.multipliers, point.row_rounding, 0)
        if best is not None and low < 0:  # the bound was lowered by its own rounding error
            error = best.computed_value[1] + best.leftover @ point.magnitude
            low = min(low + FEW * error, max(low, high), 0)
        distance = max(high, -low) if surely else max(low, -high)
        return bool(distance <= 0 or distance <= FEW * rounding < math.inf)

    @cached_property
    def _last_digits(self) -> float:
        """What rounding the constants inside functions does to the objective. No point in floats
        can do better. The variables' own rounding is left out, since a point could inflate it."""
        if not any(term.argument.const.any() for term in self.form.terms):
            return 0.0
        moved, unmoved = (
            self.magnitudes.objective_change(np.zeros(self.form.width), share)
            for share in (FEW * noise(1), 0.0)
        )
        return moved - unmoved

    @property
    def is_tight(self) -> bool:
        return self.accepts(self.upper - self.lower)

    @property
    def allowance(self) -> float:
        """The error allowed in the objective, as well as the evidence can place the optimum."""
        near = self.incumbent or self.claimed
        value, atol = self.lower if near is None else near.objective, self.tolerance.atol or 0
        if not abs(value) < math.inf:
            return 0.0
        if self.form.logarithmic:
            users = self.form.in_users_sense(value + self.constant)
            return float(np.log1p(max(self.tol, atol / users if users else 0)))
        return max(self.tol * self._scale(value, value, surely=True), atol)
