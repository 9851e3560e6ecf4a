"""The quadratic model of a repair: how readily each multiplier and slope may change."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.dual import Lagrangian
from kktlab.model import Form
from kktlab.model.bounds import Bounds
from kktlab.model.numbers import Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.system import System
from kktlab.solvers.local_model import LocalModel

# A row's penalty is `y / (slack + floor)`. A tiny floor gives Newton's step, which finds
# multipliers from nothing; a large one keeps the system well conditioned, which polishes them.
NEWTON_FLOOR = 1e-9
POLISH_FLOOR = 1e-3
ROUGH = 1e-4  # a residual worth this share of the objective is far from needing only polish
IDLE = 1e-6  # a zero multiplier moves as if it were this share of a barrier's
# A variable whose own bound or kink has this much more curvature than the rest absorbs its residual
# there, and stays out of the linear system.
DOMINANT = 1e4


def absorbs_alone(form: Form) -> bool:
    """Whether some variable has a smooth term to itself, as in a ridge penalty."""
    smooth = (t for t in form.terms if t.function.separable and not t.function.polyhedral)
    return any(len(term.argument.singletons[0]) for term in smooth)


@dataclass(eq=False)
class WorkingSet:
    """Which multipliers may change during one repair. The bounds' go by variable."""

    step_weights: Array
    bounds: Bounds  # without those that are held at the supplied value
    pinned_rows: Array  # at zero
    pinned_bounds: Array
    first_rows: Array  # the multipliers at the start, which a pinned one moves like once released
    first_bounds: Array

    @staticmethod
    def starting(bounds: Bounds, state: Lagrangian, step_weights: Array | float) -> WorkingSet:
        form = state.form
        step_weights = np.broadcast_to(step_weights, form.rows.size)
        pinned = np.zeros(form.rows.size, dtype=bool), np.zeros(form.width, dtype=bool)
        first = state.multipliers, bounds.net(form, state.multipliers)
        return WorkingSet(step_weights, bounds, *pinned, *first)

    def release(self, base: BasePoint, move: Array) -> None:
        """Frees the pinned multipliers that `move` would have taken the right way."""
        form, change = base.form, base.form.rows.linear(move)
        self.pinned_rows &= np.isinf(np.where(change > 0, form.upper, form.lower)) | (change == 0)
        self.pinned_bounds &= move * self.first_bounds <= 0


class RepairModel:
    def __init__(
        self,
        base: BasePoint,
        state: Lagrangian,
        net: Array,
        working: WorkingSet,
        error: Array,
        *,
        quick: bool,
        newton: bool,
    ) -> None:
        form, bounds, z = base.form, working.bounds, base.point.z
        self.base, self.state, self.working, self.quick = base, state, working, quick
        self._error, self._newton = error, newton
        self.alone = np.zeros(form.width)  # each variable's curvature in terms it has to itself
        self.models = [self._local_model(number) for number in range(len(form.terms))]
        self.own = np.zeros(form.width)  # and in its bounds
        is_stopped = np.zeros(form.width, dtype=bool)
        if len(bounds.entries[0]):
            nearest = np.abs(z - bounds.limits).min(axis=0)
            slack = np.where(net != 0, np.abs(z - bounds.limit_for(net)), nearest)
            own = self._penalties(np.where(net, net, working.first_bounds), slack, base.sizes)
            self.own = own * ~working.pinned_bounds
            is_stopped = (DOMINANT * np.abs(net) > state.terms) & (
                slack <= base.nearness * base.sizes
            )
            is_stopped |= bounds.limits[0] == bounds.limits[1]
        is_dominant = (
            self.alone > 0 if quick else self.alone * base.sizes**2 > DOMINANT * base.scale
        )
        self.absorbing = is_dominant & ~form.computed & ~is_stopped
        self.free = form.is_nested & ~(is_stopped | self.absorbing | (form.computed & quick))

    @cached_property
    def floor(self) -> float:
        is_rough = self._newton or self._error @ self.base.sizes > ROUGH * self.base.scale
        return NEWTON_FLOOR if is_rough else POLISH_FLOOR

    @cached_property
    def system(self) -> System:
        base, form, working, y = self.base, self.base.form, self.working, self.state.multipliers
        point = base.point
        slack = np.where(y != 0, self.state.limits - point.rows, point.violation)
        slack = np.where(point.violation < 0, np.abs(slack), 0)
        rows = self._penalties(np.where(y, y, working.first_rows), slack, base.row_scales)
        rows = np.where(form.lower == form.upper, np.inf, rows)
        if (working.step_weights < 1).any():
            # No larger than the objective's own curvature, so that a change has to earn its cost.
            cap = (
                working.step_weights
                * (y * y + IDLE * (base.share / base.row_scales) ** 2)
                / base.scale
            )
            rows = np.where(working.step_weights < 1, np.minimum(rows, cap), rows)
        rows[working.bounds.is_bound | working.pinned_rows] = 0
        if self.quick:
            rows[form.rows.touches(form.computed)] = 0
        units = base.sizes / np.sqrt(base.usual_scale)
        return System(base.search, self.free, self.own, rows, [*self.models], units)

    def _local_model(self, number: int) -> LocalModel:
        base, state, term = self.base, self.state, self.base.form.terms[number]
        weight, slope = state.weights[number], state.minorants[number].slope
        at = state.dual.slopes[number] if term.function.by_tangent else slope
        u, smoothing = base.point.arguments[number], base.smoothing(number, weight)
        hessian = term.function.hessian(u, at, smoothing)
        if term.function.separable and hessian.diagonal is not None:
            rows, cols, vals = term.argument.singletons
            strength = (weight[:, None] * hessian.diagonal).ravel()[rows] * vals**2
            np.add.at(self.alone, cols, strength)
        return LocalModel(weight, slope, hessian)

    def _penalties(self, multipliers: Array, slack: Array, row_scales: Array) -> Array:
        """An interior-point method's `y / slack`, kept finite, and positive for a zero `y`."""
        base = self.base
        if not base.objective:  # a ray has no point to be slack at
            return np.asarray(np.abs(multipliers) / row_scales)
        slack = slack + self.floor * row_scales
        least = IDLE * base.budget / (slack + base.nearness * row_scales)
        return np.asarray((np.abs(multipliers) + least) / slack)
