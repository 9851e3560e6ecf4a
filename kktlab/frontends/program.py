"""Linear and quadratic programs with named rows and columns, from files and modelling libraries.

    minimise or maximise   constant + cost'x + q(x)
    subject to             row_lower <= A x + r(x) <= row_upper,   lower <= x <= upper

A frontend fills in a `Program`, and hands over `Statement(program.build, title)` and
`program.solution(...)`. The variable is "x", with the columns' names as labels. The constraints are
"rows", with the rows' names, and "bounds", with the labels "bounds of COLUMN".
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError
from kktlab.frontends.matrices import number
from kktlab.frontends.quadratic_rows import Products, as_cone, cone_scales, quadratic_form
from kktlab.functions import Norm, Square
from kktlab.model import Affine, Builder, Form, Solution
from kktlab.model.affine.pieces import NO_INDEX, NO_VALUES
from kktlab.model.numbers import Array, rational

INFINITY = 1e20  # a limit of this size or more is none, as CPLEX and HiGHS read it
_NAMES_SHOWN = 3
# Given the names of the columns and rows, writes nonlinear terms. Returns what they add to the
# objective and to each row, and whether they are shown to keep the problem convex.
Formulas = Callable[[Builder, Sequence[str], Sequence[str]], tuple[Affine, Affine, bool]]


@dataclass(frozen=True, eq=False)
class Program:
    """Numbers are numpy arrays of floats, or all of rationals where decimals are to be exact.

    Entries that repeat are added up. A product `(i, j, v)` is the term `v x[i] x[j]` just as it
    stands: no half and no mirror image is implied. So `x'Qx/2` is all the entries of `Q`, halved.
    """

    columns: Sequence[str]
    cost: Array
    lower: Array
    upper: Array
    rows: Sequence[str]
    A: tuple[Array, ...]  # row, column, value
    row_lower: Array
    row_upper: Array
    constant: Any = 0.0
    maximize: bool = False
    integer: Array | None = None  # of bool, over the columns
    products: tuple[Array, ...] = (NO_INDEX, NO_INDEX, NO_VALUES)  # q: i, j, value
    row_products: tuple[Array, ...] = (NO_INDEX, *products)  # r: row, i, j, value
    notes: Sequence[str] = ()  # for the report
    formulas: Formulas | None = None

    def build(self, builder: Builder) -> Form:
        n, names = len(self.columns), list(self.columns)
        if not n:
            raise InputError("The model has no variables.")
        builder.notes += self.notes
        integer = self.integer if self.integer is not None and self.integer.any() else None
        x = builder.variable("x", (n,), labels=names, integer=integer)
        in_objective, in_rows, is_convex = [], [], True
        if self.formulas is not None:
            term, by_row, is_convex = self.formulas(builder, names, self.rows)
            in_objective, in_rows = [term], [by_row]
        is_convex &= not len(self.rows) or self._add_rows(builder, x, in_rows)
        labels = [f"bounds of {name}" for name in names]
        limits = _limits(self.lower, self.upper, labels)
        _add_ranges(builder, "bounds", x, *limits, labels)
        cost, used = number(builder, self.cost), np.flatnonzero(self.cost != 0)
        objective = Affine(number(builder, [self.constant]).ravel(), 0 * used, used, cost[used])
        (i, j, values), sign = self.products, -1 if self.maximize else 1
        if len((terms := Products.merged(i, j, sign * number(builder, values), n)).values):
            objective += builder.apply(quadratic_form(terms, n), x, name="x'Qx/2") * float(sign)
        objective = Affine.total([objective, *in_objective])
        return builder.finish(objective, maximize=self.maximize, convex=is_convex)

    def solution(self, values: Array, duals: Array | None, reduced_costs: Array | None) -> Solution:
        """A solver's answer, in the signs of HiGHS, Gurobi and CPLEX: see `multipliers`."""
        if duals is not None and len(self.row_products[0]):
            duals = duals * cone_scales(replace(self, formulas=None).build(Builder()), values)
        return Solution({"x": values}, multipliers(duals, reduced_costs, self.maximize))

    def _add_rows(self, builder: Builder, x: Affine, formulas: list[Affine]) -> bool:
        """Returns whether each quadratic row bounds a convex function from above."""
        m, labels = len(self.rows), list(self.rows)
        lower, upper = _limits(self.row_lower, self.row_upper, labels)
        rows, cols, values = self.A[0], self.A[1], number(builder, self.A[2])
        kept, is_convex = values != 0, True
        if len(self.row_products[0]):
            quadratic, cones, is_convex = self._quadratic_rows(builder, x, lower, upper)
            kept &= ~cones[rows]
            lower[cones & (lower != -np.inf)] = upper[cones & (upper != np.inf)] = 0.0
            formulas = [quadratic, *formulas]
        rows, cols, values = rows[kept], cols[kept], values[kept]
        if builder.exact:
            linear = Affine(rational(np.zeros(m)), rows, cols, values).merge()
        else:
            for at in np.flatnonzero(~np.isfinite(values))[:1]:
                raise InputError(f"Constraint {labels[rows[at]]} holds {values[at]}. Replace it.")
            matrix = sparse.csr_array((values, (rows, cols)), shape=(m, x.size))
            matrix.eliminate_zeros()
            linear = x.premultiply(matrix)
        _add_ranges(builder, "rows", Affine.total([linear, *formulas]), lower, upper, labels)
        return is_convex

    def _quadratic_rows(
        self, builder: Builder, x: Affine, lower: Array, upper: Array
    ) -> tuple[Affine, Array, bool]:
        """What the products add to each row, which rows are cones, and whether all are convex.
        A row that is a cone is replaced, linear terms and all."""
        m, n = len(self.rows), x.size
        cones, is_convex = np.zeros(m, dtype=bool), True
        (owner, i, j, _), values = self.row_products, number(builder, self.row_products[3])
        linear, coefficients = _by_row(self.A[0], m), number(builder, self.A[2])
        signs = np.where(self.lower >= 0, 1, np.where(self.upper <= 0, -1, 0))
        parts = [(NO_INDEX, Affine.constant(number(builder, [])))]
        squares: list[tuple[Array, Array, Array]] = []
        for row, own in enumerate(_by_row(owner, m)):
            if not len(own):
                continue
            has_lower, has_upper = lower[row] != -np.inf, upper[row] != np.inf
            # A lower limit on a function is an upper limit on its negative.
            sign, name = -1 if has_lower and not has_upper else 1, self.rows[row]
            terms = Products.merged(i[own], j[own], sign * values[own], n)
            if not len(terms.values):
                continue
            is_convex &= not (has_lower and has_upper)
            if (terms.i == terms.j).all() and (terms.values > 0).all():
                squares.append((np.full(len(terms.i), row), terms.i, sign * terms.values))
                continue
            cone = None
            if has_lower != has_upper:
                limit = number(builder, [upper[row] if has_upper else lower[row]])
                whole = terms.with_linear(
                    self.A[1][linear[row]], sign * coefficients[linear[row]], -sign * limit, n
                )
                cone = as_cone(whole, signs, self.columns, name)
            if cone is None:
                used, compact = terms.compacted()
                part = builder.apply(quadratic_form(compact, len(used)), x.take(used), name=name)
            else:
                cones[row] = True
                part = (builder.apply(Norm(), cone.vector, name=name) - cone.radius) * cone.weight
            parts.append((np.array([row]), part * float(sign)))
        if squares:  # one term for all, so that many small rows are quick to evaluate
            rows, cols, weights = map(np.concatenate, zip(*squares, strict=True))
            used, place = np.unique(cols, return_inverse=True)
            squared = builder.apply(Square(), x.take(used), len(used), "the squares in the rows")
            parts.append((rows, squared.take(place) * weights))
        if names := [self.rows[row] for row in np.flatnonzero(cones).tolist()]:
            listed = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
            builder.notes.append(
                f"Read as second-order cones: {listed}. The violation and the multiplier of such a "
                "row are those of |u| <= t, and not of |u|^2 <= t^2."
            )
        targets, maps = zip(*parts, strict=True)
        return Affine.stack(maps).sum_into(np.concatenate(targets), m), cones, is_convex


def multipliers(
    duals: Array | None, reduced_costs: Array | None, maximize: bool
) -> dict[str, Array]:
    """In the textbook's signs, from those in which the objective's gradient is
    `A' duals + reduced_costs`, for a maximum as for a minimum. NaN stands for one not given."""
    sign = 1.0 if maximize else -1.0
    return {
        name: sign * (np.ma.masked_where(is_missing, given) if is_missing.any() else given)
        for name, given in (("rows", duals), ("bounds", reduced_costs))
        if given is not None and not (is_missing := np.isnan(given)).all()
    }


def untaken(name: str, taken: Collection[str]) -> str:
    return untaken(f"{name}'", taken) if name in taken else name


def distinct_names(names: Sequence[str]) -> list[str]:
    """Most libraries let a name repeat, and so do Gurobi's files. The second "c" becomes "c #2"."""
    if len(taken := set(names)) == len(names):
        return list(names)
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else untaken(f"{name} #{uses[name]}", taken))
    return distinct


def _by_row(rows: Array, m: int) -> list[Array]:
    """For each row, the positions of its entries."""
    return np.split(np.argsort(rows, kind="stable"), np.cumsum(np.bincount(rows, None, m))[:-1])


def _limits(lower: Array, upper: Array, labels: Sequence[str]) -> tuple[Array, Array]:
    low, high = lower.astype(float), upper.astype(float)
    for at in np.flatnonzero(~((low < np.inf) & (high > -np.inf)))[:1]:
        raise InputError(f"No number is between {low[at]} and {high[at]}: see {labels[at]}.")
    return np.where(low <= -INFINITY, -np.inf, lower), np.where(high >= INFINITY, np.inf, upper)


def _add_ranges(
    builder: Builder, name: str, rows: Affine, lower: Array, upper: Array, labels: list[str]
) -> None:
    """A lower limit above its upper one gets a row of its own, since it takes a multiplier on each
    of the two to show that they conflict."""
    between = partial(builder.between, source="attribute" if name == "bounds" else "user")
    is_crossed = lower.astype(float) > upper.astype(float)
    apart = np.where(is_crossed, -np.inf, lower)
    between(name, rows, apart, upper, shape=(rows.size,), labels=labels)
    if len(at := np.flatnonzero(is_crossed)):
        labels = [f"{labels[row]}, lower" for row in at]
        between(f"crossed {name}", rows.take(at), lower[at], np.inf, shape=at.shape, labels=labels)
