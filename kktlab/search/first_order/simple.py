"""Simple terms: functions of the variables themselves, such as `norm1(x)` or `X >> 0`.

Each of their slopes acts on one variable, so it can cancel that variable's gradient directly.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kktlab.functions import Function, LambdaMax, Max
from kktlab.model import Form
from kktlab.model.affine.pieces import Index, as_slice
from kktlab.model.numbers import TINY, Array, sum_by


@dataclass(frozen=True, eq=False)
class Simple:
    """The simple values of one term. They are either in the objective or held down by `rows`."""

    function: Function
    number: int  # of the term
    groups: Index  # which of its values
    out: Index
    shape: tuple[int, int]
    places: Index  # of their arguments, among the rows and all the terms' arguments
    entries: Index  # which of these arguments are not constant, and their variables
    cols: Index
    vals: Array
    columns: Array  # over z, whether it has that variable
    rows: Array | None  # `factors * value <= limit`
    factors: Array
    limits: Array

    @property
    def is_cone(self) -> bool:
        """Whether it says that its argument is negative, or negative semidefinite."""
        return isinstance(self.function, Max | LambdaMax)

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
        return change

    def add_gradient(self, change: Array, gradient: Array) -> None:
        added = change.ravel()[self.entries] * self.vals
        is_run = type(self.cols) is slice
        gradient[self.cols if is_run else ...] += (
            added if is_run else sum_by(self.cols, added, len(gradient))
        )


def simple_terms(form: Form) -> Iterator[Simple]:
    rows, cols, factors = form.rows.singletons
    is_ceiling = (form.lower[rows] == -np.inf) & (form.upper[rows] < np.inf) & (factors > 0)
    is_ceiling &= ~form.rows_from("domain")[rows]
    uses = np.bincount(form.rows.cols, minlength=form.width)
    is_alone = (uses == 1) & ~form.in_functions & (form.cost == 0)
    entry_of = np.full(form.width, -1)
    entry_of[cols[is_ceiling]] = np.flatnonzero(is_ceiling)
    start, taken = form.rows.size, np.zeros(form.width, dtype=bool)
    for number, term in enumerate(form.terms):
        function, argument, d = term.function, term.argument, term.shape[1]
        first, start = start, start + argument.size
        if function.by_tangent:
            continue
        alone, variables, coefficients = argument.singletons
        column, value = np.full(argument.size, -1), np.zeros(argument.size)
        column[alone], value[alone] = (
            np.where(form.computed[variables], -1, variables),
            coefficients,
        )
        is_varying = np.zeros(argument.size, dtype=bool)
        for piece in argument.pieces:
            is_varying[piece.rows] = True
        is_simple = ((column >= 0) | ~is_varying).reshape(term.shape).all(axis=1)
        if function.kinked and function.gauge(np.ones((1, 1))) is None:
            continue
        in_objective = (form.cost[term.out] > 0) & ~form.is_nested[term.out]
        in_objective &= not isinstance(function, Max | LambdaMax)
        in_row = is_alone[term.out] & (entry_of[term.out] >= 0)
        for is_constraint, chosen in ((False, in_objective), (True, in_row)):
            groups = np.flatnonzero(is_simple & chosen)
            places = (groups[:, None] * d + np.arange(d)).ravel()
            entries = np.flatnonzero(column[places] >= 0)
            own = column[places[entries]]
            if not len(own) or (is_constraint and taken[own].any()):
                continue
            taken[own] |= is_constraint
            entry = entry_of[term.out[groups]] if is_constraint else groups[:0]
            yield Simple(
                function,
                number,
                as_slice(groups),
                as_slice(term.out[groups]),
                (len(groups), d),
                as_slice(first + places),
                as_slice(entries),
                as_slice(own),
                value[places[entries]],
                np.bincount(own, minlength=form.width) > 0,
                rows[entry] if is_constraint else None,
                factors[entry],
                (form.upper - form.rows.const)[rows[entry]],
            )
