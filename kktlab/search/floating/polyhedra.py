"""Many maxima over one polyhedron, by the simplex method, each from the basis of the last."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, product

import highspy
import numpy as np
from propcache import cached_property

from kktlab.certify.floating import polyhedra
from kktlab.certify.floating.polyhedra import Entries
from kktlab.model.numbers import Array, sum_by
from kktlab.search.floating.tableau import Basis, Tableau, Try
from kktlab.search.scheduler import StepFailed, time_left

# Where zero is meant, round-off leaves about these shares of the largest entry. The checker
# compares each sum with its own terms, and so needs true zeros.
ROUND_OFF = (1e-11, 1e-14, 0.0)
_OPTIONS = {
    "output_flag": False,
    "small_matrix_value": 1e-12,
    "infinite_bound": np.inf,
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
}
_PRIMAL, _DUAL = 4, 1  # HiGHS's numbers for its simplex methods
_UNBOUNDED = highspy.HighsModelStatus.kUnbounded, highspy.HighsModelStatus.kUnboundedOrInfeasible
NEARBY, LARGE = 1000, 20_000  # columns in a neighbourhood, and in a model that is worth having one
FIRST_RUN = 3e-6  # seconds for each coefficient, at the least, for HiGHS with no basis


def without_round_off(values: Array, share: float, limits: Array | None = None) -> Array:
    """With each entry that is that near to zero, or to one of its limits, set to it."""
    near = share * np.abs(values).max(initial=0)
    cleaned = np.where(np.abs(values) <= near, 0, values)
    if limits is None:
        return cleaned
    nearer = np.where(values - limits[0] <= limits[1] - values, limits[0], limits[1])
    return np.clip(np.where(np.abs(values - nearer) <= near, nearer, cleaned), *limits)


def cleanings(x: Array, y: Array, limits: Array) -> Iterator[tuple[Array, Array]]:
    for primal, dual in product(ROUND_OFF, repeat=2):
        yield without_round_off(x, primal, limits[:, : len(x)]), without_round_off(y, dual)


def unit_of(values: Array) -> float:
    """HiGHS's tolerances are absolute, so the smaller numbers should be near 1. A power of two
    rounds nothing."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(2 ** np.round(np.log2(np.quantile(sizes, 0.25)))) if len(sizes) else 1.0


class Maximiser:
    """The polyhedra are not empty, and differ little from the one with these `limits`. If
    they hold the changes to a point, that is the `origin`."""

    def __init__(
        self, entries: Entries, limits: Array, deadline: float, origin: Array | None = None
    ) -> None:
        self.entries, self.deadline = entries, deadline
        self.limit_terms = 0.0 if origin is None else entries.at(origin)[1]
        self.limits, self.unit = limits, unit_of(limits)
        self._limits, self._cost = limits, np.zeros(entries.width)  # as HiGHS has them
        # A tableau costs about as much as this many runs of HiGHS, so it waits until they are made.
        self._wait = 4 + max(np.count_nonzero(limits.any(axis=0)) - entries.height, 0) // 100
        self._run_cost = 20 + limits.shape[1] / 200  # in a tableau's steps
        self._credit = (50 + self._wait) * self._run_cost  # what pivoting may lose against HiGHS
        self._tableaux: dict[float, Tableau] = {}  # for maxima and for minima, which lie far apart

    @cached_property
    def _highs(self) -> highspy.Highs:
        highs, M = highspy.Highs(), self.entries.M
        for name, value in _OPTIONS.items():
            highs.setOptionValue(name, value)
        columns, rows = np.split(self._limits / self.unit, [M.shape[1]], axis=1)
        highs.addVars(M.shape[1], *columns)
        highs.addRows(M.shape[0], *rows, M.nnz, M.indptr[:-1], M.indices, M.data)
        return highs

    def vertices(self, limits: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
        """Tries at a point and multipliers that are optimal, for a caller with no basis yet."""
        for method in (_DUAL, _PRIMAL):
            self._run(limits, weights, method)
            yield from self._answers(limits)
            self._highs.clearSolver()

    def maximum(self, limits: Array, weights: Array) -> tuple[float, Array]:
        """The checked maximum of `weights @ entries`, and a point or a ray that reaches it. The
        polyhedron holds the origin."""
        time_left(self.deadline)
        methods = self._nearby, self._by_pivoting, self._by_highs
        tries = chain.from_iterable(method(limits, weights) for method in methods)
        for value, x, _ in self._checked(limits, weights, tries):
            return value, x
        raise StepFailed("The simplex method found no value for this end that passed the check.")

    def end(self, limits: Array, entry: Array, heading: float) -> tuple[float, Array]:
        """The greatest value of one entry, or for a negative `heading` the least."""
        weights = np.zeros(limits.shape[1])
        weights[entry] = sign = np.sign(heading)
        value, x = self.maximum(limits, weights)
        return float(sign * value), x

    def _checked(
        self, limits: Array, weights: Array, tries: Iterator[Try]
    ) -> Iterator[tuple[float, Array, Array | None]]:
        for x, y in tries:
            if y is None:
                value = np.inf if polyhedra.is_ray(self.entries, limits, weights, x) else np.nan
            else:
                value = polyhedra.maximum(self.entries, limits, weights, x, y, self.limit_terms)
            if not np.isnan(value):
                yield value, x, y

    @cached_property
    def _basis(self) -> Basis | None:
        """With no limits on the entries that can move, and the others held at the values of a
        random point, the simplex method makes as many of the first kind basic as it can."""
        can_move, n = np.asarray(self.limits.any(axis=0)), self.entries.width
        x = np.random.default_rng(0).uniform(1, 2, n) * can_move[:n]
        limits = np.where(can_move, [[-np.inf], [np.inf]], self.entries.at(x)[0])
        helper = Maximiser(self.entries, limits, self.deadline)
        helper._highs.setOptionValue("primal_feasibility_tolerance", 1e-7)
        helper._run(limits, np.zeros(len(can_move)), _DUAL)
        with suppress(StepFailed):
            return Basis(helper._highs, self.entries, can_move, self.deadline)
        return None

    def _by_pivoting(self, limits: Array, weights: Array) -> Iterator[Try]:
        """For single entries, for as long as that is quicker than HiGHS."""
        entry, *others = np.flatnonzero(weights != 0).tolist()
        sign = weights[entry]
        if others or abs(sign) != 1 or self._credit <= 0 or not self.entries.M.nnz:
            return
        self._wait -= 1
        if self._wait >= 0 or (basis := self._basis) is None:
            return
        if (limits.any(axis=0) & basis.is_left_out & (weights == 0)).any():
            return
        tableau = self._tableaux.pop(sign, None) or Tableau(basis)
        try:
            x, y = tableau.maximise(limits, entry, sign, 20 * self._run_cost + len(basis.nonbasic))
        except StepFailed:
            self._credit -= tableau.work
            return
        self._credit += self._run_cost - tableau.work
        self._tableaux[sign] = tableau
        if y is None:
            yield from ((without_round_off(x, share), None) for share in ROUND_OFF)
        else:
            yield from cleanings(x, y, limits)
        del self._tableaux[sign]  # none passed the check, so round-off has built up
        self._credit -= 2 * self._run_cost

    def _by_highs(self, limits: Array, weights: Array) -> Iterator[Try]:
        if not self.entries.gradient(weights).any():  # as with no columns, which HiGHS won't solve
            yield np.zeros(self.entries.width), np.zeros(self.entries.height)
        if "_highs" not in vars(self) and time_left(self.deadline) < FIRST_RUN * self.entries.M.nnz:
            raise StepFailed("Too little of the time limit was left to start on this end.")
        for method in (_PRIMAL, _DUAL):
            if self._run(limits, weights, method):
                cone = polyhedra.recession_cone(limits)
                cut = np.where(weights != 0, cone.clip(-self.unit, self.unit), cone)
                self._run(cut, weights, method)
                yield from ((x, None) for x, _ in self._answers(cut))
            else:
                yield from self._answers(limits)
            self._highs.clearSolver()

    def _nearby(self, limits: Array, weights: Array) -> Iterator[Try]:
        """In a large model, such as a year by the hour, most changes reach only a few columns. So
        first those beyond a neighbourhood are held at zero."""
        M, n = self.entries.M, self.entries.width
        if n < LARGE or np.count_nonzero(is_near := self.entries.gradient(weights) != 0) > NEARBY:
            return
        leads_on = np.isfinite(limits[:, n:]).any(axis=0) & (np.diff(M.indptr) < NEARBY)
        can_move = np.asarray(limits[:, :n].any(axis=0))
        latest = np.flatnonzero(is_near & can_move)
        while len(latest) and np.count_nonzero(is_near) < NEARBY:
            rows = self.entries.transposed[latest].indices
            reached = np.unique(M[rows[leads_on[rows]]].indices)
            latest = reached[can_move[reached] & ~is_near[reached]]
            is_near[latest] = True
        if not len(columns := np.flatnonzero(is_near)):
            return
        rows = np.unique(self.entries.transposed[columns].indices)
        kept = np.r_[columns, n + rows]
        part = Maximiser(Entries(M[rows][:, columns]), limits[:, kept], self.deadline)
        part._highs.setOptionValue("presolve", "off")  # or it would price the edge's rows too
        data = limits[:, kept], weights[kept]
        for _, x, y in islice(part._checked(*data, part._by_highs(*data)), 1):
            yield sum_by(columns, x, n), None if y is None else sum_by(rows, y, M.shape[0])

    def _run(self, limits: Array, weights: Array, method: int) -> bool:
        """Whether HiGHS finds no bound."""
        highs, width = self._highs, self.entries.width
        highs.setOptionValue("time_limit", highs.getRunTime() + time_left(self.deadline))
        highs.setOptionValue("simplex_strategy", method)
        changed = np.flatnonzero((limits != self._limits).any(axis=0))
        columns, rows = changed[changed < width], changed[changed >= width]
        highs.changeColsBounds(len(columns), columns, *limits[:, columns] / self.unit)
        highs.changeRowsBounds(len(rows), rows - width, *limits[:, rows] / self.unit)
        cost = -self.entries.gradient(weights)
        changed = np.flatnonzero(cost != self._cost)
        highs.changeColsCost(len(changed), changed, cost[changed])
        self._limits, self._cost = limits.copy(), cost
        highs.run()
        time_left(self.deadline)
        return highs.getModelStatus() in _UNBOUNDED

    def _answers(self, limits: Array) -> Iterator[tuple[Array, Array]]:
        found = self._highs.getSolution()
        if found.value_valid and found.dual_valid:
            x, y = np.array(found.col_value) * self.unit, -np.array(found.row_dual)
            yield from cleanings(x, y, limits)
            rows = np.array(found.row_value) * self.unit
            yield from cleanings(*self._refined(x, y, rows), limits)

    def _refined(self, x: Array, y: Array, rows: Array) -> tuple[Array, Array]:
        """One step of iterative refinement. HiGHS's errors are small beside the largest entry, but
        after this each equation holds to the rounding of its own terms, however small (Skeel)."""
        highs, M = self._highs, self.entries.M
        status, basic = highs.getBasicVariables()
        if status != highspy.HighsStatus.kOk or not M.nnz:
            return x, y
        is_column, up = basic >= 0, 2.0**60  # HiGHS drops numbers under 1e-14
        dx = highs.getBasisSolve(up * (rows - M @ x))[1] / up
        reduced = np.r_[self._cost + self.entries.transposed @ y, y[::-1]][basic]  # row i is -1 - i
        dy = highs.getBasisTransposeSolve(up * reduced)[1] / up
        return x + sum_by(basic[is_column], dx[is_column], len(x)), y - dy
