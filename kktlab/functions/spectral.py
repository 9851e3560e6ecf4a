"""Functions of the eigenvalues of a symmetric matrix.

For a symmetric convex `f`, `F(U) = f(eig U)` is convex and `F*(S) = f*(eig S)`. The argument is a
whole square matrix, of which only the symmetric part counts.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from kktlab.functions.base import Cones, Function, Hessian, Minorant, row_sums, typed
from kktlab.functions.exponential import NegLog
from kktlab.functions.piecewise import Hinge, Max, onto_capped_simplex
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, TINY, Array, is_moderate

GRADED = 1e-4  # a diagonal entry under this share of the largest may be in other units


def symmetric(u: Array) -> Array:
    """The symmetric part of each row, read as a square matrix."""
    order = math.isqrt(u.shape[1])
    matrices = u.reshape(len(u), order, order)
    return np.asarray((matrices + matrices.transpose(0, 2, 1)) / 2)


def decompose(u: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors; NaN values for a matrix that is not finite."""
    if is_moderate(u):
        return np.linalg.eigh(symmetric(u))
    finite = np.isfinite(u).all(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(symmetric(np.where(finite, u, 0)))
    return np.where(finite, values, np.nan), vectors


def eigenvalues(u: Array) -> Array:
    if is_moderate(u):
        return np.linalg.eigvalsh(symmetric(u))
    finite = np.isfinite(u).all(axis=1, keepdims=True)
    return np.where(finite, np.linalg.eigvalsh(symmetric(np.where(finite, u, 0))), np.nan)


def compose(values: Array, vectors: Array) -> Array:
    matrices = (vectors * values[:, None, :]) @ vectors.transpose(0, 2, 1)
    return np.asarray(matrices.reshape(len(values), -1))


def grading(u: Array) -> Array | None:
    """Powers of two `d <= 1` such that `U / (d d')` has entries of like size; None if `U` has.

    An eigensolver errs by a share of the largest entry, which would hide a row in other units.
    """
    diagonal = np.abs(diagonals(u))
    if not (diagonal < GRADED * diagonal.max(axis=1, keepdims=True)).any():
        return None
    entries = np.abs(symmetric(u))
    larger = np.maximum(np.maximum(diagonal[:, :, None], diagonal[:, None, :]), entries)
    own = (entries * (entries / (larger + TINY))).max(axis=2)
    shares = own / (GRADED * own.max(axis=1, keepdims=True) + TINY)
    shares = np.where((shares > TINY**0.5) & (shares < 1), shares, 1)
    return None if (shares == 1).all() else np.asarray(2.0 ** np.ceil(np.log2(shares) / 2))


def outer(vectors: Array) -> Array:
    return np.asarray((vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), -1))


def diagonals(u: Array) -> Array:
    """The diagonal of each row, read as a square matrix."""
    return u[:, :: math.isqrt(u.shape[1]) + 1]


def traces(matrices: Affine, order: int) -> Affine:
    return row_sums(diagonal_of(matrices, order), matrices.size // order**2)


def on_diagonal(entries: Affine, order: int) -> Affine:
    """Diagonal matrices, from `order` entries each."""
    index = np.arange(entries.size)
    return entries.sum_into(index * order + index % order, entries.size * order)


def diagonal_of(matrices: Affine, order: int) -> Affine:
    index = np.arange(matrices.size // order)
    return matrices.take(index * order + index % order)


def symmetric_variable(cones: Cones, size: Array, order: int, pattern: Any = True) -> Affine:
    """One symmetric matrix of new variables for each entry of `size`, zero outside `pattern`."""
    pattern = np.broadcast_to(pattern, (order, order))
    rows, cols = np.nonzero(np.triu(pattern))
    index = np.zeros((order, order), dtype=np.intp)
    index[rows, cols] = index[cols, rows] = np.arange(len(rows))
    shifts = len(rows) * np.arange(len(size))[:, None, None]
    matrices = cones.variable(np.repeat(size, len(rows))).take((index + shifts).ravel())
    return matrices if pattern.all() else (matrices * np.tile(pattern.ravel(), len(size))).merge()


@dataclass(frozen=True)
class Spectral(Function, abstract=True):
    """A subclass names the function of the eigenvalues, and writes its own epigraph."""

    inner: ClassVar[Function]
    provable = True
    kinked = True

    def is_valid(self, d: int) -> bool:
        return math.isqrt(d) ** 2 == d and self.inner.is_valid(math.isqrt(d))

    def value(self, u: Array) -> Array:
        return self.inner.value(self.inner.project(eigenvalues(u)))

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        return self.inner.enclose(*_enclose_eigenvalues(low, high))

    def exact(self, exponents: Callable[[Any, float], Any]) -> Function | None:
        """Proofs run the formulas of `inner`, on enclosures of the eigenvalues."""
        return self.inner.exact(exponents) if self.provable else None

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        # A decreasing function cannot grow along its domain, which has its own rows.
        is_decreasing = self.semidefinite_domain and self.inner.minimiser() == np.inf
        return (None, []) if is_decreasing else super().recession(u, count)

    def argument_size(self, value: Array, d: int) -> Array:
        return self.inner.argument_size(value, d)

    def variation(self, size: Array) -> Array:
        if not self.semidefinite_domain:
            return super().variation(size)
        return self.inner.variation(diagonals(size))

    def slope_sum(self) -> float | None:
        """Of the diagonal."""
        return self.inner.slope_sum()

    def clip(self, dual: Array) -> Array:
        return self.minorant(dual).slope

    def minorant(self, dual: Array) -> Minorant:
        values, vectors = decompose(dual)
        values = self.inner.clip(values)
        terms = partial(np.broadcast_to, _solver_error(values) / EPS, dual.shape)
        return Minorant(compose(values, vectors), self.inner.conjugate(values), terms)

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        values, vectors = decompose(u)
        return compose(self.inner.dual_at(self.inner.project(values), smoothing), vectors)

    def nearest_slope(self, dual: Array) -> Array | None:
        if not self.homogeneous:
            return None
        (values, vectors), total = decompose(dual), self.inner.slope_sum()
        values = self.inner.clip(values) if total is None else onto_capped_simplex(values, total)
        return compose(values, vectors)

    def gauge(self, weighted: Array) -> Array | None:
        return self.inner.gauge(eigenvalues(weighted))

    def _coupling(self, values: Array, slopes: Array, own: Array, smoothing: Array) -> Array:
        """The curvature between pairs of eigenvectors: the divided differences of the slopes."""
        slopes = self.inner.dual_at(values, smoothing)
        apart = values[:, :, None] - values[:, None, :]
        close = np.abs(apart) <= np.sqrt(EPS) * np.abs(values[:, :, None]) + smoothing[:, :, None]
        divided = (slopes[:, :, None] - slopes[:, None, :]) / np.where(close, 1, apart)
        return np.asarray(
            np.where(close, np.sqrt(own[:, :, None] * own[:, None, :]), np.abs(divided))
        )

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        values, vectors = decompose(u)
        values = self.inner.project(values)
        slopes = self.inner.clip((vectors * (symmetric(dual) @ vectors)).sum(axis=1))
        own = self.inner.hessian(values, slopes, smoothing)
        assert own.diagonal is not None
        return _in_basis(vectors, self._coupling(values, slopes, own.diagonal, smoothing), own)

    def linearised(self, u: Array, slope: Array, smoothing: Array) -> tuple[Array, Hessian]:
        if not self.homogeneous:
            return super().linearised(u, slope, smoothing)
        # A subgradient shares its eigenvectors with `u`, and chooses them where eigenvalues tie.
        length, steepness = (np.abs(each).max(axis=1, keepdims=True) for each in (u, slope))
        vectors = decompose(u + slope * (length + smoothing) / (steepness + TINY))[1]
        back, order = vectors.transpose(0, 2, 1), np.arange(vectors.shape[1])
        rotated = back @ symmetric(u) @ vectors
        values = rotated[:, order, order]
        slopes = self.inner.clip((vectors * (symmetric(slope) @ vectors)).sum(axis=1))
        diagonal, own = self.inner.linearised(values, slopes, smoothing)
        assert own.diagonal is not None
        apart, turn = (np.abs(each[:, :, None] - each[:, None]) for each in (values, slopes))
        least = np.minimum(own.diagonal[:, :, None], own.diagonal[:, None])
        coupling = np.maximum(turn / (apart + smoothing[:, :, None]), least)
        found = coupling * rotated
        found[:, order, order] = diagonal
        return (vectors @ found @ back).reshape(u.shape), _in_basis(vectors, coupling, own)


def _in_basis(vectors: Array, coupling: Array, inner: Hessian) -> Hessian:
    """The Hessian that scales each entry of a move, written in these eigenvectors."""
    basis, back = vectors[:, None], vectors.transpose(0, 2, 1)[:, None]

    def times(moves: Array) -> Array:
        count, d, k = moves.shape
        matrices = symmetric(moves.transpose(0, 2, 1).reshape(-1, d))
        rotated = back @ matrices.reshape(count, k, *vectors.shape[1:]) @ basis
        result = basis @ (coupling[:, None] * rotated) @ back
        return np.asarray(result.reshape(count, k, d).transpose(0, 2, 1))

    null = None if inner.null is None else compose(inner.null, vectors)
    return Hessian(operator=times, null=null, null_curvature=inner.null_curvature)


def _enclose_eigenvalues(low: Array, high: Array) -> tuple[Array, Array]:
    middle, radius = (low + high) / 2, symmetric((high - low) / 2)
    values = eigenvalues(middle)
    # Weyl's inequality, and the eigensolver's own error.
    error = radius.sum(axis=2).max(axis=1) + _solver_error(values)[:, 0]
    # Each row of zeros is an eigenvalue that is exactly zero, so a point on a face is feasible.
    empty = ((symmetric(np.abs(middle)) + radius).sum(axis=2) == 0).sum(axis=1, keepdims=True)
    is_zero = np.abs(values) <= error[:, None]
    known = is_zero & (is_zero.sum(axis=1, keepdims=True) == empty)
    values, errors = np.where(known, 0, values), np.where(known, 0, error[:, None])
    return values - errors, values + errors


def _solver_error(values: Array) -> Array:
    """A bound in practice on the error of computed eigenvalues, as a column."""
    largest = np.abs(values).max(axis=1, keepdims=True)
    return np.asarray(EPS * (2 + 2 * math.sqrt(values.shape[1])) * largest)


@dataclass(frozen=True)
class LambdaMax(Spectral):
    """The largest eigenvalue."""

    inner = Max()
    homogeneous = True

    def value(self, u: Array) -> Array:
        values = eigenvalues(u)
        top = values[:, -1]
        if (np.abs(top) < _solver_error(values)[:, 0]).any() and grading(u) is not None:
            least, most = self.enclose(u, u)
            top = np.minimum(np.maximum(top, least), most)
        return top

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        least, most = super().enclose(low, high)
        if not ((least < 0) & (most > 0)).any():
            return least, most
        # Weyl measures against the largest entry, and so passes diag(1e8, -50) as semidefinite.
        least = np.fmax(least, _rayleigh(low, high, 1.0))
        if (d := grading(np.maximum(-low, high))) is not None:
            least = np.fmax(least, _rayleigh(low, high, d))
            # By Ostrowski's theorem, scaling by `d` on both sides shrinks it by `min(d)^2` at most.
            scaled = super().enclose(low / outer(d), high / outer(d))[1]
            most = np.fmin(most, np.maximum(scaled, scaled * d.min(axis=1) ** 2))
        return least, most

    def minorant(self, dual: Array) -> Minorant:
        if (d := grading(dual)) is not None:
            values, vectors = decompose(dual / outer(d))
            if (values[:, 0] > -GRADED * values[:, -1]).all():
                slope = compose(values.clip(0), vectors) * outer(d)
                trace = diagonals(slope).sum(axis=1, keepdims=True)
                terms = _solver_error(values) / EPS * outer(d) / trace
                coarse = np.broadcast_to(terms.max(axis=1, keepdims=True), dual.shape)
                return Minorant(slope / trace, np.zeros(len(dual)), lambda: terms, coarse)
        return super().minorant(dual)

    def gauge(self, weighted: Array) -> Array:
        return typed(diagonals(weighted).sum(axis=1))

    def related_sizes(self, known: Array) -> Array:
        # An entry of a semidefinite matrix is at most the geometric mean of its diagonal ones.
        diagonal = diagonals(known)
        needed = (symmetric(known) ** 2 / np.where(diagonal, diagonal, np.inf)[:, None]).max(axis=2)
        return np.where(known > 0, known, outer(np.sqrt(np.where(diagonal, diagonal, needed))))

    def _coupling(self, values: Array, slopes: Array, own: Array, smoothing: Array) -> Array:
        below = values.max(axis=1, keepdims=True) - values + smoothing / values.shape[1] + TINY
        pairs = slopes[:, :, None] + slopes[:, None, :]
        return np.asarray(pairs / (below[:, :, None] + below[:, None, :]))

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        order = math.isqrt(size.shape[1])
        cones.add("psd", [on_diagonal(t.repeat(order), order) - u], t.size)


def _rayleigh(low: Array, high: Array, d: Array | float) -> Array:
    """A lower bound on the largest eigenvalue, from only the entries that one vector touches."""
    middle, d = (low + high) / 2, d * np.ones((1, math.isqrt(low.shape[1])))
    top = decompose(middle / outer(d))[1][:, :, -1] / d
    weights = outer(top / np.linalg.norm(top, axis=1, keepdims=True))
    error = (high - low) / 2 + EPS * (2 + top.shape[1]) * np.abs(middle)
    return np.asarray((weights * middle - np.abs(weights) * error).sum(axis=1))


@dataclass(frozen=True)
class TraceNorm(Spectral):
    """The sum of the absolute eigenvalues. Of `[[0, X], [X', 0]]`, twice the nuclear norm of X."""

    inner = Hinge()
    homogeneous = True

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        order = math.isqrt(size.shape[1])
        is_used = ~np.asarray(cones.vanishes(u).reshape(t.size, order, order).all(axis=0))
        is_first = np.arange(order) < np.where(is_used.any(axis=1), is_used.argmax(axis=1), 0).max()
        is_diagonal = is_first[:, None] == is_first
        if not (is_used & is_diagonal).any():
            # The nuclear norm's own cone, [[U, X], [X', V]], is half the work of the general two.
            kept = np.tile(is_diagonal.ravel(), t.size)
            blocks = symmetric_variable(cones, size.max(axis=1), order, is_diagonal)
            cones.add("psd", [blocks - u * ~kept], t.size)
            cones.add("nonneg", [t - traces(blocks, order)])
            return
        positive = symmetric_variable(cones, size.max(axis=1), order)
        cones.add("psd", [positive], t.size)
        cones.add("psd", [positive - u], t.size)
        cones.add("nonneg", [t - traces(positive * 2.0 - u, order)])


@dataclass(frozen=True)
class NegLogDet(Spectral):
    """`-log det U` on positive semidefinite matrices."""

    inner = NegLog()
    logarithmic = True
    kinked = False
    semidefinite_domain = True

    def value(self, u: Array) -> Array:
        if (d := grading(u)) is None:
            return super().value(u)
        return np.asarray(super().value(u / outer(d)) - 2 * np.log(d).sum(axis=1))

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        if (d := grading(np.maximum(-low, high))) is None:
            return super().enclose(low, high)
        least, most = super().enclose(low / outer(d), high / outer(d))
        shift, error = -2 * np.log(d).sum(axis=1), EPS * (2 + d.shape[1])
        return least + shift * (1 - error), most + shift * (1 + error)

    def minorant(self, dual: Array) -> Minorant:
        if (d := grading(dual)) is None:
            return super().minorant(dual)
        scaled, shift = super().minorant(dual / outer(d)), -2 * np.log(d).sum(axis=1)
        conjugate = scaled.conjugate + shift * (1 + EPS * (4 + d.shape[1]))
        return Minorant(scaled.slope * outer(d), conjugate, lambda: scaled.terms * outer(d))

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        scale = 1.0 if (d := grading(u)) is None else outer(d)
        return np.asarray(super().dual_at(u / scale, smoothing) / scale)

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        if (d := grading(u)) is None:
            return super().hessian(u, dual, smoothing)
        times = super().hessian(u / outer(d), dual * outer(d), smoothing).operator
        assert times is not None
        scale = outer(d)[:, :, None]
        return Hessian(operator=lambda moves: times(moves / scale) / scale)

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        # det U >= prod(diag Z) exactly where [[U, Z], [Z', diag Z]] is PSD for a triangular Z.
        order = math.isqrt(size.shape[1])
        scale = np.repeat(size.max(axis=1), order)
        lower = np.tile(np.tri(order).ravel(), t.size)
        place = np.flatnonzero(lower)
        factor = cones.variable(np.repeat(scale, order)[place]).sum_into(place, u.size)
        pivots = diagonal_of(factor, order)
        index = np.arange(u.size).reshape(t.size, order, order)
        whole = np.block(
            [[index, index + u.size], [index.transpose(0, 2, 1) + u.size, index + 2 * u.size]]
        )
        parts = Affine.stack([u, factor, on_diagonal(pivots, order)])
        cones.add("psd", [parts.take(whole.ravel())], t.size)
        self.inner.epigraph(cones, pivots, t, scale.reshape(t.size, order))
