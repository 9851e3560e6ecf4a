"""Powers of one number, and weighted geometric means."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Cones, Function, Stiffness, filled, typed
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array


@dataclass(frozen=True)
class Power(Scalar):
    """`u^p` on `u >= 0` for `p > 1` or `p < 0`, and `-u^p` there for `0 < p < 1`.

    With `even`, it is `|u|^p` on the whole line, for `p > 1`.
    """

    p: float
    even: bool = False
    kinked = True  # at zero, where roots are infinitely steep

    @property
    def sign(self) -> int:
        return -1 if 0 < self.p < 1 else 1

    def nonnegative(self, d: int) -> Array | None:
        return None if self.even else np.ones(d, dtype=bool)

    def at(self, u: Array) -> Array:
        return typed(self.sign * np.abs(u) ** self.p)

    def minimiser(self) -> float:
        return 0.0 if self.p > 1 else np.inf

    def clip(self, dual: Array) -> Array:
        return dual if self.p > 1 else np.minimum(dual, 0 if self.p < 0 else -TINY)

    def _tangency(self, slope: Array) -> Array:
        """The size of the argument at which `slope` is tangent."""
        steepness = np.maximum(slope, 0) if self.p > 1 and not self.even else np.abs(slope)
        return typed((steepness / abs(self.p)) ** (1 / (self.p - 1)))

    def conjugate_at(self, slope: Array) -> Array:
        return typed((self.p - 1) * self.at(self._tangency(slope)))

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        return None, [u, -u] if self.p > 1 else []

    def argument_size(self, value: Array, d: int) -> Array:
        return super().argument_size(np.where(value > 0, value ** (1 / self.p), 0), d)

    def _off_zero(self, u: Array, softness: Array) -> Array:
        """`|u|`, moved off a point where the slope or the curvature is infinite."""
        floor = softness ** (1 / self.p) if 0 < self.p < 2 else 0
        return np.asarray(np.maximum(np.abs(u), floor + TINY))

    def dual_at(self, u: Array, softness: Array) -> Array:
        if self.p > 1:
            return np.asarray(self.p * np.sign(u) * np.abs(u) ** (self.p - 1))
        return np.asarray(-abs(self.p) * self._off_zero(u, softness) ** (self.p - 1))

    def curvature_at(self, u: Array, slope: Array, softness: Array) -> Array:
        # The secant through u and the point of tangency, which differ where the function is flat.
        at = np.maximum(np.abs(u), self._tangency(slope)) if self.p > 1 else self._tangency(slope)
        return np.asarray(abs(self.p * (self.p - 1)) * self._off_zero(at, softness) ** (self.p - 2))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        u, t, one = u * (1 / size), t * size**-self.p, filled(u, 1.0)
        if self.p > 1:
            cones.add("power", [t, one, u], u.size, 1 / self.p)
        elif self.p < 0:
            cones.add("power", [t, u, one], u.size, 1 / (1 - self.p))
        else:
            root = cones.variable(np.ones(u.size))
            cones.add("power", [u, one, root], u.size, self.p)
            cones.add("nonneg", [root + t])


@dataclass(frozen=True)
class NegGeoMean(Function):
    """`-prod(u^weights)` on `u >= 0`, for two or more positive weights that sum to one.

    Its slopes `s` are negative with `prod((-s / weights)^weights) >= 1`.
    """

    weights: tuple[float, ...]
    kinked = True

    def nonnegative(self, d: int) -> Array:
        return np.ones(d, dtype=bool)

    def value(self, u: Array) -> Array:
        return typed(-(u**self.weights).prod(axis=1))

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        return self.value(self.project(high)), self.value(self.project(low))

    def _level(self, slope: Array) -> Array:
        return typed(-self.value(-slope / self.weights)[:, None])

    def clip(self, dual: Array) -> Array:
        slope = np.minimum(dual, -np.sqrt(TINY))
        return typed(slope / np.minimum(self._level(slope), 1))

    def _inside(self, u: Array, softness: Array) -> Array:
        return np.asarray(np.maximum(u, softness + np.sqrt(TINY)))

    def dual_at(self, u: Array, softness: Array) -> Array:
        u = self._inside(u, softness)
        return np.asarray(np.array(self.weights) * self.value(u)[:, None] / u)

    def stiffness(self, u: Array, dual: Array, softness: Array) -> Stiffness:
        cost = np.maximum((-dual * u).sum(axis=1, keepdims=True), softness)
        weights = np.array(self.weights)
        room = 1 - 1 / self._level(dual)
        return Stiffness(
            dual * dual / (weights * cost), null=-weights / dual, anchor=(room / cost)[:, 0]
        )

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        count, d = size.shape
        u = u * (1 / size.ravel())
        mean, weight = u.take(np.arange(0, u.size, d)), self.weights[0]
        for index in range(1, d):
            joint, joint_weight = cones.variable(np.ones(count)), weight + self.weights[index]
            entry = u.take(np.arange(index, u.size, d))
            cones.add("power", [mean, entry, joint], count, weight / joint_weight)
            mean, weight = joint, joint_weight
        cones.add("nonneg", [t - mean * self.value(size)])
