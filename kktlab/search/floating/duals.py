"""Finding a dual point that is stationary to rounding, by least changes to a rough one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.doubts import tangent_adds_rounding
from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.functions import Quadratic
from kktlab.model import Dual
from kktlab.model.bounds import Bounds
from kktlab.model.numbers import Array
from kktlab.search.floating.base_point import NEGLIGIBLE, BasePoint
from kktlab.search.floating.repair_model import RepairModel, WorkingSet, absorbs_alone
from kktlab.search.floating.system import Step
from kktlab.search.scheduler import StepFailed

SHRUNK = 1e-3  # a multiplier that falls to this share of itself is heading for zero
ROUND_OFF = 1e-8  # one of either sign may pass near zero; only this little of it is surely rounding
INACTIVE_RATIO = 1e-3  # a multiplier's share of the objective, against its slack's share of the row
MAX_STEPS = 30
MAX_FACTORISATIONS = 8
FEW_FACTORISATIONS = 4  # for a repair that has a more patient one behind it


def repairs(base: BasePoint, dual: Dual, *, newton: bool = False) -> Iterator[Lagrangian]:
    """Ever costlier repairs of one dual point."""
    shortcuts = {"quick": absorbs_alone(base.form), "decisive": base.form.rows.size and not newton}
    for name in (name for name, applies in shortcuts.items() if applies):
        try:
            found = DualRepair(base, quick=name == "quick", decisive=name == "decisive").run(dual)
        except StepFailed:
            continue
        yield found
        if found.dual is dual and not found.unmet.any():
            return
    yield DualRepair(base, newton=newton).run(dual)


class DualRepair:
    """With `quick`, a variable with curvature of its own absorbs its residual there, which takes
    no factorisation. With `newton`, the first step is Newton's. With `decisive`, multipliers that
    are far smaller than their slack are set to zero from the start. `step_weights` scales how
    readily each row's multiplier changes."""

    def __init__(
        self,
        base: BasePoint,
        *,
        quick: bool = False,
        newton: bool = False,
        decisive: bool = False,
        step_weights: Array | float = 1.0,
    ) -> None:
        self.base, self.form = base, base.form
        self.quick, self.newton, self.step_weights = quick, newton, step_weights
        self.decisive = decisive
        self.first_move: Array | None = None  # the move of the point that goes with the first step

    @cached_property
    def bounds(self) -> Bounds:
        bounds = self.base.search.bounds
        is_held = bounds.is_bound & (self.step_weights == 0)
        return Bounds.of(self.form, is_held) if is_held.any() else bounds

    def run(self, dual: Dual, steps: int = MAX_STEPS, enough: float = 0.0) -> Lagrangian:
        """The last dual point reached. If the repair worked it is stationary to rounding, or to
        the share `enough` of each entry's terms."""
        found = self._repair(dual, steps, enough)
        if found.unmet.any() or not tangent_adds_rounding(found, self.base.point).any():
            return found
        slopes = list(found.dual.slopes)
        for number, term in enumerate(self.form.terms):
            if isinstance(term.function, Quadratic):
                nearest = term.function.nearest_tangent(found.minorants[number].slope)
                slopes[number] = slopes[number] if nearest is None else nearest
        return self._repair(Dual(found.dual.rows, tuple(slopes)), steps, enough)

    def _repair(self, dual: Dual, steps: int, enough: float) -> Lagrangian:
        base = self.base
        state = base.check(dual)
        if not state.unmet.any():
            return state
        working = WorkingSet.starting(self.bounds, state, self.step_weights)
        if self.decisive and (active := self._without_inactive(state, working)) is not None:
            state = base.check(active)
        model, step, models, last_error = None, None, 0, state.residual
        # Until Newton's step has found the other multipliers, the sign a bound needs is unknown.
        awaits_rows = self.newton and bool(working.step_weights[~self.bounds.is_bound].any())
        for count in range(steps):
            base.search.time_left()
            if count >= 2 and (zeroed := self._without_negligible(state, working)) is not None:
                state, model = base.check(zeroed), None
            unmet = state.unmet & (np.abs(state.residual) > enough * state.terms)
            if not unmet.any() or not np.isfinite(state.residual).all():
                break
            net, residual = self._absorb_in_bounds(state, working, awaits_rows and not count)
            error = np.abs(residual * unmet)
            if model is None or error @ base.sizes > 0.1 * (last_error @ base.sizes):
                if models == (
                    FEW_FACTORISATIONS if self.quick or self.decisive else MAX_FACTORISATIONS
                ):
                    break
                if model is not None and step is not None:
                    working.release(base, step.move)
                newton = self.newton and not models
                model = RepairModel(
                    base, state, net, working, error, quick=self.quick, newton=newton
                )
                models += 1
            needs_system = (model.free & unmet & (residual != 0)).any()
            step = model.system.step(residual) if needs_system else None
            last_error = error
            state = base.check(self._apply(state, model, working, net, residual, step))
        return state

    def _without_inactive(self, state: Lagrangian, working: WorkingSet) -> Dual | None:
        """Left to shrink one by one, such multipliers take a factorisation for every few."""
        base, (rows, cols, _) = self.base, self.bounds.entries
        slack = np.abs(state.limits - base.point.rows)
        # One variable's size can inflate a row's; beside a constant its own terms are the measure.
        own = np.minimum(base.row_scales, base.point.row_terms + np.abs(state.limits))
        row_scales = np.where(state.limits != self.form.rows.const, own, base.row_scales)
        is_inactive = (
            np.abs(state.multipliers) * row_scales
            < INACTIVE_RATIO * base.share * slack / row_scales
        )
        is_inactive &= (self.form.lower < self.form.upper) & (
            slack > base.nearness * base.row_scales
        )
        working.pinned_rows |= is_inactive & ~self.bounds.is_bound
        working.pinned_bounds[cols] = True
        working.pinned_bounds[cols[~is_inactive[rows]]] = False
        if not state.multipliers[is_inactive].any():
            return None
        return Dual(np.where(is_inactive, 0, state.multipliers), state.dual.slopes)

    def _absorb_in_bounds(
        self, state: Lagrangian, working: WorkingSet, keeps_signs: bool
    ) -> tuple[Array, Array]:
        """The bounds' net multipliers, changed to cancel each residual where that costs little."""
        bounds, base, z = self.bounds, self.base, self.base.point.z
        net = bounds.net(self.form, state.multipliers)
        if not len(bounds.entries[0]):
            return net, state.residual
        wanted = net - state.residual
        slack = np.abs(z - bounds.limit_for(wanted))
        before = np.where(net, np.abs(net * (z - bounds.limit_for(net))), 0)
        is_cheap = np.abs(wanted) * slack <= 2 * before + base.budget
        is_cheap |= (slack <= base.nearness * base.sizes) | (wanted == 0)
        # Pinned equations may outnumber the multipliers, and agree only if all aim at zero.
        absorbs = is_cheap & ~working.pinned_bounds if (state.unmet & ~is_cheap).any() else is_cheap
        # Where the multiplier would have to change sign, it is zero from now on.
        stuck = ~is_cheap & (wanted * net < 0) & (not keeps_signs)
        working.pinned_bounds |= stuck
        settled = np.where(absorbs, wanted, np.where(stuck, 0, net))
        return settled, np.where(absorbs, 0, state.residual + settled - net)

    def _without_negligible(self, state: Lagrangian, working: WorkingSet) -> Dual | None:
        """Where a dual has no interior, whole groups of multipliers are zero in truth and tiny in
        the solver's answer. Tiny values do not cancel to their own rounding error, but zeros do."""
        form, base, negligible = self.form, self.base, NEGLIGIBLE * self.base.scale
        is_tiny = state.unmet & (state.terms * base.sizes < negligible)
        if not is_tiny.any():
            return None
        rows = form.rows.touches(is_tiny) & (
            np.abs(state.multipliers) * base.row_scales < negligible
        )
        rows &= working.step_weights > 0
        working.pinned_rows |= rows & ~self.bounds.is_bound
        changed, slopes = state.multipliers[rows].any(), []
        for term, slope, weighted in zip(
            form.terms, state.dual.slopes, state.weighted_slopes, strict=True
        ):
            worth = np.abs(weighted) * term.argument.terms(base.sizes).reshape(term.shape)
            zeroed = term.argument.touches(is_tiny).reshape(term.shape) & (worth < negligible)
            changed = changed or weighted[zeroed].any()
            slopes.append(np.where(zeroed, 0, slope))
        return Dual(np.where(rows, 0, state.multipliers), tuple(slopes)) if changed else None

    def _apply(
        self,
        state: Lagrangian,
        model: RepairModel,
        working: WorkingSet,
        net: Array,
        residual: Array,
        step: Step | None,
    ) -> Dual:
        form, rows = self.form, state.multipliers
        if step is not None and form.rows.size:
            rows, net = (
                self._moved(rows, step, working),
                self._moved_bounds(net, model, step, working),
            )
        own_move = np.where(model.absorbing, -residual / np.where(model.alone, model.alone, 1), 0)
        if self.first_move is None:
            self.first_move = own_move if step is None else own_move + step.move

        def slope_for(number: int, weight: Array) -> Array:
            """Changes the weighted slope by just the step's amount, under the new weight."""
            term, models = form.terms[number], model.models[number]
            change = np.zeros(term.shape) if step is None else step.weighted_slopes[number]
            old = state.minorants[number].slope
            if term.function.by_tangent:
                old = state.dual.slopes[number]
                if step is not None:
                    move = term.argument.linear(step.move).reshape(term.shape)
                    change = move * models.weight[:, None]
            elif term.function.separable and models.hessian.diagonal is not None:
                entries, cols, vals = term.argument.singletons
                strength = (models.weight[:, None] * models.hessian.diagonal).ravel()[entries]
                change.ravel()[entries] += strength * vals * own_move[cols]
            usable = weight > 0 if form.convex else weight != 0
            new = old + change / np.where(usable, weight, np.inf)[:, None]
            return np.where(np.abs(new) < ROUND_OFF * np.abs(old), 0, new)

        return self.base.with_slopes(self.bounds.with_net(rows, net), slope_for)

    def _moved(self, rows: Array, step: Step, working: WorkingSet) -> Array:
        """The rows' multipliers after a step. One that it takes to zero, or past, is pinned."""
        is_signed = self.form.lower < self.form.upper
        moved = admissible(self.form, rows + step.rows * ~working.pinned_rows)
        vanished = np.abs(moved) < np.where(is_signed, SHRUNK, ROUND_OFF) * np.abs(rows)
        vanished |= is_signed & ((moved * rows < 0) | ((moved == 0) & (step.rows != 0)))
        working.pinned_rows |= vanished & is_signed
        return np.where(vanished, 0, moved)

    def _moved_bounds(
        self, net: Array, model: RepairModel, step: Step, working: WorkingSet
    ) -> Array:
        """The same for the bounds' net multipliers."""
        moved = net + model.own * step.move
        vanished = (moved * net < 0) | (np.abs(moved) < SHRUNK * np.abs(net))
        vanished |= np.isinf(self.bounds.limit_for(moved)) & (moved != 0)
        working.pinned_bounds |= vanished
        return np.where(vanished | (working.pinned_bounds & (net == 0)), 0, moved)
