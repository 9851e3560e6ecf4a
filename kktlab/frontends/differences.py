"""Finite differences for a function that comes without its derivative, and whether to trust them.

Five equally spaced values give a slope with an error of O(h^4). Their third differences are
O(h^3) where the function is smooth, O(h) across a kink and O(1) where its values are noisy, so
`|third difference| / h` serves as an estimate of the error.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kktlab.model.numbers import EPS, Array

# Steps are relative to a variable's size. At this one, truncation and rounding are both near 1e-12.
USUAL_STEP = 1e-4
# Longer steps suit noisy values, and shorter ones a nearby kink, pole or narrow peak.
STEPS = 10.0 ** -np.arange(2, 13)
SLOPE_ERROR = 1e-6  # accepted, relative to the slope...
CURVATURE_ERROR = 1e-2  # ...plus this fraction of the slope's change over one step
NEGLIGIBLE = 1e-7  # so is an error that changes the value by this fraction over a variable's size
CONVERGED = 1e-2  # an error that a shorter step cuts to this fraction is due to no kink at `x`
AMPLIFICATION = 10.0  # a one-sided formula multiplies the errors in its values by up to this
_CENTRAL = np.array([-2, -1, 0, 1, 2]), np.array([1, -8, 0, 8, -1]) / 12
_ONE_SIDED = np.array([0, 1, 2, 3, 4]), np.array([-25, 48, -36, 16, -3]) / 12


class _Estimate(NamedTuple):
    """For each component of the function, over one step."""

    change: Array  # the slope times the step
    error: Array
    rounding: Array  # the least error that the values can have
    allowed: Array
    is_constant: Array


class Differences:
    """The Jacobian of `values` within `low <= x <= high`, with steps that suit the point `x`."""

    def __init__(
        self, values: Callable[[Array], Array], low: Array, high: Array, sizes: Array, x: Array
    ) -> None:
        self._values, self._low, self._high, self._sizes = values, low, high, sizes
        here = values(x)
        self._steps, errors = np.zeros((2, len(here), len(x)))
        is_accurate = np.ones(len(x), dtype=bool)
        for j in np.flatnonzero(low < high).tolist():
            self._steps[:, j], errors[:, j], is_accurate[j] = self._choose_step(x, here, j)
        # Whether the function looks differentiable at `x`, with a Jacobian that is known there.
        self.are_accurate = bool(is_accurate.all()) and self._add_up(x, here, errors)

    def jacobian(self, x: Array, here: Array) -> Array:
        jacobian = np.zeros(self._steps.shape)
        for j in np.flatnonzero(self._low < self._high).tolist():
            for step in set(self._steps[:, j].tolist()):
                move, (offsets, weights) = self._stencil(x, j, step)
                slope = weights @ self._changes(x, here, move, offsets) / move[j]
                np.copyto(jacobian[:, j], slope, where=self._steps[:, j] == step)
        return jacobian

    def _stencil(self, x: Array, j: int, step: float) -> tuple[Array, tuple[Array, Array]]:
        """One step in `x[j]`, away from the nearer bound; one-sided if that bound is close."""
        above, below = self._high[j] - x[j], x[j] - self._low[j]
        length = min(step * self._sizes[j], max(above, below) / 5)
        move = np.zeros(len(x))
        move[j] = (x[j] + (length if above >= below else -length)) - x[j]  # as it will be rounded
        return move, _CENTRAL if min(above, below) > 2 * abs(move[j]) else _ONE_SIDED

    def _changes(self, x: Array, here: Array, move: Array, offsets: Array) -> Array:
        return np.array([self._values(x + k * move) - here if k else 0 * here for k in offsets])

    def _estimate(
        self, x: Array, here: Array, move: Array, stencil: tuple[Array, Array]
    ) -> _Estimate:
        offsets, weights = stencil
        changes = self._changes(x, here, move, offsets)
        change = weights @ changes
        second, third = (np.abs(np.diff(changes, order, axis=0)) for order in (2, 3))
        allowed = SLOPE_ERROR * np.abs(change) + CURVATURE_ERROR * second.min(axis=0)
        rounding = 8 * EPS * np.abs(here)
        return _Estimate(change, third.max(axis=0), rounding, allowed, np.ptp(changes, axis=0) == 0)

    def _choose_step(self, x: Array, here: Array, j: int) -> tuple[Array, Array, bool]:
        """For each component a step and the slope's error, and whether all are accurate."""
        usual = self._estimate(x, here, *self._stencil(x, j, USUAL_STEP))
        is_good = usual.error <= usual.allowed + NEGLIGIBLE * USUAL_STEP * np.abs(here)
        steps = np.full(len(here), USUAL_STEP)
        errors = (usual.error + usual.rounding) / (USUAL_STEP * self._sizes[j])
        if is_good.all():
            return steps, errors, True
        tried = [self._estimate(x, here, *self._stencil(x, j, step)) for step in STEPS]
        _, third, rounding, allowed, is_constant = map(np.array, zip(*tried, strict=True))
        # Noise that shows over a short step is in the longer ones too, even if it cancels there.
        error = np.maximum(third, np.fmax.accumulate(third[::-1])[::-1]) + rounding
        # A function that varies over the usual step and not over a shorter one is being rounded.
        error = np.where(is_constant | np.isnan(error), np.inf, error)
        is_small = error <= allowed
        error = error / (STEPS[:, None] * self._sizes[j])
        best = np.where(is_small | ~is_small.any(axis=0), error, np.inf).argmin(axis=0)
        least = error[best, np.arange(len(here))]
        is_found = ~is_good & (is_small.any(axis=0) | (least <= CONVERGED * errors))
        steps, errors = np.where(is_found, STEPS[best], steps), np.where(is_found, least, errors)
        return steps, errors, bool((is_good | is_found).all())

    def _add_up(self, x: Array, here: Array, errors: Array) -> bool:
        """Whether the partial derivatives predict the slope in a direction that mixes them. At the
        corner `x = 0` of `x >= 0`, those of `max(x)` all exist, and do not."""
        move = np.zeros(len(x))
        for j in np.flatnonzero(self._low < self._high).tolist():
            move += self._stencil(x, j, self._steps[:, j].min())[0]
        move = (x + move * np.random.default_rng(0).uniform(0.5, 1, len(x))) - x
        along, jacobian = self._estimate(x, here, move, _ONE_SIDED), self.jacobian(x, here)
        error = along.error + along.rounding + errors @ np.abs(move)
        allowed = SLOPE_ERROR * np.abs(jacobian) @ np.abs(move) + AMPLIFICATION * error
        return bool((np.abs(along.change - jacobian @ move) <= along.allowed + allowed).all())
