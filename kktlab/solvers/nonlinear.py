"""A form as a smooth nonlinear program, which is what scipy's methods take.

`v` holds the user's variables, and then an epigraph variable for each kink that the problem
minimises. The rows are the form's, and then each linear piece of a kink less its epigraph variable.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.functions import Hinge, Max
from kktlab.functions.smooth import Tangential
from kktlab.model import Dual, Form, Term
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, TINY, Array


@dataclass(frozen=True, eq=False)
class _Lift:
    """One term's pieces: each is `slope * argument[entry] <= epigraph variable number owner`."""

    entry: Array
    slope: Array
    owner: Array
    columns: Array  # of the epigraph variables, a row of them for each value
    first_row: int


class NonlinearProgram:
    def __init__(self, form: Form) -> None:
        self.form = form
        self.width = form.width
        self.lifts: dict[int, _Lift] = {}
        parts = [form.rows]
        for number, term in enumerate(form.terms):
            if isinstance(term.function, Hinge | Max) and _is_minimised(form, term):
                lift = self.lifts[number] = self._lift(term, sum(part.size for part in parts))
                pieces = term.argument.take(lift.entry) * lift.slope
                parts.append(pieces - Affine.select(lift.columns.ravel()[lift.owner]))
        self.rows = Affine.stack(parts)
        added = self.rows.size - form.rows.size
        self.lower = np.r_[form.lower, np.full(added, -np.inf)]
        self.upper = np.r_[form.upper, np.zeros(added)]
        self.is_domain = np.r_[form.rows_from("domain"), np.zeros(added, dtype=bool)]
        self.computed = np.r_[form.computed, np.zeros(self.width - form.width, dtype=bool)]
        self.columns = np.flatnonzero(~self.computed)
        everything = np.arange(self.width)
        self.matrix = self.rows.matrix(everything)
        self.cost = np.r_[form.cost, np.zeros(self.width - form.width)]
        self._arguments = [term.argument.matrix(everything).T for term in form.terms]

    def _lift(self, term: Term, first_row: int) -> _Lift:
        (count, d), entry = term.shape, np.arange(term.argument.size)
        if isinstance(term.function, Hinge):
            slope = np.repeat([term.function.left, term.function.right], len(entry))
            entry = owner = np.tile(entry, 2)
        else:
            slope, owner = np.ones(len(entry)), entry // d
        start, self.width = self.width, self.width + int(owner.max()) + 1
        columns = np.arange(start, self.width).reshape(count, -1)
        return _Lift(entry, slope, owner, columns, first_row)

    def evaluate(self, v: Array, *, tighten: bool = False) -> Array:
        """All of `z`. With `tighten`, epigraph variables drop to their functions' values."""
        z = np.zeros(self.width)
        z[self.columns] = v
        for number, term in enumerate(self.form.terms):
            u, lift = term.at(z), self.lifts.get(number)
            if lift is not None and tighten:
                groups = u.reshape(lift.columns.size, -1)
                z[lift.columns.ravel()] = term.function.value(groups)
            z[term.out] = term.function.value(u) if lift is None else z[lift.columns].sum(axis=1)
        return z

    def extend(self, sizes: Array) -> Array:
        """Sizes over the form's `z`, with those of the epigraph variables."""
        sizes = np.r_[sizes, np.ones(self.width - len(sizes))]
        for number, lift in self.lifts.items():
            sizes[lift.columns] = sizes[self.form.terms[number].out, None]
        return np.asarray(sizes)

    def _tangent(self, term: Term, z: Array) -> Array:
        smoothing = EPS * EPS * np.abs(z[term.out, None]) + np.sqrt(TINY)
        return term.function.dual_at(term.at(z), smoothing)

    def gradients(self, z: Array, seeds: Array) -> Array:
        """The gradients over `v` of the linear functions of `z` in the rows of `seeds`."""
        total = np.array(seeds.T)
        for number, term in reversed(list(enumerate(self.form.terms))):
            weights = total[term.out, None]
            if number in self.lifts:
                total[self.lifts[number].columns] += weights
            elif weights.any():
                function, at = term.function, self._tangent(term, z)
                if isinstance(function, Tangential):  # whose minorant costs far more
                    slope = function.gradient(at)
                else:
                    slope = function.minorant(at).slope
                weighted_slopes = np.where(weights != 0, weights * slope[:, :, None], 0)
                total += self._arguments[number] @ weighted_slopes.reshape(-1, len(seeds))
        return np.asarray(total[self.columns].T)

    def dual(self, z: Array, multipliers: Array) -> Dual:
        """A kink's slope is the mean of its pieces' slopes, weighted by their multipliers."""
        slopes = []
        for number, term in enumerate(self.form.terms):
            slope, lift = self._tangent(term, z), self.lifts.get(number)
            if lift is not None:
                shares = multipliers[lift.first_row : lift.first_row + len(lift.entry)]
                totals = np.bincount(lift.owner, shares)[lift.owner]
                mean = np.bincount(lift.entry, lift.slope * shares / totals).reshape(term.shape)
                slope = np.where(np.isfinite(mean), mean, slope)
            slopes.append(slope)
        return Dual(multipliers[: self.form.rows.size], tuple(slopes))


def _is_minimised(form: Form, term: Term) -> bool:
    """Whether nothing is gained by putting the term's values above the function."""
    if form.convex:
        return True
    rows, cols, vals = form.rows.entries
    own = np.isin(cols, term.out)
    limits = np.where(vals[own] > 0, form.lower[rows[own]], form.upper[rows[own]])
    is_nested = form.in_functions[term.out].any()
    return bool(np.isinf(limits).all() and (form.cost[term.out] >= 0).all() and not is_nested)
