"""Sums of the largest entries, and of the largest eigenvalues."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.functions.base import Cones, Function, Hessian, row_sums, typed
from kktlab.functions.piecewise import Hinge
from kktlab.functions.spectral import Spectral, on_diagonal, symmetric_variable, traces
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, Array

_POSITIVE_PART = Hinge(0.0, 1.0)


def _between(values: Array, low: Any, high: Any) -> Array:
    """`np.clip`, which intervals lack."""
    return typed(np.minimum(np.maximum(values, low), high))


@dataclass(frozen=True)
class SumLargest(Function):
    """The sum of the `k` largest of more than `k` arguments; a fraction takes part of the next.

    It is the least of `k q + sum(pos(u - q))` over `q`. Its slopes lie in [0, 1] and sum to `k`.
    """

    k: float
    polyhedral = True
    kinked = True
    homogeneous = True
    provable = True

    def is_valid(self, d: int) -> bool:
        return 0 < self.k < d

    def value(self, u: Array) -> Array:
        taken = math.ceil(self.k)
        top = -np.sort(-u, axis=1)[:, :taken]
        value = (top * np.minimum(self.k - np.arange(taken), 1)).sum(axis=1)
        return np.where(np.isnan(u).any(axis=1), np.nan, value)

    def minimiser(self) -> float:
        return -np.inf

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        # The terms may cancel, so their rounding is not in proportion to the result.
        share = EPS * math.ceil(self.k)
        low, high = low * (1 - share * np.sign(low)), high * (1 + share * np.sign(high))
        return self.value(low), self.value(high)

    def clip(self, dual: Array) -> Array:
        slope = _between(dual, 0, 1)
        # Entries at 0 or 1 stay there if the others can make up the sum.
        for is_last_resort in (False, True):
            lacking = self.k - slope.sum(axis=1, keepdims=True)
            free = (
                np.where(lacking > 0, 1 - slope, slope) if is_last_resort else slope * (1 - slope)
            )
            room = free.sum(axis=1, keepdims=True)
            slope = slope + free * (_between(lacking, -room, room) / np.where(room == 0, 1, room))
        return _between(slope, 0, 1)

    def slope_sum(self) -> float:
        return self.k

    def _above_threshold(self, u: Array) -> Array:
        ordered = -np.sort(-u, axis=1)
        last, following = ordered[:, math.ceil(self.k) - 1], ordered[:, math.floor(self.k)]
        return np.asarray(u - (last / 2 + following / 2)[:, None])

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return self.clip(_POSITIVE_PART.dual_at(self._above_threshold(u), smoothing / u.shape[1]))

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        above = self._above_threshold(u)
        own = _POSITIVE_PART.curvature_at(above, dual, smoothing / u.shape[1])
        return Hessian(own, null=np.ones(u.shape))

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        threshold, excess = cones.variable(size.max(axis=1)), cones.variable(size)
        cones.add("nonneg", [excess, excess - u + threshold.repeat(size.shape[1])])
        cones.add("nonneg", [t - threshold * self.k - row_sums(excess, t.size)])


@dataclass(frozen=True)
class LambdaSumLargest(Spectral):
    """The sum of the `k` largest of more than `k` eigenvalues."""

    k: float
    homogeneous = True
    provable = False  # enclosures of a slope's eigenvalues cannot show that they sum to `k`

    @property
    def inner(self) -> Function:  # type: ignore[override]
        return SumLargest(self.k)

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        order, top = math.isqrt(size.shape[1]), size.max(axis=1)
        threshold, excess = cones.variable(top), symmetric_variable(cones, top, order)
        cones.add("psd", [excess], t.size)
        cones.add("psd", [excess - u + on_diagonal(threshold.repeat(order), order)], t.size)
        cones.add("nonneg", [t - threshold * self.k - traces(excess, order)])
