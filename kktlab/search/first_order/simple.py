"""Simple terms: functions of the variables themselves, such as `norm1(x)` or `X >> 0`.

Each of their slopes acts on one variable, so it can cancel that variable's gradient directly.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

import numpy as np

from kktlab.functions import Function, LambdaMax, Max, Quadratic
from kktlab.model import Form, Term
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import NO_VALUES, Index, as_slice
from kktlab.model.numbers import TINY, Array, dense, is_explicit, sum_by

MAX_ORDER = 5000  # of a quadratic that is factorised, densely and once


@dataclass(frozen=True, eq=False)
class Simple:
    """The simple values of one term. They are in the objective, or held down by `rows`, or they
    are the arguments of an `outer` term in one of those places, as in `norm(x) ** 2`."""

    function: Function
    number: int  # of the term
    groups: Index  # which of its values
    out: Index
    shape: tuple[int, int]
    places: Index  # of their arguments, among the rows and all the terms' arguments
    entries: Index  # which of these arguments are not constant, and their variables
    cols: Index
    vals: Array
    coefficients: Array  # those values in the arguments' shape, with zero for a constant
    columns: Array  # over z, whether it has that variable
    rows: Array | None = None  # for each value; `sum(factors * values) <= limits` in each row
    factors: Array = field(default_factory=lambda: NO_VALUES)
    limits: Array = field(default_factory=lambda: NO_VALUES)
    outer: Simple | None = None
    # A quadratic's parameter is a point, and this gives the point that has a given slope.
    inverse: Callable[[Array], Array] | None = None

    @property
    def is_cone(self) -> bool:
        """Whether it says that its argument is negative, or negative semidefinite."""
        return isinstance(self.function, Max | LambdaMax)

    @property
    def has_fixed_weight(self) -> bool:
        return self.rows is None and self.outer is None

    def cancelling(self, gradient: Array) -> Array:
        """The change to its weighted slopes that makes its variables' gradient zero."""
        change, share = np.zeros(self.shape), self.vals
        if type(self.cols) is not slice:  # a variable may be in several arguments
            if isinstance(self.function, Max):  # and then only slopes that can grow should change
                share = share * (share * gradient[self.cols] < 0)
            squares = sum_by(self.cols, share * self.vals, len(gradient))[self.cols] + TINY
        else:
            squares = share * share
        change.ravel()[self.entries] = -gradient[self.cols] * share / squares
        return change if self.inverse is None else self.inverse(change[0])[None]

    def add_gradient(self, change: Array, gradient: Array) -> None:
        slopes = change if self.inverse is None else self.function.minorant(change).slope
        added = slopes.ravel()[self.entries] * self.vals
        if type(self.cols) is slice:
            gradient[self.cols] += added
        else:
            gradient += sum_by(self.cols, added, len(gradient))


def simple_terms(form: Form, *, may_factorise: bool) -> list[Simple]:
    """With `may_factorise`, a positive definite quadratic of the variables is simple too."""
    uses = 1 * (form.cost != 0)
    for rows in form.maps:
        if rows.uses(form.computed):
            uses += np.bincount(rows.entries[1], minlength=form.width)
    found, inner, in_rows = [], [], np.zeros(form.width, dtype=bool)
    starts = accumulate([each.size for each in form.maps])
    for number, (term, start) in enumerate(zip(form.terms, starts, strict=False)):
        function, is_alone = term.function, uses[term.out] == 1
        inverse = _inverse(term) if may_factorise and isinstance(function, Quadratic) else None
        is_known = not function.kinked or function.gauge(np.ones((1, 1))) is not None
        if not is_known or (function.by_tangent and inverse is None):
            continue
        part_of = partial(_part, form, number, start, inverse)
        is_costly, is_inner = form.cost[term.out] > 0, form.in_functions[term.out]
        if not isinstance(function, Max | LambdaMax):
            found.append(part_of(is_alone & is_costly))
            inner.append(part_of(is_alone & is_inner & function.kinked))
        part = part_of(is_alone & ~is_costly & ~is_inner)
        part = _in_own_rows(form, part) if part else None
        if part and not (part.columns & in_rows).any():
            in_rows |= part.columns
            found.append(part)
    parts = list(filter(None, found))
    parts += [
        replace(part, outer=outer)
        for part in filter(None, inner)
        for outer in parts
        if outer.function.separable and outer.columns[part.out].all()
    ]
    return [part for part in parts if not (part.columns & form.computed).any()]


def _part(
    form: Form, number: int, start: int, inverse: Callable[[Array], Array] | None, chosen: Array
) -> Simple | None:
    """Those of the chosen values whose arguments are each one entry of `z`, or constant."""
    if not chosen.any():
        return None
    term = form.terms[number]
    argument, d = term.argument, term.shape[1]
    alone, variables, coefficients = argument.singletons
    if not len(alone):
        return None
    column, value = np.full(argument.size, -1), np.zeros(argument.size)
    column[alone], value[alone] = variables, coefficients
    is_simple = ((column >= 0) | ~varying(argument)).reshape(term.shape).all(axis=1)
    groups = np.flatnonzero(is_simple & chosen)
    places = (groups[:, None] * d + np.arange(d)).ravel()
    entries = np.flatnonzero(column[places] >= 0)
    own = column[places[entries]]
    if not len(own):
        return None
    return Simple(
        term.function,
        number,
        as_slice(groups),
        as_slice(term.out[groups]),
        (len(groups), d),
        as_slice(start + places),
        as_slice(entries),
        as_slice(own),
        value[places[entries]],
        value[places].reshape(-1, d),
        np.bincount(own, minlength=form.width) > 0,
        inverse=inverse,
    )


def varying(argument: Affine) -> Array:
    marked = np.zeros(argument.size, dtype=bool)
    marked[argument.rows[argument.vals != 0]] = True
    for block in argument.blocks:
        marked[block.rows] = True
    return marked


def _in_own_rows(form: Form, part: Simple) -> Simple | None:
    """If its values are all that those rows hold, with positive factors, under an upper limit."""
    entry_of = np.full(form.width, -1)
    entry_of[form.rows.cols] = np.arange(len(form.rows.cols))
    if (entries := entry_of[part.out]).min() < 0:
        return None
    rows, factors = form.rows.rows[entries], form.rows.vals[entries]
    is_other = np.ones(form.width, dtype=bool)
    is_other[part.out] = False
    is_own = (form.lower == -np.inf) & (form.upper < np.inf) & ~form.rows.touches(is_other)
    if not (is_own & ~form.rows_from("domain"))[rows].all() or factors.min() <= 0:
        return None
    if part.is_cone and len(np.unique(rows)) < len(rows):
        return None
    return replace(part, rows=rows, factors=factors, limits=(form.upper - form.rows.const)[rows])


def _inverse(term: Term) -> Callable[[Array], Array] | None:
    from scipy import linalg

    assert isinstance(term.function, Quadratic)
    P, argument = term.function.P, term.argument
    is_plain = argument.selects and len(argument.used) == argument.size and len(term.out) == 1
    if not (is_plain and is_explicit(P) and argument.size <= MAX_ORDER):
        return None
    try:
        return partial(linalg.cho_solve, linalg.cho_factor(dense(P)), check_finite=False)
    except linalg.LinAlgError:
        return None
