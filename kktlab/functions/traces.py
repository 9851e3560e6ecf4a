"""Traces of functions of a positive semidefinite matrix."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Cones, filled, row_sums
from kktlab.functions.exponential import NegEntropy
from kktlab.functions.order import LambdaSumLargest
from kktlab.functions.powers import Power
from kktlab.functions.spectral import Spectral, diagonal_of, symmetric_variable, traces
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array


@dataclass(frozen=True)
class TraceInverse(Spectral):
    """`trace(inv U)`."""

    inner = Power(-1.0)
    semidefinite_domain = True

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        # T >= inv U exactly where [[U, I], [I, T]] is PSD; both are brought to size 1 first.
        order, scale = math.isqrt(size.shape[1]), size.max(axis=1)
        inverse = symmetric_variable(cones, np.ones(t.size), order)
        identity = filled(u, np.tile(np.eye(order).ravel(), t.size))
        parts = Affine.stack([u * np.repeat(1 / scale, order * order), identity, inverse])
        index = np.arange(u.size).reshape(t.size, order, order)
        whole = np.block([[index, index + u.size], [index + u.size, index + 2 * u.size]])
        cones.add("psd", [parts.take(whole.ravel())], t.size)
        cones.add("nonneg", [t * scale - traces(inverse, order)])


@dataclass(frozen=True)
class NegMatrixEntropy(Spectral):
    """`trace(U log U)`."""

    inner = NegEntropy()
    logarithmic = True
    semidefinite_domain = True

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        # A symmetric convex function is no smaller at any vector that majorises the eigenvalues.
        order = math.isqrt(size.shape[1])
        sizes = np.repeat(size.max(axis=1, keepdims=True), order, axis=1)
        above, index = cones.variable(sizes), np.arange(sizes.size).reshape(sizes.shape)
        cones.add("zero", [row_sums(above - diagonal_of(u, order), t.size)])
        for k in range(1, order):
            partial = row_sums(above.take(index[:, :k].ravel()), t.size)
            LambdaSumLargest(k).epigraph(cones, u, partial, size)
        self.inner.epigraph(cones, above, t, sizes)
