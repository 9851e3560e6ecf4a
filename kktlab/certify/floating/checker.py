"""The claim beside the best bounds: how much error in its objective the tolerance allows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.allowed import AllowedMultipliers
from kktlab.certify.floating.bounds import BestBounds
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import noise
from kktlab.certify.floating.violations import Violations
from kktlab.certify.nonconvex.second_order import SecondOrder, second_order_test
from kktlab.certify.tolerance import scale_at_zero
from kktlab.model.dual import Supplied, split

FEW = 4.0  # a value within this many of its own rounding errors is zero "to rounding"


class Checker(BestBounds):
    deadline = math.inf  # after which the second-order test gives no answer
    last_confirmation: tuple[tuple[object, ...], bool] = (), False  # of multipliers

    @cached_property
    def supplied(self) -> Supplied:
        return split(self.form, self.claim.multipliers)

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
        return min(*scales, self.largest_scale)

    @cached_property
    def largest_scale(self) -> float:
        """Where a constant term cannot be told from the rest, `|p*|` counts for no more than the
        objective's size, in which constants have no part. Its rounding is still allowed."""
        form = self.form
        if not any(term.function.opaque and form.cost[term.out].any() for term in form.terms):
            return math.inf
        least, most = self.magnitudes.point.objective_range
        return max(self.magnitudes.of_objective, FEW * (most - least) / self.tol)

    def is_zero(self, constant: Any = 0, *, surely: bool = True) -> bool:
        """Whether `p* + constant` is zero to rounding: `surely`, if all of the enclosure is, or
        possibly, if any of it is. A pass needs the first, and a refusal the lack of the second."""
        low, high, best = self.lower + constant, self.upper + constant, self.best_bound
        point = self.incumbent or self.claimed
        if self.form.logarithmic or point is None:
            return False
        # The least of them, since a point far along the minimisers has any amount of rounding.
        rounding = min(map(self._rounding_at, {point, self.claimed or point}))
        if best is not None and point is self.incumbent:
            high = min(high, max(point.objective_range[1] + constant, low))
        if best is not None and low < 0:  # the bound was lowered by its own rounding error
            error = best.computed_value[1] + best.leftover @ point.magnitude
            low = min(low + FEW * error, max(low, high), 0)
        distance = max(high, -low) if surely else max(low, -high)
        return bool(distance <= 0 or distance <= FEW * rounding < math.inf)

    def _rounding_at(self, point: Point) -> float:
        """That of the objective and, once the optimum is enclosed, of the rows at their prices."""
        (least, most), best = point.objective_range, self.best_bound
        rounding = most - least
        if best is not None and self.incumbent is not None:
            rounding += np.abs(best.multipliers) @ np.where(best.multipliers, point.row_rounding, 0)
        return math.inf if math.isnan(rounding) else float(rounding)

    @cached_property
    def _last_digits(self) -> float:
        """The "few rounding errors" of promise 2: what rounding the constants inside functions does
        to the objective. No point in floats can do better. The rounding of the variables is left
        out, since a point could inflate it."""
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
        value = self.lower if near is None else min(max(near.objective, self.lower), self.upper)
        atol = self.tolerance.atol or 0
        if not abs(value) < math.inf:
            return 0.0
        if self.form.logarithmic:
            users = self.form.in_users_sense(value + self.constant)
            return float(np.log1p(max(self.tol, atol / users if users else 0)))
        return max(self.tol * self._scale(value, value, surely=True), atol)
