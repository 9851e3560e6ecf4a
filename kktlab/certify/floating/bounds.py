"""The only way in for evidence. It checks each piece, and keeps the best bounds that hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify.evidence import Evidence
from kktlab.certify.floating import doubts
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rays import improves_forever
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.certify.nonconvex.duality import NonconvexLagrangian
from kktlab.certify.nonconvex.equations import enclosed
from kktlab.certify.tolerance import Tolerance
from kktlab.model import Claim, Dual, Form
from kktlab.model.numbers import Array


class BestBounds:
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

    @cached_property
    def magnitudes(self) -> Magnitudes:
        return Magnitudes(self.claimed or Point(self.form, np.zeros(self.form.width)))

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
            if checked.value > -np.inf and not doubts.multipliers_cancel(checked):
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
        is_ray = improves_forever(self.form, direction)
        if is_ray and not doubts.direction_curves(direction, self.magnitudes.point):
            self.direction = direction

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
        """The bound over `|x|` up to the best point known, which stands in for the optimum. Where
        rounding may hide a slope, it is over all that the variable's own bounds allow."""
        if bound not in self.bounds:
            return -np.inf
        near = self.incumbent or self.magnitudes.point
        lower, doubted = bound.bound(near.magnitude), doubts.tangent_adds_rounding(bound, near)
        close = max(abs(lower) / doubts.MARGIN, self.tolerance.atol or 0)
        if not abs(near.objective - lower) <= close:
            doubted = doubted | doubts.slopes_lost(bound)
        if not doubted.any():
            return lower
        return bound.bound(np.where(doubted, np.abs(self.form.box).max(axis=0), near.magnitude))

    @staticmethod
    def _upper_from(point: Point, best: Lagrangian | None, lower: float) -> float:
        """`f(x) + <|y|, violations>`, for the violations that rounding may hide. That needs optimal
        multipliers `y`, so an estimate without them is added, up to the duality gap."""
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
