"""Tests of a user's derivative against the values of its function."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.callables import Box, Differentiable
from kktlab.model.numbers import EPS, Array

STEPS = 10.0 ** -np.arange(2, 9)  # as shares of a variable's size
# Tried only before a derivative is refused. A size may be far above its variable's own value.
MORE_STEPS = 10.0 ** -np.arange(1, 25)
RESOLVED = 1e-10  # a step of this share of a move is still far above the move's rounding
MAX_CHECKED = 200  # with more variables, a gradient is tested along this many mixed directions
AGREEMENT = 1e-7  # a derivative this near its differences, relatively, is right
STEADY = 0.2  # a mismatch that changes by less over two decades of step is no artefact of the step
PROBES = np.repeat([0.01, 0.1, 1.0, 10.0], 4)  # how far from the point its shape is sampled
# A finite slope in place of an infinite one, at the edge of a domain, may show only this near.
CLOSE_PROBES = 10.0 ** -np.arange(3, 9)
AFFINE = 1e-9  # the relative departure from its tangent that an affine function may show
STAIR = 64 * EPS  # how much of a variable is lost when a function adds it to numbers near 1


def check_derivative(function: Differentiable, x: Array, curvature: Array) -> None:
    """Refuses a derivative that lies outside the slopes of the secants on both sides, by an
    amount that neither curvature (which shrinks with the step) nor rounding (which grows)
    accounts for. A subgradient at a kink passes.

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
        self.noise = 4 * EPS * (np.abs(values) + np.abs(jacobian) @ np.abs(self.x))
        self.unit = np.abs(self.direction).max()

    def check(self, label: str) -> None:
        slope, run = self.slope, []
        for step in STEPS:
            if not (secants := list(self._secants(step).values())):
                continue
            nearest = np.clip(slope, np.min(secants, axis=0), np.max(secants, axis=0))
            mismatch = slope - nearest
            is_clear = np.abs(mismatch) > self.noise / step + AGREEMENT * np.abs(slope)
            run.append(np.where(is_clear, mismatch, np.nan))
            allowed = STEADY * np.abs(mismatch)
            is_wrong = (np.ptp(run[-3:], axis=0) < allowed) & (len(run) >= 3)
            for excuse in (self._kinks_at_a_bound, self._agrees_closer, self._swallows_the_step):
                if is_wrong.any():
                    is_wrong &= ~excuse(step, nearest, allowed)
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
            "it is wrong just there, or the function bends too sharply to measure. Bounds that "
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

    # A right derivative leaves a steady mismatch in three ways. Each method gives the components
    # to which its way applies, where the secants over `step` are `seen`.

    def _kinks_at_a_bound(self, step: float, seen: Array, allowed: Array) -> Array:
        """As `abs` does at 0, with the slope 0: the derivative is right just inside, and the
        tangent keeps to its own side of the function."""
        t, box = next(iter(self._secants(step))), self.function.box
        behind = np.where(t * self.direction > 0, box.low, box.high)
        is_on_bound = (self.x == behind)[self.direction != 0].any()
        is_safe = self.curvature * (seen - self.slope) * t > 0
        error = np.abs(self._slope_at(1.5 * t) - self._secant(t, t))
        is_right_inside = error <= self.noise / step + step * allowed
        return np.asarray(is_on_bound & is_safe & is_right_inside)

    def _agrees_closer(self, step: float, seen: Array, allowed: Array) -> Array:
        """A sharp bend is nearer than `step`."""
        found = np.zeros(len(seen), dtype=bool)
        for closer in MORE_STEPS[step > MORE_STEPS]:
            if len(secants := np.array([*self._secants(closer).values()])):
                agrees = (np.abs(secants - self.slope) < allowed) & (secants != 0)
                found |= agrees.all(axis=0) & (self.noise / closer < allowed)
        return found

    def _swallows_the_step(self, step: float, seen: Array, allowed: Array) -> Array:
        """The function adds the step to something far larger, so its values form a staircase: a
        long secant has the given slope, while short ones at both of its ends have the other. No
        convex or concave function does that. At a tiny point, long means beside 1."""
        found = np.zeros(len(seen), dtype=bool)
        moves = np.r_[MORE_STEPS, MORE_STEPS / self.unit if self.unit < 1 else []]
        for move in moves[moves > step]:
            for t, secant in self._secants(move).items():
                at_end = self._secant(t, np.sign(t) * max(100 * step, RESOLVED * move))
                found |= (np.abs(secant - self.slope) < allowed) & (np.abs(at_end - seen) < allowed)
        return found


def departure(function: Differentiable, x: Array, there: Array, *, is_close: bool = False) -> Array:
    """For each component, 1 if it is above its tangent at `x`, -1 if below, 0 if on it, and
    NaN if it has no value."""
    (values, jacobian), found = function(x), function.values(there)
    excess = found - values - jacobian @ (there - x)
    terms = np.abs(found) + np.abs(values) + np.abs(jacobian) @ (np.abs(x) + np.abs(there))
    is_on = np.abs(excess) <= AFFINE * terms
    # Close by, or at a tiny point, the function may round by more than those terms show. There a
    # departure counts only if the derivative turns the same way.
    is_slight = ~is_on & (is_close | (np.abs(excess) <= STAIR * np.abs(jacobian).sum(axis=1)))
    if is_slight.any():
        turn = (function(there)[1] - jacobian) @ (there - x)
        is_on |= is_slight & (turn * np.sign(excess) < STEADY * np.abs(excess))
    return np.where(is_on, 0, np.sign(excess))


def departures(function: Differentiable, x: Array) -> tuple[Array, Array]:
    """Which components are seen below their tangent at `x` somewhere, and which above it."""
    random, box = np.random.default_rng(0), function.box

    def probe(move: Array, is_close: bool) -> Array:
        there = np.clip(x + move * box.sizes, box.low, box.high)
        return departure(function, x, there, is_close=is_close)

    far = [probe(reach * random.uniform(-1, 1, len(x)), False) for reach in PROBES]
    close = [reach * random.uniform(-1, 1, len(x)) for reach in CLOSE_PROBES]
    close = close if function.has_derivative else []  # differences are taken over longer steps
    seen = np.array([*far, *(probe(side * move, True) for move in close for side in (1, -1))])
    return np.any(seen < 0, axis=0), np.any(seen > 0, axis=0)
