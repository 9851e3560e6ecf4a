"""A form as a conic program, which is what solvers take, and their answers brought back.

    minimise  v'Pv / 2 + q'v   subject to   A v + b in K

`v` is `z` and then the variables that the functions' epigraphs add.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.functions import Quadratic, Square
from kktlab.functions.spectral import grading
from kktlab.model import Dual, Form, Term
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import NO_INDEX
from kktlab.model.numbers import TINY, Array, Matrix
from kktlab.solvers.answer import Answer

WARM_ITERATIONS = 20  # of LSQR; each cone's multipliers are nearly independent of the rest


@dataclass(frozen=True, eq=False)
class Cone:
    """`count` cones of one kind, each on `width` consecutive rows."""

    kind: str
    count: int
    width: int
    power: float | None = None


class ConeWriter:
    """Collects cones. A function's argument stands in them as placeholder variables, so that its
    slope can be read off the cones' multipliers without knowing which function it is."""

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes
        self.width = len(sizes)
        self.cones: list[Cone] = []
        self.rows: list[Affine] = []
        self.zeros = NO_INDEX  # the variables that stand for arguments that are always zero

    def variable(self, size: Array) -> Affine:
        start, self.width = self.width, self.width + size.size
        if self.width > len(self.sizes):
            self.sizes = np.resize(self.sizes, 2 * self.width)
        self.sizes[start : self.width] = _positive(size.ravel())
        return Affine.select(np.arange(start, self.width))

    def size(self, entries: Affine) -> Array:
        return _positive(entries.terms(self.sizes))

    def vanishes(self, entries: Affine) -> Array:
        is_varying = np.ones(self.width, dtype=bool)
        is_varying[self.zeros] = False
        return np.asarray(~entries.touches(is_varying) & (entries.const == 0))

    def add(self, cone: str, parts: list[Affine], count: int = 1, power: Any = None) -> None:
        rows = Affine.side_by_side(parts, count)
        if cone == "psd":
            rows = _triangles(rows, count)
        if rows.size:
            self.cones.append(Cone(cone, count, rows.size // count, power))
            self.rows.append(rows)


def _positive(size: Array) -> Array:
    return np.where((size > 0) & (size < np.inf), size, 1.0)


def _triangles(matrices: Affine, count: int) -> Affine:
    """Clarabel's order: the upper triangle by columns, off-diagonals times sqrt 2."""
    order = math.isqrt(matrices.size // count)
    col, row = np.tril_indices(order)
    index = np.arange(matrices.size).reshape(count, order, order)
    weight = np.tile(np.where(row == col, 0.5, math.sqrt(0.5)), count)
    both = matrices.take(index[:, row, col].ravel()) + matrices.take(index[:, col, row].ravel())
    return both * weight


def _congruent(triangles: Array) -> Array:
    """Sizes `d d'` for the entries of matrices: the largest, but for rows in far smaller units."""
    col, row = np.tril_indices(math.isqrt(2 * triangles.shape[1]))
    matrices = np.zeros((len(triangles), col[-1] + 1, col[-1] + 1))
    matrices[:, row, col] = matrices[:, col, row] = triangles
    d, tops = grading(matrices.reshape(len(triangles), -1)), triangles.max(axis=1, keepdims=True)
    return np.asarray(tops if d is None else tops * d[:, row] * d[:, col])


class ConicProgram:
    """With `scaled`, the variables, the cones and the objective are brought to size 1.

    `margin` tightens each row. `prices` confines each row's multiplier to an interval, which is
    to let the row be violated at those prices.
    """

    def __init__(
        self,
        form: Form,
        sizes: Array,
        *,
        scaled: bool = True,
        margin: Array | float = 0.0,
        prices: tuple[Array, Array] | None = None,
    ) -> None:
        self.form = form
        writer = ConeWriter(_positive(sizes))
        objective, ceilings = self._write_rows(writer, margin, prices)
        self._arguments: list[Array] = []  # for each term, the variables that stand for them
        # A quadratic that only the objective uses goes into `P`.
        self._in_cones = [
            form.is_nested[term.out].any() or not isinstance(term.function, Square | Quadratic)
            for term in form.terms
        ]
        self._links: set[int] = set()  # the cones that only equate an argument with its variable
        substituted, curvatures = self._write_terms(writer)
        substituted.append((self._capped[1], ceilings))
        self.cones = writer.cones
        written = Affine.stack(writer.rows)
        self._written = written.matrix(np.arange(writer.width))

        is_variable = np.ones(writer.width, dtype=bool)
        for term, in_cones in zip(form.terms, self._in_cones, strict=True):
            is_variable[term.out] = in_cones
        for columns, _ in substituted:
            is_variable[columns] = False
        kept = np.flatnonzero(is_variable)
        order = np.concatenate([kept, *(columns for columns, _ in substituted)])
        whole = Affine.stack([Affine.select(kept), *(argument for _, argument in substituted)])
        whole = whole.sum_into(order, writer.width)
        # The written variables are `self._map @ v + self._offset`.
        self._kept, self._units = kept, writer.sizes[kept] ** float(scaled)
        self._map = whole.matrix(kept) @ sparse.diags_array(self._units)
        self._offset = whole.const

        A, b = self._written @ self._map, written(self._offset)
        self.P = sparse.csc_array((len(kept), len(kept)))
        self.q = self._map.T @ objective.adjoint(np.ones(1), np.zeros(writer.width))
        if curvatures:
            columns = np.concatenate([columns for columns, _ in curvatures])
            P, inner = sparse.block_diag([P for _, P in curvatures], "csr"), self._map[columns]
            self.P = sparse.csc_array(inner.T @ P @ inner)
            self.q = self.q + inner.T @ (P @ self._offset[columns])
        self._row_scale = self._equilibrium(A, b) if scaled else np.ones(len(b))
        self.A, self.b = sparse.diags_array(self._row_scale) @ A, b * self._row_scale
        largest = max(np.abs(self.q).max(initial=0), np.abs(self.P.data).max(initial=0))
        self._unit = largest if scaled and largest > 0 else 1.0
        self.P, self.q = self.P / self._unit, self.q / self._unit

    def _write_rows(
        self, writer: ConeWriter, margin: Array | float, prices: tuple[Array, Array] | None
    ) -> tuple[Affine, Affine]:
        """The objective, and what each capped value is replaced by."""
        form, rows, objective = self.form, self.form.rows, self.form.objective
        for sign, price in zip((-1.0, 1.0), prices or (), strict=False):
            index = np.flatnonzero(np.isfinite(price))
            excess = writer.variable(writer.size(form.rows)[index])
            rows = rows - excess.sum_into(index, rows.size) * sign
            objective = objective + (excess * (sign * price[index])).sum()
        self._capped = capping, values, factors = _capped_values(form)
        is_equation, has_upper = form.lower == form.upper, form.upper < np.inf
        has_upper[capping] = False
        self._sides: list[tuple[Array, float, slice]] = []  # rows, their sign and their place
        start = 0
        for cone, is_own, sign, limit in (
            ("zero", is_equation, 1.0, form.lower),
            ("nonneg", ~is_equation & (form.lower > -np.inf), 1.0, form.lower + margin),
            ("nonneg", ~is_equation & has_upper, -1.0, form.upper - margin),
        ):
            index = np.flatnonzero(is_own)
            self._sides.append((index, sign, slice(start, start := start + len(index))))
            writer.add(cone, [(rows.take(index) - limit[index]) * sign])
        writer.add("nonneg", [Affine.select(np.arange(form.width, writer.width))])
        room = (form.upper - margin)[capping] - rows.take(capping)
        return objective, room * (1 / factors) + Affine.select(values)

    def _write_terms(
        self, writer: ConeWriter
    ) -> tuple[list[tuple[Array, Affine]], list[tuple[Array, Matrix]]]:
        form = self.form
        substituted, curvatures = [], []
        for term, in_cones in zip(form.terms, self._in_cones, strict=True):
            size = writer.size(term.argument).reshape(term.shape)
            u = writer.variable(size)
            writer.zeros = u.cols[term.argument.terms(np.ones(form.width)) == 0]
            self._arguments.append(u.cols)
            if in_cones:
                term.function.epigraph(writer, u, Affine.select(term.out), size)
            else:
                curvatures.append((u.cols, _curvature(term, form.cost[term.out])))
            if in_cones or term.argument.selects:
                substituted.append((u.cols, term.argument))
            else:  # substituting would fill P in, and square its condition number
                self._links.add(len(writer.cones))
                writer.add("zero", [u - term.argument])
        return substituted, curvatures

    def _equilibrium(self, A: Matrix, b: Array) -> Array:
        """A factor for each row, such that every cone stays the same set."""
        largest = np.abs(b)
        np.maximum.at(largest, A.tocoo().row, np.abs(A.tocoo().data))
        for cone, span in self.spans():
            entries = largest[span].reshape(cone.count, -1)
            if cone.kind == "psd":
                entries[:] = _congruent(entries)
            elif cone.kind not in ("zero", "nonneg"):
                entries[:] = entries.max(axis=1, keepdims=True)
        return 1 / _positive(largest)

    def spans(self) -> Iterator[tuple[Cone, slice]]:
        start = 0
        for cone in self.cones:
            yield cone, slice(start, start + cone.count * cone.width)
            start += cone.count * cone.width

    def start(
        self, z: Array, rows: Array, weights: list[Array], slopes: list[Array]
    ) -> tuple[Array, Array]:
        """The point and multipliers that `answer` would turn into these, by least squares.
        `slopes` are times their `weights`."""
        from scipy.sparse.linalg import lsqr

        v = np.zeros(len(self.q))
        is_known = self._kept < len(z)
        v[is_known] = z[self._kept[is_known]] / self._units[is_known]
        y, start = np.zeros(len(self.b)), self._sides[-1][2].stop
        for number, (index, sign, span) in enumerate(self._sides):
            y[span] = (-sign * rows[index]).clip(0 if number else -np.inf)  # equations come first
        gradient = np.zeros(self._written.shape[1])
        for k, term in enumerate(self.form.terms):
            gradient[self._arguments[k]], gradient[term.out] = -slopes[k].ravel(), weights[k]
        y[start:] = lsqr(self._written[start:].T, gradient, iter_lim=WARM_ITERATIONS)[0]
        return v, y / (self._row_scale * self._unit)

    def answer(self, status: str, v: Array | None, multipliers: Array | None) -> Answer:
        """From a solver's point, and its multipliers in the dual cone."""
        point = dual = None
        written = self._offset
        if v is not None and status != "infeasible" and np.isfinite(v).all():
            written = self._map @ v + self._offset * (status != "unbounded")
            point = written[: self.form.width]
        if multipliers is not None and status != "unbounded" and np.isfinite(multipliers).all():
            dual = self._dual(written * (point is not None), multipliers)
        return Answer(status, point, dual)

    def _dual(self, written: Array, multipliers: Array) -> Dual:
        multipliers = multipliers * self._row_scale * self._unit
        rows = np.zeros(self.form.rows.size)
        for index, sign, span in self._sides:
            rows[index] -= sign * multipliers[span]
            multipliers[span] = 0
        # A link's multiplier on a nested value would cancel that value's weight.
        for number, (_, span) in enumerate(self.spans()):
            if number in self._links:
                multipliers[span] = 0
        gradient = self._written.T @ multipliers
        capping, values, factors = self._capped
        rows[capping] = gradient[values] / factors
        slopes = []
        for number, term in enumerate(self.form.terms):
            columns, weight = self._arguments[number].reshape(term.shape), gradient[term.out, None]
            if term.function.by_tangent or not self._in_cones[number]:
                slopes.append(term.function.dual_at(written[columns], np.full(weight.shape, TINY)))
            else:
                slopes.append(-gradient[columns] / np.where(weight > 0, weight, 1))
        return Dual(rows, tuple(slopes))


def _capped_values(form: Form) -> tuple[Array, Array, Array]:
    """Rows, columns and factors of the function values that one row holds down and nothing else
    uses. Such a value may as well sit at its cap, which leaves a cone just as it was stated."""
    rows, cols, vals = form.rows.rows, form.rows.cols, form.rows.vals
    uses = np.bincount(cols, minlength=form.width)
    for block in form.rows.blocks:
        uses[block.cols] += 2
    is_spare = form.computed & (uses == 1) & ~form.in_functions & (form.cost == 0)
    is_ceiling = (form.lower == -np.inf) & (form.upper < np.inf)
    found = np.flatnonzero(is_spare[cols] & is_ceiling[rows] & (vals > 0))
    found = found[np.unique(rows[found], return_index=True)[1]]
    return rows[found], cols[found], vals[found]


def _curvature(term: Term, weights: Array) -> Matrix:
    each = sparse.diags_array(np.repeat(weights, term.shape[1]))
    if isinstance(term.function, Quadratic):
        return each @ sparse.csr_array(term.function.repeated(len(weights)))
    return 2 * each
