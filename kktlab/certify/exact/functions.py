"""Each function's value and affine minorant, rigorously."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from propcache import cached_property

from kktlab.certify.exact import spectra
from kktlab.certify.exact.enclosure import Enclosure, Points
from kktlab.certify.exact.maps import ExactMap
from kktlab.certify.exact.rationals import ZERO, zeros
from kktlab.errors import NotProved
from kktlab.functions import Function, Max, Quadratic
from kktlab.functions.spectral import Spectral, symmetric
from kktlab.model import Term
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import Entries
from kktlab.model.numbers import Array, rational

SHORT = 2**20  # an exponent that is a multiple of 1 / SHORT is taken to be meant exactly


class Rigorous(Protocol):
    def value(self, u: Enclosure) -> Enclosure:
        """Raises `NotProved` unless `u` is in the domain."""

    def minorant(self, dual: Array) -> tuple[Enclosure, Array]:
        """A rational point `s` and `k` with `phi(u) >= <s, u> - k` for every `u`."""


def rigorous(function: Function, name: str) -> Rigorous:
    """From its matrix, from its eigenvalues, or by running its own formulas on intervals."""
    if isinstance(function, Quadratic):
        return ExactQuadratic(function)
    if exact := function.exact(_exponents):
        return _OfEigenvalues(exact) if isinstance(function, Spectral) else _Formula(exact)
    raise NotProved(f"{name} has no formula in exact arithmetic")


def _exponents(values: Any, spread: float) -> Enclosure:
    """A rounded exponent, such as 1/3, stands for every number within `spread` of it."""
    exact = rational(values)
    if not np.any(np.multiply(values, SHORT) % 1):
        return Enclosure(exact)
    radius = np.abs(exact) * rational(spread)
    return Enclosure(exact - radius, exact + radius)


def _point(values: Enclosure, complaint: str) -> Array:
    if not values.is_point:
        raise NotProved(complaint)
    return values.low


class _Formula:
    def __init__(self, function: Function) -> None:
        self.function: Any = function

    def value(self, u: Enclosure) -> Enclosure:
        held = self.function.nonnegative(u.shape[1])
        if held is not None and not (u.low[:, held] >= ZERO).all():
            raise NotProved("an argument is outside the domain")
        return Enclosure.of(self.function.value(u))

    def minorant(self, dual: Array) -> tuple[Enclosure, Array]:
        clipped = self.function.clip(Enclosure(dual))
        slope = Points.at(_point(clipped, "a slope is not strictly admissible"))
        return slope, Enclosure.of(self.function.conjugate(slope)).high


class ExactQuadratic:
    def __init__(self, function: Quadratic) -> None:
        self.entries = function.exact_entries()
        self._times = ExactMap(function.P.shape, *self.entries)
        self.seems_convex = function.is_convex  # so a frontend may have taken it to be nonnegative

    @cached_property
    def is_convex(self) -> bool:
        return spectra.is_semidefinite(self.entries)

    def _tangent(self, at: Array) -> tuple[Array, Array]:
        slope = np.stack([self._times(row) for row in at])
        return slope, (slope * at).sum(axis=1) / 2

    def value(self, u: Enclosure) -> Enclosure:
        values = self._tangent(_point(u, "its argument is not rational"))[1]
        if self.seems_convex and (values < ZERO).any():
            raise NotProved("its matrix is semidefinite only to rounding")
        return Enclosure(values)

    def require_convexity(self) -> None:
        if not self.is_convex:
            raise NotProved("its matrix, exactly as given, was not shown to be semidefinite")

    def minorant(self, dual: Array) -> tuple[Enclosure, Array]:
        self.require_convexity()
        slope, conjugate = self._tangent(dual)
        return Enclosure(slope), conjugate


def gradients(term: Term, entries: Entries) -> Affine:
    """`P u` for each of the term's arguments `u`."""
    (rows, cols, vals), (count, d) = entries, term.shape
    starts = np.repeat(d * np.arange(count), len(vals))
    picked = term.argument.take(starts + np.tile(cols, count)) * np.tile(vals, count)
    return picked.sum_into(starts + np.tile(rows, count), count * d)


class _OfEigenvalues:
    def __init__(self, inner: Function) -> None:
        self.inner = _Formula(inner)

    def value(self, u: Enclosure) -> Enclosure:
        matrices = symmetric(_point(u, "its argument is not rational"))
        values = _eigenvalues(matrices)
        if isinstance(self.inner.function, Max):  # a cone asks for the sign, which may be close
            for matrix, low, high in zip(matrices, values.low, values.high, strict=True):
                if low[-1] <= 0 < high.max() and _is_semidefinite(-matrix):
                    high[:] = np.minimum(high, ZERO)
        return self.inner.value(values)

    def minorant(self, dual: Array) -> tuple[Enclosure, Array]:
        matrices, inner = symmetric(dual), self.inner.function
        if isinstance(inner, Max):
            if not all(m.trace() == 1 and _is_semidefinite(m) for m in matrices):
                raise NotProved("a multiplier was not shown to be semidefinite")
            return Enclosure(matrices.reshape(dual.shape)), zeros(len(dual))
        values = _eigenvalues(matrices)
        kept = inner.clip(values)
        if not (
            inner.separable and (kept.low == values.low).all() & (kept.high == values.high).all()
        ):
            raise NotProved("a slope is not strictly admissible")
        return Enclosure(matrices.reshape(dual.shape)), Enclosure.of(inner.conjugate(values)).high


def _is_semidefinite(matrix: Array) -> bool:
    return spectra.is_semidefinite(spectra.dense_entries(matrix))


def _eigenvalues(matrices: Array) -> Enclosure:
    found = [spectra.eigenvalues(matrix) for matrix in matrices]
    return Enclosure(np.stack([e.low for e in found]), np.stack([e.high for e in found]))
