"""Many maxima over one polyhedron, by HiGHS's simplex method, each from the basis of the last."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import highspy
import numpy as np

from kktlab.certify.floating import polyhedra
from kktlab.certify.floating.polyhedra import Entries
from kktlab.model.numbers import Array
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
_STATUS = highspy.HighsModelStatus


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
    """The polyhedra are not empty, and their limits are of about the size of `limits`."""

    def __init__(self, entries: Entries, limits: Array, deadline: float) -> None:
        self.entries, self.deadline = entries, deadline
        self.unit = unit_of(limits)
        self._limits, self._cost = limits.copy(), np.zeros(entries.width)
        self._highs = highs = highspy.Highs()
        for name, value in _OPTIONS.items():
            highs.setOptionValue(name, value)
        M, (columns, rows) = entries.M, np.split(limits / self.unit, [entries.width], axis=1)
        highs.addVars(entries.width, *columns)
        highs.addRows(entries.height, *rows, M.nnz, M.indptr[:-1], M.indices, M.data)

    def vertices(self, limits: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
        """Tries at a point and multipliers that are optimal, for a caller with no basis yet."""
        for method in (_DUAL, _PRIMAL):
            self._run(limits, weights, method)
            yield from self._answers(limits)
            self._highs.clearSolver()

    def maximum(self, limits: Array, weights: Array) -> tuple[float, Array]:
        """The checked maximum of `weights @ entries`, and a point or a ray that reaches it."""
        entries = self.entries
        for method in (_PRIMAL, _DUAL):
            status = self._run(limits, weights, method)
            if status in (_STATUS.kUnbounded, _STATUS.kUnboundedOrInfeasible):
                cone = polyhedra.recession_cone(limits)
                cut = np.where(weights != 0, cone.clip(-self.unit, self.unit), cone)
                self._run(cut, weights, method)
                for x, _ in self._answers(cut):
                    if polyhedra.is_ray(entries, limits, weights, x):
                        return np.inf, x
            else:
                for x, y in self._answers(limits):
                    if not np.isnan(found := polyhedra.maximum(entries, limits, weights, x, y)):
                        return found, x
            self._highs.clearSolver()
        raise StepFailed("The linear program for this end is too ill-conditioned to be checked.")

    def _run(self, limits: Array, weights: Array, method: int) -> highspy.HighsModelStatus:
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
        return highs.getModelStatus()

    def _answers(self, limits: Array) -> Iterator[tuple[Array, Array]]:
        found = self._highs.getSolution()
        if found.value_valid and found.dual_valid:
            x, y = np.array(found.col_value) * self.unit, -np.array(found.row_dual)
            yield from cleanings(x, y, limits)
