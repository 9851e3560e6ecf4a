"""The objective and the rows as functions of the variables `x` alone, over a box."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.certify.floating.rounding import noise
from kktlab.functions.blackbox import BlackBox
from kktlab.functions.enclosures import Derivatives, derivatives
from kktlab.functions.intervals import Interval
from kktlab.model import Form
from kktlab.model.numbers import Array, Matrix, is_explicit

# Jacobians and Hessians are held densely, and a time limit cannot interrupt one factorisation.
MAX_VARIABLES = 1000
MAX_ENTRIES = 5_000_000
MAX_CALLED_VARIABLES = 200  # of a Python function, whose Hessian takes two gradients for each


class Matrices(NamedTuple):
    """Over `z`."""

    rows: Matrix
    arguments: list[Matrix]


_MATRICES: WeakKeyDictionary[Form, Matrices] = WeakKeyDictionary()


def matrices_of(form: Form) -> Matrices:
    if form not in _MATRICES:
        everything = np.arange(form.width)
        arguments = [term.argument.matrix(everything) for term in form.terms]
        _MATRICES[form] = Matrices(form.rows.matrix(everything), arguments)
    return _MATRICES[form]


def variable_count(form: Form) -> int:
    return int(np.count_nonzero(~form.computed))


def is_small_enough(form: Form) -> bool:
    n = variable_count(form)
    is_called = any(isinstance(term.function, BlackBox) for term in form.terms)
    height = form.width + form.rows.size + sum(term.argument.size for term in form.terms)
    blocks = sum(t.argument.size * t.shape[1] for t in form.terms if not t.function.separable)
    most = MAX_CALLED_VARIABLES if is_called else MAX_VARIABLES
    maps = [form.rows, *(term.argument for term in form.terms)]
    matrices = [piece.matrix for each in maps for piece in each.pieces]
    matrices += [getattr(term.function, "P", None) for term in form.terms]
    has_entries = all(matrix is None or is_explicit(matrix) for matrix in matrices)
    return bool(has_entries and 0 < n <= most and max(height * n, blocks) <= MAX_ENTRIES)


class Expansion:
    """Each interval holds its quantity at every point of the box `x`. Only with `second` are there
    second derivatives."""

    def __init__(self, form: Form, x: Interval, *, second: bool = False) -> None:
        self.form, self._second, self._matrices = form, second, matrices_of(form)
        self.z, self._arguments = Interval.zeros(form.width), []
        self.z[~form.computed] = x
        for term, A in zip(form.terms, self._matrices.arguments, strict=True):
            u = (self.z.premultiply(A) + term.argument.const).reshape(*term.shape)
            error = Interval.around(1.0, noise(term.shape[1]))
            self.z[term.out] = Interval(*term.function.enclose(u.low, u.high)) * error
            self._arguments.append(u)
        self.rows = self.z.premultiply(self._matrices.rows) + form.rows.const

    @cached_property
    def _cost(self) -> Matrix:
        return sparse.csr_array(self.form.cost[None])

    @property
    def objective(self) -> Interval:
        """Without its constant term."""
        return self.z.premultiply(self._cost)[0]

    @cached_property
    def _chain(self) -> tuple[Interval, list[tuple[Derivatives, Interval]]]:
        """`dz/dx`; and for each term its derivatives, and `du/dx` in their groups."""
        form, n, links = self.form, variable_count(self.form), []
        of_z, of = Interval.zeros(form.width, n), partial(derivatives, second=self._second)
        of_z[~form.computed] = np.eye(n)
        for term, A, u in zip(form.terms, self._matrices.arguments, self._arguments, strict=True):
            found = of(term.function, u)
            of_u = of_z.premultiply(A).reshape(*found.gradient.shape, n)
            of_z[term.out] = (of_u * found.gradient[:, :, None]).reshape(*term.shape, n).sum(1)
            links.append((found, of_u))
        return of_z, links

    @cached_property
    def gradient(self) -> Interval:
        """Of the objective."""
        return self._chain[0].premultiply(self._cost)[0]

    @cached_property
    def jacobian(self) -> Interval:
        """Of the rows."""
        return self._chain[0].premultiply(self._matrices.rows)

    def hessian(self, multipliers: Interval) -> Interval:
        """Of the Lagrangian: each function's own curvature, times its weight."""
        form, (of_z, links) = self.form, self._chain
        n, matrices = of_z.shape[1], self._matrices
        weights = multipliers.premultiply(matrices.rows.T.tocsr()) + form.cost
        total = Interval.zeros(n, n)
        parts = list(zip(form.terms, matrices.arguments, links, strict=True))
        for term, A, ((gradient, hessian), of_u) in reversed(parts):
            assert hessian is not None
            weight = weights[np.repeat(term.out, gradient.shape[0] // len(term.out))][:, None]
            curved = (hessian @ of_u) * weight[:, :, None]
            total += of_u.reshape(-1, n).transpose() @ curved.reshape(-1, n)
            if term.argument.uses(form.computed):
                weights += (gradient * weight).reshape(-1).premultiply(A.T.tocsr())
        return (total + total.transpose()) * 0.5


def nearer_limits(form: Form, rows: Array) -> tuple[Array, Array]:
    """For each row, its nearer limit, and the sign of a multiplier there; 0 for an equation."""
    is_upper = (form.upper - rows <= rows - form.lower) & (form.upper < np.inf)
    sides = np.where(is_upper, 1.0, -1.0) * (form.lower < form.upper)
    return np.where(is_upper, form.upper, form.lower), sides


def unit_rows(jacobian: Interval) -> Interval:
    """Each row scaled so that its largest entry is 1, unless it is zero."""
    largest = jacobian.magnitude.max(axis=1, keepdims=True, initial=0)
    return jacobian * (1 / np.where(largest > 0, largest, 1))


def norm_bound(radius: Array) -> float:
    """No matrix with entries this large has a larger 2-norm."""
    return float(np.sqrt(radius.sum(axis=0).max(initial=0) * radius.sum(axis=1).max(initial=0)))
