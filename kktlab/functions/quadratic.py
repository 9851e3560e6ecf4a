"""Quadratics: a sum of squares, a quadratic form, and the Huber loss."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from kktlab.functions.base import Cones, Function, Minorant, Stiffness, typed
from kktlab.functions.piecewise import Hinge
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.affine.products import entrywise_product, symmetric_product
from kktlab.model.numbers import EPS, Array, Matrix, dense


def squares_below(cones: Cones, u: Affine, t: Affine, size: Array) -> None:
    """`|u|^2 <= t` as a second-order cone whose entries are all near `size`."""
    scaled = t * (1 / size)
    cones.add("soc", [scaled + size, scaled - size, u * 2.0], t.size)


@dataclass(frozen=True)
class Square(Scalar):
    """`sum(u^2)`."""

    def at(self, u: Array) -> Array:
        return typed(u * u)

    def conjugate_at(self, slope: Array) -> Array:
        return typed(slope * slope / 4)

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        return None, [u, -u]

    def variation(self, size: Array) -> Array:
        return self.value(size)

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.sqrt(value), d)

    def dual_at(self, u: Array, softness: Array) -> Array:
        return 2 * u

    def curvature_at(self, u: Array, slope: Array, softness: Array) -> Array:
        return np.full(u.shape, 2.0)

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        squares_below(cones, u, t, np.linalg.norm(size, axis=1))


@dataclass(frozen=True)
class Huber(Scalar):
    """`u^2` up to `|u| = threshold`, and linear beyond."""

    threshold: float = 1.0

    def at(self, u: Array) -> Array:
        inner = np.minimum(np.abs(u), self.threshold)
        return typed(inner * (2 * np.abs(u) - inner))

    def clip(self, dual: Array) -> Array:
        return np.minimum(np.maximum(dual, -2 * self.threshold), 2 * self.threshold)

    def conjugate_at(self, slope: Array) -> Array:
        return typed(slope * slope / 4)

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        return Hinge(-2 * self.threshold, 2 * self.threshold), []

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.maximum(np.sqrt(value), value / self.threshold / 2), d)

    def dual_at(self, u: Array, softness: Array) -> Array:
        return self.clip(2 * u)

    def curvature_at(self, u: Array, slope: Array, softness: Array) -> Array:
        room = np.maximum(1 - np.abs(slope) / (2 * self.threshold), 0)
        beyond = np.maximum(np.abs(u) / self.threshold - 1, 0)
        return np.asarray(2 * room / (room + beyond + EPS))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        inner_size = np.minimum(size, self.threshold)
        inner, outer = cones.variable(inner_size), cones.variable(size)
        cones.add("nonneg", [outer - u + inner, outer + u - inner])
        squares_below(cones, inner, t - outer * (2 * self.threshold), inner_size)


@dataclass(frozen=True, eq=False)
class Quadratic(Function):
    """`u' P u / 2` for a symmetric `P`: dense, sparse or an operator.

    `semidefinite` must have been established, by `is_semidefinite` or by a theorem.
    """

    P: Matrix
    semidefinite: bool
    # For proofs, where `P` is rounded: the user's matrix, or its (rows, columns, rationals).
    given: Matrix | None = None
    by_tangent = True
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def is_convex(self) -> bool:
        return self.semidefinite

    def _times(self, u: Array) -> Array:
        return np.array([symmetric_product(self.P, row) for row in u])

    def _terms(self, u: Array) -> Array:
        return np.stack([entrywise_product(self.P, row) for row in np.abs(u)])

    def value(self, u: Array) -> Array:
        return np.asarray((u * self._times(u)).sum(axis=1) / 2)

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        middle, radius = (low + high) / 2, (high - low) / 2
        slope = self._times(middle)
        value = (middle * slope).sum(axis=1) / 2
        first = (np.abs(slope) * radius).sum(axis=1)
        # Its rounding error, EPS |middle|'|P||middle|, and the second order share one product.
        reach = np.sqrt(EPS) * np.abs(middle) + radius
        rounding = (reach * self._terms(reach)).sum(axis=1)
        least = np.maximum(value - first - rounding, 0 if self.semidefinite else -np.inf)
        return least, value + first + rounding

    def minorant(self, dual: Array) -> Minorant:
        slope = self._times(dual)
        return Minorant(slope, (dual * slope).sum(axis=1) / 2, partial(self._terms, dual.copy()))

    def is_finite_everywhere(self, d: int) -> bool:
        return True

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        slope = u.premultiply(self.repeated(count))
        return None, [slope, -slope]

    def variation(self, size: Array) -> Array:
        return np.asarray((size * self._terms(size)).sum(axis=1) / 2)

    def argument_size(self, value: Array, d: int) -> Array:
        diagonal = np.abs(self.P.diagonal())
        return np.asarray(np.sqrt(2 * value[:, None] / np.where(diagonal > 0, diagonal, np.inf)))

    def dual_at(self, u: Array, softness: Array) -> Array:
        return u

    def repeated(self, count: int) -> Matrix:
        """`P` for each of `count` arguments, along the diagonal."""
        P = (
            self.P
            if sparse.issparse(self.P) or isinstance(self.P, np.ndarray)
            else self.P.toarray()
        )
        return P if count == 1 else sparse.kron(sparse.eye_array(count), P, format="csr")

    def stiffness(self, u: Array, dual: Array, softness: Array) -> Stiffness:
        return Stiffness(matrix=self.P if len(u) == 1 else self.repeated(len(u)))

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        P = self.repeated(1)
        P = dense(P)
        scale = np.sqrt(np.where(np.diag(P) > 0, np.diag(P), 1))
        values, vectors = np.linalg.eigh(P / scale / scale[:, None])
        keep = values > len(P) * EPS * values[-1]
        root = (vectors[:, keep] * np.sqrt(values[keep] / 2)).T * scale
        if not keep.any():
            cones.add("nonneg", [t])
            return
        factor = sparse.kron(sparse.eye_array(len(size)), root, format="csr")
        squares_below(cones, u.premultiply(factor), t, np.linalg.norm(size * scale, axis=1))
