"""What functions of one number share. Applied to `d` arguments, they give the sum."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Cones, Function, Stiffness, row_sums, typed
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array


@dataclass(frozen=True)
class Scalar(Function):
    """A subclass states its formulas entry by entry."""

    separable = True

    def at(self, u: Array) -> Array:
        raise NotImplementedError

    def conjugate_at(self, slope: Array) -> Array:
        raise NotImplementedError

    def curvature_at(self, u: Array, slope: Array, softness: Array) -> Array:
        raise NotImplementedError

    def epigraph_at(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        raise NotImplementedError

    def minimiser(self) -> float:
        """Where the function is least, which may be at infinity."""
        return 0.0

    def value(self, u: Array) -> Array:
        return typed(self.at(u).sum(axis=1))

    def conjugate(self, slope: Array) -> Array:
        return typed(self.conjugate_at(slope).sum(axis=1))

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        low, high = self.project(low), self.project(high)
        least = self.value(np.minimum(np.maximum(self.minimiser(), low), high))
        most = np.maximum(self.at(low), self.at(high)).sum(axis=1)
        # A value that only tends to zero must not get there by underflow.
        return least, most + TINY if math.isinf(self.minimiser()) else most

    def stiffness(self, u: Array, dual: Array, softness: Array) -> Stiffness:
        return Stiffness(self.curvature_at(u, dual, softness))

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        if size.shape[1] > 1:
            parts = cones.variable(np.abs(self.at(np.minimum(size, self.unit() or np.inf))))
            cones.add("zero", [t - row_sums(parts, len(size))])
            t = parts
        self.epigraph_at(cones, u, t, size.ravel())
