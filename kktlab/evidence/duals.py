"""Finding a dual point that is stationary to rounding, by least changes to a rough one."""

from __future__ import annotations

import numpy as np

from kktlab.certify.dual import Lagrangian, admissible
from kktlab.certify.primal import Point
from kktlab.evidence.context import Search
from kktlab.evidence.system import Springs, Step, System
from kktlab.model import Dual
from kktlab.model.dual import Supplied
from kktlab.numbers import TINY, Array

BUDGET = 0.02  # the share of the tolerance that guessing which constraints are active may cost
SHRUNK = 1e-3  # a multiplier that falls to this share of itself is heading for zero
# Stiffness is `y / (slack + floor)`. A tiny floor gives Newton's step, which finds multipliers from
# nothing; a large one keeps the system well conditioned, which polishes them to rounding.
NEWTON_FLOOR = 1e-9
POLISH_FLOOR = 1e-3
ROUGH = 1e-4  # a residual worth this share of the objective is far from needing only polish
DUST = 1e-9  # a multiplier worth this share of the objective, in an unmet equation, is swept away
MAX_STEPS = 30
MAX_FACTORISATIONS = 8


class DualRepair:
    """Dual points near one primal point, which tells what is active and how functions curve."""

    def __init__(
        self, search: Search, point: Point, *, objective: bool = True, scale: float = 0.0
    ) -> None:
        self.search, self.form, self.point, self.objective = search, search.form, point, objective
        self.sizes = search.sizes_at(point.z)
        self.scale = scale or (search.objective_scale(point.z, self.sizes) if objective else 1.0)
        count = self.form.rows.size + sum(term.argument.size for term in self.form.terms)
        self.share = self.scale / max(count, 1)  # of the objective, for each row and argument
        self.budget = BUDGET * search.ledger.tol * self.share
        levers = self.form.rows.terms(self.sizes)
        self.levers = np.where(levers > 0, levers, 1)
        self._floor = POLISH_FLOOR
        self.first_move: Array | None = None  # Newton's step from the point, once one is taken

    @property
    def can_absorb(self) -> bool:
        """Whether a quick repair differs from a full one."""
        separable = (term for term in self.form.terms if term.function.separable)
        return any(len(term.argument.singletons[0]) for term in separable)

    # ------------------------------------------------------------- a first guess

    def guess(self, supplied: Supplied | None = None, *, soft: bool = True) -> Dual:
        """The supplied multipliers, and for the rest what a barrier at the point would give."""
        form, point = self.form, self.point
        floor = self.levers * (self.budget / self.share)
        pressures = [
            self.budget / (np.maximum(slack, 0) + floor)
            for slack in (form.upper - point.rows, point.rows - form.lower)
        ]
        rows = np.nan_to_num(pressures[0] - pressures[1]) * (form.lower < form.upper) * soft
        if supplied is not None:
            rows = np.where(supplied.known_rows, supplied.rows, rows)
        gradient = form.rows.adjoint(admissible(form, rows), form.cost * self.objective)
        slopes = []
        for number, term in reversed(list(enumerate(form.terms))):
            weight = gradient[term.out]
            slope = term.function.dual_at(point.arguments[number], self.softness(number, weight))
            if supplied is not None and supplied.known_values[term.out].any():
                known = supplied.known_values[term.out] & (weight > 0)
                slope = np.where(known[:, None], supplied.forces[number] / weight[:, None], slope)
            slopes.append(slope)
            if form.computed[term.argument.used].any():
                force = weight[:, None] * term.function.minorant(slope).slope
                term.argument.adjoint(np.nan_to_num(force).ravel(), gradient)
        return Dual(rows, tuple(reversed(slopes)))

    def without_idle(self, dual: Dual) -> Dual:
        """A function of no weight can still push back at the edge of its domain, by an enormous
        slope that no repair can move. This leaves that push to the domain's own row."""
        form = self.form
        if not any(term.function.nonnegative(term.shape[1]) is not None for term in form.terms):
            return dual
        slopes = []
        for number, weight in enumerate(Lagrangian(form, dual).weights):
            term, u = form.terms[number], self.point.arguments[number]
            is_idle = weight * self.sizes[term.out] < DUST * self.scale
            gentle = term.function.dual_at(u, self.softness(number, weight))
            slopes.append(np.where(is_idle[:, None], gentle, dual.slopes[number]))
        return Dual(dual.rows, tuple(slopes))

    def softness(self, number: int, weight: Array) -> Array:
        """The Fenchel gap that each value of a term can afford, in the function's own units."""
        term = self.form.terms[number]
        most = BUDGET * self.sizes[term.out]
        each = self.budget * (1 if term.function.separable else term.shape[1])
        return np.asarray(np.minimum(each / (np.abs(weight) + TINY), most)[:, None])

    # --------------------------------------------------------------- the repair

    def repair(
        self,
        dual: Dual,
        *,
        quick: bool = False,
        mobility: Array | float = 1.0,
        steps: int = MAX_STEPS,
        newton: bool = False,
    ) -> Lagrangian:
        """The last dual point reached; it is stationary to rounding if the repair worked.

        With `quick`, a variable with curvature of its own absorbs its residual there, which takes
        no factorisation. `mobility` scales how readily each row's multiplier changes.
        """
        form, bounds = self.form, self.search.bounds
        self._mobility = np.broadcast_to(mobility, form.rows.size)
        self._pinned_rows = np.zeros(form.rows.size, dtype=bool)
        self._pinned_bounds = np.zeros(form.width, dtype=bool)
        self._held_bounds = np.zeros(form.width, dtype=bool)
        self._held_bounds[bounds.entries[1]] = True
        self._held_bounds[bounds.entries[1][self._mobility[bounds.entries[0]] > 0]] = False
        system, factorisations, last_error = None, 0, np.inf
        state = self._check(dual)
        self._start = state.multipliers, bounds.net(form, state.multipliers)
        self._travel = np.zeros(form.width)
        for count in range(steps):
            if not state.unmet.any() or not np.isfinite(state.residual).all():
                break
            self.search.time_left()
            if count >= 2 and (swept := self._sweep(state)) is not None:
                state, system = self._check(swept), None
                if not state.unmet.any():
                    break
            net, residual = self._absorb_in_bounds(state)
            error = self._error(residual, state)
            if system is None or (error > 0.1 * last_error and error > 0):
                if factorisations == (2 if quick else MAX_FACTORISATIONS):
                    break
                self._release()
                is_rough = error > ROUGH * self.scale or (newton and not factorisations)
                self._floor = NEWTON_FLOOR if is_rough else POLISH_FLOOR
                self._model(state, net, quick)
                system = None
            step = None
            if (self._free & (np.abs(residual) > 0) & state.unmet).any():
                if system is None:
                    system, factorisations = self._factorise(quick), factorisations + 1
                step = system.step(residual)
                self._travel = step.move
                if self.first_move is None and not quick:
                    self.first_move = step.move
            last_error = error
            state = self._check(self._apply(state, net, residual, step))
        return state

    def _check(self, dual: Dual) -> Lagrangian:
        ledger = self.search.ledger
        return ledger.offer_dual(dual) if self.objective else ledger.offer_farkas(dual)

    def _sweep(self, state: Lagrangian) -> Dual | None:
        """Where a dual has no interior, whole groups of multipliers are zero in truth and dust in
        the solver's answer. Dust never cancels to rounding of itself, but zeros do."""
        form = self.form
        dusty = state.unmet & (state.terms * self.sizes < DUST * self.scale)
        if not dusty.any():
            return None
        worth = np.abs(state.multipliers) * self.levers
        rows = form.rows.touches(dusty) & (worth < DUST * self.scale) & (self._mobility > 0)
        changed = state.multipliers[rows].any()
        self._pinned_rows |= rows & ~self.search.bounds.is_bound
        slopes = []
        for term, slope, force in zip(form.terms, state.dual.slopes, state.forces, strict=True):
            worth = np.abs(force) * term.argument.terms(self.sizes).reshape(term.shape)
            swept = term.argument.touches(dusty).reshape(term.shape) & (worth < DUST * self.scale)
            changed = changed or force[swept].any()
            slopes.append(np.where(swept, 0, slope))
        return Dual(np.where(rows, 0, state.multipliers), tuple(slopes)) if changed else None

    def _release(self) -> None:
        """Frees the multipliers held at zero that the last step would have moved the right way."""
        form = self.form
        pull = form.rows.linear(self._travel)
        self._pinned_rows &= ~(
            np.isfinite(np.where(pull > 0, form.upper, form.lower)) & (pull != 0)
        )
        limit = self.search.bounds.limit_for(self._travel)
        self._pinned_bounds &= ~(np.isfinite(limit) & (self._travel * self._start[1] > 0))

    def _error(self, residual: Array, state: Lagrangian) -> float:
        return float(np.abs(residual * state.unmet) @ self.sizes)

    def _absorb_in_bounds(self, state: Lagrangian) -> tuple[Array, Array]:
        """The bounds' net multipliers, changed to cancel each residual where that costs little."""
        bounds, z = self.search.bounds, self.point.z
        net = bounds.net(self.form, state.multipliers)
        if not bounds.is_bound.any():
            return net, state.residual
        wanted = net - state.residual
        cost, before = (np.abs(n * (z - bounds.limit_for(n))) for n in (wanted, net))
        slack = np.abs(z - bounds.limit_for(wanted))
        cheap = (cost <= 2 * np.nan_to_num(before) + self.budget) | (slack <= self._near)
        absorbs = (cheap | (wanted == 0)) & ~self._held_bounds
        # Where the multiplier would have to change sign, it is zero from now on.
        stuck = ~absorbs & (wanted * net < 0) & ~self._held_bounds
        self._pinned_bounds |= stuck
        settled = np.where(absorbs, wanted, np.where(stuck, 0, net))
        return settled, np.where(absorbs, 0, state.residual + settled - net)

    @property
    def _near(self) -> Array:
        return self.sizes * (self.budget / self.share)

    def _model(self, state: Lagrangian, net: Array, quick: bool) -> None:
        """Springs for the present dual point, and the variables that need none."""
        form, bounds, z = self.form, self.search.bounds, self.point.z
        self._springs: list[Springs | None] = []
        self._alone = np.zeros(form.width)  # each variable's stiffness in terms it has to itself
        for number, term in enumerate(form.terms):
            weight, slope = state.weights[number], state.minorants[number].slope
            at = state.dual.slopes[number] if term.function.by_tangent else slope
            u, softness = self.point.arguments[number], self.softness(number, weight)
            stiffness = term.function.stiffness(u, at, softness)
            self._springs.append(Springs(weight, slope, stiffness))
            if term.function.separable and stiffness.diagonal is not None:
                rows, cols, vals = term.argument.singletons
                strength = (weight[:, None] * stiffness.diagonal).ravel()[rows] * vals**2
                np.add.at(self._alone, cols, strength)
        slack = np.abs(z - bounds.limit_for(net))
        slack = np.where(net != 0, slack, np.abs(z - bounds.limits).min(axis=0))
        self._own = (
            self._stiffness(np.where(net, net, self._start[1]), slack, self.sizes)
            * ~self._pinned_bounds
        )
        self._own *= ~self._held_bounds
        at_bound = (np.abs(net) > 1e-4 * state.terms) & (slack <= self._near) & ~self._held_bounds
        is_fixed = (bounds.limits[0] == bounds.limits[1]) & ~self._held_bounds
        is_stiff = self._alone * self.sizes**2 > (0 if quick else 1e4 * self.scale)
        self._absorbing = is_stiff & ~form.computed & ~at_bound & ~is_fixed
        moves = np.where(form.computed, form.is_nested & (not quick), form.is_nested)
        self._free = moves & ~(at_bound | is_fixed | self._absorbing)
        y = state.multipliers
        slack = np.where(y != 0, state.limits - self.point.rows, self.point.violation)
        rows = self._stiffness(
            np.where(y, y, self._start[0]), np.abs(slack) * (self.point.violation < 0), self.levers
        )
        rows = np.where(form.lower == form.upper, np.inf, rows)
        soft = self._mobility * (y * y + (SHRUNK * self.share / self.levers) ** 2) / self.scale
        rows = np.where(self._mobility < 1, np.minimum(rows, soft), rows)
        idle = bounds.is_bound | self._pinned_rows | (quick & form.rows.touches(form.computed))
        self._row_stiffness = np.where(idle, 0, rows)

    def _stiffness(self, multipliers: Array, slack: Array, levers: Array) -> Array:
        """An interior-point method's `y / slack`, kept finite, and positive for a zero `y`."""
        if not self.objective:  # a ray has no point to be slack at
            return np.asarray(np.abs(multipliers) / levers)
        slack = slack + self._floor * levers
        least = 1e-6 * self.budget / (slack + levers * (self.budget / self.share))
        return np.nan_to_num((np.abs(multipliers) + least) / slack)

    def _factorise(self, quick: bool) -> System:
        units = self.sizes / np.sqrt(self.scale)
        return System(self.form, self._free, self._own, self._row_stiffness, self._springs, units)

    def _apply(self, state: Lagrangian, net: Array, residual: Array, step: Step | None) -> Dual:
        form = self.form
        rows, move = state.multipliers, np.zeros(form.width)
        forces = [np.zeros(term.shape) for term in form.terms]
        if step is not None:
            move, forces = step.move, step.forces
            moved = admissible(form, rows + step.rows * ~self._pinned_rows)
            vanished = np.abs(moved) < SHRUNK * np.abs(rows)
            vanished |= (moved == 0) & (step.rows != 0)
            vanished |= (moved * rows < 0) & (form.lower < form.upper)
            # An equation's multiplier may pass through zero, so only a remnant of rounding goes.
            vanished &= (form.lower < form.upper) | (np.abs(moved) < 1e-8 * np.abs(rows))
            self._pinned_rows |= vanished & (form.lower < form.upper)
            rows = np.where(vanished, 0, moved)
            pushed = net + self._own * move * self._free
            vanished = (pushed * net < 0) | (np.abs(pushed) < SHRUNK * np.abs(net))
            vanished |= np.isinf(self.search.bounds.limit_for(pushed)) & (pushed != 0)
            self._pinned_bounds |= vanished
            net = np.where(self._pinned_bounds & (vanished | (net == 0)), 0, pushed)
        own_move = np.where(self._absorbing, -residual / np.where(self._alone, self._alone, 1), 0)
        rows = self.search.bounds.with_net(rows, net)
        return Dual(rows, self._slopes(state, rows, forces, move, own_move))

    def _slopes(
        self, state: Lagrangian, rows: Array, forces: list[Array], move: Array, own_move: Array
    ) -> tuple[Array, ...]:
        """Slopes that change each force by just the step's amount, under the new weights."""
        form = self.form
        gradient = form.rows.adjoint(rows, form.cost * self.objective) if form.terms else rows
        slopes = []
        for number, term in reversed(list(enumerate(form.terms))):
            model, force = self._springs[number], forces[number]
            assert model is not None
            weight = gradient[term.out][:, None]
            inverse = 1 / np.where(
                (weight > 0) | ((weight != 0) & (not form.convex)), weight, np.inf
            )
            if term.function.by_tangent:
                old = state.dual.slopes[number]
                change = term.argument.linear(move).reshape(term.shape) * model.weight[:, None]
            else:
                old, change = state.minorants[number].slope, force
                if term.function.separable and model.stiffness.diagonal is not None:
                    entries, cols, vals = term.argument.singletons
                    strength = (model.weight[:, None] * model.stiffness.diagonal).ravel()[entries]
                    change.ravel()[entries] += strength * vals * own_move[cols]
            new = old + change * inverse
            new = np.where(np.abs(new) < 1e-8 * np.abs(old), 0, new)
            slopes.append(new)
            if form.computed[term.argument.used].any():
                slope = term.function.minorant(new).slope
                term.argument.adjoint(np.nan_to_num(weight * slope).ravel(), gradient)
        return tuple(reversed(slopes))
