"""The relative entropy of two positive semidefinite matrices."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Cones, Function, Hessian, Minorant, block_diagonal
from kktlab.functions.exponential import x_log
from kktlab.functions.spectral import compose, decompose, traces
from kktlab.functions.traces import NegMatrixEntropy
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, TINY, Array

NODES = 20  # of the quadrature for log; its error is 1e-9 where eigenvalues differ up to 15 times
STEP = 1e-4  # of a finite difference, as a share of the smallest eigenvalue


def _halves(u: Array) -> list[Array]:
    return np.split(u, 2, axis=1)


def _weights(x: Array, x_vectors: Array, y_vectors: Array) -> Array:
    """`X` in the basis of `Y`'s eigenvectors."""
    overlap = y_vectors.transpose(0, 2, 1) @ x_vectors
    return np.asarray((overlap * x[:, None, :]) @ overlap.transpose(0, 2, 1))


@dataclass(frozen=True)
class QuantumRelativeEntropy(Function):
    """`trace(X log X - X log Y)` of two whole matrices. Whoever applies it holds both PSD."""

    by_tangent = True
    homogeneous = True
    semidefinite_parts = 2

    def is_valid(self, d: int) -> bool:
        return 2 * math.isqrt(d // 2) ** 2 == d

    def _spectra(self, u: Array) -> tuple[Array, Array, Array]:
        """The eigenvalues of `X` and `Y`, and the weight that `X` puts on each of the latter."""
        (x, x_vectors), (y, y_vectors) = map(decompose, _halves(u))
        x, y = np.maximum(x, 0), np.maximum(y, 0)
        return x, y, np.diagonal(_weights(x, x_vectors, y_vectors), axis1=1, axis2=2)

    def value(self, u: Array) -> Array:
        x, y, weights = self._spectra(u)
        return np.asarray((x_log(x, x) - x_log(weights, y)).sum(axis=1))

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        x, y, weights = self._spectra((low + high) / 2)
        order = x.shape[1]
        # Projection on the cone shortens Frobenius distances; the rest is the eigensolver's error.
        x_error, y_error = (
            np.linalg.norm(radius, axis=1, keepdims=True) + 4 * order * EPS * values[:, -1:]
            for radius, values in zip(_halves((high - low) / 2), (x, y), strict=True)
        )
        ends = []
        entropies = NegMatrixEntropy().enclose(_halves(low)[0], _halves(high)[0])
        for sign, entropy in zip((-1, 1), entropies, strict=True):
            # The logarithm is operator monotone.
            logs = np.log(np.maximum(y - sign * y_error, 0))
            moved = math.sqrt(order) * x_error[:, 0] * np.abs(logs).max(axis=1)
            end = entropy - (weights * logs).sum(axis=1) + sign * moved
            ends.append(np.where(np.isfinite(end), end, sign * np.inf))
        return ends[0], ends[1]

    def _definite(self, u: Array) -> list[tuple[Array, Array]]:
        return [
            (np.maximum(values, EPS * np.abs(values[:, -1:]) + np.sqrt(TINY)), vectors)
            for values, vectors in map(decompose, _halves(u))
        ]

    def clip(self, dual: Array) -> Array:
        return np.hstack([compose(*half) for half in self._definite(dual)])

    def minorant(self, dual: Array) -> Minorant:
        (x, x_vectors), (y, y_vectors) = self._definite(dual)
        in_x = compose(1 + np.log(x), x_vectors) - compose(np.log(y), y_vectors)
        # The derivative of log has its divided differences as eigenvalues (Daleckii-Krein).
        least = np.minimum(y[:, :, None], y[:, None, :])
        excess = np.abs(y[:, :, None] - y[:, None, :]) / least
        divided = (
            np.where(excess > 0, np.log1p(excess) / np.where(excess > 0, excess, 1), 1) / least
        )
        rotated = divided * _weights(x, x_vectors, y_vectors)
        in_y = -(y_vectors @ rotated @ y_vectors.transpose(0, 2, 1)).reshape(in_x.shape)
        sizes = (1 + np.abs(np.log(x)) + np.abs(np.log(y)), np.abs(in_y))
        terms = [np.broadcast_to(size.max(axis=1, keepdims=True), in_x.shape) for size in sizes]
        # The function is homogeneous, so each tangent passes through the origin.
        return Minorant(np.hstack([in_x, in_y]), np.zeros(len(dual)), np.hstack(terms).view)

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return self.clip(u)

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        blocks = []
        smallest = np.hstack([values[:, :1] for values, _ in self._definite(dual)])
        for at, least in zip(self.clip(dual), smallest, strict=True):
            steps = np.repeat(STEP * least, len(at) // 2)
            ahead, behind = (self.minorant(at + s * np.diag(steps)).slope for s in (1, -1))
            blocks.append((ahead - behind) / (2 * steps[:, None]))
        return block_diagonal(blocks)

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        # With v = vec X and M(s) = (1 - s) X (x) I + s I (x) Y, the value is the integral over
        # [0, 1] of (v' inv(M(s)) v - trace X) / s.
        count, square = t.size, size.shape[1] // 2
        order = math.isqrt(square)
        index = np.arange(u.size).reshape(count, 2, order, order)
        whole = np.arange(count * (square + 1) ** 2).reshape(count, square + 1, square + 1)
        corner = whole[:, :square, :square].reshape(count, order, order, order, order)

        def placed(source: Array, target: Array) -> Affine:
            source, target = np.broadcast_arrays(source, target)
            return u.take(source.ravel()).sum_into(target.ravel(), whole.size)

        left = placed(index[:, 0, :, :, None], np.diagonal(corner, axis1=2, axis2=4))
        right = placed(index[:, 1, :, :, None], np.diagonal(corner, axis1=1, axis2=3))
        edges = np.stack([whole[:, -1, :-1], whole[:, :-1, -1]])
        border = placed(index[:, 0].reshape(count, square), edges)
        trace = traces(u.take(index[:, 0].ravel()), order)
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        for s, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            integrand = cones.variable(size.max(axis=1))
            last = (trace + integrand * s).sum_into(whole[:, -1, -1], whole.size)
            cones.add("psd", [Affine.total([left * (1 - s), right * s, border, last])], count)
            t = t - integrand * weight
        cones.add("nonneg", [t])
