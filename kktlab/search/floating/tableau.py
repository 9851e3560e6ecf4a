"""The extreme values of many single entries of one polyhedron, by pivoting in a simplex tableau.

A basis writes each basic entry as a combination of the nonbasic ones. Most of those are fixed at
zero, and the columns of the rest fall into small independent blocks. A pivot in such a block is far
cheaper than a call of HiGHS. With no degeneracy there are no blocks, and an end is one ratio test,
as in a textbook's ranging.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

import highspy
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kktlab.certify.floating.polyhedra import Entries
from kktlab.model.numbers import Array
from kktlab.search.scheduler import StepFailed, time_left

# The data are scaled to be near 1, and these are what round-off leaves of a zero in the tableau,
# the least pivot, and the share of a point's largest entry by which it may pass a limit.
ZERO, LEAST_PIVOT, SLIP = 1e-11, 1e-9, 1e-13
LARGEST = 5_000_000  # numbers in all the blocks
STEP_COST = 10_000  # Python takes as long over a step as numpy does to update this many numbers

Try = tuple[Array, Array | None]  # a point and the rows' multipliers, or a ray and None


class Basis:
    """The one that HiGHS holds, and its tableau `T` for the nonbasic entries that can move."""

    def __init__(self, highs: highspy.Highs, entries: Entries, can_move: Array, deadline: float):
        self._highs, self.entries = highs, entries
        status, basic = highs.getBasicVariables()
        if status != highspy.HighsStatus.kOk:
            raise StepFailed("no basis was found")
        self._signs = np.where(basic < 0, -1.0, 1.0)  # HiGHS's logical variables are minus the rows
        self._basic = basic = np.where(basic < 0, entries.width - 1 - basic, basic)
        self.is_left_out = ~can_move
        self.is_left_out[basic] = False
        nonbasic = np.setdiff1d(np.flatnonzero(can_move), basic)
        T = self._columns(nonbasic, deadline)
        of_row, of_column = _blocks(T)
        rows, columns = np.argsort(of_row, kind="stable"), np.argsort(of_column, kind="stable")
        self.basic, self.nonbasic, self.block_of = basic[rows], nonbasic[columns], of_row[rows]
        labels = np.arange(of_column.max(initial=-1) + 2)
        row_ends, column_ends = (np.searchsorted(np.sort(of), labels) for of in (of_row, of_column))
        self.rows, self.columns = (
            [slice(*span) for span in pairwise(ends.tolist())] for ends in (row_ends, column_ends)
        )
        self.in_blocks = int(row_ends[-1])
        self.T = _stored_whole(T.tocsr()[rows][:, columns], self.block_of, column_ends)
        # An entry has two ends, and its neighbours often meet the same limit.
        self.direction = lru_cache(maxsize=1)(self._direction)
        self.combination = lru_cache(maxsize=16)(self._combination)

    def _solve(self, entry: int) -> Array:
        by_column, rhs = self.entries.transposed, np.zeros(self.entries.height)
        if entry < self.entries.width:
            span = slice(*by_column.indptr[entry : entry + 2])
            rhs[by_column.indices[span]] = -by_column.data[span]
        else:
            rhs[entry - self.entries.width] = 1
        return np.asarray(self._signs * self._highs.getBasisSolve(rhs)[1])

    def _columns(self, nonbasic: Array, deadline: float) -> sparse.csc_array:
        indices, values, ends = [np.zeros(0, int)], [np.zeros(0)], [0]
        for entry in nonbasic.tolist():
            time_left(deadline)
            column = self._solve(entry)
            indices.append(np.flatnonzero(np.abs(column) > ZERO))
            values.append(column[indices[-1]])
            ends.append(ends[-1] + len(indices[-1]))
            if ends[-1] > LARGEST:
                raise StepFailed("the tableau is too large")
        parts = np.concatenate(values), np.concatenate(indices), ends
        return sparse.csc_array(parts, (self.entries.height, len(nonbasic)))

    def _direction(self, entry: int) -> Array:
        """How the basic entries follow a nonbasic one."""
        found = np.zeros(len(self.is_left_out))
        found[self._basic] = self._solve(entry)
        return found

    def _combination(self, entries: tuple[int, ...], weights: tuple[float, ...]) -> Array:
        """The combination of the equations `M x - rows = 0` with these weights on the basis."""
        full = np.zeros(len(self.is_left_out))
        full[list(entries)] = weights
        return np.asarray(self._highs.getBasisTransposeSolve(self._signs * full[self._basic])[1])


def _blocks(T: sparse.csc_array) -> tuple[Array, Array]:
    """The number of each row's and each column's block. Empty rows come after the last."""
    labels = connected_components(sparse.block_array([[None, T], [T.T, None]]), directed=False)[1]
    of_row, of_column = np.split(labels, [T.shape[0]])
    used, numbers = np.unique(of_column, return_inverse=True)
    return np.where(np.isin(of_row, used), np.searchsorted(used, of_row), len(used)), numbers


def _stored_whole(T: sparse.csr_array, block_of: Array, column_ends: Array) -> sparse.csr_array:
    """With the zeros of each block stored too, so that it can be viewed as a dense matrix."""
    widths = np.r_[np.diff(column_ends), 0][block_of]
    starts = np.r_[0, np.cumsum(widths)]
    if starts[-1] > LARGEST:
        raise StepFailed("the tableau is too large")
    offsets, data, given = starts[:-1] - column_ends[block_of], np.zeros(starts[-1]), T.tocoo()
    data[offsets[given.row] + given.col] = given.data
    indices = np.arange(starts[-1]) - np.repeat(offsets, widths)
    return sparse.csr_array((data, indices.astype(np.int32), starts.astype(np.int32)), T.shape)


def _ratio_test(d: Array, below: Array, above: Array) -> tuple[float, int]:
    """The longest step along `d` within these distances, and the row that ends it."""
    steps = np.where(d != 0, np.where(d > 0, above, below) / d, np.inf)
    return (max(steps.min(), 0), int(steps.argmin())) if len(d) else (np.inf, 0)


class Tableau:
    """`basic = T u + d t`, where `u` are the nonbasic entries, and `t` is the one to maximise.

    `t` rises until a basic entry meets a limit. That entry leaves the basis, if a nonbasic one can
    keep it there. If none can, its row is a bound on `t`. Each maximum starts from the last one's
    basis and point, so at first some entries are beyond their limits, and leave in the same way.
    """

    def __init__(self, basis: Basis) -> None:
        self.basis, self.T = basis, basis.T.copy()
        self.basic, self.nonbasic = basis.basic.copy(), basis.nonbasic.copy()
        self.u, self.t, self.d = np.zeros(len(self.nonbasic)), 0.0, np.zeros(len(self.basic))
        self.work = 0.0  # in steps, for the last maximum

    def maximise(self, limits: Array, entry: int, sign: float, patience: float) -> Try:
        """`sign` times the entry. All others that `limits` leave free must be in the tableau."""
        n, self.work = self.basis.entries.width, 0.0
        own = sign * (np.arange(self.basis.entries.height) == entry - n)
        for p in np.flatnonzero(self.basic == entry).tolist():
            columns, row = self._row(p)
            if not row.any():
                return np.zeros(n), own + sign * self._multipliers(p)
            self._pivot(p, columns.start + int(np.abs(row).argmax()))
        if self.basis.is_left_out[entry]:
            change = self.basis.direction(entry)
            self.d = sign * (change[self.basic] - self.T @ change[self.nonbasic])
        else:
            self.d = self.T @ (sign * (self.nonbasic == entry))
        self.d[np.abs(self.d) <= ZERO] = 0
        t, bound = self._climb(limits, entry, sign * limits[int(sign > 0), entry], patience)
        x = np.zeros(limits.shape[1])
        if np.isinf(t):
            x[self.basic], x[entry] = self.d, sign
            return x[:n], None
        x[self.basic], x[self.nonbasic] = self.T @ self.u + t * self.d, self.u
        x[entry], self.t = sign * t, t
        return x[:n], own - bound

    def _climb(
        self, limits: Array, entry: int, ceiling: float, patience: float
    ) -> tuple[float, Array | float]:
        """The greatest `t`, and the multipliers that bound it."""
        split, u = self.basis.in_blocks, self.u
        of_u = np.where(self.nonbasic == entry, 0, limits.take(self.nonbasic, axis=1))
        of_basic, of_rest = np.split(limits.take(self.basic, axis=1), [split], axis=1)
        u.clip(*of_u, out=u)
        bound: Array | None = None
        first, blocking = _ratio_test(self.d[split:], *of_rest)
        is_blocked, ceiling = first < ceiling, min(first, ceiling)
        t, d, (lower, upper) = min(self.t, ceiling), self.d[:split], of_basic
        values = (self.T @ u)[:split] + t * d
        slip = SLIP * np.abs(values).max(initial=t)
        while split:
            self.work += 1
            if self.work > patience:
                raise StepFailed("pivoting takes too long")
            excess = np.maximum(values - upper, lower - values)
            if excess[p := int(excess.argmax())] > max(slip, SLIP * t):
                is_over = bool(values[p] > upper[p])
            elif t >= ceiling:
                break
            else:
                step, p = _ratio_test(d, lower - values, upper - values)
                if t + step >= ceiling:
                    break
                t, values, is_over = t + step, values + step * d, bool(d[p] > 0)
            limit, (columns, row) = of_basic[int(is_over), p], self._row(p)
            gap, helps = limit - values[p], -row if is_over else row
            room = np.where(helps > 0, of_u[1, columns], of_u[0, columns]) - u[columns]
            merit = helps * np.sign(room)
            if merit[j := int(merit.argmax())] > LEAST_PIVOT:
                q = columns.start + j
                entering = u[q] + gap / row[j]
                rows, column = self._pivot(p, q)
                values[rows] += gap * column
                values[p], u[q] = entering, limit
                of_basic[:, p], of_u[:, q] = of_u[:, q].copy(), of_basic[:, p].copy()
            elif d[p] and (d[p] > 0) == is_over:
                ceiling = t = t + gap / d[p]
                values, bound = values + gap / d[p] * d, self._multipliers(p) / d[p]
            else:
                raise StepFailed("round-off has left out the origin")
        if bound is None and is_blocked:
            bound = self._multipliers(split + blocking) / self.d[split + blocking]
        return ceiling, 0.0 if bound is None else bound

    def _row(self, p: int) -> tuple[slice, Array]:
        columns = self.basis.columns[self.basis.block_of[p]] if p < self.basis.in_blocks else None
        return columns or slice(0, 0), self.T.data[self.T.indptr[p] : self.T.indptr[p + 1]]

    def _multipliers(self, p: int) -> Array:
        """Those that combine the equations into this row of the tableau."""
        columns, row = self._row(p)
        entries = int(self.basic[p]), *self.nonbasic[columns][row != 0].tolist()
        return self.basis.combination(entries, (1.0, *(-row[row != 0]).tolist()))

    def _pivot(self, p: int, q: int) -> tuple[slice, Array]:
        """Exchanges two entries. Gives their block's rows, and the new column there."""
        number, starts = self.basis.block_of[p], self.T.indptr
        rows, columns = self.basis.rows[number], self.basis.columns[number]
        block = self.T.data[starts[rows.start] : starts[rows.stop]]
        block = block.reshape(rows.stop - rows.start, -1)
        i, j = p - rows.start, q - columns.start
        row, column, d = block[i].copy(), block[:, j] / block[i, j], self.d[rows]
        column[i], along = 1 / row[j], d[i]
        block[i], d[i], touched = 0, 0, column.nonzero()[0]
        part = block[touched] - column[touched, None] * row
        d -= along * column
        part[np.abs(part) <= ZERO], d[np.abs(d) <= ZERO] = 0, 0
        part[:, j] = column[touched]
        block[touched] = part
        self.basic[p], self.nonbasic[q] = self.nonbasic[q], self.basic[p]
        self.work += part.size / STEP_COST
        return rows, column
