"""Multipliers that make the Lagrangian's quadratic part positive definite."""

from __future__ import annotations

import numpy as np
from propcache import cached_property

from kktlab.certify.nonconvex.expansion import Expansion, variable_count
from kktlab.certify.nonconvex.stationary import Stationary
from kktlab.functions import Quadratic, Square
from kktlab.functions.intervals import Interval
from kktlab.model import Affine, Builder, Dual
from kktlab.model.cones import add_cone
from kktlab.model.numbers import EPS, Array
from kktlab.search.floating.context import Search
from kktlab.search.scheduler import StepFailed
from kktlab.solvers import solve_accurately

# How far the least eigenvalue is raised, as shares of the Hessian's terms. It must clear rounding,
# and the bound falls in proportion.
MARGINS = EPS * 4.0 ** np.arange(1, 14)
MAX_DIRECTIONS = 20  # of zero curvature, each of which costs a Jacobian
STEP = 1e-3  # of that difference, as a share of the variables' size; any is exact for a quadratic
MAX_ORDER, MAX_ROWS = 30, 200  # of a dual problem, which then takes about a second
INSIDE = 1e-8  # the margin that the dual problem keeps, since its solver is only that accurate


class QuadraticDual:
    def __init__(self, search: Search) -> None:
        self.search, self.form = search, search.form

    def make_definite(self, point: Stationary, dual: Dual) -> None:
        """At a top eigenvector, or in a trust region's hard case, the Hessian is singular. A
        slight change in the multipliers, up the gradient of its least eigenvalues, mends that."""
        form, checker, at, y = self.form, self.search.checker, point.over, dual.rows
        is_curved = point.is_active & form.curved_rows
        if not (is_curved.any() and any(_is_quadratic(term.function) for term in form.terms)):
            return
        own, H = (at.hessian(Interval.of(rows)).middle for rows in (0 * y, y))
        terms = np.abs(own) + np.abs(H - own)
        scale = np.where(terms.any(axis=0), terms.max(axis=0), np.inf) ** -0.5
        both = np.outer(scale, scale)
        size = (terms * both).sum(axis=1).max()
        if not 0 < size < np.inf:
            return
        values, vectors = np.linalg.eigh(H * both + np.diag(size * (scale == 0)))
        is_flat = values < MARGINS[-1] * size
        if values[0] < -MARGINS[-1] * size or not is_flat.any():
            return
        # How each row curves along the flat directions, from the change in its gradient.
        change = np.zeros(len(y))
        for v in (scale * vectors[:, is_flat].T)[:MAX_DIRECTIONS]:
            step = STEP * np.abs(self.search.sizes[~form.computed]).max() / np.abs(v).max()
            moved = Expansion(form, Interval.of(point.x + step * v)).jacobian.middle
            change += (moved - at.jacobian.middle) @ v / step
        may_change = is_curved & ((change * point.sides >= 0) | point.is_binding)
        change = _balanced(change * may_change, at.jacobian.middle[:, scale == 0], 0.0, may_change)
        if not (rise := change @ change) > 0:
            return
        for margin in MARGINS:
            rows = y + change * margin * size / rise
            if checker.offer_dual(Dual(rows, dual.slopes)).value > -np.inf:
                return

    @cached_property
    def applies(self) -> bool:
        """Whether the objective and the rows are quadratic, and few."""
        form = self.form
        return (
            all(
                _is_quadratic(t.function) and not t.argument.uses(form.computed) for t in form.terms
            )
            and variable_count(form) <= MAX_ORDER
            and form.rows.size <= MAX_ROWS
            and bool(form.curved_rows.any())
        )

    def solve(self) -> tuple[Array, Array]:
        """The best multipliers, and where their Lagrangian `x'Hx / 2 + g'x + c` is least.

        It is at least `gamma` exactly when `[[H, g], [g', 2 (c - gamma)]]` is semidefinite, so the
        dual problem is a semidefinite program.
        """
        form, free = self.form, ~self.form.computed
        n, m = variable_count(form), form.rows.size
        at = Expansion(form, Interval.zeros(n), second=True)
        own = at.hessian(Interval.zeros(m)).middle
        objective = _bordered(own, at.gradient.middle, float(at.objective.middle))
        rows, signs, blocks = [], [], []
        for row in range(m):
            H = at.hessian(Interval.of(np.eye(1, m, row)[0])).middle - own
            for sign, limit in ((1.0, form.upper[row]), (-1.0, form.lower[row])):
                if np.isfinite(limit) and (sign > 0 or form.lower[row] < form.upper[row]):
                    rows.append(row)
                    signs.append(sign)
                    blocks += [
                        sign * _bordered(H, at.jacobian.middle[row], at.rows.middle[row] - limit)
                    ]
        sizes = np.r_[self.search.sizes[free], 1.0]
        corner, scaled = np.zeros((n + 1, n + 1)), np.outer(sizes, sizes)
        corner[n, n] = -2
        unit = np.abs(objective * scaled).max() or 1.0
        units = np.array([np.abs(block * scaled).max() or 1.0 for block in blocks])
        columns = [
            (block * scaled / each).ravel() for block, each in zip(blocks, units, strict=True)
        ]
        is_linear = ~np.array([objective, *blocks])[:, :n, :n].any(axis=(0, 1))
        margin = np.diag(np.r_[INSIDE * ~is_linear, 0])
        builder = Builder()
        y, gamma = builder.variable("y", (len(rows),)), builder.variable("gamma", (1,))
        matrix = Affine.stack([y, gamma]).premultiply(np.array([*columns, corner.ravel()]).T)
        add_cone(builder, "convex", "psd", matrix + (objective * scaled / unit - margin).ravel())
        if len(signed := np.flatnonzero((form.lower < form.upper)[rows])):
            builder.inequality("signs", -y.take(signed))
        answer = solve_accurately(builder.finish(-gamma), None, self.search.time_left())
        if answer.status != "optimal" or answer.point is None:
            raise StepFailed("no multipliers were found that make the Lagrangian convex")
        found = answer.point[: len(rows)] * unit / units
        total, z = objective + np.tensordot(found, blocks, 1), np.zeros(form.width)
        z[free] = -np.linalg.lstsq(total[:n, :n], total[:n, n])[0]
        multipliers = np.bincount(rows, found * signs, m)
        weights = np.abs(multipliers) ** 0.5  # so that those near zero keep their signs
        J, gradient = at.jacobian.middle[:, is_linear], at.gradient.middle[is_linear]
        return _balanced(multipliers, J, gradient, weights), z


def _balanced(y: Array, J: Array, gradient: Array | float, weights: Array) -> Array:
    """`y` after the least weighted change that gives `gradient + J'y = 0`. The Lagrangian is
    bounded only if that holds for the variables in which it is linear."""
    for _ in range(2 * bool(J.size)):
        y = y - weights * np.linalg.lstsq(J.T * weights, gradient + y @ J)[0]
    return y


def _is_quadratic(function: object) -> bool:
    return isinstance(function, Square | Quadratic)


def _bordered(H: Array, g: Array, c: float) -> Array:
    return np.block([[H, g[:, None]], [g, 2 * c]])
