"""`u exp u`, whose conjugate takes Lambert's W."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Cones
from kktlab.functions.quadratic import squares_below
from kktlab.functions.scalar import Scalar
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array


@dataclass(frozen=True)
class XExp(Scalar):
    """`u exp u`, continued below zero by its tangent `u`, so that it is convex everywhere."""

    def at(self, u: Array) -> Array:
        return np.asarray(u * np.exp(np.maximum(u, 0)))

    def minimiser(self) -> float:
        return -np.inf

    def clip(self, dual: Array) -> Array:
        return np.asarray(np.maximum(dual, 1))

    def _tangency(self, slope: Array) -> Array:
        from scipy.special import lambertw

        return np.asarray(np.maximum(lambertw(np.e * slope).real - 1, 0))

    def conjugate_at(self, slope: Array) -> Array:
        at = self._tangency(slope)
        return np.asarray(at * (slope - np.exp(at)))

    def unit(self) -> float:
        return 1.0

    def dual_at(self, u: Array, softness: Array) -> Array:
        at = np.maximum(u, 0)
        return np.asarray((1 + at) * np.exp(at))

    def curvature_at(self, u: Array, slope: Array, softness: Array) -> Array:
        at = self._tangency(slope)
        return np.asarray((2 + at) * np.exp(at))

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        # With w = max(u, 0), the value is w exp(w^2 / w) + u - w.
        w, square = cones.variable(size), cones.variable(size * size)
        cones.add("nonneg", [w - u])
        squares_below(cones, w, square, size)
        cones.add("exp", [square, w, t - u + w], u.size)
