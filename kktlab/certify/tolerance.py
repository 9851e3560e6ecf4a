"""What a pass promises. Apart from a few rounding errors of the terms involved:

1. No constraint is broken by more than `100 tol` in the user's units, nor by more than `tol` of its
   size.
2. The objective is within `tol` of the optimal value, relatively, with or without its constant
   term. Where that value is zero, the error is at most `tol`, and at most `tol` of its size.
3. Each multiplier is within `3 sqrt(tol)` of its value in an optimal set, or off by no more than
   a violation could be.

A size only tightens an allowance, so that a problem in small units is still judged relatively. An
error in a size therefore cannot break the limits in the user's units.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kktlab.model.numbers import Array

# No size counts for more. At the default `tol` this allows 1e-4, which solvers' defaults can meet.
LARGEST_SIZE = 100.0
# A row's constant may be missed by this share of itself. Beyond that, the row's allowance falls to
# the same share, and no further, since a tiny constant may be the round-off of an earlier solve.
CONSTANT_SHARE = 0.01
# Where the dual function is curved, multipliers that are off by about `sqrt(tol)` cost only `tol`.
MULTIPLIER_ERROR = 3.0
BARELY_ACTIVE = 0.1  # at the default `tol`, `0.1 sqrt(tol)` is the largest violation allowed


@dataclass(frozen=True, eq=False)
class Tolerance:
    """`atol` is an allowance on the objective, and `feas_tol` replaces the allowance of every row,
    or of those for which it is not NaN. Both are in the user's units."""

    tol: float
    atol: float | None = None
    feas_tol: float | Array | None = None

    def absolute(self, size: Array | float) -> Array:
        """The violation allowed where there is no constant: `tol * min(size, 100)`."""
        return np.asarray(self.tol * np.minimum(size, LARGEST_SIZE))

    @property
    def most(self) -> float:
        """The largest violation that any size allows."""
        return LARGEST_SIZE * self.tol

    def for_multiplier(self, value: Array, size: Array | float, rows: Array) -> Array:
        """Promise 3: how far the right multiplier may be from a supplied `value`.

        Multipliers up to `most` count as zero for complementary slackness. So the absolute
        allowance of a larger one is at most `value - most`: 1.5e-4 may be off by 0.5e-4.
        """
        share, value = MULTIPLIER_ERROR * math.sqrt(self.tol), np.abs(value)
        excess = value - self.most
        absolute = np.minimum(self.absolute(size), np.where(excess > 0, excess, np.inf))
        allowed = np.maximum(share / (1 + share) * value, absolute)  # that share of the right one
        if (feas_tol := self.feas_tol) is not None:
            allowed = np.fmax(allowed, feas_tol if isinstance(feas_tol, float) else feas_tol[rows])
        return np.asarray(allowed)

    def negligible(self, size: Array | float) -> Array:
        """A slack or multiplier this small is zero for complementary slackness. An interior-point
        method leaves both near `sqrt(tol)` on a constraint that is barely active."""
        root = math.sqrt(self.tol)
        largest = max(self.most, BARELY_ACTIVE * root)
        return np.asarray(np.minimum(MULTIPLIER_ERROR * root * size, largest))


def violation_scale(violation: Array, size: Array, terms: Array, constant: Array) -> Array:
    """Promise 1: a row may be broken by `tol` times this.

    `x <= 1e-9` has size 1 if another variable is 1. It may then be broken by 1e-8, not by 1e-6.
    """
    scale = np.minimum(size, LARGEST_SIZE)
    misses_constant = (constant > 0) & (violation > CONSTANT_SHARE * constant)
    return np.where(misses_constant, np.clip(terms, CONSTANT_SHARE * scale, scale), scale)


def scale_at_zero(size: float) -> float:
    """Promise 2: an objective may be `tol` times this from an optimal value of zero."""
    return min(size, 1.0)
