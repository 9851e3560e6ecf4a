"""Exact solutions of a sparse square system: cheap pivots by hand, and the rest by flint."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from kktlab.certify.exact.rationals import ONE, ZERO, zeros
from kktlab.errors import NotProved
from kktlab.model.affine.pieces import Entries
from kktlab.model.numbers import Array

MAX_DENSE = 2000  # the order beyond which flint's dense solver takes minutes
# Elimination stops at a pivot that costs more than flint would spend on one more row and column:
# about this many operations, for each row that is left.
WORTH = 0.5
DENSE_SPEED = 2e9  # of flint's solver: the order squared times the answer's bits, each second
LONG_SPEED = 3e9  # of reducing and checking long fractions: their bits to the power 1.5, a second
TOO_LONG = "solving the active constraints exactly would pass the time limit"
Line = dict[int, Any]  # the nonzero entries of a row or a column


def require_short(values: Iterable[Any], seconds: float) -> None:
    """Refuses numbers so long that reducing and checking them would take more than `seconds`."""
    if sum(value.height_bits() ** 1.5 for value in values) / LONG_SPEED > seconds:
        raise NotProved(TOO_LONG)


class Elimination:
    """Factors of a matrix that lists no entry twice. `time_left` raises once the time is up."""

    def __init__(self, entries: Entries, order: int, time_left: Callable[[], float]) -> None:
        self.order, self.time_left = order, time_left
        self.rows: dict[int, Line] = {i: {} for i in range(order)}
        self.cols: dict[int, set[int]] = {j: set() for j in range(order)}
        for i, j, value in zip(*(part.tolist() for part in entries), strict=True):
            self.rows[i][j] = value
            self.cols[j].add(i)
        # For each pivot: its row and column, its value, and the rest of that row and that column.
        self.steps: list[tuple[int, int, Any, Line, Line]] = []
        self._eliminate()

    def _eliminate(self) -> None:
        rows, cols = self.rows, self.cols
        heap = [(len(row), 0, i) for i, row in rows.items()]
        heap += [(len(col), 1, j) for j, col in cols.items()]
        heapq.heapify(heap)
        while heap:
            count, is_column, index = heapq.heappop(heap)
            line = (cols if is_column else rows).get(index)
            if line is None or len(line) != count:
                continue
            if not count:
                raise NotProved("the active constraints are dependent")
            if is_column:
                i, j = min(line, key=lambda k: len(rows[k])), index
            else:
                i, j = index, min(line, key=lambda k: len(cols[k]))
            work = (len(rows[i]) - 1) * (len(cols[j]) - 1)
            if work:
                self.time_left()
            if work > WORTH * len(rows) and len(rows) <= MAX_DENSE:
                return
            row, column = self._pivot(i, j)
            for k in column:
                heapq.heappush(heap, (len(rows[k]), 0, k))
            for k in row:
                heapq.heappush(heap, (len(cols[k]), 1, k))

    def _pivot(self, i: int, j: int) -> tuple[Line, Line]:
        row, cols = self.rows.pop(i), self.cols
        for k in row:
            cols[k].discard(i)
        pivot, column = row.pop(j), {k: self.rows[k].pop(j) for k in cols.pop(j)}
        for other, entry in column.items():
            target, multiple = self.rows[other], entry / pivot
            for k, value in row.items():
                left = target.get(k, ZERO) - multiple * value
                if left:
                    target[k] = left
                    cols[k].add(other)
                else:
                    del target[k]
                    cols[k].discard(other)
        self.steps.append((i, j, pivot, row, column))
        return row, column

    def solve(self, right: Array, *, transposed: bool = False) -> Array:
        b, x, steps = right.tolist(), zeros(self.order).tolist(), self.steps
        if transposed:
            steps = [(j, i, pivot, column, row) for i, j, pivot, row, column in steps]
        for i, _, pivot, _, column in steps:
            self.time_left()
            if column and b[i]:
                ratio = b[i] / pivot
                for k, value in column.items():
                    b[k] -= value * ratio
        common = self._solve_rest(b, x, transposed=transposed)
        for i, j, pivot, row, _ in reversed(steps):
            self.time_left()
            known = sum((value * x[k] for k, value in row.items() if x[k]), ZERO)
            x[j] = (b[i] * common - known) / pivot
        require_short(x, self.time_left())
        return np.array([value / common for value in x], dtype=object)

    def _solve_rest(self, right: list[Any], found: list[Any], *, transposed: bool) -> Any:
        """Fills in numerators, and returns their denominator: sums of those reduce quickly."""
        equations, unknowns = (self.cols, self.rows) if transposed else (self.rows, self.cols)
        if not any(right[index] for index in equations):
            return ONE
        place, order = {j: at for at, j in enumerate(self.cols)}, len(self.rows)
        matrix, bits = fmpq_mat(order, order), 0
        for at, row in enumerate(self.rows.values()):
            bits += max((value.height_bits() for value in row.values()), default=0)
            for j, value in row.items():
                matrix[(place[j], at) if transposed else (at, place[j])] = value
        # flint cannot be interrupted, so it gets no task that looks too long.
        if order**2 * bits / DENSE_SPEED > self.time_left():
            raise NotProved(TOO_LONG)
        column = fmpq_mat(order, 1, [right[index] for index in equations])
        # One denominator, since flint would multiply each row by that of its right-hand side.
        numerators, denominator = column.numer_denom()
        try:
            solved, common = matrix.solve(fmpq_mat(numerators)).numer_denom()
        except ZeroDivisionError:
            raise NotProved("the active constraints are dependent") from None
        for index, value in zip(unknowns, solved.entries(), strict=True):
            found[index] = fmpq(value)
        return fmpq(common * denominator)
