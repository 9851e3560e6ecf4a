"""Piecewise linear functions: each is the support function of a polytope of slopes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.functions.base import Cones, Function, Hessian, fraction, typed
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array


@dataclass(frozen=True)
class Hinge(Scalar):
    """`max(left * u, right * u)`, `left <= 0 <= right`: `abs` is (-1, 1) and `pos` is (0, 1)."""

    left: float = -1.0
    right: float = 1.0
    polyhedral = True
    kinked = True
    homogeneous = True
    provable = True

    def is_valid(self, d: int) -> bool:
        return self.left <= 0 <= self.right and self.left < self.right

    def at(self, u: Array) -> Array:
        # A zero slope is left out, since it would turn an infinite argument into NaN.
        rising = self.right * np.maximum(u, 0) if self.right else 0
        return typed(rising + (self.left * np.minimum(u, 0) if self.left else 0))

    def minimiser(self) -> float:
        return 0.0

    def monotonicity(self, low: Array, high: Array) -> tuple[Array, Array]:
        return (low >= 0) | (self.left == 0), (high <= 0) | (self.right == 0)

    def formula(self, sympy: Any, *u: Any) -> Any:
        left, right = fraction(sympy, self.left), fraction(sympy, self.right)
        return right * abs(u[0]) if left == -right else sympy.Max(left * u[0], right * u[0])

    def clip(self, dual: Array) -> Array:
        return np.minimum(np.maximum(dual, self.left), self.right)

    def conjugate_at(self, slope: Array) -> Array:
        return np.zeros(slope.shape)

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        half = (self.right - self.left) / 2
        return np.asarray(self.left + half + half * smooth_sign(half * u, smoothing))

    def gauge(self, weighted: Array) -> Array:
        limits = np.where(weighted > 0, max(self.right, TINY), min(self.left, -TINY))
        return typed((weighted / limits).max(axis=1))

    def curvature_at(self, u: Array, slope: Array, smoothing: Array) -> Array:
        room = (slope - self.left) * (self.right - slope)
        return np.asarray(room / ((self.right - self.left) * np.abs(u) + 2 * smoothing))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        cones.add("nonneg", [t - u * self.left, t - u * self.right])


def smooth_sign(u: Array, smoothing: Array) -> Array:
    """The slope of `|u|` under a logarithmic barrier of weight `smoothing`."""
    return np.asarray(u / (smoothing + np.hypot(smoothing, u) + TINY))


def onto_simplex(dual: Array) -> Array:
    """Non-negative rows that sum to one. Rescaling keeps zeros, and small entries' digits."""
    weights = np.maximum(dual, 0)
    top = weights.max(axis=1, keepdims=True)
    weights = np.where(top == 0, 1.0, weights / np.where(top == 0, 1, top))
    return typed(weights / weights.sum(axis=1, keepdims=True))


def onto_capped_simplex(values: Array, total: float) -> Array:
    """The nearest rows with entries in [0, 1] that sum to `total`. Their shift is bisected."""
    low, high = values.min(axis=1, keepdims=True) - 1, values.max(axis=1, keepdims=True)
    for _ in range(np.finfo(float).nmant + 10):
        shift = (low + high) / 2
        is_over = (values - shift).clip(0, 1).sum(axis=1, keepdims=True) > total
        low, high = np.where(is_over, shift, low), np.where(is_over, high, shift)
    return typed((values - high).clip(0, 1))


@dataclass(frozen=True)
class Max(Function):
    """The largest argument."""

    polyhedral = True
    kinked = True
    homogeneous = True
    provable = True

    def value(self, u: Array) -> Array:
        return typed(u.max(axis=1))

    def minimiser(self) -> float:
        return -np.inf

    def clip(self, dual: Array) -> Array:
        return onto_simplex(dual)

    def slope_sum(self) -> float:
        return 1.0

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        smoothing = smoothing / u.shape[1] + TINY
        return onto_simplex(smoothing / (u.max(axis=1, keepdims=True) - u + smoothing))

    def gauge(self, weighted: Array) -> Array:
        return typed(weighted.sum(axis=1))  # if none is negative

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        below = u.max(axis=1, keepdims=True) - u
        return Hessian(dual / (below + smoothing / u.shape[1]), null=np.ones(u.shape))

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        cones.add("nonneg", [t.repeat(size.shape[1]) - u])
