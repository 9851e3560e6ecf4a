"""How large a Python function's value and variables are.

They set the steps of finite differences, and the units in which the function is searched.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from functools import partial

import numpy as np

from kktlab.certify.floating.rounding import UNDERFLOW
from kktlab.frontends.callables import Differentiable
from kktlab.frontends.derivatives import MAX_CHECKED
from kktlab.model.numbers import Array

EXPONENTS = 64  # a variable's unit is sought within this many powers of two, up and down
NEARLY_CONSTANT = 1e-3  # a relative change in the value
FAR_BELOW = 12  # powers of two below its unit, a variable leaves a smooth value nearly constant


def largest_entry(x: Array, start: Array) -> float:
    """Zero where a solver has only underflowed toward it, since such a unit has no reciprocal."""
    largest = float(np.abs(np.r_[x, start]).max())
    return largest if largest > UNDERFLOW else 0.0


class Measures:
    """Of the objective, around the point `x` that was reached from `start`."""

    def __init__(self, objective: Differentiable, x: Array, start: Array) -> None:
        self.objective, self.x = objective, x
        self.largest = largest_entry(x, start)
        self.here, self.at_zero, at_start = (
            float(np.nan_to_num(self._value(at), posinf=0, neginf=0)) for at in (x, 0 * x, start)
        )
        # Where the origin is worth nothing, and the point no less, only the start gives a measure.
        is_homogeneous = self.at_zero == 0 and self.here >= 0
        self.worth = max(abs(self.here), abs(self.at_zero), abs(at_start) * is_homogeneous)
        self.groups = [slice(first, None, MAX_CHECKED) for first in range(len(x))[:MAX_CHECKED]]

    def _value(self, x: Array) -> float:
        box = self.objective.box
        return float(self.objective.values(np.clip(x, box.low, box.high))[0])

    def _changes(self, group: slice, length: Array | float) -> Array:
        move = np.zeros(len(self.x))
        move[group] = length
        return np.abs([self._value(self.x + side * move) - self.here for side in (1, -1)])

    def objective_size(self, sizes: Array) -> float:
        """At most its change when variables move by their sizes, which no constant affects."""
        changes = np.array([self._changes(g, sizes[g]) for g in (slice(None), *self.groups)])
        change = float(np.max(changes, where=np.isfinite(changes), initial=0))
        return min(self.worth or np.inf, change or np.inf)

    def variable_sizes(self) -> Array:
        """Roughly the least change of each that alters the value by its own size."""
        sizes = np.full(len(self.x), self.largest or 1.0)
        top = math.ceil(math.log2(self.largest)) if self.largest else EXPONENTS
        # A point such as 1e-14, around which the value is nearly constant, gives no scale.
        if not any(self._is_felt(group, top, NEARLY_CONSTANT) for group in self.groups):
            top = max(top, EXPONENTS)
        exponents = range(top - 2 * EXPONENTS, top + 1)
        for group in self.groups:
            if self.worth and self._is_felt(group, top):
                is_felt = partial(self._is_felt, group)
                least = exponents[bisect_left(exponents, True, key=is_felt)]
                # Bisection needs changes that grow with the move, which those of `cos` do not.
                if is_felt(least - FAR_BELOW, NEARLY_CONSTANT):
                    least = next(filter(is_felt, exponents), least)
                sizes[group] = 2.0**least
        return np.asarray(np.maximum(sizes, np.abs(self.x)))

    def _is_felt(self, group: slice, exponent: int, fraction: float = 1.0) -> bool:
        changes = self._changes(group, 2.0**exponent)
        return bool((changes >= fraction * self.worth).any() or np.isnan(changes).all())
