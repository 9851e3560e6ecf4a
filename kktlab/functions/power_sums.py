"""The concave `p`-"norms", such as the harmonic mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Cones, Function, Stiffness, row_sums, spread
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array


def power_sum(u: Array, p: float) -> Array:
    """`sum(u^p)^(1/p)` of each non-negative row, as a column, for `p < 1`."""
    lead = u.max(axis=1, keepdims=True) if p > 0 else u.min(axis=1, keepdims=True)
    is_plain = (lead > 0) & (lead < np.inf)
    ratios = np.where(is_plain, u / np.where(is_plain, lead, 1), 1)
    return np.asarray(lead * (ratios**p).sum(axis=1, keepdims=True) ** (1 / p))


@dataclass(frozen=True)
class NegPowerSum(Function):
    """`-sum(u^p)^(1/p)` on `u >= 0`, for `p < 1` other than 0.

    By the reverse Hoelder inequality, its slopes `s` are negative with `sum((-s)^q)^(1/q) >= 1`,
    where `1/p + 1/q = 1`.
    """

    p: float
    kinked = True

    def nonnegative(self, d: int) -> Array:
        return np.ones(d, dtype=bool)

    def value(self, u: Array) -> Array:
        return -power_sum(u, self.p)[:, 0]

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        return self.value(self.project(high)), self.value(self.project(low))

    def _level(self, slope: Array) -> Array:
        return power_sum(-slope, self.p / (self.p - 1))

    def clip(self, dual: Array) -> Array:
        slope = np.minimum(dual, -np.sqrt(TINY))
        return np.asarray(slope / np.minimum(self._level(slope), 1))

    def dual_at(self, u: Array, softness: Array) -> Array:
        u = np.maximum(u, softness + np.sqrt(TINY))
        return np.asarray(-((u / power_sum(u, self.p)) ** (self.p - 1)))

    def stiffness(self, u: Array, dual: Array, softness: Array) -> Stiffness:
        cost = np.maximum((-dual * u).sum(axis=1, keepdims=True), softness)
        level = self._level(dual)
        direction = (-dual / level) ** (1 / (self.p - 1))
        return Stiffness(
            (self.p - 1) * dual / (direction * cost),
            null=direction,
            anchor=((1 - 1 / level) / cost)[:, 0],
        )

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        expected = power_sum(size, self.p)[:, 0]
        total, shares = cones.variable(expected), cones.variable(np.repeat(expected, size.shape[1]))
        each = spread(total, size.shape[1])
        if self.p > 0:
            cones.add("power", [u, each, shares], u.size, self.p)
        else:
            cones.add("power", [shares, u, each], u.size, 1 / (1 - self.p))
        cones.add("zero", [row_sums(shares, t.size) - total])
        cones.add("nonneg", [t + total])
