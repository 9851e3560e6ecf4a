"""Linear programs solved exactly: HiGHS proposes a basis, and elimination works out its vertex.

Where that vertex is wrong by less than HiGHS can see, the error is magnified and HiGHS goes on
from there. This is the iterative refinement of Gleixner, Steffy and Wolter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import highspy
import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.certify.exact.maps import ExactMap, joined
from kktlab.certify.exact.rationals import ONE, ZERO, approximate, nonzero, zeros
from kktlab.errors import NotProved
from kktlab.model.affine.products import merged
from kktlab.model.numbers import Array
from kktlab.search.exact.elimination import Elimination
from kktlab.search.exact.polyhedron import Box, Polyhedron

MAX_ROUNDS = 8  # each gains about nine digits
FAR = 1e12  # a magnified bound or cost is cut down to this; it cannot be active anyway
COST_RANGE = 1e4  # where any feasible point will do, costs stay within this factor of the median
MAX_ENTRIES = 3_000_000  # of dense blocks, which become rationals one by one
_OPTIONS = {
    "output_flag": False,
    "small_matrix_value": 1e-12,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}
_STATUS = highspy.HighsBasisStatus


def is_manageable(matrix: ExactMap) -> bool:
    return sum(block.floats.size for block in matrix.dense) <= MAX_ENTRIES


class NoOptimum(NotProved):
    """HiGHS finds the linear program infeasible or unbounded."""


@dataclass(frozen=True, eq=False)
class Vertex:
    """A basis of `min c'x` over `A x = b` and bounds, worked out as far as it is asked about."""

    program: Program
    x: Array
    factors: Elimination
    basic: Array
    equations: Array

    @cached_property
    def residual(self) -> Array:
        return np.asarray(self.program.right - self.program.matrix(self.x))

    @cached_property
    def primal_errors(self) -> Array:
        return np.concatenate([self.residual, self.program.bounds.clip(self.x) - self.x])

    @property
    def point(self) -> Array | None:
        """The polyhedron's own variables, if they are exactly feasible."""
        return None if nonzero(self.primal_errors).any() else self.x[: self.program.width]

    @cached_property
    def prices(self) -> Array:
        """The rows' multipliers, positive at an upper limit."""
        y = zeros(len(self.program.right))
        y[self.equations] = -self.factors.solve(self.program.cost[self.basic], transposed=True)
        return y

    @cached_property
    def reduced(self) -> Array:
        return np.asarray(self.program.cost + self.program.matrix.T(self.prices))

    @cached_property
    def dual_errors(self) -> Array:
        """The reduced costs that complementary slackness requires to be zero."""
        bounds = self.program.bounds
        bound = np.where(self.reduced > ZERO, bounds.lower, bounds.upper)
        return np.where(self.x == bound, ZERO, self.reduced)


class Program:
    """A polyhedron with a slack variable for each inequality, so that every row is an equation."""

    def __init__(self, polyhedron: Polyhedron, cost: Array, time_left: Callable[[], float]) -> None:
        if not is_manageable(polyhedron.matrix):
            raise NotProved("the matrix is too large for an exact simplex method")
        limits, (height, self.width) = polyhedron.limits, polyhedron.matrix.shape
        self.time_left = time_left
        is_limited, is_equation = np.logical_or(*limits.finite), limits.lower == limits.upper
        slack = np.flatnonzero(is_limited & ~is_equation)
        rows, cols, vals = merged(polyhedron.matrix.entries(np.ones(self.width, dtype=bool)))
        kept = is_limited[rows]
        slacks = slack, self.width + np.arange(len(slack)), np.full(len(slack), -ONE)
        entries = joined([(rows[kept], cols[kept], vals[kept]), slacks])
        self.matrix = ExactMap((height, self.width + len(slack)), *entries)
        self.right = np.where(is_equation, limits.lower, ZERO)
        self.bounds = Box.join(polyhedron.bounds, limits[slack])
        self.cost = np.concatenate([cost, zeros(len(slack))])
        self._floats = sparse.csc_array((approximate(entries[2]), entries[:2]), self.matrix.shape)
        self._row_scale, self._units = self._equilibrate()

    def _equilibrate(self) -> tuple[Array, Array]:
        """Geometric scaling, so that HiGHS's tolerances mean much the same everywhere."""
        stored = self._floats.tocoo()
        own = (stored.col < self.width) & (stored.data != 0)
        rows, cols, logs = stored.row[own], stored.col[own], np.log2(np.abs(stored.data[own]))
        down, across = (np.zeros(n) for n in stored.shape)
        for _ in range(4):
            for found, index, other in ((down, rows, across[cols]), (across, cols, None)):
                scaled = logs + (down[rows] if other is None else other)
                top, bottom = np.full((2, len(found)), [[-np.inf], [np.inf]])
                np.maximum.at(top, index, scaled)
                np.minimum.at(bottom, index, scaled)
                found[:] = np.where(top > -np.inf, -np.maximum((top + bottom) / 2, top - 10), 0)
        is_slack = stored.col >= self.width
        across[stored.col[is_slack]] = -down[stored.row[is_slack]]
        return 2 ** np.round(down), 2 ** np.round(across)

    def vertices(self, *, optimal: bool, magnified: bool) -> Iterator[Vertex]:
        """Better and better ones, up to one that is exactly feasible and, if asked, optimal.

        With `magnified`, zero is known to be nearly feasible, and the first round starts there.
        """
        highs = self._highs()
        x, residual = zeros(self.matrix.shape[1]), self.right
        errors = np.concatenate([residual, self.bounds.clip(x)]) if magnified else None
        cost = approximate(self.cost) * self._units
        cost /= np.median(np.abs(cost[cost != 0])) if cost.any() else 1
        cost = cost if optimal else np.clip(cost, (cost > 0) / COST_RANGE, COST_RANGE)
        for _ in range(MAX_ROUNDS):
            self._restate(highs, x, residual, errors, cost)
            vertex = self._vertex(highs, x)
            yield vertex
            x, residual, errors = vertex.x, vertex.residual, vertex.primal_errors
            if optimal and nonzero(vertex.dual_errors).any():
                worst = np.abs(approximate(vertex.dual_errors) * self._units).max()
                cost = approximate(vertex.reduced) * self._units / (worst or 1)
            elif vertex.point is not None:
                return

    def _highs(self) -> highspy.Highs:
        A = sparse.csc_array(self._floats * self._row_scale[:, None] * self._units)
        highs, (m, n) = highspy.Highs(), A.shape
        for name, value in _OPTIONS.items():
            highs.setOptionValue(name, value)
        highs.addRows(m, *np.zeros((2, m)), 0, [], [], [])
        status = highs.addCols(n, *np.zeros((3, n)), A.nnz, A.indptr[:-1], A.indices, A.data)
        if status == highspy.HighsStatus.kError:
            raise NotProved("the coefficients are too far apart for HiGHS")
        return highs

    def _restate(
        self, highs: highspy.Highs, x: Array, residual: Array, errors: Array | None, cost: Array
    ) -> None:
        """The program about `x`, magnified so that the largest of `errors` is 1."""
        scales = np.r_[self._row_scale, 1 / self._units]
        worst = 0 if errors is None else np.abs(approximate(errors) * scales).max(initial=0)
        room, units = self.bounds.minus(x), self._units * (worst or 1)
        lower, upper = approximate(room.lower) / units, approximate(room.upper) / units
        if worst:
            lower[lower < -FAR], upper[upper > FAR] = -np.inf, np.inf
        columns = np.arange(len(x), dtype=np.int32)
        highs.changeColsBounds(len(x), columns, lower, upper)
        highs.changeColsCost(len(x), columns, np.clip(cost, -FAR, FAR))
        right = approximate(residual) * self._row_scale / (worst or 1)
        highs.changeRowsBounds(len(right), np.arange(len(right), dtype=np.int32), right, right)

    def _vertex(self, highs: highspy.Highs, last: Array) -> Vertex:
        highs.setOptionValue("time_limit", highs.getRunTime() + self.time_left())
        highs.run()
        self.time_left()
        status, basis = highs.getModelStatus(), highs.getBasis()
        word = highs.modelStatusToString(status).lower()
        if "infeasible" in word or "unbounded" in word:
            raise NoOptimum(f"HiGHS finds the linear conditions {word}")
        if not basis.valid:
            raise NotProved(f"HiGHS stopped without a basis: {word}")
        states = np.array([int(state) for state in basis.col_status])
        equations = np.flatnonzero([state != _STATUS.kBasic for state in basis.row_status])
        basic = np.flatnonzero(states == int(_STATUS.kBasic))
        if len(basic) != len(equations):
            raise NotProved("HiGHS gave an incomplete basis")
        x = last.copy()
        ends = (_STATUS.kLower, self.bounds.lower), (_STATUS.kUpper, self.bounds.upper)
        for (state, end), finite in zip(ends, self.bounds.finite, strict=True):
            x = np.where((states == int(state)) & finite, end, x)
        x[basic] = ZERO
        down, across = (np.full(n, -1) for n in self.matrix.shape)
        down[equations] = across[basic] = np.arange(len(basic))
        rows, cols = down[self.matrix.rows], across[self.matrix.cols]
        kept = (rows >= 0) & (cols >= 0)
        square = rows[kept], cols[kept], self.matrix.vals[kept]
        factors = Elimination(square, len(basic), self.time_left)
        x[basic] = factors.solve((self.right - self.matrix(x))[equations])
        return Vertex(self, x, factors, basic, equations)
