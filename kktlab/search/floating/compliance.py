"""How readily each multiplier and slope of a dual point can change, as springs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.dual import Lagrangian
from kktlab.model import Form
from kktlab.model.numbers import Array
from kktlab.search.floating.site import Site
from kktlab.search.floating.system import System
from kktlab.solvers.local_model import LocalModel

# Stiffness is `y / (slack + floor)`. A tiny floor gives Newton's step, which finds multipliers from
# nothing; a large one keeps the system well conditioned, which polishes them to rounding.
NEWTON_FLOOR = 1e-9
POLISH_FLOOR = 1e-3
ROUGH = 1e-4  # a residual worth this share of the objective is far from needing only polish
IDLE = 1e-6  # a zero multiplier moves as if it were this share of a barrier's
# A variable whose own bound or kink is this much stiffer than the rest absorbs its residual there,
# and stays out of the linear system.
DOMINANT = 1e4


def absorbs_alone(form: Form) -> bool:
    """Whether some variable has a smooth term to itself, as in a ridge penalty."""
    smooth = (t for t in form.terms if t.function.separable and not t.function.polyhedral)
    return any(len(term.argument.singletons[0]) for term in smooth)


@dataclass(eq=False)
class Freedom:
    """Which multipliers may change during one repair. The bounds' go by variable."""

    mobility: Array
    held_bounds: Array  # at the supplied value
    pinned_rows: Array  # at zero
    pinned_bounds: Array
    first_rows: Array  # the multipliers at the start, which a pinned one moves like once released
    first_bounds: Array

    @staticmethod
    def starting(site: Site, state: Lagrangian, mobility: Array | float) -> Freedom:
        form, bounds = site.form, site.search.bounds
        mobility = np.broadcast_to(mobility, form.rows.size)
        rows, cols, _ = bounds.entries
        held = np.zeros(form.width, dtype=bool)
        held[cols] = True
        held[cols[mobility[rows] > 0]] = False
        pinned = np.zeros(form.rows.size, dtype=bool), np.zeros(form.width, dtype=bool)
        first = state.multipliers, bounds.net(form, state.multipliers)
        return Freedom(mobility, held, *pinned, *first)

    def release(self, site: Site, move: Array) -> None:
        """Frees the pinned multipliers that `move` would have taken the right way."""
        form, pull = site.form, site.form.rows.linear(move)
        self.pinned_rows &= np.isinf(np.where(pull > 0, form.upper, form.lower)) | (pull == 0)
        self.pinned_bounds &= move * self.first_bounds <= 0


class Compliance:
    def __init__(
        self,
        site: Site,
        state: Lagrangian,
        net: Array,
        freedom: Freedom,
        error: Array,
        *,
        quick: bool,
        newton: bool,
    ) -> None:
        form, bounds, z = site.form, site.search.bounds, site.point.z
        self.site, self.state, self.freedom, self.quick = site, state, freedom, quick
        self._error, self._newton = error, newton
        self.alone = np.zeros(form.width)  # each variable's stiffness in terms it has to itself
        self.springs = [self._springs(number) for number in range(len(form.terms))]
        self.own = np.zeros(form.width)  # and in its bounds
        is_stopped = np.zeros(form.width, dtype=bool)
        if len(bounds.entries[0]):
            nearest = np.abs(z - bounds.limits).min(axis=0)
            slack = np.where(net != 0, np.abs(z - bounds.limit_for(net)), nearest)
            own = self._stiffness(np.where(net, net, freedom.first_bounds), slack, site.sizes)
            self.own = own * ~(freedom.pinned_bounds | freedom.held_bounds)
            is_stopped = (DOMINANT * np.abs(net) > state.terms) & (
                slack <= site.nearness * site.sizes
            )
            is_stopped = (
                is_stopped | (bounds.limits[0] == bounds.limits[1])
            ) & ~freedom.held_bounds
        is_stiff = self.alone > 0 if quick else self.alone * site.sizes**2 > DOMINANT * site.scale
        self.absorbing = is_stiff & ~form.computed & ~is_stopped
        self.free = form.is_nested & ~(is_stopped | self.absorbing | (form.computed & quick))

    @cached_property
    def floor(self) -> float:
        is_rough = self._newton or self._error @ self.site.sizes > ROUGH * self.site.scale
        return NEWTON_FLOOR if is_rough else POLISH_FLOOR

    @cached_property
    def system(self) -> System:
        site, form, freedom, y = self.site, self.site.form, self.freedom, self.state.multipliers
        point = site.point
        slack = np.where(y != 0, self.state.limits - point.rows, point.violation)
        slack = np.where(point.violation < 0, np.abs(slack), 0)
        rows = self._stiffness(np.where(y, y, freedom.first_rows), slack, site.levers)
        rows = np.where(form.lower == form.upper, np.inf, rows)
        if (freedom.mobility < 1).any():
            # As soft as the objective's own curvature, so that a change has to earn its cost.
            soft = freedom.mobility * (y * y + IDLE * (site.share / site.levers) ** 2) / site.scale
            rows = np.where(freedom.mobility < 1, np.minimum(rows, soft), rows)
        rows[site.search.bounds.is_bound | freedom.pinned_rows] = 0
        if self.quick:
            rows[form.rows.touches(form.computed)] = 0
        units = site.sizes / np.sqrt(site.usual_scale)
        return System(site.search, self.free, self.own, rows, [*self.springs], units)

    def _springs(self, number: int) -> LocalModel:
        site, state, term = self.site, self.state, self.site.form.terms[number]
        weight, slope = state.weights[number], state.minorants[number].slope
        at = state.dual.slopes[number] if term.function.by_tangent else slope
        u, softness = site.point.arguments[number], site.softness(number, weight)
        stiffness = term.function.stiffness(u, at, softness)
        if term.function.separable and stiffness.diagonal is not None:
            rows, cols, vals = term.argument.singletons
            strength = (weight[:, None] * stiffness.diagonal).ravel()[rows] * vals**2
            np.add.at(self.alone, cols, strength)
        return LocalModel(weight, slope, stiffness)

    def _stiffness(self, multipliers: Array, slack: Array, levers: Array) -> Array:
        """An interior-point method's `y / slack`, kept finite, and positive for a zero `y`."""
        site = self.site
        if not site.objective:  # a ray has no point to be slack at
            return np.asarray(np.abs(multipliers) / levers)
        slack = slack + self.floor * levers
        least = IDLE * site.budget / (slack + site.nearness * levers)
        return np.asarray((np.abs(multipliers) + least) / slack)
