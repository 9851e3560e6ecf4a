"""Minimising `|X w + b - y|^2 + lam |w|^2`, for one `lam` or many.

Normal equations are used where they are well conditioned, and orthogonal factors elsewhere.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.errors import SolverError, UnsupportedError
from kktlab.model.affine.kernels import squared_lengths
from kktlab.model.affine.products import CHUNK
from kktlab.model.numbers import EPS, Array, Matrix

# Normal equations lose EPS over this of their accuracy, and one refinement restores it.
WELL_CONDITIONED = 1e-7
MAX_ORDER = 4000  # of a dense factorisation of sparse data; beyond it, LSMR iterates
MAX_DENSIFIED = 50_000_000  # entries of wide sparse data that may be made dense
MAX_SECANTS = 200  # they converge superlinearly, so this only ends a cycle in the last digits
GRADED = 1e4  # columns that differ in size by more than this need Jacobi's SVD


class Fit(NamedTuple):
    w: Array
    b: float
    residual: Array  # X w + b - y
    # Nearly `w`. Where normal equations served, `X' residual + lam dual_w` is zero to rounding.
    dual_w: Array


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The centred `X = U diag(values) directions`, less what is zero to rounding."""

    values: Array
    directions: Array  # a row for each value
    targets: Array  # U'y

    def coordinates(self, lam: float | Array) -> Array:
        """The ridge weights along `directions`; a row for each `lam`."""
        return np.asarray(self.targets / (self.values + np.asarray(lam)[..., None] / self.values))


@dataclass(frozen=True, eq=False)
class LeastSquares:
    X: Matrix
    y: Array
    intercept: bool
    deadline: float = math.inf

    def until(self, deadline: float) -> LeastSquares:
        """Only LSMR can be stopped. A factorisation is one step, and is kept for the next call."""
        return self if self.is_factorable else replace(self, deadline=deadline)

    def fit(self, lam: float) -> Fit:
        """At `lam = 0`, the least-squares solution of least norm."""
        solve = self._normal_equations(lam)
        if solve is not None:
            w = solve(self.correlations)
        elif self.is_factorable:
            w = self.spectrum.coordinates(lam) @ self.spectrum.directions
        else:
            w = self._iterated(lam)
        residual = self._times(w) - self._targets
        dual_w = w
        if solve is not None:
            gradient = self._adjoint(residual) + lam * w
            if gradient @ gradient < EPS * lam * (residual @ residual):  # the penalty absorbs it
                dual_w = w - gradient / lam
            else:
                change = solve(gradient)
                dual_w = w = w - change
                residual = residual - self._times(change)
        return Fit(w, float(self.intercept_for(w)), self._without_mean(residual), dual_w)

    def intercept_for(self, w: Array) -> Array:
        return np.asarray(self.y.mean() * self.intercept - w @ self._means)

    def weights(self, lams: Array) -> Array:
        """A row for each `lam`."""
        if not self.is_factorable:
            return np.array([self._iterated(lam) for lam in lams])
        return np.asarray(self.spectrum.coordinates(lams) @ self.spectrum.directions)

    def errors(self, lams: Array, weights: Array) -> Array:
        """The sum of squared residuals at each `lam`, whose weights are given."""
        if not self.is_factorable:
            return np.array([np.sum((self._times(w) - self._targets) ** 2) for w in weights])
        spectrum = self.spectrum
        least = self._times(spectrum.coordinates(0.0) @ spectrum.directions) - self._targets
        shrunk = spectrum.targets * lams[:, None] / (spectrum.values**2 + lams[:, None])
        return np.asarray(least @ least + (shrunk**2).sum(axis=1))

    def norm(self, lam: float) -> float:
        """`|w|` at `lam`."""
        along = self.spectrum.coordinates(lam) if self.is_factorable else self._iterated(lam)
        return float(np.linalg.norm(along))

    def lam_for(self, xi: float) -> float:
        """The least `lam` at which `|w|^2 <= xi`."""
        radius = math.sqrt(xi)
        if self.norm(0.0) <= radius:
            return 0.0
        # 1 / |w| is concave and nearly linear in lam, so secants from below rise to the root.
        most = float(np.linalg.norm(self.correlations)) / radius
        last, lam = most, 0.0
        last_miss = radius / self.norm(last) - 1
        for _ in range(MAX_SECANTS):
            miss = radius / self.norm(lam) - 1
            if abs(miss) <= 4 * EPS or miss == last_miss:
                break
            last, lam = lam, min(max(lam - miss * (lam - last) / (miss - last_miss), 0), most)
            last_miss = miss
        return lam

    # ------------------------------------------------------- the centred data

    @cached_property
    def _means(self) -> Array:
        n, d = self.X.shape
        if not self.intercept:
            return np.zeros(d)
        return self._moments[0] if self._is_tall else np.asarray(self.X.T @ np.ones(n) / n)

    @cached_property
    def _targets(self) -> Array:
        return self._without_mean(self.y)

    def _without_mean(self, values: Array) -> Array:
        return values - values.mean() if self.intercept else values

    def _times(self, w: Array) -> Array:
        return self._without_mean(self.X @ w)

    def _adjoint(self, residual: Array) -> Array:
        return np.asarray(self.X.T @ residual - self._means * residual.sum())

    @cached_property
    def correlations(self) -> Array:
        """`X'y`, centred."""
        return self._moments[1] if self._is_tall else self._adjoint(self._targets)

    def _chunks(self, height: int, centre: Array) -> Iterator[tuple[slice, Array]]:
        X = self.X.tocsr() if sparse.issparse(self.X) else self.X
        for start in range(0, X.shape[0], height):
            rows = slice(start, start + height)
            yield rows, (X[rows].toarray() if sparse.issparse(X) else X[rows]) - centre

    @property
    def _is_tall(self) -> bool:
        return bool(self.X.shape[1] <= self.X.shape[0] and self.is_factorable)

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        """The means, and the centred `X'y` and `X'X`, from one pass over tall data."""
        X, (n, d) = self.X, self.X.shape
        height, centre = max(CHUNK // d, d), np.zeros(d)
        sides = np.stack([np.full(n, self.intercept / n), self._targets])
        if sparse.issparse(X) and X.nnz < n * d / 20:
            sums, gram = sides @ X, (X.T @ X).toarray()
        else:
            # Any point among the data keeps the sums from cancelling, as the means would.
            centre += self.intercept * np.asarray(X[:: max(n // 64, 1)].mean(axis=0))
            sums, gram = np.zeros((2, d)), np.zeros((d, d))
            for rows, chunk in self._chunks(height, centre):
                sums += sides[:, rows] @ chunk
                gram += chunk.T @ chunk
        rest, correlations = sums
        correlations = correlations - rest * self._targets.sum()
        return centre + rest, correlations, gram - n * np.outer(rest, rest)

    @property
    def _gram(self) -> Array:
        return self._moments[2]

    @cached_property
    def _lengths(self) -> Array:
        """Of the columns before centring, since their rounding errors are relative to that."""
        squares = squared_lengths(self.X.T)
        return np.sqrt(np.where(squares > 0, squares, 1))

    # ---------------------------------------------------------- factorisations

    @property
    def is_factorable(self) -> bool:
        n, d = self.X.shape
        if not sparse.issparse(self.X):
            return True
        return bool(min(n, d) <= MAX_ORDER and (d <= n or n * d <= MAX_DENSIFIED))

    def _normal_equations(self, lam: float) -> Callable[[Array], Array] | None:
        """Applies the inverse of `X'X + lam I`, if that is well conditioned in some units."""
        from scipy.linalg import lapack

        n, d = self.X.shape
        if not self._is_tall:
            return None
        diagonal = self._gram.diagonal() + lam
        if not (diagonal > WELL_CONDITIONED * n * self._means**2).all():
            return None
        scale = diagonal**-0.5
        scaled = (self._gram + lam * np.eye(d)) * scale * scale[:, None]
        factor, failed = lapack.dpotrf(scaled)
        if failed or not lapack.dpocon(factor, np.linalg.norm(scaled, 1))[0] > WELL_CONDITIONED:
            return None
        return lambda rhs: scale * lapack.dpotrs(factor, scale * rhs)[0]

    @cached_property
    def spectrum(self) -> Spectrum:
        n, d = self.X.shape
        if not self.is_factorable:
            raise UnsupportedError(
                f"This needs the singular values of X, and a sparse {n} x {d} matrix is too large."
            )
        if d < n:
            squares, vectors = np.linalg.eigh(self._gram)
            if squares[0] > WELL_CONDITIONED * (squares[-1] + n * self._means @ self._means):
                values = np.sqrt(squares)
                return Spectrum(values, vectors.T, vectors.T @ self.correlations / values)
        elif n > 1:
            _, rows = next(self._chunks(n, self._means))
            squares, vectors = np.linalg.eigh(rows @ rows.T)
            squares, vectors = squares[self.intercept :], vectors[:, self.intercept :]
            if squares[0] > WELL_CONDITIONED * (squares[-1] + n * self._means @ self._means):
                values = np.sqrt(squares)
                return Spectrum(values, (vectors / values).T @ rows, vectors.T @ self._targets)
        return self._orthogonal_spectrum()

    def _orthogonal_spectrum(self) -> Spectrum:
        """The rank is decided on columns of equal length, so that it does not depend on units."""
        d, lead = self.X.shape[1], int(self.intercept)
        R = np.zeros((0, lead + d + 1))
        for rows, chunk in self._chunks(max(CHUNK // d, 4 * d), self._means):
            # A column of ones takes out what rounding left of the means.
            chunk = np.column_stack([np.ones((len(chunk), lead)), chunk, self._targets[rows]])
            R = np.asarray(np.linalg.qr(np.vstack([R, chunk]), mode="r"))
        left, values, right = np.linalg.svd(R[lead:, lead:-1] / self._lengths, full_matrices=False)
        keep = values > 8 * EPS * max(values.max(initial=0), 1)
        if not keep.any():
            return Spectrum(np.zeros(0), np.zeros((0, d)), np.zeros(0))
        reduced = values[keep, None] * right[keep] * self._lengths
        targets = left[:, keep].T @ R[lead:, -1]
        if self._lengths.max() > GRADED * self._lengths.min():
            left, values, right = _jacobi_svd(reduced)
        else:
            left, values, right = np.linalg.svd(reduced, full_matrices=False)
        keep = values > 0
        return Spectrum(values[keep], right[keep], left[:, keep].T @ targets)

    def _iterated(self, lam: float) -> Array:
        from scipy.sparse.linalg import LinearOperator, lsmr

        def times(w: Array) -> Array:
            if time.monotonic() > self.deadline:
                raise SolverError("LSMR did not finish within the time limit.")
            return self._times(w)

        operator = LinearOperator(self.X.shape, times, self._adjoint, dtype=float)
        found = lsmr(operator, self._targets, math.sqrt(lam), EPS, EPS, 0, 10 * min(self.X.shape))
        return np.asarray(found[0])


def _jacobi_svd(wide: Array) -> tuple[Array, Array, Array]:
    """An SVD whose small values keep their digits, however the columns are scaled."""
    from scipy.linalg import lapack

    values, right, left, work, _, failed = lapack.dgejsv(wide.T, joba=2, jobr=0, jobp=1)
    if failed:
        raise SolverError("The singular value decomposition of X did not converge.")
    return left, values * (work[0] / work[1]), right.T
