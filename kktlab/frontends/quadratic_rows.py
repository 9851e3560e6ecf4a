"""Sums of products of variables: as a quadratic form, or as a second-order cone.

`x'Qx <= t^2` with `t >= 0`, and `x'Qx <= y z` with `y, z >= 0`, are convex sets when `Q` is
positive semidefinite, though their functions are not convex. Each is `|U x| <= s'x`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.matrices import CONSTANT, from_entries
from kktlab.functions import Norm, Quadratic, is_semidefinite
from kktlab.model import Affine, Form
from kktlab.model.numbers import Array, is_exact, rational, sum_by


class Products(NamedTuple):
    """The sum of `values x[i] x[j]`, with `i <= j`, no repeats and no zeros."""

    i: Array
    j: Array
    values: Array

    @staticmethod
    def merged(i: Array, j: Array, values: Array, n: int) -> Products:
        if not (is_exact(values) or np.isfinite(values).all()):
            raise InputError("A quadratic term holds a NaN or an infinite number. Replace it.")
        low, high = np.minimum(i, j).astype(np.intp), np.maximum(i, j)
        places, index = np.unique(low * n + high, return_inverse=True)
        values = sum_by(index, values, len(places))
        kept = values != 0
        return Products(places[kept] // n, places[kept] % n, values[kept])

    def with_linear(self, cols: Array, values: Array, constant: Array, n: int) -> Products:
        """Linear terms and a constant join as products with `x[n]`, which stands for 1."""
        i = np.concatenate([self.i, cols, [n]])
        j = np.concatenate([self.j, np.full(len(cols) + 1, n)])
        return Products.merged(i, j, np.concatenate([self.values, values, constant]), n + 1)

    def compacted(self) -> tuple[Array, Products]:
        """The columns that appear, and the same sum over those alone."""
        used, index = np.unique(np.concatenate([self.i, self.j]), return_inverse=True)
        return used, Products(index[: len(self.i)], index[len(self.i) :], self.values)


class Cone(NamedTuple):
    """The products add up to `weight (|vector|^2 - radius^2)`, and `radius >= 0` by the bounds."""

    vector: Affine
    radius: Affine
    weight: Any


def quadratic_form(terms: Products, n: int) -> Quadratic:
    i, j, values = terms
    mirrored = i != j
    rows, cols = np.concatenate([i, j[mirrored]]), np.concatenate([j, i[mirrored]])
    entries = np.concatenate([np.where(mirrored, values, values + values), values[mirrored]])
    P = sparse.csr_array((entries.astype(float), (rows, cols)), shape=(n, n))
    return Quadratic(P, is_semidefinite(P), (rows, cols, entries) if is_exact(values) else None)


def as_cone(terms: Products, signs: Array, columns: Sequence[str], name: str) -> Cone | None:
    """`terms <= 0` as a cone. `signs` is 1 or -1 for a column whose bounds fix its sign, else 0."""
    n, (i, j, values) = len(columns), terms
    _, index, uses = np.unique(np.concatenate([i, j]), return_inverse=True, return_counts=True)
    is_alone = (uses[index].reshape(2, -1) == 1 + (i == j)).all(axis=0)
    # The one term that is at most zero within the bounds, and shares no variable with the others.
    signed = np.sign(values.astype(float)) * signs[i % n] * signs[j % n]
    found = np.flatnonzero(is_alone & (j < n) & (signed < 0))
    if len(found) != 1 or len(values) == 1:
        return None
    rest = Products(*(np.delete(part, found) for part in terms))
    # By name, so that the order in which a file lists the columns changes nothing.
    y, z = sorted([i[found[0]], j[found[0]]], key=lambda column: columns[column])
    size = abs(values[found[0]])
    weight = size if y == z else abs(rest.values).max()
    if (vector := _square_root(Products(rest.i, rest.j, rest.values / weight), n, name)) is None:
        return None
    first, second = (
        Affine.select(np.array([at]), exact=is_exact(values)) * float(signs[at]) for at in (y, z)
    )
    if y == z:
        return Cone(vector, first, weight)
    first *= size / weight  # and y z = ((y + z) / 2)^2 - ((y - z) / 2)^2
    return Cone(Affine.stack([vector, (first - second) * 0.5]), (first + second) * 0.5, weight)


def cone_scales(form: Form, values: Array) -> Array:
    """For each of a program's rows, what turns its multiplier as written into the form's.

    Where `|u| = t`, the gradient of `|u|^2 - t^2` is `2 |u|` times that of `|u| - t`. At the apex
    the row as written has no multiplier that means anything, and the scale is NaN.
    """
    point, is_norm = np.zeros(form.width), np.zeros(form.width, dtype=bool)
    point[: len(values)] = values
    for term in form.terms:
        is_norm[term.out] = isinstance(term.function, Norm)
    scales = np.ones(form.constraints[0].size)
    if is_norm.any():
        rows, cols, _ = form.rows.entries
        own = is_norm[cols] & (rows < len(scales))
        norms = form.evaluate(point)[cols[own]]
        scales[rows[own]] = np.where(norms > 0, 2 * norms, np.nan)
    return scales


def _square_root(terms: Products, n: int, name: str) -> Affine | None:
    """A vector whose squares add up to `terms`, if there is one. `x[n]` stands for 1."""
    used, compact = terms.compacted()
    if (terms.i == terms.j).all():
        if (terms.values < 0).any():
            return None
        rows, cols, roots = np.arange(len(used)), used, _roots(terms.values, name)
    else:
        function = quadratic_form(compact, len(used))
        if not function.semidefinite:
            return None
        if is_exact(terms.values):
            raise _irrational(name)
        Q = function.P.toarray() / 2
        scale = np.sqrt(Q.diagonal())
        eigenvalues, vectors = np.linalg.eigh(Q / scale / scale[:, None])
        factor = (vectors * np.sqrt(np.maximum(eigenvalues, 0))).T * scale
        rows, at = np.nonzero(factor)
        cols, roots = used[at], factor[rows, at]
    return from_entries(len(used), rows, np.where(cols == n, CONSTANT, cols), roots)


def _roots(values: Array, name: str) -> Array:
    if not is_exact(values):
        return np.asarray(np.sqrt(values))
    if not all(value.p.is_square() and value.q.is_square() for value in values):
        raise _irrational(name)
    return rational([value.sqrt() for value in values])


def _irrational(name: str) -> UnsupportedError:
    return UnsupportedError(f"the cone {name} is stated with square roots that are rounded.")
