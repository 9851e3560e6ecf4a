"""Finding a dual point that is stationary to rounding, by least changes to a rough one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.model import Dual
from kktlab.model.numbers import Array
from kktlab.search.floating.compliance import Compliance, Freedom, absorbs_alone
from kktlab.search.floating.site import DUST, Site
from kktlab.search.floating.system import Step
from kktlab.search.scheduler import StepFailed

SHRUNK = 1e-3  # a multiplier that falls to this share of itself is heading for zero
REMNANT = 1e-8  # one of either sign may pass near zero; only this little of it is surely rounding
DWARFED = 1e-3  # a multiplier's share of the objective, against its slack's share of the row
MAX_STEPS = 30
MAX_FACTORISATIONS = 8
FEW_FACTORISATIONS = 4  # for a repair that has a more patient one behind it


def repairs(site: Site, dual: Dual, *, newton: bool = False) -> Iterator[Lagrangian]:
    """Ever costlier repairs of one dual point."""
    shortcuts = {"quick": absorbs_alone(site.form), "decisive": site.form.rows.size and not newton}
    for name in (name for name, applies in shortcuts.items() if applies):
        try:
            found = DualRepair(site, quick=name == "quick", decisive=name == "decisive").run(dual)
        except StepFailed:
            continue
        yield found
        if found.dual is dual and not found.unmet.any():
            return
    yield DualRepair(site, newton=newton).run(dual)


class DualRepair:
    """With `quick`, a variable with curvature of its own absorbs its residual there, which takes
    no factorisation. With `newton`, the first step is Newton's. With `decisive`, multipliers that
    are dwarfed by their slack are set to zero from the start. `mobility` scales how readily each
    row's multiplier changes."""

    def __init__(
        self,
        site: Site,
        *,
        quick: bool = False,
        newton: bool = False,
        decisive: bool = False,
        mobility: Array | float = 1.0,
    ) -> None:
        self.site, self.form, self.bounds = site, site.form, site.search.bounds
        self.quick, self.newton, self.mobility = quick, newton, mobility
        self.decisive = decisive
        self.first_move: Array | None = None  # the move of the point that goes with the first step

    def run(self, dual: Dual, steps: int = MAX_STEPS, enough: float = 0.0) -> Lagrangian:
        """The last dual point reached. If the repair worked it is stationary to rounding, or to
        the share `enough` of each entry's terms."""
        site = self.site
        state = site.check(dual)
        if not state.unmet.any():
            return state
        freedom = Freedom.starting(site, state, self.mobility)
        if self.decisive and (active := self._without_inactive(state, freedom)) is not None:
            state = site.check(active)
        model, step, models, last_error = None, None, 0, state.residual
        for count in range(steps):
            site.search.time_left()
            if count >= 2 and (swept := self._sweep(state, freedom)) is not None:
                state, model = site.check(swept), None
            unmet = state.unmet & (np.abs(state.residual) > enough * state.terms)
            if not unmet.any() or not np.isfinite(state.residual).all():
                break
            net, residual = self._absorb_in_bounds(state, freedom)
            error = np.abs(residual * unmet)
            if model is None or error @ site.sizes > 0.1 * (last_error @ site.sizes):
                if models == (
                    FEW_FACTORISATIONS if self.quick or self.decisive else MAX_FACTORISATIONS
                ):
                    break
                if model is not None and step is not None:
                    freedom.release(site, step.move)
                newton = self.newton and not models
                model = Compliance(
                    site, state, net, freedom, error, quick=self.quick, newton=newton
                )
                models += 1
            needs_system = (model.free & unmet & (residual != 0)).any()
            step = model.system.step(residual) if needs_system else None
            last_error = error
            state = site.check(self._apply(state, model, freedom, net, residual, step))
        return state

    def _without_inactive(self, state: Lagrangian, freedom: Freedom) -> Dual | None:
        """Left to shrink one by one, such multipliers take a factorisation for every few."""
        site, (rows, cols, _) = self.site, self.bounds.entries
        slack = np.abs(state.limits - site.point.rows)
        # One variable's size can inflate a row's; beside a constant its own terms are the measure.
        own = np.minimum(site.levers, site.point.row_terms + np.abs(state.limits))
        levers = np.where(state.limits != self.form.rows.const, own, site.levers)
        is_inactive = np.abs(state.multipliers) * levers < DWARFED * site.share * slack / levers
        is_inactive &= (self.form.lower < self.form.upper) & (slack > site.nearness * site.levers)
        freedom.pinned_rows |= is_inactive & ~self.bounds.is_bound
        freedom.pinned_bounds[cols] = True
        freedom.pinned_bounds[cols[~is_inactive[rows]]] = False
        if not state.multipliers[is_inactive].any():
            return None
        return Dual(np.where(is_inactive, 0, state.multipliers), state.dual.slopes)

    def _absorb_in_bounds(self, state: Lagrangian, freedom: Freedom) -> tuple[Array, Array]:
        """The bounds' net multipliers, changed to cancel each residual where that costs little."""
        bounds, site, z = self.bounds, self.site, self.site.point.z
        net = bounds.net(self.form, state.multipliers)
        if not len(bounds.entries[0]):
            return net, state.residual
        wanted = net - state.residual
        slack = np.abs(z - bounds.limit_for(wanted))
        before = np.where(net, np.abs(net * (z - bounds.limit_for(net))), 0)
        is_cheap = np.abs(wanted) * slack <= 2 * before + site.budget
        is_cheap |= (slack <= site.nearness * site.sizes) | (wanted == 0)
        absorbs = is_cheap & ~freedom.held_bounds
        # Pinned equations may outnumber the multipliers, and agree only if all aim at zero.
        if (state.unmet & ~absorbs).any():
            absorbs &= ~freedom.pinned_bounds
        # Where the multiplier would have to change sign, it is zero from now on.
        stuck = ~is_cheap & (wanted * net < 0) & ~freedom.held_bounds
        freedom.pinned_bounds |= stuck
        settled = np.where(absorbs, wanted, np.where(stuck, 0, net))
        return settled, np.where(absorbs, 0, state.residual + settled - net)

    def _sweep(self, state: Lagrangian, freedom: Freedom) -> Dual | None:
        """Where a dual has no interior, whole groups of multipliers are zero in truth and dust in
        the solver's answer. Dust never cancels to rounding of itself, but zeros do."""
        form, site, dust = self.form, self.site, DUST * self.site.scale
        dusty = state.unmet & (state.terms * site.sizes < dust)
        if not dusty.any():
            return None
        rows = form.rows.touches(dusty) & (np.abs(state.multipliers) * site.levers < dust)
        rows &= freedom.mobility > 0
        freedom.pinned_rows |= rows & ~self.bounds.is_bound
        changed, slopes = state.multipliers[rows].any(), []
        for term, slope, force in zip(form.terms, state.dual.slopes, state.forces, strict=True):
            worth = np.abs(force) * term.argument.terms(site.sizes).reshape(term.shape)
            swept = term.argument.touches(dusty).reshape(term.shape) & (worth < dust)
            changed = changed or force[swept].any()
            slopes.append(np.where(swept, 0, slope))
        return Dual(np.where(rows, 0, state.multipliers), tuple(slopes)) if changed else None

    def _apply(
        self,
        state: Lagrangian,
        model: Compliance,
        freedom: Freedom,
        net: Array,
        residual: Array,
        step: Step | None,
    ) -> Dual:
        form, rows = self.form, state.multipliers
        if step is not None and form.rows.size:
            rows, net = self._moved(rows, step, freedom), self._pushed(net, model, step, freedom)
        own_move = np.where(model.absorbing, -residual / np.where(model.alone, model.alone, 1), 0)
        if self.first_move is None:
            self.first_move = own_move if step is None else own_move + step.move

        def slope_for(number: int, weight: Array) -> Array:
            """One that changes the force by just the step's amount, under the new weight."""
            term, springs = form.terms[number], model.springs[number]
            change = np.zeros(term.shape) if step is None else step.forces[number]
            old = state.minorants[number].slope
            if term.function.by_tangent:
                old = state.dual.slopes[number]
                if step is not None:
                    move = term.argument.linear(step.move).reshape(term.shape)
                    change = move * springs.weight[:, None]
            elif term.function.separable and springs.stiffness.diagonal is not None:
                entries, cols, vals = term.argument.singletons
                strength = (springs.weight[:, None] * springs.stiffness.diagonal).ravel()[entries]
                change.ravel()[entries] += strength * vals * own_move[cols]
            usable = weight > 0 if form.convex else weight != 0
            new = old + change / np.where(usable, weight, np.inf)[:, None]
            return np.where(np.abs(new) < REMNANT * np.abs(old), 0, new)

        return self.site.with_slopes(self.bounds.with_net(rows, net), slope_for)

    def _moved(self, rows: Array, step: Step, freedom: Freedom) -> Array:
        """The rows' multipliers after a step. One that it takes to zero, or past, is pinned."""
        is_signed = self.form.lower < self.form.upper
        moved = admissible(self.form, rows + step.rows * ~freedom.pinned_rows)
        vanished = np.abs(moved) < np.where(is_signed, SHRUNK, REMNANT) * np.abs(rows)
        vanished |= is_signed & ((moved * rows < 0) | ((moved == 0) & (step.rows != 0)))
        freedom.pinned_rows |= vanished & is_signed
        return np.where(vanished, 0, moved)

    def _pushed(self, net: Array, model: Compliance, step: Step, freedom: Freedom) -> Array:
        """The same for the bounds' net multipliers."""
        pushed = net + model.own * step.move
        vanished = (pushed * net < 0) | (np.abs(pushed) < SHRUNK * np.abs(net))
        vanished |= np.isinf(self.bounds.limit_for(pushed)) & (pushed != 0)
        freedom.pinned_bounds |= vanished
        return np.where(vanished | (freedom.pinned_bounds & (net == 0)), 0, pushed)
