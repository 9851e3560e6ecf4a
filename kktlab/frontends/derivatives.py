"""Tests of a user's derivative against the values of its function."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.callables import Box, Differentiable
from kktlab.model.numbers import EPS, Array

STEPS = 10.0 ** -np.arange(2, 9)  # relative to a variable's size
# Tried only before a derivative is refused, since a variable's size may be far above its value.
MORE_STEPS = 10.0 ** -np.arange(1, 25)
RESOLVED = 1e-10  # at `t`, a step of `RESOLVED * t` is still far above the rounding error of `t`
MAX_CHECKED = 200  # with more variables, a gradient is tested along this many directions
AGREEMENT = 1e-7  # the relative error that is accepted between a derivative and differences
# An error that changes by less than this fraction while the step shrinks 100-fold is due neither
# to truncation nor to rounding.
STEADY = 0.2
SAMPLE_DISTANCES = np.repeat([0.01, 0.1, 1.0, 10.0], 4)  # convexity is tested this many sizes away
# A finite derivative given for an infinite one, as of `sqrt` at 0, shows only at short distances.
SHORT_DISTANCES = 10.0 ** -np.arange(3, 9)
AFFINE = 1e-9  # the relative distance from its tangent that an affine function may show
ABSORPTION = 64 * EPS  # the absolute error in a variable that is added to numbers near 1


def check_derivative(function: Differentiable, x: Array, curvature: Array) -> None:
    """Refuses a derivative that does not lie between the forward and the backward difference.

    The truncation error of a difference is O(h) and its rounding error O(1/h), so only an error
    that stays constant as the step `h` shrinks counts. A subgradient at a kink passes.

    `curvature` is 1 for a component whose tangent should lie below it, -1 for above, else 0.
    """
    if function.has_derivative and np.isfinite(function(x)[0]).all():
        for label, direction in _directions(function.box, x):
            _Line(function, x, direction, curvature).check(label)


def _directions(box: Box, x: Array) -> Iterator[tuple[str, Array]]:
    sizes = np.where(box.high - x >= x - box.low, 1, -1) * np.maximum(box.sizes, np.abs(x))
    sizes = sizes * (box.low < box.high)
    weights = np.random.default_rng(0).uniform(0.5, 1, len(x)) if x[MAX_CHECKED:].size else 1
    for first in range(min(len(x), MAX_CHECKED)):
        direction = np.zeros(len(x))
        direction[first::MAX_CHECKED] = (sizes * weights)[first::MAX_CHECKED]
        alone = first + MAX_CHECKED >= len(x)
        label = f"x[{first}]" if alone else f"a mix of x[{first}::{MAX_CHECKED}]"
        yield label, direction * (np.sign(sizes[first]) or 1 if alone else 1)


@dataclass(eq=False)
class _Line:
    """The function at `x + t * direction`."""

    function: Differentiable
    x: Array
    direction: Array
    curvature: Array
    _values: dict[float, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        values, jacobian = self.function(self.x)
        self._values[0.0], self.slope = values, jacobian @ self.direction
        self.round_off = 4 * EPS * (np.abs(values) + np.abs(jacobian) @ np.abs(self.x))
        self.unit = np.abs(self.direction).max()

    def check(self, label: str) -> None:
        slope, errors = self.slope, []
        for step in STEPS:
            if not (secants := list(self._secants(step).values())):
                continue
            nearest = np.clip(slope, np.min(secants, axis=0), np.max(secants, axis=0))
            mismatch = slope - nearest
            is_significant = np.abs(mismatch) > self.round_off / step + AGREEMENT * np.abs(slope)
            errors.append(np.where(is_significant, mismatch, np.nan))
            allowed = STEADY * np.abs(mismatch)
            is_wrong = (np.ptp(errors[-3:], axis=0) < allowed) & (len(errors) >= 3)
            for cause in (self._kink_at_a_bound, self._step_too_long, self._step_lost_to_rounding):
                if is_wrong.any():
                    is_wrong &= ~cause(step, nearest, allowed)
            for row in np.flatnonzero(is_wrong).tolist():
                raise self._refusal(label, row, step, nearest[row])

    def _refusal(self, label: str, row: int, step: float, seen: float) -> InputError:
        name, given = self.function.name, self.slope[row]
        numbers = (
            f"along {label} it gives {given / self.unit:.6g}, and differences give "
            f"{seen / self.unit:.6g}"
        )
        t, *other_side = self._secants(step)
        if other_side or not abs(self._slope_at(t)[row] - seen) < STEADY * abs(given - seen):
            return InputError(
                f"The jac of {name} does not match the function: {numbers}. Correct it, and run "
                "the solver again."
            )
        return InputError(
            f"The jac of {name} cannot be confirmed at the edge of its domain: {numbers}. Either "
            "it is wrong just there, or the slope changes too fast to measure. Bounds that "
            "keep x clear of the edge may help."
        )

    def _value(self, t: float) -> Array:
        """NaN outside the bounds."""
        if t not in self._values:
            at, box = self.x + t * self.direction, self.function.box
            is_inside = ((box.low <= at) & (at <= box.high)).all()
            self._values[t] = self.function.values(at) if is_inside else self.slope * np.nan
        return self._values[t]

    def _slope_at(self, t: float) -> Array:
        return np.asarray(self.function(self.x + t * self.direction)[1] @ self.direction)

    def _secant(self, start: float, step: float) -> Array:
        return np.asarray((self._value(start + step) - self._value(start)) / step)

    def _secants(self, step: float) -> dict[float, Array]:
        """By signed step, on each side that is within the bounds and the domain."""
        secants = {t: self._secant(0.0, t) for t in (step, -step)}
        return {t: secant for t, secant in secants.items() if np.isfinite(secant).all()}

    # There are three causes of a constant error with a correct derivative. Each method marks the
    # components to which its cause applies. `seen` is the difference quotient over `step`.

    def _kink_at_a_bound(self, step: float, seen: Array, allowed: Array) -> Array:
        """As `abs` does at 0, with the slope 0: the derivative is correct just inside the
        bound, and on it is a subgradient (of a concave function, a supergradient)."""
        t, box = next(iter(self._secants(step))), self.function.box
        behind = np.where(t * self.direction > 0, box.low, box.high)
        is_on_bound = (self.x == behind)[self.direction != 0].any()
        is_safe = self.curvature * (seen - self.slope) * t > 0
        error = np.abs(self._slope_at(1.5 * t) - self._secant(t, t))
        is_right_inside = error <= self.round_off / step + step * allowed
        return np.asarray(is_on_bound & is_safe & is_right_inside)

    def _step_too_long(self, step: float, seen: Array, allowed: Array) -> Array:
        """The slope changes within `step`, and shorter steps agree with the derivative."""
        found = np.zeros(len(seen), dtype=bool)
        for closer in MORE_STEPS[step > MORE_STEPS]:
            if len(secants := np.array([*self._secants(closer).values()])):
                agrees = (np.abs(secants - self.slope) < allowed) & (secants != 0)
                found |= agrees.all(axis=0) & (self.round_off / closer < allowed)
        return found

    def _step_lost_to_rounding(self, step: float, seen: Array, allowed: Array) -> Array:
        """The function adds the step to something far larger, which rounds it away. Then a long
        secant has the given slope, while short ones at both of its ends have the slope `seen`,
        which no convex or concave function allows. Where `|x| < 1`, steps up to 0.1 are tried."""
        found = np.zeros(len(seen), dtype=bool)
        moves = np.r_[MORE_STEPS, MORE_STEPS / self.unit if self.unit < 1 else []]
        for move in moves[moves > step]:
            for t, secant in self._secants(move).items():
                at_end = self._secant(t, np.sign(t) * max(100 * step, RESOLVED * move))
                found |= (np.abs(secant - self.slope) < allowed) & (np.abs(at_end - seen) < allowed)
        return found


def side_of_tangent(
    function: Differentiable, x: Array, there: Array, *, is_close: bool = False
) -> Array:
    """For each component, 1 if it is above its tangent at `x`, -1 if below, 0 if on it, and
    NaN if it has no value."""
    (values, jacobian), found = function(x), function.values(there)
    excess = found - values - jacobian @ (there - x)
    terms = np.abs(found) + np.abs(values) + np.abs(jacobian) @ (np.abs(x) + np.abs(there))
    is_on = np.abs(excess) <= AFFINE * terms
    # Over a short distance, or where `x` is tiny, the rounding error may exceed that estimate.
    # There `excess` counts only if the change in the derivative has the same sign.
    is_slight = ~is_on & (is_close | (np.abs(excess) <= ABSORPTION * np.abs(jacobian).sum(axis=1)))
    if is_slight.any():
        slope_change = (function(there)[1] - jacobian) @ (there - x)
        is_on |= is_slight & (slope_change * np.sign(excess) < STEADY * np.abs(excess))
    return np.where(is_on, 0, np.sign(excess))


def sides_of_tangent(function: Differentiable, x: Array) -> tuple[Array, Array]:
    """Which components are seen below their tangent at `x` somewhere, and which above it."""
    random, box = np.random.default_rng(0), function.box

    def sample(move: Array, is_close: bool) -> Array:
        there = np.clip(x + move * box.sizes, box.low, box.high)
        return side_of_tangent(function, x, there, is_close=is_close)

    far = [sample(distance * random.uniform(-1, 1, len(x)), False) for distance in SAMPLE_DISTANCES]
    close = [distance * random.uniform(-1, 1, len(x)) for distance in SHORT_DISTANCES]
    close = close if function.has_derivative else []  # differences are taken over longer steps
    seen = np.array([*far, *(sample(side * move, True) for move in close for side in (1, -1))])
    return np.any(seen < 0, axis=0), np.any(seen > 0, axis=0)
