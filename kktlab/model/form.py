"""The one form that every problem takes.

    minimise    c'z + c0
    subject to  lower <= G z + h <= upper
    where       z[out_k] = phi_k(A_k z + b_k)   for each term k, in order.

So `z` holds the user's variables and one computed entry for each value of a function. Every
constraint, cones and bounds and domains included, is a row.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal

import numpy as np
from propcache import cached_property

from kktlab.functions import Function
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import NO_INDEX, filled
from kktlab.model.layout import Layout
from kktlab.model.numbers import Array, is_moderate, join

# Who stated a constraint. Solvers give multipliers for the user's own only.
Source = Literal["user", "attribute", "domain"]
FIXED = "the integer values"  # the name of the constraint that holds them
_START = attrgetter("start")


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    start: int
    layout: Layout
    labels: Sequence[str] | None = None  # a name for each entry: a column's or a feature's
    logarithmic: bool = False  # z holds the logarithm of the user's value
    hidden: bool = False  # added by a rewriting; the user has no value for it
    key: Hashable = None  # the identity of the user's own object, where names may clash
    integer: Array | None = None  # for each entry, whether it must be a whole number

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.layout.size)

    def entry(self, index: int) -> str:
        return self.labels[index] if self.labels else self.name + self.layout.subscript(index)


@dataclass(frozen=True, eq=False)
class ConeLinks:
    """How a cone's multiplier `D`, one row of `d` entries for each cone, meets the form.

    The cone adds `-<D, arguments>` to the Lagrangian. Argument `j` of cone `i`, times `factor[j]`,
    is argument `position[j]` of the function value `z[value[i, j]]`; or, where that index is -1,
    it is a part of the cone's row itself.
    """

    value: Array  # (m, d)
    position: Array  # (d,)
    factor: Array  # (d,)
    domain_row: Array  # (m, d): the row that holds the argument at or above zero, or -1
    power: Array | None = None  # (m, d - 1), for a power cone


@dataclass(frozen=True, eq=False)
class ConeEntries:
    """The entries of all the cones' multipliers, one after another, as in `ConeLinks`."""

    spans: dict[Constraint, slice]
    factor: Array
    row: Array  # the cone's own
    domain_row: Array
    # For each term that cones use: its number, the entries, and their flat places in the term.
    places: list[tuple[int, Array, Array]]
    values: Array  # the function values that cones use, and the row of the cone that uses each
    value_rows: Array

    @staticmethod
    def of(form: Form, cones: dict[Constraint, ConeLinks]) -> ConeEntries:
        spans, parts, start = {}, [], 0
        for constraint, cone in cones.items():
            spans[constraint] = slice(start, start := start + cone.value.size)
            rows = np.arange(constraint.start, constraint.start + constraint.size)
            repeated = [cone.factor, cone.position]
            if constraint.size > 1:
                repeated = [np.tile(each, constraint.size) for each in repeated]
            own = rows.repeat(len(cone.factor))
            parts.append((*repeated, own, cone.domain_row.ravel(), cone.value.ravel()))
        factor, position, row, domain_row, value = map(join, zip(*parts, strict=True))
        inside = (value >= 0).nonzero()[0]
        value = value[inside]
        numbers, index = form.owner[0][value], form.owner[1][value]
        places = []
        for number in np.bincount(numbers).nonzero()[0].tolist():
            is_own = numbers == number
            entries = inside[is_own]
            flat = index[is_own] * form.terms[number].shape[1] + position[entries]
            places.append((number, entries, flat))
        row_of = filled(form.width, -1)
        row_of[value] = row[inside]
        values = (row_of >= 0).nonzero()[0]
        return ConeEntries(spans, factor, row, domain_row, places, values, row_of[values])


@dataclass(frozen=True, eq=False)
class Constraint:
    """Some consecutive rows, under the user's name for them."""

    name: str
    kind: str  # "inequality" (rows <= 0), "equality", "range", or the name of a cone
    start: int
    size: int
    layout: Layout  # of the multiplier
    source: Source = "user"
    labels: Sequence[str] | None = None
    cone: ConeLinks | None = None
    key: Hashable = None
    # For all rows or for each: whether it is `constant - expression`, as `x >= 3` is `3 - x <= 0`.
    negated: Array | bool = False

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    def entry(self, index: int) -> str:
        if self.labels:
            return self.labels[index]
        if self.cone is None:
            return self.name + self.layout.subscript(index)
        return f"{self.name}[{index}]" if self.size > 1 else self.name


@dataclass(frozen=True, eq=False)
class Term:
    """One function, applied to `len(out)` consecutive groups of `argument`'s entries."""

    function: Function
    argument: Affine
    out: Array
    starts: tuple[int, ...]  # the group at which each of `names` begins
    names: tuple[str, ...]

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.out), self.argument.size // len(self.out)

    def at(self, z: Array) -> Array:
        """The arguments at `z`, one row for each value, projected on the domain."""
        return self.function.project(self.argument(z).reshape(self.shape))

    def name(self, index: int) -> str:
        return self.names[bisect_right(self.starts, index) - 1]


@dataclass(frozen=True, eq=False)
class Form:
    width: int  # the length of z
    variables: tuple[Variable, ...]
    objective: Affine  # one row, already negated under maximisation
    terms: tuple[Term, ...]
    rows: Affine
    lower: Array
    upper: Array
    constraints: tuple[Constraint, ...]
    maximize: bool = False
    # Whether convexity is established: each function is convex, and composed monotonically.
    convex: bool = True
    logarithmic: bool = False  # the objective is the logarithm of the user's
    notes: tuple[str, ...] = ()  # what a reader of the certificate should know about the form

    @property
    def maps(self) -> list[Affine]:
        """The rows, and then each term's argument."""
        return [self.rows, *[term.argument for term in self.terms]]

    @cached_property
    def cost(self) -> Array:
        """`c`, as a vector."""
        return self.objective.adjoint(np.array([1.0]), np.zeros(self.width))

    @cached_property
    def variable_objective(self) -> Affine:
        """`c'z`, without the constant term, beside which it could be lost to rounding."""
        return self.objective.with_const(np.zeros(1))

    @cached_property
    def in_objective(self) -> Array:
        """Which entries of `z` have a cost, or are the arguments of terms that all have one."""
        marked = self.cost != 0
        for term in reversed(self.terms):
            if marked[term.out].all():
                term.argument.mark(marked)
        return np.asarray(marked)

    @cached_property
    def components(self) -> tuple[Array, Array]:
        """For each entry of `z` and for each row, a number shared by all that are connected to it
        through rows, functions or the objective."""
        is_near = self.in_objective | self.computed  # most models need no graph
        if not is_near.all():
            shared = self.rows.touches(self.in_objective) * 1.0
            is_near |= self.rows.adjoint(shared, np.zeros(self.width), np.abs) > 0
        if is_near.all():
            return np.zeros(self.width, dtype=np.intp), np.zeros(self.rows.size, dtype=np.intp)
        from scipy.sparse import coo_array, csgraph

        costly, (rows, columns) = np.flatnonzero(self.in_objective), self.rows.links
        ends = [(self.width + rows, columns), (costly[:-1], costly[1:])]
        for term in self.terms:
            if not self.in_objective[term.out].all():
                rows, columns = term.argument.links
                ends.append((term.out[rows // term.shape[1]], columns))
        i, j = map(np.concatenate, zip(*ends, strict=True))
        graph = coo_array((np.ones(len(i)), (i, j)), (self.width + self.rows.size,) * 2)
        labels = csgraph.connected_components(graph, directed=False)[1]
        return labels[: self.width], labels[self.width :]

    @cached_property
    def computed(self) -> Array:
        """Which entries of `z` are values of functions."""
        marked = np.zeros(self.width, dtype=bool)
        for term in self.terms:
            marked[term.out] = True
        return marked

    @cached_property
    def integers(self) -> Array:
        """The entries of `z` that must be whole numbers."""
        marked = [
            v.start + np.flatnonzero(v.integer) for v in self.variables if v.integer is not None
        ]
        return join(marked) if marked else NO_INDEX

    def relaxed(self) -> Form:
        """The continuous relaxation."""
        return replace(self, variables=tuple(replace(v, integer=None) for v in self.variables))

    def with_numbers(self, changed: Callable[[Array], Array]) -> Form:
        """With each array of constants, coefficients or limits changed, but no block's matrix."""

        def affine(rows: Affine) -> Affine:
            blocks = tuple(replace(block, scale=changed(block.scale)) for block in rows.blocks)
            const, vals = changed(rows.const), changed(rows.vals)
            return Affine(const, rows.rows, rows.cols, vals, blocks, selects=rows.selects)

        terms = tuple(replace(term, argument=affine(term.argument)) for term in self.terms)
        rows, lower, upper = affine(self.rows), changed(self.lower), changed(self.upper)
        objective = affine(self.objective)
        return replace(self, objective=objective, terms=terms, rows=rows, lower=lower, upper=upper)

    def with_integers_at(self, point: Array, *, exact: bool = False) -> Form:
        """The continuous problem that is left when equations hold the integers at `point`."""
        count, values = len(self.integers), point[self.integers]
        names = [f"{self.column_name(j)} as given" for j in self.integers.tolist()]
        layout = Layout.plain((count,))
        held = Constraint(FIXED, "equality", self.rows.size, count, layout, "domain", names)
        lower, upper = (join([limit, values]) for limit in (self.lower, self.upper))
        return replace(
            self.relaxed(),
            rows=Affine.stack([self.rows, Affine.select(self.integers, exact=exact)]),
            lower=lower,
            upper=upper,
            constraints=(*self.constraints, held),
        )

    @cached_property
    def curved_rows(self) -> Array:
        """Which rows involve a function that is not piecewise linear."""
        curved = np.zeros(self.width, dtype=bool)
        for term in self.terms:
            inherited = term.argument.touches(curved).reshape(term.shape).any(axis=1)
            curved[term.out] = inherited | (not term.function.polyhedral)
        return self.rows.touches(curved)

    @cached_property
    def in_functions(self) -> Array:
        """Which entries of `z` are in the argument of a function."""
        marked = np.zeros(self.width, dtype=bool)
        for term in self.terms:
            term.argument.mark(marked)
        return marked

    @cached_property
    def is_nested(self) -> Array:
        """Which entries of `z` are in a row or in the argument of a function."""
        return self.rows.mark(self.in_functions.copy())

    @cached_property
    def row_lengths(self) -> Array:
        """The 1-norm of each row's coefficients."""
        return self.rows.linear(np.ones(self.width), np.abs)

    @cached_property
    def equations(self) -> Array:
        return NO_INDEX if self.is_one_sided else (self.lower == self.upper).nonzero()[0]

    @cached_property
    def is_one_sided(self) -> bool:
        """Whether every row has an upper limit and no lower one."""
        has_lower = np.count_nonzero(self.lower != -np.inf)
        return not has_lower and is_moderate(self.upper)

    @cached_property
    def is_standard(self) -> bool:
        """Whether every row is `g <= 0`, so that its value is its violation."""
        return self.is_one_sided and not self.upper.any()

    @cached_property
    def signs(self) -> tuple[Array, Array]:
        """The least and the greatest multiplier of each row."""
        return np.where(self.lower > -np.inf, -np.inf, 0), np.where(self.upper < np.inf, np.inf, 0)

    @cached_property
    def finite_limits(self) -> tuple[Array, Array]:
        """`lower` and `upper`, each standing in for the other where that is infinite. They are
        one array if no row has two."""
        if self.is_one_sided:
            return self.upper, self.upper
        has_lower, has_upper = self.lower > -np.inf, self.upper < np.inf
        upper = np.where(has_upper, self.upper, np.where(has_lower, self.lower, 0))
        lower = np.where(has_lower, self.lower, upper)
        return (upper, upper) if (lower == upper).all() else (lower, upper)

    @cached_property
    def bound_ends(self) -> Array:
        """For each of `rows.singletons`, the least and the most that it lets its entry be."""
        rows, _, vals = self.rows.singletons
        ends = (np.stack([self.lower[rows], self.upper[rows]]) - self.rows.const[rows]) / vals
        return np.asarray(np.where(vals > 0, ends, ends[::-1]) + 0.0)

    @cached_property
    def box(self) -> Array:
        """The tightest of those, over `z`."""
        box, cols = np.repeat([[-np.inf], [np.inf]], self.width, axis=1), self.rows.singletons[1]
        np.maximum.at(box[0], cols, self.bound_ends[0])
        np.minimum.at(box[1], cols, self.bound_ends[1])
        return box

    @cached_property
    def cone_entries(self) -> ConeEntries | None:
        cones = {each: each.cone for each in self.constraints if each.cone is not None}
        return ConeEntries.of(self, cones) if cones else None

    def evaluate(self, point: Array) -> Array:
        """`point` with every function's value computed from the variables."""
        z = point.copy()
        for term in self.terms:
            z[term.out] = term.function.value(term.at(z))
        return z

    def rows_from(self, source: Source) -> Array:
        marked = np.zeros(self.rows.size, dtype=bool)
        for constraint in self.constraints:
            if constraint.source == source:
                marked[constraint.span] = True
        return marked

    # ------------------------------------------------------------------- names

    def constraint_of(self, row: int) -> Constraint:
        return self.constraints[bisect_right(self.constraints, row, key=_START) - 1]

    def row_name(self, row: int) -> str:
        constraint = self.constraint_of(row)
        return constraint.entry(row - constraint.start)

    def column_name(self, column: int) -> str:
        if self.computed[column]:
            term, index = map(int, self.owner[:, column])
            return self.terms[term].name(index)
        variable = self.variables[bisect_right(self.variables, column, key=_START) - 1]
        return variable.entry(column - variable.start)

    @cached_property
    def owner(self) -> Array:
        """For each computed entry of `z`: its term, and its place among that term's values."""
        table = np.full((2, self.width), -1)
        for number, term in enumerate(self.terms):
            table[0, term.out], table[1, term.out] = number, np.arange(len(term.out))
        return table

    def in_users_sense(self, value: float) -> float:
        """An objective value of the form, as the user states the objective."""
        value = -value if self.maximize else value
        return float(np.exp(value) if self.logarithmic else value) + 0.0
