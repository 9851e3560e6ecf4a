"""Quadratics: a sum of squares, a quadratic form, the Huber loss and the squared hinge."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.errors import NotProved
from kktlab.functions.base import Cones, Function, Hessian, Minorant, typed
from kktlab.functions.definiteness import Solve, is_semidefinite, scaled_eigenpairs, shifted_solver
from kktlab.functions.piecewise import Hinge
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.affine.kernels import KernelMatrix
from kktlab.model.affine.products import entries_of, entrywise_product, merged, symmetric_product
from kktlab.model.numbers import EPS, Array, Matrix, dense, is_explicit, rational

if TYPE_CHECKING:
    from kktlab.storage.values import Node

FLAT = 100.0  # a curvature under this many rounding errors cannot be told from none


def squares_below(cones: Cones, u: Affine, t: Affine, size: Array) -> None:
    """`|u|^2 <= t` as a second-order cone whose entries are all near `size`."""
    scaled = t * (1 / size)
    cones.add("soc", [scaled + size, scaled - size, u * 2.0], t.size)


@dataclass(frozen=True)
class Square(Scalar):
    """`sum(u^2)`."""

    provable = True

    def at(self, u: Array) -> Array:
        return typed(u * u)

    def conjugate_at(self, slope: Array) -> Array:
        return typed(slope * slope / 4)

    def minimiser(self) -> float:
        return 0.0

    def formula(self, sympy: Any, *u: Any) -> Any:
        return u[0] ** 2

    def variation(self, size: Array) -> Array:
        return self.value(size)

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.sqrt(value), d)

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return 2 * u

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        return np.full(u.shape, 2.0)

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        squares_below(cones, u, t, np.linalg.norm(size, axis=1))


@dataclass(frozen=True)
class Huber(Scalar):
    """`u^2` up to `|u| = threshold`, and linear beyond."""

    threshold: float = 1.0
    provable = True

    def is_valid(self, d: int) -> bool:
        return self.threshold > 0

    def at(self, u: Array) -> Array:
        inner = np.minimum(np.abs(u), self.threshold)
        return typed(inner * (2 * np.abs(u) - inner))

    def minimiser(self) -> float:
        return 0.0

    def clip(self, dual: Array) -> Array:
        return np.minimum(np.maximum(dual, -2 * self.threshold), 2 * self.threshold)

    def conjugate_at(self, slope: Array) -> Array:
        return typed(slope * slope / 4)

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        return Hinge(-2 * self.threshold, 2 * self.threshold), []

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.maximum(np.sqrt(value), value / self.threshold / 2), d)

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return self.clip(2 * u)

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        room = np.maximum(1 - np.abs(slope) / (2 * self.threshold), 0)
        beyond = np.maximum(np.abs(u) / self.threshold - 1, 0)
        return np.asarray(2 * room / (room + beyond + EPS))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        inner_size = np.minimum(size, self.threshold)
        inner, outer = cones.variable(inner_size), cones.variable(size)
        cones.add("nonneg", [outer - u + inner, outer + u - inner])
        squares_below(cones, inner, t - outer * (2 * self.threshold), inner_size)


@dataclass(frozen=True)
class SquaredHinge(Scalar):
    """`max(u, 0)^2`. As one function it needs no computed entry for the hinge inside."""

    provable = True

    def at(self, u: Array) -> Array:
        rising = np.maximum(u, 0)
        return typed(rising * rising)

    def clip(self, dual: Array) -> Array:
        return typed(np.maximum(dual, 0))

    def conjugate_at(self, slope: Array) -> Array:
        return typed(slope * slope / 4)

    def minimiser(self) -> float:
        return 0.0

    def monotonicity(self, low: Array, high: Array) -> tuple[Array, Array]:
        return np.ones(low.shape, dtype=bool), high <= 0

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.sqrt(value), d)

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return self.clip(2 * u)

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        return np.asarray(2.0 * (slope > 0))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        above = cones.variable(size)
        cones.add("nonneg", [above - u])
        squares_below(cones, above, t, size)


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

    @cached_property
    def _has_no_negative_entry(self) -> bool:
        is_given_so = not isinstance(self.given, tuple) or (self.given[2] >= 0).all()
        return bool(is_explicit(self.P) and self.P.min() >= 0 and is_given_so)

    def monotonicity(self, low: Array, high: Array) -> tuple[Array, Array]:
        # The gradient is `P u`, which then has the sign that all the arguments share.
        known = np.full(low.shape, self._has_no_negative_entry)
        return known & (low.min(axis=1)[:, None] >= 0), known & (high.max(axis=1)[:, None] <= 0)

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        middle, radius = (low + high) / 2, (high - low) / 2
        slope = self._times(middle)
        value = (middle * slope).sum(axis=1) / 2
        first = (np.abs(slope) * radius).sum(axis=1)
        # Its rounding error, EPS |middle|'|P||middle|, and the second order share one product.
        bound = np.sqrt(EPS) * np.abs(middle) + radius
        rounding = (bound * self._terms(bound)).sum(axis=1)
        least = np.maximum(value - first - rounding, 0 if self.semidefinite else -np.inf)
        return least, value + first + rounding

    def minorant(self, dual: Array) -> Minorant:
        slope = self._times(dual)
        return Minorant(slope, (dual * slope).sum(axis=1) / 2, partial(self._terms, dual.copy()))

    def nearest_tangent(self, slope: Array) -> Array | None:
        """The point with this slope that has no part along a flat direction, if `P` has factors."""
        solve = self._solver
        return None if solve is None else np.array([solve(row) for row in slope])

    @cached_property
    def _solver(self) -> Solve | None:
        return shifted_solver(self.P, FLAT) if self.semidefinite and is_explicit(self.P) else None

    def is_finite_everywhere(self, d: int) -> bool:
        return True

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        slope = u.premultiply(self.repeated(count))
        return None, [slope, -slope]

    def formula(self, sympy: Any, *u: Any) -> Any:
        if not isinstance(self.given, tuple):
            return None
        entries = zip(*(part.tolist() for part in self.given), strict=True)
        terms = (sympy.Rational(int(c.p), 2 * int(c.q)) * u[i] * u[j] for i, j, c in entries)
        return sympy.Add(*terms)

    def exact_entries(self) -> tuple[Array, Array, Array]:
        """The rows, columns and nonzero rationals of the symmetric part of the user's matrix."""
        given = self.P if self.given is None else self.given
        if not isinstance(given, tuple):
            if not is_explicit(given):
                raise NotProved("a kernel's entries are not rational numbers")
            given = entries_of(given)
        rows, cols, halves = given[0], given[1], rational(given[2]) / 2
        return merged((np.r_[rows, cols], np.r_[cols, rows], np.concatenate([halves, halves])))

    def stored(self, *, exact: bool) -> dict[str, Any]:
        if not exact:
            return {"matrix": self.P}
        return dict(zip(("rows", "columns", "values"), self.exact_entries(), strict=True))

    @classmethod
    def restored(
        cls, node: Node, d: int, matrix_at: Callable[[Node], Matrix], *, exact: bool
    ) -> Function:
        if exact:
            vals = node["values"].reals(None, exact=True)
            rows, cols = node["rows"].indices(d, len(vals)), node["columns"].indices(d, len(vals))
            node.require(len(np.unique(rows * d + cols)) == len(vals), "lists an entry twice")
            halves = sparse.csr_array((vals.astype(float) / 2, (rows, cols)), shape=(d, d))
            P = halves + halves.T
            return cls(P, is_semidefinite(P), (rows, cols, vals))
        P = matrix_at(node["matrix"])
        node.require(P.shape == (d, d), "has a matrix of the wrong size")
        if isinstance(P, KernelMatrix):
            return cls(P, P.semidefinite)
        node.require(not (P != P.T).sum(), "has a matrix that is not symmetric")
        return cls(P, is_semidefinite(P))

    def variation(self, size: Array) -> Array:
        return np.asarray((size * self._terms(size)).sum(axis=1) / 2)

    def argument_size(self, value: Array, d: int) -> Array:
        diagonal = np.abs(self.P.diagonal())
        return np.asarray(np.sqrt(2 * value[:, None] / np.where(diagonal > 0, diagonal, np.inf)))

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return u

    def repeated(self, count: int) -> Matrix:
        """`P` for each of `count` arguments, along the diagonal."""
        P = self.P if is_explicit(self.P) else self.P.toarray()
        return P if count == 1 else sparse.kron(sparse.eye_array(count), P, format="csr")

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        return Hessian(matrix=self.P if len(u) == 1 else self.repeated(len(u)))

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        values, vectors, scale = scaled_eigenpairs(dense(self.repeated(1)))
        root = (vectors * np.sqrt(values / 2)).T * scale
        if not len(values):
            cones.add("nonneg", [t])
            return
        factor = sparse.kron(sparse.eye_array(len(size)), root, format="csr")
        squares_below(cones, u.premultiply(factor), t, np.linalg.norm(size * scale, axis=1))
