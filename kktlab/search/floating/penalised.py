"""Whether any multipliers near the supplied ones are optimal, from the problem in which every
constraint may be moved at those prices. See `AllowedMultipliers.penalised`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.multipliers import refutes
from kktlab.certify.floating.primal import Point
from kktlab.model import Dual, Form
from kktlab.model.numbers import Array
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.points import TIGHT, repair_point
from kktlab.solvers import clarabel, has_conic_form, solve_accurately
from kktlab.solvers.conic import ConicProgram

STEP_LENGTHS = 4.0 ** np.arange(-20, 10)


class Penalised:
    """`active` is the problem without the limits that are slack at the optimal `base` point.
    Without them, a price that is wrong by a little shows as a ray."""

    def __init__(self, base: BasePoint, active: Form) -> None:
        self.base, self.search, self.active = base, base.search, active
        self.allowed = self.search.checker.allowed
        self.form = self.allowed.penalised()
        self.start = np.zeros(self.form.width)
        self.start[: active.width] = base.point.z

    def one_variable(self) -> Array:
        """A move of the variable whose entry of the gradient is farthest from zero, for all the
        allowed multipliers. The slopes of functions could take up any amount."""
        form, height = self.active, self.active.rows.size
        radius = np.where(self.allowed.is_given, self.allowed.radius, np.inf)[:height]
        least, most = (
            np.clip(self.allowed.centre[:height] + k * radius, *form.signs) for k in (-1, 1)
        )
        is_open = np.isinf(most - least)
        middle, reach = (np.where(is_open, 0, value / 2) for value in (most + least, most - least))
        gradient = form.rows.adjoint(middle, form.cost.copy())
        excess = np.abs(gradient) - form.rows.adjoint(reach, np.zeros(form.width), np.abs)
        is_free = form.rows.adjoint(1.0 * is_open, np.zeros(form.width), np.abs) > 0
        excess = np.where(is_free | form.in_functions | form.computed, 0, excess * self.base.sizes)
        j, move = excess.argmax(), np.zeros(self.form.width)
        move[j] = -np.sign(gradient[j]) * self.base.sizes[j] * (excess[j] > 0)
        return move

    def solve(self, share: float, right: Lagrangian) -> tuple[Dual | None, Array | None]:
        """The best multipliers within this share of the allowed distance, and a move that pays."""
        base, form, height = self.base, self.allowed.penalised(share), self.active.rows.size
        lower, upper = form.lower.copy(), form.upper.copy()
        lower[:height], upper[:height] = self.active.lower, self.active.upper
        form = replace(form, lower=lower, upper=upper)
        # In these sizes the solver sees each entry of the gradient that could be a price.
        is_price = right.terms > self.search.checker.tolerance.absolute(base.share / base.sizes)
        sizes = np.maximum(base.sizes, base.share / np.where(is_price, right.terms, np.inf))
        moves = self.active.rows.terms(sizes)[self.allowed.rows[self.allowed.is_given]]
        sizes, seconds = np.r_[sizes, moves, moves], self.search.time_left()
        if has_conic_form(form):
            answer = clarabel.solve(ConicProgram(form, sizes), seconds, **clarabel.ACCURATE)
        else:
            answer = solve_accurately(form, self.start, seconds)
        dual = answer.dual and Dual(answer.dual.rows[:height], answer.dual.slopes)
        if answer.point is None or answer.status != "unbounded":
            return dual, None if answer.point is None else answer.point - self.start
        return dual, answer.point / np.abs(answer.point / sizes).max()

    def refutes_along(self, move: Array) -> bool:
        """Whether the best point along `move` shows the checker that none are optimal."""
        lengths = STEP_LENGTHS if move.any() else [0.0]
        points = (self._with_best_moves(self.start + length * move) for length in lengths)
        nearly_feasible = (p for p in points if (p.violation <= TIGHT * self._terms(p)).all())
        best = min(nearly_feasible, key=lambda point: point.objective, default=None)
        if best is None or not best.objective < self.search.checker.lower:
            return False
        z = repair_point(self.search.about(self.form), best).z
        if is_refuted := refutes(self.search.checker, z):
            up, down = z[self.active.width :].reshape(2, -1)
            self.search.refuting_moves = up - down
        return is_refuted

    def _terms(self, point: Point) -> Array:
        scales = self.base.row_scales
        return np.asarray(
            np.maximum(point.row_terms, np.pad(scales, (0, len(point.rows) - len(scales))))
        )

    def _with_best_moves(self, z: Array) -> Point:
        """Moves each ordinary row as cheaply as it can: to one of its limits, or not at all."""
        form, allowed = self.search.form, self.allowed
        rows = np.flatnonzero(allowed.is_given[: form.rows.size])
        up, down = z[form.width :].reshape(2, -1)
        up[:], down[:] = (up - down).clip(0), (down - up).clip(0)
        up[: len(rows)] = down[: len(rows)] = 0
        values = Point(self.form, z).rows[rows]
        least, most = values - form.upper[rows], values - form.lower[rows]
        moves = np.stack([np.clip(0, least, most), least, most])
        costs = allowed.centre[rows] * moves + allowed.radius[rows] * np.abs(moves)
        best = moves[np.where(np.isfinite(costs), costs, np.inf).argmin(axis=0), range(len(rows))]
        up[: len(rows)], down[: len(rows)] = best.clip(0), (-best).clip(0)
        return Point(self.form, z)
