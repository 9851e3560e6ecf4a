"""A form as a linear program with the same optimal multipliers, and an optimal pair of that."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.polyhedra import ERROR, Entries, OptimalPair
from kktlab.certify.floating.primal import Point
from kktlab.model import Affine, Form
from kktlab.model.numbers import Array, Matrix, sum_by
from kktlab.search.floating.polyhedra import Maximiser, cleanings, unit_of
from kktlab.search.scheduler import StepFailed, time_left
from kktlab.solvers import highs
from kktlab.solvers.conic import ConeWriter

SCALING_PASSES = 4
# An interior-point answer has slacks of every size, and any threshold would split them at random.
# So a pair is taken as it stands only if it holds far more closely than the checker asks.
SHARP = 1e-3 * ERROR


def linearised(form: Form, dual: Lagrangian, multipliers: Array) -> Form:
    """Piecewise linear functions become their epigraphs, in further rows and columns. The others
    must be differentiable at the optimum, and in no active row. Only their gradient then matters,
    which is what balances the optimal `multipliers` and the other slopes of `dual`."""
    if not form.terms:
        return form
    writer = ConeWriter(np.ones(form.width))
    balance = form.rows.adjoint(multipliers, np.zeros(form.width))
    is_curved = np.zeros(form.width, dtype=bool)
    for term, weight, slopes in zip(form.terms, dual.weights, dual.weighted_slopes, strict=True):
        if term.function.polyhedral:
            values = Affine.select(term.out)
            term.function.epigraph(writer, term.argument, values, np.ones(term.shape))
            term.argument.adjoint(slopes.ravel(), balance)
            balance[term.out] -= weight
        else:
            term.argument.mark(is_curved)
            is_curved[term.out] = True
    cost = np.where(is_curved, -balance, form.cost)
    ceilings = [0.0 if cone.kind == "zero" else np.inf for cone in writer.cones]
    added = np.repeat(ceilings, [rows.size for rows in writer.rows])
    return replace(
        form,
        width=writer.width,
        objective=(Affine.select(np.arange(form.width)) * cost).sum(),
        terms=(),
        rows=Affine.stack([form.rows, *writer.rows]),
        lower=np.r_[np.where(form.curved_rows, -np.inf, form.lower), np.zeros(len(added))],
        upper=np.r_[np.where(form.curved_rows, np.inf, form.upper), added],
    )


def completed(point: Point, linear: Form, deadline: float) -> Array:
    """With values for the further columns of the `linearised` form that fit its further rows."""
    n, m = point.form.width, point.form.rows.size
    if linear.width == n:
        return point.z
    added = linear.rows.take(np.arange(m, linear.rows.size))
    held = replace(
        linear,
        rows=Affine.stack([Affine.select(np.arange(n)), added]),
        lower=np.r_[point.z, linear.lower[m:]],
        upper=np.r_[point.z, linear.upper[m:]],
    )
    return np.asarray(highs.find_vertex(held, time_left(deadline)).point)


class LinearProgram:
    """A form with no terms, scaled, with one row that holds a variable alone as its bounds.

    Row `i`, less its constant, is `row_units[i]` times the entry `entry_of[i]`, and variable `j`
    is `column_units[j]` times entry `j`. One row with no limits stands for all such rows.
    """

    def __init__(self, form: Form) -> None:
        self.form, n = form, form.width
        rows, columns, coefficients = form.rows.singletons
        sides = 1 * np.isfinite(form.lower[rows]) + np.isfinite(form.upper[rows])
        order = np.lexsort((-rows, -sides))
        chosen = order[np.unique(columns[order], return_index=True)[1]]
        bounds, columns = rows[chosen], columns[chosen]
        is_free = np.isinf(form.lower) & np.isinf(form.upper)
        is_free[bounds] = False
        free = np.flatnonzero(is_free)
        self._others = others = np.delete(np.arange(form.rows.size), np.r_[bounds, free[1:]])
        A = form.rows.matrix(np.arange(n))[others]
        A.eliminate_zeros()
        units, self.column_units = _equilibrate(A)
        A = sparse.diags_array(1 / units) @ A @ sparse.diags_array(self.column_units)
        self.entries, self.cost = Entries(A), form.cost * self.column_units
        self.entry_of, self.row_units = np.zeros(form.rows.size, int), np.ones(form.rows.size)
        self.entry_of[others], self.row_units[others] = n + np.arange(len(others)), units
        self.entry_of[bounds], self.entry_of[free] = columns, self.entry_of[free[:1]]
        self.row_units[bounds] = coefficients[chosen] * self.column_units[columns]
        ends = (np.stack([form.lower, form.upper]) - form.rows.const) / self.row_units
        self.limits = np.repeat([[-np.inf], [np.inf]], n + len(others), axis=1)
        self.limits[:, self.entry_of] = np.sort(ends, axis=0)

    def optimal_pair(self, points: list[Array], multipliers: Array, deadline: float) -> OptimalPair:
        """From the given ones where they are exact, and otherwise from the simplex method."""
        checked = partial(OptimalPair.checked, self.entries, self.limits, self.cost)
        for point in points if len(multipliers) == self.form.rows.size else ():
            given = point / self.column_units, (multipliers * self.row_units)[self._others]
            for x, y in cleanings(*given, self.limits):
                if checked(x, y, SHARP) and (pair := checked(x, y)):
                    return pair
        unit = unit_of(self.cost)
        weights = np.r_[-self.cost / unit, np.zeros(self.entries.height)]
        for x, y in Maximiser(self.entries, self.limits, deadline).vertices(self.limits, weights):
            if pair := checked(x, y * unit):
                return pair
        raise StepFailed("no vertex could be checked")


def _equilibrate(A: Matrix) -> tuple[Array, Array]:
    """Powers of two, `r` and `c`, that bring `A_ij c_j / r_i` near 1 in the geometric mean."""
    entries, (m, n) = A.tocoo(), A.shape
    i, j, logs = entries.row, entries.col, np.log2(np.abs(entries.data))
    in_row, in_column = np.bincount(i, minlength=m).clip(1), np.bincount(j, minlength=n).clip(1)
    columns = np.zeros(n)
    for _ in range(SCALING_PASSES):
        rows = sum_by(i, logs + columns[j], m) / in_row
        columns = sum_by(j, rows[i] - logs, n) / in_column
    return 2.0 ** np.round(rows), 2.0 ** np.round(columns)
