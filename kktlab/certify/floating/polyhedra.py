"""How far a linear function goes over a polyhedron: the checks behind price intervals and ranges.

A polyhedron is `limits[0] <= (x, M x) <= limits[1]`. Its *entries* are the columns `x` and then the
rows `M x`. A point in it bounds a maximum from below, and multipliers bound it from above.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kktlab.certify.floating.rounding import ROUNDING, noise
from kktlab.model.numbers import Array, Matrix

# A sum counts as zero within this share of its own terms, so an end is exact for data that close
# to the user's. The simplex method does no better on a basis that is moderately ill-conditioned.
ERROR = 1e-9


class Entries:
    """The map `x -> (x, M x)`. Each product comes with the size of the terms summed in it."""

    def __init__(self, M: Matrix) -> None:
        self.M, self.transposed = sparse.csr_array(M), sparse.csr_array(M.T)
        self._sizes, self._transposed_sizes = abs(self.M), abs(self.transposed)
        self.height, self.width = M.shape

    def at(self, x: Array) -> tuple[Array, Array]:
        size = np.abs(x)
        return np.concatenate([x, self.M @ x]), np.concatenate([size, self._sizes @ size])

    def gradient(self, weights: Array, error: float = ERROR) -> Array:
        """Of `weights @ entries`, with zero for what is within `error` of its terms."""
        own, rows = weights[: self.width], weights[self.width :]
        total = own + self.transposed @ rows
        terms = np.abs(own) + self._transposed_sizes @ np.abs(rows)
        return np.where(np.abs(total) <= error * terms, 0, total)


def slacks(
    entries: Entries,
    limits: Array,
    x: Array,
    error: float = ERROR,
    limit_terms: Array | float = 0.0,
) -> Array | None:
    """`limits` less the entries at `x`, and zero at an active limit. None if `x` is outside.
    Limits that are themselves sums, of terms as large as `limit_terms`, carry their rounding."""
    values, terms = entries.at(x)
    found = limits - values
    found[np.abs(found) <= error * terms + ROUNDING * limit_terms] = 0
    return found if np.isfinite(terms).all() and found[0].max() <= 0 <= found[1].min() else None


def maximum(
    entries: Entries,
    limits: Array,
    weights: Array,
    x: Array,
    y: Array,
    limit_terms: Array | float = 0.0,
) -> float:
    """The maximum of `weights @ entries` if `x` reaches the bound that the rows' multipliers `y`
    put on it by weak duality; else NaN."""
    remainder = weights.copy()
    remainder[entries.width :] -= y
    multipliers = np.concatenate([entries.gradient(remainder), y])
    used = np.flatnonzero(multipliers)
    sides = (multipliers[used] > 0).astype(int)
    found = slacks(entries, limits, x, limit_terms=limit_terms)
    if found is None or found[sides, used].any():  # by complementary slackness there is a gap
        return np.nan
    parts = multipliers[used] * limits[sides, used]
    return float(parts.sum()) if abs(parts.sum()) > noise(len(parts)) * np.abs(parts).sum() else 0.0


def recession_cone(limits: Array) -> Array:
    return np.where(np.isfinite(limits), 0, limits)


def is_ray(entries: Entries, limits: Array, weights: Array, x: Array) -> bool:
    """Whether `weights @ entries` grows without end along `x`."""
    values, terms = entries.at(x)
    grows = weights @ values > ERROR * (np.abs(weights) @ terms)
    return bool(grows) and slacks(entries, recession_cone(limits), x) is not None


def multiplier_signs(is_active: Array) -> Array:
    """The limits of the multipliers: negative at a lower limit, positive at an upper one."""
    return np.where(is_active, [[-np.inf], [np.inf]], 0)


@dataclass(frozen=True, eq=False)
class OptimalPair:
    """A point and multipliers that meet the KKT conditions of `min cost'x` over a polyhedron."""

    x: Array
    slacks: Array
    multipliers: Array  # of the entries

    @staticmethod
    def checked(
        entries: Entries, limits: Array, cost: Array, x: Array, y: Array, error: float = ERROR
    ) -> OptimalPair | None:
        if (found := slacks(entries, limits, x, error)) is None:
            return None
        least, most = multiplier_signs(found == 0)
        y = np.clip(y, least[entries.width :], most[entries.width :])
        multipliers = np.concatenate([-entries.gradient(np.concatenate([cost, y]), error), y])
        is_optimal = ((least <= multipliers) & (multipliers <= most)).all()
        return OptimalPair(x, found, multipliers) if is_optimal else None
