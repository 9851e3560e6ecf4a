"""scipy's local methods, for smooth problems that have no conic form or are not convex."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import optimize

from kktlab.errors import SolverError
from kktlab.model import Form
from kktlab.model.numbers import EPS, Array
from kktlab.solvers.answer import Answer
from kktlab.solvers.nonlinear import NonlinearProgram
from kktlab.solvers.scaling import variable_sizes

# All of these are for the scaled problem, whose variables, rows and gradient are of size 1.
ROUNDS = 8  # of scaling anew and solving again, since the scale at the start may be far off
ACTIVE = 1e-7  # a row with less slack than this may have a multiplier
CONVERGED, ACCEPTABLE = 1e-11, 1e-6  # errors in the KKT conditions
INSIDE = 1e-13  # kept clear of a domain's edge, where the gradient may be infinite
OUTSIDE = 1e30  # stands for a value that is not finite, so that a line search backs off
REACH = 1e4  # how far one round may go, which keeps a step from overflowing
DIVERGED = 1e18  # a fall of the objective, against its scale at the start, that suggests no end
STEEP = 1e9  # a gradient this many times the objective is that of a pole
NEWTON_STEPS = 4
MAX_NEWTON_ORDER = 400  # Newton's step takes a gradient for each variable
MAX_DENSE_ORDER = 1500  # one step of SLSQP is cubic, and cannot be interrupted
OPTIONS = {"maxiter": 300, "ftol": 1e-15, "disp": False}


class _OutOfTime(Exception):
    """Leaves scipy's loop."""


@np.errstate(all="ignore")
def solve(form: Form, start: Array | None, time_limit: float | None, **options: Any) -> Answer:
    """A local solution. `options` are SLSQP's `maxiter`, `ftol` and `disp`."""
    for name in options.keys() - OPTIONS.keys():
        raise SolverError(f"scipy's solver has no option {name}. It has: {', '.join(OPTIONS)}.")
    program, answer = NonlinearProgram(form), Answer("stopped (time limit)")
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    try:
        first = here = _start(program, start, deadline)
        answer = Answer("stopped (no convergence)", here.z[: form.width])
        for _ in range(ROUNDS):
            reached = here.polish(here.descend(OPTIONS | options))
            if not here.is_defined(reached):
                break
            last, here = here, _Scaled(program, reached * here.units, deadline)
            found, error = here.multipliers(here.origin)
            status = "optimal" if error <= ACCEPTABLE else "stopped (no convergence)"
            if here.scale > STEEP * max(first.scale, abs(program.cost @ here.z)):
                status = "stopped (at a pole)"
            dual = program.dual(here.z, found * here.scale / here.row_scales)
            answer = Answer(status, here.z[: form.width], dual)
            is_feasible = np.abs(here.excess(here.origin)).max(initial=0) <= ACCEPTABLE
            if is_feasible and program.cost @ (first.z - here.z) > DIVERGED * first.scale:
                if form.convex:
                    return Answer("unbounded", (here.z - last.z)[: form.width])
                return replace(answer, status="stopped (diverging)")
            if error <= CONVERGED or np.abs(reached - last.origin).max() <= EPS:
                break
        if answer.status != "optimal" and form.convex:
            return first.farkas() or answer
    except _OutOfTime as stop:
        if stop.args[0] is not None:
            answer = Answer("", program.evaluate(stop.args[0])[: form.width])
        return replace(answer, status="stopped (time limit)")
    return answer


def _start(program: NonlinearProgram, start: Array | None, deadline: float) -> _Scaled:
    at_edge = None  # will do where the domains leave no room
    for v in _guesses(program, start):
        here = _Scaled(program, v, deadline)
        for margin in (None, 1e-1, 1e-3, 1e-6):
            w = np.clip(here.origin, *here.bounds) if margin is None else here.enter(margin)
            if not here.is_defined(w):
                continue
            if here.is_inside(w):
                return _Scaled(program, w * here.units, deadline)
            at_edge = w * here.units
    if at_edge is not None:
        return _Scaled(program, at_edge, deadline)
    raise SolverError(
        "No starting point was found at which every function is finite. "
        "Check that the functions' domains and the constraints have a point in common."
    )


def _guesses(program: NonlinearProgram, start: Array | None) -> Iterator[Array]:
    padding = np.zeros(program.width - program.form.width)
    if start is not None:
        yield np.r_[start, padding][program.columns]
    sizes = variable_sizes(program.form, np.zeros(program.form.width))
    # Unequal entries, because a symmetric point is often a saddle.
    uneven = np.random.default_rng(0).uniform(0.4, 0.6, len(program.columns))
    for factor in (1, 1e-3, -1, 0):
        yield np.r_[sizes, padding][program.columns] * uneven * factor


class _Scaled:
    """The program over `w = v / units`, with its rows and its objective scaled at one point."""

    def __init__(self, program: NonlinearProgram, v: Array, deadline: float) -> None:
        self.program, self.deadline = program, deadline
        self.z = program.evaluate(v, tighten=True)
        sizes = program.extend(variable_sizes(program.form, self.z[: program.form.width]))
        self.units = sizes[program.columns]
        self.origin = self.z[program.columns] / self.units
        row_scales = program.rows.terms(sizes)
        self.row_scales = np.where((row_scales > 0) & (row_scales < np.inf), row_scales, 1)
        self.lower = program.lower / self.row_scales
        self.upper = program.upper / self.row_scales - INSIDE * program.is_domain
        self._last: tuple[Array, Array] = self.origin, self.z
        self._progress: Array | None = None
        self.scale = 1.0
        steepness = np.abs(self.gradient(self.origin)).max()
        # Near a minimum the gradient vanishes, and what the terms are worth sets the scale.
        worth = np.abs(program.cost) @ np.where(program.computed, sizes, 0)
        self.scale = float(max(steepness, min(worth, steepness / ACCEPTABLE**2) * 1e-3)) or 1.0
        self._split_off_bounds()

    def _split_off_bounds(self) -> None:
        program = self.program
        rows, cols, vals = program.rows.singletons
        plain = ~program.computed[cols] & (self.lower < self.upper)[rows]
        rows, cols, vals = rows[plain], np.searchsorted(program.columns, cols[plain]), vals[plain]
        ends = np.stack([self.lower[rows], self.upper[rows]]) * self.row_scales[rows]
        ends = np.sort((ends - program.rows.const[rows]) / (vals * self.units[cols]), axis=0)
        low, high = np.repeat([[-np.inf], [np.inf]], len(self.units), axis=1)
        np.maximum.at(low, cols, ends[0])
        np.minimum.at(high, cols, ends[1])
        self.bounds = np.minimum(low, high), high
        self.general = np.setdiff1d(np.arange(program.rows.size), rows)

    # --------------------------------------------------------------- functions

    def _at(self, w: Array) -> Array:
        if not np.array_equal(w, self._last[0]):
            if time.monotonic() > self.deadline:
                raise _OutOfTime(self._progress)
            self._last = w.copy(), self.program.evaluate(w * self.units)
        return self._last[1]

    def is_defined(self, w: Array) -> bool:
        return bool(np.isfinite(self._at(w)).all())

    def is_inside(self, w: Array) -> bool:
        return bool((self.rows(w) < -ACTIVE)[self.program.is_domain].all())

    def objective(self, w: Array) -> float:
        value = float(self.program.cost @ self._at(w)) / self.scale
        return value if math.isfinite(value) else OUTSIDE

    def _slopes(self, w: Array, seeds: Array) -> Array:
        return _finite(self.program.gradients(self._at(w), seeds) * self.units, 0)

    def gradient(self, w: Array, y: Array | None = None, *, objective: bool = True) -> Array:
        """Of the objective, and of the rows times any multipliers `y`."""
        seed = self.program.cost / self.scale if objective else 0.0
        if y is not None:
            seed = seed + self.program.matrix.T @ (y / self.row_scales)
        return np.asarray(self._slopes(w, np.atleast_2d(seed))[0])

    def rows(self, w: Array) -> Array:
        return _finite(self.program.rows(self._at(w)) / self.row_scales, OUTSIDE)

    def jacobian(self, w: Array, index: Array) -> Array:
        return self._slopes(w, self.program.matrix[index].toarray() / self.row_scales[index, None])

    def _constraint(self, kind: str, index: Array, sign: float, limit: Array) -> dict[str, Any]:
        return {
            "type": kind,
            "fun": lambda w: sign * (self.rows(w) - limit)[index],
            "jac": lambda w: sign * self.jacobian(w, index),
        }

    # ------------------------------------------------------------------- steps

    def excess(self, w: Array, margin: float = 0.0) -> Array:
        """How far each row is beyond its limits, with the domains narrowed by `margin`."""
        rows = self.rows(w)
        upper = self.upper - margin * self.program.is_domain
        return np.asarray(rows - np.clip(rows, self.lower, upper))

    def _least_violation(self, w: Array, wanted: Array, margin: float) -> Array:
        def penalty(w: Array) -> tuple[float, Array]:
            excess = self.excess(w, margin) * wanted
            return excess @ excess / 2, self.gradient(w, excess, objective=False)

        return self._minimise(penalty, True, w, "L-BFGS-B", tol=EPS**2)

    def enter(self, margin: float) -> Array:
        """A point with `margin` to spare in the domains: the affine ones first, since the others
        may have no value outside them."""
        is_affine = ~self.program.rows.touches(self.program.computed)
        w = self._least_violation(self.origin, is_affine, margin)
        return self._least_violation(w, is_affine | self.program.is_domain, margin)

    def farkas(self) -> Answer | None:
        """Where the violation is least, the violations are multipliers that show infeasibility."""
        program, w = self.program, self._least_violation(self.origin, np.array(True), 0.0)
        excess = self.excess(w)
        if not ACCEPTABLE < np.abs(excess).max(initial=0) < OUTSIDE:
            return None
        found, left = self._balance(w, self.gradient(w, excess, objective=False))
        if np.abs(left).max() > ACCEPTABLE**0.5 * np.abs(excess).max():
            return None
        ray = program.dual(self._at(w), (excess + found) / self.row_scales)
        return Answer("infeasible", None, ray)

    def _minimise(
        self, f: Callable[[Array], Any], jac: Any, w: Array, method: str, **arguments: Any
    ) -> Array:
        low, high = (np.clip(w + step, *self.bounds) for step in (-REACH, REACH))
        bounds = optimize.Bounds(low, high)
        found = optimize.minimize(f, w, jac=jac, method=method, bounds=bounds, **arguments)
        return np.asarray(np.clip(found.x, low, high))

    def descend(self, options: dict[str, Any]) -> Array:
        def record(w: Array) -> None:
            self._progress = w * self.units if self.is_defined(w) else self._progress

        index, is_equation = self.general, (self.lower == self.upper)[self.general]
        groups = [
            ("eq", self._independent(index[is_equation]), 1.0, self.lower),
            ("ineq", index[~is_equation & (self.lower[index] > -np.inf)], 1.0, self.lower),
            ("ineq", index[~is_equation & (self.upper[index] < np.inf)], -1.0, self.upper),
        ]
        constraints = [self._constraint(*group) for group in groups if len(group[1])]
        method = "SLSQP"
        if len(self.units) > MAX_NEWTON_ORDER and not constraints:
            method, options = "L-BFGS-B", {**options, "gtol": CONVERGED}
        elif len(self.units) > MAX_DENSE_ORDER:
            raise SolverError(
                f"scipy's solver takes at most {MAX_DENSE_ORDER} variables under general "
                "constraints. Pass a solver of your own."
            )
        extra = {"constraints": constraints, "options": options, "callback": record}
        return self._minimise(self.objective, self.gradient, self.origin, method, **extra)

    def _independent(self, equations: Array) -> Array:
        """SLSQP stops at equations that repeat each other."""
        if len(equations) < 2:
            return equations
        from scipy.linalg import qr

        R, order = qr(self.jacobian(self.origin, equations).T, mode="r", pivoting=True)
        rank = (np.abs(R.diagonal()) > CONVERGED * abs(R[0, 0])).sum()
        return np.asarray(equations[np.sort(order[:rank])])

    def _balance(self, w: Array, gradient: Array) -> tuple[Array, Array]:
        """Least-squares multipliers of the right signs on the active rows, and what they leave."""
        rows = self.rows(w)
        slacks = self.upper - rows, rows - self.lower
        sides = [np.flatnonzero(np.abs(slack) <= ACTIVE) for slack in slacks]
        index, signs = np.concatenate(sides), np.repeat([1.0, -1.0], list(map(len, sides)))
        found = np.zeros(len(rows))
        if not len(index):
            return found, gradient
        normals = self.jacobian(w, index).T * signs
        try:
            weights = optimize.nnls(normals, -gradient)[0]
        except RuntimeError:  # its limit on iterations
            return found, gradient
        np.add.at(found, index, signs * weights)
        return found, gradient + normals @ weights

    def multipliers(self, w: Array) -> tuple[Array, float]:
        """With the error in the KKT conditions."""
        found, left = self._balance(w, self.gradient(w))
        return found, float(np.abs(np.r_[left, self.excess(w)]).max())

    def polish(self, w: Array) -> Array:
        """Newton's method on the active rows. It reads gradients, so it goes on where differences
        of the objective are lost in rounding."""
        if len(w) > MAX_NEWTON_ORDER or not self.is_defined(w):
            return w
        y, error = self.multipliers(w)
        if error <= EPS:
            return w
        steps = np.sqrt(EPS) * np.maximum(np.abs(w), ACTIVE**0.5)
        steps = np.where(w + steps > self.bounds[1], -steps, steps)
        at_w = self.gradient(w, y)
        H = np.array([self.gradient(w + move, y) - at_w for move in np.diag(steps)]).T / steps
        for _ in range(NEWTON_STEPS):
            index = np.flatnonzero((y != 0) | (self.lower == self.upper))
            J = self.jacobian(w, index) if len(index) else np.zeros((0, len(w)))
            excess = (self.rows(w) - np.where(y > 0, self.upper, self.lower))[index]
            system = np.block([[H, J.T], [J, np.zeros((len(J), len(J)))]])
            move = np.linalg.lstsq(system, -np.r_[self.gradient(w, y), excess])[0][: len(w)]
            trial = np.clip(w + move, *self.bounds)
            trial_y, trial_error = self.multipliers(trial)
            is_worse = self.objective(trial) > self.objective(w) + ACCEPTABLE
            if is_worse or not (self.is_defined(trial) and trial_error < error):
                break
            w, y, error = trial, trial_y, trial_error
        return w


def _finite(values: Array, fill: float) -> Array:
    return np.asarray(np.nan_to_num(values, nan=fill).clip(-OUTSIDE, OUTSIDE))
